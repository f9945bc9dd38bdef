"""A box of a domain, cut into cells: one for each region in each leaf of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxpinn.geometry.domain import SHAPE_SLACK
from jaxpinn.geometry.panels import nodes_on, nudged
from jaxpinn.geometry.places import Face
from jaxpinn.geometry.regions import Regions
from jaxpinn.geometry.tree import Tree

PROBES = {1: 64, 2: 16, 3: 8}  # along each axis of space, that look for a cell's part of a leaf
SHRINKINGS = 4  # of a frame, each by up to the probes' number; a thinner sliver joins a neighbour
LEAST_FILL, FINEST_FILLED = 1 / 8, 2.0**-7  # a leaf is halved, down to that, until a cell fills it
CHUNK = 2**10


@dataclass(frozen=True, eq=False)
class Mesh:
    """A cell's *frame* is the box that just holds it. Cells are in the order of their leaves."""

    low: np.ndarray
    high: np.ndarray
    tree: Tree
    leaves: np.ndarray  # by cell, as is the next
    regions: np.ndarray
    frames: np.ndarray  # (cells, 2, coordinates): each one's centre and half-sides

    def __len__(self) -> int:
        return len(self.leaves)

    @property
    def halves(self) -> np.ndarray:
        return self.frames[:, 1]

    @cached_property
    def table(self) -> np.ndarray:
        """(leaves, regions): the cell there, or −1."""
        table = np.full((len(self.tree.sides), self.regions.max() + 1), -1)
        table[self.leaves, self.regions] = np.arange(len(self))
        return table

    def covers(self, other: "Mesh") -> bool:
        return bool((self.low <= other.low).all() and (self.high >= other.high).all())

    def local(self, cells: np.ndarray, coords: np.ndarray) -> np.ndarray:
        """Coordinates in which each point's frame is [−1, 1]."""
        return (coords - self.frames[cells, 0].T) / self.halves[cells].T

    def placed(self, unit: np.ndarray) -> np.ndarray:
        """(coordinates, cells, points): some points of the unit cube, in every frame."""
        return self.frames[:, 0].T[..., None] + self.halves.T[..., None] * (2 * unit[:, None] - 1)

    def leaves_at(self, coords: np.ndarray) -> np.ndarray:
        return self.tree.leaves_at((coords - self.low[:, None]) / (self.high - self.low)[:, None])

    def owners(self, shapes: Regions, coords: np.ndarray) -> np.ndarray:
        """The cell of each point or, beside a boundary, the nearest in its region."""
        regions, domain = shapes.owners(coords), shapes.domain
        cells = self.table[self.leaves_at(coords), regions]
        if domain.is_box and not shapes:
            return cells
        is_beyond = (np.abs(self.local(cells, coords)) > 1.001).any(axis=0)
        stray = np.flatnonzero((cells < 0) | is_beyond)
        stray = stray[domain.levels(coords[:, stray]) < 2 * SHAPE_SLACK * domain.size]
        for start in range(0, len(stray), CHUNK):
            part = stray[start : start + CHUNK]
            beyond = np.abs(coords.T[part, None] - self.frames[:, 0]) - self.halves
            beyond = np.where(regions[part, None] == self.regions, beyond.max(axis=2), np.inf)
            cells[part] = beyond.argmin(axis=1)
        return cells.clip(0)

    def neighbours(self, axis: int, periodic: bool) -> np.ndarray:
        """(pairs, 2): cells of one region whose leaves share a face across an axis."""
        pairs = self.table[self.tree.neighbours(axis, periodic)].swapaxes(1, 2).reshape(-1, 2)
        return pairs[(pairs >= 0).all(axis=1)]

    @property
    def forks(self) -> np.ndarray:
        """By cell, how deep in the tree it parts from the one before."""
        forks = np.append(self.tree.layout.forks, len(self.tree.splits))
        spans = zip(np.append(0, self.leaves[:-1]) + 1, self.leaves + 1, strict=True)
        return np.array([forks[start:end].min(initial=forks[-1]) for start, end in spans])


def within(shapes: Regions, regions: np.ndarray, coords: np.ndarray) -> np.ndarray:
    """Which of `coords` (coordinates, cells, points) are inside, and in their cell's region."""
    flat = coords.reshape(len(coords), -1)
    if shapes.domain.is_box and not shapes:
        return np.ones(coords.shape[1:], bool)
    owners = np.where(shapes.domain.levels(flat) < 0, shapes.owners(flat), -1)
    return owners.reshape(coords.shape[1:]) == regions[:, None]


def mesh_of(
    shapes: Regions, surfaces: Sequence[Face], tree: Tree, low: np.ndarray, high: np.ndarray
) -> Mesh:
    """The `surfaces` are the boundary and the interfaces, unless the domain is one plain box."""
    while True:
        corners = (low + (high - low) * z for z in (tree.layout.low, tree.layout.high))
        leaves, regions = np.nonzero(shapes.reach(*corners))
        frames = np.stack([(tree.layout.low + tree.layout.high) / 2, tree.sides / 2], axis=1)
        frames = (frames * (high - low) + [low, 0 * low])[leaves]
        whole = Mesh(low, high, tree, leaves, regions, frames)
        if not surfaces:
            return whole
        frames, fill = _shrunk(shapes, surfaces, whole)
        halved = np.zeros(tree.sides.shape, bool)
        halved[np.ix_(leaves[(fill > 0) & (fill < LEAST_FILL)], shapes.domain.space)] = True
        if not (halved := halved & (tree.sides > FINEST_FILLED)).any():
            return Mesh(low, high, tree, leaves[fill > 0], regions[fill > 0], frames[fill > 0])
        tree = tree.changed(halved)


def _shrunk(shapes: Regions, surfaces: Sequence[Face], mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Frames that hold the cells tightly, and the share of each that its cell fills."""
    space, count = list(shapes.domain.space), PROBES[len(shapes.domain.space)]
    low, high = np.full((2, len(mesh), len(mesh.low)), [[[np.inf]], [[-np.inf]]])

    def sides(coords: np.ndarray) -> np.ndarray:
        return (mesh.tree.sides * (mesh.high - mesh.low))[mesh.leaves_at(coords)].T

    for face in surfaces:  # their points find the slivers that the probes miss
        nodes = nodes_on(face, mesh.low, mesh.high, sides, count // 2)
        coords = np.hstack([nudged(face, *nodes[:2], sign) for sign in (-1, 1)])
        coords = coords[:, shapes.domain.levels(coords) < 0]
        cells = mesh.owners(shapes, coords)
        np.minimum.at(low, cells, coords.T)
        np.maximum.at(high, cells, coords.T)

    unit = np.full((len(mesh.low), count ** len(space)), 0.5)
    unit[space] = (np.indices((count,) * len(space)).reshape(len(space), -1) + 0.5) / count
    frames, fill, cells = mesh.frames.copy(), np.zeros(len(mesh)), np.arange(len(mesh))
    for _ in range(SHRINKINGS):
        centres, halves = frames[cells, 0], frames[cells, 1]
        coords = centres.T[..., None] + halves.T[..., None] * (2 * unit[:, None] - 1)
        kept = within(shapes, mesh.regions[cells], coords)
        fill[cells] = kept.mean(axis=1)
        least = np.minimum(low[cells], coords.min(axis=2, where=kept, initial=np.inf).T)
        most = np.maximum(high[cells], coords.max(axis=2, where=kept, initial=-np.inf).T)
        least = np.maximum(least - 2 * halves / count, centres - halves)
        most = np.minimum(most + 2 * halves / count, centres + halves)
        spans = ((most - least) / halves / 2)[:, space].min(axis=1)
        cells, least, most = (a[(spans > 0) & (spans < 0.9)] for a in (cells, least, most))
        tight = np.stack([most + least, most - least], axis=1) / 2
        frames[np.ix_(cells, [0, 1], space)] = tight[..., space]
    return frames, fill
