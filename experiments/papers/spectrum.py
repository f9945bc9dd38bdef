"""How much of a reference solution lies in short waves."""

from collections.abc import Mapping

import numpy as np
from scipy.fft import dctn

import jaxpinn_reference
from jaxpinn.geometry import grid
from jaxpinn.problems import CATALOGUE

LOW_MODES = 16  # half-waves across the domain


def high_frequency_share(problem: str, constants: Mapping[str, float]) -> float:
    """Of the energy. A cosine transform, unlike Fourier's, sees no jump at the domain's ends."""
    exact = jaxpinn_reference.solve(problem, grid(CATALOGUE[problem]().domain), constants)
    energy = dctn(exact, norm="ortho") ** 2
    return float(1 - energy[:LOW_MODES, :LOW_MODES].sum() / np.sum(energy))
