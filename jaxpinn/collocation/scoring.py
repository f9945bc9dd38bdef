"""The size of the equation's residual at candidate points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxpinn.autodiff.taylor import total
from jaxpinn.backend.devices import map_tiles
from jaxpinn.models.collapsing import residuals
from jaxpinn.models.model import Frame, Model
from jaxpinn.pde.terms import Term


class Scored(NamedTuple):
    """The state that candidates are scored against."""

    params: Any
    frame: Frame
    constants: dict[str, Any]
    weights: Any  # one for each residual of the term


@dataclass(frozen=True, eq=False)
class Scorer:
    """ε = the Euclidean norm of a term's weighted residuals, evaluated by XLA tile by tile."""

    model: Model
    term: Term
    name = "xla"

    def __call__(self, state: Scored, coords: jax.Array) -> jax.Array:
        """Scores (points,) at `coords` (coordinates, points)."""
        return map_tiles(self._on_tile, state, coords, self.model.tile)

    def _on_tile(self, state: Scored, coords: jax.Array) -> jax.Array:
        params, frame, constants, weights = state
        found = residuals(self.term.expression, self.model, params, frame, coords, {}, constants)
        return score(found, weights)


def score(residuals: Sequence[jax.Array], weights: Any) -> jax.Array:
    if len(residuals) == 1:
        return jnp.abs(weights[0] * residuals[0])
    return jnp.sqrt(total((weights[k] * residual) ** 2 for k, residual in enumerate(residuals)))
