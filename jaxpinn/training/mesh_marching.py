"""An initial-value problem, marched on meshes that follow it, with ever smaller tolerances."""

import logging
import math
from itertools import chain

import numpy as np

from jaxpinn.adaptivity.halving import Marching
from jaxpinn.estimators.growth import VISIBLE_GROWTH, fastest_growth, hadamard
from jaxpinn.estimators.indicators import Indicators, worst_place
from jaxpinn.estimators.mesh_error import error_of
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_sizes import field_sizes
from jaxpinn.loss.statement import Statement
from jaxpinn.optimisers.mesh_newton import Solved, solve
from jaxpinn.optimisers.mesh_start import starts
from jaxpinn.training import march_planning
from jaxpinn.training.endings import BLOW_UP
from jaxpinn.training.mesh_poles import FALL, Divisors, guarded
from jaxpinn.training.mesh_solving import (
    MOST_BYTES,
    Estimator,
    affordable,
    give_up,
    judged,
    points_of,
    starts_of,
    work_of,
)
from jaxpinn.training.run import Run

SHORTEST = 2.0**-46  # of the time since zero, which rounds there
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
    if not run.meshing.march and (march := march_planning.next_march(run, statement)):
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
        if march_planning.is_lost_early(run, statement, march, tally):
            again = march_planning.begun(statement, march.tolerance / 10, march.planned)
            run.state.meshing = run.meshing.but(march=again, tree=statement.root, last=None)
            return
    elif tree.splits == points.mesh.tree.splits:
        length = min(length, (end - start) / 2)
    run.state.meshing = run.meshing.but(tree=tree, last=sheet if solved.has_settled else None)

    if start == last:
        assert march.tally is not None
        march_planning.end_march(run, march, judged(run, statement, march.sheets, march.tally)[0])
        return
    spans = math.ceil((last - start) / (length := min(length, 0.8 * longest)) - 0.1)
    if start == end:  # spans that are short only for a while, as at a jump, predict nothing
        ahead = min(spans * work_of(solved), march.work * (last - end) / (end - first))
        ahead *= length < 1.5 * (end - march.span[0]) or end in statement.breaks[statement.time]
        march = march_planning.loosened(run, statement, march, ahead, solved.inverse.size)
    wished = start + (last - start) / spans if spans > 1 else last
    span = march_planning.next_span(statement, start, wished, rejected=end)
    run.state.meshing = run.meshing.but(march=march._replace(span=span))
    place = worst_place(statement.domain, points.mesh, found)
    weights = sum(each.weights.size for each in march.sheets)
    is_too_large = solved.inverse.size > MOST_BYTES or weights > MOST_WEIGHTS
    if length < SHORTEST * max(abs(start), SHORTEST * (last - first)):
        give_up(run, f"A march on cells could not go on {place}, {BLOW_UP}")
    elif is_too_large or march_planning.is_hopeless(run, march):
        term = max(found.by_term, key=found.by_term.__getitem__)
        give_up(run, f"A march on cells needed too many of them {place}, for {term!r}. {CROWDED}")


def _may_go_on(run: Run) -> bool:
    """A march that is cut short is worth nothing, so it may use some of a limit's grace."""
    return run.meshing.work < affordable(run, late=True)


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
