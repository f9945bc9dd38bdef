"""An edited problem is never taken for the old one, and a rewritten one is."""

import json
import logging
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn.io.identity import describe_problem, is_proven, same
from jaxpinn.pde import fingerprint

pytestmark = pytest.mark.usefixtures("no_plots")

LINE, ENDS = jp.Box(x=(0, 1)), jp.Dirichlet(0, at="boundary")
X = np.linspace(0, 1, 2000)


def rod(equation=lambda u, u_xx: u_xx - u, *conditions):
    return jp.Problem(equation, LINE, [ENDS, *conditions])


def heater(strength=1.0, centre=0.5):
    return rod(lambda u_xx, x: u_xx + strength * (abs(x - centre) < 1e-4))


def tabulated(entry):
    values = np.where(np.arange(len(X)) == 1234, entry, 0)
    return rod(lambda u_xx, x: u_xx + jnp.interp(x, X, values))


def measured(order):
    return rod(lambda u, u_xx: u_xx - u, jp.Data({"x": X, "u": np.concat([X[order], X[2:]])}))


EDITS = {
    "a tiny number": (lambda c: rod(lambda u, u_xx: u_xx - c * u), 1e-10, 2e-10),
    "a threshold": (lambda c: rod(lambda u, u_xx: u_xx - (u > c)), 273, 283),
    "a function": (lambda f: rod(lambda u, u_xx: u_xx - u * f(u)), lambda u: u, abs),
    "a comparison": (lambda f: rod(lambda u, u_xx: u_xx - f(u, 9)), jnp.less, jnp.less_equal),
    "a power": (lambda n: rod(lambda u, u_xx: u_xx - 1e-30 * u**n), 2, 3),
    "a small heater": (heater, 1.0, 10.0),
    "its place": (lambda centre: heater(centre=centre), 0.5, 0.52),
    "a table's entry": (tabulated, 1.0, 1.1),
    "two readings": (measured, [0, 1], [1, 0]),
    "a condition": (lambda c: rod(lambda u_xx: u_xx, jp.Dirichlet(c, at={"x": 0.5})), 0, 1e-20),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_seen(name):
    build, old, new = EDITS[name]
    first, again, edited = (fingerprint.traces(build(value)) for value in (old, old, new))
    assert first == again and first["whole"] != edited["whole"]


def test_rewriting_a_function_is_no_edit():
    def rate(temperature):
        return 2 * jnp.exp(-5000 / temperature)

    def rewritten(u_xx, u):
        jnp.sin(u)  # unused
        heat = rate(u)
        return heat + u_xx

    written = rod(lambda u, u_xx: u_xx + jnp.exp(-5000.0 / u) * 2.0)
    assert fingerprint.traces(written) == fingerprint.traces(rod(rewritten))


def test_another_jax_may_trace_otherwise_but_not_to_other_numbers(x64):
    saved, edited = (describe_problem(heater(strength)) for strength in (7.0, 70.0))
    older = saved | {"traces": saved["traces"] | {"jax": "0.1", "whole": "other operations"}}
    assert same(older, saved, "float64") and not is_proven(older, saved)
    assert not same(older, edited, "float64")


def ignition(activation=5000):
    return jp.Problem(
        lambda T, T_t: T_t - 1e7 * jnp.exp(-activation / T),
        jp.Box(t=(0, 20)),
        [jp.Dirichlet(300, at={"t": 0})],
        fields="T",
    )


@pytest.fixture(scope="module")
def ignited(tmp_path_factory):
    """The workdir of a solve, and the root logger's handlers after it, when it had none before."""
    workdir = tmp_path_factory.mktemp("ignition")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.root, "handlers", [])
        jp.solve(ignition(), workdir=workdir, stop_at=1e-6)
        return workdir, logging.root.handlers


@pytest.fixture
def workdir(ignited, tmp_path):
    return shutil.copytree(ignited[0], tmp_path / "run")


def test_the_root_logger_is_left_alone(ignited):
    assert ignited[1] == []


@pytest.mark.parametrize("has_traces", [True, False])
def test_a_workdir_gives_no_answer_to_another_problem(workdir, monkeypatch, has_traces):
    if not has_traces:  # as with a run of 0.3.0, whose probes are all that there is to go by
        monkeypatch.setattr(fingerprint, "traces", lambda problem: None)
    before = (workdir / "result.json").read_text()
    with pytest.raises(jp.InputError, match="different run"):
        jp.solve(ignition(6000), workdir=workdir, stop_at=1e-6)
    with pytest.raises(jp.InputError, match="not the one that was solved"):
        jp.load(workdir, ignition(6000))
    assert (workdir / "result.json").read_text() == before
    solution = jp.load(workdir, ignition())
    assert solution.status == "converged" and solution(t=20) == pytest.approx(318.021, abs=2e-3)


def test_save_keeps_the_better_answer_and_a_true_result(workdir):
    good, poor = jp.load(workdir), jp.load(workdir)
    poor.record.verdict.status = poor.status = "unconverged"
    with pytest.raises(jp.InputError, match="a better answer"):
        poor.save(workdir)
    assert jp.load(workdir).status == "converged"
    good.record.verdict.estimated_error = good.estimated_error = good.estimated_error / 2
    good.save(workdir)
    result = json.loads((workdir / "result.json").read_text())
    assert result["estimated_error"] == good.estimated_error == jp.load(workdir).estimated_error
