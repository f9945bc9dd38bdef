"""An initial-value problem, marched on meshes that follow it, with ever smaller tolerances."""

import logging
import math
from itertools import chain

import numpy as np

from jaxpinn.adaptivity.halving import Marching
from jaxpinn.adaptivity.meshing import Level, March
from jaxpinn.estimators.growth import VISIBLE_GROWTH, fastest_growth, hadamard
from jaxpinn.estimators.indicators import Indicators, worst_place
from jaxpinn.estimators.mesh_error import Tally, error_of
from jaxpinn.estimators.results import Answer
from jaxpinn.estimators.status import LOST
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_sizes import field_sizes
from jaxpinn.loss.statement import Statement
from jaxpinn.optimisers.mesh_newton import Solved, solve
from jaxpinn.optimisers.mesh_start import starts
from jaxpinn.training.endings import BLOW_UP
from jaxpinn.training.mesh_poles import FALL, Divisors, guarded
from jaxpinn.training.mesh_solving import (
    MOST_BYTES,
    SPARE,
    Estimator,
    affordable,
    give_up,
    judged,
    keep,
    points_of,
    starts_of,
    wanted,
    work_of,
)
from jaxpinn.training.run import Run

LOOSEST, LEAST = 1e-2, 1e-16  # tolerances
# The range of the first tolerance, by the number of coordinates. Within it the work hardly changes,
# since a looser march has longer spans, which take more steps of Gauss-Newton.
FIRST = {1: (1e-10, 1e-7), 2: (1e-8, 1e-5), 3: (1e-3, 1e-3)}
AMPLIFIED = 100  # an error is seldom more than so many times the tolerance
AMPLE = 1e4  # work; with less left, any answer at all comes first
AT_A_FRONT = 2.0  # the order of the error, where a kink moves through the cells
COARSE = 0.55  # of the order, while a march in a plane has no digit
FIRST_SPANS = 16  # would fill all the time
SHORTEST = 2.0**-46  # of the time since zero, which rounds there
MOST_GROWTH = 6.0  # of the work from one march to the next, unless that is the last
MOST_WEIGHTS = 5e7  # of a whole march, which bounds the size of a checkpoint
LOWER, ROUGHLY = 3, 1e-3  # degrees, which leave a tenth of the work; and a residual in each cell
FROZEN_POINTS = 3  # at which growth is measured in a span; the first span has six times as many
CROWDED = (
    "Look there for a blow-up, a very thin front or conditions that disagree. If there is none, "
    "the time limit is far too short."
)

logger = logging.getLogger("jaxpinn")


def next_goal(run: Run, statement: Statement) -> float | None:
    """How closely to solve on the next span; None if that is not to be done."""
    if not run.meshing.march and (march := _next_march(run, statement)):
        run.state.meshing = run.meshing.but(march=march, tree=statement.root, last=None, work=0.0)
    meshing = run.meshing
    if not meshing.march or (run.state.account.steps and not _may_go_on(run)):
        return None
    return meshing.march.tolerance * len(meshing.tree.sides) ** 0.5 / 3


def advance(run: Run, statement: Statement, goal: float, estimate: Estimator) -> Solved:
    solved = _solve_span(run, guarded(run, statement), goal)
    found, divisors = estimate(solved), Divisors(statement, solved)
    if divisors.have_crossed(run):
        run.state.meshing = run.meshing.but(last=None)
    else:
        refine(run, solved, found, divisors)
    return solved


def _solve_span(run: Run, statement: Statement, goal: float) -> Solved:
    """A costly nonlinear one is first solved at a lower degree, unless it has been tried before.

    From there one factorisation usually does. If that solve fails, so would the real one.
    """
    points, last, march = points_of(run, statement), run.meshing.last, run.meshing.march
    assert march is not None
    mesh, first = points.mesh, starts_of(run, points)
    is_retried = last and last.mesh.covers(mesh)
    if statement.is_planar_march and not (is_retried or statement.is_linear):
        lower = Collocation(
            statement, mesh, statement.degree - LOWER, points.constants, points.before
        )
        rough = solve(lower, starts(lower, None), march.sizes, ROUGHLY * len(mesh) ** 0.5)
        if not (rough.has_settled or statement.has_front):
            return rough
        added = (0, 0), (0, 0), (0, points.shape[2] - lower.shape[2])
        first = chain([np.pad(rough.system.weights, added)], first)
        del rough  # and its factors
    return solve(points, first, march.sizes, goal)


def refine(run: Run, solved: Solved, found: Indicators, divisors: Divisors) -> None:
    points, march = solved.system.points, run.meshing.march
    statement, sheet = points.statement, points.sheet(solved.system.weights)
    assert march is not None and statement.time is not None
    (start, end), (first, last) = march.span, statement.domain.bounds["t"]
    logger.debug("%d cells to t = %.3g by %.1e: %s", len(points.mesh), end, end - start, solved)
    marching = Marching(march.tolerance, sheet.degree, statement.time)
    march = march._replace(work=march.work + work_of(solved))
    if statement.has_front:  # at which Gauss-Newton chatters, so that the residual alone decides
        solved = solved._replace(has_settled=True)
    if solved.has_settled:  # a span that is rejected still shows the scale of what follows
        march = march._replace(sizes=np.maximum(march.sizes, field_sizes(points, sheet.weights)))
    longest = _longest(solved, is_first=not march.sheets)
    tree = marching.tree(points.mesh, found) if solved.has_settled else points.mesh.tree
    length = (end - start) * (marching.factor(found) if solved.has_settled else 1 / 4)
    if solved.has_settled and end - start <= longest and marching.accepts(found):
        if divisors.are_held(run):  # solve it again, with lower floors or more closely
            if not divisors.have_sunk(run):
                march = march._replace(tolerance=march.tolerance / FALL)
            run.state.meshing = run.meshing.but(march=march, last=sheet)
            return
        error, tally = error_of(solved, found, march.error)
        march = march._replace(sheets=(*march.sheets, sheet), error=error)
        march, start = march._replace(tally=tally.plus(march.tally)), end
        if _is_lost_early(run, statement, march, tally):
            again = _begun(statement, march.tolerance / 10, march.planned)
            run.state.meshing = run.meshing.but(march=again, tree=statement.root, last=None)
            return
    elif tree.splits == points.mesh.tree.splits:
        length = min(length, (end - start) / 2)
    run.state.meshing = run.meshing.but(tree=tree, last=sheet if solved.has_settled else None)

    if start == last:
        assert march.tally is not None
        _end(run, march, judged(run, statement, march.sheets, march.tally)[0])
        return
    spans = math.ceil((last - start) / (length := min(length, 0.8 * longest)) - 0.1)
    if start == end:  # spans that are short only for a while, as at a jump, predict nothing
        ahead = min(spans * work_of(solved), march.work * (last - end) / (end - first))
        ahead *= length < 1.5 * (end - march.span[0]) or end in statement.breaks[statement.time]
        march = _loosened(run, statement, march, ahead, solved.inverse.size)
    wished = start + (last - start) / spans if spans > 1 else last
    span = _span(statement, start, wished, rejected=end)
    run.state.meshing = run.meshing.but(march=march._replace(span=span))
    place = worst_place(statement.domain, points.mesh, found)
    weights = sum(each.weights.size for each in march.sheets)
    if length < SHORTEST * max(abs(start), SHORTEST * (last - first)):
        give_up(run, f"A march on cells could not go on {place}, {BLOW_UP}")
    elif solved.inverse.size > MOST_BYTES or weights > MOST_WEIGHTS or _is_hopeless(run, march):
        term = max(found.by_term, key=found.by_term.__getitem__)
        give_up(run, f"A march on cells needed too many of them {place}, for {term!r}. {CROWDED}")


def _is_lost_early(run: Run, statement: Statement, march: March, tally: Tally) -> bool:
    """Whether a first march in a plane has no digit left, at a twentieth of the time or less.

    It would hardly be cheaper than a closer one, and least squares would pin its fronts.
    """
    is_first = not run.meshing.levels and march.tolerance == FIRST[3][1]
    is_plain = statement.is_planar_march and not (statement.is_viscous or statement.is_linear)
    is_lost = (tally.errors > tally.volume * (LOST * march.sizes) ** 2).any()
    return bool(is_first and is_plain and is_lost and march.work < affordable(run) / 20)


def _end(run: Run, march: March, answer: Answer) -> None:
    """The estimate of a march that was lost says nothing, so any closer march replaces it."""
    levels = run.meshing.levels
    if levels and all(each.error > LOST and each.tolerance > march.tolerance for each in levels):
        run.state.answer = None
        levels = tuple(each._replace(error=max(each.error, answer.error)) for each in levels)
    levels = *levels, Level(march.work, keep(run, answer), march.tolerance)
    logger.debug("Marched in %d spans: %s", len(march.sheets), levels[-1])
    run.state.meshing = run.meshing.but(march=None, levels=levels, last=None)


def _begun(statement: Statement, tolerance: float, planned: float) -> March:
    start, end = statement.domain.bounds["t"]
    span = _span(statement, start, start + (end - start) / FIRST_SPANS, rejected=start)
    return March(tolerance, span, planned, np.zeros(statement.fields))


def _span(statement: Statement, start: float, end: float, rejected: float) -> tuple[float, float]:
    """Ending at a break of the statement, if one is within reach or spoilt a `rejected` span."""
    breaks, last = statement.breaks[statement.time or 0], statement.domain.bounds["t"][1]
    breaks = breaks[breaks > start]
    if end < last and len(near := breaks[breaks < end + (end - start) / 10]):
        return start, float(near[-1])
    return start, float(breaks[0]) if len(breaks) and breaks[0] < rejected else end


def _is_hopeless(run: Run, march: March) -> bool:
    """Whether a first march has spent half of all the time on a twentieth of its way."""
    (first, last), start = run.setup.problem.domain.bounds["t"], march.span[0]
    is_early = not run.meshing.levels and start - first < (last - first) / 20
    return is_early and march.work > affordable(run)


def _may_go_on(run: Run) -> bool:
    """A march that is cut short is worth nothing, so it may use some of a limit's grace."""
    return run.meshing.work < affordable(run, late=True)


def _power(statement: Statement) -> float:
    """The work of a march grows as its tolerance to minus one over this."""
    return (AT_A_FRONT if statement.has_front else statement.degree) / len(statement.zero)


def _first_tolerance(run: Run, statement: Statement, left: float) -> float:
    if statement.has_front:
        return LOOSEST
    tightest, loosest = FIRST[len(statement.zero)]
    return float(np.clip(wanted(run) / AMPLIFIED, tightest, loosest)) if left > AMPLE else loosest


def _next_march(run: Run, statement: Statement) -> March | None:
    levels, left = run.meshing.levels, affordable(run)
    if not levels:
        return _begun(statement, _first_tolerance(run, statement, left), left / MOST_GROWTH)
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
        return _begun(statement, tolerance, growth * work / 2)
    return None


def _loosened(run: Run, statement: Statement, march: March, ahead: float, size: float) -> March:
    """If the work `ahead` at this pace, or the `size` of the factors, is too much."""
    excess = ahead / max(affordable(run), 1) * (march.work > march.planned)
    factor = np.clip(max(excess, 2 * size / MOST_BYTES) ** _power(statement), 1, 2)
    return march._replace(tolerance=min(float(factor) * march.tolerance, LOOSEST))


def _longest(solved: Solved, is_first: bool) -> float:
    """In a longer span, a disturbance could grow more than the units can follow."""
    points, rng = solved.system.points, np.random.default_rng(0)
    slopes, problem = solved.system.terms[0].slopes, points.statement.problem
    volumes = points.grid.volumes.ravel()
    places = rng.choice(len(volumes), FROZEN_POINTS * (1 + 5 * is_first), p=volumes / volumes.sum())
    chosen = slopes.reshape(*slopes.shape[:3], -1)[..., places].transpose(3, 1, 0, 2)
    frozen = [dict(zip(points.statement.equation.indices, each, strict=True)) for each in chosen]
    if is_first and solved.has_settled and (doubt := hadamard(problem, frozen, lambda: rng)):
        raise FloatingPointError(doubt.message)
    return VISIBLE_GROWTH / (fastest_growth(problem.domain, frozen, lambda: rng) + 1e-300)
