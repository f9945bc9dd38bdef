"""Training on after the last stage: sweeps through the windows, a wider network, and the end."""

import math

from jaxpinn.training.examination import influence
from jaxpinn.training.phases import ROUND_LOOPS, loop
from jaxpinn.training.run import Run, task

LEVELLED_OFF = 0.6  # of the misfit is left after the last third of the sweeps at one width
AHEAD = 0.25  # a window with less than this share of the worst misfit only keeps in step


@task
def sweep(run: Run) -> None:
    """Train every window further, in the order of time."""
    worst = max(window.misfit for window in run.state.windows)
    visits = [
        [visit, number, ROUND_LOOPS if window.misfit >= AHEAD * worst else 2]
        for number, window in enumerate(run.state.windows)
    ]
    run.then(*visits, [review])


@task
def visit(run: Run, number: int, loops: int) -> None:
    state = run.state
    state.active = number
    state.share_ends = run.share(1 / (len(state.windows) - number))
    run.redraw_conditions()
    if run.recipe.floor < 10 and not state.windowed and len(state.misfits) in (0, 2, 8):
        run.window.influence = influence(run)
    run.then([loop, loops], [measure])


@task
def measure(run: Run) -> None:
    run.measure()


@task
def review(run: Run) -> None:
    """After a sweep: go on, widen the network if the misfit has levelled off, or finish."""
    misfits = run.state.misfits
    misfits.append(math.hypot(*(window.misfit for window in run.state.windows)))
    recent = max(len(misfits) // 3, 3)
    falling = len(misfits) <= recent or min(misfits[-recent:]) < LEVELLED_OFF * min(
        misfits[:-recent]
    )
    if falling or math.isfinite(run.time_limit):
        run.then([sweep])
