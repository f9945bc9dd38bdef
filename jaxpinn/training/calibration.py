"""Finding each field's offset and scale, so that the network works with numbers near one."""

import numpy as np

from jaxpinn.geometry import spread
from jaxpinn.state import Window
from jaxpinn.training.phases import optimise
from jaxpinn.training.run import Run, task

MOST_ATTEMPTS = 8


@task
def calibrate(run: Run, attempt: int = 0) -> None:
    """Find each field's offset and scale from a few trial steps."""
    run.then([optimise, "gauss_newton", 6, run.state.share_ends], [rescale, attempt])


@task
def rescale(run: Run, attempt: int) -> None:
    window, frame = run.window, run.window.frame
    coords = spread(run.rng(), frame.low, frame.high, 256)
    outputs = run.evaluate(run.programs.raw(run.state.size), window, coords)
    mean, deviation = outputs.mean(axis=1), outputs.std(axis=1)
    # A network that had far to travel is saturated, and shows too little of the true variation.
    deviation = np.maximum(deviation, np.abs(mean - frame.offset) / 10)
    # Too large a scale shows at the next attempt, but too small a one can hide a field for good.
    settled = (deviation <= 5 * frame.scale).all()
    deviation = np.maximum(deviation, frame.scale / (100 if settled else 1))
    ratio = deviation / frame.scale
    if (
        attempt < MOST_ATTEMPTS
        and np.isfinite(ratio).all()
        and ((ratio > 5) | (ratio < 1 / 20)).any()
    ):
        params = run.model.initial_params(run.rng())
        run.state.windows[0] = Window(frame._replace(offset=mean, scale=deviation), params, [], [])
        run.reset_points()
        run.then([calibrate, attempt + 1])
