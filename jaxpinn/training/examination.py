"""Examining a run's answer on points that it was not trained on."""

import copy
import math
from collections import defaultdict
from typing import NamedTuple

import jax
import numpy as np

from jaxpinn.error_estimate import Findings
from jaxpinn.geometry import spread
from jaxpinn.sampling import Sampler
from jaxpinn.terms import Points, WindowStart, weighted
from jaxpinn.training.run import Run

FIELD_POINTS = 8192  # uniform points on which the error is integrated
LOADS = 4
MOST_FLOPS = 6e10  # of the Gram matrix; this caps the points for a large network


class Survey(NamedTuple):
    """Norms over the whole domain, relative to the field's own, for the worst field."""

    error: float
    amplification: float  # the error that a residual of one could hide
    residuals: dict[str, float]  # by term: the relative change of the fields that would cause it


def survey(run: Run) -> Survey:
    """Examine every window, each with the error that it inherits. The run is left as it is."""
    run = Run(run.programs, run.seed, copy.deepcopy(run.state), math.inf)
    state, fields, terms = run.state, len(run.problem.fields), run.objective.terms
    start = next((i for i, t in enumerate(terms) if isinstance(t.support, WindowStart)), None)
    points = []
    for number in range(len(state.windows)):
        state.active = number
        run.balance(always=True)
        points.append(_fresh_points(run))

    squares, residuals = np.zeros((3, fields)), defaultdict[str, float](float)
    for number in range(len(state.windows)):
        state.active = number
        heir = None if start is None else points[min(number + 1, len(points) - 1)][start]
        found = _examine(run, points[number], heir)
        for row, column in enumerate(heir.columns.values() if heir else (), fields):
            column += found.correction[row, FIELD_POINTS:]
        share = run.window_share
        squares += share * np.mean(np.array(found[2:], float)[:, :fields, :FIELD_POINTS] ** 2, -1)
        for term, mean_squares in zip(terms, found.mean_squares, strict=True):
            for name, mean_square in zip(term.names, mean_squares, strict=True):
                residuals[name] += share * float(mean_square)
    sizes, correction, weakest = np.sqrt(squares)
    scale = state.windows[0].frame.scale
    # A field that is zero has no relative error, so it is measured against the largest field.
    sizes = np.where(sizes > 1e-6 * sizes.max(), sizes, sizes.max() or 1)
    unit = float(np.max(sizes / scale))
    return Survey(
        float(np.max(correction / sizes)),
        float(np.max(weakest / sizes)) * unit,
        {name: math.sqrt(mean_square) / unit for name, mean_square in residuals.items()},
    )


def influence(run: Run) -> np.ndarray | None:
    """Points of the active window, above a row of how much a residual there harms the answer."""
    points = _fresh_points(run)
    harm = _examine(run, points, None).influence.astype(float)
    usable = np.isfinite(harm).all() and harm.any()
    return np.vstack([points[0].coords[:, 0], harm / harm.mean()]) if usable else None


def expected_seconds(run: Run) -> float:
    """About how long a survey takes on a small CPU, so that a time limit can leave room for it."""
    rows, weights = _point_count(run), run.model.size
    compiling = 0 if run.window.influence is not None else 4
    return compiling + len(run.state.windows) * (0.2 + rows * weights * min(rows, weights) / 3e10)


def _point_count(run: Run) -> int:
    weights = run.model.size
    affordable = max(MOST_FLOPS / weights**2, 3 * weights)
    if weights**3 > MOST_FLOPS:  # fewer points than weights, and so the dual form
        affordable = math.sqrt(MOST_FLOPS / weights)
    return int(min(max(2 * run.point_count, 2048), affordable))


def _fresh_points(run: Run) -> list[Points]:
    """New points drawn by their residual, and as many trained ones, which know the thin layers."""
    count, trained = _point_count(run) // 2, run.window.interior
    fresh = run.select(Sampler(8 * count, count, greedy=False, offset=1.0)).coords
    trained = run.rng().choice(trained, count, replace=count > trained.shape[1], axis=1)
    return run.with_conditions(weighted(np.hstack([fresh, trained])[:, None], {}))


def _examine(run: Run, points: list[Points], heir: Points | None) -> Findings:
    """Findings at uniform points, followed by the starting points of the next window."""
    window, rng, fields = run.window, run.rng(), len(run.problem.fields)
    coords = spread(rng, *window.frame[:2], FIELD_POINTS)
    coords = np.hstack([coords, heir.coords[:, 0]]) if heir else coords
    loads = np.zeros((LOADS, fields + (len(heir.columns) if heir else 0), coords.shape[1]))
    noise = rng.normal(size=(LOADS, fields, FIELD_POINTS))
    loads[:, :fields, :FIELD_POINTS] = noise / window.frame.scale[:, None]
    examine = run.programs.examine(run.state.size, run.state.windowed)
    return jax.device_get(examine(window.params, run.batch(points), *run.cast((coords, loads))))
