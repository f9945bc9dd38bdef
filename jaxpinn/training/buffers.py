"""A window's interior points as the optimiser sees them: padded, and each with its emphasis."""

import math

import numpy as np

from jaxpinn.state import Window
from jaxpinn.supports import weighted

GROWTH = 1.5
NEIGHBOURS = 4
LEAST_EMPHASIS = 0.1  # of the mean influence, added everywhere


def store_interior(
    window: Window, coords: np.ndarray, spare: int = 0, exactly: bool = False
) -> None:
    """The buffer grows geometrically, since each growth recompiles."""
    count, capacity = coords.shape[1], len(window.points[0].weight)
    if count + spare > capacity:
        capacity = count if exactly else max(math.ceil(GROWTH * capacity), count)
    padded = np.pad(coords, [(0, 0), (0, capacity - count)], "edge")
    emphasis = np.pad(_emphasis(window, coords), (0, capacity - count))
    window.points[0] = weighted(padded[:, None], {}, emphasis)


def _emphasis(window: Window, coords: np.ndarray) -> np.ndarray:
    """A point counts in the loss by the influence of its nearest examined neighbours."""
    if window.influence is None:
        return np.ones(coords.shape[1])
    from scipy.spatial import KDTree

    size = window.frame.high - window.frame.low
    nearest = KDTree(window.influence[:-1].T / size).query(coords.T / size, NEIGHBOURS)[1]
    return window.influence[-1, nearest].mean(axis=1) + LEAST_EMPHASIS
