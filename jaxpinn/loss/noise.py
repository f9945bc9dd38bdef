"""Telling the noise in measurements from a misfit of the model."""

import numpy as np

FEWEST_READINGS = 8  # to tell the two apart
MOST_READINGS = 20_000  # that are compared with their neighbours
SIGNIFICANCE = 3.0  # standard deviations
TRIALS = 64


def noise_share(coords: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    """For each row of `misfits`, the share of its mean square that is noise.

    Its neighbours predict a wrong model's misfit, and not noise. So the misfit is all noise unless
    they predict it clearly better than they do the same sizes with random signs. `coords`
    (coordinates, points) are scaled to the domain.
    """
    stride = coords.shape[1] // MOST_READINGS + 1
    coords, misfits = coords[:, ::stride].T, misfits[:, ::stride].astype(float)
    if len(coords) < FEWEST_READINGS or not np.isfinite(misfits).all():
        return np.zeros(len(misfits))
    neighbours, weights = _local_planes(coords)

    def surprise(values: np.ndarray) -> np.ndarray:
        errors = values - np.sum(weights * values[:, neighbours], axis=-1)
        return np.log(errors**2 @ (1 / (1 + np.sum(weights**2, axis=1))) + 1e-300)

    signs = np.random.default_rng(0).choice([-1.0, 1.0], (TRIALS, len(coords)))
    by_chance = np.array([surprise(row * misfits) for row in signs])
    gain = by_chance.mean(axis=0) - surprise(misfits)
    return np.where(gain > SIGNIFICANCE * by_chance.std(axis=0) + 1e-9, np.exp(-gain), 1.0)


def _local_planes(coords: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's neighbours, and the weights that give its value on a plane through them."""
    from scipy.spatial import KDTree

    coords = coords[:, np.ptp(coords, axis=0) > 0] if np.ptp(coords, axis=0).any() else coords
    count = min(2 * coords.shape[1], FEWEST_READINGS - 2)
    found = KDTree(coords).query(coords, count + 1)[1]
    itself = found == np.arange(len(coords))[:, None]  # which need not come first among repeats
    neighbours = np.take_along_axis(found, np.argsort(itself, axis=1, stable=True), 1)[:, :count]
    offsets = coords[neighbours] - coords[:, None]
    centre = offsets.mean(axis=1, keepdims=True)
    tilt = centre @ np.linalg.pinv(offsets - centre, rtol=0.1)
    return neighbours, 1 / count - tilt[:, 0]
