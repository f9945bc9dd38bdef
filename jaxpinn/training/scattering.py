"""Points that find layers too thin for uniform candidates, and weights that undo their bias."""

import numpy as np

from jaxpinn.sampling import Sampler
from jaxpinn.supports import Points, weighted
from jaxpinn.training.run import Run

CANDIDATES_PER_POINT = 8
NEIGHBOURS = 6
REBOUND = 0.5  # of an overshoot; points gather at the bounds, as Chebyshev's do


def scatter(run: Run, count: int) -> np.ndarray:
    """Points drawn by their residual, from uniform candidates and some near the window's own."""
    candidates = CANDIDATES_PER_POINT * count
    near = _near(run, candidates // 2)
    pool = np.hstack([near, run.uniform(candidates - near.shape[1])])
    sampler = Sampler(candidates, count, greedy=False, exponent=1.0, offset=1.0)
    return run.select(sampler, pool, seldom=not run.state.windowed).coords


def by_volume(run: Run, coords: np.ndarray) -> Points:
    """Each point counts by the room around it, so that the loss is a mean over the window."""
    if len(coords) == 1:  # known exactly, and the errors at a jump then cancel
        line, frame = np.sort(coords[0]), run.window.frame
        room = np.diff(np.concatenate([frame.low, (line[1:] + line[:-1]) / 2, frame.high]))
        return weighted(line[None, None], {}, room.clip(0) + 1e-300)
    reach = _neighbours(run, coords)[0][:, -1] + 1e-9  # points may coincide
    return weighted(coords[:, None], {}, reach ** min(len(coords), 3))


def _near(run: Run, count: int) -> np.ndarray:
    """At most `count` points on lines between neighbours, which mostly run along a layer."""
    rng, own = run.rng(), run.window.interior
    low, high = (bound[:, None] for bound in run.window.frame[:2])
    first = rng.integers(own.shape[1], size=count)
    second = _neighbours(run, own)[1][first, rng.integers(NEIGHBOURS, size=count)]
    coords = own[:, first] + rng.normal(size=count) * (own[:, second] - own[:, first])
    bounded = coords.clip(low, high)
    coords = bounded - REBOUND * (coords - bounded)
    within, domain = ((coords > low) & (coords < high)).all(axis=0), run.problem.domain
    return coords[:, within if domain.is_box else within & (domain.levels(coords) < 0)]


def _neighbours(run: Run, coords: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their distances in the window's own units, and their numbers: (points, neighbours)."""
    from scipy.spatial import KDTree

    scaled = coords.T / (run.window.frame.high - run.window.frame.low)
    return KDTree(scaled).query(scaled, range(2, NEIGHBOURS + 2))
