"""Enclosures against sampled values, and subdivision against integrals in closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxpinn.autodiff.tracing.dependence import reads
from jaxpinn.autodiff.tracing.intervals import Interval, enclose
from jaxpinn.geometry.subdivision import subdivide

KNOTS = np.linspace(-2, 2, 41)
TABLE = np.random.default_rng(0).normal(size=41)
ROTATION, KEY = np.array([[0.6, -0.8], [0.8, 0.6]]), jax.random.key(0)
FUNCTIONS = {
    "bump": lambda x, y: jnp.exp(-((x - 0.3) ** 2 + y * y) / 0.01),
    "waves": lambda x, y: jnp.sin(7 * x) * jnp.cos(3 * y) - abs(x) / (3 + y),
    "sech": lambda x, y: 1 / jnp.cosh(20 * (x - y)) + jax.nn.sigmoid(x),
    "switch": lambda x, y: jnp.where((abs(x) < 0.1) & ~(y > 0.5), x + 5, y),
    "cycle": lambda x, y: (x % 0.7 < 0.05) * jnp.floor(y) + jnp.sign(x) + jnp.heaviside(y, 0.5),
    "table": lambda x, y: jnp.interp(x, KNOTS, TABLE),
    "look-up": lambda x, y: jnp.asarray(TABLE)[jnp.searchsorted(KNOTS, x)],
    "train": lambda x, y: jnp.sum((x >= KNOTS) & (x < KNOTS + 0.01)) * 1.0,
    "rotated": lambda x, y: jnp.exp(-jnp.sum((ROTATION @ jnp.array([x, y])) ** 2)),
    "length": lambda x, y: (lambda d: d @ d)(jnp.array([x, y])),
    "complex": lambda x, y: jnp.imag((2 - 3j) * (x + 1j * y)),
    "random": lambda x, y: jax.random.normal(KEY, (2,)) @ jnp.array([x, y]),
    "branch": lambda x, y: jax.lax.cond(x > y, lambda: x**2, lambda: jnp.clip(y, -1, 0)),
}


def enclosure_of(function):
    jaxpr = jax.make_jaxpr(function)(0.0, 0.0)
    return jax.jit(jax.vmap(lambda low, high: enclose(jaxpr, list(map(Interval, low, high)))[0], 1))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_enclosure_holds_every_value_and_shrinks_with_its_box(x64, name):
    rng, function = np.random.default_rng(1), FUNCTIONS[name]
    low, sides = rng.uniform(-1.9, 0.9, (2, 400)), 10 ** rng.uniform(-3, 0, (2, 400))
    enclosure = enclosure_of(function)
    least, most = enclosure(low, low + sides)
    points = low[:, None] + sides[:, None] * rng.random((2, 50, 400))
    values = jax.jit(jnp.vectorize(function))(*points)
    assert (values >= least - 1e-12).all() and (values <= most + 1e-12).all()
    least, most = enclosure(low, low + 1e-9)
    assert np.median(most - least) < 1e-6


@pytest.mark.parametrize(
    ("function", "integral"),
    [
        (lambda x, y: jnp.exp(-((x - 0.31) ** 2 + (y - 0.77) ** 2) / 1e-12) / 1e-12, np.pi),
        (lambda x, y: jnp.where(abs(x - 0.123) < 1e-8, 1e8, 0) + jnp.sin(y), 3 - np.cos(1)),
        (lambda x, y: jnp.exp(-((x - 0.3) * (x - 0.3) + (y - 0.6) ** 2) / 1e-10) / 1e-10, np.pi),
        (lambda x, y: x**-0.5 + 1e8 * ((abs(x - 0.4) < 5e-5) & (abs(y - 0.3) < 5e-5)), 3),
        (lambda x, y: jnp.where((x + 0.05) % 0.1 < 1e-6, 1e5, 0), 1),
    ],
)
def test_boxes_integrate_a_source_that_random_points_miss(x64, function, integral):
    enclosure = enclosure_of(function)

    def padded(low, high):
        ends = (np.pad(z, [(0, 0), (0, 512 - z.shape[1])]) for z in (low, high))
        return np.array(enclosure(*ends))[:, None, : low.shape[1]]

    boxes = subdivide(padded, 2, [0, 1], 1e-13)
    points, volumes = boxes.points(np.random.default_rng(0), 20_000)
    assert volumes.sum() == pytest.approx(1)
    assert volumes @ jax.jit(jnp.vectorize(function))(*points) == pytest.approx(integral, rel=0.05)


@pytest.mark.parametrize("across", [[3], [0, 5]])
@pytest.mark.parametrize("dimensions", [6, 10])
def test_boxes_find_a_ridge_on_a_slope_in_many_dimensions(dimensions, across):
    def ridge(distances):  # its integral is one
        return np.prod(np.exp(-np.pi * (distances / 1e-4) ** 2) / 1e-4, axis=0)

    def enclosure(low, high):
        ends = low[across] - 0.37, high[across] - 0.37
        least, most = ridge(np.abs(ends).max(axis=0)), ridge(np.clip(0, *ends))
        return [least + low.sum(axis=0)], [most + high.sum(axis=0)]

    boxes = subdivide(enclosure, dimensions, range(dimensions), 1e-13)
    points, volumes = boxes.points(np.random.default_rng(0), 20_000)
    assert volumes @ ridge(points[across] - 0.37) == pytest.approx(1, rel=0.3)


def test_each_argument_is_known_by_how_it_is_read():
    def function(a, b, c, unused):
        return a**3 / 2 * jnp.exp(b) + jnp.where(c > 0, a, 1)

    (found,) = reads(jax.make_jaxpr(function)(0.0, 0.0, 0.0, 0.0), "abcd")
    assert found == (set("abc"), set("bc"), set("c"))
