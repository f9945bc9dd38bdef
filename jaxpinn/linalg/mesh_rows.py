"""The weights of a mesh's rows, and the rows that join its cells in space and in time."""

from collections.abc import Iterator

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.linalg.blocks import Blocks, Part
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_points import Grid
from jaxpinn.loss.mesh_scaling import scaling_of
from jaxpinn.loss.pointwise import Linearised
from jaxpinn.loss.seams import seams_of
from jaxpinn.models.features import stretch
from jaxpinn.models.mosaic import Sheet


class Weighted:
    """What stays as it is from one Gauss-Newton step to the next, for fields of some sizes."""

    def __init__(self, points: Collocation, terms: list[Linearised], sizes: np.ndarray) -> None:
        self.points, self.sizes = points, sizes
        self.scaling = scaling_of(points.grid, terms[0], sizes)
        self._by_point = self.scaling.on_grid(points.grid, terms[0].slopes)
        self._by_point *= np.sqrt(points.grid.shares) * points.trust[:, None]
        self.conditions = [
            self.scaling.of_condition(placed, found)
            * np.sqrt(placed.nodes.local)
            * points.trust[placed.cells].min(axis=0)
            for placed, found in zip(points.conditions, terms[1:], strict=True)
        ]
        self.flat = len(points.mesh), points.shape[1] * points.shape[2]
        self.jump_degrees = np.zeros(0, int)  # the least degree of the units that heeds each
        self.jumps = Blocks(list(self._jumps()), self.flat)
        self.start = Blocks(list(self._starts(points.start)) if points.start else [], self.flat)
        self.handed = self.handed_from(points.before)

    def interior(self, array: np.ndarray) -> np.ndarray:
        """The equations' values or slopes on the grid, weighted."""
        by_point = np.expand_dims(self._by_point, tuple(range(1, array.ndim - 2)))
        return self.scaling.weighted(array) * by_point

    def handed_from(self, before: Sheet | None) -> np.ndarray:
        """What the start's rows are to equal."""
        if not (before and (start := self.points.start)):
            return np.zeros(self.start.count)
        carried = list(self._carried(start))
        indices = sorted({index for _, index, _ in carried})
        jets = start.unpacked(start.sampled(before, indices))
        rows = [start.lifted(w * jets[indices.index(i), field]) for field, i, w in carried]
        return np.concatenate(rows, axis=None)

    def _columns(self, field: int) -> slice:
        return slice(field * self.points.shape[2], (field + 1) * self.points.shape[2])

    def _jumps(self) -> Iterator[Part]:
        points = self.points
        for axis in range(len(points.mesh.low)):
            seams = seams_of(points.statement, points.mesh, points.network.degree, axis)
            for field, index in points.statement.continuous(axis) if seams else ():
                pairs, traces, degrees = seams[index]
                rows = len(self.jump_degrees) + np.arange(len(pairs) * len(degrees))
                self.jump_degrees = np.append(self.jump_degrees, np.tile(degrees, len(pairs)))
                weights = self.scaling.of_jump(
                    points.grid, field, index, axis, pairs
                ) * points.trust[pairs].min(axis=1)
                for cells, trace, sign in zip(pairs.T, traces, (1, -1), strict=True):
                    entries = (sign * weights[:, None, None] * trace).reshape(len(rows), -1)
                    cells = np.repeat(cells, len(degrees))
                    yield Part(rows, cells, self._columns(field), entries, sign)

    def _carried(self, start: Grid) -> Iterator[tuple[int, Index, np.ndarray]]:
        """Each field's derivatives that go on in time, with the weights of their rows."""
        time = start.statement.domain.names.index("t")
        for field, index in start.statement.continuous(time):
            weights = self.scaling.of_jump(start, field, index, time, np.c_[: len(start.mesh)])
            yield field, index, weights[:, None] * np.sqrt(start.shares)

    def _starts(self, start: Grid) -> Iterator[Part]:
        rows, cells = np.arange(start.kept.size), np.indices(start.kept.shape)[0].ravel()
        for number, (field, index, weights) in enumerate(self._carried(start)):
            weights = weights / stretch(start.mesh.halves, index)[:, None]
            entries = start.lifted(weights[:, None] * start.units(index)).swapaxes(1, 2)
            entries = entries.reshape(len(rows), -1)
            yield Part(number * len(rows) + rows, cells, self._columns(field), entries)
