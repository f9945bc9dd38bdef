"""Shapes against their known areas, lengths and normals."""

import json

import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.geometry import Regions, faces, interior, rebuild
from jaxpinn.geometry.quadrature import rule

SQUARE, DISK = jp.Box(x=(-1, 1), y=(-1, 1)), jp.Ball(0.5, x=0, y=0)
CORNER = jp.Box(x=(0, 1), y=(0, 1))
L_SHAPE = jp.Polygon(x=[-1, -1, 0, 0, 1, 1, -1], y=[-1, 1, 1, 0, 0, -1, -1])  # clockwise, closed
LENS = 2 * np.pi / 3 - np.sqrt(3) / 2
SHAPES = {  # with the volume and the surface
    "box": (jp.Box(x=(0, 1), y=(0, 2), z=(0, 3)), 6, 22),
    "disk": (DISK, np.pi / 4, np.pi),
    "ball": (jp.Ball(2, x=1, y=2, z=3), 32 * np.pi / 3, 16 * np.pi),
    "polygon": (L_SHAPE, 3, 8),
    "hole": (SQUARE - DISK, 4 - np.pi / 4, 8 + np.pi),
    "flush cut": (SQUARE - CORNER, 3, 8),
    "shared sides": (CORNER | jp.Box(x=(0.5, 2), y=(0, 1)) | jp.Box(x=(2, 3), y=(0, 1)), 3, 8),
    "lens": (jp.Ball(1, x=0, y=0) & jp.Ball(1, y=0, x=1), LENS, 4 * np.pi / 3),
    "cylinder": (DISK * jp.Box(z=(0, 2)), np.pi / 2, 2.5 * np.pi),
}


def draw(face, count=200):
    return face.draw(np.random.default_rng(0), face.domain.low, face.domain.high, count)


def everywhere(coords):
    return np.ones(coords.shape[1], bool)


@pytest.mark.parametrize("name", SHAPES)
def test_volumes_surfaces_and_the_divergence_theorem(name):
    domain, volume, surface = SHAPES[name]
    inside = rule(interior(domain), domain.space, everywhere)
    sides = [rule(face, domain.space, everywhere) for face in faces(domain, "boundary")]
    flux = sum(side.weights @ (side.normals * side.coords).sum(axis=0) for side in sides)
    assert inside.weights.sum() == pytest.approx(volume, rel=2e-4)
    assert sum(side.weights.sum() for side in sides) == pytest.approx(surface, rel=2e-4)
    assert flux == pytest.approx(len(domain.space) * volume, rel=2e-4)
    assert not domain.outside(draw(interior(domain))[0]).any()
    assert rebuild(json.loads(json.dumps(domain.describe()))).describe() == domain.describe()


def test_a_whole_disk_is_integrated_to_round_off():
    (x, y), _, weights = rule(interior(DISK), (0, 1), everywhere)
    assert weights @ np.exp(x**2 + y**2) == pytest.approx(np.pi * np.expm1(0.25), rel=1e-13)


def test_a_named_hole_has_normals_into_it_at_every_time():
    domain = (SQUARE - DISK.named("hole")) * jp.Box(t=(0, 3))
    (face,) = faces(domain, "hole")
    coords, normals = draw(face)
    np.testing.assert_allclose(normals[:2], -2 * coords[:2], atol=1e-12)
    assert not normals[2].any() and np.ptp(coords[2]) > 2.9
    (start,) = faces(domain, {"t": 0})
    x, y, t = draw(start)[0]
    assert not t.any() and np.hypot(x, y).min() > 0.5 and not start.has_normal


def test_a_plane_selects_the_boundary_in_it_or_else_the_inside():
    ((coords, normals),) = map(draw, faces(SQUARE - CORNER, {"x": 0}))
    assert coords[1].min() > 0 and (normals[0] == 1).all()
    (inner,) = faces(SQUARE - CORNER, {"x": 0.5})
    assert draw(inner)[0, 1].max() < 0 and not inner.has_normal


def test_a_ball_in_ten_dimensions_is_filled_evenly():
    ball = jp.Ball(1, **dict.fromkeys("abcdefghij", 0))
    coords = draw(interior(ball), 4000)[0]
    np.testing.assert_allclose(np.mean(coords**2, axis=1), 1 / 12, rtol=0.1)


def test_an_interface_points_into_its_second_region():
    regions = Regions(SQUARE, {"core": DISK, "shell": SQUARE - DISK})
    for order, sign in (("core", "shell"), 2), (("shell", "core"), -2):
        ((coords, normals),) = map(draw, regions.interface(*order))
        np.testing.assert_allclose(normals, sign * coords, atol=1e-12)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jp.Ball(-1, x=0, y=0), "positive radius"),
        (lambda: jp.Ball(1, x=0, t=0), "t is time"),
        (lambda: jp.Polygon(x=[0, 1], y=[0, 1, 2]), "one length"),
        (lambda: jp.Polygon(x=[0, 1, 1, 0], y=[0, 1, 0, 1]), "edges 1 and 3 cross"),
        (lambda: SQUARE | jp.Box(x=(0, 1)), "same coordinates"),
        (lambda: SQUARE * DISK, "Both factors"),
        (lambda: SQUARE - 1, "another domain"),
        (lambda: jp.Box(x=(0, 2), t=(0, 2)) - jp.Box(x=(0, 1), t=(0, 1)), "cannot move"),
        (lambda: interior(DISK - SQUARE), "empty"),
        (lambda: faces(SQUARE - DISK.named("hole"), "holes"), "Did you mean 'hole'"),
        (lambda: faces(SQUARE | DISK.named("hidden"), "hidden"), "misses the domain"),
        (lambda: faces(SQUARE - DISK, {"x": 0, "y": 0}), "misses the domain"),
        (lambda: Regions(SQUARE, {"a": SQUARE, "b": DISK}), "overlap"),
        (lambda: Regions(SQUARE, {"a": DISK}), "No region holds"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(build, message):
    with pytest.raises(jp.InputError, match=message):
        build()
