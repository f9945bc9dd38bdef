"""Unknown constants and fields, fitted with one trained network."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import jaxpinn as jp

T = np.linspace(0.1, 2, 60)
NOISE = 0.01 * np.random.default_rng(0).normal(size=60)
START = jp.Dirichlet(1, at={"t": 0})


def decay(readings, equation=lambda u, u_t, k: u_t + 1e-6 * k * u, names="k"):
    constants = dict.fromkeys(names, jp.Unknown(1, positive=True))
    data = jp.Data({"t": T, "u": readings})
    return jp.Problem(equation, jp.Box(t=(0, 2)), [START, data], constants=constants)


def test_a_rate_far_from_its_guess_matches_classical_regression(tmp_path):
    readings = np.exp(-1.5 * T) + NOISE
    jp.solve(decay(readings), width=6, depth=2).save(tmp_path)
    solution = jp.load(tmp_path)
    (rate,), ((variance,),) = curve_fit(lambda t, k: np.exp(-1e-6 * k * t), T, readings, [1e6])
    assert solution.status == "converged" and solution.residuals["data_2[u]"] > 0.01
    assert solution.constants["k"] == pytest.approx(rate, abs=0.1 * variance**0.5)
    assert solution.standard_errors["k"] == pytest.approx(variance**0.5, rel=0.2)
    assert solution.covariance["k"]["k"] == pytest.approx(solution.standard_errors["k"] ** 2)


@pytest.mark.slow
def test_a_wrong_model_is_not_taken_for_noise():
    solution = jp.solve(decay(1 / (1 + 3 * T) + NOISE), width=6, depth=2)
    assert solution.status == "unconverged" and "too smoothly for noise" in solution.message
    assert np.isnan(solution.standard_errors["k"])


@pytest.mark.slow
def test_unknowns_that_only_appear_together_are_undetermined(small):
    problem = decay((1 + np.exp(-T)) / 2, lambda u, u_t, a, b, c: u_t + a * b * u - c, "abc")
    solution = jp.solve(problem, **small | {"gauss_newton_steps": 40})
    errors = solution.standard_errors
    assert "does not determine" in solution.message
    assert errors["a"] == errors["b"] == np.inf and errors["c"] < 1e-3


@pytest.mark.slow
def test_an_unknown_field_needs_only_its_own_coordinates(small, relative_error):
    x, t = np.random.default_rng(0).uniform(size=(2, 200))
    problem = jp.Problem(
        lambda u, u_t, k: u_t + k * u,
        jp.Box(x=(0, 1), t=(0, 1)),
        [START, jp.Data({"x": x, "t": t, "u": np.exp(-np.cos(2 * x) * t)})],
        constants={"k": jp.Unknown(0.5, varies_with=("x",))},
    )
    solution, x = jp.solve(problem, **small | {"gauss_newton_steps": 40}), np.linspace(0.05, 0.95)
    assert relative_error(solution("k", x=x), np.cos(2 * x)) < 1e-3
    assert relative_error(solution("k_x", x=x), -2 * np.sin(2 * x)) < 1e-2


@pytest.mark.slow
def test_the_eigenvalue_nearest_the_guess(small):
    problem = jp.Problem(
        lambda u, u_xx, lam: u_xx + lam * u,
        jp.Box(x=(0, np.pi)),
        [jp.Dirichlet(0, at="boundary"), jp.Integral(lambda u: u**2, equals=1)],
        constants={"lam": jp.Unknown(3.6)},
    )
    solution = jp.solve(problem, **small | {"gauss_newton_steps": 40})
    assert solution.status == "converged" and solution.constants["lam"] == pytest.approx(4, 1e-5)
    assert abs(solution(x=np.pi / 4)) == pytest.approx(np.sqrt(2 / np.pi), 1e-4)
