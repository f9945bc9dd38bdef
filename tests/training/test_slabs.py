"""Linearised cells, against closed forms, finite differences and NumPy's least squares."""

import signal
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.backend.streams import Streams
from jaxpinn.loss.cutting import over
from jaxpinn.loss.points import uniform, uniform_points
from jaxpinn.optimisers.slab_fit import scattered
from jaxpinn.optimisers.tangent import Fit, absorb
from jaxpinn.pde.supports import weighted
from jaxpinn.training import solving

pytestmark = pytest.mark.usefixtures("no_plots")

X, T = np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 53))
EXACT = np.sin(np.pi * X) * np.exp(-0.1 * np.pi**2 * T)
TINY = {"width": 5, "depth": 2}


@pytest.fixture(scope="module")
def finished(plain_heat, tmp_path_factory):
    """A workdir, and its solutions after Ctrl-C before the first slab and after resuming."""
    workdir = tmp_path_factory.mktemp("finished")

    def interrupt(so_far):
        if so_far.record.state.partition.trained:
            signal.raise_signal(signal.SIGINT)

    interrupted = jp.solve(plain_heat, workdir=workdir, callback=interrupt, **TINY)
    return workdir, interrupted, jp.solve(plain_heat, workdir=workdir, **TINY)


def test_an_interrupted_finish_keeps_the_network_and_resumes(finished, relative_error):
    _, interrupted, solution = finished
    assert interrupted.status == "interrupted" and solution.status == "converged"
    assert solution.history[: len(interrupted.history)] == interrupted.history
    assert relative_error(interrupted(x=X, t=T), EXACT) < 1e-3


def test_the_finish_gains_digits_and_knows_its_error(finished, relative_error):
    _, network, solution = finished
    error = relative_error(solution(x=X, t=T), EXACT)
    assert error < relative_error(network(x=X, t=T), EXACT) / 30
    assert error / 10 < solution.estimated_error < 100 * error
    assert relative_error(solution("u_xx", x=X, t=T), -(np.pi**2) * EXACT) < 1e4 * error


def test_a_finish_reloads_and_is_not_made_twice(finished, plain_heat, monkeypatch):
    workdir, _, solution = finished
    monkeypatch.delattr(solving, "fitted")
    strict = jp.solve(plain_heat, workdir=workdir, tolerance=1e-15, **TINY)
    assert strict.status == "unconverged"
    assert 1 / 3 < strict.estimated_error / solution.estimated_error < 3
    for again in strict, jp.load(workdir, plain_heat):
        np.testing.assert_array_equal(again(x=X, t=T), solution(x=X, t=T))


def test_a_finish_that_does_harm_is_discarded(finished, plain_heat, tmp_path, monkeypatch):
    def spoilt(space, cell, upwind, rng):
        return cell.but(params=cell.params + 0.01, residual=1e-20, loss=1e-40)

    monkeypatch.setattr(solving, "fitted", spoilt)
    finished[1].save(tmp_path)
    solution = jp.solve(plain_heat, workdir=tmp_path, **TINY)
    assert solution.status == "converged" and solution.snapshot.frames[0].anchor is None


def test_an_anchored_network_is_its_tangent_and_zooming_keeps_it(start_cell):
    space, cell = start_cell(jp.problems.kdv())  # time follows a periodic coordinate
    model, frame, anchor = space.model, cell.frame, cell.params
    direction = np.random.default_rng(0).normal(size=model.size)
    coords = uniform(space, cell, 16, Streams((0,)))
    slope = jax.jit(lambda p, frame: model.jets(p, frame, coords, [(0, 0), (0, 1)])[0, 1])
    ahead, behind = (slope(anchor + h * direction, frame) for h in (1e-6, -1e-6))
    expected = slope(anchor, frame) + (ahead - behind) / 2e-6
    slab = cell.linearised.but(params=anchor + direction)
    for each in slab, over(space, slab, 0.2, 0.45, zoom=True):
        np.testing.assert_allclose(slope(each.params, each.frame), expected, atol=1e-6)


def batches_of(space, cell, count, points):
    rng = Streams((1,))
    return [
        space.batch(cell.linearised, uniform_points(space, cell, points, rng)) for _ in range(count)
    ]


def test_batches_taken_in_turn_give_the_least_squares_of_them_all(start_cell, heat):
    space, cell = start_cell(heat, width=3, depth=1)
    params, batches = cell.params, batches_of(space, cell, 3, 48)
    fit, take_in = (
        Fit(params, params, np.zeros((params.size,) * 2), 0.0),
        jax.jit(partial(absorb, space.objective)),
    )
    for batch in batches:
        fit = take_in(fit._replace(loss=np.zeros(())), batch)[0]

    @jax.jit
    def residuals(params):
        return jnp.concatenate([space.objective.residuals(params, batch) for batch in batches])

    step = np.linalg.lstsq(jax.jacfwd(residuals)(params), residuals(params))[0]
    np.testing.assert_allclose(residuals(fit.params), residuals(params - step), atol=1e-9)


@pytest.mark.parametrize("rate, batches", [(0.1, 1), (2.0, 8)])
def test_a_nonlinear_equation_keeps_no_error_of_its_linearisation(start_cell, rate, batches):
    """Mildly nonlinear, one batch is enough; strongly, the first ones must be forgotten."""
    start = jp.Dirichlet(1, at={"t": 0})
    problem = jp.Problem(lambda u, u_t: u_t + rate * u**2, jp.Box(t=(0, 1)), [start])
    (space, cell), t = start_cell(problem, width=8), np.linspace(0.05, 0.95, 50)
    fit = Fit(cell.params, cell.params, np.zeros((cell.params.size,) * 2), np.zeros(()))
    take_in = jax.jit(partial(absorb, space.objective))
    for batch in batches_of(space, cell, batches, 256):
        fit = take_in(fit, batch)[0]
    values = space.evaluate(space.jets(((0,),)), cell.linearised.but(params=fit.params), t[None])
    np.testing.assert_allclose(values[0, 0], 1 / (1 + rate * t), rtol=1e-7)


@pytest.mark.slow
def test_slabs_gather_where_the_solution_is_hard():
    start, t = jp.Dirichlet(np.arctan(-25.5), at={"t": 0}), np.linspace(0, 1, 401)
    problem = jp.Problem(
        lambda u_t, t: u_t - 30 / (1 + (30 * (t - 0.85)) ** 2), jp.Box(t=(0, 1)), [start]
    )
    solution = jp.solve(problem, windows=1, **TINY)
    ends = np.array([[frame.low[0], frame.high[0]] for frame in solution.snapshot.frames])
    assert ends[0, 0] == 0 and ends[-1, 1] == 1 and (ends[1:, 0] == ends[:-1, 1]).all()
    assert len(ends) > 4 and np.mean(ends[:, 0] > 0.6) > 0.5
    np.testing.assert_allclose(solution(t=t), np.arctan(30 * (t - 0.85)), atol=1e-8)


def test_scattered_points_follow_a_layer_stay_inside_and_still_integrate(start_cell):
    ring = jp.Ball(1, x=0, y=0) - jp.Ball(0.5, x=0, y=0)
    problem = jp.Problem(lambda u_laplacian: u_laplacian, ring, [jp.Dirichlet(0, at="boundary")])
    space, cell = start_cell(problem, width=20)
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    layer = weighted(0.501 * np.stack([np.cos(angles), np.sin(angles)])[:, None], {})
    slab = cell.linearised.with_interior(layer)
    points = scattered(space.setup.space(space.size, False, True), slab, slab, Streams((0,)))[0]
    radii = np.hypot(*points.coords[:, 0])
    assert radii.min() > 0.5 and radii.max() < 1 and np.mean(radii < 0.502) > 0.3
    assert points.weight**2 @ radii**2 == pytest.approx(0.625, rel=0.1)  # unweighted, 0.45


@pytest.mark.slow
def test_a_finish_does_not_pass_off_a_huge_answer_to_a_problem_that_has_none():
    walls = jp.Dirichlet(0, at="boundary")
    resonant = jp.Problem(lambda u, u_xx: u_xx + jnp.pi**2 * u - 1, jp.Box(x=(0, 1)), [walls])
    assert jp.solve(resonant, width=8, depth=2).status == "unconverged"


@pytest.mark.slow
def test_a_users_network_is_finished_whole(plain_heat, heat_error):
    network = nn.Sequential([nn.Dense(8), nn.tanh, nn.Dense(8), nn.tanh, nn.Dense(1)])
    solution = jp.solve(plain_heat, network=network, method="rar_d")
    assert [frame.anchor is not None for frame in solution.snapshot.frames] == [True]
    assert heat_error(solution) < 1e-6
