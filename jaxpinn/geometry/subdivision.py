"""Cutting the unit cube into boxes that are small where a function jumps or has a narrow peak.

Random points miss such features. The width of the function's enclosure on a box does not, and
that width times the box's volume bounds what one point there can miss of the integral.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

BATCH, FEW_AXES = 128, 4  # boxes that are halved in a round, with up to so many dimensions
BLIND_ROUNDS, BROAD_ROUNDS, DEEP_ROUNDS = 7, 20, 120
TRIED_AXES = 4
STEEP = 0.01  # of the function's range; a box that spans more of it is followed down
NOTICEABLE = 1e-3  # of the integral of its size; the same for a box that could hide more
SQUARENESS = 0.05  # the power of its length by which a long side is preferred for halving

# (low, high), each (axes, boxes) -> the bounds of the function, each (values, boxes)
Enclosure = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Boxes(NamedTuple):
    low: np.ndarray  # (axes, boxes)
    high: np.ndarray
    least: np.ndarray  # (values, boxes): the function's bounds
    most: np.ndarray

    @property
    def sides(self) -> np.ndarray:
        return self.high - self.low

    @property
    def volumes(self) -> np.ndarray:
        return self.sides.prod(axis=0)

    @property
    def widths(self) -> np.ndarray:
        return (self.most - self.least).sum(axis=0)

    @property
    def range(self) -> float:
        """What the function surely spans. Loose bounds do not inflate it."""
        return float(np.sum((self.least.max(axis=1) - self.most.min(axis=1)).clip(0)))

    @property
    def are_telling(self) -> np.ndarray:
        """Which boxes are steep, or could hide a noticeable part of the integral."""
        integral = np.abs(np.clip(0, self.least, self.most)).sum(axis=0) @ self.volumes
        hidden = self.widths * self.volumes
        return (self.widths > STEEP * self.range) | (hidden > NOTICEABLE * integral)

    def points(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """At least `count` points, as many in each box and stratified there, with their volumes."""
        dimensions, boxes = self.low.shape
        each = math.ceil(count / boxes)
        strata = rng.permuted(np.tile(np.arange(each), (dimensions, boxes, 1)), axis=-1)
        shares = (strata + rng.random(strata.shape)) / each
        unit = self.low[..., None] + self.sides[..., None] * shares
        return unit.reshape(dimensions, -1), np.repeat(self.volumes / each, each)

    def take(self, chosen: np.ndarray) -> "Boxes":
        return Boxes(*(array[:, chosen] for array in self))


def batch(dimensions: int) -> int:
    """Bounding a box costs the square of the dimensions, and the faces grow with them too."""
    return int(np.clip(BATCH * (FEW_AXES / dimensions) ** 3, 2, BATCH))


def subdivide(enclosure: Enclosure, dimensions: int, axes: Sequence[int], finest: float) -> Boxes:
    """Boxes that tile the cube, cut along the given `axes` down to sides of `finest`.

    Blind rounds halve every box, and broad ones those that could hide most. A train of many pulses
    would exhaust those, so deep rounds follow the worst boxes alone, while they are telling.
    """
    boxes = _enclosed(enclosure, np.zeros((dimensions, 1)), np.ones((dimensions, 1)))
    first = 0
    for number in range(BROAD_ROUNDS + DEEP_ROUNDS):
        is_open = boxes.sides[list(axes)].min(axis=0) > finest
        if number >= BLIND_ROUNDS:
            is_open &= boxes.widths > 0 if number < BROAD_ROUNDS else boxes.are_telling
        candidates = first + np.flatnonzero(is_open[first:])
        hidden = (boxes.widths * boxes.volumes)[candidates]
        chosen = candidates[np.argsort(-hidden)[: batch(dimensions)]]
        if not len(chosen):
            break
        kept = boxes.take(np.delete(np.arange(len(is_open)), chosen))
        halves = _halved(enclosure, boxes.take(chosen), np.array(axes))
        boxes = Boxes(*map(np.hstack, zip(kept, halves, strict=True)))
        first = kept.low.shape[1] if number >= BROAD_ROUNDS else 0
    return boxes


def _halved(enclosure: Enclosure, boxes: Boxes, axes: np.ndarray) -> Boxes:
    """Each box along whichever side leaves the narrowest bounds.

    Of many sides, the longest are tried, and the shortest, across which a ridge would lie.
    """
    count = boxes.low.shape[1]
    by_length = axes[np.argsort(-boxes.sides[axes], axis=0, kind="stable")]
    tried = np.delete(by_length, np.s_[TRIED_AXES // 2 : -TRIED_AXES // 2], axis=0)
    low, high = (np.tile(ends, 2 * len(tried)) for ends in boxes[:2])  # by half, axis and box
    first = tried.ravel(), np.arange(tried.size)
    middle, lengths = (low + high)[first] / 2, (high - low)[first]
    high[first], low[first[0], first[1] + tried.size] = middle, middle
    halves = _enclosed(enclosure, low, high)
    scores = (halves.widths.reshape(2, -1).sum(axis=0) + 1e-300) * lengths**-SQUARENESS
    best = scores.reshape(-1, count).argmin(axis=0) * count + np.arange(count)
    return halves.take(np.concatenate([best, best + tried.size]))


def _enclosed(enclosure: Enclosure, low: np.ndarray, high: np.ndarray) -> Boxes:
    least, most = (
        np.nan_to_num(np.asarray(b, float)).clip(-1e100, 1e100) for b in enclosure(low, high)
    )
    return Boxes(low, high, least, np.maximum(least, most))
