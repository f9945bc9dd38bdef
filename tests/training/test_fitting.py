"""Fits by the default recipe, against least squares around closed forms and SciPy's integrators."""

import signal

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit
from scipy.special import jn_zeros

import jaxpinn as jp
from experiments.cases import fits
from jaxpinn.pde import measurements

PI, START, T = np.pi, {"t": 0}, np.linspace(0.1, 2, 40)
LINE, RATE, WALLS = jp.Box(x=(0, 1)), jp.Unknown(1.0, positive=True), jp.Dirichlet(0, at="boundary")


def noise(size, count=40, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def decay(data, equation=lambda u, u_t, k: u_t + k * u, **options):
    conditions = [jp.Dirichlet(1, at=START), jp.Data({"t": T} | data)]
    return jp.Problem(
        equation, jp.Box(t=(0, 2)), conditions, **{"constants": {"k": RATE}} | options
    )


def assert_classical(solution, values, covariance):
    errors = np.sqrt(np.diag(covariance))
    assert solution.status == "converged"
    found = [solution.constants[name] for name in solution.standard_errors]
    assert np.abs((found - values) / errors).max() < 0.05
    np.testing.assert_allclose(list(solution.standard_errors.values()), errors, rtol=0.03)
    np.testing.assert_allclose(solution.covariance, covariance, rtol=0.06)


@pytest.mark.parametrize("size", [1e-6, 0.5])
def test_noise_of_any_size_does_not_bend_the_equation(size, tmp_path):
    readings = np.exp(-1.5 * T) + noise(size)
    jp.solve(decay({"u": readings}, lambda u, u_t, k: u_t + 1e-6 * k * u)).save(tmp_path)
    solution = jp.load(tmp_path)
    assert_classical(solution, *curve_fit(lambda t, k: np.exp(-1e-6 * k * t), T, readings, [1e6]))
    exact = np.exp(-1e-6 * solution.constants["k"] * T)
    np.testing.assert_allclose(solution(t=T), exact, atol=1e-3 * size)


@pytest.mark.parametrize(("people", "day"), [(1, 1), (8e6, 86400)])
def test_an_epidemic_over_five_decades_is_fitted_in_any_units(people, day):
    def infected(t, beta, gamma):
        def rates(t, y):
            return -beta * y[0] * y[1], (beta * y[0] - gamma) * y[1]

        return solve_ivp(rates, (0, 150), [1, 1e-6], "DOP853", t, rtol=1e-11, atol=1e-18).y[1]

    def equations(S, X, S_t, X_t, R_t, beta, gamma):
        new, recovered = beta / day * S * X / people, gamma / day * X
        return S_t + new, X_t - new + recovered, R_t - recovered

    t = np.linspace(3, 150, 50)
    readings = infected(t, 0.5, 0.33) + noise(2e-3, 50)
    start = jp.Condition(lambda S, X, R: (S - people, X - 1e-6 * people, R), at=START)
    problem = jp.Problem(
        equations,
        jp.Box(t=(0, 150 * day)),
        [start, jp.Data({"t": day * t, "X": people * readings})],
        fields=("S", "X", "R"),
        constants={"beta": RATE, "gamma": RATE},
    )
    assert_classical(
        jp.solve(problem),
        *curve_fit(infected, t, readings, [0.5, 0.33], method="trf", diff_step=1e-6),
    )


def test_a_local_minimum_is_left_for_another_attempt():
    """With relative errors, the first attempt settles on no epidemic at all."""
    case = fits.epidemic()
    solution = jp.solve(case.problem)
    assert solution.status == "converged" and case.error(solution) < 0.01


def test_many_periods_with_no_start_are_fitted_from_a_poor_guess():
    def swing(t, k, c, a, b):
        w = np.sqrt(k - c**2 / 4)
        return np.exp(-c * t / 2) * (a * np.cos(w * t) + b * np.sin(w * t))

    t = np.linspace(0, 30, 150)
    readings = swing(t, 9, 0.05, 1, 0.3) + noise(0.1, 150)
    problem = jp.Problem(
        lambda u, u_t, u_tt, k, c: u_tt + c * u_t + k * u,
        jp.Box(t=(0, 30)),
        [jp.Data({"t": t, "u": readings})],
        constants={"k": RATE, "c": RATE},
    )
    values, covariance = curve_fit(swing, t, readings, [9, 0.05, 1, 0.3])
    assert_classical(jp.solve(problem), values[:2], covariance[:2, :2])


def test_readings_of_a_derivative_and_a_definition_with_gaps_and_sigmas():
    def both(_, k):
        return np.r_[-k * np.exp(-k * T[::2]), np.exp(-2 * k * T[1::2])]

    sigma = np.r_[np.linspace(0.01, 0.05, 20), np.full(20, 0.02)]
    readings = both(None, 1.5) + sigma * noise(1)
    columns = {name: np.full(40, np.nan) for name in ("u_t", "u_t_sigma", "energy")}
    columns["u_t"][::2], columns["energy"][1::2] = np.split(readings, 2)
    columns["u_t_sigma"][::2] = sigma[:20]
    problem = jp.Problem(
        lambda u, u_t, k: u_t + k * u,
        jp.Box(t=(0, 2)),
        [jp.Dirichlet(1, at=START), jp.Data({"t": T} | columns, sigma={"energy": 0.02})],
        constants={"k": RATE},
        definitions={"energy": lambda u: u**2},
    )
    assert_classical(jp.solve(problem), *curve_fit(both, None, readings, [1], sigma, True))


def test_dense_readings_of_a_pde_are_condensed_without_changing_the_fit():
    def heat(z, k):
        return np.sin(PI * z[0]) * np.exp(-k * PI**2 * z[1])

    x, t = z = np.random.default_rng(1).random((2, 5000))
    readings = heat(z, 0.1) + noise(0.05, 5000)
    start = jp.Dirichlet(lambda x: jnp.sin(PI * x), at=START)
    problem = jp.Problem(
        lambda u_t, u_xx, k: u_t - k * u_xx,
        LINE * jp.Box(t=(0, 1)),
        [start, WALLS, jp.Data({"x": x, "t": t, "u": readings})],
        constants={"k": RATE},
    )
    assert_classical(jp.solve(problem), *curve_fit(heat, z, readings, [0.1]))


def test_a_source_and_a_wall_are_fitted_in_cells_that_a_curve_cuts():
    def rise(r, f, wall):
        return f * (1 - r**2) / 4 + (wall - f * 0.91 / 4) * np.log(r) / np.log(0.3)

    r, angle = np.random.default_rng(1).uniform([[0.35], [0]], [[0.95], [2 * PI]], (2, 100))
    readings = rise(r, 4, 0.5) + noise(0.01, 100)
    ring = jp.Ball(1, x=0, y=0).named("rim") - jp.Ball(0.3, x=0, y=0).named("hole")
    data = jp.Data({"x": r * np.cos(angle), "y": r * np.sin(angle), "u": readings})
    conditions = [jp.Dirichlet(0, at="rim"), jp.Dirichlet(lambda wall: wall, at="hole"), data]
    constants = dict.fromkeys(["f", "wall"], jp.Unknown(0))
    problem = jp.Problem(
        lambda u_laplacian, f: u_laplacian + f, ring, conditions, constants=constants
    )
    assert_classical(jp.solve(problem), *curve_fit(rise, r, readings))


def test_an_integral_does_not_stand_in_for_the_boundary_of_a_plane():
    conditions = [jp.Dirichlet(1, at={"x": 0}), jp.Integral(lambda u: u, equals=2)]
    problem = jp.Problem(lambda u_laplacian: u_laplacian, LINE * jp.Box(y=(0, 1)), conditions)
    with pytest.raises(jp.InputError, match="may not determine"):
        jp.solve(problem, cells="always")


def test_a_bound_holds_and_is_named():
    bounded = {"k": jp.Unknown(1, bounds=(None, 1.45))}
    solution = jp.solve(decay({"u": np.exp(-1.5 * T) + noise(0.01)}, constants=bounded))
    assert solution.status == "converged" and "against its bound" in solution.message
    assert 1.45 - 1e-4 < solution.constants["k"] <= 1.45


def test_a_wrong_model_is_not_taken_for_noise():
    solution = jp.solve(decay({"u": 1 / (1 + 3 * T) + noise(0.01)}))
    assert solution.status == "unconverged" and "too smoothly for noise" in solution.message
    assert np.isnan(solution.standard_errors["k"])


def test_unknowns_that_only_appear_together_are_named_and_spoil_nothing():
    readings = (1 + np.exp(-T)) / 2 + noise(0.01)
    constants = dict.fromkeys("abc", RATE)
    solution = jp.solve(
        decay({"u": readings}, lambda u, u_t, a, b, c: u_t + a * b * u - c, constants=constants)
    )
    (_, c), covariance = curve_fit(
        lambda t, k, c: c / k + (1 - c / k) * np.exp(-k * t), T, readings
    )
    errors = solution.standard_errors
    assert solution.status == "converged" and "do not determine a, b" in solution.message
    assert errors["a"] == errors["b"] == np.inf
    assert errors["c"] == pytest.approx(covariance[1, 1] ** 0.5, rel=0.05)
    assert solution.constants["c"] == pytest.approx(c, abs=0.05 * errors["c"])


def source(x, readings):
    conditions, f = [WALLS, jp.Data({"x": x, "u": readings})], jp.Unknown(1, varies_with="x")
    return jp.Problem(lambda u_xx, f: u_xx + f, LINE, conditions, constants={"f": f})


def test_an_unknown_field_lies_within_its_band(tmp_path):
    x = np.linspace(0, 1, 100)
    jp.solve(source(x, np.sin(PI * x) + 0.2 * np.sin(3 * PI * x) + noise(0.01, 100))).save(tmp_path)
    solution, exact = jp.load(tmp_path), PI**2 * (np.sin(PI * x) + 1.8 * np.sin(3 * PI * x))
    band = solution.uncertainty("f", x=x)
    assert solution.status == "converged" and np.median(band) < 0.05 * exact.max()
    assert 0.3 < np.sqrt(np.mean(((solution("f", x=x) - exact) / band) ** 2)) < 2


def test_an_unknown_field_is_named_free_where_no_readings_are():
    x = np.linspace(0, 0.5, 30)
    solution = jp.solve(source(x, np.sin(PI * x)))
    assert solution.status == "unconverged" and "leave f free near x=0." in solution.message
    seen, unseen = solution.uncertainty("f", x=[0.25, 0.8])
    assert solution("f", x=0.25) == pytest.approx(PI**2 * 0.5**0.5, 1e-3) and unseen > 10 * seen


def test_an_unknown_law_is_recovered_on_the_range_of_its_field(tmp_path):
    """By Kirchhoff's transform, k = exp(u) gives exp(u) − 1 = 6 x (1 − x)."""
    x = np.linspace(0.01, 0.99, 60)
    problem = jp.Problem(
        lambda k, k_x, u_x, u_xx: k * u_xx + k_x * u_x + 12,
        LINE,
        [WALLS, jp.Data({"x": x, "u": np.log1p(6 * x * (1 - x)) + noise(1e-4, 60)})],
        constants={"k": jp.Unknown(1, varies_with="u")},
    )
    jp.solve(problem).save(tmp_path)
    solution, u = jp.load(tmp_path), np.linspace(0.1, 0.9)
    assert solution.status == "converged" and np.isnan(solution("k", u=2))
    assert (np.abs(solution("k", u=u) - np.exp(u)) < 4 * solution.uncertainty("k", u=u)).all()
    assert solution("k", x=0.5) == pytest.approx(2.5, 5e-3)
    assert float(solution.function("k")(u=0.5)) == pytest.approx(solution("k", u=0.5), 1e-5)
    with pytest.raises(jp.InputError, match="Only a mesh can fit an unknown law"):
        jp.solve(problem, cells="never")


@pytest.mark.parametrize(
    ("domain", "guess", "value"),
    [(jp.Box(x=(0, PI)), 140, 144), (jp.Ball(1, x=0, y=0), 4, jn_zeros(0, 1)[0] ** 2)],
)
def test_the_eigenvalue_nearest_the_guess(domain, guess, value):
    problem = jp.Problem(
        lambda u, u_laplacian, lam: u_laplacian + lam * u,
        domain,
        [WALLS, jp.Integral(lambda u: u**2, equals=1)],
        constants={"lam": jp.Unknown(guess)},
    )
    solution = jp.solve(problem, stop_at=1e-7)
    assert solution.status == "converged" and solution.constants["lam"] == pytest.approx(
        value, 1e-7
    )


def test_an_integral_stands_in_for_a_wall_at_every_time():
    mass = jp.Integral(lambda u: u, equals=lambda t: np.sin(1) * jnp.exp(-t))
    conditions = [jp.Dirichlet(lambda x: jnp.cos(x), at=START), jp.Neumann(0, at={"x": 0}), mass]
    problem = jp.Problem(lambda u_t, u_xx: u_t - u_xx, LINE * jp.Box(t=(0, 1)), conditions)
    solution, x = jp.solve(problem, stop_at=1e-8), np.linspace(0, 1)
    np.testing.assert_allclose(solution(x=x, t=1), np.cos(x) / np.e, atol=1e-8)


def test_a_field_with_a_free_constant_is_named_and_spoils_nothing():
    problem = decay(
        {"u": np.exp(-1.5 * T) + noise(0.01)},
        lambda u, u_t, p_t, k: (u_t + k * u, p_t - u),
        fields=("u", "p"),
    )
    solution, t = jp.solve(problem), np.linspace(0, 2, 2001)
    exact = -np.exp(-solution.constants["k"] * t) / solution.constants["k"]
    assert solution.status == "converged" and "p is free up to a constant" in solution.message
    np.testing.assert_allclose(solution("p", t=t), exact - exact.mean(), atol=1e-3)


def test_an_interrupted_fit_goes_on_to_the_same_bits(tmp_path):
    problem, calls = decay({"u": np.exp(-1.5 * T) + noise(0.01)}), []

    def interrupt(solution):
        calls.append(solution)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGINT)

    assert jp.solve(problem, workdir=tmp_path, callback=interrupt).status == "interrupted"
    resumed, whole = jp.solve(problem, workdir=tmp_path), jp.solve(problem)
    assert resumed.constants == whole.constants and resumed.message == whole.message


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: jp.Unknown(3, bounds=(0, 2)), "guess within"),
        (lambda: jp.Unknown(1, bounds=2), r"must be \(low, high\)"),
        (lambda: jp.Data({}, sigma=0), "sigma must be positive"),
        (lambda: decay({"u": T, "u_sigma": T - 1}), "row 1.*u_sigma must be a positive"),
        (lambda: decay({"u": np.nan * T}), "no column for a field"),
        (lambda: decay({"u": T}, constants={"k": jp.Unknown(1, varies_with=("u", "t"))}), "alone"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(jp.InputError, match=cause):
        make()


def test_too_many_readings_are_refused(monkeypatch):
    monkeypatch.setattr(measurements, "MOST_ROWS", 39)
    with pytest.raises(jp.InputError, match="40 rows, and Data takes up to 39"):
        decay({"u": T})


@pytest.mark.slow
def test_intervals_of_95_percent_hold_the_truth_about_that_often():
    fits = (jp.solve(decay({"u": np.exp(-1.5 * T) + noise(0.05, seed=n)})) for n in range(100))
    held = [abs(each.constants["k"] - 1.5) < 1.96 * each.standard_errors["k"] for each in fits]
    assert 90 <= sum(held) <= 99


def test_fits_of_new_readings_from_the_last_keep_its_mesh():
    solution, cells = None, set()
    for seed in range(3):
        readings = np.exp(-1.5 * T) + noise(0.05, seed=seed)
        solution = jp.solve(decay({"u": readings}), init=solution)
        assert_classical(solution, *curve_fit(lambda t, k: np.exp(-k * t), T, readings, [1]))
        cells.add(solution.snapshot.counts.cells)
    assert len(cells) == 1 and len(solution.history) <= 3


@pytest.mark.slow
def test_the_slack_of_a_sensitive_equation_does_not_widen_the_standard_errors():
    def swing(t, c, g):
        def rates(t, y):
            return y[1], -c * y[1] - g * np.sin(y[0])

        return solve_ivp(rates, (0, 20), [2, 0], "DOP853", t, rtol=1e-12, atol=1e-12).y[0]

    t = np.linspace(0, 20, 60)[1:]
    readings = swing(t, 0.3, 4) + noise(0.03, len(t), seed=1)
    problem = jp.Problem(
        lambda u, u_t, u_tt, c, g: u_tt + c * u_t + g * jnp.sin(u),
        jp.Box(t=(0, 20)),
        [jp.Condition(lambda u, u_t: (u - 2, u_t), at=START), jp.Data({"t": t, "u": readings})],
        constants={"c": jp.Unknown(0.5), "g": jp.Unknown(3.0)},
    )
    assert_classical(jp.solve(problem), *curve_fit(swing, t, readings, [0.3, 4]))


@pytest.mark.slow
def test_a_fit_that_runs_away_is_soon_tried_again_or_ended():
    """The first readings are those of NIST's BoxBOD, with its certified values."""

    def solve(readings):
        data = jp.Data({"t": [1, 2, 3, 5, 7, 10], "u": readings})
        constants = {"L": jp.Unknown(1.0), "k": jp.Unknown(1.0)}
        conditions = [jp.Dirichlet(0, at=START), data]
        return jp.solve(
            jp.Problem(equation, jp.Box(t=(0, 10)), conditions, constants=constants),
            callback=lambda so_far: len(so_far.history) > 100,
        )

    def equation(u, u_t, k, L):
        return u_t - k * (L - u)

    found = solve([109, 149, 149, 191, 213, 224])
    assert found.status == "converged" and len(found.history) < 30
    assert found.constants == pytest.approx({"L": 213.80940889, "k": 0.54723748542}, rel=1e-3)
    straight = solve([10, 20, 30, 50, 70, 100])
    assert "callback" not in straight.message
