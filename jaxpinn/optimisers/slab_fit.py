"""Fitting a linearised cell in one program: batches in turn, each drawn where the fit is worst."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.backend.devices import compile_replicated, nth, stacked
from jaxpinn.backend.streams import Streams
from jaxpinn.collocation.scattering import Draw, draw, scatter, seeded
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import Upwind, hand_over, joined
from jaxpinn.loss.space import Space, program
from jaxpinn.optimisers.tangent import Fit, absorb
from jaxpinn.pde.supports import Points

MOST_BATCHES = 6  # if the fit holds on none of those, a shorter slab is the remedy

logger = logging.getLogger("jaxpinn")


class Fitted(NamedTuple):
    params: np.ndarray
    loss: np.ndarray  # on the last batch, which the fit has not seen
    points: tuple[Points, ...]
    batches: int


def fitted(space: Space, cell: Cell, upwind: Cell, rng: Streams) -> Cell:
    """If the fit is not finite, the cell keeps the function that it inherited."""
    params, loss, points, batches = _call(space, cell, upwind, rng, MOST_BATCHES)
    logger.debug("The slab took %d batches.", batches - 1)
    if not (np.isfinite(params).all() and np.isfinite(loss)):
        return cell
    return cell.but(params=params, points=points[:1], loss=float(loss), residual=float(loss) ** 0.5)


def scattered(space: Space, cell: Cell, upwind: Cell, rng: Streams) -> tuple[Points, ...]:
    """Fresh points for a slab: two batches."""
    return joined(*(_call(space, cell, upwind, rng, 0).points for _ in range(2)))


def _call(space: Space, cell: Cell, upwind: Cell, rng: Streams, most: int) -> Fitted:
    draws = stacked([draw(space, cell, rng) for _ in range(most + 1)], MOST_BATCHES + 1)
    arguments = seeded(space, cell, rng), Upwind.of(space, upwind), draws, np.int32(most)
    return jax.device_get(_fit_slab(space)(cell.params, *arguments))


@program
def _fit_slab(space: Space) -> Callable[..., Fitted]:
    def fit_slab(params: jax.Array, batch: Batch, upwind: Upwind, draws: Draw, most: int) -> Fitted:
        def take_in(state: tuple) -> tuple:
            fit, batch, count, _ = state
            batch = hand_over(space, scatter(space, fit.params, batch, nth(draws, count)), upwind)
            fit, holds = absorb(space.objective, fit, batch, is_last=count == most)
            return fit, batch, count + 1, holds

        # An inherited fit is only linearised about: its large weights would bring rounding errors.
        nothing = jnp.zeros((params.size, params.size), params.dtype)
        state = Fit(batch.frame.anchor, params, nothing, nothing[0, 0]), batch, 0, False
        fit, batch, count, _ = jax.lax.while_loop(lambda state: ~state[3], take_in, state)
        return Fitted(fit.params, fit.loss, batch.points, count)

    return compile_replicated(fit_slab)
