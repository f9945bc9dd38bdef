"""Solves that lack one part of the default recipe.

A part that no setting turns off is replaced for the length of the solve.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

from experiments.cases import planes
from experiments.cases.case import Case
from experiments.harness.curves import Trace
from jaxpinn import accuracy
from jaxpinn.adaptivity import slabs
from jaxpinn.adaptivity.halving import Halving, Marching
from jaxpinn.cli.process import prepare
from jaxpinn.estimators.indicators import Indicators
from jaxpinn.geometry.mesh import Mesh
from jaxpinn.geometry.tree import Tree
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
    case, trace = _case(problem), Trace()

    def keep(so_far: Solution) -> None:
        trace.offer(so_far.seconds, 0, lambda: so_far)

    with without(variant) as settings:
        solution = solve(case.problem, time_limit=seconds, callback=keep, **settings, **options)
    result = trace.finish(solution.seconds, 0, solution, case.error)
    return result | {"cells": solution.snapshot.counts.cells, "status": solution.status}


def _case(problem: str) -> Case:
    if problem not in CATALOGUE:
        return getattr(planes, problem)()
    return Case(CATALOGUE[problem](), lambda found: accuracy.errors(found).relative_l2 or math.nan)
