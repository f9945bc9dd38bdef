"""A sweep over a constant, with and without `init=`."""

import time
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

import jaxpinn as jp
from experiments.cases import planes


def bratu() -> jp.Problem:
    return jp.Problem(
        lambda u, u_laplacian, a: u_laplacian + a * jnp.exp(u),
        planes.SQUARE,
        [jp.Dirichlet(0, at="boundary")],
        constants={"a": 3.0},
    )


PROBLEMS = {
    "bratu": bratu,
    "cavity": lambda: planes.cavity().problem,
    "burgers_1": jp.problems.burgers_1,
}


def sweep(name: str, constant: str, values: Sequence[float], stop_at: float) -> dict[str, Any]:
    """The first value is solved beforehand, so neither way pays for compiling."""
    first, *others = (PROBLEMS[name]().with_constants(**{constant: value}) for value in values)
    earlier, seconds, statuses = jp.solve(first, stop_at=stop_at), {"cold": 0.0, "warm": 0.0}, set()
    for problem in others:
        for way, init in ("cold", None), ("warm", earlier):
            began = time.perf_counter()
            earlier = jp.solve(problem, stop_at=stop_at, init=init)
            seconds[way] += time.perf_counter() - began
            statuses.add(earlier.status)
    return seconds | {"status": ", ".join(sorted(statuses))}
