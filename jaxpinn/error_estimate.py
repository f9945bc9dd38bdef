"""Estimating the error of an answer, and what causes it, with no reference.

The error e of an answer with residual r solves the linearised problem L e = −r. One Gauss-Newton
step with almost no damping solves that in the network's tangent space, so the change that the
step would make to the fields estimates e.

The same factorisation solves the adjoint problem for random loads on the fields. That shows where
a residual harms the answer most, and how much error a small residual could hide, as it does when
a condition is missing or the answer has collapsed to an unstable solution.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.evaluation import Evaluator
from jaxpinn.linear_systems import linear_system
from jaxpinn.objective import Batch, Objective


class Findings(NamedTuple):
    mean_squares: list[Any]  # by term and residual, weighted
    influence: Any  # (interior points,): the squared adjoint solution
    values: Any  # (quantities, coords), as are the next two
    correction: Any
    weakest: Any  # a disturbance that the problem barely resists, for a residual of norm one


def examine(
    objective: Objective, quantities: Evaluator, params: Any, batch: Batch, coords: Any, loads: Any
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
    slope = system.pull_back(residuals)
    step = system.correction(factor, damping, residuals, jnp.zeros_like(params), slope)

    values, push = jax.linearize(
        lambda params: quantities.traced(params, batch.frame, batch.constants, coords), params
    )

    def adjoint(load: jax.Array) -> tuple[jax.Array, jax.Array]:
        direction = system.inverse(factor, damping, *jax.linear_transpose(push, params)(load))
        return direction, system.push_forward(direction)

    directions, responses = jax.lax.map(adjoint, loads)
    changes = jax.lax.map(push, jnp.stack([step, directions[0] / jnp.linalg.norm(responses[0])]))

    def by_term(vector: jax.Array) -> list[jax.Array]:
        shapes = [(len(w), len(p.weight)) for w, p in zip(batch.weights, batch.points, strict=True)]
        parts = jnp.split(vector, np.cumsum(np.prod(shapes, axis=1))[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    mean_squares = [part.sum(axis=1) for part in by_term(residuals**2)]
    influence = by_term(jnp.sum(responses**2, axis=0))[0].sum(axis=0)
    return Findings(mean_squares, influence, values, *changes)
