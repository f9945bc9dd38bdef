"""The verdict on a run: is its answer within the tolerance, as judged on fresh points?"""

import math
from dataclasses import replace

import numpy as np

from jaxpinn.conclusion import LINEAR, UNDETERMINED, is_undetermined, solving_error, verdict_on
from jaxpinn.diagnosis import flaw, is_solved_by_zero, shortage, single_precision
from jaxpinn.state import Answer, Doubt, Survey, Verdict
from jaxpinn.training.finishing import Watch, finish
from jaxpinn.training.growth import ill_posedness, instability
from jaxpinn.training.jumping import jumps
from jaxpinn.training.run import Run
from jaxpinn.training.slabs import reopen
from jaxpinn.training.surveying import survey
from jaxpinn.training.weighing import LEAST_TRUST, QUIET

SUSPECT = 100  # the amplification that means an undetermined answer, where conditions are few
CLEAR_GAIN = 0.5
# A finish can remove the residual of a nearly singular problem by directions that the survey cannot
# see, so it counts only below this amplification.
WELL_POSED = 1e4
CLEAR_GROWTH = 30  # of a residual; fresh points alone change it by less
ZERO = "Zero satisfies the equation and every condition, and"
ANOTHER = "If you want another, add an Integral or a value at a point."


def judge(run: Run, tolerance: float, deadline: float, watch: Watch) -> Verdict:
    """Finish the run by the deadline, if that improves it, and say how good the answer is."""
    if run.state.failure:
        remedy = (
            "Check for a root, logarithm or division out of range; the last good state is kept."
        )
        return Verdict("failed", f"{run.state.failure}. {remedy}")
    if not run.at_target:
        return Verdict("unconverged", f"Time ran out at the stage {run.constants}. Give it more.")
    if not run.at_end:
        reached = run.state.windows[-1].frame.high[run.time]
        message = f"Time ran out at t = {reached:g}, and later values are NaN. Give it more."
        return Verdict("unconverged", message)
    return _verdict(run, *_choose_answer(run, deadline, watch), tolerance)


def judge_afresh(run: Run, earlier: Verdict) -> Verdict | None:
    """A stored verdict, against the run's present problem; None if that is plainly another one.

    A narrow feature is no such proof, since the earlier verdict may have missed it.
    """
    if not earlier.residuals:  # it never got as far as a survey
        return earlier
    holder = _stored_answer(run) or run
    found = survey(holder)
    if _has_grown(run, found, earlier) and not found.doubts:
        return None
    return _verdict(run, holder, found, earlier.tolerance or 1e-3)


def still_holds(run: Run, earlier: Verdict) -> bool:
    """Whether a stored answer satisfies the present problem about as well as it did its own."""
    return not earlier.residuals or not _has_grown(run, survey(_stored_answer(run) or run), earlier)


def _has_grown(run: Run, found: Survey, earlier: Verdict) -> bool:
    """A residual of exactly zero is no measure: it was taken for noise, or the answer was zero."""
    now = [value for name, value in found.residuals.items() if earlier.residuals.get(name) != 0]
    before = max(math.hypot(*earlier.residuals.values()), np.finfo(run.model.dtype).eps ** 0.75)
    return math.hypot(*now) > CLEAR_GROWTH * before


def _verdict(run: Run, holder: Run, found: Survey, tolerance: float) -> Verdict:
    """`holder` has the run's answer as its windows, and `found` is its survey."""
    problem, lacking = run.problem, shortage(run.problem)
    doubts = [*_flaws(holder, found, lacking, tolerance), *found.doubts]
    if notice := run.model.dtype == "float64" and single_precision(problem):
        doubts.append(Doubt(float(np.finfo(np.float32).eps), notice))
    has_zero = is_solved_by_zero(problem)
    is_sound = not doubts and found.amplification < (SUSPECT if lacking else WELL_POSED)
    if has_zero and found.is_all_error and is_sound:
        return _settle_on_zero(run, found, tolerance)
    if max([solving_error(found), *(doubt.error for doubt in doubts)]) < max(LINEAR, tolerance):
        doubts += filter(None, [instability(holder, found, max(LINEAR, tolerance))])
    verdict = verdict_on(found._replace(doubts=doubts), tolerance)
    if (
        has_zero
        and verdict.status != "converged"
        and not any(d.error > tolerance for d in found.doubts)
    ):
        verdict.message = f"{ZERO} the answer may have collapsed to it. {ANOTHER} {verdict.message}"
    if notice and notice not in verdict.message:
        verdict.message += f" {notice}"
    return verdict


def _flaws(run: Run, found: Survey, lacking: str | None, tolerance: float) -> list[Doubt]:
    """Why the answer would be wrong even with no residual; the plainest cause alone."""
    if message := flaw(run.problem):
        return [Doubt(math.inf, message)]
    if ill_posed := ill_posedness(run):
        if not run.programs.fits:
            return [ill_posed]
        lacking = lacking or "the other end of time"  # data may stand in for it
    suspect = SUSPECT / (LEAST_TRUST if found.noise > QUIET else 1)  # noisy data are weighted down
    if is_undetermined(found, tolerance, suspect if lacking else UNDETERMINED):
        message = (
            "The problem does not determine this answer: very different fields or unknowns fit it "
            f"as well. Add a condition{f' at {lacking}' if lacking else ''}, or more data."
        )
        unstable = None if lacking else instability(run, found._replace(error=LINEAR / 2), LINEAR)
        return [Doubt(math.inf, unstable.message if unstable else message)]
    return list(jumps(run))


def _settle_on_zero(run: Run, found: Survey, tolerance: float) -> Verdict:
    """The network holds only its own error, which has no size to be relative to."""
    snapshot = run.state.snapshot()
    kept = np.arange(len(run.window.frame.scale)) >= run.model.outputs
    frames = [f._replace(offset=f.offset * kept, scale=f.scale * kept) for f in snapshot.frames]
    run.state.answer = Answer(replace(snapshot, frames=frames), found, run.state.steps)
    message = f"{ZERO} it is the answer. {ANOTHER}"
    residuals = dict.fromkeys(found.residuals, 0.0)
    return Verdict("converged", message, 0.0, residuals, tolerance=tolerance)


def _stored_answer(run: Run) -> Run | None:
    """An earlier finish, as a run. An answer of zero is dropped, to be found again."""
    answer = run.state.answer
    if answer and answer.snapshot.frames[0].scale.all():
        return reopen(run, answer.snapshot)
    run.state.answer = None
    return None


def _choose_answer(run: Run, deadline: float, watch: Watch) -> tuple[Run, Survey]:
    """Keep the best of the network, its finish and an earlier finish."""
    state = run.state
    holders = [_stored_answer(run)]
    if not (state.answer and state.answer.steps == state.steps):
        holders.append(finish(run, deadline, watch))
    surveyed = [(holder, survey(holder)) for holder in holders if holder]
    finishes = [pair for pair in surveyed if pair[1].amplification < WELL_POSED]
    best = min(finishes, key=lambda pair: solving_error(pair[1]), default=None)
    if best is None or not (len(holders) == 1 or _is_clearly_better(*best, run)):
        found = survey(run)
        if best is None or solving_error(found) <= solving_error(best[1]):
            state.answer = None
            return run, found
    state.answer = Answer(best[0].state.snapshot(), best[1], state.steps)
    return best


def _is_clearly_better(finished: Run, found: Survey, run: Run) -> bool:
    """Whether its residual is so far below the network's that the network needs no survey."""
    misfits = [window.misfit for window in run.state.windows]
    thinner = len(finished.state.windows) / len(misfits)  # a balanced residual shrinks with that
    residual = thinner * math.hypot(*found.residuals.values())
    bound = CLEAR_GAIN * math.hypot(*misfits) / len(misfits) ** 0.5
    return residual < bound < math.inf and math.isfinite(solving_error(found))
