"""Gauss-Newton on a mesh. One factorisation preconditions several steps."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxpinn.linalg.mesh_rows import Weighted
from jaxpinn.linalg.mesh_system import Inverse, System
from jaxpinn.loss.balancing import size_of
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.pointwise import Linearised

MOST_ITERATIONS = 20  # of conjugate gradients, which together cost about one factorisation
ACCURACY = 0.05  # of one step, which the next corrects
MOST_STEPS = 15
LENGTHS = *(2.0**-n for n in range(4)), *(10.0**-n / 3 for n in range(1, 9))  # of a step
FAINT = 1e-3  # times the goal: the least size of a marched field, beside the largest
DRIFT = 3.0  # of a field's size, after which the rows are weighed again
ROUND_OFF = 1e-15
SETTLED = 0.1  # of the residual; with a smaller step, the mesh is what limits the error


class Solved(NamedTuple):
    system: System  # at the weights that were found
    inverse: Inverse
    steps: int
    factorisations: int
    has_settled: bool

    def __str__(self) -> str:
        settled = "" if self.has_settled else ", not settled"
        return f"{self.steps} steps, {self.factorisations} factorisations{settled}"


class Step(NamedTuple):
    step: np.ndarray
    gain: float  # the norm of the part of the residual that it removes
    is_exact: bool


def least_squares(
    system: System, inverse: Inverse, residual: np.ndarray, goal: float, share: float = 0.0
) -> Step:
    """The step that removes most of a residual, by preconditioned conjugate gradients (CGLS).

    It ends when what is left to remove is below the goal, or below a share of what was removed.
    """
    step, direction = np.zeros((2, *system.weights.shape))
    gained, before, residual = 0.0, np.inf, inverse.rows * residual
    for _ in range(MOST_ITERATIONS):
        slope = system.transposed_times(residual)
        descent = inverse(slope)
        if not (left := np.vdot(slope, descent)) > 0:
            break
        direction, before = left / before * direction - descent, left
        change = inverse.rows * system.times(direction)
        length = -(residual @ change) / (change @ change)
        step, residual = step + length * direction, residual + length * change
        gained += (gain := length**2 * (change @ change))
        if max(gain, min(left, 100 * gain)) <= max(goal**2, share**2 * gained):
            break
    else:
        return Step(step, gained**0.5, False)
    return Step(step, gained**0.5, True)


def field_sizes(points: Collocation, weights: np.ndarray) -> np.ndarray:
    """A field that is still confined to a thin layer counts by its range."""
    grid = points.grid
    values = grid.packed(grid.values(weights))
    ranges = np.ptp(values, axis=1) * (points.statement.time is not None)
    sizes = np.maximum(size_of(values, grid.packed(grid.volumes)), ranges / 4)
    return sizes * (sizes > 1e-80)  # the far tail of a source, whose inverse would overflow


def solve(
    points: Collocation, starts: Iterable[np.ndarray], least_sizes: np.ndarray, goal: float
) -> Solved:
    """From the first start that is finite, until a step changes the residual less than the goal."""
    for weights in starts:
        terms = points.linearised(weights)
        if all(np.isfinite(array).all() for term in terms for array in term):
            break
    else:
        raise FloatingPointError("The equation is not finite at any start.")
    goal, strained = max(goal, ROUND_OFF), 0  # steps that even fresh factors could not solve for
    steps, factorisations, gain, system, is_stale = 0, 0, np.inf, None, True
    while steps < MOST_STEPS:
        sizes = np.maximum(field_sizes(points, weights), least_sizes)
        if points.statement.time is not None:  # one that grows from zero as tⁿ has no scale yet
            sizes = np.maximum(sizes, goal * FAINT * sizes.max())
        if system is None or _has_drifted(system, sizes):
            system, is_stale = System(Weighted(points, terms, sizes), weights, terms), True
        if is_stale:
            inverse, factorised = None, system.terms  # which frees its memory first
            inverse = system.factorised()
            factorisations += 1
        assert inverse is not None
        found = least_squares(system, inverse, system.residual, goal, ACCURACY)
        searched = _searched(system, inverse, found)
        is_fresh = not _has_moved(factorised, system.terms)
        is_small = found.gain <= max(goal, SETTLED * system.loss**0.5)
        is_slow = is_small and found.gain > gain / 3
        system, steps, gain = searched or system, steps + 1, found.gain
        weights, terms = system.weights, system.terms
        is_done = (gain <= goal or is_slow) and (found.is_exact or is_fresh)
        strained += is_fresh and not found.is_exact
        if is_done or strained == 2 or (is_fresh and not searched):
            break
        is_stale = not (found.is_exact and searched) and _has_moved(factorised, terms)
    assert system is not None and inverse is not None
    is_linear = searched is not None and not _has_moved(factorised, terms)
    has_settled = is_small or is_linear or system.loss**0.5 <= max(goal, 1000 * ROUND_OFF)
    return Solved(system, inverse, steps, factorisations, has_settled)


def _searched(system: System, inverse: Inverse, found: Step) -> System | None:
    """After the step, halved until the loss falls or the step that would follow is much shorter.

    That second test (Deuflhard's) does not depend on the rows' weights, as the loss does.
    """
    points, sizes = system.points, system.weighted.scaling.sizes[..., None]
    scales = np.sqrt(points.grid.volumes.sum(axis=1))[:, None, None] / sizes
    for length in LENGTHS:
        trial = system.at(system.weights + length * found.step)
        if math.isfinite(trial.loss) and all(np.isfinite(t.slopes).all() for t in trial.terms):
            if trial.loss <= system.loss - length * found.gain**2 / 4:
                return trial
            if found.gain < 10 * ROUND_OFF:
                break
            if length < LENGTHS[3]:
                continue
            following = least_squares(system, inverse, trial.residual, 0, ACCURACY).step
            ratio = np.linalg.norm(scales * following) / np.linalg.norm(scales * found.step)
            if ratio < 1 - length / 2:
                corrected = system.at(trial.weights + following)
                return corrected if corrected.loss < trial.loss else trial
    return None


def _has_moved(before: list[Linearised], now: list[Linearised]) -> bool:
    """Whether the slopes are others, as in a linear problem they never are."""
    pairs = zip(before, now, strict=True)
    return before is not now and not all(np.array_equal(a.slopes, b.slopes) for a, b in pairs)


def _has_drifted(system: System, sizes: np.ndarray) -> bool:
    scaling = system.weighted.scaling
    now, then = (np.maximum(each, scaling.telling) for each in (sizes, system.weighted.sizes))
    return bool(((now > DRIFT * then) | (then > DRIFT * now)).any())
