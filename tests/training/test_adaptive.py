"""The default recipe: time limits, replays, early stops, warm starts, and its use of the device.

Only the network is made small. Clocks here count work, so nothing depends on the machine's speed.
"""

import itertools
import signal
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpinn as jp
from jaxpinn import solver
from jaxpinn.training import driver, rehearsal
from jaxpinn.training.budget import Clock

pytestmark = pytest.mark.usefixtures("no_plots")

TINY = {"width": 5, "depth": 2}
COMPILED = "/jax/core/compile/backend_compile_duration"


class WorkClock(Clock):
    """A step of the tiny network takes about 0.2 s on it, and a compilation `compilation` s."""

    def __init__(self, limit, slowness=1.0, compilation=2.0):
        self.seconds, self.slowness, self.compilation, self.seen = 0.0, slowness, compilation, set()
        super().__init__(limit, lambda: self.seconds)

    def charge(self, cost, units, typical=False):
        compiling = self.compilation * (cost.program not in self.seen)
        self.seconds += self.slowness * (compiling + units * cost.flops / 5e9)
        self.seen.add(cost.program)
        super().charge(cost, units, typical)


@pytest.fixture
def timed(plain_heat, monkeypatch):
    monkeypatch.setattr(rehearsal, "left_to_compile", lambda part, space: 0)  # which is real time
    monkeypatch.setattr(rehearsal, "is_under_way", lambda setup: False)

    def solve(limit, clock=None, **options):
        monkeypatch.setattr(solver, "Clock", partial(WorkClock, **clock or {}))
        return jp.solve(plain_heat, time_limit=limit, **TINY | options)

    return solve


@pytest.fixture(scope="module")
def unlimited(plain_heat):
    return jp.solve(plain_heat, **TINY)


def bits(solution):
    return np.concatenate(solution.snapshot.params).tobytes(), solution.estimated_error


def test_without_a_limit_neither_the_clock_nor_interrupts_change_a_bit(
    unlimited, timed, heat_error, tmp_path
):
    assert unlimited.status == "converged" and heat_error(unlimited) < 1e-7
    calls = itertools.count()

    def interrupt(_):
        if next(calls) in (2, 14):
            signal.raise_signal(signal.SIGINT)

    solve = partial(timed, None, {"slowness": 7}, workdir=tmp_path, callback=interrupt)
    assert [solve().status, solve().status] == ["interrupted", "interrupted"]
    assert bits(solve()) == bits(unlimited)


def test_limits_hold_and_more_time_is_better(timed):
    limits = 12, 25, 50, 100
    solutions = [timed(limit) for limit in limits]
    assert all(s.seconds < 1.1 * limit + 5 for s, limit in zip(solutions, limits, strict=True))
    estimates = [solution.estimated_error for solution in solutions]
    assert estimates == sorted(estimates, reverse=True) and estimates[-1] < estimates[0] / 1000


@pytest.mark.slow
def test_a_slower_machine_costs_accuracy_gradually(timed):
    errors = [
        timed(60, {"slowness": slowness}).estimated_error for slowness in (1, 1.2, 1.44, 1.73)
    ]
    assert np.diff(np.log10(errors)).max() < 1.5


def test_a_continued_run_is_never_worse_and_replays_to_the_same_bits(timed, plain_heat, tmp_path):
    solutions = [timed(limit, workdir=tmp_path) for limit in (15, 30, 33, 60)]
    estimates = [solution.estimated_error for solution in solutions]
    assert estimates == sorted(estimates, reverse=True) and estimates[-1] < estimates[0]
    assert bits(timed(None, {"slowness": 3}, replay=solutions[1])) == bits(solutions[1])
    assert bits(timed(1, replay=tmp_path)) == bits(solutions[-1])
    with pytest.raises(jp.InputError, match="seed was 0"):
        timed(None, replay=tmp_path, seed=1)


def test_a_limit_too_short_to_compile_in_is_said_to_be_so(timed):
    solution = timed(3, {"compilation": 10})
    assert solution.status == "unconverged" and "3 s is too short" in solution.message


@pytest.mark.parametrize("settings", [{}, {"adaptive": False, "loops": 40}])
def test_stop_at_ends_as_soon_as_the_estimate_is_below_it(plain_heat, heat_error, settings):
    loose, tight = (jp.solve(plain_heat, stop_at=e, **TINY, **settings) for e in (3e-3, 1e-6))
    assert loose.status == "converged" and max(loose.estimated_error, heat_error(loose) / 3) < 3e-3
    assert loose.record.state.account.flops < tight.record.state.account.flops
    assert tight.estimated_error < 1e-6 or settings


def test_a_warm_start_saves_steps_and_compiles_nothing(plain_heat, heat_error):
    other, compiled = plain_heat.with_constants(k=0.12), []
    cold = jp.solve(plain_heat, stop_at=1e-6, **TINY)

    def note(event, seconds, fun_name="", **_):
        compiled.extend([fun_name] * (event == COMPILED))

    jax.monitoring.register_event_duration_secs_listener(note)
    warm = jp.solve(other, init=cold, stop_at=1e-6, **TINY)
    jax.monitoring.unregister_event_duration_listener(note)
    assert warm.history[-1]["step"] < 0.8 * cold.history[-1]["step"] and heat_error(warm) < 3e-6
    assert not {"jit(take)", "jit(fit_slab)", "jit(linearised_error)"} & set(compiled)


@pytest.mark.slow
def test_a_warm_start_follows_data_of_another_size(unlimited, plain_heat):
    start = jp.Dirichlet(lambda x: 300 * jnp.sin(2 * jnp.pi * x), at={"t": 0})
    conditions = {**plain_heat.conditions, "start": start}
    other = jp.Problem(plain_heat.equation, plain_heat.domain, conditions, constants={"k": 0.1})
    solution = jp.solve(other, init=unlimited, stop_at=1e-4, **TINY)
    assert solution(x=0.25, t=0.1) == pytest.approx(300 * np.exp(-0.04 * np.pi**2), rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"width": 6}, "5 for its width"),
        ({"init": 3}, "must be a Solution"),
        ({"stop_at": 0}, "positive"),
    ],
)
def test_an_unfit_start_is_refused(unlimited, plain_heat, changes, message):
    with pytest.raises(jp.InputError, match=message):
        jp.solve(plain_heat, **TINY | {"init": unlimited} | changes)


@pytest.mark.slow
def test_whole_rounds_stay_on_the_device_in_one_program(plain_heat, monkeypatch):
    """Every transfer of training passes through the driver's call of a job."""
    calls, compiled, call = [], [], driver._call

    def counted(jobs, lanes):
        results = call(jobs, lanes)
        calls.append((jobs[0].alone, int(results[0][-1])))
        return results

    def note(event, seconds, fun_name="", **_):
        compiled.extend([fun_name] * (event == COMPILED))

    monkeypatch.setattr(driver, "_call", counted)
    monkeypatch.setattr(solver, "Clock", partial(WorkClock, slowness=0.01))
    monkeypatch.delattr("scipy.spatial.KDTree")
    jax.monitoring.register_event_duration_secs_listener(note)
    solution = jp.solve(plain_heat, width=6, depth=1)
    jax.monitoring.unregister_event_duration_listener(note)
    programs, steps = zip(*calls, strict=True)
    assert len(solution.record.state.stages) > 2 and len(solution.snapshot.frames) > 4
    assert len(set(programs)) == 1 and max(steps) >= 10 and len(calls) < sum(steps) / 4
    large = [compiled.count(f"jit({name})") for name in ("take", "fit_slab", "linearised_error")]
    assert large == [1, 1, 1] and len(compiled) < 25
