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
        powers = [xp.ones_like(x), x]
        for n in range(1, self.degree):
            powers.append((2 * n + 1) / (n + 1) * x * powers[n] - n / (n + 1) * powers[n - 1])
        along, found = xp.stack(powers, axis=1), []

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


def stretch(halves: np.ndarray, index: Index) -> np.ndarray:
    """By which a derivative in a frame exceeds the true one; `halves` is (..., inputs)."""
    return (halves ** np.array(index)).prod(axis=-1)


@cache
def _degrees(inputs: int, degree: int) -> np.ndarray:
    return Series(tuple(range(inputs)), degree).degrees


@cache
def _derivative(degree: int, order: int) -> np.ndarray:
    """From Legendre's polynomials to the derivatives of the orthonormal ones."""
    mix = legendre.legder(np.diag(np.sqrt(2 * np.arange(degree + 1) + 1)), order).T
    return np.pad(mix, [(0, 0), (0, degree + 1 - mix.shape[1])])
