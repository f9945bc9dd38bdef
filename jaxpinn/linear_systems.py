"""The damped normal equations (JᵀJ + λ) x = −g, solved in the way that suits their size."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

from jaxpinn.devices import on_accelerator, sum_tiles
from jaxpinn.model import Frame
from jaxpinn.objective import Objective, Rows
from jaxpinn.taylor import total

CPU_JACOBIAN_BYTES = 1.0e9
ACCELERATOR_JACOBIAN_BYTES = 3.0e9
GRAM_TILE_ROWS = 2048


class LinearSystem(NamedTuple):
    """A linearisation r(p + x) ≈ r + J x."""

    gram: jax.Array  # the matrix to damp and factorise; only its lower triangle counts
    mean_curvature: jax.Array  # the mean of the diagonal of JᵀJ, which is the unit of λ
    pull_back: Callable[[jax.Array], jax.Array]  # r -> Jᵀ r
    # (factor, λ, r(p + x), x, g = Jᵀ r(p + x) + λ x) -> about −(JᵀJ + λ)⁻¹ g
    correction: Callable[..., jax.Array]

    def factorise(self, damping: jax.Array) -> jax.Array:
        """Cholesky's factor, which is NaN if rounding has made the matrix indefinite."""
        damped = self.gram + damping * jnp.eye(len(self.gram), dtype=self.gram.dtype)
        return linalg.cholesky(damped, symmetrize_input=False)


def choose_form(weights: int, rows: int, entries: float) -> str:
    """The cheapest form whose largest array has at most `entries` numbers."""
    if weights * rows <= entries:
        return "primal" if weights <= rows else "dual"
    return "tiled" if weights**2 <= entries / 2 else "sketched"


def linear_system(
    objective: Objective, params: Any, frame: Frame, groups: Sequence[Rows], form: str = "auto"
) -> LinearSystem:
    rows = sum(group.coords.shape[-1] for group in groups)
    budget = ACCELERATOR_JACOBIAN_BYTES if on_accelerator() else CPU_JACOBIAN_BYTES
    entries = budget / params.dtype.itemsize
    form = choose_form(params.size, rows, entries) if form == "auto" else form

    def matrix_free(vector: jax.Array) -> jax.Array:
        return objective.pull_back(params, frame, groups, vector)

    if form == "tiled":
        return _primal(_tiled_gram(objective, params, frame, groups), matrix_free)
    if form == "sketched":
        stride = max(int(np.ceil(rows * params.size / entries)), 2)
        sample = [jax.tree.map(lambda array: array[..., ::stride], group) for group in groups]
        blocks = objective.jacobian(params, frame, sample)
        return _sketched(blocks, stride, params.size, matrix_free)
    blocks = objective.jacobian(params, frame, groups)
    if form == "dual":
        return _dual(blocks, params.size)
    return _primal(_gram(blocks), lambda vector: _pull(blocks, vector))


def _primal(gram: jax.Array, pull_back: Callable) -> LinearSystem:
    """Factorise JᵀJ + λ, which is (weights, weights)."""

    def correction(factor: Any, damping: Any, residuals: Any, step: Any, gradient: Any) -> Any:
        return -_solve(factor, gradient)

    return LinearSystem(gram, jnp.trace(gram) / len(gram), pull_back, correction)


def _dual(blocks: list[jax.Array], size: int) -> LinearSystem:
    """Factorise J Jᵀ + λ, which is (rows, rows)."""

    def correction(factor: Any, damping: Any, residuals: Any, step: Any, gradient: Any) -> Any:
        return -_pull(blocks, _solve(factor, residuals - _push(blocks, step))) - step

    gram = _dual_gram(blocks)
    return LinearSystem(gram, jnp.trace(gram) / size, lambda r: _pull(blocks, r), correction)


def _sketched(blocks: list[jax.Array], stride: int, size: int, pull_back: Callable) -> LinearSystem:
    """Estimate JᵀJ from every `stride`-th row and invert that by Woodbury's identity.

    The gradient is exact, so repeated corrections converge to the full system's solution.
    """

    def correction(factor: Any, damping: Any, residuals: Any, step: Any, gradient: Any) -> Any:
        explained = stride * _pull(blocks, _solve(factor, _push(blocks, gradient)))
        return (explained - gradient) / damping

    gram = stride * _dual_gram(blocks)
    return LinearSystem(gram, jnp.trace(gram) / size, pull_back, correction)


def _gram(blocks: Sequence[jax.Array]) -> jax.Array:
    """The inner products of all rows of the blocks, skipping blocks above the diagonal."""
    size, strips = sum(map(len, blocks)), []
    for i, block in enumerate(blocks):
        strip = jnp.hstack([block @ other.T for other in blocks[: i + 1]])
        strips.append(jnp.pad(strip, [(0, 0), (0, size - strip.shape[1])]))
    return jnp.vstack(strips)


def _dual_gram(blocks: Sequence[jax.Array]) -> jax.Array:
    return _gram(jnp.array_split(jnp.vstack(blocks).T, 1 if on_accelerator() else 4))


def _tiled_gram(objective: Objective, params: Any, frame: Frame, groups: Sequence[Rows]) -> Any:
    def on_tile(shared: Any, rows: Rows, weight: jax.Array) -> jax.Array:
        rows = Rows(rows.coords, {i: value * weight for i, value in rows.cotangent.items()})
        return _gram(objective.jacobian(*shared, [rows], shard=False))

    return total(
        sum_tiles(on_tile, (params, frame), rows, jnp.ones_like(rows.coords[0, 0]), GRAM_TILE_ROWS)
        for rows in groups
    )


def _pull(blocks: Sequence[jax.Array], vector: jax.Array) -> jax.Array:
    return jnp.concatenate([block @ vector for block in blocks])


def _push(blocks: Sequence[jax.Array], vector: jax.Array) -> jax.Array:
    parts = jnp.split(vector, np.cumsum([len(block) for block in blocks])[:-1])
    return total(part @ block for part, block in zip(parts, blocks, strict=True))


def _solve(factor: jax.Array, vector: jax.Array) -> jax.Array:
    return jax.scipy.linalg.cho_solve((factor, True), vector)
