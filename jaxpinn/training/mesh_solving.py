"""One solve on a mesh: its start, what it costs, and the verdict on what it finds."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from jaxpinn.adaptivity.meshing import Ending
from jaxpinn.adaptivity.stopping import Stopping, Thrift
from jaxpinn.estimators.indicators import Indicators
from jaxpinn.estimators.mesh_error import Tally
from jaxpinn.estimators.mesh_verdict import estimate, judge
from jaxpinn.estimators.results import Answer, ErrorEstimate
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.statement import Statement
from jaxpinn.models.mosaic import Mosaic, Sheet
from jaxpinn.optimisers import mesh_newton
from jaxpinn.optimisers.mesh_newton import Solved
from jaxpinn.optimisers.mesh_start import starts
from jaxpinn.training.budget import Cost, Share
from jaxpinn.training.run import Run

UNIT = Cost("mesh", 3e7, compiling=0, fading=0.99)  # about a millisecond; solves can be tiny
MOST_BYTES = 3e9  # of one factorisation; the estimate's and the rows take as much again
SPARE = 0.75  # of the time that is left, for work whose cost is only predicted
ENDURANCE = 10  # times the patience, which stands in for a time limit if there is none

type Estimator = Callable[[Solved], Indicators]


def solve_mesh(run: Run, statement: Statement, goal: float) -> Solved:
    points = points_of(run, statement)
    return mesh_newton.solve(points, starts_of(run, points), np.zeros(statement.fields), goal)


def points_of(run: Run, statement: Statement) -> Collocation:
    meshing, march = run.meshing, run.meshing.march
    mesh, last = statement.mesh(meshing.tree, march and march.span), meshing.last
    before = march.sheets[-1] if march and march.sheets else None
    points = Collocation(statement, mesh, statement.degree, meshing.constants, before)
    if last and meshing.trust is not None and not statement.is_smoothed:
        points.inherit(last.mesh, meshing.trust)
    return points


def starts_of(run: Run, points: Collocation) -> Iterator[np.ndarray]:
    last, mesh = run.meshing.last, points.mesh
    if (
        last
        and last.weights.shape == points.shape
        and np.array_equal(last.mesh.frames, mesh.frames)
    ):
        yield last.weights
    yield from starts(points, last if last and last.mesh.covers(mesh) else None)


def work_of(solved: Solved) -> float:
    """In `UNIT`s, by a model, so that it is the same on every machine."""
    points = solved.system.points
    cells, fields, units = points.shape
    products = points.grid.kept.shape[1] * units * fields * len(points.statement.equation.indices)
    in_cells = cells * (solved.factorisations + solved.steps + 2) * (64 * products + 1e7)
    return (in_cells + (solved.factorisations + 0.4) * solved.inverse.flops) / UNIT.flops + 10


def bytes_of(solved: Solved) -> float:
    """Of its factors, and of the several columns that a fit holds for each unknown coefficient."""
    system = solved.system
    return solved.inverse.size + 4 * system.points.unknowns.size * system.residual.nbytes


def usual_work(solved: Solved) -> float:
    """That of another solve on this mesh. A fit takes many steps only until it is near."""
    is_fit = solved.system.points.statement.problem.fits
    return work_of(solved) * (min(3 / solved.factorisations, 1) if is_fit else 1)


def charge(run: Run, solved: Solved) -> None:
    state, points, work = run.state, solved.system.points, work_of(solved)
    state.meshing = run.meshing.but(work=usual_work(solved))
    state.account.steps += solved.steps
    state.account.flops += work * UNIT.flops
    run.budget.clock.charge(UNIT, math.ceil(work))
    state.history.append(
        {
            "step": state.account.steps,
            "seconds": round(run.budget.clock.now, 3),
            "stage": len(state.stages) - 1,
            "loop": state.stages[-1].loops,
            "window": len(march.sheets) if (march := run.meshing.march) else 0,
            "weights": math.prod(points.shape),
            "points": len(points.grid.cells),
            "optimiser": "gauss_newton",
            "loss": loss if math.isfinite(loss := solved.system.loss) else None,
            "stop": "no_descent" if solved.has_settled else "steps_spent",
            "cells": len(points.mesh),
        }
    )


def count_loop(run: Run, solved: Solved) -> None:
    """In the report of the stage, whose mean residual is that on its first mesh."""
    stage, grid = run.state.stages[-1], solved.system.points.grid
    if not stage.loops:
        sizes = np.linalg.norm(solved.system.terms[0].values, axis=0)
        stage = stage._replace(mean_residual=float(np.average(sizes, weights=grid.volumes)))
    run.state.stages[-1] = stage._replace(loops=stage.loops + 1, points=len(grid.cells))


def affordable(run: Run, late: bool = False) -> float:
    """The work that is left to do."""
    granted = run.budget.grant_late(UNIT) if late else run.budget.grant(Share.ALL, UNIT)
    if run.budget.is_limited():
        return granted
    return (ENDURANCE * Stopping.patience - run.state.account.flops) / UNIT.flops


def wanted(run: Run, ahead: float = 0.0) -> float:
    """The error at which to stop, before so much further work."""
    flops = run.state.account.flops + ahead * UNIT.flops
    usual = Thrift().wanted(flops, run.tolerance, run.meshing.levels)
    if run.budget.is_limited() or (run.setup.fits and not is_found(run)):
        usual = 0.0  # a fit in a local minimum has a small error too
    return run.stop_at or max(usual, 100 * float(np.finfo(float).eps), run.meshing.enough)


def is_found(run: Run) -> bool:
    return bool(run.state.answer and run.state.answer.verdict.status == "converged")


def judged(
    run: Run, statement: Statement, sheets: tuple[Sheet, ...], tally: Tally
) -> tuple[Answer, ErrorEstimate]:
    """A function of the problem itself, not of an easier stage."""
    mosaic = Mosaic(statement.problem.scope.numbers, sheets)
    found = estimate(statement, mosaic, tally)
    return judge(statement, mosaic, found, run.tolerance, thoroughly=not is_found(run)), found


def keep(run: Run, answer: Answer) -> float:
    """If it is the best. Returns its error."""
    candidates = answer, run.state.answer or answer
    run.state.answer = min(candidates, key=lambda a: (a.verdict.status != "converged", a.error))
    return answer.error


def give_up(run: Run, cause: str) -> None:
    ending = Ending.SPENT if is_found(run) else Ending.LOST
    run.state.meshing = run.meshing.but(ending=ending, cause=cause)
