"""Chebyshev series in several coordinates, which are what unknowns are made of."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev

from jaxpinn.autodiff.taylor import Index


@dataclass(frozen=True)
class Series:
    """A polynomial in some of the coordinates; in none, it is a constant."""

    axes: tuple[int, ...]
    degree: int  # in all of them together

    @cached_property
    def degrees(self) -> np.ndarray:
        """(coefficients, axes), the constant first."""
        axes = range(len(self.axes))
        terms = (
            factors
            for degree in range(self.degree + 1)
            for factors in itertools.combinations_with_replacement(axes, degree)
        )
        return np.array([[factors.count(axis) for axis in axes] for factors in terms], int)

    @property
    def size(self) -> int:
        return len(self.degrees)

    def basis(self, low: Any, high: Any, coords: Any, indices: Sequence[Index]) -> dict[Index, Any]:
        """The jet of each polynomial, (coefficients, points), without the entries that are zero.

        Higher degrees are made smaller, so that a damped step is a smooth one.
        """
        count = self.degree + 1
        slopes = {axis: 2 / (high[axis] - low[axis]) for axis in self.axes}
        powers = {a: _chebyshev(s * (coords[a] - low[a]) - 1, count) for a, s in slopes.items()}
        sizes = jnp.asarray((1.0 + self.degrees.sum(axis=1, keepdims=True)) ** -2, coords.dtype)

        @cache
        def factor(place: int, order: int) -> jax.Array:
            axis, mix = self.axes[place], chebyshev.chebder(np.eye(count), order).T
            along = jnp.asarray(mix, coords.dtype) @ powers[axis][: mix.shape[1]]
            return (slopes[axis] ** order * along)[self.degrees[:, place]]

        return {
            index: math.prod(
                (factor(place, index[axis]) for place, axis in enumerate(self.axes)),
                start=sizes * jnp.ones_like(coords[0]),
            )
            for index in indices
            if sum(index) == sum(index[axis] for axis in self.axes)
        }


def _chebyshev(z: jax.Array, count: int) -> jax.Array:
    """The first polynomials, (count, points)."""

    def following(pair: tuple, _: None) -> tuple:
        return (pair[1], 2 * z * pair[1] - pair[0]), pair[0]

    return jax.lax.scan(following, (jnp.ones_like(z), z), length=count)[1]
