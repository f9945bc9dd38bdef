"""Solves that go wrong, none of which may be called converged."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp

LINE, SQUARE, STRIP = jp.Box(x=(0, 1)), jp.Box(x=(0, 1), y=(0, 1)), jp.Box(x=(0, 1), t=(0, 1))
WALLS = jp.Dirichlet(0, at="boundary")
BUMP = jp.Dirichlet(lambda x: jnp.sin(jnp.pi * x), at={"t": 0})
STARVED = {"adaptive": False, "gauss_newton_steps": 2, "method": "vanilla"}


def decay(*conditions):
    return jp.Problem(lambda u, u_xx: u_xx - 4 * u, LINE, conditions)


def held(k, end):
    """One set of programs serves all values of its constants."""
    ends = [jp.Dirichlet(lambda end: end, at="boundary")]
    return jp.Problem(lambda u, u_xx, k: u_xx - k * u, LINE, ends, constants={"k": k, "end": end})


def laplace(*conditions):
    return jp.Problem(lambda u_laplacian: u_laplacian, SQUARE, conditions)


QUICK = {  # the problem, its settings, and what the message says
    "missing condition": (lambda: decay(jp.Dirichlet(1, at={"x": 0})), {}, "not determine"),
    "contradiction": (
        lambda: decay(jp.Dirichlet(1, at="boundary"), jp.Dirichlet(1.1, at={"x": 0.5})),
        {},
        "agree",
    ),
    "starved": (lambda: held(4, 1), {"optimiser": "adam", "budget": 0.001}, "raise its budget"),
    "collapse": (lambda: held(-(jnp.pi**2), 0), {}, "Zero satisfies"),
    "jump with no interface": (
        lambda: jp.Problem(
            lambda x, u_xx: jnp.where(x < 0.5, 1, 10) * u_xx,
            LINE,
            [jp.Dirichlet(lambda x: x, at="boundary")],
        ),
        {},
        "jumps at x=0.5",
    ),
}
LONG = {
    "no level": (lambda: laplace(jp.Neumann(lambda n_x: n_x, at="boundary")), {}),
    "a free side": (lambda: laplace(jp.Dirichlet(1, at=[{"x": 0}, {"x": 1}, {"y": 0}])), {}),
    "no velocity": (lambda: jp.Problem(lambda u_tt, u_xx: u_tt - u_xx, STRIP, [WALLS, BUMP]), {}),
    "no walls": (lambda: jp.Problem(lambda u_t, u_xx: u_t - 0.05 * u_xx, STRIP, [BUMP]), {}),
    "unbalanced flux": (
        lambda: laplace(jp.Neumann(0.1, at="boundary"), jp.Dirichlet(0, at={"x": 0, "y": 0})),
        {},
    ),
    "resonance": (lambda: jp.Problem(lambda u, u_xx: u_xx + jnp.pi**2 * u - 1, LINE, [WALLS]), {}),
    "blow-up": (
        lambda: jp.Problem(
            lambda u, u_t: u_t - u**2, jp.Box(t=(0, 2)), [jp.Dirichlet(1, at={"t": 0})]
        ),
        {},
    ),
    "starved shock": (jp.problems.burgers_1, STARVED | {"gauss_newton_steps": 30}),
    "starved fronts": (jp.problems.allen_cahn, STARVED | {"gauss_newton_steps": 30}),
    "starved growth": (jp.problems.reaction, STARVED | {"gauss_newton_steps": 30}),
    "few points": (jp.problems.helmholtz, STARVED | {"gauss_newton_steps": 50, "points": 4}),
}


@pytest.mark.parametrize("name", QUICK)
def test_a_wrong_answer_is_unconverged_with_its_cause(small, name):
    build, settings, cause = QUICK[name]
    solution = jp.solve(build(), **small | settings)
    assert solution.status == "unconverged" and cause in solution.message


def test_zero_is_a_right_answer(small, tmp_path, no_plots):
    for _ in "solved", "resumed":
        solution = jp.solve(held(0, 0), workdir=tmp_path, **small)
        assert solution.status == "converged" and not solution(x=np.linspace(0, 1, 200)).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG)
def test_a_wrong_answer_is_unconverged_at_full_size(name):
    build, settings = LONG[name]
    assert jp.solve(build(), time_limit=20, **settings).status == "unconverged"
