"""The partition of the domain into cells, each with a network and collocation points of its own."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jaxpinn.models.model import Frame, Size
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.pde.supports import Points


@dataclass(frozen=True, eq=False)
class Cell:
    """A box of the domain. It is *linearised* if its frame has an anchor."""

    frame: Frame
    params: np.ndarray
    constants: dict[str, float]
    points: tuple[Points, ...] = ()  # by term; the interior ones are first
    weights: tuple[np.ndarray, ...] = ()  # by term, a factor for each of its residuals
    damping: float = 1e-2  # Marquardt's usual start
    replaced: int = 0  # the place of the oldest interior point
    loss: float = math.inf
    residual: float = math.inf  # the equation's scaled RMS residual on fresh points
    mean_residual: float = math.nan  # its mean size there, unscaled, as the paper takes it
    trend: tuple[float, ...] = ()  # `residual` after each round of training
    adjoint: np.ndarray | None = None  # rows of coordinates, then the loss's weight near there

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def afresh(self, params: np.ndarray) -> "Cell":
        """With these weights, and no points or record of training."""
        return Cell(self.frame, params, self.constants)

    def with_interior(self, interior: Points) -> Self:
        return self.but(points=(interior, *self.points[1:]))

    @property
    def interior(self) -> np.ndarray:
        """The interior points (coordinates, count), without the buffer's padding."""
        return self.points[0].coords[:, 0, self.points[0].weight > 0]

    @property
    def linearised(self) -> Self:
        """The same function, as its own tangent."""
        is_anchored = self.frame.anchor is not None
        return self if is_anchored else self.but(frame=self.frame._replace(anchor=self.params))

    @property
    def sides(self) -> np.ndarray:
        return self.frame.high - self.frame.low


@dataclass(frozen=True, eq=False)
class Partition:
    """Cells in the order of time. Each starts from the one before, so they are solved in turn."""

    size: Size  # of every cell's network
    cells: tuple[Cell, ...]
    active: int = 0  # the cell that is being solved
    cut: bool = False  # whether time is cut, so that the loss has a term for a cell's start
    trained: "Partition | None" = None  # what it was made from, if it is linearised

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def __str__(self) -> str:
        return f"at cell {self.active + 1} of {len(self.cells)}, residual {self.cell.residual:.1e}"

    def with_cell(self, *cells: Cell) -> Self:
        """With these in place of the active cell."""
        return self.but(cells=(*self.cells[: self.active], *cells, *self.cells[self.active + 1 :]))

    @property
    def cell(self) -> Cell:
        return self.cells[self.active]

    @property
    def upwind(self) -> Cell:
        """The cell before the active one; the first stands in for its own."""
        return self.cells[max(self.active - 1, 0)]

    @property
    def at_last(self) -> bool:
        return self.active == len(self.cells) - 1

    @property
    def networks(self) -> "Partition":
        return self.trained or self

    @property
    def residual(self) -> float:
        """Of the worst cell."""
        return max(cell.residual for cell in self.cells)

    def reaches(self, high: np.ndarray) -> bool:
        return bool((self.cells[-1].frame.high >= high).all())

    def snapshot(self) -> Snapshot:
        frames, params = [c.frame for c in self.cells], [c.params for c in self.cells]
        return Snapshot(self.cell.constants, self.size, frames, params)
