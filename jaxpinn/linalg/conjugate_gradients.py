"""Least squares on a mesh, by preconditioned conjugate gradients (CGLS)."""

from typing import Any, NamedTuple

import numpy as np

from jaxpinn.linalg.mesh_system import Inverse, System

MOST_ITERATIONS = 20  # which together cost about one factorisation


class Step(NamedTuple):
    step: np.ndarray
    gain: Any  # the norm of the part of the residual that it removes
    is_exact: bool
    rest: np.ndarray  # the residual after it


def least_squares(
    system: System,
    inverse: Inverse,
    residual: np.ndarray,
    goal: float,
    share: float = 0.0,
    of_rest: float = 0.0,
) -> Step:
    """The step that removes most of a residual, or of each of several.

    It ends when what is left to remove is below the goal, a `share` of what was removed, or a share
    `of_rest`.
    """
    several, residual = residual.shape[:-1], inverse.rows * residual
    step, direction = np.zeros((2, *several, *system.weights.shape))
    gained, before = np.zeros(several), np.full(several, np.inf)
    spread = np.s_[..., None, None, None]
    for _ in range(MOST_ITERATIONS):
        slope = system.transposed_times(residual)
        descent = inverse(slope)
        if not ((left := np.sum(slope * descent, axis=(-3, -2, -1))) > 0).any():
            break
        direction, before = (left / before)[spread] * direction - descent, left + 1e-300
        change = inverse.rows * system.times(direction)
        square = np.vecdot(change, change) + 1e-300
        length = -np.vecdot(residual, change) / square
        step, residual = step + length[spread] * direction, residual + length[..., None] * change
        gained += (gain := length**2 * square)
        enough = share**2 * gained + of_rest**2 * np.vecdot(residual, residual)
        if (np.maximum(gain, np.minimum(left, 100 * gain)) <= np.maximum(goal**2, enough)).all():
            break
    else:
        return Step(step, gained**0.5, False, residual)
    return Step(step, gained**0.5, True, residual)
