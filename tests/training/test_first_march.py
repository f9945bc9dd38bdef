"""Marches and solves that would be thrown away are not made."""

from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
from scipy.integrate import solve_ivp

import jaxpinn as jp
from jaxpinn.adaptivity.meshing import Level, March, Meshing
from jaxpinn.estimators.results import Answer, Verdict
from jaxpinn.training.march_planning import end_march

X, T = np.random.default_rng(0).random((2, 500))


def test_one_march_reaches_a_tight_target_on_a_line():
    def front(x, t):
        return 0.5 - 0.5 * jnp.tanh((x - 0.2 - t / 2) / 0.04)

    problem = jp.Problem(
        lambda u, u_t, u_x, u_xx: u_t + u * u_x - 0.01 * u_xx,
        jp.Box(x=(0, 1), t=(0, 1)),
        [jp.Dirichlet(front, at={"t": 0}), jp.Dirichlet(front, at="boundary")],
    )
    solution = jp.solve(problem, stop_at=1e-6)
    exact = 0.5 - 0.5 * np.tanh((X - 0.2 - T / 2) / 0.04)
    assert np.linalg.norm(solution(x=X, t=T) - exact) < 1e-6 * np.linalg.norm(exact)
    assert len(solution.record.state.meshing.levels) == 1


def test_a_closer_march_replaces_one_that_was_lost_whatever_their_estimates():
    def answer(error):
        return Answer(None, Verdict("unconverged", ""), error)

    state = SimpleNamespace(answer=answer(0.08))
    run = SimpleNamespace(state=state, meshing=Meshing(None, {}, levels=(Level(1, 0.08, 1e-3),)))
    end_march(run, March(1e-4, (0, 1), 0, np.zeros(1)), closer := answer(0.2))
    assert state.answer is closer
    assert [level.error for level in state.meshing.levels] == [0.2, 0.2]


def test_an_answer_with_many_digits_is_not_passed_on_to_a_network():
    problem = jp.Problem(lambda u, u_t: u_t + u, jp.Box(t=(0, 1)), [jp.Dirichlet(1, at={"t": 0})])
    solution = jp.solve(problem, tolerance=1e-17, stop_at=1e-17)
    assert solution.status == "unconverged"
    assert all("cells" in row for row in solution.history)
    np.testing.assert_allclose(solution(t=T), np.exp(-T), rtol=1e-12)


def test_a_planar_span_that_fails_at_a_lower_degree_is_shortened_at_once():
    def rate(t, u):  # its slow branch ends in a fold
        return 100 * (u - u**3 + 2 * t - 1)

    problem = jp.Problem(
        lambda u, u_t, u_laplacian, t: u_t - 0.01 * u_laplacian - rate(t, u),
        jp.Box(x=(0, 1), y=(0, 1), t=(0, 1)),
        [jp.Dirichlet(-1.3, at={"t": 0}), jp.Neumann(0, at="boundary")],
    )
    solution = jp.solve(problem, stop_at=1e-3)
    (exact,) = solve_ivp(rate, (0, 1), [-1.3], dense_output=True, rtol=1e-9, atol=1e-9).sol(T)
    np.testing.assert_allclose(solution(x=X, y=0.3, t=T), exact, atol=2e-2)
    failed = [row for row in solution.history if row["stop"] == "steps_spent"]
    assert failed
    assert all(row["weights"] == 56 * row["cells"] for row in failed)  # of degree 5, not 8
