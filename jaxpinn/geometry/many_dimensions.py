"""Points in many dimensions, where uniform ones all keep one distance from the centre."""

from collections.abc import Sequence

import numpy as np

from jaxpinn.geometry.domain import Domain
from jaxpinn.geometry.places import STEP, Face, interior

INNER_SHARE = 0.25


def spreads(domain: Domain) -> tuple[float, ...]:
    """Each coordinate's root mean square, with its bounds at ±1; zero if it is not in space."""
    coords = interior(domain).draw(np.random.default_rng(0), domain.low, domain.high, 1024)[0]
    shares = 2 * (coords.T - domain.low) / (domain.high - domain.low) - 1
    found = np.sqrt(np.mean(shares**2, axis=0)).clip(max=3**-0.5)
    return tuple(float(f"{z:.2g}") * (axis in domain.space) for axis, z in enumerate(found))


def drawn_inward(
    domain: Domain, faces: Sequence[Face], coords: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Points inside or on some faces, with a share of them moved towards the centre.

    Otherwise nothing would determine the answer near the centre, where it is often asked for. The
    square of their distance is uniform, as it is along a random walk from there.
    """
    is_held = np.ones(coords.shape, bool)
    is_held[list(domain.space)] = False
    for face in faces:
        curved = [axis for patch in face.patches for axis in face.axes(patch) if face.has_normal]
        is_held[[*face.spans, *curved]] = True
        for axis, value in face.fixed.items():
            is_held[axis] |= coords[axis] == value
    centre = np.c_[domain.low + domain.high] / 2
    factors = np.sqrt(rng.random(coords.shape[1]) / INNER_SHARE)
    moved = np.where(is_held | (factors > 1), coords, centre + factors * (coords - centre))
    before, after = (domain.levels(z) / domain.size for z in (coords, moved))
    return np.where(np.where(before < -STEP, after < 0, np.abs(after) <= STEP), moved, coords)
