"""The finish: when there is one, and into how many slabs it cuts time.

Training has shaped the network to the solution, so its derivatives by the weights are a basis that
suits it. Fitting them anew in each slab multiplies the unknowns, at a cost that is only linear.
"""

import math
from collections.abc import Callable

import numpy as np

from jaxpinn.linear_systems import jacobian_entries
from jaxpinn.state import RunState
from jaxpinn.training import sizing
from jaxpinn.training.run import Run
from jaxpinn.training.scattering import NEIGHBOURS
from jaxpinn.training.slabs import batch_points, fit_slab, open_slab

USUAL_SLABS, MOST_SLABS = 12, 64  # without a time limit, and with one
WINDOW_SLABS = 3  # for each window, if that is more
# Shares of a time limit. Marching keeps more, since one starved window spoils all that follow.
TIME_SHARE, WINDOWED_TIME_SHARE = 0.35, 0.2
MOST_TIME_SHARE = 0.45  # if one slab for each window needs that
SLAB_LOOPS = 5  # fitting a slab takes about as long as this many loops of training
SURVEY_SHARE = 0.5  # examining a slab, beside fitting it
READY_MISFIT = 2e-4  # above this the equation is too far from linear about the network
ROUNDING = 300  # a residual of so many rounding errors is as small as it gets

Watch = Callable[[RunState], float]  # shows progress, and tells the time


def finish(run: Run, deadline: float, watch: Watch) -> Run | None:
    """A copy of the run whose windows are fitted slabs, if that can be done by the deadline."""
    windows, times = run.state.windows, [watch(run.state)]
    pace, compiling = SLAB_LOOPS * run.loop_seconds, _compiling(run) / 2
    if not _suits(run) or times[0] + compiling + len(windows) * pace > deadline:
        return None
    most, run = _most_slabs(run, deadline), run.copy()
    slabs = run.state.windows = []
    run.state.windowed |= most > 1

    def affordable() -> float:
        """How many more there is time to fit, if all are then examined; the first compiles."""
        each = float(np.median(np.diff(times[1:]))) if len(slabs) > 1 else pace
        left = deadline - times[-1] - compiling * (1 if slabs else 2)
        fitting = (left / max(each, 1e-3) - SURVEY_SHARE * len(slabs)) / (1 + SURVEY_SHARE)
        return min(fitting, most - len(slabs))

    for number, window in enumerate(windows):
        start, made, needed = 0.0, 0, math.inf
        while start < 1:
            count = round(min((affordable() + made) / (len(windows) - number) - made, needed))
            end = start + (1 - start) / count if count > 1 else 1.0
            open_slab(run, window, start, end)
            if not fit_slab(run):
                return None
            exact = run.window.loss < _rounding(run) ** 2  # then the next can be twice as long
            start, made, needed = end, made + 1, (count - 1) / 2 if exact else math.inf
            times.append(watch(run.state))
    return run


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
    return run.at_target and run.at_end and run.misfit < READY_MISFIT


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
    return first * (1.3 if run.hurried else 0.6)


def _rounding(run: Run) -> float:
    return ROUNDING * float(np.finfo(run.model.dtype).eps)
