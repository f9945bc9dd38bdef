"""A function on a partition: all that evaluating an answer needs."""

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
        if len(self.frames) == 1:
            return np.zeros(coords.shape[1], np.int16)
        ends = [frame.high[time] for frame in self.frames[:-1]]
        return np.searchsorted(ends, coords[time]).astype(np.int16)
