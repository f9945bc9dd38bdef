"""The weights of a mesh's rows, and the rows that join its cells in space and in time."""

from collections.abc import Iterator

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.linalg.blocks import Blocks, Part
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_points import Grid, Kind, Placed
from jaxpinn.loss.mesh_scaling import scaling_of
from jaxpinn.loss.mesh_sizes import growth_of, roughness_of
from jaxpinn.loss.pointwise import Linearised
from jaxpinn.loss.seams import seams_of
from jaxpinn.models.features import stretch
from jaxpinn.models.mosaic import Sheet


class Weighted:
    """What stays as it is from one Gauss-Newton step to the next, for fields of some sizes."""

    def __init__(
        self, points: Collocation, weights: np.ndarray, terms: list[Linearised], sizes: np.ndarray
    ) -> None:
        self.points, self.sizes, self.growth = points, sizes, growth_of(points, weights)
        self.scaling = scaling_of(points.grid, terms[0], sizes * self.growth, points.unknowns)
        self._by_point = self.scaling.on_grid(points.grid, terms[0].slopes)
        self._by_point *= np.sqrt(points.grid.shares) * points.trust[:, None]
        self._columns_read = iter(points.emphasis.of_columns(points.statement))
        self.conditions = list(map(self._of_rows, points.conditions, terms[1:]))
        self.flat = len(points.mesh), points.shape[1] * points.shape[2]
        self.jump_degrees = np.zeros(0, int)  # the least degree of the units that heeds each
        self.jumps = Blocks(list(self._jumps()), self.flat)
        self.start = Blocks(list(self._starts(points.start)) if points.start else [], self.flat)
        self.handed = self.handed_from(points.before)
        self.smoothness = Blocks(list(self._smoothness()), self.flat)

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

    def _of_rows(self, placed: Placed, found: Linearised) -> np.ndarray:
        """A weight for each row of a term, or one for all."""
        if placed.kind is Kind.READINGS:
            return np.array([next(self._columns_read)])
        if placed.kind is Kind.INTEGRAL:
            return np.array([self.scaling.of_integral(placed, found)])
        weights = self.scaling.of_condition(placed, found) * np.sqrt(placed.nodes.local)
        return (weights * self.points.trust[placed.cells].min(axis=0)).ravel()

    def _smoothness(self) -> Iterator[Part]:
        points, count = self.points, self.flat[1]
        if factor := points.emphasis.smoothing * points.emphasis.deviation(points.statement):
            factors = factor * roughness_of(points, self.scaling.sizes.max(axis=0))
            cells = np.flatnonzero(factors.any(axis=(1, 2)))
            entries = (factors[cells].reshape(-1, count, 1) * np.eye(count)).reshape(-1, count)
            yield Part(np.arange(len(entries)), np.repeat(cells, count), slice(None), entries)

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
                weights = self.scaling.of_jump(points.grid, field, index, axis, pairs)
                weights *= points.trust[pairs].min(axis=1)
                centres, halves = points.mesh.frames[pairs[:, 0], :, axis].T
                for plane in points.statement.supports(axis, field, index[axis]):
                    weights *= np.abs(centres + halves - plane) > 1e-3 * halves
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
