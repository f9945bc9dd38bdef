"""The loss weights of a cell: scaled residuals and, for measurements, weights that suit noise."""

import enum
from collections.abc import Callable, Sequence
from functools import partial

import jax
import numpy as np

from jaxpinn.backend.devices import QUICK, compile_replicated
from jaxpinn.backend.streams import Streams
from jaxpinn.loss.balancing import Sensitivity, balanced, sensitivities
from jaxpinn.loss.noise import noise_share
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import uniform_points
from jaxpinn.loss.space import Space, program
from jaxpinn.pde.supports import Measured, Points, Smoothness
from jaxpinn.pde.terms import Term

SAMPLE = 512  # points for a statistic of a cell, which then has about two digits
HELD = 1e-12  # the factor on the scale of an unknown that is to stay at its guess
QUIET = 1e-4  # noisier data are weighted down to this, so that the equation does not bend to them
LEAST_TRUST = 0.02  # with less weight, the data would no longer steer the fit
SMOOTHING = 0.3  # the inverse of the curvature that an unknown field is expected to have


class Fitting(enum.IntEnum):
    """How far the fit to measurements has come."""

    HELD = 0  # unknowns stay at their guesses
    FREE = 1
    NOISE_AWARE = 2  # what is left of the misfit is taken for noise, if it looks like that


def measure(space: Space, cell: Cell, points: Sequence[Points]) -> list[Sensitivity]:
    """Each term's sensitivity at these points, which have the shapes of a `sample`."""
    batch = space.batch(cell.but(weights=()), points)
    return jax.device_get(_sensitivities(space)(cell.params, batch))


def sample(space: Space, cell: Cell, rng: Streams) -> list[Sensitivity]:
    """At uniform points. The network that a slab was made from stands in for it."""
    if cell.frame.anchor is not None:
        cell = cell.but(params=cell.frame.anchor, frame=cell.frame._replace(anchor=None))
    space = space.of_networks
    return measure(space, cell, uniform_points(space, cell, SAMPLE, rng))


def weigh(
    space: Space, cell: Cell, rng: Streams, fitting: Fitting = Fitting.FREE, always: bool = False
) -> Cell:
    """The cell with weights for its terms; a gPINN penalty follows its equation."""
    weights = [np.ones(len(term.names)) for term in space.terms]
    if space.recipe.balance or always:
        found = sample(space, cell, rng)
        weights, factors = balanced([term.responses for term in found], space.model.outputs)
        cell = _rescale_unknowns(space, cell, factors * (HELD if fitting == Fitting.HELD else 1))
        _allow_for_noise(space, cell, weights, found, fitting == Fitting.NOISE_AWARE)
    equations = weights[0][: len(space.problem.interior.names)]
    interior = np.outer(space.setup.gradient_weights, equations).ravel()
    return cell.but(weights=(interior, *(space.recipe.condition_weight * w for w in weights[1:])))


def scaled_sizes(cell: Cell, found: Sequence[Sensitivity]) -> list[np.ndarray]:
    """By term, the root mean square of each weighted residual."""
    parts = zip(cell.weights, found, strict=True)
    return [weight * np.linalg.norm(term.residuals, axis=1) for weight, term in parts]


def slopes(space: Space, cell: Cell, rng: Streams) -> np.ndarray:
    """(equations, the network's outputs): the response to a smooth disturbance of one."""
    return (sample(space, cell, rng)[0].responses / cell.frame.scale)[:, : space.model.outputs]


def noise_in(cell: Cell, term: Term, residuals: np.ndarray) -> np.ndarray:
    """The share of each mean square of a term of measurements that is noise."""
    assert isinstance(term.support, Measured)
    return noise_share(term.support.points.coords[:, 0] / cell.sides[:, None], residuals)


def _allow_for_noise(
    space: Space, cell: Cell, weights: list[np.ndarray], found: list[Sensitivity], aware: bool
) -> None:
    readings, noise, trust = 1, 0.0, 1.0
    for term, weight, (_, residuals, *_) in zip(space.terms, weights, found, strict=True):
        if isinstance(term.support, Measured):
            misfit = weight * np.linalg.norm(residuals, axis=1)
            if aware:
                share = noise_in(cell, term, residuals)
                weight *= (trust := np.clip(QUIET / (share**0.5 * misfit + 1e-300), LEAST_TRUST, 1))
            readings, noise = readings + residuals.size, max(noise, np.max(trust * misfit))
    for term, weight in zip(space.terms, weights, strict=True):
        if isinstance(term.support, Smoothness):  # a prior counts as one more reading
            weight *= SMOOTHING * noise / readings**0.5


def _rescale_unknowns(space: Space, cell: Cell, factors: np.ndarray) -> Cell:
    """They keep their values."""
    params, model = cell.params.copy(), space.model
    for part, factor in zip(model.coefficients, factors, strict=True):
        params[part] /= factor
    scale = cell.frame.scale * np.concatenate([np.ones(model.outputs), factors])
    return cell.but(params=params, frame=cell.frame._replace(scale=scale))


@program
def _sensitivities(space: Space) -> Callable[[np.ndarray, Batch], list[Sensitivity]]:
    return compile_replicated(partial(sensitivities, space.objective), QUICK)
