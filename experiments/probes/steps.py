"""The cost of optimiser steps. `settings` are those of `first_jobs`."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.harness.timing import median_ms
from experiments.probes.jobs import first_jobs, sizes


def step_time(steps: int, repeats: int, seeds: int = 1, **settings: Any) -> dict[str, Any]:
    """Each repeat takes the same steps, after as many to warm up. Several seeds are vectorised."""
    with first_jobs(seeds=seeds, **settings) as jobs:
        work = [(job.descent, job.batch) for job in jobs]
        descend = jobs[0].phase.descend if seeds == 1 else jobs[0].phase.descend_together
        stacked = work[0] if seeds == 1 else jax.tree.map(lambda *a: np.stack(a), *work)
        start, batch = jax.device_put(stacked)

        def onward(descent: Any) -> Any:
            until = np.asarray(descent.steps) + np.int32(steps)
            return jax.block_until_ready(descend(descent, batch, until))

        warm, ends = onward(start), []
        milliseconds = median_ms(lambda: ends.append(onward(warm).steps), repeats)
        taken = int(np.max(ends[-1]) - np.max(warm.steps))
        if not taken:
            raise RuntimeError("The optimiser stopped while it was warming up.")
        return {"ms": milliseconds / taken, **sizes(jobs[0])}


def descent(steps: int, **settings: Any) -> dict[str, Any]:
    """The loss before the first step and after each, and the seconds that each took."""
    with first_jobs(**settings) as (job,):
        batch, phase = jax.device_put(job.batch), job.phase
        residuals = jax.jit(phase.objective.residuals)(job.descent.params, batch)
        losses, seconds = [float(jnp.sum(residuals**2))], []
        state = jax.block_until_ready(phase.descend(job.descent, batch, np.int32(0)))  # compiles
        for step in range(1, steps + 1):
            began = time.perf_counter()
            state = phase.descend(state, batch, np.int32(step))
            losses.append(float(state.loss))
            seconds.append(time.perf_counter() - began)
        return {"losses": losses, "seconds_per_step": float(np.mean(seconds)), **sizes(job)}
