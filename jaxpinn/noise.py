"""Telling the noise in measurements from a misfit of the model."""

import numpy as np

FEWEST_READINGS = 8  # to tell the two apart
MOST_READINGS = 20_000  # that are compared with their neighbours
SIGNIFICANCE = 3.0  # standard deviations


def noise_share(coords: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    """For each row of `misfits`, the share of its mean square that is noise.

    Noise is as likely to differ in sign between neighbours as not; a wrong model's misfit is not.
    `coords` (coordinates, points) are scaled to the domain.
    """
    from scipy.spatial import KDTree

    stride = coords.shape[1] // MOST_READINGS + 1
    coords, misfits = coords[:, ::stride].T, misfits[:, ::stride].astype(float)
    if len(coords) < FEWEST_READINGS or not np.isfinite(misfits).all():
        return np.zeros(len(misfits))
    pairs = KDTree(coords).query(coords, 2)[1]
    products = misfits[:, pairs].prod(axis=-1)
    agreement = np.sign(products).mean(axis=1)
    chance = np.sqrt(1.7 / len(coords))  # most pairs are counted from both of their ends
    correlation = products.mean(axis=1) / (np.mean(misfits**2, axis=1) + 1e-300)
    systematic = agreement > min(SIGNIFICANCE * chance, 0.7)
    return np.where(systematic, 1 - np.clip(correlation, 0, 1), 1.0)
