"""A function on a partition: all that evaluating an answer needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxpinn.models.model import Frame, Size


class Counts(NamedTuple):
    weights: int  # at one time, at most
    slabs: int  # spans of time that were fitted by least squares
    cells: int  # in space, at most


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A frame and the weights of a network for each cell, in the order of time."""

    constants: dict[str, float]
    size: Size
    frames: list[Frame]
    params: list[np.ndarray]

    @property
    def high(self) -> np.ndarray:
        return self.frames[-1].high

    @property
    def counts(self) -> Counts:
        slabs = sum(frame.anchor is not None for frame in self.frames)
        return Counts(self.params[0].size, slabs, 1)

    def owners(self, coords: np.ndarray, time: int | None) -> np.ndarray:
        """The number of the cell that holds each of `coords` (coordinates, points)."""
        return spans_at([frame.high for frame in self.frames], coords, time)


def spans_at(highs: Sequence[np.ndarray], coords: np.ndarray, time: int | None) -> np.ndarray:
    """The number of each point's span of time, given the highest corner of each span."""
    if len(highs) == 1:
        return np.zeros(coords.shape[1], int)
    return np.searchsorted([high[time] for high in highs[:-1]], coords[time])


def groups(owners: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each number among the owners, with the places where it stands."""
    counts = np.bincount(owners)
    order = np.argsort(owners.astype(np.min_scalar_type(len(counts))), stable=True)  # by radix
    ends = np.cumsum(counts)
    return ((int(n), order[ends[n] - counts[n] : ends[n]]) for n in np.flatnonzero(counts))
