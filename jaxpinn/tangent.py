"""Least squares in a network's tangent space, taking in one batch of points after another.

Training moves only as far as the network stays close to its tangent, which rules out most of the
directions that the tangent offers. The tangent itself has no such limit, being linear in the
weights. Its weakest useful directions are 1e-13 of its strongest, so the normal equations would
lose them; QR factorisation keeps them.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxpinn.objective import Batch, Objective

RIDGE = 500  # rounding errors of the Jacobian's mean column
GENERALISES = 12  # a fit holds when its loss on an unseen batch is within this factor
MOST_CORRECTIONS = 12
NEGLIGIBLE = 0.01  # a squared defect, beside the loss that the fit leaves anyway


class Fit(NamedTuple):
    params: Any  # the best for all rows so far; they may be wild where there are none yet
    proven: Any  # the last ones that were the better on a batch which they had not seen
    triangle: Any  # R in the QR factorisation of those rows; zero at first
    loss: Any  # on the last batch


class Chord(NamedTuple):
    """Newton's method on one batch, with its first Jacobian throughout."""

    params: Any
    residuals: Any
    defect: Any  # the part of the residuals that no step has answered yet
    count: Any


def absorb(objective: Objective, fit: Fit, batch: Batch) -> tuple[Fit, jax.Array]:
    """The fit with one more batch, and whether it held there already and so was left as it was."""
    rivals = jnp.stack([fit.proven, fit.params])
    linearised = jax.lax.map(partial(objective.linearise, batch=batch), rivals)
    losses = jnp.sum(linearised[0] ** 2, axis=1)

    def take_in() -> Fit:
        better = (losses[1] < losses[0]).astype(int)
        proven, (residuals, rows) = jax.tree.map(lambda a: a[better], (rivals, linearised))
        jacobian = jnp.vstack(objective.jacobian(proven, batch.frame, rows))
        residuals += (fit.params - proven) @ jacobian
        return _solve(objective, fit._replace(proven=proven), batch, jacobian, residuals)

    holds = (fit.triangle[0, 0] != 0) & (losses[1] < GENERALISES * fit.loss)
    return jax.lax.cond(holds, lambda: fit._replace(loss=losses[1]), take_in), holds


def _solve(
    objective: Objective, fit: Fit, batch: Batch, jacobian: jax.Array, residuals: jax.Array
) -> Fit:
    """Add rows to the triangle, and step until their true residuals agree with the linear ones.

    A defect that stayed would bind all later batches, and cap the accuracy at about the square of
    the network's error. So if one does stay, the rows are forgotten, and only the step is kept.
    """
    size, rounding = len(jacobian), RIDGE * jnp.finfo(jacobian).eps
    ridge = rounding * jnp.linalg.norm(jacobian) / size**0.5
    earlier = jnp.where(fit.triangle[0, 0], fit.triangle, jnp.diag(jnp.full(size, ridge)))
    reflectors, factors = jnp.linalg.qr(jnp.hstack([earlier.T, jacobian]).T, mode="raw")
    triangle = jnp.triu(reflectors.T[:size])

    def correct(chord: Chord) -> Chord:
        column = jnp.pad(chord.defect, (size, 0))[:, None]
        projection = jax.lax.linalg.ormqr(reflectors.T, factors, column, transpose=True)
        step = jax.scipy.linalg.solve_triangular(triangle, projection[:size, 0])
        params, expected = chord.params - step, chord.residuals - step @ jacobian
        found = objective.residuals(params, batch)
        corrected = Chord(params, found, found - expected, chord.count + 1)
        diverges = (chord.count > 0) & ~(_square(corrected.defect) < _square(residuals))
        ended = chord._replace(count=MOST_CORRECTIONS)
        return jax.tree.map(partial(jnp.where, diverges), ended, corrected)

    def excess(chord: Chord) -> jax.Array:
        return _square(chord.defect) / (_square(chord.residuals - chord.defect) + rounding**2)

    def goes_on(chord: Chord) -> jax.Array:
        wanted = (chord.count == 0) | (excess(chord) > NEGLIGIBLE)
        return wanted & (chord.count < MOST_CORRECTIONS)

    end = jax.lax.while_loop(goes_on, correct, Chord(fit.params, residuals, residuals, 0))
    triangle = jnp.where(excess(end) < 1, triangle, 0)
    return Fit(end.params, fit.proven, triangle, _square(end.residuals))


def _square(vector: jax.Array) -> jax.Array:
    return vector @ vector
