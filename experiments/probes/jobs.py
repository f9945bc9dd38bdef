"""The first optimiser phase of a run, set up as `solve` would, for timing its parts."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from jaxpinn.cli.process import prepare
from jaxpinn.devices import few_blas_threads, precision
from jaxpinn.problems import CATALOGUE
from jaxpinn.recipes import resolve
from jaxpinn.training.curriculum import new_run
from jaxpinn.training.phases import Job, next_job
from jaxpinn.training.programs import Programs


@contextlib.contextmanager
def first_jobs(
    problem: str = "burgers_1",
    recipe: str = "fast",
    seeds: int = 1,
    gpinn: float = 0.0,
    **settings: Any,
) -> Iterator[list[Job]]:
    """One for each seed, in float64, at the problem's hardest constants and on uniform points."""
    stated = CATALOGUE[problem]().for_recipe(recipe)
    resolved = resolve(recipe, stated.settings, {"method": "vanilla", **settings})
    prepare(cache=False, recipe=resolved)
    with precision("float64"), few_blas_threads():
        weights = dict.fromkeys(stated.domain.names, gpinn) if gpinn else {}
        programs = Programs(stated, resolved, None, weights, "float64")
        jobs = [next_job(new_run(programs, seed, math.inf)) for seed in range(seeds)]
        yield [job for job in jobs if job]


def sizes(job: Job) -> dict[str, int]:
    return {"weights": job.run.model.size, "points": job.run.point_count}


def default_network() -> dict[str, int]:
    """The `fast` recipe's first network for Burgers' equation on this device."""
    with first_jobs(balance=False) as (job,):
        return {"width": job.run.state.size.width, "depth": job.run.state.size.depth}
