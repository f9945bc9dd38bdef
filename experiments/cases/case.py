"""A problem and the truth that it is scored against afterwards."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from experiments.harness.curves import relative_l2
from jaxpinn.geometry import interior
from jaxpinn.pde.problem import Problem
from jaxpinn.solution import Solution

SCORED_POINTS = 50_000


@dataclass(frozen=True)
class Case:
    problem: Problem
    error: Callable[[Solution], float]
    constants: Mapping[str, float] = field(default_factory=dict)  # the truth of the unknowns
    options: Mapping[str, Any] = field(default_factory=dict)  # of `solve`


def against(
    exact: Callable, name: str | None = None, less: float = 0.0, where: Callable | None = None
) -> Callable[[Solution], float]:
    """The relative L2 error on uniform points. `exact` and `where` take coordinates in order."""

    def error(solution: Solution) -> float:
        domain, rng = solution.domain, np.random.default_rng(1)
        coords = interior(domain).draw(rng, domain.low, domain.high, SCORED_POINTS)[0]
        coords = coords[:, where(*coords)] if where else coords
        return at_points(coords, exact(*coords) - less, [name], less)(solution)

    return error


def at_points(
    coords: Sequence[Any], exact: Any, names: Sequence[str | None] = (None,), less: float = 0.0
) -> Callable[[Solution], float]:
    """The relative L2 error of the named quantities together."""

    def error(solution: Solution) -> float:
        points = dict(zip(solution.domain.names, coords, strict=True))
        return relative_l2([solution(name, **points) - less for name in names], np.asarray(exact))

    return error
