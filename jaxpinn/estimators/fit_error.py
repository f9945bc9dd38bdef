"""The errors of a fit on a mesh: those that more work would remove, and those of its data."""

from typing import NamedTuple

import numpy as np

from jaxpinn.estimators.indicators import Indicators
from jaxpinn.estimators.mesh_error import Tally, error_in_weights, on_grid, tally_of
from jaxpinn.estimators.posterior import PROBES, Posterior
from jaxpinn.linalg.conjugate_gradients import least_squares
from jaxpinn.optimisers.smoothing import expansion

MOVED, ALONE = 0.3, 100  # factors on the change from a coarser fit or, with none, on the step


class FitError(NamedTuple):
    """Changes of the fields are mean squares (fields, cells), weighted by the cells' volumes."""

    posterior: Posterior
    tally: Tally  # of the error of solving
    missed: np.ndarray  # (2, coefficients): two measures of the same error, in the unknowns
    spread: np.ndarray  # (changes, coefficients): what noise and smoothing do to the unknowns
    scatter: np.ndarray  # and to the fields
    freedom: np.ndarray  # what they could do unnoticed
    loose: np.ndarray  # (changes, coefficients): the same for unknown fields and laws
    free: np.ndarray  # (changes, coefficients): those that no row resists


def fit_error(posterior: Posterior, found: Indicators, coarser: np.ndarray | None) -> FitError:
    """An unknown's error is the step that the readings would take it, if the solver were exact.

    That is a linearisation, so a share of its change from a `coarser` fit counts too. That is
    empty on a mesh which an earlier solve has put to that test.
    """
    fitted, reduced, system = posterior.fitted, posterior.reduced, posterior.system
    error, factor = error_in_weights(forward := posterior.forward, found)
    if forward is fitted.solved:
        error += least_squares(system, forward.inverse, system.stated_residual, 0, 0.05).step
    misfit = reduced.is_informative * (forward.system.residual - system.times(error))
    slope = reduced.columns @ misfit + fitted.prior**2 * reduced.values
    missed = -posterior.spread.T @ (posterior.spread @ (slope * ~fitted.is_bound))
    solved = fitted.solved._replace(system=forward.system)
    tally = tally_of(solved, found, error - np.tensordot(missed, reduced.moves, 1), factor)

    def squares(changes: np.ndarray) -> np.ndarray:
        moves = on_grid(system, changes)[1]
        return np.sum(moves**2 * system.points.grid.volumes, axis=(0, 3))

    def through_unknowns(changes: np.ndarray) -> np.ndarray:
        if len(changes) > PROBES:
            mixes = np.random.default_rng(0).normal(0, PROBES**-0.5, (PROBES, len(changes)))
            changes = mixes @ changes
        return squares(np.tensordot(changes, reduced.moves, 1))

    deviation, (loose, free) = posterior.deviation, _loose(posterior)
    smoothed = posterior.smoothed
    pull = reduced.columns[:, smoothed] @ system.residual[smoothed]
    bias = posterior.spread @ pull @ posterior.spread
    spread = np.vstack([deviation * posterior.spread, bias])
    scatter = through_unknowns(spread)
    scatter += deviation**2 / PROBES * squares(posterior.by_readings[0])
    freedom = through_unknowns(np.vstack([loose, free]))
    if len(smoothed):
        freedom += deviation**2 / PROBES * squares(posterior.probed(smoothed)[0])
    moved = missed * (ALONE if coarser is None else 1)
    if coarser is not None and coarser.size:
        moved = MOVED * (reduced.values - coarser[reduced.fitted])
    measures = np.array([missed, moved])
    return FitError(posterior, tally, measures, spread, scatter, freedom, loose, free)


def _loose(posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """What a broad prior would leave open. One that is fitted can be smooth where no data are."""
    reduced, scope = posterior.reduced, posterior.statement.problem.scope
    deviation = max(posterior.deviation, posterior.system.defect, 1e-10 * posterior.emphasis.weight)
    prior = np.zeros(len(reduced.fitted))
    for name in (*scope.unknown_fields, *scope.laws):
        places, degrees, sizes = expansion(scope, reduced, name)
        size = np.linalg.norm(sizes * reduced.values[places]) or 1.0
        prior[places] = deviation / size * sizes * (1 + degrees) ** 2 * (degrees > 0)
    spread, free = posterior.directions(prior, deviation)
    return (deviation * (spread.T @ spread) * prior).T[prior > 0], free
