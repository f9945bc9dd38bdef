"""The size of the equation's residual at candidate points."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxpinn.autodiff.taylor import Jet, total
from jaxpinn.backend.devices import Array, map_tiles
from jaxpinn.models.collapsing import residuals
from jaxpinn.models.model import Frame, Model
from jaxpinn.pde.terms import Term

SAMPLE = 256  # points of each tile, which are scored in both precisions
SLACK = 0.01  # by which those scores may differ


class Scored(NamedTuple):
    """The state that candidates are scored against."""

    params: Array
    frame: Frame
    constants: dict[str, Any]
    weights: Array  # one for each residual of the term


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


@dataclass(frozen=True, eq=False)
class SingleScorer(Scorer):
    """The network runs in float32, unless a sample shows that the residual is too small for it."""

    name = "xla_float32"

    def _on_tile(self, state: Scored, coords: jax.Array) -> jax.Array:
        exact = partial(super()._on_tile, state)
        single = _InSingle(**{spec.name: getattr(self.model, spec.name) for spec in fields(Model)})
        rough = Scorer(single, self.term)._on_tile(state, coords)
        sample = exact(coords[:, :SAMPLE])
        holds = jnp.linalg.norm(rough[:SAMPLE] - sample) <= SLACK * jnp.linalg.norm(sample)
        return jax.lax.cond(holds & jnp.isfinite(rough).all(), lambda: rough, lambda: exact(coords))


class _InSingle(Model):
    def jets(
        self, params: Array, frame: Any, coords: Array, indices: Any, factors: Any = None
    ) -> Jet:
        params, frame, coords, factors = _cast((params, frame, coords, factors), "float32")
        return _cast(super().jets(params, frame, coords, indices, factors), self.dtype)


def _cast(tree: Any, dtype: str) -> Any:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), tree)


def score(residuals: Sequence[jax.Array], weights: Array) -> jax.Array:
    if len(residuals) == 1:
        return jnp.abs(weights[0] * residuals[0])
    return jnp.sqrt(total((weights[k] * residual) ** 2 for k, residual in enumerate(residuals)))
