"""Evaluating a trained function, or any expression of it, at many points."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression
from jaxpinn.autodiff.taylor import closure
from jaxpinn.backend.devices import CAREFUL, QUICK, Array, compile_locally, on_accelerator
from jaxpinn.geometry import Regions
from jaxpinn.models.model import Frame, Model
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.series import Expansions
from jaxpinn.models.snapshot import Snapshot, groups

BATCHES = 2**8, 2**12, 2**18  # the last is for accelerators

type Columns = Mapping[str, Any]  # each point's further numbers, such as a normal's
NO_COLUMNS: Columns = {}


class Evaluator:
    """An expression of the network, compiled for a few batch sizes, however many points come."""

    def __init__(self, model: Model, expression: Expression, quickly: bool = False) -> None:
        self.model, self.expression = model, expression
        self.indices = closure({*expression.indices, (0,) * len(model.periodic)})
        self._compiled = compile_locally(self.traced, QUICK if quickly else CAREFUL)

    def traced(
        self,
        params: Array,
        frame: Frame,
        constants: Mapping[str, Array],
        coords: Array,
        columns: Columns = NO_COLUMNS,
    ) -> Any:
        jet = self.model.jets(params, frame, coords, self.indices)
        return self.expression.on_points(coords, jet, columns, constants)

    def in_cell(
        self,
        params: Array,
        frame: Frame,
        constants: Mapping[str, Array],
        coords: np.ndarray,
        columns: Columns = NO_COLUMNS,
    ) -> np.ndarray:
        """Values (..., points) at `coords` (coordinates, points)."""
        count = coords.shape[1]
        sizes = BATCHES if on_accelerator() else BATCHES[:2]
        size = max(size for size in sizes if count > size / 4 or size == sizes[0])
        given = jax.tree.map(lambda a: a.astype(self.model.dtype, copy=False), (coords, columns))
        return _in_batches(partial(self._compiled, params, frame, constants), size, *given)

    def __call__(
        self,
        snapshot: Snapshot,
        coords: np.ndarray,
        time: int | None,
        columns: Columns = NO_COLUMNS,
    ) -> np.ndarray:
        """The same, with each point from the cell that holds it."""
        parts, places = [], []
        for number, own in groups(snapshot.owners(coords, time)):
            cell = snapshot.params[number], snapshot.frames[number], snapshot.constants
            parts.append(self.in_cell(*cell, *_taken((coords, columns), own)))
            places.append(own)
        values = np.empty((*parts[0].shape[:-1], coords.shape[1]), parts[0].dtype)
        values[..., np.concatenate(places)] = np.concatenate(parts, axis=-1)
        return values


class MosaicEvaluator:
    """An expression of a function on meshes. NumPy finds its jets, and the rest is compiled."""

    def __init__(self, shapes: Regions, expansions: Expansions, expression: Expression) -> None:
        self.shapes, self.expansions, self.expression = shapes, expansions, expression
        self.indices = sorted(expression.indices)
        self._compiled = jax.jit(self.traced)

    def __call__(
        self, mosaic: Mosaic, coords: np.ndarray, time: int | None, columns: Columns = NO_COLUMNS
    ) -> np.ndarray:
        compiled = partial(self._compiled, mosaic.sheets[0].unknowns, mosaic.constants)
        jets = mosaic.jets_at(self.shapes, coords, self.indices)
        return _in_batches(compiled, BATCHES[1], coords, columns, jets)

    def traced(
        self,
        unknowns: Array,
        constants: Mapping[str, Array],
        coords: Array,
        columns: Columns,
        jets: Iterable[Any],
    ) -> jax.Array:
        """For the fields' `jets`, in the order of the `indices`."""
        fitted = self.expansions.jets(unknowns, coords, self.indices, jnp)
        rows = zip(self.indices, jets, fitted, strict=True)
        jet = {i: jnp.vstack([*[own] * self.shapes.count, rest]) for i, own, rest in rows}
        return self.expression.on_points(coords, jet, columns, constants)


def _in_batches(f: Callable, size: int, coords: np.ndarray, *others: Any) -> np.ndarray:
    """For arrays with the points along their last axis. The last point pads the last batch."""
    count = coords.shape[1]
    batches = (np.arange(at, at + size).clip(max=count - 1) for at in range(0, count, size))
    parts = [f(*_taken((coords, *others), batch)) for batch in batches]
    return np.concatenate(parts, axis=-1)[..., :count]


def _taken(arrays: Any, points: np.ndarray) -> Any:
    return jax.tree.map(lambda array: array.take(points, axis=-1), arrays)
