"""SOLVE and ESTIMATE, for the active cell."""

import logging
import math

import numpy as np

from jaxpinn.adaptivity.marking import Marker
from jaxpinn.collocation.selection import weigh_by_adjoint
from jaxpinn.estimators.cell_errors import FIELD_POINTS, error_in, field_scales, with_fresh_points
from jaxpinn.loss.weighing import weigh
from jaxpinn.optimisers.descent import Stop
from jaxpinn.optimisers.slab_fit import fitted
from jaxpinn.training import costs, rehearsal
from jaxpinn.training.answers import estimating_space
from jaxpinn.training.budget import Share
from jaxpinn.training.rounds import measure, record, train
from jaxpinn.training.run import Run, Work
from jaxpinn.training.stages import plan_loops
from jaxpinn.training.state import Purpose

ASTRAY = 0.3  # an error that a small residual should not leave; training is to shrink it in step

logger = logging.getLogger("jaxpinn")


def solve_cell(run: Run) -> Work[None]:
    state = run.state
    if state.partition.trained:
        if state.round.loops:
            yield None
            _fit_slab(run)
        return
    if state.round.purpose == Purpose.OPENING:
        if not (yield from train(run)):
            return
        plan_loops(run)
    if state.round.loops or math.isinf(state.partition.cell.residual):
        yield from train(run)
        measure(run)
        if not state.round.loops:
            cell = state.partition.cell
            run.put(cell.but(trend=(*cell.trend, cell.residual)))
    _rehearse(run)


def estimate_cell(run: Run) -> bool:
    """After 0, 2, 8, … rounds on a whole domain: weigh its points by an adjoint solve.

    Returns whether its error is too large for its residual, as when time amplifies errors.
    """
    state, cell, space = run.state, run.state.partition.cell, estimating_space(run)
    rounds, cost = len(cell.trend) + 1, costs.of_estimate(space, "adjoint")
    is_due = state.strategy.settled and not state.round.loops and 3**20 % rounds == 0
    if not is_due or state.partition.cut or state.partition.trained:
        return False
    if not run.budget.allows(Share.CELL, cost._replace(compiling=0), costs.SLAB_STEPS):
        return False
    rehearsal.await_rehearsal(rehearsal.estimate, space)
    fresh = weigh(space, cell, state.rng, state.strategy.fitting) if space.linearised else cell
    fresh = with_fresh_points(space, fresh, fresh, state.rng)
    found = error_in(space, fresh, state.rng).findings
    run.put(weigh_by_adjoint(space, cell, fresh.points[0].coords[:, 0], found.influence))
    run.budget.clock.charge(cost, 1)
    errors = found.correction[: len(space.problem.fields), :FIELD_POINTS]
    error = np.max(np.sqrt(np.mean(errors**2, axis=1)) / field_scales(space, cell))
    logger.debug("The error is about %.1e.", error)
    return bool(error > ASTRAY / (2 * rounds - 1))


def _rehearse(run: Run) -> None:
    """Once a network is likely to keep its size, and there is time to use what is compiled."""
    cell, space = run.state.partition.cell, estimating_space(run)
    if not cell.residual < Marker.settled:
        return
    rehearsal.rehearse(rehearsal.estimate, space, cell)
    if run.stop_at and run.state.account.steps < costs.NEW_STEPS:  # training alone may get there
        return
    if space.linearised and run.budget.allows_late(costs.of_slab(space), 1):
        rehearsal.rehearse(rehearsal.slab, space, cell)


def _fit_slab(run: Run) -> None:
    state, space = run.state, run.space
    rehearsal.await_rehearsal(rehearsal.slab, space)
    cell = weigh(space, state.partition.cell, state.rng)
    run.put(fitted(space, cell, state.partition.upwind, state.rng))
    state.round, state.is_judged = state.round._replace(loops=0), False
    state.account.flops += costs.of_slab(space).flops
    run.budget.clock.charge(costs.of_slab(space), 1, typical=True)
    record(run, "least_squares", Stop.NO_DESCENT)
