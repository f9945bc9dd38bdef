"""Integrals over faces, on boxes that are halved until the error is small."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxpinn.geometry.charts import NODES, Chart
from jaxpinn.geometry.panels import Sides, concatenated
from jaxpinn.geometry.quadrature import Rule, sobol

NARROWEST = 2.0**-48  # of a face; coordinates are rounded there
MOST_NODES, MOST_GROWTH = 4e6, 8  # of the refinement: so many, and so many times the first pass
HELD_NODES = 2**18  # at once, on boxes that no boundary cuts
SOBOL_NODES = 2**18
ROUNDING = 1e-3  # an error below it that more boxes do not lower is the integrand's own noise

type Integrand = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of coordinates and normals


class Boxes(NamedTuple):
    low: np.ndarray  # (coordinates, boxes), in the unit cube
    high: np.ndarray
    charts: np.ndarray  # the number of each one's chart, and of its integral
    owners: np.ndarray

    def taken(self, chosen: np.ndarray) -> "Boxes":
        return Boxes(*(array[..., chosen] for array in self))

    def halved(self, along: np.ndarray) -> "Boxes":
        """`along` is (coordinates, boxes)."""
        boxes = self
        for axis in np.flatnonzero(along.any(axis=1)):
            count, cut = along.shape[1], np.flatnonzero(along[axis])
            rows = np.r_[:count, cut]
            boxes, along = boxes.taken(rows), along[:, rows]
            middles = (boxes.low[axis, cut] + boxes.high[axis, cut]) / 2
            boxes.high[axis, cut] = boxes.low[axis, count:] = middles
        return boxes


class Sums(NamedTuple):
    """By box."""

    values: np.ndarray
    sizes: np.ndarray  # the integral of the modulus
    errors: np.ndarray  # (coordinates, boxes): what each axis adds
    nodes: np.ndarray


def integrate(
    integrand: Integrand, charts: Sequence[Chart], held: np.ndarray, sides: Sides, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Integrals and their estimated errors, which are relative to the integral of the modulus.

    `held` (coordinates, integrals) has each one's coordinates that are not integrated along, and
    NaN for the others. No box is larger than the `sides` where it lies, so no layer is missed.
    """
    count = held.shape[1]
    whole = [_whole(chart, number, held) for number, chart in enumerate(charts)]
    if any(len(chart.axes) > max(NODES) for chart in charts):
        return _scattered(integrand, charts, concatenated(whole), count), np.zeros(count)
    boxes = concatenated([_seeded(*pair, sides) for pair in zip(charts, whole, strict=True)])
    sums = _sums(integrand, charts, boxes)
    budget, best = MOST_NODES + MOST_GROWTH * sums.nodes.sum(), (np.inf, 0)
    while True:
        owners, sizes = boxes.owners, _total(boxes.owners, sums.sizes, count)
        with np.errstate(invalid="ignore"):
            shares = np.nan_to_num(sums.errors / sizes[owners], posinf=1)
        own = shares.sum(axis=0)
        errors, largest = _total(owners, own, count), np.zeros(count)
        np.maximum.at(largest, owners, own)
        least = np.maximum(tolerance / np.bincount(owners, minlength=count).clip(1), largest / 100)
        along = (shares >= shares.max(axis=0, initial=0) / 4) & (boxes.high - boxes.low > NARROWEST)
        along &= (errors > tolerance)[owners] & (own > least[owners])
        if errors.max() < best[0] / 2 or errors.max() > ROUNDING:
            best = errors.max(), len(owners)
        is_noise = len(owners) > 4 * best[1] + 64
        if not (is_open := along.any(axis=0)).any() or is_noise or budget < 0:
            return _total(owners, sums.values, count), errors
        halves = boxes.taken(is_open).halved(along[:, is_open])
        found = _sums(integrand, charts, halves)
        budget -= found.nodes.sum()
        boxes = concatenated([boxes.taken(~is_open), halves])
        sums = concatenated([Sums(*(array[..., ~is_open] for array in sums)), found])


def _whole(chart: Chart, number: int, held: np.ndarray) -> Boxes:
    """One for each integral, but for those that are held beyond the face."""
    with np.errstate(divide="ignore", invalid="ignore"):
        unit = (held - chart.origin[:, None]) / chart.lengths[:, None]
    low, high = np.nan_to_num(unit, nan=0), np.nan_to_num(unit, nan=1)
    owners = np.flatnonzero((np.abs(low - 0.5) < 0.5 + 1e-5).all(axis=0))
    return Boxes(low[:, owners], high[:, owners], np.full(len(owners), number), owners)


def _seeded(chart: Chart, boxes: Boxes, sides: Sides) -> Boxes:
    """Halved until none is longer than the sides at its middle, or near its corners and edges."""
    axes, done = chart.axes, [boxes.taken(np.zeros(0, int))]
    grid = np.zeros((len(boxes.low), 3 ** len(axes)))
    places = np.indices((3,) * len(axes)).reshape(len(axes), grid.shape[1])
    grid[axes] = np.array([1e-6, 0.499, 1 - 1e-6])[places]
    while len(boxes.owners):
        widths = boxes.high - boxes.low
        unit = boxes.low[:, None] + widths[:, None] * grid[..., None]
        coords = chart.coords(unit.reshape(len(unit), -1))
        least = sides(coords).reshape(unit.shape).min(axis=1)
        coords, along = coords.reshape(len(unit), *[3] * len(axes), -1), widths < 0
        for place, axis in enumerate(axes, 1):
            lengths = np.abs(np.diff(coords, axis=place)).sum(axis=place) / 1.001
            is_long = lengths.reshape(len(unit), -1, widths.shape[1]).max(axis=1) > least
            along[axis] = is_long.any(axis=0) & (widths[axis] > NARROWEST)
        is_open = along.any(axis=0)
        done.append(boxes.taken(~is_open))
        boxes = boxes.taken(is_open).halved(along[:, is_open])
    return concatenated(done)


def _sums(integrand: Integrand, charts: Sequence[Chart], boxes: Boxes) -> Sums:
    """An axis's error is what Lobatto's rule along it changes."""
    count = len(boxes.owners)
    values, errors = np.zeros(count), np.zeros(boxes.low.shape)
    sizes, nodes = np.zeros((2, count))
    for number, chart in enumerate(charts):
        own, axes = np.flatnonzero(boxes.charts == number), chart.axes
        step = HELD_NODES // ((len(axes) + 1) * NODES.get(len(axes), 1) ** len(axes))
        for part in (own[start : start + step] for start in range(0, len(own), step)):
            low, high = boxes.low[:, part], boxes.high[:, part]
            rules, rows = zip(*(chart.rule(low, high, axis) for axis in (None, *axes)), strict=True)
            slots = np.concatenate([row + n * len(part) for n, row in enumerate(rows)])
            terms = _terms(integrand, concatenated(rules))
            found = _total(slots, terms, len(rules) * len(part)).reshape(len(rules), -1)
            values = values.astype(np.result_type(values, found), copy=False)
            values[part], errors[np.ix_(axes, part)] = found[0], np.abs(found[1:] - found[0])
            sizes[part] = _total(rows[0], np.abs(terms[: len(rows[0])]), len(part))
            nodes[part] = np.bincount(slots % len(part), minlength=len(part))
    return Sums(values, sizes, errors, nodes)


def _scattered(
    integrand: Integrand, charts: Sequence[Chart], boxes: Boxes, count: int
) -> np.ndarray:
    """By Sobol's points, for more axes than a product rule can take."""
    unit, found = sobol(len(boxes.low), SOBOL_NODES >> (len(charts) - 1).bit_length()), []
    shares = np.full(unit.shape[1], 1 / unit.shape[1])
    for low, high, number in zip(boxes.low.T, boxes.high.T, boxes.charts, strict=True):
        rule, _ = charts[number].rule_at(low[:, None] + (high - low)[:, None] * unit, shares)
        found.append(_terms(integrand, rule).sum())
    return _total(boxes.owners, np.array(found), count)


def _terms(integrand: Integrand, rule: Rule) -> np.ndarray:
    coords, normals, weights = rule
    return integrand(coords, normals) * weights if weights.size else weights


def _total(slots: np.ndarray, terms: np.ndarray, count: int) -> np.ndarray:
    found = np.zeros(count, terms.dtype)
    np.add.at(found, slots, terms)
    return found
