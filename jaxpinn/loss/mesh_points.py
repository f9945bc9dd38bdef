"""The points of a mesh: a grid in each cell, and those of the conditions."""

import enum
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial

import numpy as np

from jaxpinn.autodiff.taylor import Index, Jet
from jaxpinn.geometry import Face
from jaxpinn.geometry.mesh import Mesh, within
from jaxpinn.geometry.panels import Nodes, Sides, concatenated, gauss_grid, nodes_on, nudged
from jaxpinn.loss.pointwise import Linearised, Pointwise
from jaxpinn.loss.statement import Statement
from jaxpinn.loss.switching import smooth, widths_of
from jaxpinn.models.features import FrozenNetwork, stretch
from jaxpinn.models.mosaic import Sheet
from jaxpinn.pde.supports import Integrated

THINNEST = 1 / 16  # of its leaf; a thinner frame needs no denser points on its boundary
PLAIN_WAVES = 5  # moments of lower degree than this, less one, have more weight
RIDGE = 1e-13  # for fitting a cell's weights to the few points of a sliver


class Grid:
    """The same Gauss points in every cell's frame, or at the `start` of it along one axis."""

    def __init__(
        self,
        statement: Statement,
        mesh: Mesh,
        degree: int,
        extra: int = 0,
        start: int | None = None,
    ) -> None:
        self.statement, self.mesh, self.degree = statement, mesh, degree
        is_cut = not statement.domain.is_box or bool(statement.shapes)
        self._key = len(mesh.low), degree, degree + 1 + extra + is_cut * degree // 3, start
        unit, shares = frame_nodes(len(mesh.low), *self._key[2:])
        coords = mesh.placed(unit)
        self.kept = within(statement.shapes, mesh.regions, coords)  # (cells, points)
        self.shares, self.is_whole = shares * self.kept, bool(self.kept.all())
        self.cells = np.nonzero(self.kept)[0]
        self.coords = self.packed(coords)
        self.bases = cache(partial(statement.expansions.bases, self.coords))  # of the unknowns

    @cached_property
    def volumes(self) -> np.ndarray:
        """(cells, points): the share of the domain that each point stands for, if it is a box."""
        domain = self.statement.domain
        return self.shares * np.prod(2 * self.mesh.halves / (domain.high - domain.low), 1)[:, None]

    def units(self, index: Index) -> np.ndarray:
        """(units, points): a derivative of the hidden layer, in the coordinates of a frame."""
        return _units(*self._key, index)

    def all_units(self, indices: tuple[Index, ...]) -> np.ndarray:
        return _all_units(self._key, indices)

    def values(self, weights: np.ndarray, index: Index | None = None) -> np.ndarray:
        """(..., fields, cells, points): the fields, or one of their derivatives."""
        index = index or self.statement.zero
        scaled = weights.swapaxes(-3, -2) / stretch(self.mesh.halves, index)[:, None]
        return scaled @ self.units(index)

    def means(self, array: np.ndarray) -> np.ndarray:
        """Of (..., cells, points), in each cell."""
        return np.sum(array * self.shares, axis=-1) / self.shares.sum(axis=1).clip(1e-300)

    @property
    def low_modes(self) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal rows (modes, points), and by how much more than one each is weighted."""
        return _low_modes(*self._key, self.statement.order)

    def lifted(self, rows: np.ndarray) -> np.ndarray:
        """Rows (..., points), weighted by the roots of their shares, with low moments raised."""
        modes, gains = self.low_modes
        lifted = ((rows @ modes.T) * gains) @ modes
        lifted += rows
        return lifted

    def packed(self, array: np.ndarray) -> np.ndarray:
        """(..., cells, points) as (..., points that are kept)."""
        return (
            array.reshape(*array.shape[:-2], self.kept.size)
            if self.is_whole
            else array[..., self.kept]
        )

    def unpacked(self, array: np.ndarray) -> np.ndarray:
        if self.is_whole:
            return array.reshape(*array.shape[:-1], *self.kept.shape)
        whole = np.zeros((*array.shape[:-1], *self.kept.shape))
        whole[..., self.kept] = array
        return whole

    def term(
        self,
        term: Pointwise,
        weights: np.ndarray,
        unknowns: np.ndarray,
        constants: Mapping[str, float],
        smoothed: Sequence[int] = (),
    ) -> Linearised:
        """With axes for cells and points, and none for sides. `smoothed` are switching fields."""
        regions = self.mesh.regions[self.cells]
        jets = self.packed(np.stack([self.values(weights, index) for index in term.indices]))
        bases, coords = self.bases(term.indices), self.coords
        fitted = self.statement.expansions.summed(unknowns, bases, term.indices, coords, np)
        found = term(coords, coords, regions[None], jets[None], fitted, constants)

        def shifted(row: int, field: int, points: np.ndarray, shifts: np.ndarray) -> Linearised:
            z, own = coords[:, points], jets[None][..., points]
            own[0, row, field] += shifts
            return term(z, z, regions[None, points], own, fitted[..., points], constants)

        for field in smoothed:
            row = term.indices.index(self.statement.zero)
            widths = widths_of(self.unpacked(jets[row, field]), self.kept, self.degree)
            smooth(found, found.slopes[:, 0, row, field], partial(shifted, row, field), widths)
        return Linearised(*map(self.unpacked, found._replace(slopes=found.slopes[:, 0])))

    def fit(self, values: np.ndarray) -> np.ndarray:
        """Weights for `values` (fields, points kept). At a start, they are constant from there."""
        units, start = self.units(self.statement.zero), self._key[-1]
        if start is not None:
            units = units * (FrozenNetwork(*self._key[:2]).degrees[:, start, None] == 0)
        weights = ((self.unpacked(values) * self.shares) @ units.T).swapaxes(0, 1).copy()
        for cell in np.flatnonzero(~self.kept.all(axis=1)):
            gram = (units * self.shares[cell]) @ units.T + RIDGE * np.eye(len(units))
            weights[cell] = np.linalg.solve(gram, weights[cell].T).T
        return weights

    def sampled(self, sheet: Sheet, indices: list[Index]) -> np.ndarray:
        """(indices, fields, points kept) of a function on another mesh."""
        return sheet.jets_at(self.statement.shapes, self.coords, indices)


class Kind(enum.Enum):
    """Of a term's rows."""

    CONDITION = enum.auto()
    INTERFACE = enum.auto()
    INTEGRAL = enum.auto()
    READINGS = enum.auto()


class Placed:
    """Points of a term, with the cell on each side of them. Each residual at each is a row."""

    def __init__(self, term: Pointwise, mesh: Mesh, nodes: Nodes, cells: np.ndarray) -> None:
        self.term, self.mesh, self.nodes, self.cells = term, mesh, nodes, cells
        self.kind = Kind.INTERFACE if term.sides == 2 else Kind.CONDITION

    @classmethod
    def on(cls, term: Pointwise, face: Face, mesh: Mesh, nodes: Nodes) -> "Placed":
        beside = (nudged(face, *nodes[:2], sign) for sign in (-1, 1)[: term.sides])
        return cls(
            term, mesh, nodes, np.array([mesh.owners(term.scope.regions, z) for z in beside])
        )

    @cached_property
    def bases(self) -> list[Jet]:
        """Of the unknowns."""
        return self.term.scope.expansions.bases(self.nodes.coords, self.term.indices)

    def linearised(
        self, jets: np.ndarray, unknowns: np.ndarray, constants: Mapping[str, float]
    ) -> Linearised:
        term, regions = self.term, self.mesh.regions[self.cells]
        fitted = term.scope.expansions.summed(
            unknowns, self.bases, term.indices, self.nodes.coords, np
        )
        return term(*self.nodes[:2], regions, jets, fitted, constants)

    def misfits(self, values: np.ndarray) -> np.ndarray:
        """By row, from `values` (residuals, points)."""
        return values.ravel()

    def gathered(self, array: np.ndarray) -> np.ndarray:
        """(residuals, points, ...) as (rows, ...)."""
        return array.reshape(len(array) * array.shape[1], *array.shape[2:])

    def pieces(self, array: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same for each part of a row that lies in one cell, after their rows and cells."""
        cells = np.tile(self.cells[side], len(array))
        return np.arange(len(cells)), cells, self.gathered(array)

    def units(self, network: FrozenNetwork) -> np.ndarray:
        """(sides, indices, points, units)."""
        mesh, indices, found = self.mesh, self.term.indices, []
        for cells in self.cells:
            units = network.units(mesh.local(cells, self.nodes.coords), indices)
            pairs = zip(indices, units, strict=True)
            found.append([(each / stretch(mesh.halves[cells], i)).T for i, each in pairs])
        return np.array(found)


def sides_in(mesh: Mesh) -> Sides:
    """Those that the points on a face are to follow."""
    leaves = mesh.tree.sides * (mesh.high - mesh.low)
    least = leaves.copy()
    np.minimum.at(least, mesh.leaves, 2 * mesh.halves)
    least = np.maximum(least, THINNEST * leaves)
    return lambda coords: least[mesh.leaves_at(coords)].T


def conditions_on(statement: Statement, mesh: Mesh, degree: int) -> Iterator[Placed]:
    sides = sides_in(mesh)
    for number, term in enumerate(statement.conditions, 1):
        if isinstance(term.term.support, Integrated):
            continue
        faces = statement.faces(number, mesh.low, mesh.high)
        each = [
            nodes_on(face, mesh.low, mesh.high, sides, degree + 2, mesh.tree.breaks)
            for face in faces
        ]
        if sum(len(nodes.local) for nodes in each):
            nodes = concatenated(each)
            yield Placed.on(term, faces[0], mesh, nodes._replace(shares=nodes.shares / len(faces)))


def moment_weights(degrees: np.ndarray, order: int) -> np.ndarray:
    """A smooth residual does more harm than a rippling one, by its wavelength to the order.

    Without these weights, least squares gives up conservation to shave a ripple.
    """
    return (PLAIN_WAVES / (degrees.sum(axis=1) + 1)).clip(1) ** np.clip(order, 2, 3)


@cache
def _low_modes(
    inputs: int, degree: int, count: int, start: int | None, order: int
) -> tuple[np.ndarray, np.ndarray]:
    degrees = FrozenNetwork(inputs, degree).degrees
    gains = moment_weights(degrees, order) - 1
    is_low = (gains > 0) & (start is None or degrees[:, start] == 0)
    units = _units(inputs, degree, count, start, (0,) * inputs)[is_low]
    return units * np.sqrt(frame_nodes(inputs, count, start)[1]), gains[is_low]


@cache
def frame_nodes(inputs: int, count: int, start: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Gauss's points and weights in the unit cube, or on its face at the `start` of an axis."""
    unit, shares = gauss_grid(inputs - (start is not None), count)
    return unit if start is None else np.insert(unit, start, 0, axis=0), shares


@cache
def _units(inputs: int, degree: int, count: int, start: int | None, index: Index) -> np.ndarray:
    unit = frame_nodes(inputs, count, start)[0]
    return FrozenNetwork(inputs, degree).units(2 * unit - 1, [index])[0]


@lru_cache(16)
def _all_units(key: tuple[int, int, int, int | None], indices: tuple[Index, ...]) -> np.ndarray:
    return np.array([_units(*key, index) for index in indices])
