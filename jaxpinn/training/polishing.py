"""Training on after the last stage: sweeps through the windows, a wider network, and the end."""

import math

import numpy as np

from jaxpinn.state import Fitting
from jaxpinn.training import sizing
from jaxpinn.training.examination import inspect
from jaxpinn.training.finishing import has_slabs
from jaxpinn.training.marching import FINE_MISFIT, can_shorten, is_too_long, march, reweigh, shorten
from jaxpinn.training.phases import loop
from jaxpinn.training.run import ROUND_LOOPS, Run, task
from jaxpinn.training.widening import can_widen, widen

LEVELLED_OFF = 0.6  # of the misfit is left after the last third of the sweeps at one width
STOPPED = 0.98  # the same, when there is time that a wider network cannot use
POOR_MISFIT, GOOD_MISFIT = 3e-5, 1e-6
# After these numbers of sweeps the error is estimated. If it is above the limit though the residual
# is small, then time amplifies errors too much for one window.
ASTRAY = {0: 0.3, 2: 0.05, 8: 0.02}
INSPECTION_SECONDS = 5  # with less time left, the first estimate would not repay its compiling
AHEAD = 0.25  # a window with less than this share of the worst misfit only keeps in step


@task
def sweep(run: Run) -> None:
    """Train every window further, in the order of time."""
    visits = [
        [visit, number, ROUND_LOOPS if window.misfit >= AHEAD * run.misfit else 2]
        for number, window in enumerate(run.state.windows)
    ]
    run.then(*visits, [review])


@task
def visit(run: Run, number: int, loops: int) -> None:
    state = run.state
    state.active = number
    state.share_ends = run.share(1 / (len(state.windows) - number))
    state.fitting = Fitting.NOISE_AWARE if state.misfits else state.fitting
    reweigh(run)
    run.redraw_conditions()
    limit = None if state.windowed else ASTRAY.get(len(state.misfits))
    pressed = run.time_limit - state.seconds < INSPECTION_SECONDS and run.window.influence is None
    if limit and not pressed and inspect(run) > limit and can_shorten(run):
        _start_marching(run)
        return
    run.then([loop, loops], [measure])


@task
def measure(run: Run) -> None:
    run.measure()


@task
def review(run: Run) -> None:
    """After a sweep: go on, widen the network if the misfit has levelled off, or finish."""
    state = run.state
    state.misfits.append(run.misfit)
    if state.misfits[-1] <= 1000 * np.finfo(run.model.dtype).eps ** 1.1:
        return
    if _leaves_it_to_slabs(run) and len(state.misfits) > 2 and run.misfit < GOOD_MISFIT:
        return
    if _falls(state.misfits, LEVELLED_OFF):
        run.then([sweep])
    elif not state.windowed and is_too_long(run):  # its stage ran out of time to find that
        _start_marching(run)
    elif _worth_widening(run):
        state.narrower_misfit, state.misfits = min(state.misfits), []
        widen(run)
        run.then([sweep])
    elif math.isfinite(run.time_limit) and _falls(state.misfits, STOPPED):
        run.then([sweep])


def _start_marching(run: Run) -> None:
    run.state.narrower_misfit, run.state.misfits, run.state.agenda = math.inf, [], []
    run.then([shorten], [march], [sweep])


def _leaves_it_to_slabs(run: Run) -> bool:
    """With no time limit to fill, the finish gains more than further training would."""
    return math.isinf(run.time_limit) and has_slabs(run)


def _falls(misfits: list[float], share: float) -> bool:
    """Whether the last third of the sweeps took the misfit below a share of its earlier best."""
    recent = max(len(misfits) // 3, 4)
    return len(misfits) <= recent or min(misfits[-recent:]) < share * min(misfits[:-recent])


def _worth_widening(run: Run) -> bool:
    """Whether the last widening paid, and the next one fits the time."""
    state, best, limits = run.state, min(run.state.misfits), sizing.weights()
    weights = run.programs.model(sizing.wider(state.size)).size
    paid = best < LEVELLED_OFF * state.narrower_misfit
    if not (run.programs.sizes_itself and paid and weights <= limits.most):
        return False
    if math.isinf(run.time_limit):  # keep to minutes
        affordable = weights <= limits.usual / len(state.windows) ** (1 / 3)
        return best > (FINE_MISFIT if affordable and not _leaves_it_to_slabs(run) else POOR_MISFIT)
    return can_widen(run, 8 * len(state.windows), run.time_limit)
