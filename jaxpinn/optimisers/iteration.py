"""The Gauss-Newton iteration, which training and the linearised fit share.

The plain step x solves the linearised problem, but a residual curves away from its linearisation
long before that step is used up. So, keeping the Jacobian and its factorisation, we correct x by
the true residual r(p + x). The first correction is the geodesic acceleration of Transtrum and
Sethna; the later ones are mixed by Anderson's method. Each costs one residual, which is a small
part of the cost of a factorisation.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp


class Trial(NamedTuple):
    """What the residual after a step shows."""

    loss: jax.Array
    correction: jax.Array
    left: jax.Array  # left · right is the square of the correction, in the system's own norm
    right: jax.Array


class Search(NamedTuple):
    step: jax.Array  # the best so far
    loss: jax.Array
    defect: jax.Array  # the square of the correction that it still needs


class _State(NamedTuple):
    trials: jax.Array
    done: jax.Array
    step: jax.Array  # the next one to try
    last_loss: jax.Array
    best: Search
    history: jax.Array  # (3, trials, weights): corrected steps, and each trial's left and right


def iterate(
    attempt: Callable[[jax.Array], Trial],
    step: jax.Array,
    is_enough: Callable[[Search], jax.Array],
    most: int,
) -> Search:
    """Correct a first step until that is enough or diverges, and give the best step seen."""

    def correct(state: _State) -> _State:
        loss, correction, left, right = attempt(state.step)
        found, count = Search(state.step, loss, jnp.abs(left @ right)), state.trials + 1
        best = jax.tree.map(lambda *a: jnp.where(loss < state.best.loss, *a), found, state.best)
        diverging = (count > 2) & ~(loss < state.last_loss)
        done = diverging | is_enough(found) | ~jnp.isfinite(loss) | (count == most)
        entry = jnp.stack([state.step + correction, left, right])
        history = state.history.at[:, state.trials].set(entry)
        return _State(count, done, _anderson(history, count), loss, best, history)

    endless = jnp.array(jnp.inf, step.dtype)
    nothing = Search(jnp.zeros_like(step), endless, endless)
    history = jnp.zeros((3, most, step.size), step.dtype)
    state = _State(jnp.int32(0), ~jnp.isfinite(step).all(), step, endless, nothing, history)
    return jax.lax.while_loop(lambda state: ~state.done, correct, state).best


def _anderson(history: jax.Array, count: jax.Array) -> jax.Array:
    """The affine mix of the corrected steps whose correction is least."""
    corrected, left, right = history
    used, products = jnp.arange(len(corrected)) < count, left @ right.T
    norms = jnp.where(used, jnp.sqrt(jnp.abs(jnp.diag(products))), 1)
    ridge = jnp.where(used, jnp.finfo(corrected).eps ** 0.6, 1)
    scaled = products / norms / norms[:, None] + jnp.diag(ridge)
    mix = jnp.linalg.solve(scaled, used / norms) / norms
    return mix @ corrected / mix.sum()
