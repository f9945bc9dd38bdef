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
        descend = jobs[0].alone if seeds == 1 else jobs[0].together
        stacked = work[0] if seeds == 1 else jax.tree.map(lambda *a: np.stack(a), *work)
        start, batch = jax.device_put(stacked)

        def onward(descent: Any) -> Any:
            counts = np.full(np.shape(descent.steps), steps, np.int32)
            return jax.block_until_ready(descend(descent, batch, counts)[0])

        warm, ends = onward(start), []
        milliseconds = median_ms(lambda: ends.append(onward(warm).steps), repeats)
        taken = int(np.max(ends[-1]) - np.max(warm.steps))
        if not taken:
            raise RuntimeError("The optimiser stopped while it was warming up.")
        return {"ms": milliseconds / taken, **sizes(jobs[0])}


def descent(steps: int, **settings: Any) -> dict[str, Any]:
    """The loss before the first step and after each, and the seconds that each took."""
    with first_jobs(**settings) as (job,):
        batch = jax.device_put(job.batch)
        residuals = jax.jit(job.run.space.objective.residuals)(job.descent.params, batch)
        losses, seconds = [float(jnp.sum(residuals**2))], []
        state = jax.block_until_ready(job.alone(job.descent, batch, np.int32(0))[0])  # compiles
        for _ in range(steps):
            began = time.perf_counter()
            state = job.alone(state, batch, np.int32(1))[0]
            losses.append(float(state.loss))
            seconds.append(time.perf_counter() - began)
        return {"losses": losses, "seconds_per_step": float(np.mean(seconds)), **sizes(job)}
