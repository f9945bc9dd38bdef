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


class Fit(NamedTuple):
    params: Any  # the best for all rows so far; they may be wild where there are none yet
    proven: Any  # the last ones that were the better on a batch which they had not seen
    triangle: Any  # R in the QR factorisation of those rows; zero at first


def absorb(objective: Objective, fit: Fit, batch: Batch) -> tuple[Fit, jax.Array, jax.Array]:
    """The fit with one more batch, and the loss there before and after.

    The batch is linearised at the proven parameters, so a nonlinear equation gets Newton's steps.
    """
    rivals = jnp.stack([fit.proven, fit.params])
    linearised = jax.lax.map(partial(objective.linearise, batch=batch), rivals)
    losses = jnp.sum(linearised[0] ** 2, axis=1)
    better = (losses[1] < losses[0]).astype(int)
    proven, (residuals, rows) = jax.tree.map(lambda a: a[better], (rivals, linearised))
    jacobian = jnp.vstack(objective.jacobian(proven, batch.frame, rows))
    residuals += (fit.params - proven) @ jacobian

    size = len(jacobian)
    ridge = RIDGE * jnp.finfo(proven).eps * jnp.linalg.norm(jacobian) / size**0.5
    earlier = jnp.where(fit.triangle[0, 0], fit.triangle, jnp.diag(jnp.full(size, ridge)))
    columns = jnp.hstack([jnp.pad(earlier.T, [(0, 1), (0, 0)]), jnp.vstack([jacobian, residuals])])
    triangle, projection = jnp.split(jnp.linalg.qr(columns.T, mode="r")[:-1], [size], axis=1)
    step = jax.scipy.linalg.solve_triangular(triangle, projection[:, 0])
    left = residuals - step @ jacobian
    return Fit(fit.params - step, proven, triangle), losses[1], left @ left
