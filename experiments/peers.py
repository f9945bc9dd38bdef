"""jaxpinn beside DeepXDE, jinns and classical solvers: one process at a time, in float64.

python -m experiments.peers --output=runs/peers

A peer that is missing is installed first, by pip, in an environment of its own.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs
from absl import app, flags

from experiments.harness import driver, environments
from experiments.harness.cells import Cells
from experiments.harness.standings import (
    PEERS,
    TARGETS,
    Race,
    better_peer,
    leads_table,
    times_table,
)
from experiments.harness.tables import Table, ratio, text
from experiments.harness.worker import NewProcess, Result

TITLES = {
    "burgers": "Burgers",
    "allen_cahn": "Allen-Cahn",
    "corner": "Corner",
    "cavity": "Cavity",
    "fit": "Fit",
}
BY_ELEMENTS = {"corner", "cavity"}
STEPS = {
    "Adam step, Burgers": {"problem": "burgers_1", "optimiser": "adam", "steps": 50, "repeats": 9},
    "L-BFGS iteration, Burgers": {
        "problem": "burgers_1",
        "optimiser": "lbfgs",
        "steps": 50,
        "repeats": 7,
    },
    "Adam step, KdV": {"problem": "kdv", "optimiser": "adam", "steps": 20, "repeats": 7},
    **{
        f"gPINN Adam step, {label}": {
            "problem": problem,
            "optimiser": "adam",
            "gpinn": 1e-4,
            "steps": 4,
            "repeats": 4,
        }
        for label, problem in (("Burgers", "burgers_1"), ("fourth order", "fourth_order"))
    },
}
LEVEL_FIELD = NewProcess(
    variables={
        "MALLOC_TRIM_THRESHOLD_": "4000000000",  # glibc then reuses large blocks
        "MALLOC_MMAP_THRESHOLD_": "2000000000",
        "OPENBLAS_CORETYPE": None,
        "OPENBLAS_L2_SIZE": None,
        "CUDA_VISIBLE_DEVICES": "",
        "JAX_PLATFORMS": "cpu",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "DDE_BACKEND": "pytorch",
    }
)

PARTS = driver.define_subset("parts", ["steps", "races"], "What to measure.")
PROBLEMS = driver.define_subset("problems", TITLES, "The problems to race on.")
SECONDS = flags.DEFINE_float("seconds", 50, "The time limit of each run.", lower_bound=1)
SEED = flags.DEFINE_integer("seed", 0, "The seed of each race.", lower_bound=0)
ENVS = flags.DEFINE_string(
    "envs", str(platformdirs.user_cache_path("jaxpinn") / "peers"), "The peers' environments."
)
JINNS_PYTHON = flags.DEFINE_string(
    "jinns_python", "python3.13", "The Python 3.13 that makes the environment of jinns."
)


def measure(cells: Cells) -> Iterator[Table]:
    problems = PROBLEMS.value if "races" in PARTS.value else []
    if BY_ELEMENTS.intersection(problems) and not find_spec("ngsolve"):
        raise app.UsageError('The corner and the cavity need NGSolve: pip install ".[benchmarks]"')
    root = Path(ENVS.value).expanduser().resolve()
    pythons = {"jaxpinn": sys.executable, "deepxde": environments.ensure("deepxde", root)}
    if problems:
        pythons["jinns"] = environments.ensure("jinns", root, JINNS_PYTHON.value)
    processes = {name: replace(LEVEL_FIELD, python=python) for name, python in pythons.items()}
    if "steps" in PARTS.value:
        yield step_costs(cells, processes)
    if races := {TITLES[problem]: race(cells, processes, problem) for problem in problems}:
        from experiments.harness.plots import plot_races  # late, to keep this process small

        yield times_table(races, SECONDS.value)
        yield leads_table(races)
        plot_races(cells.output / "peers.png", races, lines=PEERS, levels=TARGETS.values())


def step_costs(cells: Cells, processes: dict[str, NewProcess]) -> Table:
    def compare(task: str, module: str, function: str, **arguments: Any) -> dict[str, Any]:
        ours = cells.measure(
            f"jaxpinn {task}",
            f"probes.{module}:{function}",
            processes["jaxpinn"],
            recipe="paper",
            **arguments,
        )
        theirs = cells.measure(
            f"DeepXDE {task}",
            f"contestants.with_deepxde:{function}",
            processes["deepxde"],
            **arguments,
        )
        return {
            "Task": task,
            "jaxpinn, ms": ours.get("ms"),
            "DeepXDE, ms": theirs.get("ms"),
            "Speed-up": ratio(theirs.get("ms"), ours.get("ms")),
            "jaxpinn, peak MB": ours.get("peak_mb"),
            "DeepXDE, peak MB": theirs.get("peak_mb"),
        }

    rows = [compare(task, "steps", "step_time", **arguments) for task, arguments in STEPS.items()]
    scoring = "Scoring 100,000 candidates"
    rows.append(compare(scoring, "evaluation", "selection_time", candidates=100_000, repeats=5))
    note = (
        "3 x 64 network, 5000 points, float64; medians, without compilation. L-BFGS remembers 50 "
        "pairs. Scoring includes drawing the candidates and selecting 25."
    )
    return Table("steps", "The paper's set-up", note, rows)


def race(cells: Cells, processes: dict[str, NewProcess], problem: str) -> Race:
    """jaxpinn solves once for each target, and once more for the better peer's error."""
    stated = {"problem": problem, "reference": str(cells.output / "cells" / f"{problem}.npz")}

    def run(label: str, module: str, process: NewProcess, **arguments: Any) -> Result:
        name = f"{problem} {label} {SECONDS.value:g}s seed {SEED.value}"
        function = f"contestants.{module}:race"
        return cells.measure(name, function, process, seconds=SECONDS.value, **stated, **arguments)

    cells.measure(f"{problem} reference", "contestants.classical:save_reference", **stated)
    peers = {
        peer: run(peer, f"with_{peer.lower()}", processes[peer.lower()], seed=SEED.value)
        for peer in PEERS
    }
    goals = list(TARGETS.values())
    if better := better_peer(peers):
        goals.append(peers[better]["error"])
    solves = [
        run(f"jaxpinn to {text(goal)}", "with_jaxpinn", LEVEL_FIELD, stop_at=goal, seed=SEED.value)
        for goal in goals
    ]
    ours = {"curve": sorted((each["seconds"], each["error"]) for each in solves if each)}
    classical = run("classical", "classical", LEVEL_FIELD, goal=min(TARGETS.values()))
    return {"jaxpinn": ours, **peers, "Classical": classical}


if __name__ == "__main__":
    driver.run("peers", measure)
