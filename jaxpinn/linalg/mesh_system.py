"""The least-squares problem on a mesh, linearised: its residual, its products and its factors."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxpinn.backend.devices import on_all_cores
from jaxpinn.linalg.blocks import Blocks, Part
from jaxpinn.linalg.dissection import Dissection, Legs
from jaxpinn.linalg.mesh_rows import Weighted
from jaxpinn.loss.pointwise import Linearised
from jaxpinn.models.features import stretch


class Inverse:
    """Of the normal equations' matrix, or nearly, for some `columns` of each cell and `rows`."""

    def __init__(self, factors: Dissection, columns: slice | np.ndarray, rows: np.ndarray) -> None:
        self.factors, self.columns, self.rows = factors, columns, rows
        self.flops, self.size = factors.flops, factors.size

    def __call__(self, loads: np.ndarray) -> np.ndarray:
        found = np.zeros((len(loads), loads[0].size))
        found[:, self.columns] = self.factors.solve(loads.reshape(found.shape)[:, self.columns])
        return found.reshape(loads.shape)


class Rows(NamedTuple):
    """A vector with a number for each row, by the kind of the rows."""

    interior: np.ndarray  # (equations, cells, points)
    conditions: np.ndarray
    start: np.ndarray
    interfaces: np.ndarray
    jumps: np.ndarray


class System:
    """At some weights, whose terms are given."""

    def __init__(self, weighted: Weighted, weights: np.ndarray, terms: list[Linearised]) -> None:
        self.weighted, self.points = weighted, weighted.points
        self.weights, self.terms, flat = weights, terms, weights.reshape(weighted.flat)
        placed = [
            [np.zeros(0)] + [(w * terms[n].values).ravel() for n, w in self._placed(sides)]
            for sides in (1, 2)
        ]
        parts = Rows(
            self.points.grid.lifted(weighted.interior(terms[0].values)),
            np.concatenate(placed[0]),
            weighted.start.times(flat) - weighted.handed,
            np.concatenate(placed[1]),
            weighted.jumps.times(flat),
        )
        self._ends = np.cumsum([part.size for part in parts])[:-1]
        self.residual = np.concatenate(parts, axis=None)
        self.loss = float(self.residual @ self.residual)

    def at(self, weights: np.ndarray) -> "System":
        return System(self.weighted, weights, self.points.linearised(weights))

    def split(self, vector: np.ndarray) -> Rows:
        first, *others = np.split(vector, self._ends)
        return Rows(first.reshape(self.terms[0].values.shape), *others)

    @cached_property
    def blocks(self) -> tuple[Blocks, ...]:
        """Of all rows but the interior ones."""
        own, joining = (Blocks(list(self._parts(n)), self.weighted.flat) for n in (1, 2))
        return own, self.weighted.start, joining, self.weighted.jumps

    def times(self, step: np.ndarray) -> np.ndarray:
        interior, grid = np.zeros(self.terms[0].values.shape), self.points.grid
        for equation, index, field, slope in self._slopes:
            interior[equation] += slope * (step[:, field] @ grid.units(index))
        others = [each.times(step.reshape(each.shape)) for each in self.blocks]
        return np.concatenate([grid.lifted(interior), *others], axis=None)

    def transposed_times(self, vector: np.ndarray) -> np.ndarray:
        (interior, *others), grid = self.split(vector), self.points.grid
        parts = zip(self.blocks, others, strict=True)
        found = np.sum([each.transposed_times(part) for each, part in parts], axis=0)
        found, interior = found.reshape(self.points.shape), grid.lifted(interior)
        for equation, index, field, slope in self._slopes:
            found[:, field] += (slope * interior[equation]) @ grid.units(index).T
        return found

    def by_cell(self, vector: np.ndarray) -> np.ndarray:
        """(kinds of rows, cells): sums of squares."""
        interior, *others = self.split(vector**2)
        parts = zip(self.blocks, others, strict=True)
        return np.array([interior.sum(axis=(0, 2)), *(each.by_cell(part) for each, part in parts)])

    @cached_property
    def grams(self) -> list[np.ndarray]:
        """By cell, of the rows that touch it alone."""
        (cells, fields, units), grid = self.points.shape, self.points.grid
        slopes, others = self._slopes, self.blocks[:2]

        def gram(cell: int) -> np.ndarray:
            slots = np.zeros((fields, units, len(self.terms[0].values), grid.kept.shape[1]))
            for equation, index, field, slope in slopes:
                slots[field, :, equation] += slope[cell] * grid.units(index)
            rows = grid.lifted(slots.reshape(-1, slots.shape[-1])).reshape(fields * units, -1)
            own = (each.matrix[each.spans[cell]] for each in others)
            return sum((each.T @ each for each in own if len(each)), rows @ rows.T).T

        return on_all_cores(gram, range(cells))

    def factorised(self, degree: int | None = None) -> Inverse:
        """For the units up to a degree, or all. The others are left as they are."""
        network, (_, _, joining, jumps) = self.points.network, self.blocks
        degree = degree or network.degree
        count = int(np.sum(network.degrees.sum(axis=1) <= degree))
        chosen = np.flatnonzero(np.indices(self.points.shape[1:])[1] < count)
        columns = slice(None) if degree == network.degree else chosen
        rows = np.ones(len(self.residual), bool)
        (heeded := self.split(rows).jumps)[:] = self.weighted.jump_degrees <= degree

        def legs_of(cell: int) -> Legs:
            first, second = joining.spans[cell], np.r_[jumps.spans[cell]]
            second = second[heeded[jumps.rows[second]]]
            matrix = np.vstack([joining.matrix[first], jumps.matrix[second]])[:, columns]
            numbers = np.append(joining.rows[first], joining.count + jumps.rows[second])
            return Legs(
                numbers, np.c_[np.append(joining.signs[first], jumps.signs[second])] * matrix
            )

        legs = list(map(legs_of, range(len(self.points.mesh))))
        grams = [gram[columns][:, columns] for gram in self.grams]
        return Inverse(Dissection(grams, legs, self.points.mesh.forks), columns, rows)

    @cached_property
    def _slopes(self) -> list[tuple[int, tuple[int, ...], int, np.ndarray]]:
        """Those of the equation that are not zero: weighted, and by the jet in a frame."""
        slopes, indices = (
            self.weighted.interior(self.terms[0].slopes),
            self.points.statement.equation.indices,
        )
        halves = self.points.mesh.halves
        return [
            (e, indices[i], f, slopes[e, i, f] / stretch(halves, indices[i])[:, None])
            for e, i, f in np.argwhere(slopes.any(axis=(3, 4))).tolist()
        ]

    def _placed(self, sides: int) -> list[tuple[int, np.ndarray]]:
        """The number and the weights of each term with so many sides."""
        pairs = zip(self.points.conditions, self.weighted.conditions, strict=True)
        return [(n, w) for n, (placed, w) in enumerate(pairs, 1) if placed.term.sides == sides]

    def _parts(self, sides: int) -> Iterator[Part]:
        count = 0
        for number, weights in self._placed(sides):
            placed, units = self.points.conditions[number - 1], self.points.units[number - 1]
            slopes = self.terms[number].slopes * weights[:, None, None, None]
            rows, count = count + np.arange(weights.size), count + weights.size
            for side, sign in enumerate((1, -1)[:sides]):
                entries = np.einsum("rifp,ipu->rpfu", slopes[:, side], units[side])
                cells = np.tile(placed.cells[side], len(weights))
                yield Part(rows, cells, slice(None), entries.reshape(len(rows), -1), sign)
