"""Trees, meshes and panels, against volumes and lengths that are known."""

import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.geometry import Regions, faces, interior
from jaxpinn.geometry.mesh import mesh_of
from jaxpinn.geometry.panels import nodes_on
from jaxpinn.geometry.tree import LEAF, Tree


def random_tree(dimensions, seed, rounds=5):
    rng, tree = np.random.default_rng(seed), Tree((LEAF,), dimensions)
    for number in range(rounds):
        tree = tree.changed(rng.random(tree.sides.shape) < (0.35 if number else 1))
    return tree


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_leaves_tile_the_cube_and_hold_their_points(dimensions):
    tree, unit = random_tree(dimensions, 0), np.random.default_rng(1).random((dimensions, 500))
    leaves, layout = tree.leaves_at(unit), tree.layout
    assert tree.sides.prod(axis=1).sum() == 1
    assert ((layout.low[leaves] <= unit.T) & (layout.high[leaves] > unit.T)).all()


@pytest.mark.parametrize("periodic", [False, True])
def test_the_faces_between_neighbours_cover_each_inner_side_once(periodic):
    tree = random_tree(3, 2)
    low, high = tree.layout.low, tree.layout.high
    first, second = tree.neighbours(0, periodic).T
    shared = np.minimum(high[first], high[second]) - np.maximum(low[first], low[second])
    areas = np.bincount(first, shared[:, 1:].prod(axis=1), len(low))
    np.testing.assert_equal(areas, tree.sides[:, 1:].prod(axis=1) * (periodic | (high[:, 0] < 1)))


def test_merging_twins_undoes_halving():
    tree = random_tree(2, 3)
    halved = np.zeros(tree.sides.shape, bool)
    halved[4, 1] = True
    finer = tree.changed(halved)
    assert (4, 1) in zip(*finer.twins(), strict=True)
    assert finer.changed(np.zeros(finer.sides.shape, bool), [4]).splits == tree.splits


@pytest.mark.parametrize(
    "domain",
    [
        jp.Box(x=(0, 1), y=(0, 1)) - jp.Ball(0.2501, x=0.5, y=0.5),  # it just passes some leaves
        jp.Ball(1, x=0, y=0) - jp.Ball(0.95, x=0, y=0),
        jp.Polygon(x=[0, 1, 1, 0.5002, 0.5002, 0], y=[0, 0, 0.5, 0.5, 1, 1]),  # a sliver
    ],
    ids=["hole", "ring", "sliver"],
)
def test_every_point_of_a_shape_is_in_the_frame_of_its_cell(domain):
    shapes, boundary, rng = Regions(domain, {}), faces(domain, "boundary"), np.random.default_rng(0)
    mesh = mesh_of(shapes, boundary, random_tree(2, 4), domain.low, domain.high)
    drawn = [
        face.draw(rng, domain.low, domain.high, 2000) for face in (interior(domain), *boundary)
    ]
    coords = np.hstack([each[0] for each in drawn])
    assert np.abs(mesh.local(mesh.owners(shapes, coords), coords)).max() < 1.05


def test_panels_follow_the_sizes_of_the_boxes_and_integrate():
    domain = jp.Ball(1, x=0, y=0)
    (circle,) = faces(domain, "boundary")

    def sides(coords):
        return np.tile(np.hypot(coords[0] - 1, coords[1]).clip(1e-6), (2, 1))

    nodes = nodes_on(circle, domain.low, domain.high, sides, 8)
    assert np.abs(nodes.coords[1]).min() < 1e-6 and len(nodes.shares) < 2000
    assert nodes.coords[0] ** 2 @ nodes.shares == pytest.approx(0.5, abs=1e-12)
