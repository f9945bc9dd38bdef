"""jaxpinn's error against wall time."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from experiments.harness.curves import Trace, relative_l2
from jaxpinn import accuracy
from jaxpinn.cli.process import prepare
from jaxpinn.models.snapshot import Snapshot
from jaxpinn.problems import CATALOGUE
from jaxpinn.solution import Solution
from jaxpinn.solver import solve

COMPILED = "/jax/core/compile/backend_compile_duration"


def race(problem: str, seconds: float, **options: Any) -> dict[str, Any]:
    """Every state is scored on the whole domain at the target constants, whatever its stage."""
    prepare(cache=False)
    stated, trace = CATALOGUE[problem](), Trace()

    def keep(so_far: Solution) -> None:
        trace.offer(so_far.seconds, so_far.record.state.account.steps, lambda: so_far.snapshot)

    with compilations() as compiling:
        solution = solve(stated, time_limit=seconds, callback=keep, progress=False, **options)
    axes, state = accuracy.grid(stated.domain), solution.record.state
    mesh = dict(zip(axes, np.ix_(*axes.values()), strict=True))

    def error(snapshot: Snapshot) -> float:
        exact = accuracy.reference(solution, axes, dict(stated.constants))  # cached on disk
        if exact is None:
            raise ValueError(f"{problem} has no reference at {stated.constants}.")
        return relative_l2(solution.evaluate(snapshot, None, mesh), exact)

    result = trace.finish(solution.seconds, state.account.steps, solution.snapshot, error)
    return result | {
        "limit": seconds,
        "compiling": sum(compiling),
        "status": solution.status,
        "scorer": state.scorer,
    }


@contextlib.contextmanager
def compilations() -> Iterator[list[float]]:
    """The seconds that XLA spends on each program, without JAX's tracing."""
    durations: list[float] = []

    def note(event: str, duration_secs: float, **_: str | int) -> None:
        if event == COMPILED:
            durations.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield durations
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
