"""Which cells of a mesh to halve or to merge, and how long the next span of time is to be."""

from dataclasses import dataclass

import numpy as np

from jaxpinn.estimators.indicators import Indicators
from jaxpinn.geometry.mesh import Mesh
from jaxpinn.geometry.tree import Tree

FINEST = 2.0**-40  # of the domain; coordinates keep few digits within a smaller cell
LEANING = 0.25  # a cell is halved along each axis with this much of the residual of its worst


@dataclass(frozen=True)
class Halving:
    """For a steady problem. A cell's indicator is its residual times its volume^`power`.

    The cells within a factor `worst` of the largest are marked, and of those within `notable`
    enough for a `share` of all, so that the work of all earlier meshes stays near that of the last.
    The worst are halved `deeper` times more towards a corner where they seem singular.
    """

    power: float = 0.25  # between the norms of the error and of its slope, so corners get their due
    worst: float = 4.0
    notable: float = 50.0
    share: float = 0.2
    deeper: int = 2
    distrust: float = 30.0  # at most; with far more, a small source is cheaper to drop than to fit

    def trust(self, found: Indicators) -> np.ndarray:
        """A factor on each cell's rows: the inverse root of its noise.

        That makes the loss nearly a sum of the cells' norms, not of their squares (iteratively
        reweighted least squares), so a cell that cannot be fitted keeps its residual to itself.
        """
        trust = (found.noise / (found.residuals.max() + 1e-300)).clip(self.distrust**-2) ** -0.5
        return trust / trust.max()

    def tree(self, mesh: Mesh, found: Indicators, most: float = np.inf) -> Tree:
        """With up to `most` cells, if that leaves any to halve."""
        halved = (found.directions > LEANING) & (mesh.tree.sides[mesh.leaves] > FINEST)
        sizes = found.residuals * found.volumes**self.power * halved.any(axis=1)
        order = np.argsort(-sizes, stable=True)
        is_early = np.arange(len(mesh)) < self.share * len(mesh)
        wanted = sizes[order] > sizes.max() / np.where(is_early, self.notable, self.worst)
        is_graded = found.corners.any(axis=1) & (sizes > sizes.max() / self.worst)
        is_graded &= is_graded.sum() <= self.share * len(mesh)
        added = (2 ** halved.sum(axis=1) - 1) * (1 + self.deeper * is_graded)
        fits = len(mesh) + np.cumsum(added[order]) <= most
        halved[order[~(wanted & fits) if fits[0] else ~wanted]] = False
        tree, layout = mesh.tree.changed(_by_leaf(mesh, halved)), mesh.tree.layout
        centres, halves = (
            (layout.high + layout.low)[mesh.leaves] / 2,
            mesh.tree.sides[mesh.leaves] / 2,
        )
        near = (centres + 0.99 * halves * found.corners)[is_graded].T
        for _ in range(self.deeper):
            again = np.zeros(tree.sides.shape, bool)
            again[tree.leaves_at(near)] = halved[is_graded]
            tree = tree.changed(again)
        return tree


@dataclass(frozen=True)
class Marching:
    """For a span of time. A cell's error spreads, or leaves with its front, so its *excess* is its
    residual times its share of space, over the `tolerance`. Above one it is halved, and above
    `rejected` the span is solved again.

    Δt' = Δt · (`safety` / the excess that is due to time)^(1.3 / degree), as in an ODE solver.
    """

    tolerance: float
    degree: int
    time: int
    rejected: float = 4.0
    safety: float = 0.5

    def excess(self, found: Indicators) -> np.ndarray:
        """(cells, coordinates)."""
        sizes = found.residuals * found.volumes / self.tolerance
        return sizes[:, None] * found.directions

    def accepts(self, found: Indicators) -> bool:
        return bool(self.excess(found).max() <= self.rejected)

    def factor(self, found: Indicators) -> float:
        """On the length of the span."""
        excess = self.excess(found)[:, self.time].max() + 1e-300
        factor = np.clip((self.safety / excess) ** (1.3 / self.degree), 1 / 8, 3)
        return float(factor if self.accepts(found) else min(factor, 1))

    def tree(self, mesh: Mesh, found: Indicators) -> Tree:
        """Twins merge if the excess along their axis would stay below one."""
        excess = _by_leaf(mesh, self.excess(found))
        halved = (excess > 1) & (excess > LEANING * excess.max(axis=1, keepdims=True))
        halved &= mesh.tree.sides > FINEST
        halved[:, self.time] = False
        firsts, axes = mesh.tree.twins()
        pairs = np.maximum(excess[firsts], excess[firsts + 1])
        is_fine = pairs[np.arange(len(axes)), axes] * 2.0 ** (self.degree - 1) < 1
        is_fine &= (pairs.max(axis=1) < self.safety) & self.accepts(found)
        return mesh.tree.changed(halved, firsts[is_fine])


def _by_leaf(mesh: Mesh, values: np.ndarray) -> np.ndarray:
    largest = np.zeros(mesh.tree.sides.shape, values.dtype)
    np.maximum.at(largest, mesh.leaves, values)
    return largest
