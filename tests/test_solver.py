"""Whole solves against closed forms."""

import json
import signal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp

X, T = np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 11))
HEAT = np.sin(np.pi * X) * np.exp(-0.1 * np.pi**2 * T)
LINE, GRID = jp.Box(x=(0, 1)), np.linspace(0, 1, 101)


@pytest.fixture(scope="module")
def solved(heat, small, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("heat")
    return jp.solve(heat, workdir=workdir, **small), workdir


def test_fields_and_derivatives_are_right_and_the_verdict_knows(solved, relative_error):
    solution, _ = solved
    error = relative_error(solution(x=X, t=T), HEAT)
    assert solution.status == "converged"
    assert error < 1e-4 and error / 10 < solution.estimated_error < error * 10
    assert relative_error(solution("u_xx", x=X, t=T), -(np.pi**2) * HEAT) < 1e-2
    values = solution(x=GRID, t=0.5)
    assert (type(values), values.dtype, values.shape) == (np.ndarray, np.float64, (101,))
    assert solution(x=0.5, t=0.5).shape == () and solution(x=[], t=0).shape == (0,)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": 0.5}, "t is missing"),
        ({"x": 2, "t": 0}, "outside"),
        ({"x": 0, "t": 0, "y": 0}, "'y'"),
    ],
)
def test_a_bad_evaluation_is_refused(solved, arguments, message):
    with pytest.raises(jp.InputError, match=message):
        solved[0](**arguments)


def test_the_workdir_holds_a_report_and_no_pickle(solved):
    solution, workdir = solved
    result = json.loads((workdir / "result.json").read_text())
    assert (result["status"], result["relative_l2"]) == ("converged", None)
    assert [stage["constants"]["k"] for stage in result["stages"]] == [0.02, 0.1]
    history = [json.loads(line) for line in (workdir / "history.jsonl").read_text().splitlines()]
    assert history == solution.history and history[-1]["stop"] == "steps_spent"
    assert {path.stem for path in workdir.glob("plots/*.png")} >= {"solution", "points", "loss"}


def test_the_same_seed_gives_the_same_bits_with_or_without_a_workdir(solved, heat, small):
    assert np.array_equal(jp.solve(heat, **small)(x=X, t=T), solved[0](x=X, t=T))


def test_loading_needs_the_ansatz_and_refuses_another(solved, heat, tmp_path):
    solution, _ = solved
    solution.save(tmp_path)
    assert np.array_equal(jp.load(tmp_path, heat)(x=X, t=T), solution(x=X, t=T))
    with pytest.raises(jp.InputError, match="pass problem="):
        jp.load(tmp_path)
    other = jp.Problem(**{**heat_arguments(heat), "ansatz": lambda u, x, t: x + t * u})
    with pytest.raises(jp.InputError, match="not the one"):
        jp.load(tmp_path, other)


def heat_arguments(heat):
    return {name: getattr(heat, name) for name in ("equation", "domain", "conditions", "constants")}


def test_a_different_run_is_never_overwritten(solved, heat, small):
    _, workdir = solved
    before = {path: path.read_bytes() for path in workdir.rglob("*") if path.is_file()}
    for problem, changes, cause in [
        (heat, {"seed": 1}, "seed was 0"),
        (heat, {"method": "vanilla"}, "method was ced_rard"),
        (heat.with_constants(k=0.2), {}, "constants was"),
        (jp.Problem(**heat_arguments(heat)), {}, "problem differs"),
    ]:
        with pytest.raises(jp.InputError, match=cause):
            jp.solve(problem, workdir=workdir, **small | changes)
    assert before == {path: path.read_bytes() for path in workdir.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "rard"}, "Did you mean 'rar_d'.*ced_rarg"),
        ({"recipe": "slow"}, "fast, paper"),
        ({"widht": 3}, "Did you mean 'width'"),
        ({"points": -1}, "points must be"),
        ({"loops": 1.5}, "whole number"),
        ({"time_limit": 0}, "positive"),
        ({"dtype": "half"}, "float64, float32"),
        ({"gpinn": {"y": 1}}, "Unknown coordinate"),
        ({"seed": -1}, "seed"),
        ({"network": nn.Dense(3)}, "1 value"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(heat, tmp_path, options, message):
    with pytest.raises(jp.InputError, match=message):
        jp.solve(heat, workdir=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_system_in_physical_units_with_robin_and_neumann_conditions(small, tmp_path):
    """T = 300 + 2 cosh(x / L) and p = 1e-4 sinh(x / L), on 3 cm."""
    L = 0.03
    problem = jp.Problem(
        lambda T, T_xx, p_x: (L**2 * T_xx - (T - 300), 2e4 * L * p_x - (T - 300)),
        jp.Box(x=(0, L)),
        [
            jp.Condition(lambda T, T_n: T + L * T_n - 300 - 2 * np.e, at={"x": L}),
            jp.Neumann(0, at={"x": 0}, field="T"),
            jp.Dirichlet(0, at={"x": 0}, field="p"),
        ],
        fields=("T", "p"),
    )
    jp.solve(problem, **small | {"gauss_newton_steps": 30}).save(tmp_path)
    solution = jp.load(tmp_path)  # needs none of the user's functions
    assert solution.status == "converged"
    np.testing.assert_allclose(solution("T", x=L * GRID), 300 + 2 * np.cosh(GRID), 0, 1e-5)
    np.testing.assert_allclose(solution("p", x=L * GRID), 1e-4 * np.sinh(GRID), 0, 1e-9)


def test_a_small_variation_on_a_large_offset(small):
    """A fin whose temperature varies by 2.7 K on 310 K."""
    fin = jp.Problem(
        lambda u, u_xx: 0.5 * u_xx - 2000 * u + 620400,
        jp.Box(x=(0, 0.03)),
        [
            jp.Condition(lambda u, u_x: 0.5 * u_x + 10 * (298 - u), at={"x": 0}),
            jp.Dirichlet(310, at={"x": 0.03}),
        ],
    )
    s = np.sqrt(4000) * 0.03 * (1 - GRID)
    exact = 310.2 - 0.2 * np.cosh(s) - 0.6735766989 * np.sinh(s)
    np.testing.assert_allclose(jp.solve(fin, **small)(x=0.03 * GRID), exact, 0, 1e-4)


def test_a_users_network_with_data_and_an_outward_flux(small, tmp_path):
    """u = exp(x), whose outward derivative on the left is −1."""
    conditions = [jp.Neumann(-1, at={"x": 0}), jp.Data({"x": [0.5, 1], "u": np.exp([0.5, 1])})]
    problem = jp.Problem(lambda u, u_laplacian: u_laplacian - u, LINE, conditions)
    network = nn.Sequential([nn.Dense(8), nn.swish, nn.Dense(1)])
    jp.solve(problem, network=network, **small | {"gauss_newton_steps": 30}).save(tmp_path)
    np.testing.assert_allclose(jp.load(tmp_path, network=network)(x=GRID), np.exp(GRID), 1e-5)
    for other in None, nn.Sequential([nn.Dense(8), nn.tanh, nn.Dense(1)]):
        with pytest.raises(jp.InputError, match="network"):
            jp.load(tmp_path, network=other)


@pytest.mark.slow
def test_a_stalled_solve_marches_in_windows_that_carry_the_velocity(relative_error):
    start = [jp.Dirichlet(1, at={"t": 0}), jp.Condition(lambda u_t: u_t, at={"t": 0})]
    oscillator = jp.Problem(lambda u, u_tt: u_tt + u, jp.Box(t=(0, 40)), start)
    solution = jp.solve(oscillator, width=6, depth=1, points=64)
    assert len(solution.snapshot.frames) > 4 and solution.status == "converged"
    assert relative_error(solution(t=40 * GRID), np.cos(40 * GRID)) < 1e-4


def test_float32_and_gpinn(heat, small, relative_error):
    values = jp.solve(heat, dtype="float32", gpinn=1e-3, score="gpinn", **small)(x=X, t=T)
    assert values.dtype == np.float32 and relative_error(values, HEAT) < 1e-3


def test_a_non_finite_term_is_named_and_the_last_good_state_kept(small):
    problem = jp.Problem(
        lambda u_x, u: u_x - u,
        LINE,
        {"root": jp.Dirichlet(lambda a: jnp.sqrt(a), at={"x": 0})},
        constants={"a": -1},
        curriculum={"a": [4]},
    )
    solution = jp.solve(problem, **small)
    assert solution.status == "failed" and "'root'" in solution.message
    np.testing.assert_allclose(solution(x=GRID), 2 * np.exp(GRID), 1e-3)


def test_vectorised_seeds_match_seeds_trained_alone(heat, small, tmp_path):
    settings = small | {"optimiser": "adam", "budget": 0.004, "tolerance": 10}
    together = jp.solve_seeds(heat, [0, 1, 2], vectorise=True, workdir=tmp_path, **settings)
    alone = jp.solve(heat, seed=2, **settings)
    np.testing.assert_allclose(together[2](x=X, t=T), alone(x=X, t=T), atol=1e-9)
    assert not np.allclose(together[0](x=X, t=T), together[1](x=X, t=T), atol=1e-4)
    result, errors = (
        json.loads((tmp_path / "result.json").read_text()),
        [s.estimated_error for s in together],
    )
    assert result["estimated_error"] == pytest.approx(np.mean(errors))
    assert result["estimated_error_deviation"] == pytest.approx(np.std(errors, ddof=1))


def test_times_that_were_not_reached_have_no_values(heat, small):
    solution = jp.solve(heat, **small, windows=4, time_limit=1e-3)
    assert solution.reached == 0.25
    assert np.isnan(solution(x=0.5, t=[0.2, 0.25, 0.3, 1])).tolist() == [False, False, True, True]
    assert "not solved beyond t = 0.25" in solution.plot().axes[0].texts[0].get_text()


def test_an_interrupt_returns_the_solution_so_far(heat, small):
    pending = [signal.SIGINT]
    solution = jp.solve(
        heat, callback=lambda _: pending and signal.raise_signal(pending.pop()), **small
    )
    assert solution.status == "interrupted" and np.isfinite(solution(x=X, t=T)).all()


@pytest.mark.slow
def test_a_pilot_prefers_gpinn_on_very_few_points(small):
    settings = small | {
        "points": 12,
        "method": "vanilla",
        "gauss_newton_steps": 60,
        "condition_points": 32,
    }
    advice = jp.advise(jp.problems.diffusion(), pilot=1e4, **settings)
    assert advice.gpinn and advice.pilot["gPINN"] < advice.pilot["PINN"] / 2
