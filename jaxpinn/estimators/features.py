"""Looking at an answer where a term has a step or a narrow peak, which random points miss."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxpinn.autodiff.expressions import Expression
from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.results import Doubt
from jaxpinn.estimators.roughness import Jets, profile_of
from jaxpinn.geometry import Face
from jaxpinn.geometry.subdivision import Boxes
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import uniform_points
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import SAMPLE, measure
from jaxpinn.pde.supports import Between, Integrated, Interior, OnFaces, Points, Support

NARROW = 30  # a feature whose slope is this many times the function's range, across the domain
MOST_FACES = 10  # that are searched in many dimensions, fewer beyond ten: each takes a second
NODES = 8192  # at least, on which the equation's residual is integrated
# Solving integrates the residual of a derivative, so its running integral counts, along a few
# headings. By this factor, a source that is missed gets about the error that it causes.
INTEGRAL_FACTOR, HEADINGS = 10, 3
EXTREME = 10  # times the mean response to a disturbance


class Feature(NamedTuple):
    """A term with a narrow feature."""

    residuals: dict[str, float]  # as in an `ErrorEstimate`, but integrated over the boxes
    place: str  # where most of that is
    is_whole: bool  # whether they are to replace those at random points, which crowd at a jump
    is_stated: bool = True  # whether it is there whatever values the fields take, or is a jump

    def doubt(self, share: float) -> Doubt:
        worst = max(self.residuals, key=self.residuals.__getitem__)
        message = (
            f"The term {worst!r} has a jump or a narrow peak, which the network does not follow at "
            f"{self.place}. Widen or smooth it, or give it a region or a span of time of its own."
        )
        return Doubt(share * math.hypot(*self.residuals.values()), message)


def features(
    space: Space, cells: Sequence[Cell], rng: Streams, units: np.ndarray
) -> Iterator[Feature]:
    """The cells have their weights, and `units` has the fields' size in each, over their scale."""
    dimensions = len(space.problem.domain.names)
    searched = int(np.clip(MOST_FACES**2 // dimensions, 1, MOST_FACES))
    for number, term in enumerate(space.terms):
        faces, weights = _faces(term.support), cells[-1].weights[number]
        count = len(faces)
        if dimensions > MOST_FACES / 2 and type(term.support) is OnFaces:
            faces = [faces[n] for n in rng().permutation(count)[:searched]]
        tilings = [boxes_of(space, cells, term.expression, face, weights) for face in faces]
        narrow = [pair for pair in zip(faces, tilings, strict=True) if is_narrow(pair[1])]
        if not isinstance(term.support, Integrated):
            for face, boxes in narrow:
                yield _on_face(space, cells, rng, number, face, boxes, units * count**0.5)
        elif narrow:
            yield _of_integral(space, cells, rng, number, term.support, tilings, units)


def has_faint_term(space: Space, cells: Sequence[Cell], small: np.ndarray) -> bool:
    """Whether the statement has a term so faint that it could be what drives the `small` fields."""
    rows = np.flatnonzero(np.tile(small, space.model.outputs // len(small))).tolist()
    return any(
        profile_of(space.setup, term.expression).has_faint_term(
            face, cells[-1].frame, _jets(space, cells), rows
        )
        for term in space.terms
        for face in _faces(term.support)[:1]
    )


def _faces(support: Support) -> list[Face]:
    if type(support) is Interior:
        return [Face(support.inside.domain)]
    return list(support.faces) if type(support) in (OnFaces, Between, Integrated) else []


def _jets(space: Space, cells: Sequence[Cell]) -> Jets:
    return lambda indices, z: space.jets(indices)(space.snapshot(cells), z, space.time)


def boxes_of(
    space: Space,
    cells: Sequence[Cell],
    expression: Expression,
    face: Face,
    weights: np.ndarray | float = 1.0,
) -> Boxes:
    profile = profile_of(space.setup, expression)
    return profile.boxes(face, cells[-1].frame, _jets(space, cells), weights)


def is_narrow(boxes: Boxes) -> bool:
    return bool(np.max(boxes.widths / boxes.sides.min(axis=0)) > NARROW * boxes.range)


def _on_face(
    space: Space,
    cells: Sequence[Cell],
    rng: Streams,
    number: int,
    face: Face,
    boxes: Boxes,
    units: np.ndarray,
) -> Feature:
    """By points in each box. A cell's error passes on to the next, so the worst one counts."""
    domain, term = space.problem.domain, space.terms[number]
    profile = profile_of(space.setup, term.expression)
    unit, volumes = boxes.points(rng(), NODES if number == 0 else NODES // 8)
    coords, normals, kept = face.place(unit, domain.low, domain.high)
    if number == 0 and not domain.is_box:
        kept = domain.levels(coords) < 0
    owners = space.snapshot(cells).owners(coords, space.time)
    values, responses = np.zeros((2, len(term.names), len(kept)))
    for owner in np.unique(owners[kept]):
        own = kept & (owners == owner)
        values[:, own], responses[:, own] = _measured(
            space, cells[owner], rng, number, coords[:, own], normals[:, own]
        )
    values /= units[owners]

    # A residual's size does not tell its harm where a coefficient is extreme, nor where the true
    # fields may dwell and these pass quickly, as in melting. The largest one counts there.
    extreme = (responses > EXTREME) | ((responses > 0) & (responses < EXTREME**-2))
    peaks = np.abs(values) / np.maximum(responses, 1) * (extreme | bool(profile.followed))
    values[extreme] = 0

    shares = np.c_[volumes / (volumes @ kept or 1)]
    if space.time is not None and boxes.sides[space.time].min() < 1:
        spans = np.array([cell.sides[space.time] for cell in cells])
        shares = shares * (np.c_[owners] == np.arange(len(spans))) * spans.sum() / spans
    norms = np.sqrt(values**2 @ shares)
    if all(any(index[axis] for index in term.expression.indices) for axis in face.free):
        headings = rng().normal(size=(HEADINGS, len(unit)))
        orders = np.argsort(np.vstack([headings, -headings]) @ unit)
        integrals = [_running_integral(values[:, order], shares[order]) for order in orders]
        norms = np.minimum(norms, INTEGRAL_FACTOR * np.max(integrals, axis=0))
    harm = peaks if peaks.max() > norms.max() else values**2 * volumes**0.5
    return Feature(
        dict(zip(term.names, np.hstack([norms, peaks]).max(axis=1).tolist(), strict=True)),
        domain.point_text(coords[:, np.argmax(harm.sum(axis=0))]),
        number == 0 and profile.may_jump,
        profile.may_jump or not profile.followed,
    )


def _of_integral(
    space: Space,
    cells: Sequence[Cell],
    rng: Streams,
    number: int,
    support: Integrated,
    tilings: list[Boxes],
    units: np.ndarray,
) -> Feature:
    """Its residual by the boxes, in place of its own rule, and on average over time."""
    domain, parts = space.problem.domain, []
    for face, boxes, size in zip(support.faces, tilings, support.measures, strict=True):
        unit, volumes = boxes.points(rng(), NODES)
        coords, normals, kept = face.place(unit, domain.low, domain.high)
        parts.append((coords, normals, size * kept * volumes / (volumes @ kept or 1)))
    coords, normals, measures = map(np.hstack, zip(*parts, strict=True))
    owners, residual = space.snapshot(cells).owners(coords, space.time), 0.0
    for owner in np.unique(owners[measures > 0]):
        own = (owners == owner) & (measures > 0)
        nodes = coords[:, own], normals[:, own], measures[own]
        residual += _measured(space, cells[owner], rng, number, *nodes)[0].sum() / units[owner]
    place = domain.point_text(coords[:, np.argmin(np.where(measures > 0, measures, np.inf))])
    (name,) = space.terms[number].names
    return Feature({name: INTEGRAL_FACTOR * abs(residual)}, place, False)


def _running_integral(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Its root mean square (residuals, cells), for the points' `shares` (points, cells)."""
    integrals = np.cumsum(values[..., None] * shares, axis=1)
    return np.sqrt(np.sum(integrals**2 * shares, axis=1))


def _measured(
    space: Space,
    cell: Cell,
    rng: Streams,
    number: int,
    coords: np.ndarray,
    normals: np.ndarray,
    measures: np.ndarray | None = None,
) -> np.ndarray:
    """A term's scaled residuals and responses in a cell, as (2, residuals, points).

    For an integral, whose points have `measures`, they are partial sums.
    """
    points, parts = list(uniform_points(space, cell, SAMPLE, rng)), []
    shape, count = points[number].coords.shape[1:], coords.shape[1]
    columns = space.problem.domain.normal_columns(normals)
    for start in range(0, count, math.prod(shape)):
        wanted = start + np.arange(math.prod(shape)).reshape(shape)
        taken = wanted.clip(max=count - 1)
        given = {name: columns[name][taken] for name in points[number].columns if name in columns}
        if measures is not None:
            given["measure"] = measures[taken] * (wanted < count)
        points[number] = Points(coords[:, taken], given, np.ones(shape[1]))
        term = measure(space, cell, points)[number]
        parts.append([term.residuals, term.local[:, : space.model.outputs].sum(axis=1)])
    found = np.concatenate(parts, -1) * np.c_[cell.weights[number]]
    return found[..., :count] if measures is None else found
