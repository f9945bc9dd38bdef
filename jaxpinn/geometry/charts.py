"""A face as a map of the unit cube, and iterated rules on boxes of that cube."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from jaxpinn.geometry.breaks import breaks
from jaxpinn.geometry.panels import gauss_grid
from jaxpinn.geometry.places import Face
from jaxpinn.geometry.quadrature import Rule
from jaxpinn.geometry.regions import Regions
from jaxpinn.geometry.shapes import Ball, Box

NODES = {1: 12, 2: 10, 3: 10, 4: 6}  # along each axis of a box, by the number of axes
ARCS = {1: 64, 2: 4}  # that a curve or a surface is cut into along each axis, to find trimmed parts
INSET = 1e-5  # of an interval; keeps its end points in its cell, and clear of a trim's rounding
ROUNDING = 1e-14  # by which a break at the end of a box may miss it
CHUNK = 2**9  # boxes whose breaks are held at once


class Chart:
    """A face, for the integral along the coordinates `over`. Its `axes` are those of the cube.

    The *straight* axes each map onto one coordinate, and the *curved* ones onto a patch.
    """

    def __init__(self, face: Face, over: Sequence[int], regions: Regions) -> None:
        self.domain = domain = face.domain
        if not face.has_normal and len(over) in NODES:  # a solid is cut out of its bounds
            face = replace(face, patches=())
        self.face, self._untrimmed = face, replace(face, trim=None)
        bent = [patch for patch in face.patches if not isinstance(patch.shape, Box)]
        self.curved = [axis for patch in bent for axis in face.axes(patch)[: patch.dimension]]
        self.straight = [axis for axis in face.free if axis in over and axis not in self.curved]
        self.axes = [*self.curved, *self.straight]
        self.origin = self.coords(np.zeros((len(domain.names), 1)))[:, 0]
        steps = self.coords(np.eye(len(domain.names))) - self.origin[:, None]
        self.targets, self.lengths = np.abs(steps).argmax(axis=0), steps.sum(axis=0)
        self.measure = np.prod([*self.lengths[self.straight], *(patch.measure for patch in bent)])
        arcs = np.linspace(0, 1, ARCS.get(len(self.curved), 1) + 1)
        self._arcs = np.concatenate([arcs, *(patch.kinks for patch in bent)])
        outlines = [*regions.shapes.values(), *[domain] * (not domain.is_box)]
        self._shapes = list(dict.fromkeys(p.shape for each in outlines for p in each.surface()))

    def coords(self, unit: np.ndarray) -> np.ndarray:
        return self._untrimmed.place(unit, self.domain.low, self.domain.high)[0]

    def rule_at(self, unit: np.ndarray, shares: np.ndarray) -> tuple[Rule, np.ndarray]:
        """For points of the cube with their shares of it, and which of them are on the face."""
        coords, normals, kept = self.face.place(unit, self.domain.low, self.domain.high)
        return Rule(coords[:, kept], normals[:, kept], self.measure * shares[kept]), kept

    def rule(
        self, low: np.ndarray, high: np.ndarray, closed: int | None = None
    ) -> tuple[Rule, np.ndarray]:
        """Gauss's rule on boxes (coordinates, boxes) of the cube, and the box of each node.

        Along the `closed` axis it is Lobatto's, whose end points show any step. One axis after
        another is split at the breaks of the shapes, so that no interval crosses a boundary.
        """
        boxes, shares = np.arange(low.shape[1]), np.ones(low.shape[1])
        for axis in self.axes:
            *intervals, is_round = self._intervals(axis, low, high)
            rows, starts, widths = (np.append(each, each[is_round]) for each in intervals)
            kinds = np.append(is_round, np.full(is_round.sum(), 2))
            nodes, weights = _rules(NODES[len(self.axes)], axis == closed)[:, kinds]
            rows = np.repeat(rows, nodes.shape[1])
            low, high, boxes = low[:, rows], high[:, rows], boxes[rows]
            low[axis] = high[axis] = (starts[:, None] + widths[:, None] * nodes).ravel()
            shares = shares[rows] * (widths[:, None] * weights).ravel()
        rule, kept = self.rule_at(low, shares)
        return rule, boxes[kept]

    def _intervals(self, axis: int, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each one's box, start and width, and whether it may end as a square root does."""
        count = low.shape[1]
        rows, ends = [np.arange(count)] * 2, [low[axis], high[axis]]
        is_round = np.zeros(count, bool)
        for start in range(0, count if self._shapes or axis in self.curved else 0, CHUNK):
            part = slice(start, start + CHUNK)
            for found, of_ball in self._breaks(axis, low[:, part], high[:, part]):
                clipped = found.clip(low[axis, part], high[axis, part])
                is_within = np.abs(clipped - found) < ROUNDING
                rows.append(start + np.nonzero(is_within)[1])
                ends.append(clipped[is_within])
                is_round[rows[-1]] |= of_ball
        row, end = np.concatenate(rows), np.concatenate(ends)
        order = np.lexsort([end, row])
        row, end = row[order], end[order]
        firsts = np.flatnonzero((np.diff(row) == 0) & (np.diff(end) > 0))
        return row[firsts], end[firsts], np.diff(end)[firsts], is_round[row[firsts]]

    def _breaks(
        self, axis: int, low: np.ndarray, high: np.ndarray
    ) -> list[tuple[np.ndarray, bool]]:
        """In the cube, (candidates, boxes) for each shape, and whether they may be square roots."""
        if axis in self.curved:  # after the first, they run from one pole to the other
            return [(np.tile(self._arcs[:, None], low.shape[1]), axis != self.curved[0])]
        target, box = int(self.targets[axis]), (self.coords(low), self.coords(high))
        return [
            (
                (breaks(shape, self.domain.names, target, *box) - self.origin[target])
                / self.lengths[axis],
                isinstance(shape, Ball) and axis != self.axes[-1],
            )
            for shape in self._shapes
        ]


@cache
def _rules(count: int, closed: bool) -> np.ndarray:
    """(2, 3, nodes): nodes and weights on [0, 1], and on each half if it ends as a root does.

    Lobatto's rule has one more node, and so the same degree as Gauss's.
    """
    (nodes,), weights = gauss_grid(1, count)
    if closed:
        inner = legendre.Legendre.basis(count).deriv().roots().real
        nodes = np.r_[INSET, (inner + 1) / 2, 1 - INSET]
        weights = np.linalg.solve(legendre.legvander(2 * nodes - 1, count).T, np.eye(count + 1)[0])
    angles = np.pi / 4 * (nodes + np.c_[[0, 1]])
    eased = np.sin(angles) ** 2, weights * np.pi / 4 * np.sin(2 * angles)
    return np.array([[nodes, *eased[0]], [weights, *eased[1]]])
