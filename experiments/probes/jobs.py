"""The first optimiser phase of a run, set up as `solve` would, for timing its parts."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from jaxpinn.backend.devices import few_blas_threads, precision
from jaxpinn.cli.process import prepare
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.space import Setup
from jaxpinn.optimisers.descent import Descent
from jaxpinn.problems import CATALOGUE
from jaxpinn.recipes import resolve
from jaxpinn.training import programs
from jaxpinn.training.budget import Budget, Clock
from jaxpinn.training.run import Run
from jaxpinn.training.starting import begin, first_state
from jaxpinn.training.state import Account


class Job(NamedTuple):
    run: Run
    descent: Descent
    batch: Batch
    alone: Callable
    together: Callable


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
        setup = Setup(stated, resolved, None, weights, "float64")
        yield [_first_job(setup, seed) for seed in range(seeds)]


def _first_job(setup: Setup, seed: int) -> Job:
    budget = Budget(Clock(math.inf), Account())
    run = Run(setup, first_state(setup, seed, budget), budget, 1e-3)
    next(begin(run), None)
    space, cell = run.space, run.state.partition.cell
    optimiser = programs.optimiser_of(space, setup.recipe.phases(in_loop=False)[0][0])
    batch = space.batch(cell)
    descent = programs.starter(space, optimiser)(cell.params, batch, space.cast(cell.damping))
    return Job(run, descent, batch, *programs.steps(space, optimiser))


def sizes(job: Job) -> dict[str, int]:
    return {"weights": job.run.space.model.size, "points": job.run.space.point_count}


def default_network() -> dict[str, int]:
    """The `fast` recipe's first network for Burgers' equation on this device."""
    with first_jobs(balance=False) as (job,):
        return {"width": job.run.space.size.width, "depth": job.run.space.size.depth}
