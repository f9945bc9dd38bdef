"""A network as a function of physical coordinates, with its derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxpinn.autodiff.taylor import (
    Index,
    Jet,
    compose,
    cos_derivatives,
    nested_jet,
    shift,
    sin_derivatives,
    total,
)
from jaxpinn.backend.devices import Array, tile_size
from jaxpinn.errors import InputError
from jaxpinn.models.networks import BLOCK_WEIGHTS, MLP
from jaxpinn.models.series import Series, parts_of
from jaxpinn.models.superposition import Superposition

MOST_BLOCKS = 6


class Frame(NamedTuple):
    """The network sees [low, high] as [−1, 1], and its output y means offset + scale · y.

    With an `anchor`, the network is replaced by its tangent there, which is linear in the weights.
    """

    low: Array
    high: Array
    offset: Array
    scale: Array
    anchor: Array | None = None

    def with_span(self, axis: Any, start: float, end: float) -> "Frame":
        low, high = self.low.copy(), self.high.copy()
        low[axis], high[axis] = start, end
        return self._replace(low=low, high=high)


class Size(NamedTuple):
    """Of the built-in network; any other keeps its own."""

    width: int
    depth: int
    waves: bool = False  # whether sines replace its activation
    sums: int = 0  # in many dimensions, those of a `Superposition`
    degree: int = 0  # of the polynomials in them
    reach: int = 0  # of its products of two coordinates


@dataclass(frozen=True, eq=False)
class Model:
    """A Flax module from a point's features to its fields, over one flat parameter vector.

    Each unknown is one more output, after the network's, and its coefficients end the vector.
    """

    network: nn.Module
    periodic: tuple[bool, ...]  # per coordinate: whether it enters as a cosine and a sine
    outputs: int
    dtype: str
    unknowns: tuple[Series, ...] = ()
    spreads: tuple[float, ...] = ()  # for a superposition
    superposition: Superposition | None = None  # of which the network is then the outer part

    def __post_init__(self) -> None:
        if not isinstance(self.network, nn.Module):
            raise InputError(f"The network must be a Flax linen module; got {self.network!r}.")
        if self.carries_jets:
            object.__setattr__(self, "network", self.network.clone(outputs=self.outputs))

    @property
    def inputs(self) -> int:
        return len(self.periodic) + sum(self.periodic)

    @property
    def carries_jets(self) -> bool:
        return type(self.network) is MLP and not self.superposition

    @property
    def tile(self) -> int:
        return tile_size(self.network.width if self.carries_jets else 64)

    @property
    def size(self) -> int:
        return self.network_size + sum(series.size for series in self.unknowns)

    @cached_property
    def coefficients(self) -> list[slice]:
        """Where each unknown stands in the parameters."""
        return parts_of(self.unknowns, self.network_size)

    @cached_property
    def network_size(self) -> int:
        if self._deviations is not None:
            return len(self._deviations)
        return sum(leaf.size for leaf in jax.tree.leaves(self._shapes))

    def initial_params(self, rng: np.random.Generator) -> np.ndarray:
        if self._deviations is not None:  # NumPy saves compiling a generator
            params = self._deviations * rng.normal(size=self.network_size)
        else:
            key = jax.random.key(rng.integers(2**31))
            params = ravel_pytree(jax.jit(self.network.init)(key, self._example))[0]
        return np.pad(np.asarray(params, self.dtype), (0, self.size - len(params)))

    def resized(self, size: Size) -> "Model":
        if not self.carries_jets:
            return self
        activation = "sin" if size.waves else self.network.activation
        network = self.network.clone(width=size.width, depth=size.depth, activation=activation)
        if not size.sums:
            return replace(self, network=network)
        outer = cast(MLP, network.clone(input_gain=1.0))
        inner = size.sums, size.degree, size.reach
        superposition = Superposition(outer, *inner, self.spreads, self.periodic)
        return replace(self, network=outer, superposition=superposition)

    def embed(self, params: np.ndarray, wider: "Model", fresh: np.ndarray) -> np.ndarray:
        """The same function in a wider model, whose new units start `fresh`."""
        weights, fresh = params[: self.network_size], fresh[: wider.network_size]
        if self.superposition and wider.superposition:
            grown = self.superposition.embed(weights, wider.superposition, fresh)
        else:
            grown = self.network.embed(weights, wider.network, fresh, self.inputs)
        return np.append(grown, params[self.network_size :])

    def zoom(self, params: np.ndarray, axis: int, start: float, end: float) -> np.ndarray:
        """The same function, for a frame that spans only these shares of an axis."""
        feature = axis + sum(self.periodic[:axis])
        return self.network.zoom(params, self.inputs, feature, (2 * start - 1, 2 * end - 1))

    def features(
        self, frame: Frame, coords: Sequence[Array] | Array, indices: Sequence[Index]
    ) -> list[Jet]:
        """The jet of each input of the network."""
        features: list[Jet] = []
        for axis, periodic in enumerate(self.periodic):
            slope = (2 * np.pi if periodic else 2) / (frame.high[axis] - frame.low[axis])
            centre = (frame.high[axis] + frame.low[axis]) / 2
            jet = {indices[0]: slope * (coords[axis] - centre)}
            if (first := shift(indices[0], axis)) in indices:
                jet[first] = slope
            waves = (cos_derivatives, sin_derivatives)
            features += [compose(wave, jet, indices) for wave in waves] if periodic else [jet]
        return features

    def jets(
        self,
        params: Array,
        frame: Frame,
        coords: Array,
        indices: Sequence[Index],
        factors: Jet | None = None,
    ) -> Jet:
        """The derivatives at `coords` (coordinates, points), each (outputs, points).

        The built-in network gives, for highest derivatives that have `factors`, only their `SUM`.
        """
        if (anchor := frame.anchor) is not None:
            plain = frame._replace(anchor=None)
            jets = partial(self.jets, frame=plain, coords=coords, indices=indices, factors=factors)
            return jax.tree.map(jnp.add, *jax.jvp(jets, (anchor,), (params - anchor,)))
        weights = params[: self.network_size]
        if self.carries_jets:
            features = self.features(frame, coords, indices)
            jet = self.network.jets(weights, features, indices, factors or {})
        else:
            tree = self._unpack(weights)
            jet = jax.vmap(lambda z: self._jet_at(tree, frame, z, indices), -1, -1)(coords)
        for series, part in zip(self.unknowns, self.coefficients, strict=True):
            basis = series.basis(frame.low, frame.high, coords, indices)
            rows = {i: params[part] @ basis[i] if i in basis else 0 * coords[0] for i in jet}
            jet = {index: jnp.vstack([value, rows[index]]) for index, value in jet.items()}
        jet = {index: frame.scale[:, None] * value for index, value in jet.items()}
        jet[indices[0]] += frame.offset[:, None]
        return jet

    def jacobian(
        self, params: Array, frame: Frame, coords: Array, indices: Sequence[Index], cotangent: Jet
    ) -> list[jax.Array]:
        """Each point's gradient of <cotangent, jets>, as (weights, points) blocks in flat order."""
        params = params if frame.anchor is None else frame.anchor
        cotangent = {index: frame.scale[:, None] * value for index, value in cotangent.items()}
        own = {index: value[: self.outputs] for index, value in cotangent.items()}
        blocks = self._network_jacobian(params[: self.network_size], frame, coords, indices, own)
        for row, series in enumerate(self.unknowns, self.outputs):
            basis = series.basis(frame.low, frame.high, coords, indices)
            slopes = total(value * cotangent[index][row] for index, value in basis.items())
            blocks[-1] = jnp.vstack([blocks[-1], slopes])
        return blocks

    def _network_jacobian(
        self, params: Array, frame: Frame, coords: Array, indices: Sequence[Index], cotangent: Jet
    ) -> list[jax.Array]:
        if self.carries_jets:
            features = self.features(frame, coords, indices)
            return self.network.jacobian(params, features, indices, cotangent)

        def pairing(tree: Any, z: jax.Array, cotangent: Jet) -> jax.Array:
            jet = self._jet_at(tree, frame, z, indices)
            return jnp.vdot(*(jnp.stack([each[i] for i in indices]) for each in (jet, cotangent)))

        gradients = jax.vmap(jax.grad(pairing), (None, -1, -1))
        slopes = gradients(self._unpack(params), coords, cotangent)
        rows = jnp.vstack([leaf.reshape(len(leaf), -1).T for leaf in jax.tree.leaves(slopes)])
        return jnp.array_split(rows, min(-(-len(rows) // BLOCK_WEIGHTS), MOST_BLOCKS))

    def _unpack(self, weights: Array) -> Any:
        """As a tree whose leaves are in flat order, for any network but the perceptron."""
        if self.superposition:
            return self.superposition.unpack(weights)
        leaves, structure = jax.tree.flatten(self._shapes)
        parts = jnp.split(weights, np.cumsum([leaf.size for leaf in leaves])[:-1])
        return jax.tree.unflatten(
            structure, [part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)]
        )

    def _jet_at(self, tree: Any, frame: Frame, z: jax.Array, indices: Sequence[Index]) -> Jet:
        if self.superposition:
            slopes = 2 / (frame.high - frame.low)
            return self.superposition.jet(tree, slopes * (z - frame.low) - 1, slopes, indices)

        def output(z: jax.Array) -> jax.Array:
            features = [jet[indices[0]] for jet in self.features(frame, list(z), indices[:1])]
            values: Any = self.network.apply(tree, jnp.stack(features))
            return values.reshape(self.outputs).astype(z.dtype)

        return nested_jet(output, z, indices)

    @cached_property
    def _deviations(self) -> np.ndarray | None:
        """Of the initial weights of a built-in network."""
        if self.superposition:
            return self.superposition.initial_deviations
        return self.network.initial_deviations(self.inputs) if self.carries_jets else None

    @property
    def _example(self) -> np.ndarray:
        return np.zeros(self.inputs, self.dtype)

    @cached_property
    def _shapes(self) -> Any:
        output, variables = jax.eval_shape(
            lambda: self.network.init_with_output(jax.random.key(0), self._example)
        )
        if output.size != self.outputs:
            raise InputError(
                f"The network must map a point's {self.inputs} features to {self.outputs} "
                f"value(s), one a field and region; it gave the shape {output.shape}."
            )
        if set(variables) != {"params"}:
            raise InputError(f"The network's variables must be 'params'; got {list(variables)}.")
        return variables
