"""The options of a solve, checked before anything is computed or written."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import flax.linen as nn
import jax

from jaxpinn.errors import InputError, finite_number, require_choice
from jaxpinn.pde.mixed_form import mixed
from jaxpinn.pde.problem import Problem
from jaxpinn.recipes import SETTINGS, Recipe, recipe_name, resolve

TOLERANCE = 1e-3
CELLS = "cells"  # the variant of a problem that is for a mesh


class Options:
    """The arguments are those of `solve`, whether it starts from or replays a network, and
    whether the problem is to stay out of its mixed form."""

    def __init__(
        self,
        problem: Problem,
        *,
        recipe: str | Recipe = "fast",
        network: nn.Module | None = None,
        gpinn: float | Mapping[str, float] = 0.0,
        tolerance: float | None = None,
        stop_at: float | None = None,
        time_limit: float | None = None,
        dtype: str | None = None,
        from_network: bool = False,
        as_stated: bool = False,
        fluxes: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"solve needs a Problem; got {problem!r}.")
        self.time_limit = math.inf if time_limit is None else _positive("time_limit", time_limit)
        self.stop_at = 0.0 if stop_at is None else _positive("stop_at", stop_at)
        usual = max(TOLERANCE, self.stop_at)
        self.tolerance = usual if tolerance is None else _positive("tolerance", tolerance)
        on_tpu = jax.default_backend() == "tpu"
        self.dtype = dtype or ("float32" if on_tpu else "float64")
        if on_tpu and self.dtype == "float64":
            raise InputError(
                "A TPU has no float64 arithmetic of its own. Use dtype='float32', or set "
                "JAX_PLATFORMS=cpu to solve in float64 on the host."
            )
        require_choice("dtype", self.dtype, ("float64", "float32"))
        self.problem, self.network = problem.for_recipe(recipe_name(recipe)), network
        self.recipe = resolve(recipe, self.problem.settings, settings)
        self.gpinn = _gpinn_weights(problem, gpinn)
        changed = [n for n, spec in SETTINGS.items() if getattr(self.recipe, n) != spec.default]
        changed += [name for name in SETTINGS if settings.get(name) not in (None, "auto")]
        trains = changed or network or self.gpinn or from_network or self.dtype != "float64"
        self.wants_cells = self.recipe.cells == "always" or not trains
        if self.wants_cells and not problem.fits and CELLS in problem.variants:
            self.problem = problem.for_recipe(CELLS)
        if self.wants_cells and not as_stated:
            self.problem = mixed(self.problem, fluxes)


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"A seed must be a whole number, 0 or more; got {seed!r}.")
    return int(seed)


def _positive(name: str, value: Any) -> float:
    if finite_number(name, value) <= 0:
        raise InputError(f"{name} must be positive; got {value!r}.")
    return float(value)


def _gpinn_weights(problem: Problem, gpinn: float | Mapping[str, float]) -> dict[str, float]:
    names = problem.domain.names
    given = gpinn if isinstance(gpinn, Mapping) else dict.fromkeys(names, gpinn)
    for name, weight in given.items():
        require_choice("coordinate in gpinn", name, names)
        if finite_number("A gpinn weight", weight) < 0:
            raise InputError(f"A gpinn weight must not be negative; got {weight!r}.")
    return {name: float(given[name]) for name in names if given.get(name)}
