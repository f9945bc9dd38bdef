"""The error in each cell, on points that it was not trained on."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from jaxpinn.backend.devices import compile_replicated
from jaxpinn.backend.streams import Streams
from jaxpinn.collocation.scattering import batch_points, inherited
from jaxpinn.collocation.selection import by_residual
from jaxpinn.estimators.linearised_error import Findings, linearised_error
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import conditions, handed_over, joined, uniform
from jaxpinn.loss.space import Space, program
from jaxpinn.loss.weighing import SAMPLE
from jaxpinn.optimisers.slab_fit import scattered
from jaxpinn.pde.supports import weighted

FIELD_POINTS = 4 * SAMPLE  # uniform points of a cell, on which its error is integrated
LOADS = 4  # random ones for the adjoint problem; one alone could vanish anywhere
MOST_FLOPS = 6e10  # of the Gram matrix; this caps the points for a large network


class CellError(NamedTuple):
    cell: Cell  # with the fresh points
    findings: Findings
    coords: np.ndarray  # uniform points, at which the findings begin


def errors_in_turn(space: Space, cells: Sequence[Cell], rng: Streams) -> Iterator[CellError]:
    """Each cell's error, with that which it inherits. The cells must have their weights."""

    def fresh(number: int) -> Cell:
        return with_fresh_points(space, cells[number], cells[max(number - 1, 0)], rng)

    cell = fresh(0)
    for number in range(1, len(cells) + 1):
        heir = fresh(number) if number < len(cells) else cell
        found = error_in(space, cell, rng, heir)
        if space.start is not None and heir is not cell:
            start, fields = heir.points[space.start], len(space.problem.fields)
            errors = found.findings.correction[fields:, None, FIELD_POINTS:]
            columns = {
                name: start.columns[name] + error
                for name, error in zip(space.setup.formulation.carried, errors, strict=True)
            }
            points = list(heir.points)
            points[space.start] = start._replace(columns=columns)
            heir = heir.but(points=tuple(points))
        yield found
        cell = heir


def with_fresh_points(space: Space, cell: Cell, upwind: Cell, rng: Streams) -> Cell:
    """New points drawn by their residual, and as many that know the cell's thin layers."""
    if cell.frame.anchor is not None:
        return cell.but(points=scattered(space, cell, upwind, rng))
    count, trained = point_count(space) // 2, inherited(space, cell, cell.interior)
    trained = rng().choice(trained, count, replace=count > trained.shape[1], axis=1)
    coords = np.hstack([by_residual(space.of_networks, cell, count, rng), trained])
    others = conditions(space, cell, count if space.linearised else 2 * count, rng)
    if space.linearised:  # the shapes of a slab's points
        others = joined(others, conditions(space, cell, count, rng))
    points = weighted(coords[:, None], {}), *others
    return cell.but(points=points if upwind is cell else handed_over(space, cell, upwind, points))


def error_in(space: Space, cell: Cell, rng: Streams, heir: Cell | None = None) -> CellError:
    """Findings at uniform points, followed by those at the start of the next cell."""
    scope, own = space.problem.scope, uniform(space, cell, FIELD_POINTS, rng)
    start = None if space.start is None else (heir or cell).points[space.start]
    coords = np.hstack([own, start.coords[:, 0]]) if start else own
    unloaded = [np.inf if series.axes else 1 for series in scope.series]  # unknown fields
    scale = np.append(field_scales(space, cell), unloaded * cell.frame.scale[scope.outputs :])
    loads = np.zeros((LOADS, len(scale) + (len(start.columns) if start else 0), coords.shape[1]))
    noise = rng().normal(size=(LOADS, len(scale), FIELD_POINTS))
    loads[:, : len(scale), :FIELD_POINTS] = noise / scale[:, None]
    found = _estimator(space)(cell.params, space.batch(cell), *space.cast((coords, loads)))
    return CellError(cell, jax.device_get(found), own)


def field_scales(space: Space, cell: Cell) -> np.ndarray:
    """Each field's largest scale in any region."""
    scales = cell.frame.scale[: space.model.outputs]
    return scales.reshape(-1, len(space.problem.fields)).max(axis=0)


def point_count(space: Space) -> int:
    if space.linearised:
        return 2 * batch_points(space)
    weights = space.model.size
    affordable = max(MOST_FLOPS / weights**2, 3 * weights)
    if weights**3 > MOST_FLOPS:  # fewer points than weights, and so the dual form
        affordable = math.sqrt(MOST_FLOPS / weights)
    wanted = max(2 * space.point_count, FIELD_POINTS)
    return int(min(wanted, affordable / len(space.setup.interior.names)))


@program
def _estimator(space: Space) -> Callable[..., Findings]:
    """Of the fields, followed by the unknowns or by the carried quantities."""
    scope = space.problem.scope
    parts = [scope.derivative(name, []) for name in (*scope.fields, *scope.unknowns)]
    parts += space.setup.formulation.carried.values() if space.cut else ()
    estimate = partial(linearised_error, space.objective, space.stacked(parts), space.setup.fits)
    return compile_replicated(estimate)
