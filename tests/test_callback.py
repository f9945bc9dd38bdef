"""Watching a solve, and stopping it."""

import json

import numpy as np
import pytest

import jaxpinn as jp

pytestmark = pytest.mark.usefixtures("no_plots")

X = np.linspace(0, 1, 1001)
LAYER = jp.Problem(
    lambda u, u_xx: 1e-4 * u_xx - u,
    jp.Box(x=(0, 1)),
    [jp.Dirichlet(1, at={"x": 0}), jp.Dirichlet(0, at={"x": 1})],
)


def test_a_stopped_solve_is_judged_and_goes_on_later(tmp_path, relative_error):
    seen = []

    def watch(so_far):
        seen.append(so_far)
        return np.float64(so_far.estimated_error) < 1e-4

    stopped = jp.solve(LAYER, callback=watch, workdir=tmp_path / "run")
    assert {each.status for each in seen} == {"running"} and len(seen) > 1
    assert stopped.status == "converged" and "callback stopped" in stopped.message
    assert stopped.history == seen[-1].history
    assert 1e-10 < relative_error(stopped(x=X), np.exp(-100 * X)) < 1e-4
    assert json.loads((tmp_path / "run/result.json").read_text())["status"] == "converged"
    assert np.array_equal(jp.solve(LAYER, replay=stopped)(x=X), stopped(x=X))

    seen[0].save(tmp_path / "early")
    assert jp.load(tmp_path / "early").status == "interrupted"
    resumed = jp.solve(LAYER, workdir=tmp_path / "run", callback=lambda so_far: 17)
    assert "callback" not in resumed.message
    assert relative_error(resumed(x=X), np.exp(-100 * X)) < 1e-10


def test_a_march_that_is_stopped_says_how_far_it_came(plain_heat):
    stopped = jp.solve(plain_heat, cells="always", callback=lambda so_far: True)
    assert stopped.status == "unconverged" and stopped.reached < 1
    assert stopped.message.startswith("The callback stopped the solve. It ended at t = ")


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"adaptive": False, "optimiser": "adam"}], ids=str)
def test_a_trained_network_is_judged_where_it_is_stopped(tmp_path, settings, relative_error):
    problem = jp.Problem(lambda u, u_x: u_x - u, jp.Box(x=(0, 1)), jp.Dirichlet(1, at={"x": 0}))
    settings = settings | {"width": 6, "depth": 2, "workdir": tmp_path}
    stopped = jp.solve(problem, callback=lambda so_far: True, **settings)
    error = relative_error(stopped(x=X), np.exp(X))
    assert "callback stopped" in stopped.message and error / 10 < stopped.estimated_error
    resumed = jp.solve(problem, time_limit=stopped.seconds + 8, **settings)
    assert relative_error(resumed(x=X), np.exp(X)) < error / 10


def test_a_callback_must_be_a_function():
    with pytest.raises(jp.InputError, match="callback must be a function"):
        jp.solve(LAYER, callback=True)
