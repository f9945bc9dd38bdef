"""Levenberg-Marquardt on the unknowns of a mesh, whose fields are solved for at each trial."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.optimize import lsq_linear

from jaxpinn.linalg.mesh_system import Inverse, System
from jaxpinn.linalg.mesh_unknowns import Reduced
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.optimisers import mesh_newton
from jaxpinn.optimisers.mesh_newton import ROUND_OFF, Solved
from jaxpinn.optimisers.smoothing import prior_of

MOST_STEPS, MOST_TRIALS = 8, 6
ENOUGH = 1e-3  # of a standard error: a step that is not worth another
COARSE = 0.01  # a defect above this is mostly the readings' pull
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
    """The rows are weighed again after each step, and kept as they are for its trials."""
    statement, least = points.statement, np.zeros(points.statement.fields)
    deviation, damping = points.emphasis.deviation(statement), 0.0
    goal = max(np.clip(goal, ENOUGH * deviation / 10, ENOUGH * deviation or np.inf), ROUND_OFF)
    work = np.zeros(2, int)  # steps and factorisations
    for number in range(most_steps + 1):
        solved = mesh_newton.solve(points, starts, least, goal)
        system = _ranged(solved.system)
        reduced, defect = Reduced(system, solved.inverse), system.defect
        work += solved.steps + 1 + len(reduced.fitted) // 8, solved.factorisations
        if not number:
            noise = max(deviation, defect / 10, ROUND_OFF)
            prior = prior_of(statement.problem.scope, reduced, noise)
        _, gain, is_bound = _step(system, reduced, prior, 0.0)
        is_done = gain <= max(ENOUGH * deviation, defect / 10 if number else 0, goal)
        if is_done or number == most_steps:
            break
        for _ in range(MOST_TRIALS):
            step, gain, _ = _step(system, reduced, prior, damping)
            trial = _tried(system, solved.inverse, reduced, step, max(goal, gain / 30))
            work += trial.steps, trial.factorisations
            fall = _merit(system, reduced, prior) - _merit(trial.system, reduced, prior)
            if fall > gain**2 / 10:
                damping /= 10 if fall > gain**2 / 2 else 1
                break
            damping = _halving(system, reduced, prior, damping)
        else:
            is_done = gain <= max(DOUBT * defect, 1e-6 * system.loss**0.5)
            break
        points, starts = trial.system.points, [trial.system.weights]
        del trial  # and its factors, before the next are made
    settled = Solved(
        system, solved.inverse, int(work[0]), int(work[1]), solved.has_settled and is_done
    )
    return Fitted(settled, reduced, prior, is_bound)


def _step(
    system: System, reduced: Reduced, prior: np.ndarray, damping: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Within the bounds. With the norm of what it removes, and which bounds it meets."""
    if not len(prior):
        return prior, 0.0, prior > 0
    scope = system.points.statement.problem.scope
    matrix = np.vstack([reduced.triangle, np.diag(prior)])
    misfit = np.append(reduced.misfit, prior * reduced.values)
    scales = np.linalg.norm(matrix, axis=0) + 1e-300
    ridge = np.hypot(damping, DOUBT * min(system.defect, COARSE) * reduced.effects / scales) + 1e-11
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


def _tried(
    system: System, inverse: Inverse, reduced: Reduced, step: np.ndarray, goal: float
) -> Solved:
    """The fields start as predicted, or as they are. If neither is finite, nothing moves."""
    unknowns = system.points.unknowns.copy()
    unknowns[reduced.fitted] += step
    starts = system.weights + np.tensordot(step, reduced.moves, 1), system.weights
    if trials := [each for start in starts if (each := system.at(start, unknowns)).is_finite]:
        return mesh_newton.settle(min(trials, key=lambda each: each.loss), goal, inverse=inverse)
    return Solved(system, inverse, 0, 0, False)


def _merit(system: System, reduced: Reduced, prior: np.ndarray) -> float:
    return system.loss + float(np.sum((prior * system.points.unknowns[reduced.fitted]) ** 2))


def _ranged(system: System) -> System:
    """The same laws, as series on the ranges that their fields now take."""
    points, scope = system.points, system.points.statement.problem.scope
    unknowns = points.unknowns.copy()
    for name, field in scope.laws.items():
        values = points.grid.packed(points.fields(system.weights))[scope.fields.index(field)]
        span, places = np.ptp(values), scope.coefficients_of(name)
        ends = np.array([values.min() - MARGIN * span, values.max() + MARGIN * span])
        if span > 0 and np.abs(ends - unknowns[places[:2]]).max() > MARGIN * span / 2:
            law = Chebyshev(unknowns[places[2:]], unknowns[places[:2]]).convert(ends).coef
            unknowns[places] = np.r_[ends, np.pad(law, (0, len(places) - 2 - len(law)))]
    return (
        system if np.array_equal(unknowns, points.unknowns) else system.at(system.weights, unknowns)
    )
