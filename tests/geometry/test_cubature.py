"""Adaptive integrals against closed forms."""

import numpy as np
import pytest
from numpy import pi

import jaxpinn as jp
from jaxpinn.geometry import Regions, faces, interior
from jaxpinn.geometry.charts import Chart
from jaxpinn.geometry.cubature import integrate

SQUARE, CUBE = jp.Box(x=(-1, 1), y=(-1, 1)), jp.Box(x=(-1, 1), y=(-1, 1), z=(-1, 1))
DISK, BALL = jp.Ball(0.3, x=0.1, y=0.2), jp.Ball(0.5, x=0.1, y=0, z=0.2)
ELL = jp.Polygon(x=[0, 2, 2, 0.7, 0.7, 0], y=[0, 0, 1, 1, 3, 3])
ANGLES = np.linspace(0, 2 * pi, 40, endpoint=False)
SHAPES = {  # each with its volume and the area of its boundary
    "hole": (SQUARE - DISK, 4 - 0.09 * pi, 8 + 0.6 * pi),
    "pinhole": (SQUARE - jp.Ball(1e-3, x=0.123, y=0.4), 4 - 1e-6 * pi, 8 + 2e-3 * pi),
    "notch": (SQUARE - jp.Ball(0.5, x=1, y=0.1), 4 - pi / 8, 7 + pi / 2),
    "lens": (
        jp.Ball(1, x=0, y=0) & jp.Ball(1, x=0.6, y=0.8),
        2 * pi / 3 - 0.75**0.5,
        4 * pi / 3,
    ),
    "step": (SQUARE | jp.Box(x=(0.3, 2), y=(0.1, 0.7)), 4.6, 10),
    "ell": (ELL, 3.4, 10),
    "polygon": (
        jp.Polygon(x=np.cos(ANGLES), y=np.sin(ANGLES)),
        20 * np.sin(pi / 20),
        80 * np.sin(pi / 40),
    ),
    "ball": (BALL, pi / 6, pi),
    "pipe": (CUBE - DISK, 8 - 0.18 * pi, 24 - 0.18 * pi + 1.2 * pi),
    "cylinder": (DISK * jp.Box(z=(0, 2)), 0.18 * pi, 1.38 * pi),
    "gap": (jp.Box(x=(0, 3)) - jp.Box(x=(1, 1.1)), 2.9, 4),
}


def integral(f, domain, at=None, regions=None):
    shapes = Regions(domain, regions or {})
    places = faces(domain, at) if at else [interior(domain)]
    charts = [Chart(face, domain.space, shapes) for face in places]
    held, sides = np.full((len(domain.names), 1), np.nan), (domain.high - domain.low)[:, None]
    (value,), (error,) = integrate(f, charts, held, lambda z: sides + 0 * z, 1e-11)
    return value, error


@pytest.mark.parametrize("name", SHAPES)
def test_volumes_areas_and_the_divergence_theorem(name):
    domain, volume, area = SHAPES[name]
    assert integral(lambda z, n: 1 + 0 * z[0], domain)[0] == pytest.approx(volume, 1e-9)
    assert integral(lambda z, n: 1 + 0 * z[0], domain, "boundary")[0] == pytest.approx(area, 1e-7)
    inside, _ = integral(lambda z, n: np.exp(z.sum(axis=0)), domain)
    flow, _ = integral(lambda z, n: np.exp(z.sum(axis=0)) * n[-1], domain, "boundary")
    assert flow == pytest.approx(inside, 1e-7)


def test_steps_singularities_and_complex_values():
    line = jp.Box(x=(0, 1))
    assert integral(lambda z, n: 1.0 * (z[0] > 0.001), line)[0] == pytest.approx(0.999, 1e-10)
    assert integral(lambda z, n: z[0] ** -0.5, line)[0] == pytest.approx(2, 1e-7)
    assert integral(lambda z, n: np.exp(1j * pi * z[0]), line)[0] == pytest.approx(2j / pi, 1e-12)
    assert integral(lambda z, n: 1 / z[0], line)[1] > 1e-3
    corner, _ = integral(lambda z, n: 1 / np.hypot(*z), jp.Box(x=(0, 1), y=(0, 1)))
    assert corner == pytest.approx(2 * np.arcsinh(1), 1e-10)
    regions = {"in": DISK, "out": SQUARE - DISK}
    found, _ = integral(lambda z, n: 1.0 * (DISK.levels(z) < 0), SQUARE, regions=regions)
    assert found == pytest.approx(0.09 * pi, 1e-10)


@pytest.mark.slow
def test_a_ball_in_six_dimensions():
    ball = jp.Ball(1, **dict.fromkeys("abcdef", 0))
    found, _ = integral(lambda z, n: np.sum(z**2, axis=0), ball)
    assert found == pytest.approx(pi**3 / 8, 1e-5)
