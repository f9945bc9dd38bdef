"""The network of a mesh's cell: a hidden layer that is frozen, and a linear one that is fitted."""

from collections.abc import Sequence
from functools import cache
from types import ModuleType

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import legendre

from jaxpinn.autodiff.taylor import Index, Jet
from jaxpinn.models.series import Series


class FrozenNetwork(nn.Module):
    """A functional-link network (Pao) on [−1, 1] in each input.

    Its hidden units are the orthonormal products of Legendre polynomials up to a total `degree`,
    the lowest first. Unlike random tanh units, they hold a cell's function on each of its halves
    exactly, and the weights of the last ones show in which direction it is least resolved.
    """

    inputs: int
    degree: int
    outputs: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        weights = self.param("weights", nn.initializers.zeros, (self.outputs, len(self.degrees)))
        return weights @ self.units(x[:, None], [(0,) * self.inputs], jnp)[0][:, 0]

    @property
    def degrees(self) -> np.ndarray:
        """(units, inputs)."""
        return _degrees(self.inputs, self.degree)

    @nn.nowrap
    def units(
        self, x: np.ndarray | jax.Array, indices: Sequence[Index], xp: ModuleType = np
    ) -> list:
        """Each derivative of the hidden layer, as (units, points), at `x` (inputs, points)."""
        along, found = xp.stack(_legendre(x, self.degree, xp), axis=1), []

        @cache
        def factor(axis: int, order: int) -> np.ndarray:
            return (_derivative(self.degree, order) @ along[axis])[self.degrees[:, axis]]

        for index in indices:
            product = factor(0, index[0])
            for axis in range(1, self.inputs):
                product = product * factor(axis, index[axis])
            found.append(product)
        return found

    @nn.nowrap
    def jets(
        self,
        weights: np.ndarray,
        x: np.ndarray,
        halves: np.ndarray,
        indices: Sequence[Index],
        xp: ModuleType = np,
    ) -> Jet:
        """For `weights` (points, outputs, units) and frames' `halves` (inputs, points)."""
        return {
            index: xp.einsum("pou,up->op", weights, units) / stretch(halves.T, index)
            for index, units in zip(indices, self.units(x, indices, xp), strict=True)
        }

    @nn.nowrap
    def on_tiles(self, weights: np.ndarray, x: np.ndarray, indices: Sequence[Index]) -> np.ndarray:
        """(indices, outputs, tiles, points): derivatives in frames, at `x` (inputs, tiles, points).

        A tile's points share their `weights` (tiles, outputs, units). The sum is then taken along
        one axis after another, mostly as a matrix product, and no unit is formed.
        """
        (_, tiles, points), count = x.shape, self.degree + 1
        dense = np.zeros((tiles, self.outputs, *[count] * self.inputs))
        dense[:, :, *self.degrees.T] = weights
        along = np.stack(_legendre(x, self.degree, np), axis=2)
        factor = cache(lambda axis, order: _derivative(self.degree, order) @ along[axis])
        found = np.empty((len(indices), self.outputs, tiles, points))
        for row, index in zip(found, indices, strict=True):
            *others, last = map(factor, range(self.inputs), index)
            sums = dense.reshape(tiles, -1, count) @ last
            for each in reversed(others):
                sums = np.einsum("tanp,tnp->tap", sums.reshape(tiles, -1, count, points), each)
            row[:] = sums.swapaxes(0, 1)
        return found


def stretch(halves: np.ndarray, index: Index) -> np.ndarray:
    """By which a derivative in a frame exceeds the true one; `halves` is (..., inputs)."""
    return (halves ** np.array(index)).prod(axis=-1)


def _legendre(x: np.ndarray | jax.Array, degree: int, xp: ModuleType) -> list:
    powers = [xp.ones_like(x), x]
    for n in range(1, degree):
        powers.append((2 * n + 1) / (n + 1) * x * powers[n] - n / (n + 1) * powers[n - 1])
    return powers


@cache
def _degrees(inputs: int, degree: int) -> np.ndarray:
    return Series(tuple(range(inputs)), degree).degrees


@cache
def _derivative(degree: int, order: int) -> np.ndarray:
    """From Legendre's polynomials to the derivatives of the orthonormal ones."""
    mix = legendre.legder(np.diag(np.sqrt(2 * np.arange(degree + 1) + 1)), order).T
    return np.pad(mix, [(0, 0), (0, degree + 1 - mix.shape[1])])
