"""jaxpinn beside DeepXDE and jinns: one process at a time, in float64, on the same cores.

python -m experiments.peers --output=runs/peers

A peer that is missing is installed first, by pip, in an environment of its own.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs
from absl import flags

from experiments.harness import driver, environments
from experiments.harness.cells import Cells
from experiments.harness.curves import time_to_error
from experiments.harness.tables import Table, ratio
from experiments.harness.worker import NewProcess, Result

RACERS: dict[str, tuple[str, str, dict[str, Any]]] = {  # the library, the function, its options
    "jaxpinn": ("jaxpinn", "probes.race:race", {}),
    "jaxpinn, in a tenth of the time": ("jaxpinn", "probes.race:race", {"share": 0.1}),
    "DeepXDE": ("deepxde", "contestants.with_deepxde:race", {}),
    "jinns natural gradient": (
        "jinns",
        "contestants.with_jinns:race",
        {"optimiser": "natural_gradient"},
    ),
    "jinns Broyden": ("jinns", "contestants.with_jinns:race", {"optimiser": "broyden"}),
}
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
CASES = flags.DEFINE_list("cases", ["0.01", "0.003"], "Burgers' viscosities, times pi.")
SECONDS = flags.DEFINE_float("seconds", 120, "The length of each race.", lower_bound=1)
SEED = flags.DEFINE_integer("seed", 0, "The seed of each race.", lower_bound=0)
ENVS = flags.DEFINE_string(
    "envs", str(platformdirs.user_cache_path("jaxpinn") / "peers"), "The peers' environments."
)
JINNS_PYTHON = flags.DEFINE_string(
    "jinns_python", "python3.13", "The Python 3.13 that makes the environment of jinns."
)


def measure(cells: Cells) -> Iterator[Table]:
    cases, root = [float(case) for case in CASES.value], Path(ENVS.value).expanduser().resolve()
    pythons = {"jaxpinn": sys.executable, "deepxde": environments.ensure("deepxde", root)}
    if "races" in PARTS.value:
        pythons["jinns"] = environments.ensure("jinns", root, JINNS_PYTHON.value)
    processes = {name: replace(LEVEL_FIELD, python=python) for name, python in pythons.items()}
    if "steps" in PARTS.value:
        yield step_costs(cells, processes)
    races = {}
    for case in cases if "races" in PARTS.value else ():
        title = f"Burgers, ν = {case:g}/π"
        classical, races[title] = race(cells, processes, case)
        yield race_table(f"race_{case:g}", title, races[title], classical)
    if races:
        from experiments.harness.plots import plot_races  # late, to keep this process small

        plot_races(cells.output / "peers.png", races)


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


def race(
    cells: Cells, processes: dict[str, NewProcess], case: float
) -> tuple[Result, dict[str, Result]]:
    """The classical solver's result, and each contestant's."""
    nu, reference = case / math.pi, str(cells.output / "cells" / f"reference_{case:g}.npz")
    classical = cells.measure(
        f"reference {case:g}",
        "contestants.classical:solve",
        LEVEL_FIELD,
        nu=nu,
        reference=reference,
    )
    ours = {"problem": "burgers_1", "constants": {"nu": nu}}
    theirs = {"nu": nu, "reference": reference}
    return classical, {
        name: cells.measure(
            f"{name} race {case:g} {SECONDS.value:g}s seed {SEED.value}",
            function,
            processes[library],
            seconds=SECONDS.value,
            seed=SEED.value,
            **(ours if library == "jaxpinn" else theirs) | options,
        )
        for name, (library, function, options) in RACERS.items()
    }


def race_table(name: str, title: str, results: dict[str, Result], classical: Result) -> Table:
    targets = {peer: results[peer].get("error") for peer in results if RACERS[peer][0] != "jaxpinn"}
    rows = [
        {
            "Solver": solver,
            "Final error": result.get("error"),
            "Seconds": result.get("seconds"),
            **{
                f"Seconds to match {peer}": time_to_error(result.get("curve", []), target)
                for peer, target in targets.items()
            },
            "Steps": result.get("steps"),
            "ms a step": result.get("ms_per_step"),
            "Peak MB": result.get("peak_mb"),
        }
        for solver, result in results.items()
    ]
    rows.append({"Solver": "Classical (Cole-Hopf)", "Seconds": classical.get("seconds")})
    note = (
        "Relative L2 error on the 2001 x 101 grid. Seconds include set-up and compilation, but "
        "not imports or scoring. To match a peer is to reach its final error. The time of a step "
        "is the mean after the first, with refinement. The classical solution is the reference."
    )
    return Table(name, title, note, rows)


if __name__ == "__main__":
    driver.run("peers", measure)
