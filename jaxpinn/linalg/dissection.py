"""Normal equations of rows that each touch one cell or two, by nested dissection (George).

A row c₁x₁ + c₂x₂ that joins two cells has the square 2 (c₁x₁)² + 2 (c₂x₂)² − (c₁x₁ − c₂x₂)². The
first two parts make each cell's own matrix definite, so its weights are eliminated first. That
leaves one unknown for each such row, and far fewer of those lie on a cut than weights beside it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from jaxpinn.autodiff.taylor import total

SHIFT = 1e-14  # of the diagonal, so that rounding leaves a singular matrix definite


class Legs(NamedTuple):
    """One cell's parts of the rows that join it to others."""

    rows: np.ndarray
    matrix: np.ndarray  # (rows, weights); in one of a row's two cells, its sign is changed


class Front(NamedTuple):
    own: slice  # the rows that it eliminates
    rest: np.ndarray  # those that they touch
    factor: np.ndarray
    border: np.ndarray  # (rest, own)


class Dissection:
    """`grams` are of each cell's own rows. Cells are parted first where their `forks` are least."""

    def __init__(self, grams: Sequence[np.ndarray], legs: Sequence[Legs], forks: np.ndarray):
        self.forks, self.flops = forks, 0.0
        self.cells: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.fronts: list[Front] = []
        rows = np.concatenate([each.rows for each in legs])
        cells = np.repeat(np.arange(len(legs)), [len(each.rows) for each in legs])
        order = np.argsort(rows, stable=True)
        rows, pairs = rows[order][::2], cells[order].reshape(-1, 2)
        by_cells = np.lexsort(pairs.T[::-1])
        turns = list(self._turns(0, len(legs), rows[by_cells], pairs[by_cells]))
        self.count, self._numbers = len(rows), np.zeros(rows.max(initial=0) + 1, int)
        self._numbers[np.concatenate([own for _, own in turns])] = np.arange(self.count)

        waiting, start = list[tuple[np.ndarray, np.ndarray]](), 0
        for cell, own in turns:
            if cell is None:
                parts = [waiting.pop(), waiting.pop()]
            else:
                parts = [self._condensed(grams[cell], legs[cell])]
            waiting.append(self._eliminated(slice(start, start + len(own)), parts))
            start += len(own)

    @property
    def size(self) -> int:
        """In bytes."""
        held = [each[1:] for each in self.cells] + [each[2:] for each in self.fronts]
        return sum(factor.nbytes + border.nbytes for factor, border in held)

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """For loads (cells, weights), or several along a first axis."""
        joints, local = np.zeros((*loads.shape[:-2], self.count)), []
        for (rows, factor, border), load in zip(self.cells, loads.swapaxes(0, -2), strict=True):
            local.append(_substituted(factor, load))
            joints[..., rows] += local[-1] @ border.T
        for own, rest, factor, border in self.fronts:
            joints[..., own] = _substituted(factor, joints[..., own])
            joints[..., rest] -= joints[..., own] @ border.T
        for own, rest, factor, border in reversed(self.fronts):
            joints[..., own] = _substituted(
                factor, joints[..., own] - joints[..., rest] @ border, 1
            )
        pairs = zip(self.cells, local, strict=True)
        found = [_substituted(f, part + joints[..., rows] @ b, 1) for (rows, f, b), part in pairs]
        return np.stack(found, axis=-2)

    def _turns(
        self, start: int, end: int, rows: np.ndarray, pairs: np.ndarray
    ) -> Iterator[tuple[int | None, np.ndarray]]:
        """Each cell and each cut, after all that it parts, with the rows that it eliminates."""
        if end - start == 1:
            yield start, rows
            return
        cut = start + 1 + int(self.forks[start + 1 : end].argmin())
        before, after = pairs[:, 1] < cut, pairs[:, 0] >= cut
        yield from self._turns(start, cut, rows[before], pairs[before])
        yield from self._turns(cut, end, rows[after], pairs[after])
        yield None, rows[~before & ~after]

    def _condensed(self, gram: np.ndarray, legs: Legs) -> tuple[np.ndarray, np.ndarray]:
        """Eliminate a cell's weights. Only lower triangles are kept, here and below."""
        order = np.argsort(numbers := self._numbers[legs.rows], stable=True)
        rows, firsts, counts = np.unique(numbers[order], return_index=True, return_counts=True)
        if not len(rows):
            self.cells.append((rows, _cholesky(gram), legs.matrix))
            return rows, np.zeros((0, 0))
        matrix = legs.matrix[order]
        factor = _cholesky(blas.dsyrk(2.0, matrix.T, 1.0, gram, lower=1))
        if len(rows) < len(order):  # a periodic cell can be its own neighbour
            matrix = np.add.reduceat(matrix, firsts)
        border = blas.dtrsm(1.0, factor, matrix.T, lower=1, overwrite_b=1).T
        self.cells.append((rows, factor, border))
        self.flops += border.size * (2 * len(factor) + len(rows))
        rest = np.diag(counts / 2).T
        return rows, blas.dsyrk(-1.0, border.T, 1.0, rest, trans=1, lower=1, overwrite_c=1)

    def _eliminated(
        self, own: slice, parts: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows are numbered in their order of elimination, so the `own` come first in each part."""
        count = own.stop - own.start
        if len(parts) == 1 and not count:
            return parts[0]
        rest = np.sort(np.concatenate([rows[count:] for rows, _ in parts]))
        border, update = np.empty((len(rest), count), order="F"), np.zeros((len(rest),) * 2).T
        for rows, matrix in parts:
            places = np.searchsorted(rest, rows[count:])
            ends = [*np.flatnonzero(np.diff(places, prepend=-2) != 1).tolist(), len(places)]
            runs = [
                (slice(count + a, count + b), slice(places[a], places[a] + b - a))
                for a, b in pairwise(ends)
            ]
            for number, (source, target) in enumerate(runs):
                border[target] = matrix[source, :count]
                for other_source, other_target in runs[: number + 1]:
                    update[target, other_target] = matrix[source, other_source]
        if count:
            factor = _cholesky(total(matrix[:count, :count] for _, matrix in parts))
            if len(rest):
                border = blas.dtrsm(1.0, factor, border, side=1, lower=1, trans_a=1, overwrite_b=1)
                update = blas.dsyrk(-1.0, border, 1.0, update, lower=1, overwrite_c=1)
            self.fronts.append(Front(own, rest, factor, border))
            self.flops += count * (count**2 / 3 + len(rest) * (count + len(rest)))
        return rest, update


def _substituted(factor: np.ndarray, loads: np.ndarray, transposed: int = 0) -> np.ndarray:
    if loads.ndim == 1:
        return blas.dtrsv(factor, loads, lower=1, trans=transposed)
    return blas.dtrsm(1.0, factor, loads.T, lower=1, trans_a=transposed).T


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    diagonal = np.abs(matrix.diagonal())
    diagonal = diagonal + SHIFT**0.5 * (diagonal.mean() or 1)
    for shift in SHIFT * 100.0 ** np.arange(9):
        shifted = np.array(matrix, order="F")
        np.einsum("ii->i", shifted)[:] += shift * diagonal
        factor, failed = lapack.dpotrf(shifted, lower=1, clean=0, overwrite_a=1)
        if not failed:
            return factor
    raise FloatingPointError("A matrix is not finite.")
