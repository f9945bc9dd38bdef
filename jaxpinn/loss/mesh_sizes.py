"""The sizes of the fields on a mesh, by which its rows are weighed and its errors judged."""

import numpy as np
from numpy.polynomial import legendre

from jaxpinn.loss.balancing import size_of
from jaxpinn.loss.mesh_collocation import Collocation
from jaxpinn.loss.mesh_points import Grid

STEEPEST = 30.0  # the exponent by which a field's size is taken to change over all time, at most
ROUGHNESS = 4  # the order of the derivatives that are kept small where conditions are missing


def field_sizes(points: Collocation, weights: np.ndarray) -> np.ndarray:
    """A field that is still confined to a thin layer counts by its range."""
    grid = points.grid
    values = grid.packed(grid.values(weights))
    ranges = np.ptp(values, axis=1) * (points.statement.time is not None)
    sizes = np.maximum(size_of(values, grid.packed(grid.volumes)), ranges / 4)
    return sizes * (sizes > 1e-80)  # the far tail of a source, whose inverse would overflow


def growth_of(points: Collocation, weights: np.ndarray) -> np.ndarray:
    """(cells, fields): in a fit, each field's size at a cell's time, over its largest.

    An error that is small beside the peak of an epidemic can be most of its first cases.
    """
    grid, time = points.grid, points.statement.domain.time
    if time is None or not points.statement.readings:
        return np.ones(points.shape[:2])
    layout, leaves = points.mesh.tree.layout, points.mesh.leaves
    spans = np.c_[layout.low[leaves, time], layout.high[leaves, time]]
    spans, kinds = np.unique(spans, axis=0, return_inverse=True)
    largest = np.zeros((len(spans), points.shape[1]))
    np.maximum.at(largest, kinds, np.sqrt(grid.means(grid.values(weights) ** 2)).T + 1e-300)
    middles, halves = spans.mean(axis=1), np.ptp(spans, axis=1) / 2
    gaps = (np.abs(middles - middles[:, None]) - halves).clip(0)
    largest = np.max(np.exp(-STEEPEST * gaps)[..., None] * largest, axis=1)
    return (largest / largest.max(axis=0))[kinds]


def roughness_of(points: Collocation, sizes: np.ndarray) -> np.ndarray:
    """Factors on the weights, whose squares then sum to about a Sobolev seminorm of the fields.

    It is taken along the boundary and the start alone, so that a front inside is not smoothed.
    """
    domain, mesh, degrees = points.statement.domain, points.mesh, points.network.degrees
    sides = 2 * mesh.halves / (domain.high - domain.low)
    offsets = 2 * (mesh.frames[:, 0] - domain.low) / (domain.high - domain.low) - 1
    offsets[:, list(domain.space)] = -np.abs(offsets[:, list(domain.space)])
    touches = (offsets - sides < 1e-9 - 1) | ~points.grid.kept.all(axis=1, keepdims=True)
    areas = points.grid.volumes.sum(axis=1) * (touches / sides).max(axis=1)
    orders = degrees.sum(axis=1).clip(max=ROUGHNESS)
    by_unit = (1 / sides @ degrees.T) ** orders * (orders > 0)
    return (by_unit * np.sqrt(areas)[:, None])[:, None] / sizes[:, None]


def without_gauges(grid: Grid, values: np.ndarray) -> np.ndarray:
    """`values` (..., fields, cells, points), where a field with a free mean has none."""
    values, time = values.copy(), grid.statement.domain.time
    for field, varies in grid.statement.gauges.items():
        for cells, low, high in _periods(grid, time) if varies else [(slice(None), 0.0, 1.0)]:
            own, shares = values[..., field, cells, :], grid.volumes[cells]
            instants = grid.unpacked(grid.coords[time or 0])[cells] * varies
            z = ((2 * instants - low - high) / (high - low)).clip(-1, 1)
            basis = legendre.legvander(z, grid.degree * varies)
            gram = np.einsum("cpa,cp,cpb->ab", basis, shares, basis)
            moments = np.einsum("...cp,cpa->...a", own * shares, basis) @ np.linalg.pinv(gram)
            values[..., field, cells, :] -= np.einsum("...a,cpa->...cp", moments, basis)
    return values


def _periods(grid: Grid, time: int | None) -> list[tuple[np.ndarray, float, float]]:
    """The cells between each two instants that no cell spans, and those instants."""
    mesh, layout = grid.mesh, grid.mesh.tree.layout
    low, high = layout.low[mesh.leaves, time], layout.high[mesh.leaves, time]
    cuts = np.array([cut for cut in np.union1d(low, 1) if not ((low < cut) & (cut < high)).any()])
    ends = mesh.low[time] + cuts * (mesh.high - mesh.low)[time]
    periods = np.searchsorted(cuts, low, "right") - 1
    return [(np.flatnonzero(periods == n), ends[n], ends[n + 1]) for n in range(len(cuts) - 1)]
