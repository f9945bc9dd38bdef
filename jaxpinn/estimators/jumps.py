"""Finding where a quantity of an answer jumps, though the equation differentiates it there."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxpinn.backend.streams import Streams
from jaxpinn.estimators.features import boxes_of
from jaxpinn.estimators.results import Doubt
from jaxpinn.estimators.roughness import profile_of
from jaxpinn.geometry import Face
from jaxpinn.geometry.subdivision import Boxes
from jaxpinn.loss.balancing import size_of
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import SAMPLE
from jaxpinn.models.evaluation import Evaluator

STRIDES = 8  # along a line; a jump stands out from their median


def jumps(space: Space, cells: Sequence[Cell], rng: Streams) -> Iterator[Doubt]:
    """One for each that may jump. Autodiff drops the spike, so no residual shows it."""
    domain = space.problem.domain
    for name, (*axes, across) in sorted(space.problem.interior.expression.differentiates):
        expression = space.problem.scope.derivative(name, axes)
        if not profile_of(space.setup, expression).may_jump:
            continue
        quantity = Evaluator(space.model, expression, quickly=True)
        boxes = boxes_of(space, cells, expression, Face(domain))
        jump, coords = _largest_jump(space, cells, rng, quantity, boxes, across)
        anywhere = space.problem.interior.support.draw(rng(), domain.low, domain.high, 2 * SAMPLE)
        values = quantity(space.snapshot(cells), anywhere.coords[:, 0], space.time)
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


def _largest_jump(
    space: Space, cells: Sequence[Cell], rng: Streams, quantity: Evaluator, boxes: Boxes, axis: int
) -> tuple[float, np.ndarray]:
    """Cross the steepest boxes along an axis, and close in on the stride that stands out."""
    domain, regions = space.problem.domain, space.problem.scope.regions
    margin = space.eps**0.7
    start = rng().random((len(domain.names), SAMPLE // 2))
    start[axis], lengths = 0, np.ones(SAMPLE // 2)
    orders = np.argsort([-boxes.widths, -boxes.widths * boxes.volumes])
    steepest = boxes.take(np.unique(orders[:, : SAMPLE // 2]))
    centres, sides = (steepest.low + steepest.high) / 2, steepest.sides[axis].clip(margin)
    centres[axis] -= sides
    start, lengths = np.hstack([start, centres]), np.append(lengths, 2 * sides)
    while True:
        unit = np.repeat(start[:, None], STRIDES + 1, axis=1)
        unit[axis] += np.linspace(0, lengths, STRIDES + 1)
        unit = unit.reshape(len(unit), -1).clip(margin, 1 - margin)
        coords = Face(domain).place(unit, domain.low, domain.high)[0]
        values = quantity(space.snapshot(cells), coords, space.time)
        values = np.where(domain.levels(coords) < 0, values, np.nan)
        strides = np.diff(values.reshape(STRIDES + 1, -1), axis=0)
        owners = np.diff(regions.owners(coords).reshape(STRIDES + 1, -1), axis=0)
        strides = np.where(owners | ~np.isfinite(strides), 0, strides)
        excess = np.abs(strides - np.median(strides, axis=0))
        if lengths.max() <= STRIDES * margin:
            return float(excess.max()), coords[:, excess.argmax()]
        shorter = lengths > STRIDES * margin
        lengths = np.where(shorter, lengths / STRIDES, lengths)
        start[axis] += shorter * excess.argmax(axis=0) * lengths
