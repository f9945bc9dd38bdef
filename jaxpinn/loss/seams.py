"""The faces between the cells of a mesh, and each side's units on them."""

from typing import NamedTuple

import numpy as np

from jaxpinn.autodiff.taylor import Index
from jaxpinn.geometry.mesh import Mesh, within
from jaxpinn.loss.mesh_points import frame_nodes, moment_weights
from jaxpinn.loss.statement import Statement
from jaxpinn.models.features import FrozenNetwork, stretch


class Seam(NamedTuple):
    """The faces between cells across one axis, where one derivative of the units is continuous."""

    pairs: np.ndarray  # (faces, 2)
    traces: np.ndarray  # (2, faces, modes, units): the derivative on each side, in a face's modes
    degrees: np.ndarray  # by mode: the least degree of the units for which it is matched


def seams_of(statement: Statement, mesh: Mesh, degree: int, axis: int) -> dict[Index, Seam]:
    """A face's modes are the polynomials that are orthonormal on the part of it that is inside."""
    indices = sorted({index for _, index in statement.continuous(axis)})
    pairs = mesh.neighbours(axis, axis in statement.periodic)
    if not (indices and len(pairs)):
        return {}
    centres, halves = mesh.frames[pairs, 0], mesh.frames[pairs, 1]  # (faces, 2, coordinates)
    low, high = (centres - halves).max(axis=1), (centres + halves).min(axis=1)
    layout, leaves = mesh.tree.layout, mesh.leaves[pairs]
    planes = np.stack([layout.high[leaves[:, 0], axis], layout.low[leaves[:, 1], axis]], axis=1)
    planes = mesh.low[axis] + planes * (mesh.high - mesh.low)[axis]
    unit, shares = frame_nodes(len(mesh.low), degree + 1, axis)
    coords = low.T[..., None] + (high - low).T[..., None] * unit[:, None]
    kept = np.delete(high > low, axis, axis=1).all(axis=1, keepdims=True)
    for side, sign in enumerate((-1, 1)):
        coords[axis] = (planes[:, side] + sign * 1e-6 * halves[:, side, axis])[:, None]
        kept = kept & within(statement.shapes, mesh.regions[pairs[:, side]], coords)
    touch = kept.any(axis=1)
    pairs, planes, kept, coords = pairs[touch], planes[touch], kept[touch], coords[:, touch]
    network = FrozenNetwork(len(mesh.low), degree)
    is_along = network.degrees[:, axis] == 0
    along = network.units(2 * unit - 1, [statement.zero])[0][is_along]
    degrees = network.degrees[is_along]
    modes = np.tile(along * shares, (len(pairs), 1, 1))
    for face in np.flatnonzero(~kept.all(axis=1)):
        roots = np.sqrt(shares * kept[face])
        modes[face] = np.linalg.qr((along * roots).T)[0].T * roots
    modes *= moment_weights(degrees, statement.order)[:, None]

    traces = np.empty((len(indices), 2, len(pairs), len(along), len(network.degrees)))
    for side, cells in enumerate(pairs.T):
        coords[axis] = planes[:, side, None]
        local = (coords - mesh.frames[cells, 0].T[..., None]) / mesh.halves[cells].T[..., None]
        # Most faces lie alike in their frames, and share their traces.
        likeness = np.hstack([local[..., 0].T.round(12), local[..., -1].T.round(12), kept])
        _, firsts, kinds = np.unique(likeness, True, True, axis=0)
        units = network.units(local[:, firsts].reshape(len(local), -1), indices)
        for number, index in enumerate(indices):
            by_face = units[number].T.reshape(len(firsts), len(shares), -1)
            traces[number, side] = (modes[firsts] @ by_face)[kinds]
            traces[number, side] /= stretch(mesh.halves[cells], index)[:, None, None]
    seams = {}
    for index, each in zip(indices, traces, strict=True):
        least = degrees.sum(axis=1) + sum(index) + _unmatched(statement, degrees, index)
        seams[index] = Seam(pairs, each[:, :, least <= degree], least[least <= degree])
    return seams


def _unmatched(statement: Statement, degrees: np.ndarray, index: Index) -> np.ndarray:
    """By mode, for how many of the highest degrees of the units it may jump.

    With three coordinates, a face's high modes are most of the work. Diffusion or a start holds
    them anyway, if the modes that are left outnumber the harmonic functions of a cell.
    """
    ripples = degrees[:, list(statement.domain.space)].sum(axis=1) + sum(index)
    if statement.is_planar_march:
        return (ripples - 1).clip(0)
    is_solid = len(statement.zero) == 3 and all(
        any(each[axis] for _, each in statement.continuous(axis)) for axis in range(3)
    )
    return is_solid * (statement.degree // 3) * (ripples > 1)
