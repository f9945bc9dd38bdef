"""Levenberg-Marquardt on the unknowns of a mesh, whose fields are solved for at each trial."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.optimize import lsq_linear

from jaxpinn.linalg.mesh_system import System
from jaxpinn.linalg.mesh_unknowns import Reduced
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.optimisers import mesh_newton
from jaxpinn.optimisers.mesh_newton import ROUND_OFF, Solved
from jaxpinn.optimisers.smoothing import prior_of

MOST_STEPS, MOST_TRIALS = 8, 6
ENOUGH = 0.01  # of a standard error: a step that is not worth another
DOUBT = 3.0  # times the defect; a direction that the rows resist less may be the mesh's making
INWARD = 0.9  # of the way to a bound, so that a rate never becomes exactly zero
MARGIN = 0.02  # of a law's range, beyond the values at the points


class Fitted(NamedTuple):
    solved: Solved  # which has settled if the unknowns have too
    reduced: Reduced
    prior: np.ndarray  # by fitted coefficient, the weight of the row that holds it near zero
    is_bound: np.ndarray  # by the same, whether the data press it against a bound


def fit(
    points: Collocation, starts: Iterable[np.ndarray], goal: float, most_steps: int = MOST_STEPS
) -> Fitted:
    statement, least = points.statement, np.zeros(points.statement.fields)
    deviation = points.emphasis.deviation(statement)
    goal = max(min(max(goal, ENOUGH**2 * deviation), ENOUGH * deviation or goal), ROUND_OFF)
    solves, prior, damping = [mesh_newton.solve(points, starts, least, goal)], None, 0.0
    work = np.array(solves[0][2:4])
    for number in range(most_steps + 1):
        solved = solves.pop()
        if (ranged := _ranged(solved.system)) is not None:
            solved = solved._replace(system=solved.system.at(solved.system.weights, ranged))
        system, defect = solved.system, solved.system.defect
        reduced = Reduced(system, solved.inverse)
        work[0] += 1 + len(reduced.fitted) // 8
        if prior is None:
            prior = prior_of(
                statement.problem.scope, reduced, max(deviation, defect / 10, ROUND_OFF)
            )
        _, gain, is_bound = _step(system, reduced, prior, 0.0)
        enough = max(ENOUGH * deviation, defect / 10 if number else 0, goal)
        if (is_done := gain <= enough) or number == most_steps:
            break
        for _ in range(MOST_TRIALS):
            step, gain, _ = _step(system, reduced, prior, damping)
            trial = _tried(solved, reduced, step, max(goal, gain / 30))
            work += trial[2:4] if trial else 0
            fall = (
                _merit(system, reduced, prior) - _merit(trial.system, reduced, prior)
                if trial
                else -1
            )
            if trial and fall > gain**2 / 10:
                damping /= 10 if fall > gain**2 / 2 else 1
                break
            damping = _halving(system, reduced, prior, damping)
        else:
            is_done = gain <= max(DOUBT * defect, 1e-6 * system.loss**0.5)
            break
        start, moved = trial.system.weights, trial.system.points
        del solved, trial  # and their factors
        solves.append(mesh_newton.solve(moved, [start], least, goal))
        work += solves[0][2:4]
    steps, factorisations = work.tolist()
    settled = Solved(system, solved.inverse, steps, factorisations, solved.has_settled and is_done)
    return Fitted(settled, reduced, prior, is_bound)


def _step(
    system: System, reduced: Reduced, prior: np.ndarray, damping: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Within the bounds. With the norm of the residual that it removes, and which bounds it meets."""
    if not len(prior):
        return prior, 0.0, prior > 0
    scope = system.points.statement.problem.scope
    matrix = np.vstack([reduced.triangle, np.diag(prior)])
    misfit = np.append(reduced.misfit, prior * reduced.values)
    scales = np.linalg.norm(matrix, axis=0) + 1e-300
    ridge = np.hypot(damping, DOUBT * min(system.defect, ENOUGH) * reduced.effects / scales) + 1e-11
    limits = np.tile([[-np.inf], [np.inf]], len(prior))
    for name in scope.unknown_constants:
        limits[:, reduced.places(scope.coefficients_of(name))] = np.c_[
            list(scope.unknowns[name].limits)
        ]
    size = np.linalg.norm(misfit) + 1e-300
    bounds = INWARD * (limits - reduced.values) * scales / size
    damped = np.vstack([matrix / scales, np.diag(ridge)])
    found = lsq_linear(
        damped, -np.pad(misfit / size, (0, len(prior))), (bounds[0], bounds[1] + 1e-200), "bvls"
    )
    change = matrix @ (step := found.x * size / scales)
    return step, max(-change @ (2 * misfit + change), 0) ** 0.5, found.active_mask != 0


def _halving(system: System, reduced: Reduced, prior: np.ndarray, damping: float) -> float:
    """A damping that makes the step less than half as long."""

    def length(damping: float) -> float:
        return float(np.linalg.norm(reduced.effects * _step(system, reduced, prior, damping)[0]))

    wanted, damping = min(length(damping) / 2.5, 1), max(damping, 1e-6)
    while length(damping := 3 * damping) > wanted and damping < 1e6:
        pass
    return damping


def _tried(solved: Solved, reduced: Reduced, step: np.ndarray, goal: float) -> Solved | None:
    """With the same weights on the rows. The fields start as predicted, or as they are."""
    system, unknowns = solved.system, solved.system.points.unknowns.copy()
    unknowns[reduced.fitted] += step
    starts = system.weights + np.tensordot(step, reduced.moves, 1), system.weights
    trials = [each for start in starts if (each := system.at(start, unknowns)).is_finite]
    if not trials:
        return None
    return mesh_newton.settle(min(trials, key=lambda each: each.loss), goal, inverse=solved.inverse)


def _merit(system: System, reduced: Reduced, prior: np.ndarray) -> float:
    return system.loss + float(np.sum((prior * system.points.unknowns[reduced.fitted]) ** 2))


def _ranged(system: System) -> np.ndarray | None:
    """The same laws, as series on the ranges that their fields now take; None if they are."""
    points, scope = system.points, system.points.statement.problem.scope
    unknowns = points.unknowns.copy()
    for name, field in scope.laws.items():
        values = points.grid.packed(points.fields(system.weights))[scope.fields.index(field)]
        span, places = np.ptp(values), scope.coefficients_of(name)
        ends = np.array([values.min() - MARGIN * span, values.max() + MARGIN * span])
        if span > 0 and np.abs(ends - unknowns[places[:2]]).max() > MARGIN * span / 2:
            law = Chebyshev(unknowns[places[2:]], unknowns[places[:2]]).convert(ends).coef
            unknowns[places] = np.r_[ends, np.pad(law, (0, len(places) - 2 - len(law)))]
    return None if np.array_equal(unknowns, points.unknowns) else unknowns
