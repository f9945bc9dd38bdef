"""Weights that make every residual a pure number of the same size, whatever its units."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.taylor import total
from jaxpinn.backend.devices import Array
from jaxpinn.loss.objective import Batch, Objective, linearise_term
from jaxpinn.pde.supports import Interior

WAVENUMBER = 4.0  # of a typical disturbance, in radians across the domain
FROZEN_POINTS = 24
VARIATIONS = 3


class Sensitivity(NamedTuple):
    """A term's residuals, and how they respond to the fields."""

    responses: Array  # (residuals, outputs): the mean response to a smooth disturbance of an output
    residuals: Array  # (residuals, points), whose squares sum to a mean square
    local: Array  # (residuals, outputs, points): the response at each, weighted as those are
    slopes: Any  # by index, (residuals, outputs, points): the linearisation at the first few points


def sensitivities(objective: Objective, params: Array, batch: Batch) -> list[Sensitivity]:
    domain = cast(Interior, objective.terms[0].support).inside.domain
    # No wall keeps waves short in all of space, so its coordinates share one wavenumber.
    shared = [len(domain.unbounded) if name in domain.unbounded else 1 for name in domain.names]
    wavenumbers = WAVENUMBER / (batch.frame.high - batch.frame.low)
    wavenumbers /= np.sqrt(shared, dtype=params.dtype)
    found, jets = [], objective.jets(params, batch)
    for term, points, jet in zip(objective.terms, batch.points, jets, strict=True):
        ones = jnp.ones(len(term.names), params.dtype)
        residuals, rows = linearise_term(term, points, ones, jet, batch.constants)
        slopes = jax.tree.map(lambda *each: jnp.stack(each), *rows)
        local = batch.frame.scale[:, None] * total(
            jnp.prod(wavenumbers ** np.array(index)) * jnp.abs(slope).sum(axis=2)
            for index, slope in slopes.items()
        )
        few = {index: slope[..., 0, :FROZEN_POINTS] for index, slope in slopes.items()}
        found.append(Sensitivity(local @ points.weight, residuals, local, few))
    return found


def balanced(responses: Sequence[np.ndarray], fields: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The weights of each term, and the factor on each unknown's scale that makes it matter as
    much as a field. The first `fields` outputs are fields, and the rest are unknowns."""
    every = np.vstack(responses).astype(float)
    own = every[:, :fields].sum(axis=1)
    factors = _inverse((every[own > 0, fields:] / own[own > 0, None]).max(axis=0, initial=0))
    weights = _inverse(np.where(own > 0, own, every[:, fields:] @ factors))
    return np.split(weights, np.cumsum([len(part) for part in responses])[:-1]), factors


def telling_sizes(slopes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each field, the least size at which it would match the others in one of its equations.

    `slopes` (equations, fields) are responses to a disturbance of one. Zero if it stands alone.
    """
    others = (slopes * sizes[..., None, :]) @ (1 - np.eye(sizes.shape[-1]))
    least = np.divide(others, slopes, out=np.full_like(others, np.inf), where=slopes > 0).min(-2)
    return np.where(np.isfinite(least), least, 0)


def size_of(values: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
    """The norm along the last axis or, lest an offset hide errors, a few times the variation."""
    mean = np.average(values, -1, shares)
    variation = np.sqrt(np.average((values - mean[..., None]) ** 2, -1, shares))
    norm = np.hypot(mean, variation)
    return np.clip(VARIATIONS * variation, norm / 1000, norm)


def _inverse(sizes: np.ndarray) -> np.ndarray:
    return 1 / np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1)
