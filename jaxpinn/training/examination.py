"""Examining a run's answer on points that it was not trained on."""

import math
from collections.abc import Iterator

import jax
import numpy as np

from jaxpinn.error_estimate import Findings
from jaxpinn.state import Window
from jaxpinn.supports import Points, WindowStart, weighted
from jaxpinn.training.run import Run
from jaxpinn.training.scattering import by_volume, scatter

FIELD_POINTS = 8192  # uniform points on which the error is integrated, unless windows are many
LOADS = 4
MOST_FLOPS = 6e10  # of the Gram matrix; this caps the points for a large network


def inspect(run: Run) -> float:
    """Set how much a residual at each place of the active window harms the answer.

    Returns the error there, roughly, relative to the fields' scale.
    """
    points, window = fresh_points(run), run.window
    found, fields = examine(run, points, run.uniform(_field_points(run))), len(run.problem.fields)
    harm = found.influence.astype(float)
    if np.isfinite(harm).all() and harm.any():
        window.influence = np.vstack([points[0].coords[:, 0], harm / harm.mean()])
    errors = np.sqrt(np.mean(found.correction[:fields] ** 2, axis=1))
    return float(np.max(errors / field_scales(run, window)))


def expected_seconds(run: Run) -> float:
    """About how long a survey takes on a small CPU, so that a time limit can leave room for it."""
    rows, weights = _point_count(run) * len(run.objective.terms[0].names), run.model.size
    compiling = 0 if run.window.influence is not None else 3
    return compiling + len(run.state.windows) * (0.2 + rows * weights * min(rows, weights) / 3e10)


def examine_windows(run: Run) -> Iterator[tuple[float, Findings, np.ndarray]]:
    """Balance the windows, and examine each in turn with the error that it inherits.

    Gives its share of the domain, the findings, and its uniform points, at which those are.
    """
    state, terms, points = run.state, run.objective.terms, []
    start = next((i for i, t in enumerate(terms) if isinstance(t.support, WindowStart)), None)
    for number in range(len(state.windows)):
        state.active = number
        run.balance(always=True)
        points.append(fresh_points(run))
    for state.active, own in enumerate(points):
        heir = None if start is None else points[min(state.active + 1, len(points) - 1)][start]
        coords = run.uniform(count := _field_points(run))
        found = examine(run, own, coords, heir)
        columns = heir.columns.values() if heir else ()
        for row, column in enumerate(columns, len(run.problem.fields)):
            column += found.correction[row, count:]
        yield run.window_share, found, coords


def field_scales(run: Run, window: Window) -> np.ndarray:
    """Each field's largest scale in any region."""
    return window.frame.scale[: run.model.outputs].reshape(-1, len(run.problem.fields)).max(axis=0)


def _field_points(run: Run) -> int:
    return FIELD_POINTS // (8 if len(run.state.windows) >= 8 else 1)


def _point_count(run: Run) -> int:
    weights = run.model.size
    affordable = max(MOST_FLOPS / weights**2, 3 * weights)
    if weights**3 > MOST_FLOPS:  # fewer points than weights, and so the dual form
        affordable = math.sqrt(MOST_FLOPS / weights)
    return int(min(max(2 * run.point_count, 2048), affordable / len(run.programs.interior.names)))


def fresh_points(run: Run) -> list[Points]:
    """New points drawn by their residual, and as many trained ones, which know the thin layers."""
    count, trained = _point_count(run) // 2, run.window.interior
    if run.window.frame.anchor is not None:
        fresh = scatter(run, trained.shape[1])
        return run.with_conditions(by_volume(run, np.hstack([fresh, trained])))
    fresh = run.by_residual(count)
    trained = run.rng().choice(trained, count, replace=count > trained.shape[1], axis=1)
    return run.with_conditions(weighted(np.hstack([fresh, trained])[:, None], {}))


def examine(
    run: Run, points: list[Points], coords: np.ndarray, heir: Points | None = None
) -> Findings:
    """Findings at uniform `coords`, followed by the starting points of the next window."""
    window, scope, count = run.window, run.problem.scope, coords.shape[1]
    coords = np.hstack([coords, heir.coords[:, 0]]) if heir else coords
    unloaded = [np.inf if series.axes else 1 for series in scope.series]  # unknown fields
    scale = np.append(field_scales(run, window), unloaded * window.frame.scale[scope.outputs :])
    loads = np.zeros((LOADS, len(scale) + (len(heir.columns) if heir else 0), coords.shape[1]))
    noise = run.rng().normal(size=(LOADS, len(scale), count))
    loads[:, : len(scale), :count] = noise / scale[:, None]
    program = run.programs.examine(run.state.size, run.state.windowed)
    return jax.device_get(program(window.params, run.batch(points), *run.cast((coords, loads))))
