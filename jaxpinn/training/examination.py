"""Examining a run's answer on points that it was not trained on."""

import math
from collections import defaultdict

import jax
import numpy as np

from jaxpinn.balancing import telling_sizes
from jaxpinn.error_estimate import Findings
from jaxpinn.state import Fitting, Survey, Window
from jaxpinn.supports import Measured, Points, Smoothness, WindowStart, weighted
from jaxpinn.training.run import Run
from jaxpinn.training.scattering import by_volume, scatter
from jaxpinn.training.weighing import noise_in

FIELD_POINTS = 8192  # uniform points on which the error is integrated, unless windows are many
LOADS = 4
VARIATIONS, NEGLIGIBLE = 3, 1e-4
MOST_FLOPS = 6e10  # of the Gram matrix; this caps the points for a large network


@np.errstate(over="ignore", invalid="ignore")  # the verdict reports what is not finite
def survey(run: Run) -> Survey:
    """Examine every window, each with the error that it inherits. The run is left as it is."""
    run = run.copy()
    fitting, run.state.fitting = max(run.state.fitting, Fitting.FREE), Fitting.FREE
    run.balance(always=True)
    plain = dict(zip(run.objective.terms, run.window.weights, strict=True))
    run.state.fitting = fitting
    scope, findings = run.problem.scope, _examine_windows(run)
    fields, shares = len(scope.fields), np.array([share for share, _ in findings])
    samples = np.array([found[2:] for _, found in findings], float)[..., : _field_points(run)]
    squares = np.mean(samples**2, axis=-1)  # (windows, kinds, quantities)
    norms, correction, _, spread = np.sqrt(np.tensordot(shares, squares, 1))
    sizes = _sizes(run, samples[:, 0, :fields], shares)

    is_constant = np.array([not series.axes for series in scope.series], bool)
    residuals, noise, amplification = defaultdict[str, float](float), 0.0, 0.0
    for window, (share, found), own in zip(run.state.windows, findings, squares, strict=True):
        unit = np.max(sizes / _field_scales(run, window))
        hidden = unit**2 * own[2, :fields] / sizes**2
        scales = window.frame.scale[scope.outputs :]
        constants = (own[2, fields : fields + len(scales)] / scales**2)[is_constant]
        amplification += share * np.concatenate([hidden, constants])
        parts = zip(run.objective.terms, found.residuals, window.weights, strict=True)
        for term, values, weights in parts:
            mean_squares = share * np.sum(values.astype(float) ** 2, axis=1) / unit**2
            if isinstance(term.support, Measured):
                mean_squares *= (plain[term] / weights) ** 2  # as if they were fully trusted
                noisy = noise_in(window, term, values) * mean_squares
                noise, mean_squares = noise + noisy.sum(), mean_squares - noisy
            if not isinstance(term.support, Smoothness):
                for name, mean_square in zip(term.names, mean_squares, strict=True):
                    residuals[name] += float(mean_square)
    return Survey(
        float(np.max(correction[:fields] / sizes)),
        float(np.sqrt(np.max(amplification))),
        {name: math.sqrt(mean_square) for name, mean_square in residuals.items()},
        math.sqrt(noise),
        float(np.max(spread[:fields] / sizes)),
        dict(zip(scope.unknowns, spread[fields:].tolist(), strict=False)),
        dict(zip(scope.unknowns, (spread / (norms + 1e-300))[fields:].tolist(), strict=False)),
    )


def inspect(run: Run) -> float:
    """Set how much a residual at each place of the active window harms the answer.

    Returns the error there, roughly, relative to the fields' scale.
    """
    points, window = _fresh_points(run), run.window
    found, fields = _examine(run, points, None), len(run.problem.fields)
    harm = found.influence.astype(float)
    if np.isfinite(harm).all() and harm.any():
        window.influence = np.vstack([points[0].coords[:, 0], harm / harm.mean()])
    errors = np.sqrt(np.mean(found.correction[:fields] ** 2, axis=1))
    return float(np.max(errors / _field_scales(run, window)))


def expected_seconds(run: Run) -> float:
    """About how long a survey takes on a small CPU, so that a time limit can leave room for it."""
    rows, weights = _point_count(run) * len(run.objective.terms[0].names), run.model.size
    compiling = 0 if run.window.influence is not None else 3
    return compiling + len(run.state.windows) * (0.2 + rows * weights * min(rows, weights) / 3e10)


def _examine_windows(run: Run) -> list[tuple[float, Findings]]:
    """Each window's share of the domain, and the findings there."""
    state, terms, points, findings = run.state, run.objective.terms, [], []
    start = next((i for i, t in enumerate(terms) if isinstance(t.support, WindowStart)), None)
    for number in range(len(state.windows)):
        state.active = number
        run.balance(always=True)
        points.append(_fresh_points(run))
    for number, own in enumerate(points):
        state.active = number
        heir = None if start is None else points[min(number + 1, len(points) - 1)][start]
        found = _examine(run, own, heir)
        for row, column in enumerate(
            heir.columns.values() if heir else (), len(run.problem.fields)
        ):
            column += found.correction[row, _field_points(run) :]
        findings.append((run.window_share, found))
    return findings


def _field_scales(run: Run, window: Window) -> np.ndarray:
    """Each field's largest scale in any region."""
    return window.frame.scale[: run.model.outputs].reshape(-1, len(run.problem.fields)).max(axis=0)


def _sizes(run: Run, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What each field's error is relative to, from its `values` (windows, fields, points).

    That is its norm or, so that an offset hides no error, a few times its variation. A field that
    is next to nothing in every equation is measured by the size at which it would matter.
    """
    mean = shares @ values.mean(axis=-1)
    variation = np.sqrt(shares @ np.mean((values - mean[:, None]) ** 2, axis=-1))
    norm = np.hypot(mean, variation)
    sizes = np.clip(VARIATIONS * variation, norm / 1000, norm)
    slopes = run.slopes()
    telling = telling_sizes(slopes.reshape(len(slopes), -1, len(sizes)).sum(axis=1), sizes)
    sizes = np.where(sizes < NEGLIGIBLE * telling, telling, sizes)
    return np.where(sizes > 0, sizes, 1)


def _field_points(run: Run) -> int:
    return FIELD_POINTS // (8 if len(run.state.windows) >= 8 else 1)


def _point_count(run: Run) -> int:
    weights = run.model.size
    affordable = max(MOST_FLOPS / weights**2, 3 * weights)
    if weights**3 > MOST_FLOPS:  # fewer points than weights, and so the dual form
        affordable = math.sqrt(MOST_FLOPS / weights)
    return int(min(max(2 * run.point_count, 2048), affordable / len(run.programs.interior.names)))


def _fresh_points(run: Run) -> list[Points]:
    """New points drawn by their residual, and as many trained ones, which know the thin layers."""
    count, trained = _point_count(run) // 2, run.window.interior
    if run.window.frame.anchor is not None:
        fresh = scatter(run, trained.shape[1])
        return run.with_conditions(by_volume(run, np.hstack([fresh, trained])))
    fresh = run.by_residual(count)
    trained = run.rng().choice(trained, count, replace=count > trained.shape[1], axis=1)
    return run.with_conditions(weighted(np.hstack([fresh, trained])[:, None], {}))


def _examine(run: Run, points: list[Points], heir: Points | None) -> Findings:
    """Findings at uniform points, followed by the starting points of the next window."""
    window, scope, count = run.window, run.problem.scope, _field_points(run)
    coords = run.uniform(count)
    coords = np.hstack([coords, heir.coords[:, 0]]) if heir else coords
    unloaded = [np.inf if series.axes else 1 for series in scope.series]  # unknown fields
    scale = np.append(_field_scales(run, window), unloaded * window.frame.scale[scope.outputs :])
    loads = np.zeros((LOADS, len(scale) + (len(heir.columns) if heir else 0), coords.shape[1]))
    noise = run.rng().normal(size=(LOADS, len(scale), count))
    loads[:, : len(scale), :count] = noise / scale[:, None]
    examine = run.programs.examine(run.state.size, run.state.windowed)
    return jax.device_get(examine(window.params, run.batch(points), *run.cast((coords, loads))))
