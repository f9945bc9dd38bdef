"""The built-in multilayer perceptron, which carries jets from layer to layer."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.taylor import ACTIVATIONS, SUM, Index, Jet, collapse, compose, total
from jaxpinn.backend.devices import Array, transposed_times
from jaxpinn.errors import InputError, require_choice

SLOPE_GAIN = 10.0  # makes Adam move an adaptive slope faster than a weight
BLOCK_WEIGHTS = 320  # Jacobian blocks this small let the Gram matrix skip nearly half its entries


class MLP(nn.Module):
    """`depth` hidden layers of `width` units, with Glorot-normal kernels.

    The one parameter, `weights`, is a flat vector: for each layer a (1 + inputs, outputs) matrix
    whose first row is the bias. The solver sets `outputs` to the number of fields.

    An adaptive activation is f(s · z), where each hidden layer's slope s = 1 + 10 a is trained. The
    numbers a end the vector.
    """

    width: int = 64
    depth: int = 3
    activation: str = "tanh"
    outputs: int = 1
    input_gain: float = 1.0  # multiplies the first kernel's initial values
    bias_deviation: float = 0.0

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, ACTIVATIONS)
        if min(self.width, self.depth) < 1:
            raise InputError(f"An MLP needs width and depth >= 1; got {self.width}, {self.depth}.")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        deviations = self.initial_deviations(x.shape[-1]).astype(x.dtype)
        weights = self.param(
            "weights", lambda key: deviations * jax.random.normal(key, deviations.shape, x.dtype)
        )
        *hidden, last = self.layers(weights, x.shape[-1])
        for layer in hidden:
            x = ACTIVATIONS[self.activation](jnp.dot(x, layer[1:]) + layer[0], 0)[0]
        return jnp.dot(x, last[1:]) + last[0]

    @nn.nowrap
    def shapes(self, inputs: int) -> list[tuple[int, int]]:
        sizes = [inputs, *[self.width] * self.depth, self.outputs]
        return [(1 + fan_in, fan_out) for fan_in, fan_out in pairwise(sizes)]

    @property
    def slopes(self) -> int:
        return self.depth * self.activation.startswith("adaptive")

    @nn.nowrap
    def layers(self, weights: Array, inputs: int) -> list[Any]:
        """One matrix a layer, with any adaptive slope multiplied in."""
        *layers, slopes = self._cut(weights, inputs)
        for depth in range(self.slopes):
            layers[depth] = layers[depth] * (1 + SLOPE_GAIN * slopes[depth])
        return layers

    @nn.nowrap
    def initial_deviations(self, inputs: int) -> np.ndarray:
        layers = [np.full(shape, np.sqrt(2 / (sum(shape) - 1))) for shape in self.shapes(inputs)]
        layers[0] *= self.input_gain
        for layer in layers:
            layer[0] = self.bias_deviation
        return np.concatenate([*layers, np.zeros(self.slopes)], axis=None)

    @nn.nowrap
    def embed(self, weights: np.ndarray, wider: "MLP", fresh: np.ndarray, *inputs: int) -> Any:
        """Weights for a wider network that computes the same function; new units start `fresh`.

        `inputs` is their number, and then that of the wider one if it has more.
        """
        fresh = fresh.copy()
        *layers, rest = zip(
            self._cut(weights, inputs[0]), wider._cut(fresh, inputs[-1]), strict=True
        )
        rest[1][: self.slopes] = rest[0][: self.slopes]
        for old, new in layers:
            new[:, : old.shape[1]] = 0
            new[: old.shape[0], : old.shape[1]] = old
        return fresh

    @nn.nowrap
    def remap(self, weights: np.ndarray, inputs: int, factors: Any, shifts: Any) -> np.ndarray:
        """Weights that give each output times its factor, plus its shift."""
        weights = weights.copy()
        last = self._cut(weights, inputs)[-2]
        last *= factors
        last[0] += shifts
        return weights

    @nn.nowrap
    def zoom(self, weights: np.ndarray, inputs: int, feature: int, ends: Any) -> np.ndarray:
        """Weights for which [−1, 1] in one feature means what these `ends` meant."""
        weights = weights.copy()
        first = self._cut(weights, inputs)[0]
        first[0] += np.mean(ends) * first[1 + feature]
        first[1 + feature] *= np.ptp(ends) / 2
        return weights

    @nn.nowrap
    def jets(
        self, weights: jax.Array, features: Sequence[Jet], indices: Sequence[Index], factors: Jet
    ) -> Jet:
        """The outputs' jet, each entry (outputs, points), from one jet a feature."""
        indices = (indices[0], SUM, *indices[1:]) if factors else indices
        return self._propagate(weights, features, indices, factors, None)[0]

    @nn.nowrap
    def jacobian(
        self, weights: jax.Array, features: Sequence[Jet], indices: Sequence[Index], cotangent: Jet
    ) -> list[jax.Array]:
        """Each point's gradient of <cotangent, jet>, as (weights, points) blocks in flat order.

        Points are independent, so one backward pass to the pre-activations serves them all.
        """
        count = cotangent[indices[0]].shape[-1]
        probes = [
            {index: jnp.zeros((columns, count), weights.dtype) for index in indices}
            for _, columns in self.shapes(len(features))
        ]
        _, pull, hidden = jax.vjp(
            lambda probes: self._propagate(weights, features, indices, {}, probes),
            probes,
            has_aux=True,
        )
        # Without the barrier XLA recomputes both passes inside every outer product.
        hidden, slopes = jax.lax.optimization_barrier((hidden, pull(cotangent)[0]))
        first = [total(value * slopes[0][index] for index, value in f.items()) for f in features]
        blocks = [jnp.concatenate([slopes[0][indices[0]], *first])]
        for jet, slope in zip(hidden, slopes[1:], strict=True):
            inputs = {  # with a row for the bias, which only the value feels
                index: jnp.pad(value, [(1, 0), (0, 0)], constant_values=not any(index))
                for index, value in jet.items()
            }
            inputs = jax.lax.optimization_barrier(inputs)
            pieces = min(-(-self.width * len(slope[indices[0]]) // BLOCK_WEIGHTS), 3, self.width)
            for rows in np.array_split(np.arange(1 + self.width), pieces):
                part = slice(rows[0], rows[-1] + 1)
                outer = total(value[part, None] * slope[index] for index, value in inputs.items())
                blocks.append(outer.reshape(-1, count))
        return self._through_slopes(weights, len(features), blocks) if self.slopes else blocks

    @nn.nowrap
    def _cut(self, weights: Array, inputs: int) -> list[Any]:
        """The flat vector (NumPy or JAX) as one matrix a layer, and then the rest of it."""
        parts, start = [], 0
        for rows, columns in self.shapes(inputs):
            parts.append(weights[start : start + rows * columns].reshape(rows, columns))
            start += rows * columns
        return [*parts, weights[start:]]

    @nn.nowrap
    def _through_slopes(self, weights: Array, inputs: int, blocks: list[Any]) -> list[jax.Array]:
        """Turn a Jacobian by the matrices of `layers` into one by the flat vector."""
        pull = jax.vjp(lambda w: jnp.concatenate(self.layers(w, inputs), axis=None), weights)[1]
        whole = jax.vmap(pull, -1, -1)(jnp.vstack(blocks))[0]
        return jnp.split(whole, np.cumsum([len(block) for block in blocks])[:-1])

    @nn.nowrap
    def _propagate(
        self,
        weights: jax.Array,
        features: Sequence[Jet],
        indices: Sequence[Index],
        factors: Jet,
        probes: list[Jet] | None,
    ) -> tuple[Jet, list[Jet]]:
        """The output jet and every hidden layer's; `probes` are added to the pre-activations."""
        layers = self.layers(weights, len(features))
        hidden: list[Jet] = []
        jet = _first_layer(layers[0][1:], features)
        for depth, layer in enumerate(layers):
            if depth:
                activated = compose(ACTIVATIONS[self.activation], jet, indices)
                hidden.append(collapse(activated, factors))
                jet = _apply(layer[1:], hidden[-1])
            jet[indices[0]] += layer[0][:, None]
            if probes:
                jet = {index: value + probes[depth][index] for index, value in jet.items()}
        return jet, hidden


def _apply(kernel: jax.Array, jet: Jet) -> Jet:
    """Padding keeps a one-column product a product.

    Otherwise XLA fuses its gradient with the equation's, and recomputes that for every unit.
    """
    columns = kernel.shape[1]
    products = transposed_times(jnp.pad(kernel, [(0, 0), (0, int(columns == 1))]), jet)
    return {index: products[index][:columns] for index in jet}


def _first_layer(kernel: jax.Array, features: Sequence[Jet]) -> Jet:
    """Plain coordinates are broadcast, which fuses with the activation.

    Cosines and sines go through a product instead, or XLA would recompute them for every unit.
    """
    waves = any(jnp.ndim(value) and any(index) for jet in features for index, value in jet.items())
    jet = {}
    for index in {index: None for feature in features for index in feature}:
        rows, values = zip(
            *((row, f[index]) for row, f in zip(kernel, features, strict=True) if index in f),
            strict=True,
        )
        if waves and all(map(jnp.ndim, values)):
            jet[index] = jnp.stack(rows, axis=1) @ jnp.stack(values)
        else:
            jet[index] = total(
                row[:, None] * value for row, value in zip(rows, values, strict=True)
            )
    return jet
