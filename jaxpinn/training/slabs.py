"""One slab of time, in which the trained network's tangent is fitted to the problem."""

from dataclasses import replace

import numpy as np

from jaxpinn.model import Frame
from jaxpinn.state import Snapshot, Window
from jaxpinn.supports import weighted
from jaxpinn.tangent import Fit
from jaxpinn.training.run import Run
from jaxpinn.training.scattering import by_volume, scatter

ROWS_PER_WEIGHT = 2  # in a batch
MOST_BATCHES = 6
FEWEST_INHERITED = 256  # points of the window, which show where its layers are


def batch_points(run: Run) -> int:
    return run.points_for(ROWS_PER_WEIGHT * run.model.size)


def open_slab(run: Run, window: Window, start: float, end: float) -> None:
    """Append a part of a window, as its tangent; or a part of an earlier slab, with its fit.

    `start` and `end` are shares of the window's time, or of the slab's points. Those gather where
    its fit is worst, so equal shares of them make the shortest slabs there.
    """
    frame, params, coords, time = window.frame, window.params, window.interior, run.time
    anchor = params if frame.anchor is None else frame.anchor
    if time is not None and end - start < 1:
        low, high = frame.low[time], frame.high[time]
        count = max(round((end - start) * coords.shape[1]), FEWEST_INHERITED)
        if frame.anchor is not None:
            shares = np.clip((coords[time] - low) / (high - low), 0, 1)
            start, end = np.quantile([0, *shares, 1], [start, end])
        span = np.interp([start, end], [0, 1], [low, high])
        frame = frame.with_span(time, *span)
        params, anchor = (run.model.zoom(each, time, start, end) for each in (params, anchor))
        coords = _nearest(coords, frame, time, count)
    frame, points = frame._replace(anchor=anchor), [weighted(coords[:, None], {})]
    run.state.active = len(run.state.windows)
    run.state.windows.append(replace(window, frame=frame, params=params, points=points))


def draw_points(run: Run) -> None:
    """Give the active slab a batch of points, where its residual is largest."""
    run.window.points = run.with_conditions(by_volume(run, scatter(run, batch_points(run))))


def reopen(run: Run, snapshot: Snapshot) -> Run:
    """A copy of the run whose windows are the slabs of an earlier finish."""
    trained, run = np.hstack([window.interior for window in run.state.windows]), run.copy()
    state, count = run.state, max(trained.shape[1] // len(snapshot.frames), FEWEST_INHERITED)
    state.size, state.windows = snapshot.size, []
    state.windowed |= len(snapshot.frames) > 1
    for state.active, frame in enumerate(snapshot.frames):
        coords = trained if run.time is None else _nearest(trained, frame, run.time, count)
        points = [weighted(coords[:, None], {})]
        state.windows.append(Window(frame, snapshot.params[state.active], points, []))
        run.balance()
        draw_points(run)
    return run


def fit_slab(run: Run) -> bool:
    """Each batch is drawn where the last fit is worst. Returns whether the result is finite."""
    slab, size = run.window, run.model.size
    absorb = run.programs.absorb(run.state.size, run.state.windowed)
    # An inherited fit is only linearised about: its large weights would bring rounding errors.
    fit = run.cast(Fit(slab.frame.anchor, slab.params, np.zeros((size, size)), 0))
    run.balance()
    for _ in range(MOST_BATCHES):
        draw_points(run)
        fit, holds = absorb(fit, run.batch())
        slab.params, slab.loss = np.asarray(fit.params), float(fit.loss)
        if not np.isfinite(slab.params).all():
            return False
        if holds:
            break
    return True


def _nearest(coords: np.ndarray, frame: Frame, time: int, count: int) -> np.ndarray:
    """So many of the points, moved into the frame's span of time."""
    span = frame.low[time], frame.high[time]
    coords = coords[:, np.argsort(np.abs(coords[time] - np.mean(span)))[:count]]
    coords[time] = coords[time].clip(*span)
    return coords
