"""Recipes: the network, the points and the optimiser phases. Each field is also a flag."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from jaxpinn.errors import InputError, require_choice
from jaxpinn.methods import METHODS

if TYPE_CHECKING:
    from jaxpinn.collocation.sampling import Sampler
    from jaxpinn.optimisers.descent import Optimiser

MAX_POINTS = 5_000_000
ACTIVATIONS = "tanh", "sin", "adaptive_tanh", "adaptive_sin"  # `--help` must not wait for JAX
OPTIMISERS = "adam", "gauss_newton", "lbfgs", "adam_lbfgs"
PLUGGABLE = {  # settings that can be objects of the user's: what they are, and what they have
    "optimiser": (
        "a name, or a hashable object with `name`, `init` and `step`",
        ("name", "init", "step", "__hash__"),
    ),
    "sampler": ("an instance of jaxpinn.sampling.Sampler", ("candidates", "count", "merit")),
}


def setting(
    default: Any,
    meaning: str,
    least: float = 0,
    most: float = 1e9,
    choices: Collection[str] = (),
) -> Any:
    metadata = {"help": meaning, "range": (least, most), "choices": choices}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults are the `fast` recipe; `dataclasses.replace` makes others."""

    name: str = "fast"  # selects the problem's variant
    method: str = setting("ced_rard", "Curriculum and refinement.", choices=METHODS)

    width: int = setting(0, "Units in a hidden layer; 0 suits the problem and device.", most=4096)
    depth: int = setting(0, "Hidden layers; 0 suits the problem.", most=64)
    activation: str = setting("tanh", "Activation function.", choices=ACTIVATIONS)
    input_gain: float = setting(2.0, "Factor on the first layer's initial weights.", 1e-6)
    bias_deviation: float = setting(0.1, "Standard deviation of the initial biases.")

    points: int = setting(0, "Interior points; 0 keeps four residuals a weight.", most=MAX_POINTS)
    condition_points: int = setting(0, "Points of each condition; 0 scales.", most=MAX_POINTS)
    balance: bool = setting(True, "Scale the fields and weigh the terms automatically.")
    condition_weight: float = setting(0.5, "Factor on the residuals of conditions.", 1e-9)

    optimiser: "str | Optimiser" = setting(
        "gauss_newton", "The phases of each training, or your own optimiser.", choices=OPTIMISERS
    )
    budget: float = setting(1.0, "Factor on every count of optimiser steps.", 1e-9, 1e4)
    adam_steps: int = setting(15_000, "Adam steps at the start of a stage.")
    lbfgs_steps: int = setting(15_000, "L-BFGS steps at the start of a stage.")
    gauss_newton_steps: int = setting(4, "Gauss-Newton steps at the start of a stage.")
    loop_adam_steps: int = setting(1000, "Adam steps after each refinement.")
    loop_lbfgs_steps: int = setting(1000, "L-BFGS steps after each refinement.")
    loop_gauss_newton_steps: int = setting(1, "Gauss-Newton steps after each refinement.")
    learning_rate: float = setting(1e-3, "Adam's learning rate.", 1e-300, math.inf)
    lbfgs_history: int = setting(50, "Pairs that L-BFGS remembers.", 1, 10_000)
    corrections: int = setting(10, "Residual evaluations in a Gauss-Newton step, at most.", 1, 100)

    loops: int = setting(6, "Refinement loops a stage; the base count when difficulty scales it.")
    alpha: float = setting(1.0, "Exponent on the difficulty ratio.", most=100)
    min_loops: int = setting(4, "Fewest loops that the difficulty ratio may give.")
    max_loops: int = setting(12, "Most loops that the difficulty ratio may give.")
    candidates: int = setting(0, "Candidates scored in a loop; 0 is five for each point.")
    added: int = setting(0, "Points selected in a loop; 0 uses the ratio.", most=MAX_POINTS)
    ratio: float = setting(0.06, "Points selected in a loop, as a share of the set.", 1e-9, 1)
    exponent: float = setting(2.0, "k in the RAR-D density εᵏ / mean(εᵏ) + c.", most=100)
    offset: float = setting(1.0, "c in the RAR-D density εᵏ / mean(εᵏ) + c.")
    renewed: float = setting(
        0.8, "Share of the points that selected ones replace in turn; 0 adds them instead.", most=1
    )
    sampler: "Sampler | None" = setting(None, "Your own sampler, in place of the method's.")
    score: str = setting(
        "residual", "Score by the residual, or with gPINN's terms.", choices=("residual", "gpinn")
    )

    adaptive: bool = setting(True, "Train on, widen the network and add windows while it pays.")
    cells: str = setting(
        "auto", "Whether to cut space into cells.", choices=("auto", "always", "never")
    )
    windows: int = setting(0, "Equal time windows; 0 leaves them to the solver.", most=1000)

    def __post_init__(self) -> None:
        for name, spec in SETTINGS.items():
            value, (least, most) = getattr(self, name), spec.metadata["range"]
            if name in PLUGGABLE:
                _check_pluggable(name, value)
                continue
            if spec.type is str:
                require_choice(name, value, spec.metadata["choices"])
            elif spec.type is bool and not isinstance(value, bool):
                raise InputError(f"{name} must be True or False; got {value!r}.")
            elif not _is_within(value, Real if spec.type is float else Integral, least, most):
                kind = "a number" if spec.type is float else "a whole number"
                raise InputError(
                    f"{name} must be {kind} from {least:g} to {most:g}; got {value!r}."
                )
            object.__setattr__(self, name, spec.type(value))  # type: ignore[operator]
        if self.sampler is not None and not METHODS[self.method].refinement:
            raise InputError(f"The method {self.method} selects no points, so takes no sampler.")
        if self.min_loops > self.max_loops:
            raise InputError(f"min_loops ({self.min_loops}) exceeds max_loops ({self.max_loops}).")

    def phases(self, in_loop: bool) -> list[tuple["str | Optimiser", int]]:
        """The optimisers of one training in turn, with their steps. A user's takes Adam's."""
        prefix, given = "loop_" if in_loop else "", self.optimiser
        optimisers = ("adam", "lbfgs") if given == "adam_lbfgs" else (given,)
        names = [each if isinstance(each, str) else "adam" for each in optimisers]
        steps = zip(optimisers, (getattr(self, f"{prefix}{n}_steps") for n in names), strict=True)
        return [(each, max(round(n * self.budget), 1)) for each, n in steps if n]

    def selected(self, points: int) -> int:
        """How many points one loop selects for a set of this size."""
        return self.added or max(round(self.ratio * points), 1)


def _is_within(value: Any, kind: Any, least: float, most: float) -> bool:
    return isinstance(value, kind) and least <= float(value) <= most and math.isfinite(value)


def _check_pluggable(name: str, value: object) -> None:
    kind, needs = PLUGGABLE[name]
    if name == "optimiser" and isinstance(value, str):
        require_choice(name, value, OPTIMISERS)
    elif name == "sampler" and value is None:
        return
    elif isinstance(value, type) or not all(
        getattr(value, attribute, None) is not None for attribute in needs
    ):
        raise InputError(f"{name} must be {kind}; got {value!r}.")


SETTINGS = {spec.name: spec for spec in fields(Recipe) if spec.metadata}

RECIPES = {
    "fast": Recipe(),
    "paper": Recipe(
        name="paper",
        width=64,
        depth=3,
        input_gain=1.0,
        bias_deviation=0.0,
        points=5000,
        condition_points=200,
        balance=False,
        condition_weight=1.0,
        optimiser="adam_lbfgs",
        gauss_newton_steps=30,
        loops=50,
        min_loops=10,
        max_loops=100,
        candidates=100_000,
        added=25,
        ratio=0.005,
        offset=0.0,
        renewed=0.0,
        adaptive=False,
    ),
}
RECIPES["paper_gpinn"] = replace(
    RECIPES["paper"],
    name="paper_gpinn",
    method="vanilla",
    width=50,
    points=1000,
    condition_points=100,
    optimiser="adam",
    adam_steps=20_000,
)


def recipe_name(recipe: "str | Recipe") -> str:
    if isinstance(recipe, Recipe):
        return recipe.name
    require_choice("recipe", recipe, RECIPES)
    return recipe


def resolve(
    recipe: "str | Recipe", suggested: Mapping[str, Any], given: Mapping[str, Any]
) -> Recipe:
    """A recipe with the problem's suggestions (if it is given by name), then the user's changes."""
    given = {name: value for name, value in given.items() if value is not None}
    if "ratio" in given:
        given.setdefault("added", 0)
    if not isinstance(recipe, Recipe):
        recipe, given = RECIPES[recipe_name(recipe)], {**suggested, **given}
    for name in given:
        require_choice("setting", name, SETTINGS)
    if "loops" in given:  # the clamp follows the base count, unless it is given too
        for name in "min_loops", "max_loops":
            scaled = getattr(recipe, name) * given["loops"] / max(recipe.loops, 1)
            given.setdefault(name, math.ceil(scaled))
    return replace(recipe, **given)
