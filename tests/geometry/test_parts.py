"""Conditions on part of a side or of the time, and on a polygon's named edges."""

import json

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.geometry import faces, rebuild
from jaxpinn.geometry.panels import nodes_on
from jaxpinn.pde.diagnosis import shortage

SQUARE, STRIP = jp.Box(x=(0, 1), y=(0, 1)), jp.Box(x=(0, 1), t=(0, 1))
PLATE = SQUARE - jp.Ball(0.2, x=0.5, y=0.5).named("hole")
CORNERS = {"x": [0, 2, 2, 0], "y": [0, 0, 1, 1]}
DUCT = jp.Polygon(**CORNERS, edges=["wall", "outlet", "wall", "inlet"])
FIRST, SECOND = np.random.default_rng(0).random((2, 2000))


def draw(face):
    return face.draw(np.random.default_rng(0), face.domain.low, face.domain.high, 200)


def laplace(domain, *conditions):
    return jp.Problem(lambda u_laplacian: u_laplacian, domain, conditions)


def heat(*conditions):
    return jp.Problem(lambda u_t, u_xx: u_t - u_xx, STRIP, conditions)


@pytest.mark.parametrize("domain", [SQUARE, PLATE], ids=["box", "plate"])
def test_panels_end_where_part_of_a_side_does(domain):
    (face,) = faces(domain, {"y": 0, "x": (0.1, 0.7)})
    nodes = nodes_on(face, domain.low, domain.high, lambda z: 0 * z + 0.25, 6)
    x = nodes.coords[0]
    assert 0.6 * np.exp(x) @ nodes.shares == pytest.approx(np.exp(0.7) - np.exp(0.1), rel=1e-14)
    assert 0.6 * np.abs(x - 0.25) @ nodes.shares == pytest.approx(0.1125, rel=1e-14)
    assert nodes.local.sum() == pytest.approx(0.6 / 0.25, rel=1e-5)
    assert (nodes.normals[1] == -1).all()


def test_a_window_of_time_has_only_its_share_of_a_condition():
    (term,) = heat(jp.Dirichlet(1, at={"x": 0, "t": (0, 0.3)})).condition_terms
    rng = np.random.default_rng(0)
    during = term.support.draw(rng, np.array([0, 0.2]), np.array([1, 0.5]), 50)
    assert during.weight.all() and 0.2 <= during.coords[1].min() < during.coords[1].max() <= 0.3
    assert not term.support.draw(rng, np.array([0, 0.3]), np.ones(2), 50).weight.any()


def test_a_named_part_can_be_narrowed_in_space_and_time():
    (face,) = faces(PLATE * jp.Box(t=(0, 1)), {"part": "hole", "x": (0.5, 1), "t": (0, 0.3)})
    x, y, t = draw(face)[0]
    np.testing.assert_allclose(np.hypot(x - 0.5, y - 0.5), 0.2)
    assert x.min() >= 0.5 and 0.29 < t.max() <= 0.3


@pytest.mark.parametrize(
    "duct",
    [
        DUCT,
        rebuild(json.loads(json.dumps(DUCT.describe()))),
        jp.Polygon(x=[0, 0, 2, 2, 0], y=[0, 1, 1, 0, 0], edges=["inlet", "wall", None, "wall"]),
    ],
    ids=["plain", "rebuilt", "closed and clockwise"],
)
def test_edges_are_selected_by_name(duct):
    ((coords, normals),) = map(draw, faces(duct, "inlet"))
    assert not coords[0].any() and np.ptp(coords[1]) > 0.98 and (normals[0] == -1).all()
    coords, normals = np.concatenate([draw(face) for face in faces(duct, "wall")], axis=-1)
    np.testing.assert_equal(normals[1], 2 * coords[1] - 1)
    assert len(faces(duct, "boundary")) == 4


def test_a_polygon_without_names_keeps_its_description():
    assert jp.Polygon(**CORNERS).describe() == ["Polygon", CORNERS]


def test_a_gap_between_partial_conditions_is_a_shortage():
    rest = jp.Dirichlet(1, at=[{"x": 0}, {"x": 1}, {"y": 1}, {"y": 0, "x": (0, 0.5)}])
    assert not shortage(laplace(SQUARE, rest, jp.Neumann(0, at={"y": 0, "x": (0.5, 1)})))
    assert "x=0.500" in shortage(laplace(SQUARE, rest, jp.Neumann(0, {"y": 0, "x": (0.501, 1)})))
    assert "x=2," in shortage(laplace(DUCT, jp.Dirichlet(1, at=["inlet", "wall"])))
    start, walls = jp.Dirichlet(1, at={"t": 0}), jp.Dirichlet(0, at="boundary")
    assert "x=0," in shortage(heat(start, jp.Dirichlet(0, at=[{"x": 1}, {"x": 0, "t": (0, 0.9)}])))
    left, right = (jp.Dirichlet(1, at={"t": 0, "x": span}) for span in [(0, 0.4), (0.4, 1)])
    assert shortage(heat(walls, left)) == "the start" and not shortage(heat(walls, left, right))


@pytest.mark.slow
def test_a_side_that_is_part_held_and_part_insulated(relative_error):
    def exact(x, y, xp=jnp):
        """The real part of the root of z − 0.3."""
        return xp.sqrt((xp.hypot(x - 0.3, y) + x - 0.3) / 2)

    problem = laplace(
        SQUARE,
        jp.Dirichlet(0, at={"y": 0, "x": (0, 0.3)}),
        jp.Neumann(0, at={"y": 0, "x": (0.3, 1)}),
        jp.Dirichlet(exact, at=[{"x": 0}, {"x": 1}, {"y": 1}]),
    )
    solution = jp.solve(problem, cells="always", stop_at=3e-3)
    assert solution.status == "converged"
    assert relative_error(solution(x=FIRST, y=SECOND), exact(FIRST, SECOND, np)) < 1e-3


def test_a_wall_that_is_switched_off(relative_error):
    problem = heat(
        jp.Dirichlet(lambda x: 1 - x, at={"t": 0}),
        jp.Dirichlet(1, at={"x": 0, "t": (0, 0.3)}),
        jp.Dirichlet(0, at=[{"x": 0, "t": (0.3, 1)}, {"x": 1}]),
    )
    solution, k = jp.solve(problem, cells="always", stop_at=1e-3), np.pi * np.c_[1:500]
    decay = np.sum(2 / k * np.sin(k * FIRST) * np.exp(-(k**2) * np.abs(SECOND - 0.3)), axis=0)
    assert solution.status == "converged"
    exact = np.where(SECOND < 0.3, 1 - FIRST, decay)
    assert relative_error(solution(x=FIRST, t=SECOND), exact) < 1e-5


def test_a_duct_with_named_edges_is_solved_saved_and_loaded(tmp_path):
    inflow = jp.Neumann(lambda y: jnp.pi * jnp.cos(jnp.pi * y), at="inlet")
    problem = laplace(DUCT, inflow, jp.Neumann(0, at="wall"), jp.Dirichlet(0, at="outlet"))
    jp.solve(problem, cells="always", stop_at=1e-4).save(tmp_path)
    x, y, solution = 2 * FIRST, SECOND, jp.load(tmp_path)
    exact = np.cos(np.pi * y) * np.sinh(np.pi * (2 - x)) / np.cosh(2 * np.pi)
    np.testing.assert_allclose(solution(x=x, y=y), exact, atol=1e-4)
    assert len(faces(solution.domain, "wall")) == 2


def test_an_integral_holds_only_on_its_part_of_the_space_and_time():
    def total(t):
        return jnp.exp(t) * np.expm1(0.7) + jnp.maximum(0.4 - t, 0)

    problem = heat(
        jp.Dirichlet(lambda x, t: jnp.exp(x + t), at=[{"t": 0}, "boundary"]),
        jp.Integral(lambda u: u, equals=total, at={"x": (0, 0.7), "t": (0.4, 1)}),
    )
    assert max(problem.check(lambda x, t: jnp.exp(x + t)).values()) < 1e-13
    solution = jp.solve(problem, cells="always", stop_at=1e-6)
    np.testing.assert_allclose(solution(x=FIRST, t=SECOND), np.exp(FIRST + SECOND), rtol=1e-8)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: faces(SQUARE, {"y": 0, "x": (0.5, 0.2)}), "low < high"),
        (lambda: faces(SQUARE, {"y": 0, "x": (0.5, 2)}), r"x is in \[0.0, 1.0\]"),
        (lambda: faces(SQUARE, {"y": 0, "x": (0, 0.2, 0.5)}), r"must be \(low, high\)"),
        (lambda: faces(PLATE, {"part": "hole", "x": (0, 0.1)}), "misses the domain"),
        (lambda: faces(PLATE, {"part": "hole", "x": 0.5}), "needs an interval"),
        (lambda: faces(DUCT, "inlets"), "Did you mean 'inlet'"),
        (lambda: laplace(SQUARE, jp.Neumann(0, at={"x": (0, 0.5)})), "no outward normal"),
        (lambda: jp.Polygon(**CORNERS, edges=["a", "b"]), "has 4 edges"),
        (lambda: jp.Polygon(**CORNERS, edges="wall"), "has 4 edges"),
        (lambda: jp.Polygon(**CORNERS, edges=["a", "b", "c", 4]), "must be text"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(build, message):
    with pytest.raises(jp.InputError, match=message):
        build()
