"""Compiling the estimate and the slabs' fit while training goes on, by running them once aside."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial

import jax

from jaxpinn.backend.devices import precision
from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.cell_errors import error_in, with_fresh_points
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.space import Setup, Space
from jaxpinn.loss.weighing import weigh
from jaxpinn.optimisers.slab_fit import scattered

type Part = Callable[[Space, Cell, Streams], object]

STEPS = "steps"  # the part that `foresight` rehearses

_aside = ThreadPoolExecutor(2, "jaxpinn")


def estimate(space: Space, cell: Cell, rng: Streams) -> object:
    cell = weigh(space, cell, rng, always=True)
    return error_in(space, with_fresh_points(space, cell, cell, rng), rng)


def slab(space: Space, cell: Cell, rng: Streams) -> object:
    cell = weigh(space, cell.linearised, rng)
    return scattered(space, cell, cell, rng)


def rehearse(part: Part, space: Space, cell: Cell) -> None:
    begin(part, space, partial(part, space, cell, Streams((0,))))


def begin(part: Part | str, space: Space, work: Callable[[], object]) -> None:
    """Several devices must run their programs in one order, so they compile when they need to."""
    if jax.device_count() == 1 and (part, space.key) not in space.setup.programs:
        job = precision(space.model.dtype)(work)
        space.setup.programs[part, space.key] = _aside.submit(copy_context().run, job)


def left_to_compile(part: Part | str, space: Space) -> float:
    """As a share of it. Most of a rehearsal passes while the first estimate is awaited."""
    future: Future | None = space.setup.programs.get((part, space.key))
    return 1 if future is None else 0 if future.done() else 1 / 4


def is_under_way(setup: Setup) -> bool:
    return any(isinstance(each, Future) and not each.done() for each in [*setup.programs.values()])


def await_rehearsal(part: Part | str, space: Space) -> None:
    """Lest it be compiled twice. Any error will come again, where it can be reported."""
    if future := space.setup.programs.get((part, space.key)):
        wait([future])
