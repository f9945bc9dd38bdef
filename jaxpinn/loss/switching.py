"""An equation that jumps with a field, smoothed on the scale of a mesh's points.

Its slopes miss the jump, so Gauss-Newton could not move it. Near the jump the equation is therefore
averaged over small shifts of the field. The shifts shrink with the cells, and the error is
estimated from the equation as it is stated.
"""

from collections.abc import Callable

import numpy as np

from jaxpinn.loss.pointwise import Linearised

SHIFTS = np.linspace(-1, 1, 129)[1::2]  # the middles of equal steps
ROUNDING = 1e-9  # of a residual, below which it has not jumped
SLIGHT = 0.01  # the same, of its change across the shifts

# (the numbers of some points, a shift of the field at each) -> the equation there
type Shifted = Callable[[np.ndarray, np.ndarray], Linearised]


def widths_of(values: np.ndarray, kept: np.ndarray, degree: int) -> np.ndarray:
    """About a field's change between points, but within the range that it has in their cell."""
    low = values.min(axis=1, where=kept, initial=np.inf, keepdims=True)
    high = values.max(axis=1, where=kept, initial=-np.inf, keepdims=True)
    return np.minimum((high - low) / degree, np.minimum(values - low, high - values))[kept]


def smooth(found: Linearised, slopes: np.ndarray, shifted: Shifted, widths: np.ndarray) -> None:
    """In place. `slopes` (equations, points) are those of `found` by the field."""
    above, below = (shifted(np.arange(len(widths)), sign * widths).values for sign in (1, -1))
    # Where it is smooth, its slope misses the secant by far less than it bends.
    missed, bend = above - below - 2 * widths * slopes, above - 2 * found.values + below
    noise = ROUNDING * (np.abs(above) + np.abs(below) + 1e3 * np.abs(widths * slopes))
    noise += SLIGHT * np.abs(above - below)  # or a point of inflection would pass for a jump
    if len(near := np.flatnonzero((np.abs(missed) > np.abs(bend) / 2 + noise).any(axis=0))):
        spread = shifted(near.repeat(len(SHIFTS)), np.outer(widths[near], SHIFTS).ravel())
        for whole, part in zip(found, spread, strict=True):
            whole[..., near] = part.reshape(*part.shape[:-1], len(near), len(SHIFTS)).mean(axis=-1)
        slopes[:, near] = (above - below)[:, near] / (2 * widths[near])
