"""The finish, against closed forms, finite differences and NumPy's least squares."""

import itertools
import signal
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.evaluation import Evaluator
from jaxpinn.progress import Display
from jaxpinn.tangent import Fit
from jaxpinn.training import finishing, judgement
from jaxpinn.training.scattering import by_volume, scatter

X, T = np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 53))
EXACT = np.sin(np.pi * X) * np.exp(-0.1 * np.pi**2 * T)
TINY = {"width": 5, "depth": 2}


@pytest.fixture(scope="module")
def finished(heat, tmp_path_factory):
    """A workdir, and its solutions after Ctrl-C in the second slab and after resuming."""
    workdir = tmp_path_factory.mktemp("finished")

    def interrupt(display, state):
        if state.active == 1 and state.windows[1].frame.anchor is not None:
            signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Display, "update", interrupt)
        interrupted = jp.solve(heat, workdir=workdir, **TINY)
    return workdir, interrupted, jp.solve(heat, workdir=workdir, **TINY)


def test_an_interrupted_finish_keeps_the_network_and_resumes(finished, relative_error):
    _, interrupted, solution = finished
    assert interrupted.status == "interrupted" and solution.status == "converged"
    assert solution.history == interrupted.history
    assert relative_error(interrupted(x=X, t=T), EXACT) < 1e-3


def test_the_finish_gains_digits_and_knows_its_error(finished, relative_error):
    _, network, solution = finished
    error = relative_error(solution(x=X, t=T), EXACT)
    assert error < relative_error(network(x=X, t=T), EXACT) / 30
    assert error / 10 < solution.estimated_error < 100 * error
    assert relative_error(solution("u_xx", x=X, t=T), -(np.pi**2) * EXACT) < 1e4 * error


def test_a_finish_reloads_and_is_not_made_twice(finished, heat, monkeypatch):
    workdir, _, solution = finished
    monkeypatch.delattr(judgement, "finish")
    strict = jp.solve(heat, workdir=workdir, tolerance=1e-15, **TINY)
    assert strict.status == "unconverged"
    assert 1 / 3 < strict.estimated_error / solution.estimated_error < 3
    for again in strict, jp.load(workdir, heat):
        np.testing.assert_array_equal(again(x=X, t=T), solution(x=X, t=T))


def test_a_finish_that_does_harm_is_discarded(finished, heat, tmp_path, monkeypatch):
    network, finish = finished[1], judgement.finish

    def spoilt(*arguments):
        run = finish(*arguments)
        run.window.params = run.window.params + 0.01
        return run

    monkeypatch.setattr(judgement, "finish", spoilt)
    network.save(tmp_path)
    solution = jp.solve(heat, workdir=tmp_path, **TINY)
    assert solution.status == "converged"
    np.testing.assert_array_equal(solution(x=X, t=T), network(x=X, t=T))


def test_an_anchored_network_is_its_tangent_and_zooming_keeps_it(start_run):
    run = start_run(jp.problems.kdv())  # time follows a periodic coordinate
    model, (frame, anchor) = run.model, (run.window.frame, run.window.params)
    direction, coords = np.random.default_rng(0).normal(size=model.size), run.uniform(16)
    slope = jax.jit(lambda p, frame: model.jets(p, frame, coords, [(0, 0), (0, 1)])[0, 1])
    ahead, behind = (slope(anchor + h * direction, frame) for h in (1e-6, -1e-6))
    expected = slope(anchor, frame) + (ahead - behind) / 2e-6
    found = slope(anchor + direction, frame._replace(anchor=anchor))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    zoomed = slope(model.zoom(anchor, 1, 0.2, 0.45), run.window_frame(0.2, 0.45))
    np.testing.assert_allclose(zoomed, slope(anchor, frame), atol=1e-12)


def test_batches_taken_in_turn_give_the_least_squares_of_them_all(start_run, heat):
    run = start_run(heat, width=3, depth=1)
    params, objective = run.window.params, run.objective
    run.window.frame = run.window.frame._replace(anchor=params)
    batches = [run.batch(run.uniform_points(48)) for _ in range(3)]
    fit = Fit(params, params, np.zeros((params.size,) * 2), 0.0)
    for batch in batches:
        fit = run.programs.absorb(run.state.size, False)(fit._replace(loss=0.0), batch)[0]

    @jax.jit
    def residuals(params):
        return jnp.concatenate([objective.residuals(params, batch) for batch in batches])

    step = np.linalg.lstsq(jax.jacfwd(residuals)(params), residuals(params))[0]
    np.testing.assert_allclose(residuals(fit.params), residuals(params - step), atol=1e-9)


def values(run, t):
    return Evaluator(run.model, run.problem.scope.lookup("u"))(run.state.snapshot(), t[None], 0)


@pytest.mark.parametrize("rate, batches", [(0.1, 1), (2.0, 8)])
def test_a_nonlinear_equation_keeps_no_error_of_its_linearisation(start_run, rate, batches):
    """Mildly nonlinear, one batch is enough; strongly, the first ones must be forgotten."""
    start = jp.Dirichlet(1, at={"t": 0})
    problem = jp.Problem(lambda u, u_t: u_t + rate * u**2, jp.Box(t=(0, 1)), [start])
    run, t = start_run(problem, width=8), np.linspace(0.05, 0.95, 50)
    params = run.window.params
    run.window.frame = run.window.frame._replace(anchor=params)
    fit = Fit(params, params, np.zeros((params.size,) * 2), 0.0)
    for _ in range(batches):
        batch = run.batch(run.uniform_points(256))
        fit = run.programs.absorb(run.state.size, False)(fit, batch)[0]
    run.window.params = np.asarray(fit.params)
    np.testing.assert_allclose(values(run, t), 1 / (1 + rate * t), rtol=1e-7)


@pytest.fixture
def sudden(start_run):
    """An untrained run whose solution is tanh(30 (t − 0.85))."""
    start = jp.Dirichlet(-1, at={"t": 0})
    problem = jp.Problem(
        lambda u_t, t: u_t - 30 / jnp.cosh(30 * (t - 0.85)) ** 2, jp.Box(t=(0, 1)), [start]
    )
    return start_run(problem, adaptive=True, balance=True)


def test_slabs_gather_where_the_solution_is_hard(sudden, monkeypatch):
    t = np.linspace(0, 1, 401)
    graded = finishing.finish(sudden, np.inf, lambda state: 0.0)
    monkeypatch.setattr(finishing, "FIRST_SLABS", (99, 99))  # so that there is only one pass
    equal = finishing.finish(sudden, np.inf, lambda state: 0.0)
    ends = np.array([[w.frame.low[0], w.frame.high[0]] for w in graded.state.windows])
    assert ends[0, 0] == 0 and ends[-1, 1] == 1 and (ends[1:, 0] == ends[:-1, 1]).all()
    assert len(ends) <= len(equal.state.windows) and np.mean(ends[:, 0] > 0.7) > 0.5
    errors = [np.abs(values(run, t) - np.tanh(30 * (t - 0.85))).max() for run in (graded, equal)]
    assert errors[0] < errors[1] / 10


def test_a_finish_fills_its_time_and_leaves_enough_for_the_survey(sudden):
    sudden.state.history = [{"seconds": seconds} for seconds in (0.0, 0.2, 0.4)]
    for deadline in 5, 15, 30:
        clock = itertools.count()  # each slab takes a second
        run = finishing.finish(sudden, deadline, lambda state, clock=clock: next(clock))
        spent = next(clock) - 1 + finishing.SURVEY_SHARE * len(run.state.windows)
        assert run.at_end and deadline - 2 < spent < deadline + 1
    assert finishing.finish(sudden, 0.5, lambda state: 0.0) is None


def test_scattered_points_follow_a_layer_stay_inside_and_still_integrate(start_run):
    ring = jp.Ball(1, x=0, y=0) - jp.Ball(0.5, x=0, y=0)
    problem = jp.Problem(lambda u_laplacian: u_laplacian, ring, [jp.Dirichlet(0, at="boundary")])
    run = start_run(problem)
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    layer = by_volume(run, 0.501 * np.stack([np.cos(angles), np.sin(angles)]))
    run.state.windows[0] = replace(run.window, points=[layer])
    points = by_volume(run, scatter(run, 2000))
    radii = np.hypot(*points.coords[:, 0])
    assert radii.min() > 0.5 and radii.max() < 1 and np.mean(radii < 0.502) > 0.3
    assert points.weight**2 @ radii**2 == pytest.approx(0.625, rel=0.1)  # unweighted, 0.45


def test_a_finish_does_not_pass_off_a_huge_answer_to_a_problem_that_has_none():
    walls = jp.Dirichlet(0, at="boundary")
    resonant = jp.Problem(lambda u, u_xx: u_xx + jnp.pi**2 * u - 1, jp.Box(x=(0, 1)), [walls])
    assert jp.solve(resonant, width=8, depth=2).status == "unconverged"
