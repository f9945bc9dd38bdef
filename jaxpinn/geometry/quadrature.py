"""Rules for integrating over a face."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from jaxpinn.geometry.places import Face

GAUSS_NODES = {1: 96, 2: 28, 3: 12, 4: 6, 5: 4}  # along each axis, by the number of axes
SOBOL_NODES = 4096  # with more axes than that
DENSE_POINTS, FITTED_NODES, MOMENTS = 2**20, 768, 160


class Rule(NamedTuple):
    coords: np.ndarray  # (coordinates, nodes); NaN along an axis that is neither fixed nor summed
    normals: np.ndarray
    weights: np.ndarray


def rule(face: Face, over: Sequence[int], within: Callable[[np.ndarray], np.ndarray]) -> Rule:
    """For the integral along the axes `over`, on the part of a face whose points are `within`.

    A whole patch gets Gauss's rule. A trimmed one gets scattered nodes, weighted so that they
    integrate polynomials as a million Sobol points do.
    """
    domain, axes = face.domain, [axis for axis in face.free if axis in over]

    def place(nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        unit = np.full((len(domain.names), nodes.shape[1]), 0.5)
        unit[axes] = nodes
        coords, normals, keep = face.place(unit, domain.low, domain.high)
        return coords, normals, keep & within(coords)

    nodes, weights = _gauss(len(axes), face.patches[0].kinks if face.patches else ())
    if not axes:
        weights = weights * place(nodes)[2]
    elif not place(sobol(len(axes), 2**14))[2].all():
        dense = sobol(len(axes), DENSE_POINTS)
        nodes, weights = _fitted(dense[:, place(dense)[2]])
    coords, normals, _ = place(nodes)
    coords[[axis for axis in face.free if axis not in over]] = np.nan
    patched = [axis for patch in face.patches for axis in face.axes(patch)]
    low, high = face.narrowed(domain.low, domain.high)
    lengths = [high[axis] - low[axis] for axis in axes if axis not in patched]
    return Rule(coords, normals, weights * np.prod([*lengths, *(p.measure for p in face.patches)]))


def _gauss(dimensions: int, kinks: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    if not dimensions:
        return np.zeros((0, 1)), np.ones(1)
    if dimensions not in GAUSS_NODES:
        return sobol(dimensions, SOBOL_NODES), np.full(SOBOL_NODES, 1 / SOBOL_NODES)
    count, rules = GAUSS_NODES[dimensions], []
    for axis in range(dimensions):
        panels = []
        for start, end in itertools.pairwise([0, *(() if axis else kinks), 1]):
            z, weight = legendre.leggauss(max(round(count * (end - start) ** 0.5), 2))
            panels.append([start + (end - start) * (z + 1) / 2, (end - start) * weight / 2])
        rules.append(np.hstack(panels))
    nodes, weights = (np.meshgrid(*rows) for rows in zip(*rules, strict=True))
    return np.reshape(nodes, (dimensions, -1)), np.prod(weights, axis=0).ravel()


def sobol(dimensions: int, count: int) -> np.ndarray:
    from scipy.stats import qmc

    return qmc.Sobol(dimensions, seed=0).random(count).T


def _fitted(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of the kept points, with the least change to equal weights that keeps moments."""
    nodes = kept[:, :FITTED_NODES]
    equal = np.full(nodes.shape[1], kept.shape[1] / DENSE_POINTS / max(nodes.shape[1], 1))
    if kept.shape[1] <= FITTED_NODES:
        return nodes, equal
    degrees = _degrees(len(kept))
    low, span = kept.min(axis=1, keepdims=True), np.ptp(kept, axis=1, keepdims=True)

    def basis(points: np.ndarray) -> np.ndarray:
        powers = chebyshev.chebvander(2 * (points - low) / span - 1, degrees.max()).swapaxes(1, 2)
        return np.prod([along[n] for along, n in zip(powers, degrees, strict=True)], axis=0)

    parts = np.array_split(kept, kept.shape[1] // 1024 + 1, axis=1)
    moments = sum(basis(part).sum(axis=1) for part in parts) / DENSE_POINTS
    return nodes, equal + np.linalg.lstsq(basis(nodes), moments - basis(nodes) @ equal, 1e-6)[0]


def _degrees(dimensions: int) -> np.ndarray:
    """(dimensions, polynomials): all up to the highest total degree that `MOMENTS` allows."""
    found: list[np.ndarray] = []
    for degree in range(24):
        factors = itertools.combinations_with_replacement(range(dimensions), degree)
        more = [np.bincount(np.array(axes, int), minlength=dimensions) for axes in factors]
        if len(found) + len(more) > MOMENTS:
            break
        found += more
    return np.transpose(found)
