"""Solves that lack one part of the default recipe.

A part that no setting turns off is replaced for the length of the solve.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

import jaxpinn_reference
from experiments.cases import planes
from experiments.contestants import classical
from experiments.harness.curves import Trace, relative_l2
from jaxpinn.adaptivity import slabs
from jaxpinn.adaptivity.halving import Halving, Marching
from jaxpinn.cli.process import prepare
from jaxpinn.estimators.indicators import Indicators
from jaxpinn.geometry import grid
from jaxpinn.geometry.mesh import Mesh
from jaxpinn.geometry.tree import Tree
from jaxpinn.pde.problem import Problem
from jaxpinn.problems import CATALOGUE
from jaxpinn.solution import Solution
from jaxpinn.solver import solve
from jaxpinn.training import mesh_steady

NETWORK = {"cells": "never"}
EXCESS = Marching.excess


def _halve_all(_: Halving, mesh: Mesh, found: Indicators, most: float) -> Tree:
    halved = np.zeros(mesh.tree.sides.shape, bool)
    halved[mesh.leaves] = True
    return mesh.tree.changed(halved)


def _worst_excess(marching: Marching, found: Indicators) -> np.ndarray:
    """Every cell then halves or merges as the worst does."""
    excess = EXCESS(marching, found)
    return np.broadcast_to(excess.max(axis=0), excess.shape)


def _no(*_: Any) -> bool:
    return False


SETTINGS: dict[str, dict[str, Any]] = {
    "network": NETWORK,
    "no_curriculum": NETWORK | {"method": "rar_d"},
    "uniform_points": NETWORK | {"exponent": 0},
    "no_finish": NETWORK,
}
REPLACED: dict[str, list[tuple[Any, str, Any]]] = {
    "even_halving": [(Halving, "tree", _halve_all), (Marching, "excess", _worst_excess)],
    "no_easing": [(mesh_steady, "has_moved_on", _no), (mesh_steady, "has_begun_again", _no)],
    "no_finish": [(slabs, "jacobian_entries", _no)],  # as if the fit had no room in memory
}


@contextlib.contextmanager
def without(variant: str) -> Iterator[dict[str, Any]]:
    """Gives the settings of `solve`."""
    with contextlib.ExitStack() as stack:
        for owner, name, stand_in in REPLACED.get(variant, []):
            stack.enter_context(mock.patch.object(owner, name, stand_in))
        yield SETTINGS.get(variant, {})


def solve_without(problem: str, variant: str, seconds: float, **options: Any) -> dict[str, Any]:
    prepare(cache=False)
    stated = CATALOGUE[problem]() if problem in CATALOGUE else getattr(planes, problem)().problem
    trace = Trace()

    def keep(so_far: Solution) -> None:
        trace.offer(so_far.seconds, 0, lambda: so_far.snapshot)

    with without(variant) as settings:
        solution = solve(stated, time_limit=seconds, callback=keep, **settings, **options)
    coordinates, exact = _reference(problem, stated)

    def error(snapshot: Any) -> float:
        values = [solution.evaluate(snapshot, name, coordinates) for name in "uv"[: len(exact)]]
        return relative_l2(values, exact)

    stopped = solution.reached is not None and f"stopped at t = {solution.reached:.2g}"
    result = trace.finish(solution.seconds, 0, solution.snapshot, error)
    return result | {"cells": solution.snapshot.counts.cells, "status": stopped or solution.status}


def _reference(problem: str, stated: Problem) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Coordinates, and the values of each field there."""
    if problem not in CATALOGUE:
        points, values = classical.reference_of(problem)
        return dict(zip("xy", points.T, strict=True)), values.T
    axes = grid(stated.domain)
    axes["t"] = axes["t"][::5]
    values = jaxpinn_reference.solve(problem, axes, stated.constants)
    return dict(zip(axes, np.ix_(*axes.values()), strict=True)), values[None]
