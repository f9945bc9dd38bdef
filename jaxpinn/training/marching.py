"""Time windows: when a span of time is too long for one network, and how long the next can be."""

import math
from dataclasses import replace

import numpy as np

from jaxpinn.state import Window
from jaxpinn.training.calibration import follow_fields
from jaxpinn.training.phases import loop, train
from jaxpinn.training.run import ROUND_LOOPS, Run, task
from jaxpinn.training.staging import retreat
from jaxpinn.training.widening import can_widen, widen

SETTLED_MISFIT = 3e-3  # below this a stage or a window is fit to build on
ODE_MISFIT = 1e-5
BORROWED_SHARE = 0.02  # of the remaining time, for another round in a window that is not fit yet
LOST_MISFIT = 3e-2  # a stage that stalls above this was too far from the one before
STILL_FALLING = 0.7  # a round that leaves more of the misfit than this has stalled
DEEPENING = 0.8  # the same, for a window that is trained as far as it pays
VARIATION = 0.1  # of their range, the fields should change by about this much in a window
ODE_VARIATION = 0.7  # with no space to resolve, a network can follow far more
WARM_DAMPING = 1e-4  # for a network that has learnt the window before
WIDER_ROUNDS = 5
MOST_WINDOWS = 256
LONGEST_SHARE = 1 / 18  # of all the time, for a window of a PDE, unless the last one was easy
EASY_MISFIT, FINE_MISFIT = 1e-7, 1e-9
MARCH_SHARE = 0.97  # of the remaining time, for the first pass when later ones follow


@task
def settle(run: Run, before: float = math.inf, patience: int = 2) -> None:
    """Train until the misfit is small. If it stalls above that, shorten the span of time."""
    window = run.window
    reweigh(run)
    run.measure()
    if window.misfit < _settled(run):
        return
    if not run.has_time:
        if not (run.state.windowed and run.at_target and window.misfit < STILL_FALLING * before):
            return
        run.state.share_ends = run.share(BORROWED_SHARE)  # every later window depends on this one
    if window.misfit < STILL_FALLING * before:
        run.then([loop, ROUND_LOOPS], [settle, window.misfit])
    elif is_too_long(run):
        run.then([shorten])
    elif patience:  # a thin layer is slow to resolve, and a harder stage would lose it for good
        run.then([loop, ROUND_LOOPS], [settle, min(before, window.misfit), patience - 1])
    elif window.misfit > LOST_MISFIT:
        retreat(run)


def reweigh(run: Run) -> None:
    """Balance the terms again if a field has a new frame, or if a fit may have moved."""
    if follow_fields(run) or run.programs.fits:
        run.balance()


def is_too_long(run: Run) -> bool:
    """For a stalled window: whether it can be cut, and its misfit is not just in a thin layer."""
    return can_shorten(run) and run.measure() > _settled(run)


def can_shorten(run: Run) -> bool:
    if run.recipe.windows or not run.programs.formulation.carried:
        return False
    return bool(np.ptp(_span(run)) >= 2 * _shortest(run))


@task
def shorten(run: Run) -> None:
    (start, end), window = _span(run), run.window
    window.frame = run.window_frame(start, start + min(_suitable_length(run), (end - start) / 2))
    if not (run.state.windowed or run.state.size.waves):
        # A stalled network is a poor start, and a smaller one will do.
        run.state.size = run.programs.first_size(True, math.inf)
        window.params = run.model.initial_params(run.rng())
    run.state.windowed = True
    _enter_window(run)


@task
def deepen(run: Run, before: float = math.inf) -> None:
    """Train a window well before the next is built on it: mending it later unsettles them all."""
    run.measure()
    if FINE_MISFIT < run.window.misfit < DEEPENING * before and run.has_time:
        run.then([loop, ROUND_LOOPS], [deepen, run.window.misfit])
    elif run.window.misfit > EASY_MISFIT and _has_time_to_spare(run):
        widen(run)
        run.then([loop, ROUND_LOOPS], [deepen])


@task
def march(run: Run) -> None:
    """Finish the active window and go on through time, if there are windows."""
    if run.state.windowed:
        run.then(*([[deepen]] if run.recipe.adaptive else []), [open_next_window])


@task
def open_next_window(run: Run) -> None:
    """Start it from the last one's network, unless the end of time is reached."""
    state, last = run.state, run.problem.domain.high[run.time]
    if _span(run)[1] == last:
        return
    start, end = _span(run)
    length = end - start if run.recipe.windows else min(_suitable_length(run), 2 * (end - start))
    left = max(round((last - end) / length), 1)
    frame = run.window_frame(end, last - (last - end) * (left - 1) / left)
    state.windows.append(replace(run.window, frame=frame))
    state.active += 1
    run.then([march])
    _enter_window(run)


def _has_time_to_spare(run: Run) -> bool:
    """Whether what is left of this window's share of a time limit would train a wider network."""
    return run.state.active > 0 and can_widen(run, WIDER_ROUNDS, run.state.share_ends)


def _settled(run: Run) -> float:
    """With no space, any misfit can be cured by a shorter window."""
    eps = np.finfo(run.model.dtype).eps
    marching = run.state.windowed and not run.problem.domain.space
    return max(ODE_MISFIT, 1000 * eps) if marching else SETTLED_MISFIT


def _span(run: Run) -> tuple[float, float]:
    return run.window.frame.low[run.time], run.window.frame.high[run.time]


def _shortest(run: Run) -> float:
    return float(np.ptp(run.problem.domain.bounds["t"])) / MOST_WINDOWS


def _suitable_length(run: Run) -> float:
    """The time in which the active window's fields change by `VARIATION` of their range."""
    window, instants = run.window, 16
    coords = np.repeat(run.uniform(64)[..., None], instants, axis=2)
    coords[run.time] = np.linspace(*_span(run), instants)
    values = run.carried(window, coords.reshape(len(coords), -1)).reshape(-1, *coords.shape[1:])
    names, variation = list(run.programs.formulation.carried), 1e-3
    for field, offset, scale in zip(run.problem.fields, *window.frame[2:4], strict=False):
        if field in names:
            paths = values[names.index(field)]
            change = np.abs(np.diff(paths)).sum(axis=1).mean()
            extent = max(np.ptp(paths), np.abs(paths - offset).max(), 2 * scale)
            variation = max(variation, change / extent)
    wanted = VARIATION if run.problem.domain.space else ODE_VARIATION
    length = float(np.ptp(_span(run)) * wanted / variation)
    if run.problem.domain.space and window.misfit > EASY_MISFIT:
        length = min(length, LONGEST_SHARE * MOST_WINDOWS * _shortest(run))
    return max(length, _shortest(run))


def _enter_window(run: Run) -> None:
    start, end = _span(run)
    part = (end - start) / (run.problem.domain.high[run.time] - start)
    if run.at_target:
        run.state.share_ends = run.share(part * (MARCH_SHARE if run.recipe.adaptive else 1))
    run.window.damping = Window.damping if run.state.active == 0 else WARM_DAMPING
    run.reset_points()
    loops = run.recipe.loops if run.method.refinement else 0
    run.then([train, False, 0.5], [loop, loops], *([[settle]] if run.recipe.adaptive else []))
