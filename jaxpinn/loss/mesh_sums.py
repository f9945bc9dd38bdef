"""Terms of a mesh whose rows are sums over points: integrals, and readings."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from jaxpinn.geometry import Face
from jaxpinn.geometry.mesh import Mesh
from jaxpinn.geometry.panels import Nodes, concatenated, gauss_grid, nodes_on
from jaxpinn.loss.mesh_points import Grid, Kind, Placed, frame_nodes, sides_in
from jaxpinn.loss.pointwise import Pointwise
from jaxpinn.loss.statement import Statement
from jaxpinn.models.features import FrozenNetwork
from jaxpinn.pde.supports import Integrated, Readings

CHUNK = 2**12  # readings whose units are held at once
DENSE = 4  # readings for each point of a cell's grid, above which they are condensed


class Summed(Placed):
    """A row is the sum of its pieces less a target, and a piece is a `mix` of one cell's points."""

    def __init__(
        self,
        placed: Placed,
        kind: Kind,
        mix: sparse.csr_array,
        rows: np.ndarray,
        targets: np.ndarray,
    ) -> None:
        super().__init__(placed.term, placed.mesh, placed.nodes, placed.cells)
        self.kind, self.mix, self.rows, self.targets = kind, mix, rows, targets
        self.whole = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))) @ mix

    def misfits(self, values: np.ndarray) -> np.ndarray:
        return self.gathered(values) - self.targets

    def gathered(self, array: np.ndarray) -> np.ndarray:
        return self.whole @ array[0]

    def pieces(self, array: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.rows, self.cells[0, self.mix.indices[self.mix.indptr[:-1]]], self.mix @ array[0]


def integrals_on(statement: Statement, mesh: Mesh, degree: int) -> Iterator[Summed]:
    """Each has a row at Gauss's instants in every interval of time that the cells make."""
    for term in statement.conditions:
        if not isinstance(support := term.term.support, Integrated):
            continue
        if not (face := support.faces[0]).meets(mesh.low, mesh.high):
            continue
        each = [_rule(statement, mesh, support, t, degree) for t in _instants(face, mesh, degree)]
        placed = Placed.on(term, face, mesh, nodes := concatenated(each))
        rows = np.repeat(np.arange(len(each)), [len(part.shares) for part in each])
        pairs, pieces = np.unique(rows * len(mesh) + placed.cells[0], return_inverse=True)
        mix = sparse.csr_array((nodes.shares, (pieces, np.arange(len(rows)))))
        yield Summed(placed, Kind.INTEGRAL, mix, pairs // len(mesh), np.zeros(len(each)))


def all_readings_on(grid: Grid) -> list[tuple[Summed, float]]:
    """By column. A fit is repeated on one mesh, so the last are kept."""
    statement, splits = grid.statement, grid.mesh.tree.splits
    if statement.last_read[0] != splits:
        pairs = zip(statement.measured, statement.readings, strict=True)
        statement.last_read = splits, [_readings_on(grid, *pair) for pair in pairs]
    return statement.last_read[1]


def _readings_on(grid: Grid, term: Pointwise, readings: Readings) -> tuple[Summed, float]:
    """Rows whose squares, with the number that is returned too, sum to the mean square misfit.

    Where a cell has many readings, the quantity is taken as a polynomial through the cell's grid.
    Their misfit then has no more rows than the cell has units, and a part that no fit can change.
    """
    mesh, roots = grid.mesh, np.sqrt(readings.shares)
    owners = mesh.owners(grid.statement.shapes, readings.coords)
    is_dense = np.bincount(owners, minlength=len(mesh)) > DENSE * grid.kept.shape[1]
    few = np.flatnonzero(~is_dense[owners])
    coords, cells = [readings.coords[:, few]], [owners[few]]
    mixes, targets = [sparse.diags_array(roots[few])], [roots[few] * readings.values[few]]
    unit, shares = frame_nodes(len(mesh.low), grid.degree + 1, None)
    network, rest = FrozenNetwork(len(mesh.low), grid.degree), 0.0
    projection = network.units(2 * unit - 1, [grid.statement.zero])[0] * shares
    order = np.argsort(owners, stable=True)
    starts = np.searchsorted(owners, np.arange(len(mesh) + 1), sorter=order)
    for cell in np.flatnonzero(is_dense):
        own, factor = order[starts[cell] : starts[cell + 1]], np.zeros((0, len(projection) + 1))
        for part in np.array_split(own, len(own) // CHUNK + 1):
            local = mesh.local(owners[part], readings.coords[:, part])
            rows = np.vstack([*network.units(local, [grid.statement.zero]), readings.values[part]])
            factor = np.linalg.qr(np.hstack([factor.T, rows * roots[part]]).T, "r")
        coords.append(mesh.frames[cell, 0, :, None] + mesh.halves[cell, :, None] * (2 * unit - 1))
        cells.append(np.full(len(shares), cell))
        is_filled = factor[:-1, :-1].any(axis=1)
        mixes.append(factor[:-1, :-1][is_filled] @ projection)
        targets.append(factor[:-1, -1][is_filled])
        rest += np.sum(factor[:-1, -1][~is_filled] ** 2) + factor[-1, -1] ** 2
    points, wanted = np.hstack(coords), np.concat(targets)
    nodes = Nodes(points, 0 * points, *np.ones((2, points.shape[1])))
    placed = Placed(term, mesh, nodes, np.concat(cells)[None])
    mix = sparse.csr_array(sparse.block_diag(mixes))
    return Summed(placed, Kind.READINGS, mix, np.arange(len(wanted)), wanted), float(rest)


def _instants(face: Face, mesh: Mesh, degree: int) -> list[float | None]:
    if (time := face.domain.time) is None or time in face.fixed or not face.domain.space:
        return [None]
    cuts = np.union1d(mesh.tree.layout.low[:, time], 1) * (mesh.high - mesh.low)[time]
    cuts = np.unique(np.clip(mesh.low[time] + cuts, *face.spans.get(time, (-np.inf, np.inf))))
    (unit,), _ = gauss_grid(1, degree + 1)
    return [a + (b - a) * z for a, b in pairwise(cuts) for z in unit]


def _rule(
    statement: Statement, mesh: Mesh, support: Integrated, instant: float | None, degree: int
) -> Nodes:
    """Its shares are the weights of the integral. It follows the cells unless a face is trimmed."""
    fixed = {} if instant is None else {statement.domain.time or 0: instant}
    if statement.shapes or any(face.kept < 1 for face in support.faces):
        coords, normals, weights = support.rule
        return Nodes(np.nan_to_num(coords, nan=instant or 0), normals, weights, weights)
    parts, sides = [], sides_in(mesh)
    for face, measure in zip(support.faces, support.measures, strict=True):
        held = replace(face, fixed={**face.fixed, **fixed})
        nodes = nodes_on(held, mesh.low, mesh.high, sides, degree + 2, mesh.tree.breaks)
        parts.append(nodes._replace(shares=measure * nodes.shares))
    return concatenated(parts)
