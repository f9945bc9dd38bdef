"""The cost of scoring and of prediction. `settings` are those of `first_jobs`."""

from functools import partial
from typing import Any

import jax
import numpy as np

from experiments.harness.curves import relative_l2
from experiments.harness.timing import median_ms
from experiments.probes.jobs import first_jobs
from jaxpinn.backend.devices import CAREFUL, compile_replicated, on_accelerator
from jaxpinn.collocation.kernel import FusedScorer
from jaxpinn.collocation.scoring import Scored, Scorer
from jaxpinn.collocation.selection import select
from jaxpinn.io.seeds import UNFINISHED
from jaxpinn.solution import Solution
from jaxpinn.training.run import Run
from jaxpinn.training.state import Record

AGREEMENT = 1e-10  # relative difference between the kernel's scores and XLA's

TIME_POINTS = 101


def selection_time(candidates: int, repeats: int, **settings: Any) -> dict[str, Any]:
    """Drawing candidates, scoring them and selecting, as a refinement loop does."""
    with first_jobs(candidates=candidates, **settings) as (job,):
        space, state = job.run.space, job.run.state
        once = partial(select, space, state.partition.cell, state.rng)
        return {"ms": median_ms(once, repeats), "points": candidates}


def scoring_time(candidates: int, repeats: int, **settings: Any) -> dict[str, Any]:
    """The XLA scorer alone, on candidates that are on the device already."""
    with first_jobs(**settings) as (job,):
        arguments = _scorer_arguments(job.run, candidates)
        scores = compile_replicated(
            Scorer(job.run.space.model, job.run.space.problem.interior).__call__, CAREFUL
        )
        return {"ms": median_ms(lambda: scores(*arguments).block_until_ready(), repeats)}


def kernel_time(candidates: int, repeats: int, **settings: Any) -> dict[str, Any]:
    """The same for the fused kernel, with a check of its values. A CPU interprets the GPU's."""
    with first_jobs(**settings) as (job,):
        parts = job.run.space.model, job.run.space.problem.interior
        fused = FusedScorer(*parts) if on_accelerator() else FusedScorer(*parts, "gpu", True)
        arguments = _scorer_arguments(job.run, candidates)
        scores, plain = (
            compile_replicated(each.__call__, CAREFUL) for each in (fused, Scorer(*parts))
        )
        expected = np.asarray(plain(*arguments))
        difference = relative_l2(np.asarray(scores(*arguments)), expected)
        return {
            "ms": median_ms(lambda: scores(*arguments).block_until_ready(), repeats),
            "difference": difference,
            "agrees": difference < AGREEMENT,
        }


def prediction_time(points: int, repeats: int, **settings: Any) -> dict[str, Any]:
    """An untrained solution on a grid, which is given by its axes."""
    with first_jobs(**settings) as (job,):
        record = Record({}, {}, job.run.state, UNFINISHED)
        solution = Solution(record, job.run.space.problem.scope, job.run.space.model)
    x, t = np.ix_(np.linspace(-1, 1, points // TIME_POINTS), np.linspace(0, 1, TIME_POINTS))
    return {"ms": median_ms(lambda: solution(x=x, t=t), repeats), "points": x.size * t.size}


def _scorer_arguments(run: Run, candidates: int) -> tuple[Scored, jax.Array]:
    rng, cell = np.random.default_rng(0), run.state.partition.cell
    params = cell.params + 0.05 * rng.normal(size=cell.params.size)  # so no bias is zero
    state = run.space.cast(Scored(params, cell.frame, cell.constants, np.ones(1)))
    coords = rng.uniform(cell.frame.low, cell.frame.high, (candidates, len(cell.frame.low)))
    return jax.device_put((state, np.ascontiguousarray(coords.T)))
