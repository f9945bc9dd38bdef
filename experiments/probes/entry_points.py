"""The time of each thing that a user does, on a problem with a hole that nothing was tuned to."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import jaxpinn as jp
from experiments.harness.timing import median_ms

PROBLEM = """
import jaxpinn as jp

problem = jp.Problem(
    lambda u, u_t, u_laplacian: u_t - 0.1 * u_laplacian - u * (1 - u),
    (jp.Box(x=(0, 2), y=(0, 1)) - jp.Ball(0.2, x=0.5, y=0.5)) * jp.Box(t=(0, 1)),
    [jp.Dirichlet(0.5, at={"t": 0}), jp.Neumann(0, at="boundary")],
)
"""


def entry_points() -> dict[str, Any]:
    """Milliseconds by task."""
    found: dict[str, float] = {}

    def once(task: str, work: Callable[[], Any]) -> Any:
        began = time.perf_counter()
        result = work()
        found[task] = 1e3 * (time.perf_counter() - began)
        return result

    def command(task: str, *arguments: str) -> None:
        run = [sys.executable, *arguments]
        once(task, lambda: subprocess.run(run, check=True, capture_output=True))

    command("import jaxpinn", "-c", "import jaxpinn")
    command("jaxpinn --help", "-m", "jaxpinn", "solve", "--help")
    command("Load the solver, with JAX and Flax", "-c", "from jaxpinn import solve")
    solve, names = jp.solve, dict[str, Any]()
    once("Build a problem", lambda: exec(PROBLEM, names))
    problem = names["problem"]
    once("problem.check", lambda: problem.check(lambda t: 0.5 + t / 4))
    solution = solve(problem, adaptive=False, loops=0, gauss_newton_steps=1)
    found["solve, to the end of its first step"] = 1e3 * solution.history[0]["seconds"]

    rng = np.random.default_rng(0)
    x, y, t = rng.uniform([[1], [0], [0]], [[2], [1], [1]], (3, 10_000_000))

    def evaluate(count: int, name: str = "u") -> np.ndarray:
        return solution(name, x=x[:count], y=y[:count], t=t[:count])

    once("Evaluate 10 points, the first time", lambda: evaluate(10))
    found["Evaluate 10 points again"] = median_ms(lambda: evaluate(10), 200)
    once("Evaluate 37 points, a new size", lambda: evaluate(37))
    once("Evaluate 10 million points", lambda: evaluate(len(x)))
    once("u_laplacian at a million points", lambda: evaluate(10**6, "u_laplacian"))
    once("problem.plot, with Matplotlib's import", lambda: problem.plot()._repr_png_())
    once("solution.plot", lambda: solution.plot()._repr_png_())  # type: ignore[attr-defined]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        once("save, with Orbax's import", lambda: solution.save(folder / "saved"))
        once("load", lambda: jp.load(folder / "saved"))
        points = {"x": x[: 10**6], "y": y[: 10**6], "t": t[: 10**6]}
        once("export a million rows to CSV", lambda: solution.export(folder / "in.csv", **points))
        files = {"workdir": "saved", "points": "in.csv", "output": "out.csv"}
        flags = [f"--{flag}={folder / file}" for flag, file in files.items()]
        command("jaxpinn predict on a million rows", "-m", "jaxpinn", "predict", *flags)
    return {"ms": found}
