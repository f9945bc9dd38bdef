"""Keeping the fields on their own side of a pole, such as that of a rate u / (K + u).

Beyond it lie solutions with small residuals and negative concentrations. So a divisor that has
crossed a pole gets a *floor*, which replaces it wherever it is nearer to zero or beyond. The floor
sinks as the mesh improves. Only a function that stays clear of it solves the equation as stated.
"""

import copy
import logging
from functools import cached_property

import numpy as np

from jaxpinn.loss.relaxation import PSEUDO_TIME
from jaxpinn.loss.statement import Statement
from jaxpinn.optimisers.mesh_newton import Solved
from jaxpinn.optimisers.mesh_start import at_rest
from jaxpinn.training.run import Run

FIRST, FALL = 0.3, 4.0  # a floor beside its divisor's largest value, and the factor it sinks by
LOWEST = 1e-13  # a floor beside that value, which rounding would hide
SAMPLES, ZOOMS = 2**9, 12  # between two values of the fields, towards a zero of a divisor
UNBOUNDED = 100  # times the equation's usual size
POLE = (
    "A divisor in the equation falls to zero, so the problem may have no solution. Check the signs "
    "and sizes of its terms, or multiply the equation by the divisor."
)

logger = logging.getLogger("jaxpinn")


def guarded(run: Run, statement: Statement) -> Statement:
    """With the present floors."""
    if run.meshing.floors is None:
        return statement
    changed = copy.copy(statement)
    changed.equation = statement.equation.but(floors=run.meshing.floors)
    return changed


class Divisors:
    """Those of the equation, at the points of a solve."""

    def __init__(self, statement: Statement, solved: Solved) -> None:
        self._equation, self._points = statement.equation, solved.system.points
        self._weights = solved.system.weights

    def have_crossed(self, run: Run) -> bool:
        """Whether one has crossed a pole, here or since the start. It then gets a floor."""
        if not self._equation.divides:
            return False
        points, base, now = self._points, run.meshing.base, self._values
        grid, zero = points.grid, [points.statement.zero]
        start = self._jets(grid.fit(grid.sampled(base, zero)[0]) if base else at_rest(points))
        then, jets = self._at(start)[1], self._jets(self._weights)
        floors = np.zeros(len(now)) if run.meshing.floors is None else run.meshing.floors.copy()
        count = np.count_nonzero(floors)
        for number in np.flatnonzero(floors == 0):
            # A start of one sign shows the side. Otherwise most of the function does.
            is_clear = (then[number] > 0).all() or (then[number] < 0).all()
            values, source = (then[number], start) if is_clear else (now[number], jets)
            side = np.sign(np.median(values))
            near, far = np.argmax(side * values), np.argmin(side * now[number])
            if side * now[number, far] < 0 and self._is_pole(number, source[..., near], jets, far):
                floors[number] = FIRST * values[near]
        if has_crossed := np.count_nonzero(floors) > count:
            self._set(run, floors)
        return has_crossed

    def are_held(self, run: Run) -> bool:
        """Whether a floor has replaced one, so that the equation was not the stated one."""
        floors = run.meshing.floors
        return floors is not None and bool((floors * self._values.T < floors**2).any())

    def have_sunk(self, run: Run) -> bool:
        """Whether the floors that hold have sunk, as they do once the function is nearly clear.

        One that the whole function is beyond was on the wrong side.
        """
        floors, values = run.meshing.floors, self._values
        assert floors is not None
        heights = np.divide(values.T, floors, out=np.ones(values.T.shape), where=floors != 0)
        lowest, is_beyond = heights.min(axis=0), heights.max(axis=0) < 0
        sinks = is_beyond | ((lowest > -1 / FALL) & (lowest < 1))
        if (sinks & (np.abs(floors) < LOWEST * np.abs(values).max(axis=1))).any():
            raise FloatingPointError(POLE)
        self._set(run, np.where(sinks, np.where(is_beyond, -floors, floors) / FALL, floors))
        return bool(sinks.any())

    def _set(self, run: Run, floors: np.ndarray) -> None:
        logger.debug("The floors of the divisors are %s.", floors)
        run.state.meshing = run.meshing.but(floors=floors)

    @cached_property
    def _values(self) -> np.ndarray:
        """(divisors, points)."""
        return self._at(self._jets(self._weights))[1]

    def _jets(self, weights: np.ndarray) -> np.ndarray:
        grid = self._points.grid
        return grid.packed(np.stack([grid.values(weights, i) for i in self._equation.indices]))

    def _at(self, jets: np.ndarray, chosen: slice | np.ndarray = np.s_[:]) -> list[np.ndarray]:
        points, grid = self._points, self._points.grid
        constants = {k: v for k, v in points.constants.items() if k != PSEUDO_TIME}
        regions = points.mesh.regions[grid.cells[chosen]]
        return self._equation.with_divisors(
            grid.coords[:, chosen], regions[None], jets[None], constants
        )

    def _is_pole(self, number: int, start: np.ndarray, jets: np.ndarray, point: int) -> bool:
        """Whether the equation is unbounded between two jets at a point, as sin(u) / u is not."""
        end, sizes = jets[..., point], list[np.ndarray]()
        for _ in range(ZOOMS):
            between = np.linspace(start, end, SAMPLES, axis=-1)
            residuals, divisors = self._at(between, np.full(SAMPLES, point))
            past = np.argmax(np.sign(divisors[number]) == -np.sign(divisors[number, 0]))
            if not past or (sizes and not np.diff(divisors[number]).all()):  # rounding shows
                break
            sizes.append(np.median(np.abs(residuals), axis=1))
            start, end = between[..., max(past - 2, 0)], between[..., past]
        return bool(sizes and (sizes[-1] > UNBOUNDED * sizes[0]).any())
