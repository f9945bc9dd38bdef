"""Moves a spectral solution from its own grid to the requested points."""

import numpy as np
from scipy.interpolate import make_interp_spline

DEGREE = 9


def interpolate(grid: np.ndarray, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """u[x, t] from rows[t, grid]; far cheaper than summing the series at every point."""
    return make_interp_spline(grid, rows.T, k=DEGREE)(x)
