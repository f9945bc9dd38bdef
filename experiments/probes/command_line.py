"""Runs of `jaxpinn solve`. JAX is imported late, since these measure a process from its start."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from experiments.harness.machine import peak_megabytes
from experiments.harness.worker import NewProcess

REPORTED = (
    *("status", "relative_l2", "max_error", "estimated_error"),
    *("seconds", "steps", "weights", "windows", "stages"),
)
SMALL_LOSS = 1e-3


def solve(flags: list[str], workdir: str) -> dict[str, Any]:
    """From scratch: what an interrupted measurement left in the workdir is discarded."""
    shutil.rmtree(workdir, ignore_errors=True)
    return resume(flags, workdir)


def resume(flags: list[str], workdir: str) -> dict[str, Any]:
    subprocess.run([sys.executable, "-m", "jaxpinn", "solve", f"--workdir={workdir}", *flags])
    result = json.loads((Path(workdir) / "result.json").read_text())
    if result["status"] == "interrupted":
        raise RuntimeError(result["message"])
    history = list(map(json.loads, (Path(workdir) / "history.jsonl").read_text().splitlines()))
    pairs = [(a, b) for a, b in pairwise(history) if b["step"] > a["step"]]
    paces = [(b["seconds"] - a["seconds"]) / (b["step"] - a["step"]) for a, b in pairs]
    small = (e["step"] for e in history if e["loss"] is not None and e["loss"] < SMALL_LOSS)
    return {key: result[key] for key in REPORTED} | {
        "ms_per_step": 1e3 * statistics.median(paces) if paces else None,
        "steps_to_small_loss": next(small, None),
        "peak_mb": peak_megabytes(of_children=True),
        "versions": ", ".join(f"{name} {number}" for name, number in result["versions"].items()),
    }


def start_up(flags: list[str]) -> dict[str, Any]:
    """Seconds to the first step with an empty compilation cache, and then with a filled one."""
    with tempfile.TemporaryDirectory() as folder:
        process = NewProcess(variables={"JAXPINN_CACHE": folder, "JAX_COMPILATION_CACHE_DIR": None})
        first, second = (
            process(
                "probes.command_line:first_step",
                {"flags": [*flags, f"--workdir={folder}/{name}"], "launched": time.time()},
            )
            for name in ("first", "second")
        )
    return second | {"first_run_seconds": first["seconds"]}


class FirstStep(Exception):
    """Ends a solve from its callback, which is first called when one step is done."""


def first_step(flags: list[str], launched: float) -> dict[str, Any]:
    from jaxpinn.cli import commands, main

    def stop(solution: Any) -> None:
        raise FirstStep(time.time() - launched)

    commands.solve_one = partial(commands.solve_one, callback=stop)
    try:
        code = main(["solve", *flags])
    except FirstStep as step:
        return {"seconds": step.args[0]}
    raise RuntimeError(f"The command ended with the code {code} before its first step.")
