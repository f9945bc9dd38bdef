"""Gauss's points on a face, as dense everywhere as the boxes that it passes through are small."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from jaxpinn.geometry.places import STEP, Face

STRIDES = 4  # along a panel, by which its length is measured
SHORTEST = 2.0**-46  # of a face; coordinates are rounded there

# (coordinates, points) -> the sides of the box at each
Sides = Callable[[np.ndarray], np.ndarray]


class Nodes(NamedTuple):
    coords: np.ndarray  # (coordinates, points)
    normals: np.ndarray
    local: np.ndarray  # each one's weight, such that a whole side of its box sums to one
    shares: np.ndarray  # its weight in a mean over the face

    def taken(self, chosen: np.ndarray) -> "Nodes":
        return Nodes(*(array[..., chosen] for array in self))


def concatenated[Arrays: tuple](parts: Sequence[Arrays]) -> Arrays:
    """Named tuples of arrays, joined along their last axis."""
    return type(parts[0])(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


@cache
def gauss_grid(dimensions: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points (dimensions, count ** dimensions) of the unit cube, and weights that sum to one."""
    z, weights = legendre.leggauss(count)
    places = np.indices((count,) * dimensions).reshape(dimensions, count**dimensions)
    return (z[places] + 1) / 2, np.prod(weights[places] / 2, axis=0)


def nudged(face: Face, coords: np.ndarray, normals: np.ndarray, sign: float = -1) -> np.ndarray:
    """Points just off a surface, so that it is clear which side they are on."""
    return coords + sign * STEP / 1000 * face.domain.size * normals


def nodes_on(
    face: Face,
    low: np.ndarray,
    high: np.ndarray,
    sides: Sides,
    count: int,
    breaks: Sequence[np.ndarray] = (),
) -> Nodes:
    """Within [low, high]. The face is halved into panels, with `count` points along each axis.

    A panel that passes the end of a span is cut there. On a plane, they first part at a tree's
    `breaks`, as its leaves do.
    """
    free, limits = face.free, _limits(face, low, high)
    face = replace(face, spans={a: s for a, s in face.spans.items() if a not in face.stretched})
    longest = 0.5 if face.patches else 1.001  # only a plane's panels end where the boxes do

    def place(panels: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, ...]:
        unit = np.full((len(low), len(panels), within.shape[1]), 0.5)
        unit[free] = (panels[:, 0, :, None] + panels[:, 1, :, None] * within).swapaxes(0, 1)
        return face.place(unit.reshape(len(low), -1), low, high)

    def lengths_along(panels: np.ndarray, number: int) -> np.ndarray:
        """Through their middles and near their edges, in sides of the boxes that they pass."""
        within = np.tile([1e-3, 0.5, 1 - 1e-3], (len(free), STRIDES + 1, 1)).swapaxes(1, 2)
        within[number] = np.linspace(1e-6, 1 - 1e-6, STRIDES + 1)
        coords, normals, _ = place(panels, within.reshape(len(free), -1))
        shape = len(low), len(panels), -1, STRIDES + 1
        least = sides(nudged(face, coords, normals)).reshape(shape).min(axis=3)
        return (np.abs(np.diff(coords.reshape(shape))).sum(axis=3) / least).max(axis=(0, 2))

    cuts = [np.r_[0, breaks[axis] if breaks and not face.patches else [], 1] for axis in free]
    pieces = list(itertools.product(*(zip(z[:-1], np.diff(z), strict=True) for z in cuts)))
    panels = np.reshape(pieces, (len(pieces), len(free), 2)).swapaxes(1, 2)  # starts and widths
    done = []
    while len(panels):
        lengths = np.array([lengths_along(panels, n) for n in range(len(free))])
        lengths = lengths.reshape(len(free), len(panels)).T
        in_time = [axis == face.domain.time for axis in free]
        is_long = (lengths > np.where(in_time, 1.001, longest)) & (panels[:, 1] > SHORTEST)
        goes_on = is_long.any(axis=1)
        done.append((panels[~goes_on], lengths[~goes_on].prod(axis=1)))
        panels, is_long = panels[goes_on], is_long[goes_on]
        for number in range(len(free)):
            cut = is_long[:, number]
            panels[cut, 1, number] /= 2
            halves = panels[cut]
            halves[:, 0, number] += halves[:, 1, number]
            panels, is_long = np.concatenate([panels, halves]), np.vstack([is_long, is_long[cut]])
    panels, measures = map(np.concatenate, zip(*done, strict=True))
    starts, ends = (np.clip(z, *limits) for z in (panels[:, 0], panels.sum(axis=1)))
    left = np.prod((ends - starts) / panels[:, 1], axis=1)
    panels, measures = np.stack([starts, ends - starts], 1)[left > 0], (measures * left)[left > 0]
    within, weights = gauss_grid(len(free), count)
    coords, normals, kept = place(panels, within)
    local, shares = (np.outer(m, weights).ravel() for m in (measures, panels[:, 1].prod(axis=1)))
    return Nodes(coords, normals, local, shares / (shares @ kept or 1)).taken(kept)


def _limits(face: Face, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """(2, free axes): the ends of the spans, where the box is the unit cube."""
    ends = np.array([low, high])
    for axis, span in face.stretched.items():
        ends[:, axis] = span
    return ((ends - low) / (high - low))[:, face.free]
