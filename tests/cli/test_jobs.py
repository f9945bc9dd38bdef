"""Batch jobs: kills, resuming, and several devices and processes."""

import json
import random
import signal
import time

import numpy as np
import pytest

import jaxpinn as jp
from experiments.harness.worker import cluster_variables
from jaxpinn.io.checkpoints import steps as saved_steps

SMALL = ["--width=6", "--depth=2", "--points=128", "--noadaptive"]


def devices(count):
    return {"JAX_NUM_CPU_DEVICES": str(count)}


@pytest.fixture
def job(lean_jaxpinn, heat_file, tmp_path):
    def start(name, *flags, **environment):
        where = f"--problem={heat_file}:problem", f"--workdir={tmp_path / name}"
        return lean_jaxpinn("solve", *where, *SMALL, *flags, **environment)

    return start


def finish(*processes):
    for process in processes:
        err = process.communicate(timeout=400)[1]
        assert process.returncode == 0, err


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, "The job ended before it could be stopped."
        time.sleep(0.001)


def trained(workdir, heat):
    solution = jp.load(workdir, heat)
    losses = [(entry["step"], entry["loss"]) for entry in solution.history]
    return np.concatenate(solution.snapshot.params), losses


@pytest.mark.parametrize(
    ("kills", "flags"),
    [
        (2, ["--optimiser=adam_lbfgs", "--loops=100", "--budget=0.02", "--method=rar_d"]),
        pytest.param(10, ["--optimiser=adam_lbfgs", "--loops=100"], marks=pytest.mark.slow),
        pytest.param(
            10, ["--loops=1200", "--windows=3", "--method=ce_rard"], marks=pytest.mark.slow
        ),
    ],
)
def test_a_killed_run_resumes_to_the_same_bits(job, heat, tmp_path, kills, flags):
    finish(job("calm", *flags))
    rng, checkpoints = random.Random(0), tmp_path / "killed" / "checkpoints"
    for kill in range(kills):
        before, process = saved_steps(checkpoints), job("killed", *flags)
        wait_for(lambda before=before: saved_steps(checkpoints) != before, process)
        if kill % 3 == 0:  # in the middle of a save
            wait_for(lambda: any(checkpoints.glob("*orbax*tmp*")), process)
        else:
            time.sleep(rng.uniform(0, 0.3))
        process.send_signal(signal.SIGTERM if kill % 3 == 1 else signal.SIGKILL)
        process.communicate()
        assert process.returncode == (143 if kill % 3 == 1 else -signal.SIGKILL)
    assert jp.load(tmp_path / "killed", heat).status == "interrupted"
    finish(job("killed", *flags))
    np.testing.assert_equal(trained(tmp_path / "killed", heat), trained(tmp_path / "calm", heat))


@pytest.mark.slow
def test_a_larger_limit_continues_a_run_even_on_more_devices(job, heat, tmp_path):
    flags = "--optimiser=adam", "--adam_steps=100000000", "--method=vanilla"
    finish(job("run", *flags, "--time_limit=2"))
    first = jp.load(tmp_path / "run", heat)
    finish(job("run", *flags, f"--time_limit={first.seconds + 6}", **devices(2)))
    second = jp.load(tmp_path / "run", heat)
    assert second.record.state.account.steps > first.record.state.account.steps
    assert second.record.state.partition.cell.loss < first.record.state.partition.cell.loss


NEWTON, GRADIENTS = ["--gauss_newton_steps=2"], ["--optimiser=adam_lbfgs", "--budget=0.0003"]


@pytest.mark.parametrize(
    ("flags", "processes"),
    [
        pytest.param(NEWTON, 2, id="gauss_newton-2"),
        pytest.param(NEWTON, 1, id="gauss_newton-1", marks=pytest.mark.slow),
        pytest.param(GRADIENTS, 2, id="adam_lbfgs-2", marks=pytest.mark.slow),
        pytest.param(GRADIENTS, 1, id="adam_lbfgs-1", marks=pytest.mark.slow),
    ],
)
def test_four_devices_in_any_processes_match_one_device(job, heat, tmp_path, flags, processes):
    flags = [*flags, "--method=rar_d", "--loops=2", "--nobalance"]
    finish(job("one", *flags, **devices(1)))
    flags += ["--distributed"] * (processes > 1)
    members = [each | devices(4 // processes) for each in cluster_variables(processes)]
    finish(*[job("four", *flags, **each) for each in members])
    assert json.loads((tmp_path / "four" / "result.json").read_text())["devices"] == 4
    one, four = (jp.load(tmp_path / n, heat).record.state.partition.cell for n in ("one", "four"))
    np.testing.assert_array_equal(four.interior, one.interior)
    np.testing.assert_allclose(four.params, one.params, atol=1e-9)
