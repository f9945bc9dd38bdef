"""Nearest neighbours by brute force, which a device does faster than it could walk a tree."""

import jax
import jax.numpy as jnp

PAIRS = 2**18  # distances held at once


def nearest(coords: jax.Array, among: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """Distances and numbers (points, count), nearest first. Both sets are (coordinates, points)."""

    def of_one(point: jax.Array) -> tuple[jax.Array, jax.Array]:
        squares = sum((row - z) ** 2 for row, z in zip(among, point, strict=True))
        return jax.lax.top_k(-jnp.asarray(squares, jnp.float32), min(count, among.shape[1]))

    size = max(PAIRS // among.shape[1], 1)
    padded = jnp.pad(coords.T, [(0, -coords.shape[1] % size), (0, 0)])  # so that one loop does all
    squares, numbers = jax.lax.map(of_one, padded, batch_size=size)
    return jnp.sqrt(-squares[: coords.shape[1]]).astype(coords.dtype), numbers[: coords.shape[1]]
