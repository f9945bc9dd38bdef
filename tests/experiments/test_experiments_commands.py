"""The drivers and the job scripts, as they are run."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def drive(name, output, *flags):
    command = [sys.executable, "-m", f"experiments.{name}", f"--output={output}", *flags]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)


def test_accuracy_summarises_saved_cells(tmp_path):
    (tmp_path / "cells").mkdir()
    for seed, error in enumerate([2e-6, 1e-6, 8e-6]):
        cell = {"relative_l2": error, "status": "converged", "hardware": "a CPU", "versions": "1"}
        path = tmp_path / "cells" / f"kdv_lambda1=2_7s_seed_{seed}.json"
        path.write_text(json.dumps(cell))
    flags = "--problems=kdv", "--seeds=3", "--seconds=kdv:7,1"
    constants = "--constant=kdv:lambda1=2", "--constant=reaction:rho=9"
    assert drive("accuracy", tmp_path, *flags, *constants).returncode == 0
    with (tmp_path / "accuracy.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (float(row["Median error"]), float(row["Worst / median"])) == (2e-6, 4)
    assert row["Status"] == "3 converged"


@pytest.mark.parametrize("flag", ["--problems=kvd", "--seconds=kvd:5", "--seconds=long"])
def test_a_mistake_is_refused_before_anything_runs(tmp_path, flag):
    ended = drive("accuracy", tmp_path, flag)
    assert ended.returncode
    assert "Traceback" not in ended.stderr
    assert not list(tmp_path.glob("cells/*"))


@pytest.mark.parametrize(
    ("script", "methods", "given", "passed"),
    [
        ("multi_node.sh", "", ["--workdir=a b;*"], ["--distributed", "--workdir=a b;*"]),
        ("job_array.sh", "", ["a b", "--x=*"], ["--x=*", "--seed=5", "--workdir=a b/seed_5"]),
        (
            "job_array.sh",
            "vanilla rar_d",
            ["a", "--x=$y"],
            ["--x=$y", "--method=rar_d", "--seed=2", "--workdir=a/rar_d/seed_2"],
        ),
    ],
)
def test_job_scripts_pass_their_arguments_whole(tmp_path, script, methods, given, passed):
    (tmp_path / "srun").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", CHECKOUT / "experiments" / "cluster" / script, *given],
        env={"PATH": path, "SLURM_ARRAY_TASK_ID": "5", "METHODS": methods},
        text=True,
    )
    assert printed.splitlines() == ["jaxpinn", "solve", *passed]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["scaling", "--small"],
        ["accelerator", "--small"],
        ["accuracy", "--problems=burgers_1", "--seeds=1", "--seconds=5"],
    ],
    ids=lambda command: command[0],
)
def test_a_small_run_measures_every_cell(tmp_path, command):
    ended = drive(command[0], tmp_path, *command[1:])
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "Hardware" in (tmp_path / f"{command[0]}.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "figure"),
    [
        ("first_paper", ["--problems=reaction", "--columns=5", "--methods=rar_g"], "figure_7.png"),
        ("second_paper", ["--problems=fisher", "--labels=20"], "fisher_20_labels.png"),
    ],
)
def test_a_papers_driver_writes_tables_and_figures(tmp_path, name, flags, figure):
    tiny = ["recipe=paper", "width=4", "points=50", "candidates=200", "loops=2", "budget=0.001"]
    ended = drive(name, tmp_path, "--seeds=1", *flags, *(f"--solve={flag}" for flag in tiny))
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert (tmp_path / figure).exists() and list(tmp_path.glob("table_*.csv"))
