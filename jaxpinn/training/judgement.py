"""The verdict on a run: is its answer within the tolerance, as judged on fresh points?"""

import math

from jaxpinn.state import Verdict
from jaxpinn.training.examination import Survey, survey
from jaxpinn.training.run import Run

# The linearised estimate misses what the network cannot express, and holds only near a solution.
# So the error is never put below these shares of the residual, and of the most that it could hide.
RESIDUAL_SHARE, HIDDEN_SHARE = 0.3, 0.005
UNDETERMINED = 1e6  # an amplification above this means that the conditions leave the answer free


def judge(run: Run, tolerance: float) -> Verdict:
    if run.state.failure:
        remedy = (
            "Check for a root, logarithm or division out of range; the last good state is kept."
        )
        return Verdict("failed", f"{run.state.failure}. {remedy}")
    if run.constants != run.problem.constants:
        return Verdict("unconverged", f"Time ran out at the stage {run.constants}. Give it more.")
    reached = run.state.windows[-1].frame.high
    if (reached < run.problem.domain.high).any():
        return Verdict("unconverged", f"Time ran out at t = {reached[run.time]:g}. Give it more.")
    return weigh(survey(run), tolerance)


def weigh(found: Survey, tolerance: float) -> Verdict:
    residual = math.hypot(*found.residuals.values())
    if not math.isfinite(residual + found.error + found.amplification):
        message = "The residual or its slope is not finite at some fresh points."
        return Verdict("unconverged", message, None, found.residuals)
    if found.amplification > UNDETERMINED and residual < tolerance:
        message = (
            "The problem does not determine this answer: very different fields fit it as well. "
            "A condition may be missing."
        )
        return Verdict("unconverged", message, None, found.residuals)
    hidden = HIDDEN_SHARE * found.amplification * residual
    error = max(found.error, RESIDUAL_SHARE * residual, hidden)
    if error <= tolerance:
        message = f"The estimated relative error, {error:.1e}, is within {tolerance:g}."
        return Verdict("converged", message, error, found.residuals)
    worst = max(found.residuals, key=found.residuals.__getitem__)
    message = (
        f"The estimated relative error, {error:.1e}, is above {tolerance:g}; the largest residual "
        f"is in {worst!r}. Give it more time or an easier curriculum, and check that the "
        "conditions agree with each other."
    )
    return Verdict("unconverged", message, error, found.residuals)
