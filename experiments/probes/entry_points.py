"""The time of each thing that a user does, with default settings and so on cells."""

import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxpinn as jp

ROD = """
import jaxpinn as jp

problem = jp.Problem(
    lambda u, u_t, u_xx, k: u_t - k * u_xx - u * (1 - u),
    jp.Box(x=(0, 2), t=(0, 1)),
    [jp.Dirichlet(lambda x: x**2 * (3 - x) / 4, at={"t": 0}), jp.Neumann(0, at="boundary")],
    constants={"k": 0.1},
)
"""
PLATE = """
import jaxpinn as jp

problem = jp.Problem(
    lambda u, u_t, u_laplacian, k: u_t - k * u_laplacian - u * (1 - u),
    (jp.Box(x=(0, 2), y=(0, 1)) - jp.Ball(0.2, x=0.5, y=0.5)) * jp.Box(t=(0, 1)),
    [jp.Dirichlet(0.5, at={"t": 0}), jp.Neumann(lambda t: t**2, at="boundary")],
    constants={"k": 0.1},
)
"""


class Input(NamedTuple):
    problem: str
    points: int  # also the rows of each file
    times: int  # of integrals, and the frames of a film


INPUTS = {"small": Input(ROD, 100, 2), "large": Input(PLATE, 1_000_000, 41)}


class Stopwatch(dict[str, float]):
    """Seconds by task."""

    @contextmanager
    def timing(self, task: str) -> Iterator[None]:
        began = perf_counter()
        yield
        self[task] = perf_counter() - began

    def python(self, task: str, *arguments: str) -> None:
        with self.timing(task):
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    def command(self, name: str, *flags: str) -> None:
        self.python(f"jaxpinn {name}", "-m", "jaxpinn", *name.split(), *flags)


def entry_points(size: str) -> dict[str, Any]:
    watch, given = Stopwatch(), INPUTS[size]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["JAXPINN_CACHE"] = name  # so that the commands find nothing compiled
        (folder / "own.py").write_text(given.problem)
        if size == "small":
            _start(watch)
        solution = _solve(watch, folder)
        _evaluate(watch, solution, given, folder)
        _draw(watch, solution, given, folder)
        _read(watch, given.points, folder)
        _command(watch, folder)
    return {"seconds": watch, "cells": len(solution.snapshot.frames), "status": solution.status}


def _start(watch: Stopwatch) -> None:
    watch.python("import jaxpinn", "-c", "import jaxpinn")
    watch.python("from jaxpinn import solve", "-c", "from jaxpinn import solve")
    watch.command("solve --help")
    watch.command("problems")


def _solve(watch: Stopwatch, folder: Path) -> jp.Solution:
    with watch.timing("Problem"):
        problem = runpy.run_path(str(folder / "own.py"))["problem"]
    with watch.timing("problem.check"):
        problem.check(lambda t: 0.5 + t / 4)
    with watch.timing("advise"):
        jp.advise(problem)
    with watch.timing("solve"):
        solution = jp.solve(problem)
    with watch.timing("solve, from that with init="):
        jp.solve(problem.with_constants(k=0.11), init=solution)
    with watch.timing("problem.plot"):
        problem.plot().savefig(folder / "problem.png")
    with watch.timing("save"):
        solution.save(folder / "saved")
    with watch.timing("load"):
        jp.load(folder / "saved", problem)
    return solution


def _evaluate(watch: Stopwatch, solution: jp.Solution, given: Input, folder: Path) -> None:
    domain, rng = solution.domain, np.random.default_rng(0)
    coords = rng.uniform(domain.low, domain.high, (2 * given.points, len(domain.names))).T
    inside = coords[:, ~domain.outside(coords)][:, : given.points]
    points = dict(zip(domain.names, inside, strict=True))
    function, times = jax.jit(solution.function()), np.linspace(0, 1, given.times)
    for again in "", ", again":
        with watch.timing(f"Values{again}"):
            solution(**points)
        with watch.timing(f"u_laplacian{again}"):
            solution("u_laplacian", **points)
        with watch.timing(f"function, under jit{again}"):
            function(**points).block_until_ready()
    with watch.timing("integrate"):
        solution.integrate("u", t=times)
    with watch.timing("integrate, on the boundary"):
        solution.integrate("u_n", at="boundary", t=times)
    with watch.timing("export, points to CSV"):
        solution.export(folder / "points.csv", **points)
    with watch.timing("export, a grid to VTK"):
        solution.export(folder / "grid.vtu", t=1)


def _draw(watch: Stopwatch, solution: jp.Solution, given: Input, folder: Path) -> None:
    with watch.timing("solution.plot"):
        solution.plot().savefig(folder / "solution.png")
    with watch.timing("animate"):
        solution.animate(folder / "film.gif", t=np.linspace(0, 1, given.times))


def _read(watch: Stopwatch, rows: int, folder: Path) -> None:
    """A decay whose rate is tabulated, and then one whose rate is fitted to readings."""
    t, file = np.linspace(0, 1, rows), folder / "decay.csv"
    readings = np.exp(-2 * t) + np.random.default_rng(0).normal(0, 0.01, rows)
    np.savetxt(file, np.c_[t, 2 + np.sin(5 * t), readings], "%.10g", ",", header="t,rate,u")

    def decay(rate: jp.Table | jp.Unknown, *data: jp.Data) -> jp.Problem:
        conditions = [jp.Dirichlet(1, at={"t": 0}), *data]
        return jp.Problem(
            lambda u, u_t, k: u_t + k * u, jp.Box(t=(0, 1)), conditions, constants={"k": rate}
        )

    with watch.timing("Table, from CSV"):
        problem = decay(jp.Table(file, "rate"))
    with watch.timing("solve, with that Table"):
        jp.solve(problem)
    with watch.timing("Data, from CSV"):
        problem = decay(jp.Unknown(1.0), jp.Data(file))
    with watch.timing("solve, to fit that Data"):
        jp.solve(problem)


def _command(watch: Stopwatch, folder: Path) -> None:
    problem = f"--problem={folder}/own.py:problem"
    files = {"workdir": "saved", "points": "points.csv", "output": "predicted.csv"}
    watch.command("advise", problem)
    watch.command("solve", problem, f"--workdir={folder}/run")
    watch.command("predict", *(f"--{flag}={folder / file}" for flag, file in files.items()))
