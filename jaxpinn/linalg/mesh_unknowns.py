"""The least-squares problem of the unknowns alone, once the fields follow them (Golub, Pereyra)."""

import numpy as np

from jaxpinn.autodiff.taylor import Index, Jet
from jaxpinn.linalg.conjugate_gradients import least_squares
from jaxpinn.linalg.mesh_system import Inverse, System
from jaxpinn.loss.mesh_points import Kind

ACCURACY = 0.02  # of each column, whose error is orthogonal to it and so counts as its square
ROUNDING = 1e-12
STIFFNESS = 250.0  # about the weight of an equation's mean in a cell


class Reduced:
    """For a small change c of the coefficients that are fitted, the weights change by c @ `moves`,
    and the residual by c @ `columns`. Its square is then |`triangle` c + `misfit`|² and a constant.

    A mesh resists the ripples of an unknown function that it cannot resolve, as if they had been
    measured. So what is known of one is taken from the `informative` rows alone.
    """

    def __init__(self, system: System, inverse: Inverse) -> None:
        points, scope = system.points, system.points.statement.problem.scope
        ranges = [scope.coefficients_of(name)[:2] for name in scope.laws]
        self.fitted = np.setdiff1d(np.arange(len(points.unknowns)), ranges)
        self.values = points.unknowns[self.fitted]
        slopes = np.vstack([_columns(system)[self.fitted], system.residual])
        found = least_squares(system, inverse, slopes, 0, ROUNDING, ACCURACY)
        self.moves, self.columns = found.step[:-1], found.rest[:-1]
        self.triangle, self.misfit = self.informative = _triangular(found.rest)
        self.is_informative = _is_informative(system)
        if points.statement.fits_functions:
            self.informative = _triangular(found.rest[:, self.is_informative])
        # The inverse of the change in each that matters as much as the fields' own size.
        stated = np.linalg.norm(self.columns[:, system.stated], axis=1)
        self.effects = np.hypot(system.norm_of(self.moves), stated / STIFFNESS) + 1e-300

    def places(self, coefficients: np.ndarray) -> np.ndarray:
        """Among those that are fitted."""
        return np.flatnonzero(np.isin(self.fitted, coefficients))


def _triangular(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last of the rows is the residual."""
    factor = np.linalg.qr(np.vstack([rows.T, np.zeros((len(rows),) * 2)]), "r")
    return factor[:-1, :-1], factor[:-1, -1]


def _is_informative(system: System) -> np.ndarray:
    """By row: those that need not vanish, and conditions on unknowns alone; all, if no data."""
    if not system.points.statement.readings:
        return np.ones(len(system.residual), bool)
    chosen = np.arange(len(system.residual)) >= system.stated.stop
    terms = system.placed(Kind.CONDITION)
    alone = [np.full(term.values.size, not term.slopes.any()) for _, term, *_ in terms]
    system.split(chosen).conditions[:] = np.concat([np.zeros(0, bool), *alone])
    return chosen


def _columns(system: System) -> np.ndarray:
    """(coefficients, rows): the slopes of the residual while the fields stay as they are."""
    points, grid = system.points, system.points.grid
    parts, indices = points.statement.expansions.parts, points.statement.equation.indices
    found = np.zeros((len(points.unknowns), len(system.residual)))
    rows = system.split(found)

    def spread(slopes: np.ndarray, bases: list[Jet], indices: tuple[Index, ...]) -> np.ndarray:
        """From (residuals, indices, outputs, points) to (coefficients, residuals, points)."""
        by_point = np.zeros((len(found), len(slopes), slopes.shape[-1]))
        for output, (part, basis) in enumerate(zip(parts, bases, strict=True)):
            for index, polynomials in basis.items():
                by_point[part] += polynomials[:, None] * slopes[:, indices.index(index), output]
        return by_point

    slopes = grid.packed(system.weighted.interior(system.terms[0].by_unknowns))
    rows.interior[:] = grid.lifted(grid.unpacked(spread(slopes, grid.bases(indices), indices)))
    for kind, own in zip(Kind, (rows.conditions, rows.interfaces, *rows[5:7]), strict=True):
        terms = [
            placed.gathered(np.moveaxis(by_point, 0, -1)).T * weights
            for placed, term, weights, _ in system.placed(kind)
            for by_point in [spread(term.by_unknowns, placed.bases, placed.term.indices)]
        ]
        own[:] = np.hstack([own[:, :0], *terms])
    return found
