"""B-splines on a grid, as one JAX primitive.

Written with look-ups, a spline would seem to jump at every knot. As a primitive it tells those who
read a trace whether it does, and what it spans on a box.
"""

import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxpinn.autodiff.taylor import total


@dataclass(frozen=True, eq=False)
class Spline:
    """A product of B-splines. Beyond its knots it keeps the value at their end."""

    knots: tuple[np.ndarray, ...]  # by axis, as are the degrees
    degrees: tuple[int, ...]
    coefficients: np.ndarray

    def __call__(self, *coords: Any) -> jax.Array:
        arrays = (jnp.asarray(z, jnp.result_type(float)) for z in coords)
        return spline_p.bind(*jnp.broadcast_arrays(*arrays), spline=self)

    def __repr__(self) -> str:
        return f"Spline({self._digest})"

    @cached_property
    def slopes(self) -> dict[int, "Spline"]:
        """Its derivative along each axis on which it is more than steps."""
        return {axis: self._slope(axis) for axis, degree in enumerate(self.degrees) if degree}

    def values(self, *coords: jax.Array) -> jax.Array:
        bases = [self._basis(axis, z) for axis, z in enumerate(coords)]
        coefficients = _array(self.coefficients)
        terms = (zip(*choice, strict=True) for choice in itertools.product(*bases))
        return total([coefficients[place] * math.prod(weights) for place, weights in terms])

    def bounds(self, low: Sequence[Any], high: Sequence[Any]) -> tuple[jax.Array, jax.Array]:
        """On a box: it lies among its coefficients, and within its slopes' reach of the centre."""
        least, most = self._hull(low, high)
        centre = self(*((a + b) / 2 for a, b in zip(low, high, strict=True)))
        reach = 0 * centre
        for axis, (a, b) in enumerate(zip(low, high, strict=True)):
            if slope := self.slopes.get(axis):
                reach += jnp.abs(jnp.stack(slope._hull(low, high))).max(axis=0) * (b - a) / 2
            else:
                reach += jnp.where(self._piece(axis, a) == self._piece(axis, b), 0, jnp.inf)
        return jnp.maximum(least, centre - reach), jnp.minimum(most, centre + reach)

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(np.concatenate([*self.knots, self.coefficients], None)).hexdigest()

    def _slope(self, axis: int) -> "Spline":
        knots, degrees, degree = list(self.knots), list(self.degrees), self.degrees[axis]
        knots[axis], degrees[axis] = (inner := knots[axis][1:-1]), degree - 1
        rises = np.diff(np.moveaxis(self.coefficients, axis, -1))
        slopes = degree * rises / (inner[degree:] - inner[:-degree])
        return Spline(tuple(knots), tuple(degrees), np.moveaxis(slopes, -1, axis))

    def _piece(self, axis: int, z: jax.Array) -> jax.Array:
        """The number of the last knot that is not above z."""
        last = jnp.searchsorted(_array(self.knots[axis]), z, "right") - 1
        return last.clip(self.degrees[axis], self.coefficients.shape[axis] - 1)

    def _basis(self, axis: int, z: jax.Array) -> list[tuple[jax.Array, Any]]:
        """The number and the value of each B-spline that is not zero at z, by de Boor's rule."""
        knots, piece = _array(self.knots[axis]), self._piece(axis, z)
        z, weights = jnp.clip(z, knots[0], knots[-1]), [1.0]
        for degree in range(1, self.degrees[axis] + 1):
            raised: list[Any] = [0.0]
            for n, weight in enumerate(weights, 1):
                start, end = knots[piece + n - degree], knots[piece + n]
                share = (z - start) / (end - start)
                raised[-1:] = raised[-1] + weight * (1 - share), weight * share
            weights = raised
        return [(piece - self.degrees[axis] + n, weight) for n, weight in enumerate(weights)]

    def _hull(self, low: Sequence[Any], high: Sequence[Any]) -> tuple[jax.Array, jax.Array]:
        """Of the coefficients that act on a box. Two blocks along each axis hold them all."""
        blocks = []
        for axis, count in enumerate(self.coefficients.shape):
            first = self._piece(axis, low[axis]) - self.degrees[axis]
            last = self._piece(axis, high[axis])
            level = jnp.frexp(jnp.maximum(last - first - 1.0, 0))[1]
            offset = jnp.asarray(np.cumsum([0, *map(len, _block_starts(count))]))[level]
            blocks.append([offset + (first >> level), offset + (last >> level)])
        least, most = (
            jnp.stack([_array(pyramid)[place] for place in itertools.product(*blocks)])
            for pyramid in self._pyramids
        )
        return least.min(axis=0), most.max(axis=0)

    @cached_property
    def _pyramids(self) -> list[np.ndarray]:
        """The least and the greatest coefficient in blocks of 1, 2, 4, ... along each axis."""
        found = []
        for extreme in np.minimum, np.maximum:
            values = self.coefficients
            for axis, count in enumerate(values.shape):
                levels = [extreme.reduceat(values, s, axis) for s in _block_starts(count)]
                values = np.concatenate(levels, axis)
            found.append(values)
        return found


def _block_starts(count: int) -> list[np.ndarray]:
    return [np.arange(0, count, 2**level) for level in range(count.bit_length() + 1)]


def _array(values: np.ndarray) -> jax.Array:
    """A copy in the present precision, since JAX would reuse a conversion made in another."""
    return jnp.asarray(values.astype(jnp.result_type(float)))


def _values(*coords: jax.Array, spline: Spline) -> jax.Array:
    return spline.values(*coords)


def _jvp(coords: Sequence[Any], tangents: Sequence[Any], *, spline: Spline) -> tuple[Any, Any]:
    value = spline(*coords)
    moving = [axis for axis in spline.slopes if not isinstance(tangents[axis], ad.Zero)]
    changes = [spline.slopes[axis](*coords) * tangents[axis] for axis in moving]
    return value, total(changes) if changes else jnp.zeros_like(value)


def _batched(_: Any, coords: Sequence[Any], axes: Sequence[Any], *, spline: Spline) -> tuple:
    if all(axis is None for axis in axes):
        return spline(*coords), None
    return spline(*map(batching.bdim_at_front, coords, axes, [1] * len(axes))), 0


spline_p = Primitive("spline")
spline_p.def_impl(_values)
spline_p.def_abstract_eval(lambda z, *_, spline: z.update(weak_type=False))
mlir.register_lowering(spline_p, mlir.lower_fun(_values, multiple_results=False))
ad.primitive_jvps[spline_p] = _jvp
batching.fancy_primitive_batchers[spline_p] = _batched
