"""The verdict on a function: is it within the tolerance, as judged on fresh points?"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.growth import ill_posedness, instability
from jaxpinn.estimators.jumps import jumps
from jaxpinn.estimators.results import Answer, Doubt, ErrorEstimate, Verdict
from jaxpinn.estimators.status import (
    LINEAR,
    UNDETERMINED,
    is_undetermined,
    solving_error,
    verdict_on,
)
from jaxpinn.loss.partition import Cell, Partition
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import LEAST_TRUST, QUIET
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.diagnosis import flaw, is_solved_by_zero, shortage, single_precision

SUSPECT = 100  # the amplification that means an undetermined answer, where conditions are few
# A linearised fit can remove the residual of a nearly singular problem by directions that the
# estimate cannot see, so in a steady problem it counts only below this amplification.
WELL_POSED = 1e4
CLEAR_GROWTH = 30  # of a residual; fresh points alone change it by less
ZERO = "Zero satisfies the equation and every condition, and"
ANOTHER = "If you want another, add an Integral or a value at a point."


def judge(
    space: Space, cells: Sequence[Cell], rng: Streams, found: ErrorEstimate, tolerance: float
) -> Answer:
    """Add to an estimate what random points cannot show, and put it into words."""
    problem, lacking = space.problem, shortage(space.problem)
    snapshot = Partition(space.size, tuple(cells)).snapshot()
    doubts = [*_flaws(space, cells, rng, found, lacking, tolerance), *found.doubts]
    if notice := space.model.dtype == "float64" and single_precision(problem):
        doubts.append(Doubt(float(np.finfo(np.float32).eps), notice))
    has_zero = is_solved_by_zero(problem)
    is_sound = not doubts and found.amplification < (SUSPECT if lacking else WELL_POSED)
    if has_zero and found.is_all_error and is_sound:
        return _zero(snapshot, space.model.outputs, found, tolerance)
    if _worst(found, doubts) < max(LINEAR, tolerance):
        doubts += filter(None, [instability(space, cells, rng, found, max(LINEAR, tolerance))])
    verdict = verdict_on(found._replace(doubts=doubts), tolerance)
    explained = any(doubt.error > tolerance for doubt in found.doubts)
    if has_zero and verdict.status != "converged" and not explained:
        verdict.message = f"{ZERO} the answer may have collapsed to it. {ANOTHER} {verdict.message}"
    if notice and notice not in verdict.message:
        verdict.message += f" {notice}"
    return Answer(snapshot, verdict, _worst(found, doubts), found.covariance)


def has_grown(space: Space, found: ErrorEstimate, earlier: Verdict) -> bool:
    """Whether a stored answer satisfies this problem clearly less well than it did its own.

    A residual of exactly zero is no measure: it was taken for noise, or the answer was zero.
    """
    now = [value for name, value in found.residuals.items() if earlier.residuals.get(name) != 0]
    before = max(math.hypot(*earlier.residuals.values()), space.eps**0.75)
    return math.hypot(*now) > CLEAR_GROWTH * before


def _worst(found: ErrorEstimate, doubts: Sequence[Doubt]) -> float:
    return max([solving_error(found), *(doubt.error for doubt in doubts)])


def _flaws(
    space: Space,
    cells: Sequence[Cell],
    rng: Streams,
    found: ErrorEstimate,
    lacking: str | None,
    tolerance: float,
) -> list[Doubt]:
    """Why the answer would be wrong even with no residual; the plainest cause alone."""
    if message := flaw(space.problem):
        return [Doubt(math.inf, message)]
    if ill_posed := ill_posedness(space, cells, rng):
        if not space.setup.fits:
            return [ill_posed]
        lacking = lacking or "the other end of time"  # data may stand in for it
    suspect = SUSPECT / (LEAST_TRUST if found.noise > QUIET else 1)  # noisy data are weighted down
    if is_undetermined(found, tolerance, suspect if lacking else UNDETERMINED):
        message = (
            "The problem does not determine this answer: very different fields or unknowns fit it "
            f"as well. Add a condition{f' at {lacking}' if lacking else ''}, or more data."
        )
        hidden = found._replace(error=LINEAR / 2)
        unstable = None if lacking else instability(space, cells, rng, hidden, LINEAR)
        return [Doubt(math.inf, unstable.message if unstable else message)]
    return list(jumps(space, cells, rng))


def _zero(snapshot: Snapshot, outputs: int, found: ErrorEstimate, tolerance: float) -> Answer:
    """The network holds only its own error, which has no size to be relative to."""
    kept = np.arange(len(snapshot.frames[0].scale)) >= outputs
    frames = [f._replace(offset=f.offset * kept, scale=f.scale * kept) for f in snapshot.frames]
    message, residuals = f"{ZERO} it is the answer. {ANOTHER}", dict.fromkeys(found.residuals, 0.0)
    verdict = Verdict("converged", message, 0.0, residuals, tolerance=tolerance)
    return Answer(replace(snapshot, frames=frames), verdict, 0.0)
