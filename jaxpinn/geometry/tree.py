"""The unit cube, halved again and again along any of its axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

LEAF = -1


class Layout(NamedTuple):
    second: np.ndarray  # by node: where its second child stands; the first follows it
    cuts: np.ndarray  # by node: the coordinate at which it is halved
    low: np.ndarray  # (leaves, axes)
    high: np.ndarray
    forks: np.ndarray  # by leaf: the depth at which its path leaves that of the leaf before


def _middle(breaks: Sequence[np.ndarray], axis: int, low: float, high: float) -> float:
    """Of the breaks in an interval or, if it has none, of the interval."""
    if breaks and len(held := breaks[axis][(low < breaks[axis]) & (breaks[axis] < high)]):
        return float(held[len(held) // 2])
    return (low + high) / 2


@dataclass(frozen=True, eq=False)
class Tree:
    """A binary tree, given by the axis that halves each node, parents before their children."""

    splits: tuple[int, ...]
    dimensions: int
    breaks: tuple[np.ndarray, ...] = ()  # by axis: where a node is cut, in place of its middle

    @cached_property
    def layout(self) -> Layout:
        second, cuts = np.zeros(len(self.splits), int), np.zeros(len(self.splits))
        leaves, waiting, fork = [], [], 0
        low, high, depth = [0.0] * self.dimensions, [1.0] * self.dimensions, 0
        for node, axis in enumerate(self.splits):
            if axis != LEAF:
                cuts[node] = cut = _middle(self.breaks, axis, low[axis], high[axis])
                waiting.append((node, [*low[:axis], cut, *low[axis + 1 :]], high, depth + 1))
                high, depth = [*high[:axis], cut, *high[axis + 1 :]], depth + 1
                continue
            leaves.append((low, high, fork))
            if waiting:
                parent, low, high, depth = waiting.pop()
                second[parent], fork = node + 1, depth
        return Layout(second, cuts, *map(np.array, zip(*leaves, strict=True)))

    @property
    def sides(self) -> np.ndarray:
        return self.layout.high - self.layout.low

    def leaves_at(self, unit: np.ndarray) -> np.ndarray:
        """The number of the leaf that holds each of `unit` (axes, points)."""
        splits, (second, cuts, *_) = np.array(self.splits), self.layout
        nodes = np.zeros(unit.shape[1], int)
        moving = np.flatnonzero(splits[nodes] != LEAF)
        while len(moving):
            at = nodes[moving]
            at = np.where(unit[splits[at], moving] < cuts[at], at + 1, second[at])
            nodes[moving] = at
            moving = moving[splits[at] != LEAF]
        return (np.cumsum(splits == LEAF) - 1)[nodes]

    def neighbours(self, axis: int, periodic: bool) -> np.ndarray:
        """(pairs, 2): leaves that share a face across an axis, the lower one first."""
        low, high = self.layout.low, self.layout.high
        ends = high[:, axis] % 1 if periodic else high[:, axis]
        others = np.arange(self.dimensions) != axis
        pairs: list[np.ndarray] = [np.zeros((0, 2), int)]
        for plane in np.intersect1d(ends, low[:, axis]):
            below, above = np.flatnonzero(ends == plane), np.flatnonzero(low[:, axis] == plane)
            overlap = (low[below, None] < high[above]) & (low[above] < high[below, None])
            first, second = np.nonzero(overlap[..., others].all(axis=-1))
            pairs.append(np.stack([below[first], above[second]], axis=1))
        return np.concatenate(pairs)

    def twins(self) -> tuple[np.ndarray, np.ndarray]:
        """The first of each two leaves that have one parent, and the axis between them."""
        is_leaf = np.array(self.splits) == LEAF
        parents = np.flatnonzero(~is_leaf[:-2] & is_leaf[1:-1] & is_leaf[2:])
        return np.cumsum(is_leaf)[parents], np.array(self.splits)[parents]

    def changed(self, halved: np.ndarray, merged: np.ndarray | tuple = ()) -> Self:
        """With leaves `halved` (leaves, axes), and each of the `merged` joined with its twin."""
        splits, leaf, firsts, sides = list[int](), -1, set(merged), self.sides
        for axis in self.splits:
            leaf += axis == LEAF
            if axis != LEAF:
                splits.append(axis)
            elif leaf in firsts:
                splits[-1] = LEAF
            elif leaf - 1 not in firsts:
                subtree = [LEAF]
                for along in sorted(np.flatnonzero(halved[leaf]), key=sides[leaf].__getitem__):
                    subtree = [int(along), *subtree, *subtree]
                splits += subtree
        return replace(self, splits=tuple(splits))
