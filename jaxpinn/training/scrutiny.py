"""Looking at an answer where its problem jumps or has a narrow peak, which random points miss."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxpinn.balancing import size_of
from jaxpinn.evaluation import Evaluator
from jaxpinn.expressions import Expression
from jaxpinn.geometry import Face
from jaxpinn.roughness import Jets
from jaxpinn.state import Doubt
from jaxpinn.subdivision import Boxes
from jaxpinn.supports import Between, Interior, OnFaces, Points, Support
from jaxpinn.training.run import GAUGED_POINTS, Run

NARROW = 30  # a feature whose slope is this many times the function's range, across the domain
NODES = 8192  # at least, on which the equation's residual is integrated
# Solving integrates the residual of a derivative, so its running integral counts, along a few
# headings. By this factor, a source that is missed gets about the error that it causes.
INTEGRAL_FACTOR, HEADINGS = 10, 3
EXTREME = 10  # times the mean response to a disturbance
LINES, STRIDES = 256, 8  # on which a jump is looked for


class Feature(NamedTuple):
    """A term with a narrow feature."""

    residuals: dict[str, float]  # as in a `Survey`, but integrated over the boxes
    place: str  # where most of that is
    is_whole: bool  # whether they are to replace those at random points, which crowd at a jump

    def doubt(self, share: float) -> Doubt:
        worst = max(self.residuals, key=self.residuals.__getitem__)
        message = (
            f"The term {worst!r} has a jump or a narrow peak, which the network does not follow at "
            f"{self.place}. Widen or smooth it, or give it a region or a span of time of its own."
        )
        return Doubt(share * math.hypot(*self.residuals.values()), message)


def features(run: Run, units: np.ndarray) -> Iterator[Feature]:
    """The windows are balanced, and `units` has the fields' size in each, over their scale."""
    for number, term in enumerate(run.objective.terms):
        faces, weights = _faces(term.support), run.window.weights[number]
        tilings = [_boxes(run, term.expression, face, weights) for face in faces]
        for face, boxes in zip(faces, tilings, strict=True):
            if boxes is not None and _is_narrow(boxes):
                yield _integrated(run, number, face, boxes, units * len(faces) ** 0.5)


def jumps(run: Run) -> Iterator[Doubt]:
    """Quantities that jump where the equation differentiates them. Autodiff drops that spike."""
    domain = run.problem.domain
    for name, (*axes, across) in sorted(run.problem.interior.expression.differentiates):
        quantity = run.programs.quantity(run.state.size, name, tuple(axes))
        if not run.programs.profile(quantity.expression).may_jump:
            continue
        boxes = _boxes(run, quantity.expression, Face(domain))
        jump, coords = _largest_jump(run, quantity, boxes, across)
        values = run.throughout(quantity, _anywhere(run, 1024))
        label = "_".join([name, *(domain.names[axis] for axis in axes)])
        remedy = "State regions and an Interface there"
        if across not in domain.space:
            remedy = "Solve up to that time and start again from there"
        message = (
            f"{label} jumps at {domain.point_text(coords)}, where the equation differentiates it "
            f"along {domain.names[across]}, and a smooth network cannot follow that. {remedy}, or "
            "smooth the jump."
        )
        yield Doubt(jump / (size_of(values) + 1e-300), message)


def has_faint_term(run: Run, small: np.ndarray) -> bool:
    """Whether the statement has a term so faint that it could be what drives the `small` fields."""
    rows = np.flatnonzero(np.tile(small, run.model.outputs // len(small))).tolist()
    return any(
        run.programs.profile(term.expression).has_faint_term(
            face, run.window.frame, _jets(run), rows
        )
        for term in run.objective.terms
        for face in _faces(term.support)[:1]
    )


def _faces(support: Support) -> list[Face]:
    if type(support) is Interior:
        return [Face(support.inside.domain)]
    return list(support.faces) if type(support) in (OnFaces, Between) else []


def _jets(run: Run) -> Jets:
    return lambda indices, z: run.throughout(run.programs.jets(run.state.size, indices), z)


def _boxes(run: Run, expression: Expression, face: Face, weights: Any = 1.0) -> Boxes | None:
    return run.programs.profile(expression).boxes(face, run.window.frame, _jets(run), weights)


def _is_narrow(boxes: Boxes) -> bool:
    return bool(np.max(boxes.widths / boxes.sides.min(axis=0)) > NARROW * boxes.range)


def _anywhere(run: Run, count: int) -> np.ndarray:
    domain = run.problem.domain
    return run.problem.interior.support.draw(run.rng(), domain.low, domain.high, count).coords[:, 0]


def _integrated(run: Run, number: int, face: Face, boxes: Boxes, units: np.ndarray) -> Feature:
    """By points in each box. A window's error passes on to the next, so the worst one counts."""
    domain, term = run.problem.domain, run.objective.terms[number]
    profile = run.programs.profile(term.expression)
    unit, volumes = boxes.points(run.rng(), NODES if number == 0 else NODES // 8)
    coords, normals, kept = face.place(unit, domain.low, domain.high)
    if number == 0 and not domain.is_box:
        kept = domain.levels(coords) < 0
    owners = run.state.snapshot().owners(coords, run.time)
    values, responses = np.zeros((2, len(term.names), len(kept)))
    for run.state.active in np.unique(owners[kept]):
        own = kept & (owners == run.state.active)
        values[:, own], responses[:, own] = _gauged(run, number, coords[:, own], normals[:, own])
    values /= units[owners]

    # A residual's size does not tell its harm where a coefficient is extreme, nor where the true
    # fields may dwell and these pass quickly, as in melting. The largest one counts there.
    extreme = (responses > EXTREME) | ((responses > 0) & (responses < EXTREME**-2))
    peaks = np.abs(values) / np.maximum(responses, 1) * (extreme | bool(profile.followed))
    values[extreme] = 0

    shares = np.c_[volumes / (volumes @ kept or 1)]
    if run.time is not None and boxes.sides[run.time].min() < 1:
        spans = np.array([(w.frame.high - w.frame.low)[run.time] for w in run.state.windows])
        shares = shares * (np.c_[owners] == np.arange(len(spans))) * spans.sum() / spans
    norms = np.sqrt(values**2 @ shares)
    if all(any(index[axis] for index in term.expression.indices) for axis in face.free):
        headings = run.rng().normal(size=(HEADINGS, len(unit)))
        orders = np.argsort(np.vstack([headings, -headings]) @ unit)
        integrals = [_running_integral(values[:, order], shares[order]) for order in orders]
        norms = np.minimum(norms, INTEGRAL_FACTOR * np.max(integrals, axis=0))
    harm = peaks if peaks.max() > norms.max() else values**2 * volumes**0.5
    return Feature(
        dict(zip(term.names, np.hstack([norms, peaks]).max(axis=1).tolist(), strict=True)),
        domain.point_text(coords[:, np.argmax(harm.sum(axis=0))]),
        number == 0 and profile.may_jump,
    )


def _running_integral(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Its root mean square (residuals, windows), for the points' `shares` (points, windows)."""
    integrals = np.cumsum(values[..., None] * shares, axis=1)
    return np.sqrt(np.sum(integrals**2 * shares, axis=1))


def _gauged(run: Run, number: int, coords: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A term's balanced residuals and responses in the active window, as (2, residuals, points)."""
    points, parts = run.uniform_points(GAUGED_POINTS), []
    count, names = len(points[number].weight), (f"n_{name}" for name in run.problem.domain.names)
    rows = {name: row for row, name in enumerate(names) if name in points[number].columns}
    for start in range(0, coords.shape[1], count):
        taken = np.arange(start, start + count).clip(max=coords.shape[1] - 1)
        columns = {name: normals[row, None, taken] for name, row in rows.items()}
        points[number] = Points(coords[:, None, taken], columns, np.ones(count))
        gauge = run.gauges(points)[number]
        parts.append([gauge.residuals, gauge.local[:, : run.model.outputs].sum(axis=1)])
    return np.concatenate(parts, -1)[..., : coords.shape[1]] * np.c_[run.window.weights[number]]


def _largest_jump(
    run: Run, quantity: Evaluator, boxes: Boxes | None, axis: int
) -> tuple[float, np.ndarray]:
    """Cross the steepest boxes along an axis, and close in on the stride that stands out."""
    domain, regions = run.problem.domain, run.problem.scope.regions
    margin = float(np.finfo(run.model.dtype).eps) ** 0.7
    start = run.rng().random((len(domain.names), LINES))
    start[axis], lengths = 0, np.ones(LINES)
    if boxes is not None:
        orders = np.argsort([-boxes.widths, -boxes.widths * boxes.volumes])
        steepest = boxes.take(np.unique(orders[:, :LINES]))
        centres, sides = (steepest.low + steepest.high) / 2, steepest.sides[axis].clip(margin)
        centres[axis] -= sides
        start, lengths = np.hstack([start, centres]), np.append(lengths, 2 * sides)
    while True:
        unit = np.repeat(start[:, None], STRIDES + 1, axis=1)
        unit[axis] += np.linspace(0, lengths, STRIDES + 1)
        unit = unit.reshape(len(unit), -1).clip(margin, 1 - margin)
        coords = Face(domain).place(unit, domain.low, domain.high)[0]
        values = np.where(domain.levels(coords) < 0, run.throughout(quantity, coords), np.nan)
        strides, owners = (
            np.diff(a.reshape(STRIDES + 1, -1), axis=0) for a in (values, regions.owners(coords))
        )
        strides = np.where(owners | ~np.isfinite(strides), 0, strides)
        excess = np.abs(strides - np.median(strides, axis=0))
        if lengths.max() <= STRIDES * margin:
            return float(excess.max()), coords[:, excess.argmax()]
        shorter = lengths > STRIDES * margin
        lengths = np.where(shorter, lengths / STRIDES, lengths)
        start[axis] += shorter * excess.argmax(axis=0) * lengths
