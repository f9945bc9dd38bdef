"""One slab of time, in which the trained network's tangent is fitted to the problem."""

import math
from dataclasses import replace

import numpy as np

from jaxpinn.state import Window
from jaxpinn.supports import weighted
from jaxpinn.tangent import Fit
from jaxpinn.training.run import Run
from jaxpinn.training.scattering import by_volume, scatter

ROWS_PER_WEIGHT = 2  # in a batch
MOST_BATCHES = 6
GENERALISES = 25  # a fit is done when its loss on an unseen batch is within this factor
FEWEST_INHERITED = 256  # points of the window, which show where its layers are


def batch_points(run: Run) -> int:
    return 64 * math.ceil(ROWS_PER_WEIGHT * run.model.size / run.equations / 64)


def open_slab(run: Run, window: Window, start: float, end: float) -> None:
    """Append the part of a window between two shares of its time, as its tangent."""
    frame, params, coords, time = window.frame, window.params, window.interior, run.time
    if time is not None and end - start < 1:
        span = np.interp([start, end], [0, 1], [frame.low[time], frame.high[time]])
        frame, params = frame.with_span(time, *span), run.model.zoom(params, time, start, end)
        count = max(round((end - start) * coords.shape[1]), FEWEST_INHERITED)
        coords = coords[:, np.argsort(np.abs(coords[time] - span.mean()))[:count]]
        coords[time] = coords[time].clip(*span)
    frame, points = frame._replace(anchor=params), [weighted(coords[:, None], {})]
    run.state.active = len(run.state.windows)
    run.state.windows.append(replace(window, frame=frame, params=params, points=points))


def fit_slab(run: Run) -> bool:
    """Each batch is drawn where the last fit is worst. Returns whether the result is finite."""
    slab, size = run.window, run.model.size
    absorb = run.programs.absorb(run.state.size, run.state.windowed)
    fit = Fit(slab.params, slab.params, np.zeros((size, size), run.model.dtype))
    run.balance()
    for earlier in range(MOST_BATCHES):
        slab.points = run.with_conditions(by_volume(run, scatter(run, batch_points(run))))
        fit, unseen_loss, loss = absorb(fit, run.batch())
        slab.params, slab.loss = np.asarray(fit.params), float(loss)
        if not np.isfinite(slab.params).all():
            return False
        if earlier and unseen_loss < GENERALISES * loss:
            break
    return True
