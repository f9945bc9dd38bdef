"""PINN or gPINN: a guide from the problem's properties, and a pilot that tries both."""

import math
from dataclasses import dataclass
from typing import Any

from jaxpinn.backend.devices import precision
from jaxpinn.pde.diagnosis import is_linear, order
from jaxpinn.pde.problem import Problem
from jaxpinn.recipes import Recipe
from jaxpinn.solution import Solution
from jaxpinn.solver import solve
from jaxpinn.training.options import Options

WEIGHT = 1e-4
HIGH_ORDER, FEW_POINTS = 3, 150
CLEAR_GAIN = 2.0  # less than this is within the spread over seeds


@dataclass(frozen=True)
class Advice:
    """`gpinn` is the weight to give `solve`; 0 means a plain PINN."""

    gpinn: float
    reason: str
    properties: dict[str, Any]
    pilot: dict[str, float] | None = None  # each method's residual on fresh points

    def __str__(self) -> str:
        lines = [f"{name}: {value}" for name, value in self.properties.items()]
        lines += [f"{name}'s residual: {value:.2e}" for name, value in (self.pilot or {}).items()]
        choice = f"gPINN (--gpinn={self.gpinn:g})" if self.gpinn else "a plain PINN"
        return "\n".join([*lines, f"Use {choice}. {self.reason}"])


def advise(
    problem: Problem,
    *,
    recipe: str | Recipe = "fast",
    pilot: float | None = None,
    seed: int = 0,
    **settings: Any,
) -> Advice:
    """Choose for a recipe and its settings. With `pilot`, train each for that many seconds."""
    options = Options(problem, recipe=recipe, time_limit=pilot, **settings)
    stated, resolved = options.problem, options.recipe
    few = 0 < resolved.points <= FEW_POINTS and resolved.method.endswith("vanilla")
    with precision(options.dtype):
        properties = {
            "derivative order": order(stated),
            "nonlinear": not is_linear(stated),
            "interfaces": bool(stated.regions),
            "few fixed points": few,
        }
    if pilot is None:
        return Advice(*_guide(properties), properties)
    residuals = {
        name: _residual(
            solve(problem, recipe=recipe, gpinn=weight, time_limit=pilot, seed=seed, **settings)
        )
        for name, weight in (("PINN", 0), ("gPINN", WEIGHT))
    }
    if residuals["PINN"] > CLEAR_GAIN * residuals["gPINN"]:
        return Advice(WEIGHT, "Its residual was clearly the smaller.", properties, residuals)
    reason = "gPINN's residual was not clearly smaller, and its steps cost more."
    return Advice(0.0, reason, properties, residuals)


def _guide(properties: dict[str, Any]) -> tuple[float, str]:
    """The measurements behind this are in docs/reproduction.md."""
    if properties["few fixed points"]:
        return WEIGHT, (
            "With few fixed points, the gradient terms keep the residual small between them. If "
            "you can, adding or refining points is better still."
        )
    found = {
        "high-order": properties["derivative order"] >= HIGH_ORDER,
        "nonlinear": properties["nonlinear"],
        "interface": properties["interfaces"],
    }
    kinds = " and ".join(name for name, applies in found.items() if applies)
    return 0.0, "With enough points, gPINN's dearer steps gave larger errors in the same time" + (
        f", on {kinds} problems too." if kinds else "."
    )


def _residual(solution: Solution) -> float:
    """Of the terms that both methods have; infinite if time ran out before there was a verdict."""
    shared = [value for name, value in solution.residuals.items() if not name.startswith("d(")]
    return math.hypot(*shared) if shared else math.inf
