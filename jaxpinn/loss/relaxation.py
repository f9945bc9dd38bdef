"""One implicit step in pseudo-time, from an earlier function towards a steady problem's answer.

A field's highest derivative along an axis of length L, say u_xx, becomes u_xx − (u − u₀) / (τ L²).
That is a step τ of the flow that the equation's own diffusion sets, whatever its sign and units.
A residual F with no such derivative, as a condition is, becomes F − F₀ / (1 + τ), which brings in
its data gradually. So a short step stays near the earlier u₀, and an endless one is the problem.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxpinn.autodiff.taylor import Index, shift
from jaxpinn.loss.pointwise import Linearised, Pointwise
from jaxpinn.loss.statement import Statement
from jaxpinn.models.mosaic import Sheet

PSEUDO_TIME = "step in pseudo-time"  # τ, a constant of an easier stage, which no problem can name


class Inertia(NamedTuple):
    """What holds a field back along one axis."""

    field: int
    highest: Index
    lower: Index  # by two orders
    length: float


def relaxed(statement: Statement, earlier: Sheet) -> Statement:
    """With the terms of a step from that function. Interfaces stay as they are."""
    changed = copy.copy(statement)
    changed.equation = Relaxed(statement.equation, earlier, _inertias(statement))
    changed.conditions = [Relaxed(c, earlier) if c.sides == 1 else c for c in statement.conditions]
    return changed


def _inertias(statement: Statement) -> list[Inertia]:
    domain, zero, found = statement.domain, statement.zero, []
    for axis in domain.space:
        for field in range(statement.fields):
            order = sum(number == field for number, _ in statement.continuous(axis))
            if order >= 2 and (highest := shift(zero, axis, order)) in statement.equation.indices:
                length = float((domain.high - domain.low)[axis])
                found.append(Inertia(field, highest, shift(highest, axis, -2), length))
    return found


class Relaxed(Pointwise):
    """It changes only what goes into the stated term and what comes out, so it compiles nothing."""

    def __init__(self, stated: Pointwise, earlier: Sheet, inertias: Sequence[Inertia] = ()) -> None:
        super().__init__(stated.scope, stated.term, stated.is_equation)
        self._stated, self._earlier, self._inertias = stated, earlier, inertias
        added = sorted({each.lower for each in inertias} - set(stated.indices))
        self.indices = (*stated.indices, *added)
        self.diffusive = np.pad(stated.diffusive, (0, len(added)))
        self._coords = np.zeros(0)  # at which the earlier jets and residuals were last found

    def __call__(
        self,
        coords: np.ndarray,
        normals: np.ndarray,
        regions: np.ndarray,
        jets: np.ndarray,
        unknowns: np.ndarray,
        constants: Mapping[str, float],
    ) -> Linearised:
        others, count, row = dict(constants), len(self._stated.indices), self.indices.index
        step = others.pop(PSEUDO_TIME)

        def stated(jets: np.ndarray) -> Linearised:
            return self._stated(coords, normals, regions, jets[:, :count], unknowns[:count], others)

        if coords is not self._coords:
            self._coords = coords
            self._jets = self._earlier.jets_at(self.scope.regions, coords, self.indices)[None]
            self._values, slopes, _ = stated(self._jets)
            for field, highest, *_ in self._inertias:
                self._values[slopes[:, 0, row(highest), field].any(axis=1)] = 0
        changes, jets = jets - self._jets, jets.copy()
        for field, highest, lower, length in self._inertias:
            jets[0, row(highest), field] -= changes[0, row(lower), field] / (step * length**2)
        values, slopes, _ = stated(jets)
        slopes = np.pad(slopes, [(0, 0), (0, 0), (0, len(self.indices) - count), (0, 0), (0, 0)])
        for field, highest, lower, length in self._inertias:
            slopes[:, 0, row(lower), field] -= slopes[:, 0, row(highest), field] / (
                step * length**2
            )
        by_unknowns = np.zeros((len(values), *unknowns.shape))  # a fit takes no such steps
        return Linearised(values - self._values / (1 + step), slopes, by_unknowns)
