"""Levenberg-Marquardt. Corrections to each step allow a far smaller damping λ than is usual."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxpinn.backend.devices import Array
from jaxpinn.linalg.normal_equations import LinearSystem, linear_system
from jaxpinn.loss.objective import Batch, Objective
from jaxpinn.optimisers.descent import Step
from jaxpinn.optimisers.iteration import Search, Trial, iterate

GOOD_GAIN, FAIR_GAIN = 0.9, 0.3  # shares of the predicted fall of the loss
MOST_DAMPING = 1e8


class GaussNewtonState(NamedTuple):
    params: Array
    damping: Array  # λ, relative to the mean curvature


@dataclass(frozen=True)
class GaussNewton:
    corrections: int = 10
    name = "gauss_newton"

    def init(self, objective: Objective, params: Array, batch: Batch, damping: Array) -> Any:
        return GaussNewtonState(params, damping)

    def step(self, objective: Objective, inner: GaussNewtonState, batch: Batch) -> Step:
        params = inner.params
        residuals, rows = objective.linearise(params, batch)
        system = linear_system(objective, params, batch.frame, rows)
        loss, gradient = residuals @ residuals, system.pull_back(residuals)

        def attempt(state: tuple) -> tuple:
            count, damping = state[:2]
            absolute = damping * system.mean_curvature
            found, predicted = self._search(
                objective, params, batch, system, residuals, gradient, absolute
            )
            gain = (loss - found.loss) / predicted
            factor = jnp.select(
                [gain > GOOD_GAIN, gain > FAIR_GAIN, found.loss < loss],
                [1 / 5, 1 / 3, 1],
                4 * 2.0**count,
            )
            damping *= factor.astype(damping.dtype)
            return count + 1, damping, found.step * (found.loss < loss), jnp.fmin(found.loss, loss)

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
    ) -> tuple[Search, jax.Array]:
        """Solve Jᵀ r(p + x) + λ x = 0. Also gives the fall that the linearisation promises."""
        factor = system.factorise(damping)
        velocity = system.correction(factor, damping, residuals, jnp.zeros_like(params), gradient)
        predicted = damping * velocity @ velocity - gradient @ velocity

        def attempt(step: jax.Array) -> Trial:
            trial = objective.residuals(params + step, batch)
            slope = system.pull_back(trial) + damping * step
            correction = system.correction(factor, damping, trial, step, slope)
            return Trial(trial @ trial, correction, -correction, slope)

        wanted = residuals @ residuals - GOOD_GAIN * predicted
        found = iterate(attempt, velocity, lambda found: found.loss < wanted, self.corrections)
        return found, predicted
