"""Weights for a mesh to start from."""

import math
from collections.abc import Iterator

import numpy as np

from jaxpinn.autodiff.taylor import shift
from jaxpinn.linalg.mesh_system import entries_of
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_points import Grid, Kind, Placed
from jaxpinn.models.mosaic import Sheet

SMOOTHING = 1e-3  # small enough to meet smooth conditions, and not to ring at a jump in them
MOST_STEPS = 12  # towards conditions that are not linear
LOCAL = Kind.CONDITION, Kind.READINGS  # the terms that a cell can meet alone
TAYLOR_TERMS, SHRINKING = 4, 0.4


def starts(points: Collocation, last: Sheet | None) -> Iterator[np.ndarray]:
    """The best first. The later ones are for an equation that is not finite at those before."""
    zero = [points.statement.zero]
    if last:
        yield points.grid.fit(points.grid.sampled(last, zero)[0])
    if points.start and points.before:
        yield from reversed(_extrapolations(points.grid, points.start, points.before))
    level = np.zeros(points.shape)
    if any(each.kind is Kind.INTEGRAL and _is_flat(points, each) for each in points.conditions):
        yield _rippled(points)
    for value in 0, 1:
        level[..., 0] = value
        yield from (_fit_to_conditions(points, level, s) for s in (SMOOTHING, 1 / SMOOTHING))
    yield level


def at_rest(points: Collocation) -> np.ndarray:
    """The function at the start of a span, or the smoothest that meets the conditions."""
    if points.start and points.before:
        return _extrapolations(points.grid, points.start, points.before)[0]
    return _fit_to_conditions(points, np.zeros(points.shape), SMOOTHING)


def _is_flat(points: Collocation, placed: Placed) -> bool:
    """Whether a term has no slope at zero, as the norm of an eigenfunction has none."""
    found = points.linearised(np.zeros(points.shape))[1 + points.conditions.index(placed)]
    return not found.slopes.any()


def _rippled(points: Collocation) -> np.ndarray:
    """Something of every mode, of the size that meets the integrals if they are powers."""
    degrees = points.network.degrees.sum(axis=1)
    weights = np.random.default_rng(0).normal(size=points.shape) / (1 + degrees) ** 2
    weights[..., 0] += 1

    def integrals(size: float) -> np.ndarray:
        terms = zip(points.conditions, points.linearised(size * weights)[1:], strict=True)
        return np.concat([p.misfits(f.values) for p, f in terms if p.kind is Kind.INTEGRAL])

    lacking, once, twice = map(integrals, (0, 1, 2))
    wanted, first, second = np.linalg.norm([lacking, once - lacking, twice - lacking], axis=1)
    return weights * (wanted / first) ** (1 / np.log2(second / first))


def _extrapolations(grid: Grid, start: Grid, before: Sheet) -> list[np.ndarray]:
    """Taylor's series in time, with none and then with as many terms as keep shrinking."""
    time, statement = grid.statement.domain.names.index("t"), grid.statement
    indices = [shift(statement.zero, time, order) for order in range(TAYLOR_TERMS)]
    held, *slopes = map(start.fit, start.sampled(before, indices))
    values, elapsed = grid.packed(grid.values(held)), grid.coords[time] - grid.mesh.low[time]
    shares = grid.packed(grid.volumes)
    size = np.sqrt(values**2 @ shares)
    for order, slope in enumerate(slopes, 1):
        term = grid.packed(grid.values(slope)) * elapsed**order / math.factorial(order)
        term *= np.c_[np.sqrt(term**2 @ shares) < SHRINKING * size]
        values, size = values + term, np.sqrt(term**2 @ shares)
    return [held, grid.fit(values)]


def _fit_to_conditions(points: Collocation, weights: np.ndarray, smoothing: float) -> np.ndarray:
    """The smoothest function in each cell that meets them, and above all in time."""

    def misfit(weights: np.ndarray) -> float:
        terms = zip(points.conditions, points.linearised(weights)[1:], strict=True)
        return sum(float(np.sum(p.misfits(f.values) ** 2)) for p, f in terms if p.kind in LOCAL)

    for _ in range(MOST_STEPS):
        step, before = _step_to_conditions(points, weights, smoothing), misfit(weights)
        trials = (weights + step / 4**n for n in range(MOST_STEPS))
        weights = next((trial for trial in trials if misfit(trial) < before), weights)
        if not 1e-4 * before < misfit(weights) < 0.99 * before:
            break
    return weights


def _step_to_conditions(points: Collocation, level: np.ndarray, smoothing: float) -> np.ndarray:
    (cells, fields, units), degrees = points.shape, points.network.degrees
    roughness = degrees.sum(axis=1) ** 2.0
    if (time := points.statement.time) is not None:
        roughness += degrees[:, time] / SMOOTHING
    else:  # a unit's slope at a wall grows as its degree squared, so ripples would meet a slope
        stated = (each.expression.indices for each in points.statement.problem.condition_terms)
        roughness **= 1 + max((sum(index) for indices in stated for index in indices), default=0)
    roughness += 1e-6
    rows, values, owners = [np.zeros((0, fields * units))], [np.zeros(0)], [np.zeros(0, int)]
    terms = zip(points.conditions, points.units, points.linearised(level)[1:], strict=True)
    for placed, basis, found in terms:
        if placed.kind in LOCAL:
            _, owner, entries = placed.pieces(entries_of(found, basis, 0), 0)
            norms = np.linalg.norm(entries, axis=1) + 1e-300
            if placed.kind is Kind.READINGS:
                weights = np.bincount(owner, norms**2)[owner].clip(1e-300) ** -0.5
            else:
                weights = np.tile(np.sqrt(placed.nodes.local), len(found.values)) / norms
            rows.append(np.nan_to_num(entries * weights[:, None]))
            values.append(
                np.nan_to_num(placed.misfits(found.values) * weights * entries.any(axis=1))
            )
            owners.append(owner)
    matrix, misfit, owner = np.vstack(rows), np.hstack(values), np.hstack(owners)
    ridge = np.diag(np.tile(smoothing * roughness, fields) ** 2 + 1e-12)
    parts = ((matrix[owner == cell], misfit[owner == cell]) for cell in range(cells))
    steps = [np.linalg.solve(own.T @ own + ridge, -own.T @ missed) for own, missed in parts]
    return np.reshape(steps, points.shape)
