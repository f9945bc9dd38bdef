"""The scorer that runs as one kernel."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxpinn.autodiff.taylor import closure
from jaxpinn.backend.devices import map_tiles
from jaxpinn.collocation.kernel.program import Program
from jaxpinn.collocation.scoring import Scored, Scorer


@dataclass(frozen=True, eq=False)
class FusedScorer(Scorer):
    """The scores of `Scorer` for the built-in MLP, with no activation written to device memory.

    `platform` is "gpu" or "tpu". With `interpret`, that platform's kernel is simulated on the CPU.
    """

    platform: str = field(default_factory=jax.default_backend)
    interpret: bool = False
    name = "pallas"

    def __call__(self, state: Scored, coords: jax.Array) -> jax.Array:
        return map_tiles(self._on_tile, state, coords, coords.shape[-1])  # one tile a device

    def _on_tile(self, state: Scored, coords: jax.Array) -> jax.Array:
        from jaxpinn.collocation.kernel import launch  # importing Pallas is slow

        dtype, indices = self.model.dtype, closure(self.term.expression.indices)

        def entries(array: Any) -> Any:
            array = jnp.asarray(array, dtype)
            return tuple(array) if array.ndim else array

        scalars, structure = jax.tree.flatten(jax.tree.map(entries, state._replace(params=None)))
        return {"gpu": launch.on_gpu, "tpu": launch.on_tpu}[self.platform](
            Program(self.model, self.term, indices, partial(jax.tree.unflatten, structure)),
            self.model.network.layers(jnp.asarray(state.params, dtype), self.model.inputs),
            jnp.stack(scalars),
            coords.astype(dtype),
            self.interpret,
        )
