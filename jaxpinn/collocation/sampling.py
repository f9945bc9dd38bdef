"""Residual-based adaptive refinement: draw candidates, score them and select, in one program."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.backend.devices import Array, on_accelerator, shard_points
from jaxpinn.collocation.scoring import Scored, Scorer

CPU_CHUNK, ACCELERATOR_CHUNK = 2**17, 2**20  # candidates held at once
EVEN = 2**10  # a large chunk is a multiple of this, so that devices need not exchange points


class Selection(NamedTuple):
    coords: Array  # (coordinates, count), the most wanted first, so any prefix is a selection too
    mean_residual: Array
    rms_residual: Array


class Leaders(NamedTuple):
    """The best candidates so far by one of their two keys."""

    coords: jax.Array
    keys: jax.Array  # (2, count)


@dataclass(frozen=True)
class Sampler:
    """Selects `count` of `candidates` uniform points; a solve fills in those two from its recipe.

    RAR-G takes the largest residuals ε. RAR-D draws without replacement from
    p ∝ εᵏ / mean(εᵏ) + c, by taking the largest log p + Gumbel noise. The mean is unknown until
    every chunk is scored, so each summand of p gets its own noise and its own leaders: the larger
    of two such keys is distributed as the key of the sum.
    """

    candidates: int = 0
    count: int = 0
    greedy: bool = False
    exponent: float = 2.0
    offset: float = 0.0

    def __call__(
        self, scorer: Scorer, state: Scored, seed: Array, pool: Array | None = None
    ) -> Selection:
        """The candidates fill the frame, unless a `pool` (coordinates, candidates) gives them."""
        chunks = -(-self.candidates // (ACCELERATOR_CHUNK if on_accelerator() else CPU_CHUNK))
        size = -(-self.candidates // chunks)
        size += -size % EVEN if size > 32 * EVEN else 0
        low, high = state.frame.low[:, None], state.frame.high[:, None]
        summands = 1 if self.greedy or not self.offset else 2

        def score_chunk(carry: Any, chunk: jax.Array) -> tuple[Any, None]:
            leaders, sums, log_sum = carry
            key = jax.random.fold_in(jax.random.wrap_key_data(seed), chunk)
            uniform = shard_points(jax.random.uniform(key, (len(low) + 2, size), jnp.float32))
            coords = low + (high - low) * uniform[2:]
            if pool is not None:
                coords = jnp.take(pool, chunk * size + jnp.arange(size), axis=1, mode="clip")
            residual = scorer(state, coords)
            valid = jnp.isfinite(residual) & (chunk * size + jnp.arange(size) < self.candidates)
            residual = jnp.where(valid, residual, 0)
            merit = self.merit(residual, coords) + jnp.finfo(residual).tiny
            logs = jnp.log(merit).astype(jnp.float32)
            if self.greedy:
                keys = jnp.stack([logs, logs])
            else:
                logs *= self.exponent
                keys = -jnp.log(-jnp.log1p(-uniform[:2])) + jnp.stack([logs, 0 * logs])
            new = Leaders(coords, jnp.where(valid, keys, -jnp.inf))
            leaders = [self._best(_join(old, new), row) for row, old in enumerate(leaders)]
            sums += jnp.stack([valid.sum(), residual.sum(), residual @ residual])
            log_sum = jnp.logaddexp(log_sum, jax.nn.logsumexp(logs, where=valid))
            return (leaders, sums, log_sum), None

        anywhere = (low + high) / 2 if pool is None else pool[:, :1]
        lowest = jnp.full((2, self.count), -jnp.inf, jnp.float32)
        nobody = Leaders(jnp.tile(anywhere, self.count), lowest)
        start = [nobody] * summands, jnp.zeros(3, low.dtype), jnp.float32(-jnp.inf)
        (leaders, sums, log_sum), _ = jax.lax.scan(score_chunk, start, jnp.arange(chunks))
        if summands == 2:
            log_mean = log_sum - jnp.log(sums[0]).astype(jnp.float32)
            leaders = [self._merge(leaders[0], leaders[1], log_mean)]
        return Selection(leaders[0].coords, sums[1] / sums[0], jnp.sqrt(sums[2] / sums[0]))

    def merit(self, residual: jax.Array, coords: jax.Array) -> jax.Array:
        """ε for each candidate. A subclass can select by something else."""
        return residual

    def _best(self, leaders: Leaders, row: int) -> Leaders:
        order = jax.lax.top_k(leaders.keys[row], self.count)[1]
        return Leaders(leaders.coords[:, order], leaders.keys[:, order])

    def _merge(self, by_residual: Leaders, by_chance: Leaders, log_mean: jax.Array) -> Leaders:
        twice = by_chance.keys[0] >= by_residual.keys[0, -1]
        others = by_chance._replace(keys=jnp.where(twice, -jnp.inf, by_chance.keys))
        both = _join(by_residual, others)
        keys = jnp.maximum(both.keys[0] - log_mean, both.keys[1] + float(np.log(self.offset)))
        return self._best(both._replace(keys=keys[None]), 0)


def _join(first: Leaders, second: Leaders) -> Leaders:
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis=1), first, second)
