"""The QR factorisation of a triangle with more rows below it, by blocks of Householder's method.

LAPACK's dense QR would not use the triangle's zeros. Here it factorises only thin panels, and the
rest is matrix products (Schreiber and Van Loan's compact form).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular

# More panels would spare arithmetic, but each lengthens the compilation.
MOST_PANELS, USUAL_WIDTH = 8, 150


class Panel(NamedTuple):
    """Some reflections, whose product is I − [I V]ᵀ mixᵀ [I V]."""

    vectors: jax.Array  # V: (columns, rows)
    mix: jax.Array

    def reflect(self, top: jax.Array, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Apply them to columns, which are given transposed and in two parts."""
        along = (top + rows @ self.vectors.T) @ self.mix.T
        return top - along, rows - along @ self.vectors


class Stacked(NamedTuple):
    """[R₀; J] = Q R."""

    triangle: jax.Array  # R
    panels: Panel  # stacked

    def project(self, top: jax.Array, rows: jax.Array) -> jax.Array:
        """Qᵀ [top; rows]."""
        count, width = self.panels.mix.shape[:2]

        def reflect(rows: jax.Array, part: tuple[Panel, jax.Array]) -> tuple[jax.Array, jax.Array]:
            return part[0].reflect(part[1], rows)[::-1]

        tops = jnp.pad(top, (0, count * width - len(top))).reshape(count, width)
        return jax.lax.scan(reflect, rows, (self.panels, tops))[1].ravel()[: len(top)]

    def solve(self, projection: jax.Array) -> jax.Array:
        return solve_triangular(self.triangle, projection)


def factorise(triangle: jax.Array, jacobian: jax.Array) -> Stacked:
    """`jacobian` is transposed: (weights, rows)."""
    size = len(triangle)
    width = 8 * -(-size // (8 * min(-(-size // USUAL_WIDTH), MOST_PANELS)))
    extra = -size % width
    lower, rest = jnp.pad(triangle.T, (0, extra)), jnp.pad(jacobian, [(0, extra), (0, 0)])
    panels, strips = [], []
    for start in range(0, size, width):
        top = lower[start:, start : start + width]
        packed, factors = jnp.linalg.qr(jnp.hstack([top[:width], rest[:width]]).T, mode="raw")
        vectors = packed[:, width:]
        coupling = factors[:, None] * (vectors @ vectors.T)
        mix = solve_triangular(coupling, jnp.diag(factors), lower=True, unit_diagonal=True)
        panels.append(Panel(vectors, mix))
        below, rest = panels[-1].reflect(top[width:], rest[width:])
        strips.append(
            jnp.pad(jnp.vstack([jnp.tril(packed[:, :width]), below]), [(start, 0), (0, 0)])
        )
    stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *panels)
    return Stacked(jnp.hstack(strips)[:size, :size].T, stacked)
