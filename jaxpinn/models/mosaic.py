"""A function made of a frozen network in each cell of one mesh, or of several in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.geometry import Regions
from jaxpinn.geometry.mesh import Mesh
from jaxpinn.models.features import FrozenNetwork
from jaxpinn.models.snapshot import Counts

CHUNK = 2**10  # points whose units are held at once


class Sheet(NamedTuple):
    """The function on one mesh."""

    mesh: Mesh
    degree: int
    weights: np.ndarray  # (cells, fields, units)
    unknowns: np.ndarray = np.zeros(0)  # the coefficients of all that is fitted

    @property
    def network(self) -> FrozenNetwork:
        return FrozenNetwork(len(self.mesh.low), self.degree, self.weights.shape[1])

    def jets(self, cells: np.ndarray, coords: np.ndarray, indices: Sequence[Index]) -> np.ndarray:
        """(indices, fields, points), with each point in the cell that is given."""
        found, network = np.empty((len(indices), self.weights.shape[1], len(cells))), self.network
        for start in range(0, len(cells), CHUNK):
            own = cells[part := slice(start, start + CHUNK)]
            x, halves = self.mesh.local(own, coords[:, part]), self.mesh.halves[own].T
            found[..., part] = list(network.jets(self.weights[own], x, halves, indices).values())
        return found

    def jets_at(self, shapes: Regions, coords: np.ndarray, indices: Sequence[Index]) -> np.ndarray:
        return self.jets(self.mesh.owners(shapes, coords), coords, indices)


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Sheets in the order of time."""

    constants: dict[str, float]
    sheets: tuple[Sheet, ...]

    @property
    def high(self) -> np.ndarray:
        return self.sheets[-1].mesh.high

    @cached_property
    def frames(self) -> np.ndarray:
        """Of the cells of all sheets."""
        return np.concatenate([sheet.mesh.frames for sheet in self.sheets])

    @property
    def counts(self) -> Counts:
        largest = max(self.sheets, key=lambda sheet: len(sheet.mesh))
        return Counts(largest.weights.size, len(self.sheets), len(largest.mesh))

    def owners(self, coords: np.ndarray, time: int | None) -> np.ndarray:
        """The number of the sheet that holds each of `coords` (coordinates, points)."""
        if len(self.sheets) == 1:
            return np.zeros(coords.shape[1], int)
        ends = np.array([sheet.mesh.high for sheet in self.sheets[:-1]])
        return np.searchsorted(ends[:, time], coords[time])
