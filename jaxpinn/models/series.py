"""Chebyshev series in several coordinates, which are what unknowns are made of."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev

from jaxpinn.autodiff.taylor import Index, Jet
from jaxpinn.backend.devices import Array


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

    @property
    def sizes(self) -> np.ndarray:
        """Of the polynomials. Higher degrees are smaller, so that a damped step is a smooth one."""
        return (1.0 + self.degrees.sum(axis=1)) ** -2

    def basis(
        self, low: Array, high: Array, coords: Array, indices: Sequence[Index], xp: ModuleType = jnp
    ) -> dict[Index, Any]:
        """The jet of each polynomial, (coefficients, points), without the entries that are zero."""
        count = self.degree + 1
        slopes = {axis: 2 / (high[axis] - low[axis]) for axis in self.axes}
        powers = {a: _chebyshev(s * (coords[a] - low[a]) - 1, count, xp) for a, s in slopes.items()}
        sizes = xp.asarray(self.sizes[:, None], coords.dtype)

        @cache
        def factor(place: int, order: int) -> jax.Array:
            axis, mix = self.axes[place], chebyshev.chebder(np.eye(count), order).T
            along = xp.asarray(mix, coords.dtype) @ powers[axis][: mix.shape[1]]
            return (slopes[axis] ** order * along)[self.degrees[:, place]]

        return {
            index: math.prod(
                (factor(place, index[axis]) for place, axis in enumerate(self.axes)),
                start=sizes * xp.ones_like(coords[0]),
            )
            for index in indices
            if sum(index) == sum(index[axis] for axis in self.axes)
        }


@dataclass(frozen=True, eq=False)
class Expansions:
    """A series over one box for each of several outputs, with all coefficients in one vector."""

    series: tuple[Series, ...]
    low: np.ndarray
    high: np.ndarray

    @cached_property
    def parts(self) -> list[slice]:
        return parts_of(self.series)

    def level(self, values: Sequence[float]) -> np.ndarray:
        """The coefficients of constant outputs."""
        coefficients = np.zeros(sum(series.size for series in self.series))
        coefficients[[part.start for part in self.parts]] = values
        return coefficients

    def bases(self, coords: Array, indices: Sequence[Index], xp: ModuleType = np) -> list[Jet]:
        return [each.basis(self.low, self.high, coords, indices, xp) for each in self.series]

    def jets(
        self, coefficients: Array, coords: Array, indices: Sequence[Index], xp: ModuleType = np
    ) -> Any:
        """(indices, outputs, points)."""
        return self.summed(coefficients, self.bases(coords, indices, xp), indices, coords, xp)

    def summed(
        self,
        coefficients: Array,
        bases: list[Jet],
        indices: Sequence[Index],
        coords: Array,
        xp: ModuleType,
    ) -> Any:
        """The same from its `bases`."""
        pairs, zero = list(zip(self.parts, bases, strict=True)), 0 * coords[0]
        rows = [[coefficients[p] @ b[i] if i in b else zero for p, b in pairs] for i in indices]
        return xp.asarray(rows).reshape(len(indices), len(pairs), len(zero))


def parts_of(series: Sequence[Series], start: int = 0) -> list[slice]:
    """Where the coefficients of each stand, if they follow each other in a vector."""
    ends = itertools.accumulate((each.size for each in series), initial=start)
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def _chebyshev(z: Any, count: int, xp: ModuleType) -> Any:
    """The first polynomials, (count, points)."""
    if xp is np:
        return chebyshev.chebvander(z, count - 1).T

    def following(pair: tuple, _: None) -> tuple:
        return (pair[1], 2 * z * pair[1] - pair[0]), pair[0]

    return jax.lax.scan(following, (jnp.ones_like(z), z), length=count)[1]
