"""The mesh to begin on, for a fit or from an earlier answer.

On too coarse a one, a fit would settle on something smoother.
"""

import numpy as np

from jaxpinn.geometry.tree import Tree
from jaxpinn.linalg.mesh_system import TAIL, System
from jaxpinn.loss.balancing import size_of
from jaxpinn.loss.mesh_points import Grid
from jaxpinn.loss.noise import noise_share
from jaxpinn.loss.statement import Statement
from jaxpinn.models.features import FrozenNetwork
from jaxpinn.models.mosaic import Sheet

MOST_CELLS = {1: 256, 2: 64, 3: 8}  # by the number of coordinates
HALVINGS = 0, 2, 1, 0  # by the coordinates of an unknown field, so that its freedom can show
LOOKED_AT = 20_000  # readings of a column
CLOSE = 0.1  # of a column's size
SPARSE = 16  # times a cell's units; so few readings of an oscillation can look like noise
ROUNDING = 1e-13  # in a cell's projection of a function
RESOLVED = 0.25  # diffusion's share of an equation, in a cell that holds about one wave


def following_readings(statement: Statement) -> Tree:
    """Leaves are halved until their units can follow the readings, but for the noise."""
    domain, tree, count = statement.domain, statement.root, len(statement.zero)
    network, rng = FrozenNetwork(count, statement.degree), np.random.default_rng(0)
    series = statement.problem.scope.series
    for _ in range(max((HALVINGS[len(each.axes)] for each in series), default=0)):
        along = [any(axis in each.axes for each in series) for axis in range(count)]
        tree = tree.changed(np.tile(along, (len(tree.sides), 1)))
    for column, size in zip(statement.readings, statement.sizes_read, strict=True):
        chosen = rng.permutation(len(column.values))[:LOOKED_AT]
        unit = (column.coords[:, chosen] - np.c_[domain.low]) / np.c_[domain.high - domain.low]
        while True:
            leaves, halved = tree.leaves_at(unit), np.zeros(tree.sides.shape, bool)
            for leaf in np.flatnonzero(np.bincount(leaves) > len(network.degrees)):
                own = np.flatnonzero(leaves == leaf)[: LOOKED_AT // 10]
                low, sides = tree.layout.low[leaf, :, None], tree.sides[leaf, :, None]
                local, values = 2 * (unit[:, own] - low) / sides - 1, column.values[chosen[own]]
                (units,) = network.units(local, [statement.zero])
                misfit = values - np.linalg.lstsq(units.T, values, 1e-8)[0] @ units
                is_sparse = count == 1 and len(own) < SPARSE * len(units) and len(tree.sides) < 32
                if misfit.std() > CLOSE * size:
                    halved[leaf] = is_sparse or noise_share(local, misfit[None])[0] < 0.5
            if not halved.any() or len((finer := tree.changed(halved)).sides) > MOST_CELLS[count]:
                break
            tree = finer
    return tree


def holding_waves(system: System) -> Tree | None:
    """A finer one, if the mode nearest an eigenvalue's guess could not form on this."""
    statement, mesh = system.points.statement, system.points.mesh
    shares = system.weighted.scaling.near.shares[:, statement.equation.diffusive].sum(axis=(1, 2))
    halved = np.zeros(mesh.tree.sides.shape, bool)
    is_coarse = ((shares > 0) & (shares < RESOLVED)).any(axis=0)
    halved[np.ix_(mesh.leaves[is_coarse], statement.domain.space)] = True
    is_due = halved.any() and not statement.readings and len(mesh) < MOST_CELLS[len(mesh.low)]
    return mesh.tree.changed(halved) if is_due else None


def pruned(statement: Statement, tree: Tree, sheet: Sheet, error: float) -> Tree:
    """Twins are merged for as long as one cell holds their function to within a relative error."""
    while len(firsts := tree.twins()[0]):
        unhalved = np.zeros(tree.sides.shape, bool)
        mesh = statement.mesh(tree.changed(unhalved, firsts))
        grid = Grid(statement, mesh, sheet.degree, extra=TAIL)
        (values,) = grid.sampled(sheet, [statement.zero])
        misfits = np.abs(grid.packed(grid.values(grid.fit(values))) - values)
        sizes = np.c_[[size_of(each, grid.packed(grid.volumes)) for each in values]]
        rough = mesh.leaves[grid.cells[(misfits > max(error, ROUNDING) * sizes).any(axis=0)]]
        is_smooth = ~np.isin(firsts - np.arange(len(firsts)), rough)
        if not is_smooth.any():
            break
        tree = tree.changed(unhalved, firsts[is_smooth])
    return tree
