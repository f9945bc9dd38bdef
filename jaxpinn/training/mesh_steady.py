"""A steady problem on ever finer meshes, through easier stages if it needs them."""

import logging
import math

import numpy as np

from jaxpinn.adaptivity.halving import Halving
from jaxpinn.adaptivity.meshing import Ending, Level
from jaxpinn.estimators.indicators import Indicators, worst_place
from jaxpinn.estimators.mesh_error import Tally, error_of
from jaxpinn.estimators.mesh_verdict import as_stated
from jaxpinn.estimators.status import LOST
from jaxpinn.loss.statement import Statement
from jaxpinn.optimisers.mesh_newton import Solved
from jaxpinn.training import mesh_poles, mesh_solving
from jaxpinn.training.mesh_easing import eased, has_begun_again, has_moved_on, too_thin
from jaxpinn.training.mesh_easing import is_at_target as is_at_target
from jaxpinn.training.mesh_solving import (
    MOST_BYTES,
    SPARE,
    Estimator,
    affordable,
    give_up,
    judged,
    keep,
    solve_mesh,
)
from jaxpinn.training.run import Run

GROWTH = 1.5  # the power of the number of cells by which work and memory grow, at most
PATIENCE = 12  # meshes, and so much more work, within which the error must halve

logger = logging.getLogger("jaxpinn")


def next_goal(run: Run, statement: Statement) -> float | None:
    """How closely to solve on the next mesh; None if that is not to be done."""
    meshing = run.meshing
    if not meshing.last:
        return LOST**4
    leaves = len(meshing.last.mesh.tree.sides)
    growth = (len(meshing.tree.sides) / leaves) ** (GROWTH if leaves > 1 else 1)
    best = run.state.answer.error if run.state.answer else math.inf
    if best <= mesh_solving.wanted(run, growth * meshing.work):
        return None
    if growth * meshing.work > affordable(run):
        return None
    if run.state.strategy.warm and not meshing.levels and is_at_target(run):
        return run.stop_at or meshing.enough or LOST / 100
    return min([LOST, *(level.tolerance for level in meshing.levels[-1:])]) / 100


def advance(run: Run, statement: Statement, goal: float, estimate: Estimator) -> Solved:
    solved = solve_mesh(run, eased(run, mesh_poles.guarded(run, statement)), goal)
    found, sheet = estimate(solved), solved.system.points.sheet(solved.system.weights)
    _, tally = error_of(solved, found, None)
    meshing, divisors = run.meshing, mesh_poles.Divisors(statement, solved)
    if divisors.have_crossed(run):
        tree = meshing.base.mesh.tree if meshing.base else statement.root
        run.state.meshing = run.meshing.but(tree=tree, last=meshing.base, trust=None, levels=())
        return solved
    if has_begun_again(run, solved, tally.amplification):
        return solved
    if run.state.answer and run.state.answer.error > 1:
        run.state.answer = None  # it is worth nothing, and the next tells more of what is wrong
    error, is_held = None, divisors.are_held(run)
    may_sink = is_held and is_at_target(run) and _is_fit(solved, _stage_error(solved, found, tally))
    if may_sink and divisors.have_sunk(run):
        run.state.meshing = run.meshing.but(last=sheet, base=sheet, trust=None, levels=())
        return solved
    if is_at_target(run) and not is_held:
        error = keep(run, judged(run, statement, (sheet,), tally)[0])
    refine(run, solved, found, tally, error)
    if run.meshing.ending is Ending.LOST and is_held:
        give_up(run, mesh_poles.POLE)
    return solved


def _stage_error(solved: Solved, found: Indicators, tally: Tally) -> float:
    """That of the leading fields. A thin layer counts too."""
    mesh, statement = solved.system.points.mesh, solved.system.points.statement
    orders, tally = statement.orders, as_stated(statement, tally)
    sizes = np.maximum(tally.sizes, tally.telling / tally.volume) + 1e-300
    errors = (np.sqrt(tally.errors / tally.volume) / sizes)[orders == orders.max()]
    widths = mesh.tree.sides[mesh.leaves].max(axis=1)
    return max(errors.max(), tally.hidden, found.residuals @ widths / widths.sum() ** 0.5)


def _is_fit(solved: Solved, error: float) -> bool:
    return solved.has_settled and error < LOST


def refine(run: Run, solved: Solved, found: Indicators, tally: Tally, error: float | None) -> None:
    """The `error` is that of the verdict, which an easier stage does not get."""
    points, meshing = solved.system.points, run.meshing
    sheet = points.sheet(solved.system.weights)
    is_first = not (meshing.levels or meshing.solved or meshing.base)
    error = _stage_error(solved, found, tally) if error is None else error
    logger.debug("%d cells, %s: %s, error %.1e", len(points.mesh), meshing.constants, solved, error)
    level = Level(
        mesh_solving.usual_work(solved), error, min(error, 1) / max(tally.amplification, 3)
    )
    is_fit = _is_fit(solved, error)
    earlier, meshing = meshing, meshing.but(last=sheet, trust=Halving().trust(found))
    meshing = meshing.but(levels=(*meshing.levels, level))
    if is_fit and min((each.error for each in earlier.levels), default=math.inf) >= LOST:
        meshing = meshing.but(base=sheet)
    place = worst_place(points.statement.domain, points.mesh, found)
    run.state.meshing = meshing = meshing.but(cause=f"The residual is largest {place}.")  # so far

    if not has_moved_on(run, solved, is_first, place):
        left = affordable(run)
        room = min(SPARE * left / level.work, MOST_BYTES / (size := mesh_solving.bytes_of(solved)))
        tree = Halving().tree(points.mesh, found, len(points.mesh) * room ** (1 / GROWTH))
        run.state.meshing = meshing.but(tree=tree)
        growth = len(tree.sides) / len(points.mesh.tree.sides)
        if growth * size > MOST_BYTES:
            give_up(run, f"More cells would not fit in memory; the residual is largest {place}.")
        elif growth == 1 or _is_spent(meshing.levels) or _is_adrift(run, left):
            give_up(run, _stall(run, solved, found, place))


def _stall(run: Run, solved: Solved, found: Indicators, place: str) -> str:
    """Why smaller cells do not help, as far as can be told."""
    stalled, worst = "Smaller cells did not lower the residual", found.residuals.argmax()
    if not is_at_target(run) and (cause := too_thin(run, place)):
        return cause
    if not (solved.has_settled or run.meshing.base):
        return f"{stalled} {place}. Gauss-Newton does not converge, so there may be no solution."
    if not any(worst in placed.cells for placed in solved.system.points.conditions):
        return f"{stalled} {place}, where a source or a coefficient may be singular."
    return f"{stalled}, which is largest {place}."


def _is_adrift(run: Run, left: float) -> bool:
    """Whether a third of the time has brought no digit, and the last meshes no progress."""
    errors = [level.error for level in run.meshing.levels]
    is_late = run.state.account.flops / mesh_solving.UNIT.flops > left / 2
    before = min(errors[: -PATIENCE // 3], default=math.inf)
    return is_late and min(errors) > max(LOST, before / 2)


def _is_spent(levels: tuple[Level, ...]) -> bool:
    best = min(level.error for level in levels)
    number, since = next(pair for pair in enumerate(levels) if not pair[1].error > 2 * best)
    is_rounding = best < np.finfo(float).eps ** 0.7
    patience = PATIENCE / (4 if is_rounding else 1 if best < LOST else 1 / 2)
    return len(levels) - number > patience and levels[-1].work > patience * since.work / 2
