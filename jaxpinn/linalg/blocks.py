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
        self._filled = [(n, span) for n, span in enumerate(self.spans) if span.stop > span.start]

    def times(self, weights: np.ndarray) -> np.ndarray:
        products = np.zeros(len(self.rows))
        for cell, span in self._filled:
            products[span] = self.matrix[span] @ weights[cell]
        return np.bincount(self.rows, products, self.count)

    def transposed_times(self, vector: np.ndarray) -> np.ndarray:
        found, spread = np.zeros(self.shape), vector[self.rows]
        for cell, span in self._filled:
            found[cell] = spread[span] @ self.matrix[span]
        return found

    def by_cell(self, vector: np.ndarray) -> np.ndarray:
        """Sums of numbers by row, each shared equally among the row's cells."""
        shares = (vector / np.bincount(self.rows, minlength=self.count))[self.rows]
        return np.bincount(self.cells, shares, self.shape[0])
