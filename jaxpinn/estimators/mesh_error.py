"""The error of a function on meshes, with no reference.

The problem is solved again without the tail of each cell's units, which changes the answer by d
and leaves a residual 1 / ρ times as large. If the error follows the residual, it is d ρ / (1 − ρ),
as in Richardson's extrapolation. In time, each sheet hands its error to the next.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from jaxpinn.estimators.indicators import Indicators
from jaxpinn.estimators.norms import DISTINCT, NEGLIGIBLE, ROUNDINGS
from jaxpinn.estimators.results import ErrorEstimate
from jaxpinn.estimators.roughness import Jets, profile_of
from jaxpinn.geometry import Face
from jaxpinn.linalg.conjugate_gradients import least_squares
from jaxpinn.linalg.mesh_system import TAIL, System
from jaxpinn.loss.balancing import size_of
from jaxpinn.loss.mesh_sizes import without_gauges
from jaxpinn.loss.statement import Statement
from jaxpinn.models.model import Frame
from jaxpinn.models.mosaic import Sheet
from jaxpinn.optimisers.mesh_newton import Solved

FACTORS = 0.1, 10.0  # the bounds on ρ / (1 − ρ), beyond which it has been seen to mislead
ADJOINT_SHARE = 0.02  # of the most that the residual could cause, most of which cancels
SPIKE = 10  # times a field's size; a pressure at a singular corner grows past any bound
ACCURACY = 0.05  # of the estimate's own solves
BY_FIELD = "values", "squares", "errors", "telling"


class Tally(NamedTuple):
    """Integrals over the sheets so far, by field."""

    volume: float
    values: np.ndarray
    squares: np.ndarray
    errors: np.ndarray  # squared
    telling: np.ndarray  # the size at which it would matter
    residuals: dict[str, float]  # squared, by term
    hidden: float  # the largest relative error that a residual could hide
    amplification: float

    def plus(self, other: "Tally | None") -> "Tally":
        if other is None:
            return self
        residuals = Counter(self.residuals)
        residuals.update(other.residuals)
        sums = {name: getattr(self, name) + getattr(other, name) for name in ("volume", *BY_FIELD)}
        largest = {n: max(getattr(self, n), getattr(other, n)) for n in ("hidden", "amplification")}
        return Tally(residuals=dict(residuals), **sums, **largest)

    @property
    def sizes(self) -> np.ndarray:
        mean = self.values / self.volume
        deviation = np.sqrt((self.squares / self.volume - mean**2).clip(0))
        return size_of(np.stack([mean - deviation, mean + deviation], axis=1))


def error_of(solved: Solved, found: Indicators, inherited: Sheet | None) -> tuple[Sheet, Tally]:
    """The error on one sheet, with what it inherits from the one before."""
    error, factor = error_in_weights(solved, found, inherited)
    return solved.system.points.sheet(error), tally_of(solved, found, error, factor)


def error_in_weights(
    solved: Solved, found: Indicators, inherited: Sheet | None = None
) -> tuple[np.ndarray, float]:
    """With the factor ρ / (1 − ρ)."""
    system, points, tail = solved.system, solved.system.points, solved.system.tail
    inverse = system.factorised(points.network.degree - TAIL, not solved.inverse.rows.all())
    change = least_squares(system, inverse, system.residual - system.of_tail, 0, ACCURACY).step
    change -= tail
    coarse = (system.residual + system.times(change))[system.stated]
    ratio = np.linalg.norm(system.residual[system.stated]) / (np.linalg.norm(coarse) + 1e-300)
    factor = float(np.clip(ratio / max(1 - ratio, 1e-9), *FACTORS))
    error = factor * change
    misfit = system.residual.copy()  # which has what Gauss-Newton left
    rows = system.split(misfit)
    rows.start[:] -= system.weighted.handed_from(inherited)
    rows.interior[:] += points.grid.lifted(system.weighted.interior(found.aliasing[..., None]))
    accuracy = ACCURACY**2 if inherited else ACCURACY  # what a span loses, all later ones lack
    return error + least_squares(system, solved.inverse, misfit, 0, accuracy).step, factor


def on_grid(system: System, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fields (fields, cells, points), and what small changes of the weights do to them."""
    points, grid = system.points, system.points.grid
    values, moves = grid.values(system.weights), grid.values(changes)
    if ansatz := points.statement.ansatz:
        values, slopes, _ = grid.term(ansatz, system.weights, points.unknowns, points.constants)
        jets = [grid.values(changes, index) for index in ansatz.indices]
        moves = np.einsum("gifcp,i...fcp->...gcp", slopes, jets)
    values, moves = without_gauges(grid, values), without_gauges(grid, moves)
    return values, moves / _spikes(points.statement, values, system.weighted.sizes)


def tally_of(solved: Solved, found: Indicators, error: np.ndarray, factor: float) -> Tally:
    system, grid, scaling = solved.system, solved.system.points.grid, solved.system.weighted.scaling
    values, errors = on_grid(system, error)
    volume = float(grid.volumes.sum())
    amplification, adjoint = _adjoint(solved)
    hidden = (
        ADJOINT_SHARE
        * factor
        * float(adjoint @ np.sqrt(system.by_cell(system.residual).sum(axis=0)))
    )
    sums = np.sum(np.array([values, values**2, errors**2]) * grid.volumes, axis=(2, 3))
    return Tally(
        volume,
        sums[0],
        sums[1],
        sums[2],
        grid.volumes.sum(axis=1) @ scaling.telling,
        {name: volume * square for name, square in found.by_term.items()},
        max(hidden * volume**0.5, found.unseen),
        amplification,
    )


def estimate_of(statement: Statement, tally: Tally, jets: Jets) -> ErrorEstimate:
    """A field that may well be zero is measured by the size at which it would matter."""
    domain, sizes, telling = statement.domain, tally.sizes, tally.telling / tally.volume
    rounding = ROUNDINGS * np.finfo(float).eps * np.sqrt(tally.squares / tally.volume)
    errors = np.maximum(np.sqrt(tally.errors / tally.volume), rounding)
    noise = np.maximum(errors, telling * np.finfo(float).eps ** 0.8)
    if (vanishing := sizes < np.minimum(NEGLIGIBLE * telling, DISTINCT * noise)).any():
        copies = statement.problem.scope.outputs // len(sizes)
        scales, guesses = (
            np.tile(np.maximum(sizes, telling), copies),
            statement.problem.scope.guesses,
        )
        offsets = np.append(0 * scales, guesses)
        frame = Frame(domain.low, domain.high, offsets, np.pad(scales, (0, len(guesses))))
        rows = np.flatnonzero(np.tile(vanishing, copies)).tolist()
        is_driven = any(
            profile_of(statement.setup, term.expression).has_faint_term(
                (*term.support.faces, Face(domain))[0], frame, jets, rows
            )
            for term in statement.terms
        )
        sizes = sizes if is_driven else np.where(vanishing, telling, sizes)
    error = max(float(np.max(errors / np.where(sizes > 0, sizes, 1))), tally.hidden)
    error = error if tally.squares.any() else math.inf  # zero has no size to be judged by
    residuals = {name: (square / tally.volume) ** 0.5 for name, square in tally.residuals.items()}
    missed = [residuals.get(name, 0) for term in statement.conditions for name in term.names]
    sizes = np.where(sizes > 0, sizes, 1)
    return ErrorEstimate(error, 0.0, residuals, conflict=math.hypot(*missed), sizes=sizes.tolist())


def _spikes(statement: Statement, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A field of lower order than another is like a derivative, and may be unbounded at a point.

    Its error there is relative to its value.
    """
    scale = np.where((statement.orders < statement.orders.max()) & (sizes > 0), sizes, np.inf)
    means = values.mean(axis=(1, 2), keepdims=True)
    return np.maximum(np.abs(values - means) / (SPIKE * scale[:, None, None]), 1)


def _adjoint(solved: Solved) -> tuple[float, np.ndarray]:
    """Inverse iteration for the disturbance that the rows resist least.

    Returns its size for a residual of one, and by cell the error that a residual there causes.
    """
    system: System = solved.system
    grid, sizes = system.points.grid, system.weighted.scaling.sizes.T[..., None]
    shares, units = grid.volumes / grid.volumes.sum(), grid.units(grid.statement.zero)
    values = np.random.default_rng(0).normal(1, 1, (*sizes.shape[:2], 1))
    for _ in range(2):
        loads = without_gauges(grid, values / sizes * np.ones_like(shares)) * shares
        weakest = solved.inverse((loads @ units.T).swapaxes(0, 1))
        values = without_gauges(grid, grid.values(weakest)) / sizes
        values /= (norm := np.sqrt(np.sum(values**2 * shares)))
    responses = system.times(weakest / norm)
    amplification = 1 / max(float(np.linalg.norm(responses)), 1e-100)
    return amplification, np.sqrt(system.by_cell(responses).sum(axis=0)) * amplification**2
