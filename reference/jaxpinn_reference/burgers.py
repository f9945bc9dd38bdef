"""u_t + u u_x = nu u_xx from -sin(k x), by the Cole-Hopf integral."""

import math

import numpy as np

NEGLIGIBLE_EXPONENT = 40  # weights below exp(-40) of the largest cannot change a float64 sum
BLOCK_SIZE = 2**16  # weights held at once, few enough to stay in the processor's cache


def solve(x: np.ndarray, t: np.ndarray, nu: float, k: float, refinement: float = 1) -> np.ndarray:
    """u[x, t]. The solution is odd about x = -1 and 1, so it is zero on those walls."""
    return np.stack([_profile(x, time, nu, k, refinement) for time in t], axis=1)


def _profile(x: np.ndarray, t: float, nu: float, k: float, refinement: float) -> np.ndarray:
    """The mean of -sin(k y) under the weight exp(-(x - y)^2 / (4 nu t) - cos(k y) / (2 nu k))."""
    if t == 0:
        return -np.sin(k * x)
    shift = _shifts(t, nu, k, refinement)
    # With y = x + shift, angle addition turns both trigonometric terms into matrix products.
    of_shift = np.stack([np.cos(k * shift), np.sin(k * shift)])
    heat_exponent = shift**2 / (4 * nu * t)
    profile = []
    for block in np.array_split(x, math.ceil(x.size * shift.size / BLOCK_SIZE)):
        cos, sin = np.cos(k * block), np.sin(k * block)
        exponent = np.stack([-cos, sin], axis=1) / (2 * nu * k) @ of_shift - heat_exponent
        exponent -= exponent.max(axis=1, keepdims=True)
        weight = np.exp(exponent.clip(min=-2 * NEGLIGIBLE_EXPONENT))  # underflow is slow
        mean_cos, mean_sin = of_shift @ weight.T / weight.sum(axis=1)
        profile.append(-(sin * mean_cos + cos * mean_sin))
    return np.concatenate(profile)


def _shifts(t: float, nu: float, k: float, refinement: float) -> np.ndarray:
    """Trapezoid nodes for y - x, covering the weight and resolving its narrowest peak."""
    reach = t + math.sqrt(4 * nu * t * NEGLIGIBLE_EXPONENT * refinement)  # speeds are at most 1
    peak_width = math.sqrt(2 * nu * t / (1 + k * t))
    spacing = min(0.6 * peak_width, 0.25 / k) / refinement
    return np.linspace(-reach, reach, 2 * math.ceil(reach / spacing) + 1)
