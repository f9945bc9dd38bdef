"""The verdict on a run: is its answer within the tolerance, as judged on fresh points?"""

import math
from dataclasses import replace

from jaxpinn.diagnosis import flaw, is_solved_by_zero, shortage
from jaxpinn.state import Answer, Survey, Verdict
from jaxpinn.training.examination import survey
from jaxpinn.training.finishing import Watch, finish
from jaxpinn.training.run import Run
from jaxpinn.training.weighing import LEAST_TRUST, QUIET

# The linearised estimate misses what the network cannot express, and holds only near a solution.
# So the error is never put below these shares of the residual, and of the most that it could hide.
RESIDUAL_SHARE, HIDDEN_SHARE = 0.3, 0.005
UNDETERMINED = 1e7  # an amplification above this means that the conditions leave the answer free
SUSPECT = 100  # the same, where there are fewer conditions than usual
CLEAR_GAIN = 0.5
# A finish can remove the residual of a nearly singular problem by directions that the survey cannot
# see, so it counts only below this amplification.
WELL_POSED = 1e4
WEAK = 0.01  # an unknown's relative standard error that the message points out
NOISE_ALLOWANCE = 5  # tolerances, for the error that noisy data cause and no training removes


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
        return Verdict("unconverged", f"Time ran out at t = {reached:g}. Give it more.")
    found = _choose_answer(run, deadline, watch)
    verdict = Verdict("unconverged", "", None, found.residuals, dict(found.standard_errors))
    if message := flaw(run.problem):
        return replace(verdict, message=message)
    converged, message, error = _conclude(found, tolerance, shortage(run.problem))
    if not converged and is_solved_by_zero(run.problem):
        message = (
            "Zero satisfies the equation and every condition, and the answer may have collapsed "
            f"to it. If you want another, add an Integral or a value at a point. {message}"
        )
    for name, share in found.uncertainties.items():
        if share > WEAK:
            message += f" The data determine {name} only to within {100 * share:.2g}%."
    status = "converged" if converged else "unconverged"
    return replace(verdict, status=status, message=message, estimated_error=error)


def _choose_answer(run: Run, deadline: float, watch: Watch) -> Survey:
    """Keep the best of the network, its finish and an earlier finish; return that one's survey."""
    state = run.state
    if state.answer and state.answer.steps == state.steps:
        return state.answer.survey
    answers = [state.answer] if state.answer else []
    if finished := finish(run, deadline, watch):
        answers.append(Answer(finished.state.snapshot(), survey(finished), state.steps))
    answers = [answer for answer in answers if answer.survey.amplification < WELL_POSED]
    best = min(answers, key=lambda answer: _solving_error(answer.survey), default=None)
    if best is None or not _is_clearly_better(best, run):
        found = survey(run)
        if best is None or _solving_error(found) <= _solving_error(best.survey):
            state.answer = None
            return found
    state.answer = replace(best, steps=state.steps)
    return best.survey


def _is_clearly_better(answer: Answer, run: Run) -> bool:
    """Whether its residual is so far below the network's that the network needs no survey."""
    misfits = [window.misfit for window in run.state.windows]
    thinner = len(answer.snapshot.frames) / len(misfits)  # a balanced residual shrinks with that
    residual = thinner * math.hypot(*answer.survey.residuals.values())
    bound = CLEAR_GAIN * math.hypot(*misfits) / len(misfits) ** 0.5
    return residual < bound < math.inf and math.isfinite(_solving_error(answer.survey))


def _solving_error(found: Survey) -> float:
    """The estimate without the part that noise in data causes; infinite if there is none."""
    residual = math.hypot(*found.residuals.values())
    parts = found.error, RESIDUAL_SHARE * residual, HIDDEN_SHARE * found.amplification * residual
    return max(parts) if math.isfinite(sum(parts)) else math.inf


def _conclude(
    found: Survey, tolerance: float, lacking: str | None
) -> tuple[bool, str, float | None]:
    """Whether it converged, why, and the estimated error; `lacking` is where conditions are few."""
    residual, solving = math.hypot(*found.residuals.values()), _solving_error(found)
    if math.isinf(solving):
        return False, "The residual or its slope is not finite at some fresh points.", None
    suspect = SUSPECT / (LEAST_TRUST if found.noise > QUIET else 1)  # noisy data are weighted down
    if found.amplification > (suspect if lacking else UNDETERMINED) and residual < tolerance:
        message = (
            "The problem does not determine this answer: very different fields or unknowns fit it "
            f"as well. Add a condition{f' at {lacking}' if lacking else ''}, or more data."
        )
        return False, message, None
    error = max(solving, found.scatter)
    estimate = f"The estimated relative error, {error:.1e},"
    if error <= tolerance:
        return True, f"{estimate} is within {tolerance:g}.", error
    if solving <= tolerance:
        converged = found.scatter <= NOISE_ALLOWANCE * tolerance
        remedy = "" if converged else " Add data, or accept it with a larger tolerance."
        cause = (
            f"comes from noise of {found.noise:.1e} in the data; the fit is within {tolerance:g}"
        )
        return converged, f"{estimate} {cause}.{remedy}", error
    worst = max(found.residuals, key=found.residuals.__getitem__)
    message = (
        f"{estimate} is above {tolerance:g}; the largest residual is in {worst!r}. Give it more "
        "time or an easier curriculum, and check that the conditions agree with each other."
    )
    return False, message, error
