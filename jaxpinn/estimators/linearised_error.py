"""Estimating the error of an answer, and what causes it, with no reference.

The error e of an answer with residual r solves the linearised problem L e = −r. One Gauss-Newton
step with almost no damping solves that in the network's tangent space, so the change that the
step would make to the fields estimates e.

The same factorisation solves the adjoint problem for random loads on the fields. That shows where
a residual harms the answer most, and how much error a small residual could hide, as it does when
a condition is missing or the answer has collapsed to an unstable solution.

For a fit, it also solves for residuals of the present sizes with random signs. The scatter of those
solutions is the standard error of every quantity: a wild bootstrap.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.backend.devices import Array
from jaxpinn.linalg.normal_equations import linear_system
from jaxpinn.loss.objective import Batch, Objective
from jaxpinn.models.evaluation import Evaluator

RESAMPLES = 256


class Findings(NamedTuple):
    residuals: list[Any]  # by term, (residuals, points), weighted
    means: list[Any]  # by term, (residuals,): their means, with their signs
    influence: Array  # (interior points,): the squared adjoint solution
    values: Any  # (quantities, coords), as are the next three
    correction: Array
    weakest: Array  # a disturbance that the problem barely resists, for a residual of norm one
    scatter: Array  # zero unless it is a fit
    leeway: Array  # (quantities,): in a fit, how far a residual of one could move each at one point
    covariance: Array  # in a fit, of the weights of the unknowns


def linearised_error(
    objective: Objective,
    quantities: Evaluator,
    fits: bool,
    params: Array,
    batch: Batch,
    coords: Array,
    loads: Array,
) -> Findings:
    """Linearise on a batch and report on the quantities at `coords`; `loads` stacks their shape."""
    residuals, rows = objective.linearise(params, batch)
    system = linear_system(objective, params, batch.frame, rows)

    def attempt(state: tuple) -> tuple:
        return 100 * state[0], system.factorise(100 * state[0])

    damping, factor = jax.lax.while_loop(
        lambda state: jnp.isnan(state[1][-1, -1]) & (state[0] < system.mean_curvature),
        attempt,
        (jnp.finfo(params).eps * system.mean_curvature / 10, jnp.full_like(system.gram, jnp.nan)),
    )

    def step_for(residuals: jax.Array) -> jax.Array:
        slope = system.pull_back(residuals)
        return system.correction(factor, damping, residuals, jnp.zeros_like(params), slope)

    values, push = jax.linearize(
        lambda params: quantities.traced(params, batch.frame, batch.constants, coords), params
    )

    def adjoint(load: jax.Array) -> tuple[jax.Array, jax.Array]:
        direction = system.inverse(factor, damping, *jax.linear_transpose(push, params)(load))
        return direction, system.push_forward(direction)

    directions, responses = jax.lax.map(adjoint, loads)
    weakest = directions[0] / jnp.linalg.norm(responses[0])
    changes = jax.lax.map(push, jnp.stack([step_for(residuals), weakest]))

    def by_term(vector: jax.Array) -> list[jax.Array]:
        shapes = [(len(w), len(p.weight)) for w, p in zip(batch.weights, batch.points, strict=True)]
        parts = jnp.split(vector, np.cumsum(np.prod(shapes, axis=1))[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def leeway_of(quantity: jax.Array) -> jax.Array:
        direction, response = adjoint(jnp.zeros_like(values).at[quantity, 0].set(1))
        return jnp.abs(push(direction)[quantity, 0]) / jnp.linalg.norm(response)

    scatter, leeway = jnp.zeros_like(values), jnp.zeros(len(values), values.dtype)
    covariance = jnp.zeros((0, 0), values.dtype)
    if fits:  # a few readings show their own sizes poorly, so each also takes its term's mean
        squares = [(part + part.mean(axis=1, keepdims=True)) / 2 for part in by_term(residuals**2)]
        signs = jax.random.rademacher(jax.random.key(0), (RESAMPLES, len(residuals)), params.dtype)
        resampled = signs * jnp.sqrt(jnp.concatenate(squares, axis=None))
        steps = jax.lax.map(step_for, resampled, batch_size=32)
        sums, _ = jax.lax.scan(lambda sums, step: (sums + push(step) ** 2, None), scatter, steps)
        scatter = jnp.sqrt(sums / RESAMPLES)
        moves = steps[:, objective.model.network_size :]
        covariance = moves.T @ moves / RESAMPLES
        leeway = jax.lax.map(leeway_of, jnp.arange(len(values)))
    influence = by_term(jnp.sum(responses**2, axis=0))[0].sum(axis=0)
    terms = by_term(residuals)
    means = [part @ points.weight for part, points in zip(terms, batch.points, strict=True)]
    correction, weakest = changes
    return Findings(
        terms, means, influence, values, correction, weakest, scatter, leeway, covariance
    )
