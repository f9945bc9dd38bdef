"""Weights that make every residual a pure number of the same size, whatever its units."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.objective import Batch, Objective, linearise_term
from jaxpinn.taylor import total

WAVENUMBER = 4.0  # of a typical disturbance, in radians across the domain


def sensitivities(objective: Objective, params: Any, batch: Batch) -> list[jax.Array]:
    """For each residual of each term: its mean response to a smooth disturbance of the fields."""
    wavenumbers = WAVENUMBER / (batch.frame.high - batch.frame.low)
    found = []
    for term, points, jet in zip(
        objective.terms, batch.points, objective.jets(params, batch), strict=True
    ):
        ones = jnp.ones(len(term.names), params.dtype)
        responses = [
            total(
                jnp.prod(wavenumbers ** np.array(index))
                * jnp.sum(batch.frame.scale[:, None, None] * jnp.abs(slope) * points.weight)
                for index, slope in slopes.items()
            )
            for slopes in linearise_term(term, points, ones, jet, batch.constants)[1]
        ]
        found.append(jnp.stack(responses))
    return found
