"""How fast waves grow in a linearised equation, with its coefficients frozen at a point."""

from collections.abc import Mapping

import numpy as np

from jaxpinn.autodiff.taylor import Index

INFINITE = 1e13  # a larger root comes from an equation with no derivative in time


def exponents(slopes: Mapping[Index, np.ndarray], time: int, wave: np.ndarray) -> np.ndarray:
    """Each s for which exp(s t + i wave · x) solves Σ slopes[index] ∂^index e = 0.

    The slopes are (equations, fields). There are no roots unless they are square and finite.
    """
    from scipy.linalg import eigvals

    equations, fields = next(iter(slopes.values())).shape
    order = max(index[time] for index in slopes)
    powers = np.zeros((equations, order + 1, fields), complex)
    for index, slope in slopes.items():
        powers[:, index[time]] += slope * np.prod(np.delete((1j * wave) ** index, time))
    if equations != fields or not order or not np.isfinite(powers).all():
        return np.zeros(0, complex)
    powers /= np.abs(powers).max(axis=(1, 2), keepdims=True) + 1e-300
    companion = np.eye(order * fields, k=fields, dtype=complex)
    leading = np.eye(order * fields, dtype=complex)
    companion[-fields:] = -powers[:, :-1].reshape(fields, -1)
    leading[-fields:, -fields:] = powers[:, -1]
    with np.errstate(all="ignore"):
        roots = eigvals(companion, leading)
    return roots[np.abs(roots) < INFINITE]
