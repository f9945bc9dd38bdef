"""The finish: the trained network's tangent is fitted anew in each thin slab of time.

Training has shaped the network to the solution, so its derivatives by the weights are a basis that
suits it. Slabs multiply the unknowns at a cost that is only linear in their number.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jaxpinn.linear_systems import jacobian_entries
from jaxpinn.state import RunState, Window
from jaxpinn.supports import weighted
from jaxpinn.tangent import Fit
from jaxpinn.training import sizing
from jaxpinn.training.run import Run
from jaxpinn.training.scattering import NEIGHBOURS, by_volume, scatter

ROWS_PER_WEIGHT = 2  # in a batch
MOST_BATCHES = 6
GENERALISES = 25  # a fit is done when its loss on an unseen batch is within this factor
USUAL_SLABS, MOST_SLABS = 12, 64  # without a time limit and with one; a window gets at least:
WINDOW_SLABS = 3
TIME_SHARE = 0.35  # of a time limit, at most
SLAB_LOOPS = 5  # fitting a slab takes about as long as this many loops of training
SURVEY_SHARE = 0.4  # examining a slab, beside fitting it
ROUNDING = 1e4  # a misfit within this many rounding errors is left as it is

Watch = Callable[[RunState], float]  # shows progress, and tells the time


def expected_seconds(run: Run, limit: float) -> float:
    """What a time limit should leave for the finish and its survey; zero if there will be none."""
    if not _suits(run):
        return 0.0
    slab = SLAB_LOOPS * run.loop_seconds * (1 + SURVEY_SHARE)
    windows = len(run.state.windows)
    least, most = (_compiling(run) + count * slab for count in (windows, _most_slabs(run, limit)))
    return min(most, max(least, TIME_SHARE * limit)) if least < 1.3 * TIME_SHARE * limit else 0.0


def finish(run: Run, deadline: float, watch: Watch) -> Run | None:
    """A copy of the run whose windows are fitted slabs, if that can be done by the deadline."""
    windows, now = run.state.windows, watch(run.state)
    pace, compiling = SLAB_LOOPS * run.loop_seconds, _compiling(run)
    most = _most_slabs(run, deadline)
    if not _suits(run) or now + compiling / 2 + len(windows) * pace > deadline:
        return None
    run = run.copy()
    slabs = run.state.windows = []
    run.state.windowed |= most > 1
    ends: list[float] = []

    def affordable() -> float:
        """How many more slabs there is time to fit, if all are then to be examined."""
        each = np.median(np.diff(ends)) if ends[1:] else pace
        left = deadline - (ends[-1] if ends else now) - compiling / (2 if ends else 1)
        return min(
            (left / each - SURVEY_SHARE * len(slabs)) / (1 + SURVEY_SHARE), most - len(slabs)
        )

    for number, window in enumerate(windows):
        done, made, shortest = 0.0, 0, 0.0
        while done < 1:
            pieces = round((affordable() + made) / (len(windows) - number)) - made
            if shortest:
                pieces = min(pieces, round((1 - done) / shortest))
            reach = done + (1 - done) / pieces if pieces > 1 else 1.0
            _open_slab(run, window, done, reach)
            if not _fit(run):
                return None
            shortest = 2 * (reach - done) if slabs[-1].loss ** 0.5 < _rounding(run) / 30 else 0
            done, made = reach, made + 1
            ends.append(watch(run.state))
    return run


def has_slabs(run: Run) -> bool:
    """Whether a finish will follow that can cut time into slabs."""
    return _suits(run) and bool(run.programs.formulation.carried) and run.model.carries_jets


def _suits(run: Run) -> bool:
    """Measurements are left out, since so flexible a fit would follow their noise."""
    recipe, weights = run.recipe, run.model.size
    rows = _batch_points(run) * len(run.programs.interior.names) + weights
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


def _batch_points(run: Run) -> int:
    return 64 * math.ceil(ROWS_PER_WEIGHT * run.model.size / run.equations / 64)


def _rounding(run: Run) -> float:
    return ROUNDING * float(np.finfo(run.model.dtype).eps)


def _compiling(run: Run) -> float:
    """Seconds for the programs of the finish and its survey, judged by those of the start."""
    first = run.state.history[0]["seconds"] if run.state.history else 0.0
    return first * (1.3 if run.hurried else 0.6)


def _most_slabs(run: Run, limit: float) -> int:
    windows = len(run.state.windows)
    if not has_slabs(run):
        return windows
    return max(USUAL_SLABS if math.isinf(limit) else MOST_SLABS, WINDOW_SLABS * windows)


def _open_slab(run: Run, window: Window, start: float, end: float) -> None:
    """Make active the part of a window between two shares of its time, as its tangent."""
    frame, params, coords, slabs = window.frame, window.params, window.interior, run.state.windows
    if end - start < 1:
        assert run.time is not None
        low, high = frame.low.copy(), frame.high.copy()
        low[run.time], high[run.time] = np.interp(
            [start, end], [0, 1], [low[run.time], high[run.time]]
        )
        frame = frame._replace(low=low, high=high)
        params = run.model.zoom(params, run.time, start, end)
        # The points nearest in time show where the layers are.
        times = coords[run.time]
        nearest = np.argsort(np.abs(times - (low + high)[run.time] / 2))
        coords = coords[:, nearest[: max(round((end - start) * len(times)), 256)]]
        coords[run.time] = coords[run.time].clip(low[run.time], high[run.time])
    points = [weighted(coords[:, None], {})]
    slabs.append(replace(window, frame=frame._replace(anchor=params), params=params, points=points))
    run.state.active = len(slabs) - 1


def _fit(run: Run) -> bool:
    """Each batch is drawn where the last fit is worst. Returns whether the result is finite."""
    window, size = run.window, run.model.size
    absorb = run.programs.absorb(run.state.size, run.state.windowed)
    fit = Fit(window.params, window.params, np.zeros((size, size), run.model.dtype))
    run.balance()
    for batches in range(MOST_BATCHES):
        window.points = run.with_conditions(by_volume(run, scatter(run, _batch_points(run))))
        fit, unseen_loss, loss = absorb(fit, run.batch())
        window.params, window.loss = np.asarray(fit.params), float(loss)
        if not np.isfinite(window.params).all():
            return False
        if batches and unseen_loss < GENERALISES * loss:
            break
    return True
