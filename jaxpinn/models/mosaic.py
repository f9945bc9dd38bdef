"""A function made of a frozen network in each cell of one mesh, or of several in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.geometry import Regions
from jaxpinn.geometry.mesh import Mesh
from jaxpinn.models.features import FrozenNetwork, stretch
from jaxpinn.models.snapshot import Counts, groups, spans_at

CHUNK = 2**10  # points whose units are held at once
TILE, TILES = 32, 128  # points of one cell that are evaluated together, and such tiles at once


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

    @cached_property
    def weights(self) -> np.ndarray:
        """The same."""
        return np.concatenate([sheet.weights for sheet in self.sheets])

    @property
    def counts(self) -> Counts:
        largest = max(self.sheets, key=lambda sheet: len(sheet.mesh))
        return Counts(largest.weights.size, len(self.sheets), len(largest.mesh))

    def owners(self, coords: np.ndarray, time: int | None) -> np.ndarray:
        """The number of the sheet that holds each of `coords` (coordinates, points)."""
        return spans_at([sheet.mesh.high for sheet in self.sheets], coords, time)

    def cells_at(self, shapes: Regions, coords: np.ndarray) -> np.ndarray:
        """The number of each point's cell, among those of all sheets."""
        cells = np.empty(coords.shape[1], int)
        firsts = np.cumsum([0, *(len(sheet.mesh) for sheet in self.sheets)])
        for number, own in groups(self.owners(coords, shapes.domain.time)):
            mesh = self.sheets[number].mesh
            cells[own] = firsts[number] + mesh.owners(shapes, coords.take(own, axis=1))
        return cells

    @np.errstate(all="ignore")  # far from a tiny cell, in a hole or at a time that was not reached
    def jets_at(self, shapes: Regions, coords: np.ndarray, indices: Sequence[Index]) -> np.ndarray:
        """(indices, fields, points)."""
        cells, slots = _tiled(self.cells_at(shapes, coords))
        centres, halves = self.frames[cells].transpose(1, 2, 0)
        padded = np.repeat(centres, TILE, axis=1)
        padded[:, slots] = coords
        x = (padded.reshape(*centres.shape, TILE) - centres[..., None]) / halves[..., None]
        network, cuts = self.sheets[0].network, range(TILES, len(cells), TILES)
        pairs = zip(np.split(cells, cuts), np.split(x, cuts, axis=1), strict=True)
        found = np.concat([network.on_tiles(self.weights[own], z, indices) for own, z in pairs], 2)
        for row, index in zip(found, indices, strict=True):
            row /= stretch(halves.T, index)[:, None]
        return found.reshape(*found.shape[:2], padded.shape[1]).take(slots, axis=2)


def _tiled(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tiles that each hold points of one cell: their cells, and each point's place in them all."""
    counts, slots = np.bincount(cells), np.empty_like(cells)
    gaps = -counts % TILE
    slots[np.argsort(cells)] = np.arange(len(cells)) + np.repeat(np.cumsum(gaps) - gaps, counts)
    return np.repeat(np.arange(len(counts)), (counts + gaps) // TILE), slots
