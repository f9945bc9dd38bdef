"""Summing up the examination of every window, into norms that are relative to the fields."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxpinn.balancing import balanced, size_of, telling_sizes
from jaxpinn.conclusion import RESIDUAL_SHARE, UNDETERMINED
from jaxpinn.error_estimate import Findings
from jaxpinn.state import Doubt, Fitting, Survey
from jaxpinn.supports import Interior, Measured, Smoothness
from jaxpinn.terms import Term
from jaxpinn.training.examination import examine, examine_windows, field_scales, fresh_points
from jaxpinn.training.marching import LOST_MISFIT
from jaxpinn.training.run import GAUGED_POINTS, Run
from jaxpinn.training.scrutiny import features, has_faint_term
from jaxpinn.training.weighing import SMOOTHING, noise_in

NEGLIGIBLE = 1e-4  # of the size at which a field would matter in an equation
DISTINCT = 10  # times its error, for a field that is surely not zero
USUAL_LEVERAGE = 10  # which the share of the residual allows for
# Least squares spreads a contradiction over all the terms, so each is missed by only a part of it.
# Unlike a network's ripple, it leaves a condition missed in the mean.
CONFLICT_FACTOR = 4
ROUNDINGS = 4  # in evaluating a field
LEAST_MISFIT = 1e-5  # that the data are taken to allow, in asking how free an unknown field is


@np.errstate(all="ignore")  # the verdict reports what is not finite
def survey(run: Run) -> Survey:
    """Examine every window, each with the error that it inherits. The run is left as it is."""
    run = run.copy()
    fitting, run.state.fitting = max(run.state.fitting, Fitting.FREE), Fitting.FREE
    run.balance(always=True)
    trusted = dict(zip(run.objective.terms, run.window.weights, strict=True))
    run.state.fitting = fitting
    shares, findings, coords = zip(*examine_windows(run), strict=True)
    fields, count = len(run.problem.fields), coords[0].shape[1]
    samples = np.array([(f.values, f.correction, f.weakest, f.scatter) for f in findings], float)
    samples = samples[..., :count]  # (windows, kinds, quantities, points)
    squares = np.mean(samples**2, axis=-1)
    norms, correction, _, scatter = np.sqrt(np.tensordot(shares, squares, 1))
    remainder = np.sqrt(shares @ np.mean(samples[:, :2].sum(axis=1) ** 2, axis=-1))

    sizes = size_of(np.hstack(list(samples[:, 0, :fields])), np.repeat(shares, count))
    scales = np.array([field_scales(run, window) for window in run.state.windows])
    units = np.max(sizes / scales, axis=1) if sizes.any() else 1 / scales.max(axis=1)
    found = _residuals(run, shares, findings, units, trusted)
    found = _with_features(run, found._replace(lost_by=_lost_by(run, findings)), units)
    sizes, leverage = _judged_sizes(run, sizes, correction[:fields], found)

    hidden = np.c_[units] ** 2 * squares[:, 2, :fields] / (sizes * leverage) ** 2
    rounding = ROUNDINGS * np.finfo(run.model.dtype).eps * norms
    errors = np.maximum(correction, rounding)[:fields] / sizes
    found = found._replace(
        error=float(np.max(errors)),
        amplification=float(np.sqrt(np.max(shares @ hidden))),
        scatter=float(np.max(scatter[:fields] / sizes)),
        leverage=float(leverage.max()),
        worst_field=run.problem.fields[int(np.argmax(leverage))],
        sizes=sizes.tolist(),
        is_all_error=bool((remainder <= norms / 2)[:fields].all()),
    )
    if not run.problem.scope.unknowns:  # otherwise there is one window
        return found
    return _with_unknowns(run, found, findings[0], coords[0], units[0])


def _residuals(
    run: Run, shares: Any, findings: Any, units: np.ndarray, trusted: dict[Term, np.ndarray]
) -> Survey:
    """A survey of the residuals alone. Measurements count as if they were fully trusted."""
    residuals, misfits, means = (defaultdict[str, float](float) for _ in range(3))
    for window, share, found, unit in zip(run.state.windows, shares, findings, units, strict=True):
        parts = zip(run.objective.terms, found.residuals, found.means, window.weights, strict=True)
        for term, values, mean, weights in parts:
            squares = share * np.sum(values.astype(float) ** 2, axis=1) / unit**2
            if isinstance(term.support, Measured):
                squares *= (trusted[term] / weights) ** 2
                _add(misfits, term, squares)
                squares *= 1 - noise_in(window, term, values)
            elif not isinstance(term.support, Interior):
                _add(means, term, share * (mean / unit) ** 2)
            if not isinstance(term.support, Smoothness):
                _add(residuals, term, squares)
    missed = sum(residuals[name] for name in means)
    return Survey(
        0.0,
        0.0,
        {name: math.sqrt(square) for name, square in residuals.items()},
        noise=math.sqrt(sum(square - residuals[name] for name, square in misfits.items())),
        misfits={name: math.sqrt(square) for name, square in misfits.items()},
        conflict=math.sqrt(max(missed, CONFLICT_FACTOR**2 * sum(means.values()))),
    )


def _add(sums: dict[str, float], term: Term, values: np.ndarray) -> None:
    for name, value in zip(term.names, values.tolist(), strict=True):
        sums[name] += value


def _lost_by(run: Run, findings: Sequence[Findings]) -> float | None:
    for window, found in zip(run.state.windows, findings, strict=True):
        misfit = math.hypot(*(np.linalg.norm(values.astype(float)) for values in found.residuals))
        if len(findings) > 1 and misfit > LOST_MISFIT:
            return float(window.frame.high[run.time])
    return None


def _with_features(run: Run, found: Survey, units: np.ndarray) -> Survey:
    """Even a sine looks narrow when it reads fields that have run away, so that is not a cause."""
    residuals, doubts = dict(found.residuals), []
    for feature in features(run, units):
        if feature.is_stated or found.lost_by is None:
            doubts.append(feature.doubt(RESIDUAL_SHARE))
        for name, residual in feature.residuals.items():
            residuals[name] = residual if feature.is_whole else max(residual, residuals[name])
    return found._replace(residuals=residuals, doubts=doubts)


def _judged_sizes(
    run: Run, sizes: np.ndarray, correction: np.ndarray, found: Survey
) -> tuple[np.ndarray, np.ndarray]:
    """What each field's error is relative to, and the factor by which a residual harms it more.

    A field that may well be zero, as the cross flow in a channel is, is measured by the size at
    which it would matter. It is not if it stands out from its error, or a faint term may drive it.
    """
    slopes = run.slopes()
    telling = telling_sizes(slopes.reshape(len(slopes), -1, len(sizes)).sum(axis=1), sizes)
    error = np.maximum(correction, telling * math.hypot(*found.residuals.values()))
    vanishing = sizes < np.minimum(NEGLIGIBLE * telling, DISTINCT * error)
    if vanishing.any() and not has_faint_term(run, vanishing):
        sizes = np.where(vanishing, telling, sizes)
    sizes = np.where(sizes > 0, sizes, 1)
    return sizes, np.maximum(telling / sizes / USUAL_LEVERAGE, 1)


def _with_unknowns(
    run: Run, found: Survey, findings: Findings, coords: np.ndarray, unit: float
) -> Survey:
    scope, fields = run.problem.scope, len(found.sizes)
    norms, errors = (_norms(values[fields:]) for values in (findings.values, findings.scatter))
    varies = np.array([bool(series.axes) for series in scope.series])
    leeway = np.where(varies, 0, findings.leeway[fields:] / run.window.frame.scale[scope.outputs :])
    doubts = list(found.doubts)
    if varies.any():
        freedom = _freedom(run, coords, unit)
        errors = np.maximum(errors, _norms(freedom[fields:]))
        doubts.append(
            _doubt_of_freedom(run, np.abs(freedom[:fields]) / np.c_[list(found.sizes)], coords)
        )
    errors[leeway > UNDETERMINED] = np.inf
    uncertainties = errors / (norms + 1e-300)
    return found._replace(
        amplification=max(found.amplification, float(leeway.max())),
        standard_errors=dict(zip(scope.unknowns, errors.tolist(), strict=True)),
        uncertainties=dict(zip(scope.unknowns, uncertainties.tolist(), strict=True)),
        doubts=doubts,
    )


def _freedom(run: Run, coords: np.ndarray, unit: float) -> np.ndarray:
    """The largest change that unknown fields of the expected curvature could make unnoticed.

    The fit's own smoothing fades with its misfit, until rounding hides the freedom that it leaves.
    """
    weights, gauges = run.window.weights, run.gauges(run.uniform_points(GAUGED_POINTS))
    plain = balanced([gauge.responses for gauge in gauges], run.model.outputs)[0]
    for number, term in enumerate(run.objective.terms):
        if isinstance(term.support, Smoothness):
            weights[number] = plain[number] * SMOOTHING * LEAST_MISFIT * unit
    return LEAST_MISFIT * unit * examine(run, fresh_points(run), coords).weakest


def _doubt_of_freedom(run: Run, freedom: np.ndarray, coords: np.ndarray) -> Doubt:
    place = run.problem.domain.point_text(coords[:, np.argmax(freedom.max(axis=0))])
    message = (
        f"The data do not determine this answer near {place}: other values of "
        f"{' and '.join(run.problem.scope.unknown_fields)} fit them as well. Add readings there."
    )
    return Doubt(float(_norms(freedom).max()), message)


def _norms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values.astype(float) ** 2, axis=-1))
