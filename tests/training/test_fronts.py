"""Conductivities that jump or nearly jump with the solution, against Kirchhoff's transform."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import erf
from scipy import special
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import brentq

import jaxpinn as jp

LINE, X = jp.Box(x=(0, 1)), np.linspace(0, 1, 201)
ENDS = [jp.Dirichlet(lambda x: 263 + 30 * x, at="boundary")]


def soil(u, width, xp=jnp):
    return 1.05 - 0.95 * xp.tanh((u - 273) / width)


def conducting(flux, **constants):
    return jp.Problem(lambda q_x: q_x, LINE, ENDS, definitions={"q": flux}, constants=constants)


def check_profile(solution, conductivity):
    levels = np.linspace(263, 293, 600_001)
    potentials = cumulative_trapezoid(conductivity(levels), initial=0)
    assert solution.status == "converged"
    assert solution(x=X) == pytest.approx(
        np.interp(X * potentials[-1], potentials, levels), abs=5e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [0.01, 20, 300])
def test_a_large_jump_of_the_conductivity(frozen):
    problem = conducting(lambda u, u_x: jnp.where(u < 273, frozen, 1.0) * u_x)
    check_profile(jp.solve(problem, stop_at=1e-5), lambda u: np.where(u < 273, frozen, 1))


def test_a_steep_conductivity_takes_few_cells():
    solution = jp.solve(conducting(lambda u, u_x: soil(u, 0.1) * u_x), stop_at=1e-6)
    check_profile(solution, lambda u: soil(u, 0.1, np))
    assert solution.history[-1]["cells"] < 40


@pytest.mark.slow
@pytest.mark.parametrize("widths", [(1.0, 30.0), (30.0, 3.0)])
def test_a_sweep_of_the_steepness_starts_from_the_last_answer_and_reloads(widths, tmp_path):
    flux = lambda u, u_x, width: soil(u, width) * u_x  # noqa: E731
    first, second = (conducting(flux, width=each) for each in widths)
    jp.solve(second, init=jp.solve(first, stop_at=1e-6), stop_at=1e-6, workdir=tmp_path)
    for loaded in jp.load(tmp_path, second), jp.load(tmp_path):
        check_profile(loaded, lambda u: soil(u, widths[1], np))


@pytest.mark.slow
def test_a_curved_front_in_a_plane():
    def exact(x, y):
        potential = 2.5 * x + 0.25 * jnp.sin(jnp.pi * x) * jnp.cosh(jnp.pi * (y - 0.5))
        return jnp.maximum(potential / 4, potential - 1.5)

    problem = jp.Problem(
        lambda p_x, q_y: p_x + q_y,
        jp.Box(x=(0, 1), y=(0, 1)),
        [jp.Dirichlet(exact, at="boundary")],
        definitions={
            "p": lambda u, u_x: jnp.where(u < 0.5, 4, 1) * u_x,
            "q": lambda u, u_y: jnp.where(u < 0.5, 4, 1) * u_y,
        },
    )
    solution, (x, y) = jp.solve(problem, stop_at=1e-3), np.meshgrid(X, X)
    assert solution.status == "converged"
    assert np.linalg.norm(solution(x=x, y=y) - exact(x, y)) < 2e-3 * np.linalg.norm(exact(x, y))


@pytest.mark.slow
def test_a_front_of_frost_moves_as_the_root_of_time():
    def imbalance(z):
        return 2 * np.exp(-z * z / 4) / special.erf(z / 2) - np.exp(-z * z) / special.erfc(z) / 2

    front = brentq(imbalance, 0.01, 5)

    def exact(x, t):
        z = x / (2 * jnp.sqrt(t))
        frozen = erf(z / 2) / special.erf(front / 2) - 1
        return jnp.where(z < front, frozen, (1 - (1 - erf(z)) / special.erfc(front)) / 2)

    problem = jp.Problem(
        lambda u_t, q_x: u_t - q_x,
        jp.Box(x=(0, 1), t=(0.01, 0.05)),
        [jp.Dirichlet(exact, at="boundary"), jp.Dirichlet(exact, at={"t": 0.01})],
        definitions={"q": lambda u, u_x: jnp.where(u < 0, 4, 1) * u_x},
    )
    solution = jp.solve(problem, stop_at=2e-2, tolerance=2e-2)
    assert solution.status == "converged"
    assert solution(x=X, t=0.05) == pytest.approx(np.asarray(exact(X, 0.05)), abs=2e-2)
