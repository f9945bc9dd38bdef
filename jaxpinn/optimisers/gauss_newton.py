"""Levenberg-Marquardt with geodesic acceleration, carried to higher order.

The plain step x solves the linearised problem, but a network's residual curves away from its
linearisation long before that step is used up. So, keeping the Jacobian J and the factorisation,
we solve Jᵀ r(p + x) + λ x = 0 with the true residual. The first correction is the geodesic
acceleration; the later ones are mixed by Anderson's method. Each costs one residual, a small part
of the cost of the Gram matrix, and together they allow a far smaller damping λ.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxpinn.descent import Step
from jaxpinn.linear_systems import LinearSystem, linear_system
from jaxpinn.objective import Batch, Objective
from jaxpinn.recipes import Recipe

GOOD_GAIN, FAIR_GAIN = 0.9, 0.3  # shares of the predicted fall of the loss
MOST_DAMPING = 1e8


class GaussNewtonState(NamedTuple):
    params: Any
    damping: Any  # λ, relative to the mean curvature


class Search(NamedTuple):
    """The corrections at one damping."""

    count: Any
    done: Any
    step: jax.Array  # the next one to try
    last_loss: jax.Array
    best_step: jax.Array
    best_loss: jax.Array
    predicted: jax.Array  # the fall of the loss that the linearisation promises
    history: jax.Array  # (3, corrections, weights): steps, their corrections, their gradients


@dataclass(frozen=True)
class GaussNewton:
    corrections: int = 10
    name = "gauss_newton"

    def init(self, objective: Objective, params: Any, batch: Batch, damping: Any) -> Any:
        return GaussNewtonState(params, damping)

    def step(self, objective: Objective, inner: GaussNewtonState, batch: Batch) -> Step:
        params = inner.params
        residuals, rows = objective.linearise(params, batch)
        system = linear_system(objective, params, batch.frame, rows)
        loss, gradient = residuals @ residuals, system.pull_back(residuals)

        def attempt(state: tuple) -> tuple:
            count, damping = state[:2]
            absolute = damping * system.mean_curvature
            found = self._search(objective, params, batch, system, residuals, gradient, absolute)
            gain = (loss - found.best_loss) / found.predicted
            factor = jnp.select(
                [gain > GOOD_GAIN, gain > FAIR_GAIN, found.best_loss < loss],
                [1 / 5, 1 / 3, 1],
                4 * 2.0**count,
            )
            damping *= factor.astype(damping.dtype)
            return count + 1, damping, found.best_step, found.best_loss

        def rejected(state: tuple) -> jax.Array:
            return (state[3] >= loss) & (state[1] < MOST_DAMPING)

        state = 0, jnp.minimum(inner.damping, MOST_DAMPING / 10), jnp.zeros_like(params), loss
        _, damping, step, new_loss = jax.lax.while_loop(rejected, attempt, state)
        stalled = ~(new_loss < loss)
        least = jnp.finfo(loss).eps ** 1.5
        damping = jnp.where(stalled, inner.damping, jnp.maximum(damping, least))
        new_loss = jnp.where(jnp.isfinite(system.mean_curvature), new_loss, jnp.nan)
        return Step(params + step, new_loss, GaussNewtonState(params + step, damping), stalled)

    def _search(
        self,
        objective: Objective,
        params: jax.Array,
        batch: Batch,
        system: LinearSystem,
        residuals: jax.Array,
        gradient: jax.Array,
        damping: jax.Array,
    ) -> Search:
        factor = system.factorise(damping)
        loss, zero = residuals @ residuals, jnp.zeros_like(params)
        velocity = system.correction(factor, damping, residuals, zero, gradient)

        def correct(search: Search) -> Search:
            step = search.step
            trial = objective.residuals(params + step, batch)
            trial_loss = trial @ trial
            better = trial_loss < search.best_loss
            diverging = (search.count > 1) & ~(trial_loss < search.last_loss)
            enough = loss - trial_loss > GOOD_GAIN * search.predicted
            slope = system.pull_back(trial) + damping * step
            correction = system.correction(factor, damping, trial, step, slope)
            history = search.history.at[:, search.count].set(jnp.stack([step, correction, slope]))
            count = search.count + 1
            return search._replace(
                count=count,
                done=diverging | enough | ~jnp.isfinite(trial_loss) | (count == self.corrections),
                step=_anderson(history, count),
                last_loss=trial_loss,
                best_step=jnp.where(better, step, search.best_step),
                best_loss=jnp.where(better, trial_loss, search.best_loss),
                history=history,
            )

        predicted = damping * velocity @ velocity - gradient @ velocity
        history = jnp.zeros((3, self.corrections, params.size), params.dtype)
        search = Search(0, ~jnp.isfinite(predicted), velocity, loss, zero, loss, predicted, history)
        return jax.lax.while_loop(lambda search: ~search.done, correct, search)


def _anderson(history: jax.Array, count: jax.Array) -> jax.Array:
    """The affine mix of the corrected steps whose correction is least, in the system's own norm."""
    steps, corrections, gradients = history
    used = jnp.arange(len(steps)) < count
    products = -corrections @ gradients.T
    norms = jnp.where(used, jnp.sqrt(jnp.abs(jnp.diag(products))), 1)
    ridge = jnp.where(used, jnp.finfo(steps).eps ** 0.6, 1)
    scaled = products / norms / norms[:, None] + jnp.diag(ridge)
    mix = jnp.linalg.solve(scaled, used / norms) / norms
    return mix @ (steps + corrections) / mix.sum()


def build(recipe: Recipe) -> GaussNewton:
    return GaussNewton(recipe.corrections)
