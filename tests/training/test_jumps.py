"""Statements that jump or kink, by the default recipe, against closed forms."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.pde.breaks import breaks_of

pytestmark = pytest.mark.usefixtures("no_plots")

LINE, X = jp.Box(x=(0, 1)), np.linspace(0, 1, 200)
ENDS = jp.Dirichlet(lambda x: x, at="boundary")


@pytest.mark.parametrize(
    ("source", "breaks"),
    [
        (lambda x, u: jnp.where(x < 0.37, 1.0, u), [0.37]),
        (lambda x, u: abs(x - 0.3) < 1e-7, [0.3 - 1e-7, 0.3, 0.3 + 1e-7]),
        (lambda x, u: jnp.interp(x, np.array([0, 0.1, 0.7, 2]), np.arange(4.0) ** 2), [0.1, 0.7]),
        (lambda x, u: x % 0.4 < 0.01, [0.01, 0.4, 0.41, 0.8, 0.81]),
        (lambda x, u: jnp.maximum(x**2, 0.25), [0.5]),
        (lambda x, u: jnp.where(x < u, jnp.sin(x), 0), []),
    ],
)
def test_the_planes_where_a_function_switches_are_found(x64, source, breaks):
    problem = jp.Problem(lambda x, u, u_xx: u_xx + source(x, u), LINE, [ENDS])
    np.testing.assert_allclose(breaks_of(problem)[0], breaks, rtol=1e-14)


def layers(place):
    flux = {"q": lambda x, T_x: jnp.where(x < place, 1.0, 100.0) * T_x}
    return jp.Problem(lambda q_x: q_x, LINE, [ENDS], fields="T", definitions=flux)


def test_a_flux_is_conserved_across_a_jump_of_its_coefficient(tmp_path):
    flux = 1 / (0.43 + 0.57 / 100)
    exact = flux * np.minimum(X, 0.43 + (X - 0.43) / 100)
    solved = jp.solve(layers(0.43), stop_at=1e-9, workdir=tmp_path)
    resumed = jp.solve(layers(0.43), stop_at=1e-9, workdir=tmp_path)
    for solution in solved, resumed, jp.load(tmp_path), jp.load(tmp_path, layers(0.43)):
        assert solution.status == "converged" and solution.snapshot.counts.cells <= 4
        np.testing.assert_allclose(solution(x=X), exact, atol=1e-9)
        np.testing.assert_allclose(solution("q", x=X), flux, rtol=1e-9)
    with pytest.raises(jp.InputError, match="not the one"):
        jp.load(tmp_path, layers(0.44))


@pytest.mark.parametrize(("below", "level"), [(3.0, 0.5), (11 / 3, 1 / 3), (0.2, 0.8)])
def test_a_conductivity_that_jumps_with_the_solution(below, level):
    flux = {"q": lambda u, u_x: jnp.where(u < level, below, 1.0) * u_x}
    problem = jp.Problem(lambda q_x: q_x, LINE, [ENDS], definitions=flux)
    solution = jp.solve(problem, stop_at=1e-5, cells="always")
    front = below * level / (below * level + 1 - level)
    assert solution.status == "converged" and len(solution.record.state.stages) == 1
    np.testing.assert_allclose(solution(x=X), np.interp(X, [0, front, 1], [0, level, 1]), atol=1e-4)


def test_a_beam_on_an_inner_support_has_a_jump_in_its_shear():
    """Two equal spans under an even load: each is pinned at one end and clamped at the other."""
    ends = jp.Condition(lambda u, u_xx: (u, u_xx), at="boundary")
    supports = [ends, jp.Dirichlet(0, at={"x": 0})]
    solution = jp.solve(
        jp.Problem(lambda u_xxxx: u_xxxx - 48, jp.Box(x=(-1, 1)), supports), stop_at=1e-9
    )
    assert solution.status == "converged"
    np.testing.assert_allclose(solution(x=1 - X), X - 3 * X**3 + 2 * X**4, atol=1e-9)


def test_a_step_becomes_a_shock_at_the_speed_of_rankine_and_hugoniot(tmp_path):
    problem = jp.Problem(
        lambda u_t, f_x: u_t + f_x,
        jp.Box(x=(-1, 1), t=(0, 1)),
        [jp.Dirichlet(lambda x: 1.0 * (x < 0), at={"t": 0}), jp.Dirichlet(1, at={"x": -1})],
        definitions={"f": lambda u: u**2 / 2},
    )
    jp.solve(problem, stop_at=0.2).save(tmp_path)
    solution = jp.load(tmp_path, problem)
    assert "has a shock" in solution.message and 0.02 < solution.estimated_error < 0.2
    np.testing.assert_allclose(solution(x=[0.4, 0.6], t=1), [1, 0], atol=1e-2)
    assert solution(x=0.495, t=1) > 0.5 > solution(x=0.505, t=1)


def test_a_step_with_no_transport_is_given_no_viscosity():
    start = jp.Dirichlet(lambda x: 1.0 + (x < 0.3), at={"t": 0})
    solution = jp.solve(
        jp.Problem(lambda u, u_t: u_t + u, LINE * jp.Box(t=(0, 1)), [start]), stop_at=1e-6
    )
    np.testing.assert_allclose(solution(x=X, t=1), (1 + (X < 0.3)) / np.e, rtol=1e-6)


@pytest.mark.slow
def test_a_step_the_other_way_opens_into_a_fan():
    start = jp.Dirichlet(lambda x: jnp.sign(x), at={"t": 0})
    problem = jp.Problem(lambda u, u_t, u_x: u_t + u * u_x, jp.Box(x=(-2, 2), t=(0, 1)), [start])
    x = np.linspace(-2, 2)
    np.testing.assert_allclose(jp.solve(problem, stop_at=0.05)(x=x, t=1), x.clip(-1, 1), atol=0.08)
