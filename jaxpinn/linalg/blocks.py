"""A matrix whose rows touch few cells, as one dense block for each cell."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Part(NamedTuple):
    """Some rows' entries, each in one cell."""

    rows: np.ndarray
    cells: np.ndarray
    columns: slice  # of a cell's weights
    entries: np.ndarray  # (rows, columns)
    sign: float = 1.0  # −1 in the second of the two cells that a row joins


class Blocks:
    def __init__(self, parts: Sequence[Part], shape: tuple[int, int]) -> None:
        """`shape` is that of the weights: (cells, weights of each)."""
        parts = [Part(np.zeros(0, int), np.zeros(0, int), slice(0), np.zeros((0, 0))), *parts]
        cells = np.concatenate([part.cells for part in parts])
        order = np.argsort(cells, stable=True)
        self.shape, self.cells = shape, cells[order]
        self.rows = np.concatenate([part.rows for part in parts])[order]
        self.signs = np.repeat([part.sign for part in parts], [len(p.rows) for p in parts])[order]
        self.count, self.matrix = self.rows.max(initial=-1) + 1, np.zeros((len(cells), shape[1]))
        ends = np.cumsum([len(part.rows) for part in parts])
        for part, places in zip(parts, np.split(np.argsort(order), ends[:-1]), strict=True):
            self.matrix[places, part.columns] = part.entries
        starts = np.searchsorted(self.cells, np.arange(shape[0] + 1)).tolist()
        self.spans = [slice(*ends) for ends in pairwise(starts)]
        self.filled = [(n, span) for n, span in enumerate(self.spans) if span.stop > span.start]
        self._order = np.argsort(self.rows, stable=True)
        self._firsts = np.searchsorted(self.rows, np.arange(self.count), sorter=self._order)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Here and below, a vector may have further axes before its own."""
        products = np.zeros((*weights.shape[:-2], len(self.rows)))
        for cell, span in self.filled:
            products[..., span] = weights[..., cell, :] @ self.matrix[span].T
        return np.add.reduceat(products[..., self._order], self._firsts, axis=-1)

    def transposed_times(self, vector: np.ndarray) -> np.ndarray:
        found, spread = np.zeros((*vector.shape[:-1], *self.shape)), vector[..., self.rows]
        for cell, span in self.filled:
            found[..., cell, :] = spread[..., span] @ self.matrix[span]
        return found

    def by_cell(self, vector: np.ndarray) -> np.ndarray:
        """Sums of numbers by row, each shared equally among the row's cells."""
        shares = (vector / np.bincount(self.rows, minlength=self.count))[self.rows]
        return np.bincount(self.cells, shares, self.shape[0])
