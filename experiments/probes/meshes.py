"""The cost of one solve on an even mesh, and of evaluating its answer."""

import hashlib
import time
from typing import Any

import numpy as np

from experiments.cases.planes import plane_waves
from experiments.harness.timing import median_ms
from jaxpinn.backend.devices import few_blas_threads, precision
from jaxpinn.cli.process import prepare
from jaxpinn.geometry.tree import LEAF, Tree
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.space import Setup
from jaxpinn.loss.statement import Statement
from jaxpinn.models.evaluation import MosaicEvaluator
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.optimisers.mesh_newton import Solved, solve
from jaxpinn.recipes import Recipe

POINTS = 10**6


@precision("float64")
def solve_time(cells: int) -> dict[str, Any]:
    """Helmholtz's equation, from placing the points to the last step, without compilation."""
    prepare(cache=False)
    statement = _waves()
    _solved(statement, 1)
    began = time.perf_counter()
    system = _solved(statement, cells).system
    seconds, scope = time.perf_counter() - began, statement.problem.scope
    mosaic = Mosaic({}, (system.points.sheet(weights := system.weights),))
    evaluate = MosaicEvaluator(scope.regions, scope.expansions, scope.lookup("u"))
    coords = np.random.default_rng(0).random((2, POINTS))
    evaluating = median_ms(lambda: evaluate(mosaic, coords, None), 3)
    return {"weights": weights.size, "seconds": seconds, "evaluation_ms": evaluating}


@precision("float64")
def share(cells: int) -> dict[str, Any]:
    """This process's part of the factors of the same solve."""
    prepare(distributed=True, cache=False)
    solved = _solved(_waves(), cells)
    factors = solved.inverse.factors
    fronts = [*factors.cells.values(), *factors.fronts.values()]
    return {
        "assembled": len(solved.system.grams),
        "flops": sum(front.flops for front in fronts),
        "bytes": sum(front.size for front in fronts),
        "stages": len(factors.tree.stages),
        "digest": hashlib.sha256(solved.system.weights).hexdigest()[:8],
    }


def _waves() -> Statement:
    return Statement(Setup(plane_waves().problem, Recipe(), None, {}, "float64"))


@few_blas_threads(1)
def _solved(statement: Statement, cells: int) -> Solved:
    points = Collocation(statement, statement.mesh(_even_tree(cells)), statement.degree, {})
    return solve(points, [np.zeros(points.shape)], np.ones(1), 1e-10)


def _even_tree(cells: int) -> Tree:
    tree = Tree((LEAF,), 2)
    while (count := len(tree.sides)) < cells:
        is_early = np.arange(count)[:, None] < cells - count
        tree = tree.changed(is_early & (tree.sides.argmax(axis=1)[:, None] == np.arange(2)))
    return tree
