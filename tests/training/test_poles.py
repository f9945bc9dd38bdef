"""Rates with a pole, beyond which lie solutions with negative concentrations."""

import signal

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.optimize import brentq

import jaxpinn as jp

LINE, SEALED = jp.Box(x=(0, 1)), jp.Neumann(0, at={"x": 0})
FED = [SEALED, jp.Dirichlet(1, at={"x": 1})]


def uptake(conditions, **constants):
    return jp.Problem(
        lambda u, u_xx, V, K: u_xx - V * u / (K + u), LINE, conditions, constants=constants
    )


def slope(u, V, K):
    """The first integral, where the core is depleted."""
    return np.sqrt(2 * V * (u - K * np.log1p(u / K)))


def check_profile(solution, wall, V, K):
    levels = wall * np.array([0.01, 0.1, 0.5, 1])
    depths = np.array([quad(lambda u: 1 / slope(u, V, K), level, wall)[0] for level in levels])
    assert solution.status == "converged"
    assert solution(x=np.append(1 - depths, 0)) == pytest.approx([*levels, 0], abs=1e-4 * wall)


@pytest.mark.parametrize("K", [1e-3, 1e-6, pytest.param(1e-12, marks=pytest.mark.slow)])
def test_an_uptake_stops_where_nothing_is_left(K):
    check_profile(jp.solve(uptake(FED, V=50, K=K), stop_at=1e-6), 1, 50, K)


@pytest.mark.slow
def test_a_function_wholly_beyond_the_pole_is_no_answer_either():
    film = jp.Condition(lambda u, u_x: u_x - 2 * (1 - u), at={"x": 1})
    wall = brentq(lambda u: slope(u, 50, 1e-4) - 2 * (1 - u), 1e-6, 1)
    check_profile(jp.solve(uptake([SEALED, film], V=50, K=1e-4), stop_at=1e-6), wall, 50, 1e-4)


@pytest.mark.slow
def test_a_march_stays_on_its_side_of_the_pole():
    count, x = 200, np.linspace(0.0025, 0.9975, 200)

    def rates(_, u):
        return np.diff(np.r_[u[0], u, 2 - u[-1]], 2) * count**2 - 10 * u / (1e-3 + abs(u))

    exact = solve_ivp(rates, (0, 0.5), np.ones(count), "BDF", rtol=1e-7, atol=1e-10).y[:, -1]
    problem = jp.Problem(
        lambda u, u_t, u_xx: u_t - u_xx + 10 * u / (1e-3 + u),
        jp.Box(x=(0, 1), t=(0, 0.5)),
        [*FED, jp.Dirichlet(1, at={"t": 0})],
    )
    solution = jp.solve(problem, stop_at=1e-4)
    assert solution.status == "converged"
    assert solution(x=x, t=0.5) == pytest.approx(exact, abs=2e-4)


def test_a_divisor_may_change_sign_where_the_quotient_is_bounded():
    """As in the rates of Hodgkin and Huxley."""
    start, times = [jp.Dirichlet(1, at={"t": 0})], np.linspace(0, 2, 9)
    problem = jp.Problem(lambda u, u_t: u_t + u / (1 - jnp.exp(-u)), jp.Box(t=(0, 2)), start)
    solution = jp.solve(problem, stop_at=1e-6)
    exact = solve_ivp(lambda _, u: u / np.expm1(-u), (0, 2), [1.0], t_eval=times, rtol=1e-9).y[0]
    assert solution.status == "converged" and exact[-1] < 0
    assert solution(t=times) == pytest.approx(exact, abs=1e-5)


@pytest.mark.slow
def test_a_problem_with_no_solution_on_this_side_says_so(monkeypatch):
    monkeypatch.setattr("jaxpinn.training.meshing.COMPILING_SECONDS", 1e9)
    problem = jp.Problem(lambda u, u_xx: u_xx + 4 / (1 - u), LINE, [jp.Dirichlet(0, at="boundary")])
    solution = jp.solve(problem, time_limit=1e6)
    assert solution.status == "unconverged" and "may have no" in solution.message


@pytest.mark.slow
def test_a_run_resumes_with_its_floors_to_the_same_bits(tmp_path):
    problem, calls = uptake(FED, V=50, K=1e-3), iter(range(10**6))
    jp.solve(
        problem,
        stop_at=1e-6,
        workdir=tmp_path,
        callback=lambda _: next(calls) == 4 and signal.raise_signal(signal.SIGINT),
    )
    assert jp.load(tmp_path).record.state.meshing.floors.any()
    resumed, whole = (jp.solve(problem, stop_at=1e-6, workdir=each) for each in (tmp_path, None))
    x = np.linspace(0, 1, 41)
    assert resumed(x=x).tobytes() == whole(x=x).tobytes()
