"""Linearised cells, or slabs: where the trained network's tangent is worth fitting anew.

Training has shaped the network to the solution, so its derivatives by the weights are a basis that
suits it. Fitting them in each slab multiplies the unknowns, at a cost that is only linear.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxpinn.adaptivity.widening import Sizing
from jaxpinn.collocation.scattering import NEIGHBOURS, batch_points
from jaxpinn.linalg.normal_equations import jacobian_entries
from jaxpinn.loss.cutting import over, span
from jaxpinn.loss.partition import Cell, Partition
from jaxpinn.loss.space import Space
from jaxpinn.methods import METHODS


class Pass(NamedTuple):
    first: int  # the cell at which it begins
    slabs: int  # that it may fit


@dataclass(frozen=True)
class Splitting:
    """Slabs are fitted in passes. Cut into k parts, a slab's residual η becomes η / k^`order`.

    Each further cut goes where that would be largest, which equidistributes the residual (de Boor).
    """

    order: float = 4.0  # about what Burgers' and KdV's slabs show
    growth: int = 3  # of their number in a pass, so that all earlier passes cost half of the last
    most: int = 96  # which bounds the size of a checkpoint
    share: float = 0.42  # of a time limit; at the end of it a second gains as much as in training

    def training_share(self, cut: bool) -> float:
        """A march keeps more, since one starved cell spoils all that follow."""
        return 1 - self.share / (1 + cut)

    def portions(self, cells: Sequence[Cell], slabs: int, floor: float) -> np.ndarray:
        """Into how many parts to cut each, for at most so many slabs; `floor` is round-off."""
        counts, residuals = np.ones(len(cells), int), np.array([cell.residual for cell in cells])
        residuals[residuals < floor] = 0
        for _ in range(slabs - len(cells)):
            expected = residuals / counts**self.order
            if expected.max() < floor / self.growth**self.order:  # it falls more slowly down there
                break
            counts[expected.argmax()] += 1
        return counts

    def plan(self, partition: Partition, affordable: int, floor: float) -> Pass | None:
        """The next pass over slabs or networks. If no other could follow it, it takes all time.

        A slab starts from the one before, so a pass fits all that follow the first that it cuts.
        """
        cells, networks = partition.cells, len(partition.networks.cells)
        most = max(self.most, self.growth * networks)
        if not partition.trained:  # a first pass only shows where the trouble is
            wanted = max(networks, min(affordable // self.growth, self.growth + 1))
            slabs = wanted if affordable > 2 * wanted else most
            return Pass(0, slabs) if affordable >= networks else None
        wanted = self.growth * len(cells)
        wanted = min(wanted if affordable >= self.growth * wanted else most, most)
        kept = max(len(cells) + 1 - affordable, 0)
        if kept > np.argmax([cell.residual for cell in cells]):
            return None
        is_cut = self.portions(cells[kept:], min(wanted - kept, affordable), floor) > 1
        first = kept + int(is_cut.argmax())
        return Pass(first, wanted - first) if is_cut.any() else None

    def split(self, space: Space, partition: Partition, slabs: int, floor: float) -> Partition:
        """Cut the next slab from the active cell, if so many are to cover it and those after it.

        Points gather where a fit is worst, so equal shares of them make the shortest slabs there.
        """
        cell, later = partition.cell, partition.cells[partition.active :]
        if not can_split(space) or (parts := self.portions(later, slabs, floor)[0]) == 1:
            return partition
        (start, end), times = span(space, cell), cell.interior[space.time]
        cut = float(np.quantile([start, *times[(start < times) & (times < end)], end], 1 / parts))

        def piece(low: float, high: float, share: float) -> Cell:
            residual = cell.residual * share**self.order
            return over(space, cell, low, high, zoom=True).but(residual=residual)

        return partition.with_cell(piece(start, cut, 1 / parts), piece(cut, end, 1 - 1 / parts))


def can_split(space: Space) -> bool:
    """Only the built-in network can be zoomed to a part of its cell."""
    return bool(space.setup.formulation.carried) and space.model.carries_jets


def linearisation(space: Space) -> Space | None:
    """The space of slabs, if they suit. So flexible a fit would follow the noise of any data."""
    recipe, setup, weights = space.recipe, space.setup, space.model.size
    rows = batch_points(space) * len(setup.interior.names) + weights
    rows += recipe.condition_points * len(space.problem.condition_terms)
    suits = (
        recipe.adaptive
        and recipe.optimiser == "gauss_newton"
        and METHODS[recipe.method].refinement is not None
        and space.point_count > NEIGHBOURS
        and not setup.fits
        and weights <= Sizing().factor * Sizing().most
        and rows * weights <= jacobian_entries(space.model.dtype)
    )
    return setup.space(space.size, space.cut or can_split(space), True) if suits else None
