"""What all optimisers share: their state, their reasons to stop, and the loop on the device."""

import enum
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from jaxpinn.backend.devices import Array
from jaxpinn.loss.objective import Batch, Objective


class Stop(enum.IntEnum):
    """Why a phase ended."""

    RUNNING = 0
    STEPS_SPENT = 1
    TIME_SPENT = 2
    NO_DESCENT = 3
    NON_FINITE = 4


class Step(NamedTuple):
    """What one step found: parameters whose loss it evaluated, and its own next state."""

    params: jax.Array
    loss: jax.Array
    inner: Any
    stalled: Any = False


class Optimiser(Protocol):
    """A hashable pair of pure functions."""

    @property
    def name(self) -> str: ...

    def init(self, objective: Objective, params: Array, batch: Batch, damping: Array) -> Any:
        """The optimiser's own state. One that has a `damping` hands it on to the next phase."""

    def step(self, objective: Objective, inner: Any, batch: Batch) -> Step:
        """The first step must evaluate the initial parameters or find better ones."""


class Descent(NamedTuple):
    """One phase: an optimiser at work on fixed points."""

    params: Array  # the best so far, so a phase never leaves them worse or non-finite
    loss: Array
    steps: Array
    stop: Array
    inner: Any


def start(
    optimiser: Optimiser, objective: Objective, params: Array, batch: Batch, damping: Array
) -> Descent:
    inner = optimiser.init(objective, params, batch, damping)
    inner = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), inner)
    loss = jnp.array(jnp.inf, params.dtype)
    return Descent(params, loss, jnp.int32(0), jnp.int32(Stop.RUNNING), inner)


def descend(
    optimiser: Optimiser, objective: Objective, descent: Descent, batch: Batch, until: Any
) -> Descent:
    """Step until the count reaches `until` or the optimiser stops. Pausing changes no result."""

    def step(descent: Descent) -> Descent:
        found = optimiser.step(objective, descent.inner, batch)
        finite = jnp.isfinite(found.loss) & jnp.isfinite(found.params).all()
        better = finite & (found.loss < descent.loss)
        stop = jnp.where(found.stalled, Stop.NO_DESCENT.value, Stop.RUNNING.value)
        return Descent(
            jnp.where(better, found.params, descent.params),
            jnp.where(better, found.loss, descent.loss),
            descent.steps + 1,
            jnp.where(finite, stop, Stop.NON_FINITE.value).astype(jnp.int32),
            jax.tree.map(lambda a, b: jnp.asarray(a, b.dtype), found.inner, descent.inner),
        )

    return jax.lax.while_loop(
        lambda descent: (descent.steps < until) & (descent.stop == Stop.RUNNING.value),
        step,
        descent,
    )
