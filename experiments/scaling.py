"""How time and memory grow with the points and the weights, and how work is shared, in float64.

python -m experiments.scaling --output=runs/scaling
"""

from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter
from typing import Any

from absl import flags

from experiments.harness import driver
from experiments.harness.cells import Cells
from experiments.harness.tables import Table, ratio, text
from experiments.harness.worker import Cluster, NewProcess, Result

FACTORS = 1, 10, 100
MESHES = 16, 160, 1600, 2400  # cells
SHARERS = 1, 2, 8  # devices, or processes
TINY = {"width": 4, "depth": 2, "points": 64}
LARGE_NETWORKS = {
    "3 x 64": {"width": 64, "depth": 3, "points": 5000, "steps": 5},
    "4 x 128": {"width": 128, "depth": 4, "points": 200_000, "steps": 2},
}


def step_times(cells: Cells) -> Table:
    rows = []
    for name, optimiser, steps in ("Gauss-Newton", "gauss_newton", 2), ("Adam", "adam", 100):
        usual: Result = {}
        for factor in _factors():
            result = _measure(
                cells,
                f"{name} {factor}x",
                "probes.steps:step_time",
                optimiser=optimiser,
                steps=max(steps // factor, 2),
                repeats=_repeats(factor),
                **{"points": factor * usual["points"]} if usual else {},
            )
            usual = usual or result
            rows.append(_growth(name, factor, result, usual))
            if not usual:  # the larger sizes are multiples of its points
                break
    return Table("steps", "Step time", "The default network, without compilation.", rows)


def evaluation_times(cells: Cells) -> Table:
    rows = []
    for name, function, size, count in (
        ("Scoring", "selection_time", "candidates", 100_000),
        ("Prediction", "prediction_time", "points", 2001 * 101),
    ):
        usual: Result = {}
        for factor in _factors():
            result = _measure(
                cells,
                f"{name} {factor}x",
                f"probes.evaluation:{function}",
                repeats=_repeats(factor),
                **{size: factor * count // (100 if SMALL.value else 1)},
            )
            usual = result if factor == 1 else usual
            rows.append(_growth(name, factor, result, usual))
    note = "The default network. A prediction's own result takes 8 MB for a million points."
    return Table("evaluation", "Scoring and prediction", note, rows)


def large_networks(cells: Cells) -> Table:
    rows = []
    for name, settings in LARGE_NETWORKS.items():
        given = {"steps": 2} if SMALL.value else settings
        result = _measure(cells, f"Network {name}", "probes.steps:descent", **given)
        losses = result.get("losses", [])
        rows.append(
            {
                "Network": name,
                "Weights": result.get("weights"),
                "Points": result.get("points"),
                "Seconds a step": result.get("seconds_per_step"),
                "Losses": " → ".join(map(text, losses)) or None,
                "Every step descends": all(b < a for a, b in pairwise(losses)) if losses else None,
                "Peak MB": result.get("peak_mb"),
            }
        )
    return Table("large", "Gauss-Newton on large networks", "From random weights.", rows)


def meshes(cells: Cells) -> Table:
    rows = []
    for count in MESHES[: 1 if SMALL.value else None]:
        result = cells.measure(f"Mesh of {count}", "probes.meshes:solve_time", cells=count)
        shown = {"Weights": "weights", "Seconds": "seconds", "Peak MB": "peak_mb"}
        shown |= {"ms for a million points": "evaluation_ms"}
        rows.append({"Cells": count} | {title: result.get(key) for title, key in shown.items()})
    return Table("meshes", "A solve on a mesh", "Helmholtz's equation in a square.", rows)


def devices(cells: Cells) -> Table:
    rows, network = [], TINY if SMALL.value else {"width": 24, "depth": 5}
    for count in SHARERS[: 2 if SMALL.value else None]:
        runner = NewProcess(variables={"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count)})
        name = _named(f"{count} devices")
        result = cells.measure(name, "probes.sharing:device_costs", runner, **network)
        shown = {"GFLOP": ("flops", 1e9), "Of those, in LAPACK": ("factorising", 1e9)}
        shown |= {"MB accessed": ("accessed", 1e6), "Temporary MB": ("temporary", 1e6)}
        shown |= {"MB exchanged": ("exchanged", 1e6), "Largest gather, MB": ("largest_gather", 1e6)}
        rows += [
            {"Program": program, "Devices": count}
            | {title: costs[key] / unit for title, (key, unit) in shown.items()}
            for program, costs in result.get("programs", {}).items()
        ]
    note = "For one device, from the compiled programs of burgers_1. A loop's body counts once."
    return Table("devices", "Each device's share", note, sorted(rows, key=itemgetter("Program")))


def processes(cells: Cells) -> Table:
    rows, size = [], MESHES[1 if SMALL.value else 2]
    for count in SHARERS[: 2 if SMALL.value else None]:
        name = _named(f"{count} processes")
        if result := cells.measure(name, "probes.meshes:share", Cluster(count), cells=size):
            shown = {"Cells assembled": ("assembled", 1), "GFLOP": ("flops", 1e9)}
            row = {"Processes": count}
            for title, (key, unit) in (shown | {"MB of factors": ("bytes", 1e6)}).items():
                shares = [each[key] / unit for each in result["processes"]]
                row |= {f"{title}, least": min(shares), f"{title}, most": max(shares)}
            rows.append(row | {"Stages": result["stages"], "Answer's digest": result["digest"]})
    note = f"In one factorisation of Helmholtz's equation on {size} cells."
    return Table("processes", "Each process's share", note, rows)


def start_up(cells: Cells) -> Table:
    options = [f"--{name}={value}" for name, value in TINY.items() if SMALL.value]
    result = cells.measure(
        _named("Start-up"),
        "probes.command_line:start_up",
        flags=["--problem=burgers_1", "--cells=never", *options],
    )
    rows = [
        {"Run": "First", "Seconds": result.get("first_run_seconds")},
        {"Run": "Second, in a fresh workdir", "Seconds": result.get("seconds")},
    ]
    note = "From launching `jaxpinn solve` to the end of its first step; the cache starts empty."
    return Table("start_up", "Start-up", note, rows)


def entry_points(cells: Cells) -> Table:
    rows: dict[str, dict[str, Any]] = {}
    for size in ("small", "large")[: 1 if SMALL.value else None]:
        result = cells.measure(f"{size} inputs", "probes.entry_points:entry_points", size=size)
        for task, seconds in result.get("seconds", {}).items():
            rows.setdefault(task, {"Task": task})[f"Seconds, {size}"] = seconds
    note = (
        "The small inputs are a front on a line, 100 points or rows, and 2 instants. The large "
        "ones are heat in a plate with a hole, a million points or rows, and 41 instants. A task "
        "includes any import and compilation that it is the first to need."
    )
    return Table("entry_points", "Entry points", note, list(rows.values()))


def _measure(cells: Cells, name: str, function: str, **arguments: Any) -> Result:
    return cells.measure(_named(name), function, **(TINY if SMALL.value else {}) | arguments)


def _named(name: str) -> str:
    return f"small {name}" if SMALL.value else name


def _factors() -> tuple[int, ...]:
    return FACTORS[:2] if SMALL.value else FACTORS


def _repeats(factor: int) -> int:
    return 1 if factor == FACTORS[-1] else 3


def _growth(task: str, factor: int, result: Result, usual: Result) -> dict[str, Any]:
    return {
        "Task": task,
        "Size": f"{factor}x",
        "Points": result.get("points"),
        "ms": result.get("ms"),
        "Time over 1x": ratio(result.get("ms"), usual.get("ms")),
        "Peak MB": result.get("peak_mb"),
    }


TABLES = {
    "start_up": start_up,
    "entry_points": entry_points,
    "steps": step_times,
    "evaluation": evaluation_times,
    "large": large_networks,
    "meshes": meshes,
    "devices": devices,
    "processes": processes,
}
CELLS = driver.define_subset("cells", TABLES, "The groups of cells to measure.")
SMALL = flags.DEFINE_boolean("small", False, "Tiny sizes, to check that everything runs.")


def measure(cells: Cells) -> Iterator[Table]:
    return (TABLES[name](cells) for name in CELLS.value)


if __name__ == "__main__":
    driver.run("scaling", measure)
