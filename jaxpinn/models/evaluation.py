"""Evaluating a trained function, or any expression of it, at many points."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression
from jaxpinn.autodiff.taylor import closure
from jaxpinn.backend.devices import CAREFUL, QUICK, compiler_options, on_accelerator
from jaxpinn.geometry import Regions
from jaxpinn.models.features import FrozenNetwork
from jaxpinn.models.model import Frame, Model
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.series import Expansions
from jaxpinn.models.snapshot import Snapshot

BATCHES = 2**8, 2**12, 2**18  # the last is for accelerators


class Evaluator:
    """An expression of the network, compiled for a few batch sizes, however many points come."""

    def __init__(self, model: Model, expression: Expression, quickly: bool = False) -> None:
        self.model, self.expression = model, expression
        self.indices = closure({*expression.indices, (0,) * len(model.periodic)})
        options = compiler_options(QUICK if quickly else CAREFUL)
        self._compiled = jax.jit(self.traced, compiler_options=options)

    def traced(self, params: Any, frame: Frame, constants: Any, coords: Any) -> Any:
        jet = self.model.jets(params, frame, coords, self.indices)
        return self.expression.on_points(coords, jet, {}, constants)

    def in_cell(self, params: Any, frame: Frame, constants: Any, coords: np.ndarray) -> np.ndarray:
        """Values (..., points) at `coords` (coordinates, points)."""
        count = coords.shape[1]
        sizes = BATCHES if on_accelerator() else BATCHES[:2]
        size = max(size for size in sizes if count > size / 4 or size == sizes[0])
        parts = []
        for start in range(0, count, size):
            chunk = coords[:, start : start + size].astype(self.model.dtype)
            chunk = np.pad(chunk, [(0, 0), (0, size - chunk.shape[1])], "edge")
            parts.append(np.asarray(self._compiled(params, frame, constants, chunk)))
        return np.concatenate(parts, axis=-1)[..., :count]

    def __call__(self, snapshot: Snapshot, coords: np.ndarray, time: int | None) -> np.ndarray:
        """The same, with each point from the cell that holds it."""
        owners, values = snapshot.owners(coords, time), None
        for number in np.flatnonzero(np.bincount(owners)):
            owned, frame = owners == number, snapshot.frames[number]
            found = self.in_cell(
                snapshot.params[number], frame, snapshot.constants, coords[:, owned]
            )
            if values is None:
                values = np.empty((*found.shape[:-1], len(owners)), self.model.dtype)
            values[..., owned] = found
        assert values is not None
        return values


class MosaicEvaluator:
    """An expression of a function on meshes. Each point takes the weights of its cell."""

    def __init__(self, shapes: Regions, expansions: Expansions, expression: Expression) -> None:
        self.shapes, self.expansions, self.expression = shapes, expansions, expression
        self._compiled = jax.jit(self._traced, static_argnums=0)

    def __call__(self, mosaic: Mosaic, coords: np.ndarray, time: int | None) -> np.ndarray:
        owners, values = mosaic.owners(coords, time), np.empty(coords.shape[1])
        for number in np.flatnonzero(np.bincount(owners)):
            own, sheet = np.flatnonzero(owners == number), mosaic.sheets[number]
            cells = sheet.mesh.owners(self.shapes, coords[:, own])
            size = BATCHES[len(own) > BATCHES[0]]
            for start in range(0, len(own), size):
                part = np.arange(start, start + size).clip(max=len(own) - 1)
                given = sheet.weights[cells[part]], sheet.mesh.frames[cells[part]], sheet.unknowns
                points = coords[:, own[part]]
                values[own[part]] = self._compiled(sheet.degree, *given, mosaic.constants, points)
        return values

    def _traced(
        self, degree: int, weights: Any, frames: Any, unknowns: Any, constants: Any, coords: Any
    ) -> jax.Array:
        centres, halves = frames[:, 0].T, frames[:, 1].T
        network, indices = FrozenNetwork(len(coords), degree), sorted(self.expression.indices)
        jet = network.jets(weights, (coords - centres) / halves, halves, indices, jnp)
        fitted = zip(indices, self.expansions.jets(unknowns, coords, indices, jnp), strict=True)
        jet = {i: jnp.vstack([*[jet[i]] * (len(self.shapes) or 1), rows]) for i, rows in fitted}
        return self.expression.on_points(coords, jet, {}, constants)
