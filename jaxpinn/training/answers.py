"""Judging a run's function, and keeping the best answer."""

import logging
import math

import numpy as np

from jaxpinn.adaptivity.marking import indicator
from jaxpinn.adaptivity.slabs import linearisation
from jaxpinn.collocation.scattering import inherited
from jaxpinn.estimators.fit_verdict import fit_at
from jaxpinn.estimators.mesh_verdict import answer_from, reviewed
from jaxpinn.estimators.norms import estimate_error
from jaxpinn.estimators.results import Answer, ErrorEstimate
from jaxpinn.estimators.shocks import shock_at
from jaxpinn.estimators.status import RESIDUAL_SHARE
from jaxpinn.estimators.verdict import WELL_POSED, has_grown, judge
from jaxpinn.estimators.witnesses import stated_witnesses
from jaxpinn.loss.partition import Cell, Partition
from jaxpinn.loss.space import Space
from jaxpinn.loss.statement import Statement
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.supports import weighted
from jaxpinn.pde.viscosity import VISCOSITY
from jaxpinn.training import costs, rehearsal
from jaxpinn.training.run import Run

logger = logging.getLogger("jaxpinn")


def estimating_space(run: Run, partition: Partition | None = None) -> Space:
    """That of the slabs if there can be any, so that the estimate is compiled once."""
    space = run.setup.space_of(partition or run.state.partition)
    return space if space.linearised else linearisation(space) or space


def reserve_verdict(run: Run) -> None:
    cost, cells = costs.of_estimate(estimating_space(run)), len(run.state.partition.cells)
    run.budget.reserve(cost, cells, run.at_target and run.at_end)


def judge_if_promising(run: Run) -> None:
    """For `stop_at`: if the residual allows so small an error, and has halved since last time."""
    is_due = run.state.partition.at_last and _residual(run) < run.state.judged / 2
    if run.stop_at and is_due and _may_beat(run, run.stop_at):
        judge_present(run)


def is_accurate_enough(run: Run) -> bool:
    """Noise in data causes an error that no work removes, so that does not count."""
    answer = run.state.answer
    return bool(answer and answer.verdict.status == "converged" and answer.error < run.stop_at)


def conclude(run: Run) -> None:
    """Judge the last function, unless an earlier answer is surely better."""
    reserve_verdict(run)
    if _may_beat(run, run.state.answer.error if run.state.answer else math.inf):
        judge_present(run)


def judge_present(run: Run) -> None:
    """Slabs must beat the networks that they were made from, as well as any earlier answer."""
    state, partition = run.state, run.state.partition
    is_owed = partition.trained and not state.answer  # late slabs must not cost the only verdict
    if state.is_judged or not (is_owed or run.budget.allows_verdict()):
        return
    state.is_judged, state.judged = True, _residual(run)
    found, answer = _judged(run, partition)
    answers = [answer]
    if networks := partition.trained:
        if not (partition.cut or found.amplification < WELL_POSED):
            answers.clear()
        residuals = math.hypot(*found.residuals.values()) * len(partition.cells)
        is_clear = residuals < indicator(networks) / 2 and math.isfinite(answer.error)
        if not answers or (not is_clear and run.budget.allows_verdict()):
            answers.insert(0, _judged(run, networks)[1])
    state.answer = min([*answers, *filter(None, [state.answer])], key=lambda answer: answer.error)


def judge_stored(run: Run, strictly: bool) -> bool:
    """Judge a saved answer by the present problem and tolerance. False if it is another's.

    A narrow feature is no proof of that, since the earlier verdict may have missed it, so it counts
    only `strictly`.
    """
    state, answer = run.state, run.state.answer
    if answer is None:
        return True
    if isinstance(answer.snapshot, Mosaic):
        return _judge_stored_mosaic(run, answer, answer.snapshot)
    is_zero = not answer.snapshot.frames[0].scale.all()  # which is found again from the networks
    partition = state.partition if is_zero else _reopened(run, answer.snapshot)
    found, state.answer = _judged(run, partition)
    has_changed = bool(answer.verdict.residuals) and has_grown(run.space, found, answer.verdict)
    return not has_changed or (bool(found.doubts) and not strictly)


def _residual(run: Run) -> float:
    """The root of the mean loss, which training gives for nothing."""
    return math.sqrt(np.mean([cell.loss for cell in run.state.partition.cells]))


def _may_beat(run: Run, error: float) -> bool:
    is_whole = run.at_target and run.at_end and not run.state.failure
    residual = run.state.partition.residual if run.setup.fits else _residual(run)  # without noise
    return is_whole and not (math.isfinite(residual) and RESIDUAL_SHARE * residual >= error)


def _judged(run: Run, partition: Partition) -> tuple[ErrorEstimate, Answer]:
    space = estimating_space(run, partition)
    rng = run.state.rng.fork("verdict", run.state.account.steps)
    rehearsal.await_rehearsal(rehearsal.estimate, space)
    found = estimate_error(space, partition.cells, rng, run.state.strategy.fitting)
    answer = judge(space, partition.cells, rng, found, run.tolerance)
    run.budget.clock.charge(costs.of_estimate(space), len(partition.cells))
    logger.debug("The estimated error of %d cells is %.1e.", len(partition.cells), answer.error)
    return found, answer


def _judge_stored_mosaic(run: Run, answer: Answer, mosaic: Mosaic) -> bool:
    """Its estimate stands if its residuals do."""
    if run.state.meshing and VISCOSITY in run.state.meshing.constants:  # its residual shows nothing
        run.state.answer = shock_at(answer, run.tolerance)
        return True
    statement = Statement(run.setup)
    found = reviewed(statement, mosaic, stated_witnesses(statement))
    if statement.problem.fits:
        run.state.answer = fit_at(answer, run.tolerance)
    else:
        estimate = ErrorEstimate(max(answer.error, found.error), 0.0, answer.verdict.residuals)
        run.state.answer = answer_from(statement, mosaic, estimate, run.tolerance)
    return not has_grown(run.space, found, answer.verdict)


def _reopened(run: Run, snapshot: Snapshot) -> Partition:
    """An answer's cells, with the points that show where the present ones have layers."""
    coords, cells = np.hstack([cell.interior for cell in run.state.partition.cells]), []
    for frame, params in zip(snapshot.frames, snapshot.params, strict=True):
        cell = Cell(frame, params, snapshot.constants)
        cells.append(cell.but(points=(weighted(inherited(run.space, cell, coords)[:, None], {}),)))
    return Partition(snapshot.size, tuple(cells), cut=len(cells) > 1)
