"""How closely each march is to solve, for the error that is wanted and the work that is left."""

import logging
import math

import numpy as np

from jaxpinn.adaptivity.meshing import Level, March
from jaxpinn.estimators.mesh_error import Tally
from jaxpinn.estimators.results import Answer
from jaxpinn.estimators.status import LOST
from jaxpinn.loss.statement import Statement
from jaxpinn.training.mesh_solving import (
    MOST_BYTES,
    SPARE,
    affordable,
    give_up,
    keep,
    wanted,
)
from jaxpinn.training.run import Run

LOOSEST, LEAST = 1e-2, 1e-16  # tolerances
# The range of the first tolerance, by the number of coordinates. Within it the work hardly changes,
# since a looser march has longer spans, which take more steps of Gauss-Newton.
FIRST = {1: (1e-10, 1e-7), 2: (1e-8, 1e-5), 3: (1e-3, 1e-3)}
AMPLIFIED = 100  # an error is seldom more than so many times the tolerance
AMPLE = 1e4  # work; with less left, any answer at all comes first
AT_A_FRONT = 2.0  # the order of the error, where a kink moves through the cells
IN_A_PLANE = 1 / 1.2  # of the order, since the work of the factors grows faster than the cells
COARSE = 2 / 3  # of that again, while such a march has no digit
FIRST_SPANS = 16  # would fill all the time
MOST_GROWTH = 6.0  # of the work from one march to the next, unless that is the last

logger = logging.getLogger("jaxpinn")


def next_march(run: Run, statement: Statement) -> March | None:
    levels, left = run.meshing.levels, affordable(run)
    if not levels:
        return begun(statement, _first_tolerance(run, statement, left), left / MOST_GROWTH)
    work, error, tolerance = levels[-1]
    room, target = SPARE * left / work, wanted(run, 2 * work)
    growth = room if room < 2 * MOST_GROWTH else min(room / 3, MOST_GROWTH)
    coarser = [each.error for each in levels if each.tolerance > 500 * tolerance]
    if error <= target:
        return None
    if tolerance <= LEAST or min(error * 2, LOST) > min(coarser, default=math.inf):
        give_up(run, "A finer march on cells did not lower the error.")
    elif growth > 1.3:
        enough = tolerance * target / min(error, 1) / 10
        is_coarse = statement.is_planar_march and error > LOST  # and not yet at its full order
        power = _power(statement) * (COARSE if is_coarse else 1)
        tolerance = max(tolerance / growth**power, enough, LEAST)
        return begun(statement, tolerance, growth * work / 2)
    return None


def begun(statement: Statement, tolerance: float, planned: float) -> March:
    start, end = statement.domain.bounds["t"]
    span = next_span(statement, start, start + (end - start) / FIRST_SPANS, rejected=start)
    return March(tolerance, span, planned, np.zeros(statement.fields))


def next_span(
    statement: Statement, start: float, end: float, rejected: float
) -> tuple[float, float]:
    """Ending at a break of the statement, if one is within reach or spoilt a `rejected` span."""
    breaks, last = statement.breaks[statement.time or 0], statement.domain.bounds["t"][1]
    breaks = breaks[breaks > start]
    if end < last and len(near := breaks[breaks < end + (end - start) / 10]):
        return start, float(near[-1])
    return start, float(breaks[0]) if len(breaks) and breaks[0] < rejected else end


def end_march(run: Run, march: March, answer: Answer) -> None:
    """The estimate of a march that was lost says nothing, so any closer march replaces it."""
    levels = run.meshing.levels
    if levels and all(each.error > LOST and each.tolerance > march.tolerance for each in levels):
        run.state.answer = None
        levels = tuple(each._replace(error=max(each.error, answer.error)) for each in levels)
    levels = *levels, Level(march.work, keep(run, answer), march.tolerance)
    logger.debug("Marched in %d spans: %s", len(march.sheets), levels[-1])
    run.state.meshing = run.meshing.but(march=None, levels=levels, last=None)


def loosened(run: Run, statement: Statement, march: March, ahead: float, size: float) -> March:
    """If the work `ahead` at this pace, or the `size` of the factors, is too much."""
    excess = ahead / max(affordable(run), 1) * (march.work > march.planned)
    factor = np.clip(max(excess, 2 * size / MOST_BYTES) ** _power(statement), 1, 2)
    return march._replace(tolerance=min(float(factor) * march.tolerance, LOOSEST))


def is_lost_early(run: Run, statement: Statement, march: March, tally: Tally) -> bool:
    """Whether a first march in a plane has no digit left, at a twentieth of the time or less.

    It would hardly be cheaper than a closer one, and least squares would pin its fronts.
    """
    is_first = not run.meshing.levels and march.tolerance == FIRST[3][1]
    is_plain = statement.is_planar_march and not (statement.is_viscous or statement.is_linear)
    is_lost = (tally.errors > tally.volume * (LOST * march.sizes) ** 2).any()
    return bool(is_first and is_plain and is_lost and march.work < affordable(run) / 20)


def is_hopeless(run: Run, march: March) -> bool:
    """Whether a first march has spent half of all the time on a twentieth of its way."""
    (first, last), start = run.setup.problem.domain.bounds["t"], march.span[0]
    is_early = not run.meshing.levels and start - first < (last - first) / 20
    return is_early and march.work > affordable(run)


def _first_tolerance(run: Run, statement: Statement, left: float) -> float:
    if statement.has_front:
        return LOOSEST
    tightest, loosest = FIRST[len(statement.zero)]
    return float(np.clip(wanted(run) / AMPLIFIED, tightest, loosest)) if left > AMPLE else loosest


def _power(statement: Statement) -> float:
    """The work of a march grows as its tolerance to minus one over this."""
    order = AT_A_FRONT if statement.has_front else statement.degree
    return order / len(statement.zero) * (IN_A_PLANE if statement.is_planar_march else 1)
