"""Least squares in a network's tangent space, taking in one batch of points after another.

Training moves only as far as the network stays close to its tangent, which rules out most of the
directions that the tangent offers. The tangent itself has no such limit, being linear in the
weights. Its weakest useful directions are 1e-13 of its strongest, so the normal equations would
lose them; QR factorisation keeps them.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxpinn.backend.devices import Array
from jaxpinn.linalg.jacobian import Jacobian
from jaxpinn.linalg.qr import factorise
from jaxpinn.loss.objective import Batch, Objective
from jaxpinn.optimisers.iteration import Search, Trial, iterate

RIDGE = 500  # rounding errors of the Jacobian's mean column
GENERALISES = 12  # a fit holds when its loss on an unseen batch is within this factor
MOST_CORRECTIONS = 12
NEGLIGIBLE = 0.01  # a squared defect, beside the loss that the fit leaves anyway


class Fit(NamedTuple):
    params: Array  # the best for all rows so far; they may be wild where there are none yet
    proven: Array  # the last ones that were the better on a batch which they had not seen
    triangle: Array  # R in the QR factorisation of those rows; zero at first
    loss: Array  # on the last batch


def absorb(
    objective: Objective, fit: Fit, batch: Batch, is_last: jax.Array | bool = False
) -> tuple[Fit, jax.Array]:
    """The fit with one more batch, and whether it held there already and so was left as it was.

    The last batch only chooses between the fit and the last proven one.
    """
    rivals = jnp.stack([fit.proven, fit.params])
    linearised = jax.lax.map(partial(objective.linearise, batch=batch), rivals)
    losses = jnp.sum(linearised[0] ** 2, axis=1)

    def take_in() -> Fit:
        proven, (residuals, rows) = jax.tree.map(lambda a: a[better], (rivals, linearised))
        jacobian = Jacobian.of(objective, proven, batch.frame, rows)
        return _solve(objective, fit._replace(proven=proven), batch, jacobian, residuals)

    holds = (fit.triangle[0, 0] != 0) & (losses[1] < GENERALISES * fit.loss)
    better = (losses[1] < losses[0]).astype(int)
    kept = fit._replace(params=rivals[better | holds], loss=losses[better | holds])
    return jax.lax.cond(holds | is_last, lambda: kept, take_in), holds | is_last


def _solve(
    objective: Objective, fit: Fit, batch: Batch, jacobian: Jacobian, residuals: jax.Array
) -> Fit:
    """Add rows to the triangle, and step until their true residuals need no correction.

    A defect that stayed would bind all later batches, and cap the accuracy at about the square of
    the network's error. So if one does stay, the rows are forgotten, and only the step is kept.
    The Jacobian and the residuals are those of the proven weights.
    """
    matrix = jnp.vstack(jacobian.blocks)
    size, rounding = len(matrix), RIDGE * jnp.finfo(matrix).eps
    ridge = rounding * jnp.linalg.norm(matrix) / size**0.5
    earlier = jnp.where(fit.triangle[0, 0], fit.triangle, jnp.diag(jnp.full(size, ridge)))
    system = factorise(earlier, matrix)

    def attempt(step: jax.Array) -> Trial:
        old, new = earlier @ step, objective.residuals(fit.params + step, batch)
        projection = system.project(old, jacobian.stored(new))
        return Trial(old @ old + new @ new, -system.solve(projection), projection, projection)

    def is_within(share: float, found: Search) -> jax.Array:
        return found.defect < share * (found.loss + rounding**2)

    residuals = jacobian.stored(residuals) + (fit.params - fit.proven) @ matrix
    step = -system.solve(system.project(jnp.zeros_like(fit.params), residuals))
    found = iterate(attempt, step, partial(is_within, NEGLIGIBLE), MOST_CORRECTIONS)
    triangle = jnp.where(is_within(1 / 2, found), system.triangle, 0)
    loss = jnp.abs(found.loss - jnp.sum((earlier @ found.step) ** 2))
    return Fit(fit.params + found.step, fit.proven, triangle, loss)
