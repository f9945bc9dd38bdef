"""Cells between the points that a solution is written at, so that a viewer can draw contours."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from jaxpinn.geometry.domain import SHAPE_SLACK, Domain

SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]  # in the order of VTK
CORNERS: dict[int, Sequence[tuple[int, ...]]] = {
    1: [(0,), (1,)],
    2: SQUARE,
    3: [(*xy, z) for z in (0, 1) for xy in SQUARE],
}
KINDS = {(1, 2): "line", (2, 3): "triangle", (2, 4): "quad", (3, 4): "tetra", (3, 8): "hexahedron"}
MOST_SCATTERED = {2: 2**20, 3: 2**17}  # points that are triangulated, by their dimensions
LEAST_FILL = 1 / 4  # of a lattice, by points that are taken to lie on it
GRAZE = 0.1  # of its radius, by which a cell may pass the boundary, as a chord of a curve does
PROBES, CHUNK = 48, 2**12  # in a cell that is near the boundary; cells that are probed at once


def placing(domain: Domain, coords: np.ndarray) -> list[int]:
    """The coordinates to show as x, y and z: those of space, and then others that vary."""
    others = [axis for axis in range(len(coords)) if axis not in domain.space]
    varies = (coords != coords[:, :1]).any(axis=1)
    varying = [axis for axis in (*domain.space, *others) if varies[axis]]
    axes = list(dict.fromkeys([*domain.space, *varying]))
    return (axes if len(axes) <= 3 else list(dict.fromkeys([*varying, *axes])))[:3] or [0]


def cells_of(
    domain: Domain, coords: np.ndarray, shape: Sequence[int], valid: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    """Each kind of cell, with the numbers of its corners among `coords` (coordinates, points).

    Points in an array of this `shape` are joined to their neighbours there. Those of a plain list
    are joined as a lattice, as a path or by Delaunay's rule. A cell's corners are all `valid`, and
    a valid point that is left over is a vertex.
    """
    shape = [length for length in shape if length > 1]
    if len(shape) in (2, 3):
        dimensions, corners = len(shape), _on_grid(np.arange(len(valid)).reshape(shape))
    else:
        dimensions, corners = _scattered(coords)
    corners = corners[valid[corners].all(axis=1)]
    if not len(corners := corners[_are_inside(domain, coords, corners)]):
        return []
    if dimensions == 3 and len(axes := placing(domain, coords)) == 3:
        corners = _right_handed(coords[axes], corners)
    lone = np.flatnonzero(valid & (np.bincount(corners.ravel(), minlength=len(valid)) == 0))
    found = [(KINDS[dimensions, corners.shape[1]], corners), ("vertex", lone[:, None])]
    return [(kind, cells) for kind, cells in found if len(cells)]


def _on_grid(numbers: np.ndarray) -> np.ndarray:
    """(cells, corners), where no corner's number is negative."""
    parts = slice(None, -1), slice(1, None)
    ends = [numbers[*(parts[end] for end in corner)].ravel() for corner in CORNERS[numbers.ndim]]
    corners = np.stack(ends, axis=1)
    return corners[(corners >= 0).all(axis=1)]


def _scattered(coords: np.ndarray) -> tuple[int, np.ndarray]:
    from scipy.spatial import Delaunay, QhullError

    none = 1, np.zeros((0, 2), int)
    varying = coords[(coords != coords[:, :1]).any(axis=1)]
    if (dimensions := len(varying)) not in CORNERS:
        return none
    count, ranks = coords.shape[1], [np.unique(row, return_inverse=True)[1] for row in varying]
    if LEAST_FILL * math.prod(shape := [int(row.max()) + 1 for row in ranks]) <= count:
        numbers = np.full(shape, -1)
        numbers[*ranks] = np.arange(count)
        if len(corners := _on_grid(numbers)):
            return dimensions, corners
    unit = (varying - varying.min(axis=1, keepdims=True)) / np.ptp(varying, axis=1, keepdims=True)
    steps = np.diff(unit)
    if (np.sum(steps[:, 1:] * steps[:, :-1], axis=0) >= 0).all():  # it never turns back
        return 1, _on_grid(np.arange(count))
    try:
        is_few = count <= MOST_SCATTERED[dimensions]
        return (dimensions, Delaunay(unit.T).simplices) if is_few else none
    except QhullError:  # they lie in a slanting line or plane
        return none


def _are_inside(domain: Domain, coords: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """A hole or a notch can reach into a cell between its corners."""
    inside, count = np.ones(len(corners), bool), corners.shape[1]
    pairs = itertools.combinations(np.eye(count), 2)
    mixes = np.random.default_rng(0).dirichlet(np.full(count, 0.5), PROBES)
    mixes = np.vstack([mixes, np.full(count, 1 / count), *((a + b) / 2 for a, b in pairs)])
    for start in range(0, 0 if domain.is_box else len(corners), CHUNK):
        points = coords[:, corners[start : start + CHUNK]]
        centres = points.mean(axis=2)
        offsets = (points - centres[..., None])[list(domain.space)]
        radii = np.linalg.norm(offsets, axis=0).max(axis=1)
        near = np.flatnonzero(domain.levels(centres) > -radii)
        levels = domain.levels((points[:, near] @ mixes.T).reshape(len(coords), -1))
        slack = np.maximum(GRAZE * radii[near], SHAPE_SLACK * domain.size)
        inside[start + near] = levels.reshape(len(near), len(mixes)).max(axis=1) <= slack
    return inside


def _right_handed(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Mirrored where their volumes would be negative."""
    is_tetra = corners.shape[1] == 4
    ends, mirror = ([1, 2, 3], [0, 2, 1, 3]) if is_tetra else ([1, 3, 4], [4, 5, 6, 7, 0, 1, 2, 3])
    edges = points.T[corners[:, ends]] - points.T[corners[:, :1]]
    return np.where(np.linalg.det(edges)[:, None] < 0, corners[:, mirror], corners)
