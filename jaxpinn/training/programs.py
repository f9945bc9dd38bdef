"""The programs that draw points, select, weigh and step, many times without the host."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.backend.devices import CAREFUL, MODERATE, compile_replicated, nth
from jaxpinn.collocation.sampling import Sampler, Selection
from jaxpinn.collocation.scoring import Scorer
from jaxpinn.collocation.selection import renew, scored
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.points import Upwind, hand_over
from jaxpinn.loss.space import Space, program
from jaxpinn.optimisers.descent import Descent, Optimiser, Stop, descend, start
from jaxpinn.optimisers.gauss_newton import GaussNewton
from jaxpinn.pde.supports import Points


class Renewal(NamedTuple):
    """The random part of a loop, which the host makes ahead."""

    seed: np.ndarray
    pool: np.ndarray | None
    conditions: tuple[Points, ...]


class Loops(NamedTuple):
    """Loops in progress."""

    descent: Descent
    batch: Batch
    replaced: jax.Array | np.integer
    found: Selection  # the last one, without its points
    log: jax.Array  # (loops, 3): each one's steps, loss and reason to stop
    done: jax.Array | np.integer


@program
def optimiser_of(space: Space, given: str | Optimiser) -> Optimiser:
    """Optax and JAXopt are imported only if they are used."""
    if given == "adam":
        from jaxpinn.optimisers.adam import Adam

        return Adam(space.recipe.learning_rate)
    if given == "lbfgs":
        from jaxpinn.optimisers.lbfgs import LBFGS

        return LBFGS(space.recipe.lbfgs_history)
    return GaussNewton(space.recipe.corrections) if isinstance(given, str) else given


@program
def starter(space: Space, optimiser: Optimiser) -> Callable[..., Descent]:
    return compile_replicated(partial(start, optimiser, space.objective), CAREFUL)


@program
def steps(space: Space, optimiser: Optimiser) -> tuple[Callable, Callable]:
    """Steps on fixed points: for one seed, and for several."""

    def take(descent: Descent, batch: Batch, count: jax.Array) -> tuple[Descent, jax.Array]:
        found = descend(optimiser, space.objective, descent, batch, descent.steps + count)
        return found, found.steps - descent.steps

    effort = MODERATE if isinstance(optimiser, GaussNewton) else CAREFUL
    return compile_replicated(take, effort), compile_replicated(jax.vmap(take), effort)


@program
def loops(space: Space, sampler: Sampler, scorer: Scorer) -> tuple[Callable, Callable]:
    """Loops of Gauss-Newton steps that each end by renewing the points."""
    optimiser, objective = optimiser_of(space, "gauss_newton"), space.objective

    def take(
        now: Loops,
        upwind: Upwind,
        adjoint: jax.Array,
        renewals: Renewal,
        length: jax.Array,
        count: jax.Array,
        most_steps: jax.Array,
    ) -> tuple[Loops, jax.Array]:
        def end_loop(now: Loops) -> Loops:
            descent, (seed, pool, others) = now.descent, nth(renewals, now.done)
            found = sampler(scorer, scored(descent.params, now.batch), seed, pool)
            share = space.recipe.renewed
            interior, replaced = renew(share, now.batch, found.coords, now.replaced, adjoint)
            batch = now.batch._replace(points=(interior, *others))
            log = now.log.at[now.done].set([descent.steps, descent.loss, descent.stop])
            descent = start(optimiser, objective, descent.params, batch, descent.inner.damping)
            return Loops(descent, batch, replaced, found._replace(coords=None), log, now.done + 1)

        def advance(state: tuple[Loops, jax.Array]) -> tuple[Loops, jax.Array]:
            now, taken = state
            batch, before = hand_over(space, now.batch, upwind), now.descent.steps
            until = jnp.minimum(length, before + most_steps - taken)
            descent = descend(optimiser, objective, now.descent, batch, until)
            full = (descent.steps == length) & (descent.stop == Stop.RUNNING.value)
            ended = full | (descent.stop == Stop.NO_DESCENT.value)
            now = now._replace(descent=descent, batch=batch)
            now = jax.lax.cond(ended, end_loop, lambda now: now, now)
            return now, taken + descent.steps - before

        def goes_on(state: tuple[Loops, jax.Array]) -> jax.Array:
            now, taken = state
            running = now.descent.stop == Stop.RUNNING.value
            return running & (taken < most_steps) & (now.done < count)

        return jax.lax.while_loop(goes_on, advance, (now, jnp.int32(0)))

    return compile_replicated(take), compile_replicated(jax.vmap(take))
