"""Summing the error of every cell, into norms that are relative to the fields."""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.cell_errors import (
    FIELD_POINTS,
    CellError,
    error_in,
    errors_in_turn,
    field_scales,
)
from jaxpinn.estimators.features import features, has_faint_term
from jaxpinn.estimators.results import Doubt, ErrorEstimate
from jaxpinn.estimators.status import LOST, RESIDUAL_SHARE, UNDETERMINED
from jaxpinn.loss.balancing import balanced, size_of, telling_sizes
from jaxpinn.loss.cutting import share_of, span
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import SMOOTHING, Fitting, noise_in, sample, slopes, weigh
from jaxpinn.pde.supports import Interior, Measured, OnFaces, Smoothness
from jaxpinn.pde.terms import Term

NEGLIGIBLE = 1e-4  # of the size at which a field would matter in an equation
DISTINCT = 10  # times its error, for a field that is surely not zero
USUAL_LEVERAGE = 10  # which the share of the residual allows for
# Least squares spreads a contradiction over all the terms, so each is missed by only a part of it.
# Unlike a network's ripple, it leaves a condition missed in the mean.
CONFLICT_FACTOR = 4
TAILS = 2  # in many dimensions, much of a misfit lies in tails that a few thousand points miss
ROUNDINGS = 4  # in evaluating a field
LEAST_MISFIT = 1e-5  # that the data are taken to allow, in asking how free an unknown field is


@np.errstate(all="ignore")  # the verdict reports what is not finite
def estimate_error(
    space: Space, cells: Sequence[Cell], rng: Streams, fitting: Fitting
) -> ErrorEstimate:
    """Of the whole function, each cell with the error that it inherits."""
    cells = [weigh(space, cell, rng, always=True) for cell in cells]
    trusted = cells[0].weights
    if fitting == Fitting.NOISE_AWARE and space.setup.fits:
        cells = [weigh(space, cell, rng, fitting, always=True) for cell in cells]
    parts, fields = list(errors_in_turn(space, cells, rng)), len(space.problem.fields)
    shares = np.array([share_of(space, cell) for cell in cells])
    findings = [part.findings for part in parts]
    samples = np.array([(f.values, f.correction, f.weakest, f.scatter) for f in findings], float)
    samples = samples[..., :FIELD_POINTS]  # (cells, kinds, quantities, points)
    squares = np.mean(samples**2, axis=-1)
    norms, correction, _, scatter = np.sqrt(np.tensordot(shares, squares, 1))
    remainder = np.sqrt(shares @ np.mean(samples[:, :2].sum(axis=1) ** 2, axis=-1))

    sizes = size_of(np.hstack(list(samples[:, 0, :fields])), np.repeat(shares, FIELD_POINTS))
    scales = np.array([field_scales(space, cell) for cell in cells])
    units = np.max(sizes / scales, axis=1) if sizes.any() else 1 / scales.max(axis=1)
    found = _residuals(space, parts, units, trusted)
    found = found._replace(lost_by=_lost_by(space, parts), places=_places(space, parts))
    found = _with_features(space, cells, rng, found, units)
    sizes, leverage = _judged_sizes(space, cells, rng, sizes, correction[:fields], found)

    hidden = np.c_[units] ** 2 * squares[:, 2, :fields] / (sizes * leverage) ** 2
    rounding = ROUNDINGS * space.eps * norms
    errors = np.maximum(correction, rounding)[:fields] / sizes
    found = found._replace(
        error=float(np.max(errors)),
        amplification=float(np.sqrt(np.max(shares @ hidden))),
        scatter=float(np.max(scatter[:fields] / sizes)),
        leverage=float(leverage.max()),
        worst_field=space.problem.fields[int(np.argmax(leverage))],
        sizes=sizes.tolist(),
        is_all_error=bool((remainder <= norms / 2)[:fields].all()),
    )
    if space.size.sums:
        found = _beyond_the_tangent(space, found)
    if not space.problem.scope.unknowns:  # otherwise there is one cell
        return found
    return _with_unknowns(space, parts[0], rng, found, units[0])


def _beyond_the_tangent(space: Space, found: ErrorEstimate) -> ErrorEstimate:
    """In many dimensions a network cannot express most smooth errors, so its tangent misses them.

    And nearly all points are near the boundary, where a condition's misfit is not yet damped.
    """
    hidden = RESIDUAL_SHARE * found.amplification * math.hypot(*found.residuals.values())
    return found._replace(
        error=max(found.error, hidden, TAILS * found.conflict / space.recipe.condition_weight)
    )


def _residuals(
    space: Space, parts: Sequence[CellError], units: np.ndarray, trusted: Sequence[np.ndarray]
) -> ErrorEstimate:
    """The residuals alone. Measurements count by their `trusted` weights."""
    residuals, misfits, means = (defaultdict[str, float](float) for _ in range(3))
    for (cell, found, _), unit in zip(parts, units, strict=True):
        share = share_of(space, cell)
        terms = zip(space.terms, found.residuals, found.means, cell.weights, trusted, strict=True)
        for term, values, mean, weights, full_weights in terms:
            squares = share * np.sum(values.astype(float) ** 2, axis=1) / unit**2
            if isinstance(term.support, Measured):
                squares *= (full_weights / weights) ** 2
                _add(misfits, term, squares)
                squares *= 1 - noise_in(cell, term, values)
            elif not isinstance(term.support, Interior):
                _add(means, term, share * (mean / unit) ** 2)
            if not isinstance(term.support, Smoothness):
                _add(residuals, term, squares)
    missed = sum(residuals[name] for name in means)
    return ErrorEstimate(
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


def _places(space: Space, parts: Sequence[CellError]) -> dict[str, str]:
    """Where the residual of each equation and local condition is largest."""
    peaks = defaultdict[str, list[tuple[float, np.ndarray]]](list)
    for cell, found, _ in parts:
        for term, points, values in zip(space.terms, cell.points, found.residuals, strict=True):
            if isinstance(term.support, Interior | OnFaces) and values.size:
                for name, sizes in zip(term.names, np.abs(values), strict=True):
                    peaks[name].append((sizes.max(), points.coords[:, 0, sizes.argmax()]))
    text = space.problem.domain.point_text
    return {name: text(max(each, key=itemgetter(0))[1]) for name, each in peaks.items()}


def _lost_by(space: Space, parts: Sequence[CellError]) -> float | None:
    for cell, found, _ in parts:
        residual = math.hypot(*(np.linalg.norm(values.astype(float)) for values in found.residuals))
        if len(parts) > 1 and residual > LOST:
            return span(space, cell)[1]
    return None


def _with_features(
    space: Space, cells: Sequence[Cell], rng: Streams, found: ErrorEstimate, units: np.ndarray
) -> ErrorEstimate:
    """Even a sine looks narrow when it reads fields that have run away, so that is not a cause."""
    residuals, doubts = dict(found.residuals), []
    for feature in features(space, cells, rng, units):
        if feature.is_stated or found.lost_by is None:
            doubts.append(feature.doubt(RESIDUAL_SHARE))
        for name, residual in feature.residuals.items():
            residuals[name] = residual if feature.is_whole else max(residual, residuals[name])
    return found._replace(residuals=residuals, doubts=doubts)


def _judged_sizes(
    space: Space,
    cells: Sequence[Cell],
    rng: Streams,
    sizes: np.ndarray,
    correction: np.ndarray,
    found: ErrorEstimate,
) -> tuple[np.ndarray, np.ndarray]:
    """What each field's error is relative to, and the factor by which a residual harms it more.

    A field that may well be zero, as the cross flow in a channel is, is measured by the size at
    which it would matter. It is not if it stands out from its error, or a faint term may drive it.
    """
    by_output = slopes(space, cells[-1], rng)
    telling = telling_sizes(by_output.reshape(len(by_output), -1, len(sizes)).sum(axis=1), sizes)
    error = np.maximum(correction, telling * math.hypot(*found.residuals.values()))
    vanishing = sizes < np.minimum(NEGLIGIBLE * telling, DISTINCT * error)
    if vanishing.any() and not has_faint_term(space, cells, vanishing):
        sizes = np.where(vanishing, telling, sizes)
    sizes = np.where(sizes > 0, sizes, 1)
    return sizes, np.maximum(telling / sizes / USUAL_LEVERAGE, 1)


def _with_unknowns(
    space: Space, part: CellError, rng: Streams, found: ErrorEstimate, unit: float
) -> ErrorEstimate:
    scope, fields, (cell, findings, _) = space.problem.scope, len(found.sizes), part
    norms, errors = (_norms(values[fields:]) for values in (findings.values, findings.scatter))
    varies = np.array([bool(series.axes) for series in scope.series])
    leeway = np.where(varies, 0, findings.leeway[fields:] / cell.frame.scale[scope.outputs :])
    doubts = list(found.doubts)
    if varies.any():
        freedom, coords = _freedom(space, cell, rng, unit)
        errors = np.maximum(errors, _norms(freedom[fields:]))
        relative = np.abs(freedom[:fields]) / np.c_[list(found.sizes)]
        doubts.append(_doubt_of_freedom(space, relative, coords))
    errors[leeway > UNDETERMINED] = np.inf
    uncertainties = errors / (norms + 1e-300)
    scales = np.repeat(cell.frame.scale[scope.outputs :], [each.size for each in scope.series])
    return found._replace(
        covariance=findings.covariance * np.outer(scales, scales),
        amplification=max(found.amplification, float(leeway.max())),
        standard_errors=dict(zip(scope.unknowns, errors.tolist(), strict=True)),
        uncertainties=dict(zip(scope.unknowns, uncertainties.tolist(), strict=True)),
        doubts=doubts,
    )


def _freedom(space: Space, cell: Cell, rng: Streams, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """The largest change that unknown fields of the expected curvature could make unnoticed.

    The fit's own smoothing fades with its misfit, until rounding hides the freedom that it leaves.
    """
    plains, _ = balanced([term.responses for term in sample(space, cell, rng)], space.model.outputs)
    weights = tuple(
        plain * SMOOTHING * LEAST_MISFIT * unit if isinstance(term.support, Smoothness) else own
        for term, own, plain in zip(space.terms, cell.weights, plains, strict=True)
    )
    _, findings, coords = error_in(space, cell.but(weights=weights), rng)
    return LEAST_MISFIT * unit * findings.weakest, coords


def _doubt_of_freedom(space: Space, freedom: np.ndarray, coords: np.ndarray) -> Doubt:
    place = space.problem.domain.point_text(coords[:, np.argmax(freedom.max(axis=0))])
    message = (
        f"The data do not determine this answer near {place}: other values of "
        f"{' and '.join(space.problem.scope.unknown_fields)} fit them as well. Add readings there."
    )
    return Doubt(float(_norms(freedom).max()), message)


def _norms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values.astype(float) ** 2, axis=-1))
