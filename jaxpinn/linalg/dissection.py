"""Normal equations of rows that each touch one cell or two, by nested dissection (George).

A row c₁x₁ + c₂x₂ that joins two cells has the square 2 (c₁x₁)² + 2 (c₂x₂)² − (c₁x₁ − c₂x₂)². The
first two parts make each cell's own matrix definite, so its weights are eliminated first. That
leaves one unknown for each such row, and far fewer of those lie on a cut than weights beside it.

Each process makes and keeps the factors of its own nodes. Sums follow the tree alone, so any
number of processes and threads give the same bits.
"""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from jaxpinn.autodiff.taylor import total
from jaxpinn.backend.devices import on_all_cores
from jaxpinn.linalg import lapack
from jaxpinn.linalg.elimination_tree import EliminationTree, Node

# Of the diagonal, by the type, so that rounding leaves a singular matrix definite.
SHIFTS = {np.dtype("float64"): 1e-14, np.dtype("float32"): 1e-7}
FLOOR = 1e-14  # under a float32 update, whose far entries would fade into slow, subnormal numbers
THREAD_FLOPS = 4e6  # of a node, which take as long as its Python, where threads must take turns


class Legs(NamedTuple):
    """One cell's parts of the rows that join it to others."""

    rows: np.ndarray
    matrix: np.ndarray  # (rows, weights); in one of a row's two cells, its sign is changed


class Front(NamedTuple):
    """The elimination of a cell's weights, or of a node's own rows."""

    rest: np.ndarray  # the rows that they touch
    legs: np.ndarray  # the ends of those
    factor: np.ndarray
    border: np.ndarray  # (rest, own)
    flops: float

    @property
    def size(self) -> int:
        return self.factor.nbytes + self.border.nbytes


class Update(NamedTuple):
    """What a subtree leaves on the rows that leave it, and what it took."""

    rows: np.ndarray
    matrix: np.ndarray  # only lower triangles are kept, here and below
    flops: float
    size: int


class Dissection:
    """`gram` gives the matrix of a cell's own rows, which is of so many `weights`.

    `flops`, and `size` in bytes, are those of all processes together.
    """

    def __init__(
        self,
        tree: EliminationTree,
        weights: int,
        gram: Callable[[int], np.ndarray],
        legs: Callable[[int], Legs],
        dtype: type = np.float64,
    ) -> None:
        self.dtype = dtype
        self.tree, self.cells, self.fronts = tree, dict[int, Front](), dict[int, Front]()
        self._sent, waiting = dict[int, np.ndarray](), dict[int, Update]()

        def eliminate(node: Node) -> None:
            parts = [waiting.pop(child) for child in node.children]
            parts = parts or [self._condensed(node, gram(node.cell), legs(node.cell))]
            waiting[node.number] = self._eliminated(node, parts)
            if node.number in tree.awaited:
                self._sent[node.number] = tree.legs(node, waiting[node.number].rows)

        def flops_of(node: Node) -> float:
            """Roughly."""
            if not node.children:
                return 4 * weights**3
            rows = sum(len(waiting[child].rows) for child in node.children)
            return (node.own.stop - node.own.start) * rows**2 / 2

        def work(nodes: list[Node]) -> list[tuple[int, Update]]:
            by_height = attrgetter("height")
            for _, group in groupby(sorted(nodes, key=by_height), by_height):
                level = list(group)
                flops = sum(map(flops_of, level)) / len(level)
                on_all_cores(eliminate, level, 1 + int(flops / THREAD_FLOPS))
            return [(n.number, waiting.pop(n.number)) for n in nodes if n.number in tree.awaited]

        for nodes in tree.stages:
            waiting.update(tree.sharing.pooled(work, nodes))
        *_, self.flops, self.size = waiting[tree.nodes[-1].number]

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """For loads (cells, weights), or several along a first axis."""
        tree, pooled, local = self.tree, self.tree.sharing.pooled, dict[int, np.ndarray]()
        ends = np.zeros((*loads.shape[:-2], 2 * tree.count), self.dtype)  # loads from each side
        joints, seconds = ends[..., : tree.count], ends[..., tree.count :]

        def upward(nodes: list[Node]) -> list[tuple[np.ndarray, np.ndarray]]:
            sent = []
            for number, cell, own, children, *_ in nodes:
                if not children:
                    _, legs, factor, border, _ = self.cells[cell]
                    local[cell] = _substituted(factor, loads[..., cell, :])
                    ends[..., legs] = local[cell] @ border.T
                if front := self.fronts.get(number):
                    joints[..., own] = _substituted(
                        front.factor, joints[..., own] + seconds[..., own]
                    )
                    ends[..., front.legs] -= joints[..., own] @ front.border.T
                if number in tree.awaited:
                    sent.append((self._sent[number], ends[..., self._sent[number]]))
            return sent

        def downward(nodes: list[Node]) -> list[tuple[slice, np.ndarray]]:
            fronts = [(n.own, front) for n in nodes[::-1] if (front := self.fronts.get(n.number))]
            for own, (rest, _, factor, border, _) in fronts:
                joints[..., own] = _substituted(
                    factor, joints[..., own] - joints[..., rest] @ border, 1
                )
            return [(own, joints[..., own]) for own, _ in fronts]

        def in_cells() -> list[np.ndarray]:
            downward(tree.stages[0])
            cells = ((local[cell], self.cells[cell]) for cell in sorted(local))
            return [_substituted(f.factor, a + joints[..., f.rest] @ f.border, 1) for a, f in cells]

        for nodes in tree.stages[:-1]:
            for legs, values in pooled(upward, nodes):
                ends[..., legs] = values
        upward(tree.stages[-1])
        for nodes in tree.stages[:0:-1]:
            for own, values in pooled(downward, nodes):
                joints[..., own] = values
        return np.stack(pooled(in_cells), axis=-2)

    def _condensed(self, node: Node, gram: np.ndarray, legs: Legs) -> Update:
        """Eliminate a cell's weights."""
        order = np.argsort(numbers := self.tree.numbers[legs.rows], stable=True)
        rows, firsts, counts = np.unique(numbers[order], return_index=True, return_counts=True)
        matrix = legs.matrix[order].astype(self.dtype, copy=False)
        factor = _cholesky(lapack.add_square(np.array(gram, self.dtype, order="F"), 2.0, matrix.T))
        if len(rows) < len(order):  # a periodic cell can be its own neighbour
            matrix = np.add.reduceat(matrix, firsts)
        border = lapack.divide(matrix, factor)
        flops = border.size * (2 * len(factor) + len(rows))
        self.cells[node.cell] = Front(rows, self.tree.legs(node, rows), factor, border, flops)
        update = lapack.add_square(np.diag((counts / 2).astype(self.dtype)).T, -1.0, border)
        return Update(rows, update, flops, self.cells[node.cell].size)

    def _eliminated(self, node: Node, parts: Sequence[Update]) -> Update:
        """Rows are numbered in their order of elimination, so the own come first in each part."""
        count = node.own.stop - node.own.start
        if len(parts) == 1 and not count:
            return parts[0]
        rest = np.sort(np.concatenate([part.rows[count:] for part in parts]))
        border = np.empty((len(rest), count), self.dtype, order="F")
        update = np.zeros((len(rest),) * 2, self.dtype, order="F")
        if self.dtype is np.float32:
            update.fill(FLOOR)
        for rows, matrix, *_ in parts:
            places = np.searchsorted(rest, rows[count:])
            gaps = ((places[1:] - places[:-1] != 1).nonzero()[0] + 1).tolist()
            ends = [0, *gaps, len(places)] if len(places) else []
            runs = [
                (slice(count + a, count + b), slice(places[a], places[a] + b - a))
                for a, b in pairwise(ends)
            ]
            for number, (source, target) in enumerate(runs):
                border[target] = matrix[source, :count]
                for other_source, other_target in runs[: number + 1]:
                    update[target, other_target] = matrix[source, other_source]
        flops, size = sum(part.flops for part in parts), sum(part.size for part in parts)
        if not count:
            return Update(rest, update, flops, size)
        factor = _cholesky(total(part.matrix[:count, :count] for part in parts))
        lapack.add_square(update, -1.0, lapack.divide(border, factor))
        own = count * (count**2 / 3 + len(rest) * (count + len(rest)))
        self.fronts[node.number] = Front(rest, self.tree.legs(node, rest), factor, border, own)
        return Update(rest, update, flops + own, size + self.fronts[node.number].size)


def _substituted(factor: np.ndarray, loads: np.ndarray, transposed: int = 0) -> np.ndarray:
    is_single = factor.dtype == np.float32
    if loads.ndim == 1:
        return (blas.strsv if is_single else blas.dtrsv)(factor, loads, lower=1, trans=transposed)
    trsm = blas.strsm if is_single else blas.dtrsm
    return trsm(1.0, factor, loads.T, lower=1, trans_a=transposed).T


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    diagonal = np.abs(matrix.diagonal())
    diagonal += 1e-7 * (diagonal.sum() / len(matrix) or 1)
    for attempt in range(9):
        factor = np.array(matrix, order="F")
        factor.ravel("F")[:: len(matrix) + 1] += SHIFTS[matrix.dtype] * 100.0**attempt * diagonal
        if lapack.factorise(factor):
            return factor
    raise FloatingPointError("A matrix is not finite.")
