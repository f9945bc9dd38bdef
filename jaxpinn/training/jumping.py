"""Finding where a quantity of an answer jumps, though the equation differentiates it there."""

from collections.abc import Iterator

import numpy as np

from jaxpinn.balancing import size_of
from jaxpinn.evaluation import Evaluator
from jaxpinn.geometry import Face
from jaxpinn.state import Doubt
from jaxpinn.subdivision import Boxes
from jaxpinn.training.run import Run
from jaxpinn.training.scrutiny import boxes_of

LINES, STRIDES = 256, 8


def jumps(run: Run) -> Iterator[Doubt]:
    """One for each that may jump. Autodiff drops the spike, so no residual shows it."""
    domain = run.problem.domain
    for name, (*axes, across) in sorted(run.problem.interior.expression.differentiates):
        quantity = run.programs.quantity(run.state.size, name, tuple(axes))
        if not run.programs.profile(quantity.expression).may_jump:
            continue
        boxes = boxes_of(run, quantity.expression, Face(domain))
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


def _anywhere(run: Run, count: int) -> np.ndarray:
    domain = run.problem.domain
    return run.problem.interior.support.draw(run.rng(), domain.low, domain.high, count).coords[:, 0]


def _largest_jump(
    run: Run, quantity: Evaluator, boxes: Boxes, axis: int
) -> tuple[float, np.ndarray]:
    """Cross the steepest boxes along an axis, and close in on the stride that stands out."""
    domain, regions = run.problem.domain, run.problem.scope.regions
    margin = float(np.finfo(run.model.dtype).eps) ** 0.7
    start = run.rng().random((len(domain.names), LINES))
    start[axis], lengths = 0, np.ones(LINES)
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
