"""jaxpinn in the race: default settings, and no ansatz or curriculum."""

import time
from typing import Any

import jax.numpy as jnp
import numpy as np

import jaxpinn as jp
from experiments.cases import planes
from experiments.contestants import statements
from experiments.contestants.statements import GUESSES, STATEMENTS, STRIP, TRUTH, Samples
from jaxpinn import solve
from jaxpinn.cli.process import prepare

CASES = {"allen_cahn": planes.phase_fronts, "corner": planes.corner, "cavity": planes.cavity}


def race(problem: str, reference: str, seconds: float, seed: int, stop_at: float) -> dict[str, Any]:
    """The time until `solve` returns, with its verdict, and the true error of that answer."""
    prepare(cache=False)
    stated, exact = STATEMENTS[problem], statements.load(reference)
    began = time.perf_counter()
    posed = CASES[problem]().problem if problem in CASES else _burgers(stated.penalised(exact))
    solution = solve(posed, time_limit=seconds, stop_at=stop_at, seed=seed)
    took = time.perf_counter() - began

    def predict(points: np.ndarray) -> np.ndarray:
        coordinates = dict(zip(stated.bounds, points.T, strict=True))
        return np.stack([solution(name, **coordinates) for name in stated.fields], axis=1)

    return {
        "seconds": took,
        "error": stated.error(exact, predict, solution.constants),
        "estimate": solution.estimated_error,
        "status": solution.status,
    }


def _burgers(readings: Samples | None) -> jp.Problem:
    conditions: list = [
        jp.Dirichlet(lambda x: -jnp.sin(jnp.pi * x), at={"t": 0}),
        jp.Dirichlet(0, at="boundary"),
    ]
    constants: dict = TRUTH
    if readings:
        x, t = readings.points.T
        conditions.append(jp.Data({"x": x, "t": t, "u": readings.values[:, 0]}))
        constants = {name: jp.Unknown(guess, positive=True) for name, guess in GUESSES.items()}
    return jp.Problem(statements.burgers, jp.Box(**STRIP), conditions, constants=constants)
