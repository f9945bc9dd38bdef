"""The network for many dimensions: a small perceptron of a few sums over the coordinates.

    u = N(t, p, z) + c · (t, p, z),    z_k = Σ_i φ_ki(x_i),    p = Π_i ψ_i(x_i),

where each φ and ψ is a polynomial. This is the form of Kolmogorov's superposition theorem, in which
enough sums represent any continuous function. Its weights, and the cost of its gradient and its
Laplacian, grow only linearly with the dimension.

Two kinds of product are added where they can be afforded, for what sums do badly. One is p, since
an answer that vanishes on all walls would need infinite terms. The other is that of each pair of
coordinates, in the first sum, since a quadratic form would need a sum for each dimension.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.taylor import ACTIVATIONS, Index, Jet, nested_jet, total
from jaxpinn.backend.devices import Array
from jaxpinn.models.networks import MLP

FIRST_SPREAD, DECAY = 0.25, 0.1  # of a sum's linear part at first, and the factor for each degree


class Weights(NamedTuple):
    """In the order of the flat vector."""

    layers: list[tuple[Any, Any]]  # of N: a bias and a kernel
    linear: Array  # c, as (outputs, inputs)
    factors: Any  # of ψ − 1, as (1 + degree, coordinates)
    inner: list[Any]  # of φ by degree, each (sums, summed coordinates)
    pairs: list[Any]  # for each distance s from 1, the factors on x_i x_(i + s), cyclically


@dataclass(frozen=True, eq=False)
class Superposition:
    """Of coordinates y in [−1, 1]."""

    outer: MLP
    sums: int
    degree: int
    reach: int  # the largest distance between the numbers of a pair; 0 for no products at all
    spreads: tuple[float, ...]  # each coordinate's root mean square; 0 if N takes it directly
    periodic: tuple[bool, ...]

    @cached_property
    def direct(self) -> np.ndarray:
        return np.flatnonzero(np.equal(self.spreads, 0))

    @property
    def summed(self) -> int:
        return len(self.spreads) - len(self.direct)

    @property
    def inputs(self) -> int:
        """Of N."""
        return len(self.direct) + 1 + self.sums

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of each part of the `Weights`."""
        count = len(self.spreads)
        return [
            self.outer.initial_deviations(self.inputs).shape,
            (self.outer.outputs, self.inputs),
            (bool(self.reach) * (1 + self.degree), count),
            (self.degree, self.sums, self.summed),
            (self.reach, count),
        ]

    @cached_property
    def initial_deviations(self) -> np.ndarray:
        _, linear, factors, inner, pairs = map(np.zeros, self.shapes)
        inner.T[:] = FIRST_SPREAD * DECAY ** np.arange(self.degree)
        outer = self.outer.initial_deviations(self.inputs)
        return np.concatenate([outer, linear, factors, inner, pairs], axis=None)

    def unpack(self, flat: Array) -> Weights:
        """Views of a NumPy or JAX vector."""
        spans = pairwise(accumulate(map(math.prod, self.shapes), initial=0))
        parts = (
            flat[slice(*span)].reshape(shape)
            for span, shape in zip(spans, self.shapes, strict=True)
        )
        outer, linear, factors, inner, pairs = parts
        layers = [(layer[0], layer[1:]) for layer in self.outer.layers(outer, self.inputs)]
        return Weights(layers, linear, factors, list(inner), list(pairs))

    def embed(self, flat: np.ndarray, wider: "Superposition", fresh: np.ndarray) -> np.ndarray:
        """Weights for a larger network that computes the same function; new parts start `fresh`."""
        fresh = self.outer.embed(flat, wider.outer, fresh, self.inputs, wider.inputs)
        old, new = self.unpack(flat), wider.unpack(fresh)
        new.linear[:, : self.inputs] = old.linear
        new.factors[: len(old.factors)] = old.factors
        for degree, inner in enumerate(new.inner):
            inner[: self.sums] = old.inner[degree] if degree < self.degree else 0
        for row, former in zip(new.pairs, old.pairs, strict=False):
            row[:] = former
        return fresh

    def jet(
        self, weights: Weights, y: jax.Array, slopes: jax.Array, indices: Sequence[Index]
    ) -> Jet:
        """At one point, by coordinates of which y has these `slopes`.

        A coordinate moves only its own terms of the sums. So all first and second derivatives
        follow from the gradient and the Hessian of N, which are small.
        """
        paths = {index: np.repeat(np.arange(len(index)), index).tolist() for index in indices}

        def moved(shift: jax.Array) -> jax.Array:
            return self._outer(weights, self._inputs(weights, y + slopes * shift))[0]

        def differentiated(f: Callable) -> Callable:
            return lambda y: jax.jvp(f, (y,), (slopes,))[1]

        jet = nested_jet(moved, jnp.zeros_like(y), [i for i in indices if sum(i) > 2])
        jet[indices[0]], gradient, hessian = self._outer(weights, self._inputs(weights, y))
        terms = partial(self._terms, weights, partners=self._partners(weights, y))
        first = differentiated(terms)(y)
        firsts = jnp.unstack(_product(gradient, first), axis=1)
        jet |= {index: firsts[path[0]] for index, path in paths.items() if len(path) == 1}
        if not (twice := {index: path for index, path in paths.items() if len(path) == 2}):
            return jet
        rows, columns = np.transpose(list(twice.values()))
        own = _product(gradient, differentiated(differentiated(terms))(y))
        seconds = (_taken(hessian @ first, rows) * _taken(first, columns)).sum(axis=1)
        seconds += _taken(own, rows) * (rows == columns)
        if (rows != columns).any():
            across = jax.jacfwd(partial(self._partners, weights))(y) * slopes
            across *= differentiated(partial(self._factors, weights))(y)[..., None]
            seconds += gradient[:, len(self.direct) :][:, :2] @ across[:, rows, columns]
        return jet | dict(zip(twice, jnp.unstack(seconds, axis=1), strict=True))

    def _outer(self, weights: Weights, z: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The outputs, with their gradients and Hessians by the inputs of N."""
        *hidden, (offset, last) = weights.layers
        value, jacobian, units = z, None, []
        for bias, kernel in hidden:
            inward = kernel if jacobian is None else jacobian @ kernel
            value, slope, bend = ACTIVATIONS[self.outer.activation](value @ kernel + bias, 2)
            jacobian = inward * slope
            units.append((kernel, inward, slope, bend))
        effect, bends = last.T, []
        for kernel, inward, slope, bend in reversed(units):
            bends.append(((effect * bend)[:, None] * inward) @ inward.T)
            effect = (effect * slope) @ kernel.T
        return value @ last + offset + weights.linear @ z, effect + weights.linear, total(bends)

    def _inputs(self, weights: Weights, y: jax.Array) -> jax.Array:
        """Of N. A product is met from each of its coordinates."""
        shares = np.array([[1 / len(y)], [1 / 2]], y.dtype)
        return self._terms(weights, y, shares * self._partners(weights, y)).sum(axis=1)

    def _factors(self, weights: Weights, y: jax.Array) -> jax.Array:
        """Each coordinate's own, in p and in the products of pairs."""
        if not self.reach:
            return jnp.ones((2, len(y)), y.dtype)
        units = self._units(y)
        change = total(a * b for a, b in zip(weights.factors, [1, *units], strict=True))
        return jnp.stack([1 + change / len(y) ** 0.5, units[0]])

    def _partners(self, weights: Weights, y: jax.Array) -> jax.Array:
        """What the other coordinates multiply each of those factors by."""
        if not self.reach:
            return jnp.eye(2, 1, dtype=y.dtype) * jnp.ones_like(y)
        (whole, paired), partners = self._factors(weights, y), jnp.zeros_like(y)
        for distance, row in enumerate(weights.pairs, 1):
            partners += row * jnp.roll(paired, -distance) + jnp.roll(row * paired, distance)
        padded = jnp.pad(whole, 1, constant_values=1)
        before, after = jax.lax.cumprod(padded[:-2]), jax.lax.cumprod(padded[2:], reverse=True)
        return jnp.stack([before * after, partners / len(y)])

    def _terms(self, weights: Weights, y: jax.Array, partners: jax.Array) -> jax.Array:
        """What each coordinate adds to each input of N, as (inputs, coordinates)."""

        def with_gaps(inner: jax.Array) -> jax.Array:
            first, *rest = jnp.split(inner, self.direct - np.arange(len(self.direct)), axis=1)
            return jnp.hstack([first, *(jnp.pad(part, [(0, 0), (1, 0)]) for part in rest)])

        product, pairs = partners * self._factors(weights, y)
        sums = total(with_gaps(a) * b for a, b in zip(weights.inner, self._units(y), strict=True))
        sums = sums / self.summed**0.5 + np.eye(self.sums, 1, dtype=y.dtype) * pairs
        return jnp.vstack([np.eye(len(y), dtype=y.dtype)[self.direct] * y, product, sums])

    def _units(self, y: jax.Array) -> list[jax.Array]:
        """By degree, functions that are orthonormal for each coordinate's distribution.

        Gegenbauer's polynomials are those of a box, of a ball and, in the limit, of all of space.
        """
        alpha = np.where(self.spreads, np.square(self.spreads), 1 / 3).astype(y.dtype) ** -1 / 2 - 1
        units, below = [jnp.zeros_like(y), jnp.ones_like(y)], 0 * alpha
        for n in range(1, self.degree + 1):
            above = np.sqrt(n * (n + 2 * alpha - 1) / (4 * (n + alpha) * (n + alpha - 1)))
            units.append((y * units[-1] - below * units[-2]) / above)
            below = above
        if not any(self.periodic):
            return units[2:]
        waves = (jnp.sin(np.pi * ((n // 2 + 1) * y + n % 2 / 2)) for n in range(self.degree))
        both = zip(waves, units[2:], strict=True)
        return [jnp.where(np.array(self.periodic), 2**0.5 * wave, unit) for wave, unit in both]


def _product(left: jax.Array, right: jax.Array) -> jax.Array:
    """Of matrices so small that fusing it beats calling a library for each point."""
    return (left[..., None] * right).sum(axis=-2)


def _taken(array: jax.Array, places: np.ndarray) -> jax.Array:
    """Along the last axis, with no gather for the usual places, which are a run in reverse."""
    if np.array_equal(places, places[0] - np.arange(len(places))):
        return array[..., places[-1] : places[0] + 1][..., ::-1]
    return array[..., places]
