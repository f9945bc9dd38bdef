"""Problems as users bring them: in their own units and on their own shapes."""

import jax.numpy as jnp
import meshio
import numpy as np
import pytest

import jaxpinn as jp

GRID = np.linspace(0, 1, 101)


@pytest.mark.parametrize("k", [2, 12], ids=["smooth", "beyond polynomials"])
@pytest.mark.slow
def test_other_units_give_the_same_accuracy(small, relative_error, k):
    """A nonlinear problem for sin(k x) + x, with other lengths, factors, sizes and offsets."""

    def exact(z):
        return jnp.sin(k * z) + z

    def error_in(length, factor, size, offset):
        def equation(x, u, u_xx):
            excess = (u - offset) / size - exact(x / length)
            return factor * (length**2 * u_xx / size + k**2 * jnp.sin(k * x / length) - excess**3)

        ends = jp.Dirichlet(lambda x: offset + size * exact(x / length), at="boundary")
        problem = jp.Problem(equation, jp.Box(x=(0, length)), [ends])
        solution = jp.solve(problem, **small | {"gauss_newton_steps": 120})
        return relative_error((solution(x=length * GRID) - offset) / size, np.sin(k * GRID) + GRID)

    tiny = 10 ** np.random.default_rng(k).uniform(-8, -2, 3)
    for units in (1, 1, 1, 0), (1e3, 1e6, 1, 300), (*tiny, 0):
        assert error_in(*units) < (1e-9 if k == 2 else 1e-6), units


@pytest.mark.slow
def test_a_stress_and_a_displacement_eleven_decades_apart(relative_error):
    bar = jp.Problem(
        lambda x, s, s_x, u_x: (s_x + 1e9 * jnp.sin(20 * x), s - 2e11 * u_x),
        jp.Box(x=(0, 1)),
        [jp.Dirichlet(0, at={"x": 0}), jp.Dirichlet(0, at={"x": 1}, field="s")],
        fields=("u", "s"),
    )
    solution, exact = jp.solve(bar, width=8, depth=2), np.sin(20 * GRID) / 20 - GRID * np.cos(20)
    assert solution.status == "converged" and relative_error(solution(x=GRID), exact / 4000) < 1e-4


@pytest.mark.slow
def test_a_field_under_a_root_starts_where_the_root_exists(small):
    tank = jp.Problem(
        lambda u, u_t: u_t + jnp.sqrt(u), jp.Box(t=(0, 1)), [jp.Dirichlet(1, {"t": 0})]
    )
    np.testing.assert_allclose(jp.solve(tank, **small)(t=GRID), (1 - GRID / 2) ** 2, 1e-4)


@pytest.fixture(scope="module")
def ring(small, tmp_path_factory):
    """Laplace's equation between two circles, saved and loaded with no problem."""
    domain = jp.Ball(2, x=0, y=0).named("rim") - jp.Ball(1, x=0, y=0).named("hole")
    conditions = [jp.Dirichlet(lambda x: x * 1.25, at="rim"), jp.Neumann(0, at="hole")]
    problem, workdir = (
        jp.Problem(lambda u_laplacian: u_laplacian, domain, conditions),
        tmp_path_factory.mktemp("ring"),
    )
    jp.solve(
        problem, workdir=workdir, **small | {"gauss_newton_steps": 40, "depth": 3, "points": 512}
    )
    return jp.load(workdir)


def test_a_hole_has_the_right_flux_and_no_values(ring):
    x = np.array([-2, -1, 0, 1.5])
    np.testing.assert_allclose(ring(x=x, y=0), [-2.5, -2, np.nan, 1.5 + 1 / 1.5], rtol=1e-3)
    assert ring("u_x", x=0, y=1) == pytest.approx(2, rel=1e-2)


@pytest.mark.parametrize("name", ["u.vtu", "u.vtk"])
def test_results_go_to_vtk(ring, tmp_path, name):
    ring.export(tmp_path / name, "u", "u_x", x=[1, 1.5], y=0.5)
    mesh = meshio.read(tmp_path / name)
    assert mesh.points.tolist() == [[1, 0.5, 0], [1.5, 0.5, 0]]
    assert np.array_equal(mesh.point_data["u_x"], ring("u_x", x=[1, 1.5], y=0.5))


@pytest.mark.slow
def test_two_materials_with_one_unknown_conductivity(small, tmp_path):
    """A flux of 200 through 1.38 and then 400, whose far end shows the second."""
    problem = jp.Problem(
        lambda k, u_xx: k * u_xx,
        jp.Box(x=(0, 1)),
        [
            jp.Dirichlet(293.15, at={"x": 0}),
            jp.Condition(lambda k, u_n: k * u_n - 200, at={"x": 1}),
            jp.Interface(lambda u: u, lambda k, u_n: k * u_n, between=("glass", "metal")),
            jp.Dirichlet(293.15 + 100 / 1.38 + 0.25, at={"x": 1}),
        ],
        constants={"k": jp.Piecewise(glass=1.38, metal=jp.Unknown(300))},
        regions={"glass": jp.Box(x=(0, 0.5)), "metal": jp.Box(x=(0.5, 1))},
    )
    jp.solve(problem, **small | {"gauss_newton_steps": 60}).save(tmp_path)
    solution = jp.load(tmp_path)
    assert solution.constants["k[metal]"] == pytest.approx(400, rel=1e-3)
    np.testing.assert_allclose(solution("u_x", x=[0.2, 0.8]), [200 / 1.38, 0.5], rtol=1e-3)


@pytest.mark.slow
def test_one_model_for_a_range_of_a_constant(small, relative_error, tmp_path):
    start = [jp.Dirichlet(1, at={"t": 0})]
    problem = jp.Problem(
        lambda u, u_t, k: u_t + k * u, jp.Box(t=(0, 1)), start, constants={"k": jp.Range(1, 3)}
    )
    jp.solve(problem, activation="adaptive_tanh", workdir=tmp_path, **small | {"budget": 3})
    solution, k = jp.load(tmp_path), np.array([[1], [2.5]])
    assert relative_error(solution(t=GRID, k=k), np.exp(-k * GRID)) < 1e-4
    assert relative_error(solution("u_k", t=GRID, k=2), -GRID * np.exp(-2 * GRID)) < 1e-3


@pytest.mark.slow
def test_short_waves_get_a_network_of_sines_that_reloads(relative_error, tmp_path):
    ripples = jp.Problem(
        lambda x, u_xx: u_xx + 90**2 * jnp.sin(90 * x),
        jp.Box(x=(0, 1)),
        [jp.Dirichlet(lambda x: jnp.sin(90 * x), at="boundary")],
    )
    jp.solve(ripples, depth=2, points=400).save(tmp_path)
    solution = jp.load(tmp_path)
    assert solution.snapshot.size.waves
    assert relative_error(solution(x=GRID), np.sin(90 * GRID)) < 1e-5


@pytest.mark.slow
def test_stages_are_chosen_from_an_easy_start(relative_error):
    problem = jp.Problem(
        lambda u_x, u_xx, eps: eps * u_xx - u_x,
        jp.Box(x=(0, 1)),
        [jp.Dirichlet(lambda x: x, at="boundary")],
        constants={"eps": 0.01},
        curriculum={"eps": 0.3},
    )
    solution = jp.solve(problem, width=8, depth=2)
    values = [stage.constants["eps"] for stage in solution.record.state.stages]
    assert len(values) > 3 and values == sorted(values, reverse=True) and values[-1] == 0.01
    assert relative_error(solution(x=GRID), np.exp((GRID - 1) / 0.01)) < 1e-4
