"""The least-squares problem on a mesh, linearised: its residual, its products and its factors."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jaxpinn.backend.devices import on_all_cores
from jaxpinn.linalg import lapack
from jaxpinn.linalg.blocks import Blocks, Part
from jaxpinn.linalg.dissection import Dissection, Legs
from jaxpinn.linalg.elimination_tree import EliminationTree, Sharing
from jaxpinn.linalg.grams import Grams, Slope
from jaxpinn.linalg.inverse import Inverse
from jaxpinn.linalg.mesh_rows import Weighted
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_points import Kind, Placed
from jaxpinn.loss.pointwise import Linearised
from jaxpinn.models.features import stretch

TAIL = 2  # the highest degrees, both of them since symmetry can empty one
CONTRACTION = 0.7  # of the worst error in a step, which float32 must reach or be replaced


class Rows(NamedTuple):
    """A vector with a number for each row, by the kind of the rows."""

    interior: np.ndarray  # (equations, cells, points)
    conditions: np.ndarray
    start: np.ndarray
    interfaces: np.ndarray
    jumps: np.ndarray
    integrals: np.ndarray
    readings: np.ndarray  # these last two need not vanish
    smoothness: np.ndarray


class System:
    """At some weights and at the unknowns of its `points`, whose terms are given."""

    def __init__(
        self, weighted: Weighted, points: Collocation, weights: np.ndarray, terms: list[Linearised]
    ) -> None:
        self.weighted, self.points = weighted, points
        self.weights, self.terms, flat = weights, terms, weights.reshape(weighted.flat)
        placed = {
            kind: np.concat(
                [np.zeros(0), *(w * p.misfits(f.values) for p, f, w, _ in self.placed(kind))]
            )
            for kind in Kind
        }
        parts = Rows(
            points.grid.lifted(weighted.interior(terms[0].values)),
            placed[Kind.CONDITION],
            weighted.start.times(flat) - weighted.handed,
            placed[Kind.INTERFACE],
            weighted.jumps.times(flat),
            placed[Kind.INTEGRAL],
            placed[Kind.READINGS],
            weighted.smoothness.times(flat),
        )
        ends = np.cumsum([0, *(part.size for part in parts)]).tolist()
        self._spans = [slice(*pair) for pair in pairwise(ends)]
        self.stated = slice(ends[-3])  # the rows that are to vanish
        self.residual = np.concatenate(parts, axis=None)
        self.loss = float(self.residual @ self.residual)

    def at(self, weights: np.ndarray, unknowns: np.ndarray | None = None) -> "System":
        points = self.points if unknowns is None else self.points.but(unknowns)
        return System(self.weighted, points, weights, points.linearised(weights))

    @property
    def stated_residual(self) -> np.ndarray:
        return self.residual * (np.arange(len(self.residual)) < self.stated.stop)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.loss) and all(np.isfinite(t.slopes).all() for t in self.terms)

    def split(self, vector: np.ndarray) -> Rows:
        """Here and below, a vector may have a further axis before its own."""
        first, *others = (vector[..., span] for span in self._spans)
        return Rows(first.reshape(*vector.shape[:-1], *self.terms[0].values.shape), *others)

    def placed(self, kind: Kind) -> Iterator[tuple[Placed, Linearised, np.ndarray, np.ndarray]]:
        """Each term of a kind, with its values, the weights of its rows, and its units."""
        each = self.points.conditions, self.terms[1:], self.weighted.conditions, self.points.units
        return (term for term in zip(*each, strict=True) if term[0].kind is kind)

    @cached_property
    def blocks(self) -> tuple[Blocks, ...]:
        """Of all rows but the interior ones."""
        weighted = self.weighted
        own, joining, integrals, readings = (
            Blocks(list(self._parts(k)), weighted.flat) for k in Kind
        )
        return (
            own,
            weighted.start,
            joining,
            weighted.jumps,
            integrals,
            readings,
            weighted.smoothness,
        )

    def times(self, step: np.ndarray) -> np.ndarray:
        several, grid = step.shape[:-3], self.points.grid
        found = np.zeros((*several, len(self.residual)))
        interior, *others = self.split(found)
        for equation, index, field, slope in self._slopes:
            interior[..., equation, :, :] += slope * (step[..., field, :] @ grid.units(index))
        interior[:] = grid.lifted(interior)
        for each, part in zip(self.blocks, others, strict=True):
            if each.count:
                part[:] = each.times(step.reshape(*several, *each.shape))
        return found

    def transposed_times(self, vector: np.ndarray) -> np.ndarray:
        (interior, *others), grid = self.split(vector), self.points.grid
        found, interior = np.zeros((*vector.shape[:-1], *self.points.shape)), grid.lifted(interior)
        for each, part in zip(self.blocks, others, strict=True):
            if each.count:
                found += each.transposed_times(part).reshape(found.shape)
        for equation, index, field, slope in self._slopes:
            found[..., field, :] += (slope * interior[..., equation, :, :]) @ grid.units(index).T
        return found

    @property
    def tail(self) -> np.ndarray:
        network = self.points.network
        return self.weights * (network.degrees.sum(axis=1) > network.degree - TAIL)

    @property
    def ripple(self) -> float:
        """The root mean square of the tail, beside the fields.

        That of a cut cell is left out, since its lower units may cancel it.
        """
        return float(self.norm_of(self.tail * self.points.grid.kept.all(axis=1)[:, None, None]))

    def norm_of(self, change: np.ndarray) -> np.ndarray:
        """Of a change of the weights: what it does to the fields inside, beside their sizes."""
        grid = self.points.grid
        values = grid.values(change / self.weighted.scaling.sizes[..., None])
        return np.sqrt(np.sum(values**2 * grid.volumes, axis=(-3, -2, -1)) / grid.volumes.sum())

    @cached_property
    def of_tail(self) -> np.ndarray:
        return self.times(self.tail)

    @property
    def defect(self) -> float:
        """At least the part of the residual that the units are too few to remove."""
        squares = (self.by_cell(each).sum(axis=0) for each in (self.residual, self.of_tail))
        return float(np.minimum(*squares).sum() ** 0.5)

    def by_cell(self, vector: np.ndarray) -> np.ndarray:
        """(kinds of rows, cells): sums of squares, up to the jumps."""
        interior, *others = self.split(vector**2)
        parts = zip(self.blocks[:4], others, strict=False)
        return np.array([interior.sum(axis=(0, 2)), *(each.by_cell(part) for each, part in parts)])

    @cached_property
    def sharing(self) -> Sharing:
        return Sharing.of(*self.weighted.flat)

    @cached_property
    def grams(self) -> dict[int, np.ndarray]:
        """Lower triangles: for each cell of this process, of the stated rows in it alone."""
        cells, others = self.sharing.own_cells, self.blocks[:2]
        interior = Grams(self.points.grid, self._slopes, self.points.shape[1], cells)

        def gram(cell: int) -> np.ndarray:
            found = interior.of(cell)
            for each in others:
                lapack.add_square(found, 1.0, each.matrix[each.spans[cell]].T)
            return found

        return dict(zip(cells, on_all_cores(gram, cells), strict=True))

    def factorised(self, degree: int | None = None, stated_only: bool = False) -> Inverse:
        """For the units up to a degree, or all. The others are left as they are.

        With three coordinates the factors are most of the work, and float32 halves it. They only
        precondition, so no digit is lost. The units of a cut cell are too nearly dependent for it.
        """
        network, (_, _, joining, jumps, *_) = self.points.network, self.blocks
        degree = degree or network.degree
        count = int(np.sum(network.degrees.sum(axis=1) <= degree))
        chosen = np.flatnonzero(np.indices(self.points.shape[1:])[1] < count)
        columns = slice(None) if degree == network.degree else chosen
        rows = np.arange(len(self.residual)) < (self.stated.stop if stated_only else np.inf)
        (heeded := self.split(rows).jumps)[:] = self.weighted.jump_degrees <= degree
        kept = heeded[jumps.rows]
        scales = np.repeat(self.weighted.scaling.sizes, count, axis=1)

        def legs_of(cell: int) -> Legs:
            first, second = joining.spans[cell], jumps.spans[cell]
            second = second.start + kept[second].nonzero()[0]
            matrix = np.vstack([joining.matrix[first], jumps.matrix[second]])[:, columns]
            numbers = np.append(joining.rows[first], joining.count + jumps.rows[second])
            signs = np.append(joining.signs[first], jumps.signs[second])
            return Legs(numbers, signs[:, None] * scales[cell] * matrix)

        grams, (integrals, anchors) = self.grams, self._anchored_integrals()
        optional = () if stated_only else self.blocks[5:]

        def gram_of(cell: int) -> np.ndarray:
            gram = grams[cell]
            for own in *(each.matrix[each.spans[cell]] for each in optional), anchors[:, cell]:
                gram = gram + own.T @ own if own.any() else gram
            return scales[cell, :, None] * gram[columns][:, columns] * scales[cell]

        tree = EliminationTree(
            np.append(joining.rows, joining.count + jumps.rows[kept]),
            np.append(joining.cells, jumps.cells[kept]),
            self.points.mesh.forks,
            self.sharing,
        )

        def inverse_in(dtype: type) -> Inverse:
            factors = Dissection(tree, scales.shape[1], gram_of, legs_of, dtype)
            return Inverse(factors, scales, columns, rows, integrals, anchors)

        is_solid = len(self.points.mesh.low) == 3 and not self.points.statement.problem.fits
        if is_solid and self.points.grid.is_whole:
            if self._is_inverted_by(single := inverse_in(np.float32), count):
                return single
            del single
        return inverse_in(np.float64)

    def _anchored_integrals(self) -> tuple[np.ndarray, np.ndarray]:
        """Their rows (integrals, cells, weights), and the largest part of each in one cell."""
        sums = self.blocks[4]
        integrals = sums.transposed_times(np.eye(sums.count))
        cells = np.linalg.norm(integrals, axis=2).argmax(axis=1)
        return integrals, integrals * (cells[:, None] == np.arange(sums.shape[0]))[..., None]

    def _is_inverted_by(self, inverse: Inverse, units: int) -> bool:
        """Whether iterative refinement with it shrinks the error that it handles worst."""
        sizes, norms = self.weighted.scaling.sizes[..., None], []
        error = np.random.default_rng(0).normal(size=self.points.shape) * sizes
        error[..., units:] = 0
        for _ in range(2):
            error -= inverse(self.transposed_times(inverse.rows * self.times(error)))
            norms.append(np.linalg.norm(error / sizes))
        return bool(norms[1] < CONTRACTION * norms[0])

    @cached_property
    def _slopes(self) -> list[Slope]:
        """Those of the equation that are not zero: weighted, and by the jet in a frame."""
        slopes, indices = (
            self.weighted.interior(self.terms[0].slopes),
            self.points.statement.equation.indices,
        )
        halves = self.points.mesh.halves
        return [
            Slope(e, indices[i], f, slopes[e, i, f] / stretch(halves, indices[i])[:, None])
            for e, i, f in np.argwhere(slopes.any(axis=(3, 4))).tolist()
        ]

    def _parts(self, kind: Kind) -> Iterator[Part]:
        count = 0
        for placed, found, weights, units in self.placed(kind):
            for side, sign in enumerate((1, -1)[: placed.term.sides]):
                rows, cells, entries = placed.pieces(entries_of(found, units, side), side)
                yield Part(count + rows, cells, slice(None), entries * weights[:, None], sign)
            count += rows.max() + 1


def entries_of(found: Linearised, units: np.ndarray, side: int) -> np.ndarray:
    """(residuals, points, weights of a cell): the slopes of a placed term."""
    entries = np.einsum("rifp,ipu->rpfu", found.slopes[:, side], units[side])
    return entries.reshape(*found.values.shape, -1)
