"""The finish: when there is one, and into how many slabs it cuts time.

Training has shaped the network to the solution, so its derivatives by the weights are a basis that
suits it. Fitting them anew in each slab multiplies the unknowns, at a cost that is only linear.
"""

import math
from collections.abc import Callable

import numpy as np

from jaxpinn.devices import on_accelerator
from jaxpinn.linear_systems import jacobian_entries
from jaxpinn.state import RunState, Window
from jaxpinn.training import sizing
from jaxpinn.training.run import Run
from jaxpinn.training.scattering import NEIGHBOURS
from jaxpinn.training.slabs import batch_points, fit_slab, open_slab

USUAL_SLABS, MOST_SLABS = 12, 96  # without a time limit, and with one
WINDOW_SLABS = 3  # for each window, if that is more
FIRST_SLABS = 3, 4  # the fewest and most, in a first pass that others will follow
GROWTH, LEAST_GROWTH = 3, 1.5  # of their number, from one pass to the next
ORDER = 4  # a slab's residual is taken to be this power of its length
# Shares of a time limit. Marching keeps more, since one starved window spoils all that follow.
TIME_SHARE, WINDOWED_TIME_SHARE = 0.42, 0.2
MOST_TIME_SHARE = 0.45  # if one slab for each window needs that
SLAB_LOOPS = 5  # fitting a slab takes about as long as this many loops of training
SURVEY_SHARE = 0.5  # examining a slab, beside fitting it
READY_MISFIT = 5e-4  # above this the equation is too far from linear about the network
JUMP_MISFIT = 5e-2  # the same, where a jump leaves a residual that hardly harms the answer
ROUNDING = 300  # a residual of so many rounding errors is as small as it gets

Watch = Callable[[RunState], float]  # shows progress, and tells the time


class Schedule:
    """How many slabs there is time for, at the pace of those fitted so far."""

    def __init__(self, run: Run, deadline: float, watch: Watch) -> None:
        self.deadline, self.watch, self.times = deadline, watch, [watch(run.state)]
        self.first_pace, self.compiling = SLAB_LOOPS * run.loop_seconds, _compiling(run) / 2
        self.most = _most_slabs(run, deadline)

    def note(self, run: Run) -> None:
        self.times.append(self.watch(run.state))

    def allows(self, count: int) -> bool:
        """Whether so many can be fitted at all. Their survey may then overrun a little."""
        return self.times[0] + self.compiling + count * self.first_pace <= self.deadline

    def affordable(self, made: int = 0) -> float:
        """How many more, if they and those already `made` are then examined. The first compiles."""
        pace = float(np.mean(np.diff(self.times[1:]))) if len(self.times) > 2 else self.first_pace
        left = self.deadline - self.times[-1] - self.compiling * (2 if len(self.times) < 2 else 1)
        fitting = (left / max(pace, 1e-3) - SURVEY_SHARE * made) / (1 + SURVEY_SHARE)
        return min(fitting, self.most - made)


def finish(run: Run, deadline: float, watch: Watch) -> Run | None:
    """A copy of the run whose windows are fitted slabs, if that can be done by the deadline.

    Each pass shows where the next one, which has several times the slabs, should put them.
    """
    schedule, windows = Schedule(run, deadline, watch), len(run.state.windows)
    if not _suits(run) or not schedule.allows(windows):
        return None
    finished, count = None, max(windows, int(np.clip(schedule.affordable() / GROWTH, *FIRST_SLABS)))
    while True:
        last = schedule.affordable() < GROWTH * count
        if not (finer := _cut(finished or run, schedule, math.inf if last else count)):
            return finished
        finished, slabs = finer, finer.state.windows
        if last or _portions(run, slabs, schedule.affordable()).mean() < LEAST_GROWTH:
            return finished
        count = GROWTH * len(slabs)


def _cut(run: Run, schedule: Schedule, most: float) -> Run | None:
    """One pass: a copy whose windows are cut into at most so many slabs, unless a fit fails."""
    windows, run = run.state.windows, run.copy()
    slabs = run.state.windows = []
    run.state.windowed |= schedule.most > 1
    for number, window in enumerate(windows):
        start, made = 0.0, 0
        while start < 1:
            left = made + min(schedule.affordable(len(slabs)), most - len(slabs))
            count = _portions(run, windows[number:], left)[0] - made
            end = start + (1 - start) / count if count > 1 else 1.0
            open_slab(run, window, start, end)
            if not fit_slab(run):
                return None
            start, made = end, made + 1
            schedule.note(run)
    return run


def _portions(run: Run, windows: list[Window], slabs: float) -> np.ndarray:
    """How many slabs each window gets: every further one goes where the loss would be largest."""
    counts, misfits = np.ones(len(windows), int), np.sqrt([window.loss for window in windows])
    misfits[misfits < 2 * _rounding(run)] = 0
    for _ in range(round(slabs) - len(windows)):
        expected = misfits / counts**ORDER
        if expected.max() < _rounding(run) / 100:  # near rounding, it falls more slowly than that
            break
        counts[expected.argmax()] += 1
    return counts


def expected_seconds(run: Run, limit: float) -> float:
    """What a time limit should leave for the finish and its survey; zero if there will be none."""
    slab = SLAB_LOOPS * run.loop_seconds * (1 + SURVEY_SHARE)
    counts = len(run.state.windows), _most_slabs(run, limit)
    least, most = (_compiling(run) + count * slab for count in counts)
    if not _suits(run) or least > MOST_TIME_SHARE * limit:
        return 0.0
    share = WINDOWED_TIME_SHARE if run.state.windowed else TIME_SHARE
    return min(most, max(least, share * limit))


def is_due(run: Run) -> bool:
    """Whether the time that is set aside is better spent on the finish than on training."""
    jumps = run.programs.profile(run.programs.interior.expression).may_jump
    return run.at_target and run.at_end and run.misfit < (JUMP_MISFIT if jumps else READY_MISFIT)


def has_slabs(run: Run) -> bool:
    """Whether a finish will follow that can cut time into slabs."""
    return _suits(run) and bool(run.programs.formulation.carried) and run.model.carries_jets


def _suits(run: Run) -> bool:
    """Measurements are left out, since so flexible a fit would follow their noise."""
    recipe, weights = run.recipe, run.model.size
    rows = batch_points(run) * len(run.programs.interior.names) + weights
    rows += recipe.condition_points * len(run.problem.condition_terms)
    return (
        recipe.adaptive
        and recipe.optimiser == "gauss_newton"
        and run.method.refinement is not None
        and run.point_count > NEIGHBOURS
        and not run.programs.fits
        and weights <= sizing.weights().most
        and rows * weights <= jacobian_entries(run.model.dtype)
        and run.misfit > _rounding(run)
    )


def _most_slabs(run: Run, limit: float) -> int:
    windows = len(run.state.windows)
    if not has_slabs(run):
        return windows
    return max(USUAL_SLABS if math.isinf(limit) else MOST_SLABS, WINDOW_SLABS * windows)


def _compiling(run: Run) -> float:
    """Seconds for the programs of the finish and its survey, judged by those of the start."""
    first = run.state.history[0]["seconds"] if run.state.history else 0.0
    alike = run.hurried or on_accelerator()  # otherwise only the start is compiled with care
    return first * (1.3 if alike else 0.6)


def _rounding(run: Run) -> float:
    return ROUNDING * float(np.finfo(run.model.dtype).eps)
