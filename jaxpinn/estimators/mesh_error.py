"""The error of a function on meshes, with no reference.

The problem is solved again without the tail of each cell's units, which changes the answer by d
and leaves a residual 1 / ρ times as large. If the error follows the residual, it is d ρ / (1 − ρ),
as in Richardson's extrapolation. In time, each sheet hands its error to the next.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from jaxpinn.estimators.indicators import TAIL, Indicators, tail_of
from jaxpinn.estimators.norms import DISTINCT, NEGLIGIBLE, ROUNDINGS
from jaxpinn.estimators.results import ErrorEstimate
from jaxpinn.estimators.roughness import Jets, profile_of
from jaxpinn.geometry import Face
from jaxpinn.linalg.mesh_system import System
from jaxpinn.loss.balancing import size_of
from jaxpinn.loss.statement import Statement
from jaxpinn.models.model import Frame
from jaxpinn.models.mosaic import Sheet
from jaxpinn.optimisers.mesh_newton import Solved, least_squares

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
    system, points, tail = solved.system, solved.system.points, tail_of(solved.system)
    inverse = system.factorised(points.network.degree - TAIL)
    change = least_squares(system, inverse, system.residual - system.times(tail), 0, ACCURACY).step
    change -= tail
    ratio = system.loss**0.5 / (np.linalg.norm(system.residual + system.times(change)) + 1e-300)
    factor = float(np.clip(ratio / max(1 - ratio, 1e-9), *FACTORS))
    error = factor * change
    misfit = system.residual.copy()  # which has what Gauss-Newton left
    rows = system.split(misfit)
    rows.start[:] -= system.weighted.handed_from(inherited)
    rows.interior[:] += points.grid.lifted(system.weighted.interior(found.aliasing[..., None]))
    accuracy = ACCURACY**2 if inherited else ACCURACY  # what a span loses, all later ones lack
    error += least_squares(system, solved.inverse, misfit, 0, accuracy).step

    grid, scaling = points.grid, system.weighted.scaling
    values, errors = grid.values(system.weights), grid.values(error)
    if ansatz := points.statement.ansatz:
        values, slopes = grid.term(ansatz, system.weights, points.constants)
        jets = [grid.values(error, index) for index in ansatz.indices]
        errors = np.einsum("gifcp,ifcp->gcp", slopes, jets)
    errors /= _spikes(points.statement, values, system.weighted.sizes)
    volume = float(grid.volumes.sum())
    amplification, adjoint = _adjoint(solved)
    hidden = (
        ADJOINT_SHARE
        * factor
        * float(adjoint @ np.sqrt(system.by_cell(system.residual).sum(axis=0)))
    )
    sums = np.sum(np.array([values, values**2, errors**2]) * grid.volumes, axis=(2, 3))
    tally = Tally(
        volume,
        sums[0],
        sums[1],
        sums[2],
        grid.volumes.sum(axis=1) @ scaling.telling,
        {name: volume * square for name, square in found.by_term.items()},
        max(hidden * volume**0.5, found.unseen),
        amplification,
    )
    return points.sheet(error), tally


def estimate_of(statement: Statement, tally: Tally, jets: Jets) -> ErrorEstimate:
    """A field that may well be zero is measured by the size at which it would matter."""
    domain, sizes, telling = statement.domain, tally.sizes, tally.telling / tally.volume
    rounding = ROUNDINGS * np.finfo(float).eps * np.sqrt(tally.squares / tally.volume)
    errors = np.maximum(np.sqrt(tally.errors / tally.volume), rounding)
    noise = np.maximum(errors, telling * np.finfo(float).eps ** 0.8)
    if (vanishing := sizes < np.minimum(NEGLIGIBLE * telling, DISTINCT * noise)).any():
        copies = statement.problem.scope.outputs // len(sizes)
        frame = Frame(domain.low, domain.high, 0, np.tile(np.maximum(sizes, telling), copies))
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
    return ErrorEstimate(error, 0.0, residuals, conflict=math.hypot(*missed))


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
        weakest = solved.inverse(((values * shares / sizes) @ units.T).swapaxes(0, 1))
        values = grid.values(weakest) / sizes
        values /= (norm := np.sqrt(np.sum(values**2 * shares)))
    responses = np.sqrt(system.by_cell(system.times(weakest / norm)).sum(axis=0))
    amplification = 1 / max(float(np.linalg.norm(responses)), 1e-100)
    return amplification, responses * amplification**2
