"""What a kernel computes between its matrix products, on any device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from jaxpinn.autodiff.expressions import Point
from jaxpinn.autodiff.taylor import ACTIVATIONS, Index, Jet, compose, total
from jaxpinn.collocation.kernel.pointwise import Spread, on_block
from jaxpinn.collocation.scoring import Scored, score
from jaxpinn.models.model import Frame, Model
from jaxpinn.pde.terms import Term


@dataclass(frozen=True)
class Program:
    """The steps for one block of points. `scalars` is a kernel's reference to the flat state."""

    model: Model
    term: Term
    indices: Sequence[Index]
    unflatten: Callable[[list], Scored]  # gives tuples of scalars in place of arrays

    def first_layer(
        self, scalars: Any, coords: Sequence[jax.Array], spread: Spread, weigh: Callable
    ) -> Jet:
        """The jet before the bias, where `weigh(k, vector)` multiplies by feature k's weights."""

        def features(frame: Frame, coords: Sequence[jax.Array]) -> list[Jet]:
            return self.model.features(frame, coords, self.indices)

        jets = on_block(features, spread, self._state(scalars).frame, coords)
        terms = {
            index: [weigh(k, jet[index]) for k, jet in enumerate(jets) if index in jet]
            for index in self.indices
        }
        return {index: total(parts) for index, parts in terms.items() if parts}

    def activate(self, jet: Jet, bias: jax.Array) -> Jet:
        activation = ACTIVATIONS[self.model.network.activation]
        return compose(activation, self.biased(jet, bias), self.indices)

    def biased(self, jet: Jet, bias: Any) -> Jet:
        return jet | {self.indices[0]: jet[self.indices[0]] + bias}

    def scores(
        self, scalars: Any, coords: Sequence[jax.Array], spread: Spread, outputs: Sequence[Jet]
    ) -> jax.Array:
        """The scores, from the jet of each of the network's outputs."""

        def at_point(state: Scored, coords: Sequence[jax.Array], outputs: list[Jet]) -> jax.Array:
            fields = [
                self.biased({index: scale * value for index, value in jet.items()}, offset)
                for jet, scale, offset in zip(
                    outputs, state.frame.scale, state.frame.offset, strict=True
                )
            ]
            jet = {index: tuple(field[index] for field in fields) for index in self.indices}
            point = Point(tuple(coords), jet, {}, state.constants)
            return score(self.term.expression.evaluate(point), state.weights)

        return on_block(at_point, spread, self._state(scalars), coords, outputs)

    def _state(self, scalars: Any) -> Scored:
        return self.unflatten([scalars[n] for n in range(scalars.shape[0])])
