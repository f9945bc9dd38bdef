"""Tables as constants and values, against SciPy and closed forms."""

import jax
import numpy as np
import pytest
from scipy.interpolate import CubicSpline, RegularGridInterpolator, make_interp_spline

import jaxpinn as jp
from jaxpinn.pde.fingerprint import traces

LINE, STRIP = jp.Box(x=(0, 1)), jp.Box(x=(0, 1), t=(0, 1))
ENDS = [jp.Dirichlet(0, at={"x": 0}), jp.Dirichlet(1, at={"x": 1})]


def rows(count):
    """Uneven places from 0 to 1, and values between 1 and 2."""
    shifts, values = np.random.default_rng(count).random((2, count))
    places = np.cumsum(1 + shifts)
    return (places - places[0]) / np.ptp(places), 1 + values


def evaluated(table, domain, name, coords):
    problem = jp.Problem(lambda u, q: u - q, domain, constants={"q": table})
    return problem.scope.lookup(name).on_points(coords, {}, {}, {})


def rod(table):
    flux = {"q": lambda k, u_x: k * u_x}
    return jp.Problem(lambda q_x: q_x, LINE, ENDS, constants={"k": table}, definitions=flux)


@pytest.mark.parametrize("kind", ["linear", "cubic", "step"])
def test_values_and_slopes_are_scipys_for_rows_in_any_order(kind, x64):
    (x, q), z = rows(20), np.random.default_rng(0).random((1, 200))
    exact = CubicSpline(x, q) if kind == "cubic" else make_interp_spline(x, q, kind == "linear")
    order = np.random.default_rng(0).permutation(20)
    table = jp.Table({"x": x[order], "q": q[order], "other": q}, "q", kind)
    for name, derivative in ("q", 0), ("q_x", 1):
        found = jax.jit(lambda name=name: evaluated(table, LINE, name, z))()
        np.testing.assert_allclose(found, exact(z[0], derivative), atol=1e-12)


def test_a_grid_in_three_coordinates(x64):
    grid, rng = [rows(count)[0] for count in (4, 5, 6)], np.random.default_rng(0)
    q, z = rng.random((4, 5, 6)), rng.random((3, 100))
    table = jp.Table({"t": grid[2], "x": grid[0], "y": grid[1], "q": q}, "q")
    found = jax.jit(lambda: evaluated(table, jp.Box(x=(0, 1), y=(0, 1), t=(0, 1)), "q", z))()
    np.testing.assert_allclose(found, RegularGridInterpolator(grid, q)(z.T), atol=1e-14)


def test_the_bounds_of_a_spline_hold_it_and_shrink_with_the_box(x64):
    (x, q), rng = rows(100), np.random.default_rng(0)
    spline = jp.Table({"x": x, "q": q}, "q", "cubic").on(LINE).spline
    start, length = rng.random(500), 10 ** rng.uniform(-6, 0, 500)
    least, most = jax.jit(spline.bounds)([start], [start + length])
    values = CubicSpline(x, q)(np.linspace(start, start + length, 100).clip(max=1))
    assert (least <= values + 1e-12).all() and (values <= most + 1e-12).all()
    assert (most - least < 1000 * length).all()


@pytest.mark.parametrize("kind", ["linear", "step"])
def test_an_ode_that_a_table_drives(kind):
    t, q = rows(50)
    forcing = {"q": jp.Table({"t": t, "q": q}, "q", kind)}
    start = jp.Dirichlet(0, at={"t": 0})
    solution = jp.solve(
        jp.Problem(lambda u_t, q: u_t - q, jp.Box(t=(0, 1)), start, constants=forcing)
    )
    exact = make_interp_spline(t, q, kind == "linear").antiderivative()(t[:-1])
    assert solution.status == "converged" and solution.record.state.is_on_mesh
    np.testing.assert_allclose(solution(t=t[:-1]), exact, atol=1e-12)


def test_a_tabulated_conductivity_is_solved_on_cells_and_reloads(tmp_path):
    x, k = rows(8)
    np.savetxt(file := tmp_path / "k.csv", np.c_[x, k], delimiter=",", header="x (m),k")
    solution = jp.solve(rod(jp.Table(file, "k")), cells="always", stop_at=1e-4)
    resistance = np.cumsum(np.diff(x) * np.diff(np.log(k)) / np.diff(k))
    np.testing.assert_allclose(solution(x=x[1:]), resistance / resistance[-1], atol=2e-4)
    solution.save(saved := tmp_path / "saved")
    assert jp.load(saved)(x=0.5) == solution(x=0.5)
    assert jp.load(saved, rod(jp.Table({"x": x, "k": k}, "k")))("k", x=x[3]) == k[3]
    with pytest.raises(jp.InputError, match="not the one that was solved"):
        jp.load(saved, rod(jp.Table({"x": x, "k": k + 1e-12 * (x == 1)}, "k")))


@pytest.mark.slow
def test_heat_with_a_tabulated_start_and_wall(relative_error):
    (z, f), (x, t) = rows(10), np.random.default_rng(0).random((2, 200))
    f, g, k = f * z * (1 - z), f * z, np.pi * np.c_[1:2000]
    conditions = [
        jp.Dirichlet(jp.Table({"x": z, "u": f}, "u"), at={"t": 0}),
        jp.Dirichlet(jp.Table({"t": z, "u": g}, "u"), at={"x": 0}),
        jp.Dirichlet(0, at={"x": 1}),
    ]
    solution = jp.solve(jp.Problem(lambda u_t, u_xx: u_t - u_xx, STRIP, conditions), stop_at=1e-4)
    bends, turns = (np.diff(np.diff(each) / np.diff(z), prepend=0) for each in (f, g))
    modes = -2 / k**2 * np.c_[np.sin(k * z[:-1]) @ bends] * np.exp(-(k**2) * t)
    for start, turn in zip(z, turns, strict=False):
        modes += 2 * turn / k**3 * np.expm1(-(k**2) * (t - start).clip(0))
    exact = np.interp(t, z, g) * (1 - x) + np.sum(modes * np.sin(k * x), axis=0)
    assert solution.status == "converged" and relative_error(solution(x=x, t=t), exact) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("cells", ["always", "never"])
def test_a_hundred_thousand_rows(cells):
    x = np.linspace(0, 1, 100_000)
    solution = jp.solve(rod(jp.Table({"x": x, "k": np.exp(-x)}, "k")), cells=cells, stop_at=1e-4)
    assert solution.status == "converged"
    np.testing.assert_allclose(solution(x=x), np.expm1(x) / np.expm1(1), atol=1e-4)


def test_a_value_need_cover_only_its_place_and_an_edit_makes_another_problem():
    def held(u, kind="linear"):
        wall = jp.Dirichlet(jp.Table({"t": [0, 0.3], "u": u}, "u", kind), {"x": 0, "t": (0, 0.3)})
        return traces(jp.Problem(lambda u_t, u_xx: u_t - u_xx, STRIP, wall))["whole"]

    assert held([0, 1]) == held([0.0, 1.0])
    assert len({held([0, 1]), held([0, 1 + 1e-15]), held([0, 1], "step")}) == 3


@pytest.mark.parametrize(
    ("columns", "kind", "message"),
    [
        ({"x": [0, 1], "q": [1, 2]}, "spline", "Valid choices: linear, cubic, step"),
        ({"x": [0, 1], "p": [1, 2]}, "linear", "lacks the column"),
        ({"s": [0, 1], "q": [1, 2]}, "linear", r"coordinates \('x', 't'\).*\['s'\]"),
        ({"x": [0, 1], "q": [1, np.nan]}, "linear", "row 2.*q is missing"),
        ({"x": [0, 1, 0], "q": [1, 2, 3]}, "linear", "row 3.*the same x"),
        ({"x": [0, 1, 0.5], "t": [0, 1, 0.2], "q": [1, 2, 3]}, "linear", "not a full grid"),
        ({"x": [0, 0.99999], "q": [1, 2]}, "linear", "does not cover.*0.99999"),
        ({"t": [0.1, 1], "q": [1, 2]}, "step", "does not cover"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(columns, kind, message):
    with pytest.raises(jp.InputError, match=message):
        jp.Problem(lambda u, q: u - q, STRIP, constants={"q": jp.Table(columns, "q", kind)})
