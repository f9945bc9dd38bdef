"""A function of the coordinates that is known from a table."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxpinn.autodiff.expressions import Expression
from jaxpinn.autodiff.splines import Spline
from jaxpinn.autodiff.tracing import digests
from jaxpinn.errors import InputError, require_choice
from jaxpinn.geometry import Domain
from jaxpinn.geometry.domain import BOUNDS_SLACK
from jaxpinn.pde.tables import read_table
from jaxpinn.pde.tables.names import Wanted

DEGREES = {"linear": 1, "cubic": 3, "step": 0}
MOST_COORDINATES = 3


class Table:
    """The `column` of a file or dict, as a function of the coordinates that other columns name.

    It serves as a constant or as a condition's value. With several coordinates, the rows must fill
    a grid. `kind` is "linear", "cubic" (a not-a-knot spline) or "step", where each value holds
    from its row to the next, and the last one to the end of the domain.
    """

    def __init__(
        self, source: str | os.PathLike | Mapping[str, Any], column: str, kind: str = "linear"
    ) -> None:
        require_choice("kind of Table", kind, DEGREES)
        if not isinstance(column, str):
            raise InputError(f"A Table needs the name of a column; got {column!r}.")
        self.source, self.column, self.kind = source, column, kind
        self._read: dict[tuple[str, ...], Tabulated] = {}

    def __repr__(self) -> str:
        source = repr(str(self.source)) if isinstance(self.source, str | os.PathLike) else "..."
        return f"Table({source}, {self.column!r}, kind={self.kind!r})"

    def on(self, domain: Domain) -> "Tabulated":
        """The source is read once for the coordinates of a domain."""
        if domain.names not in self._read:
            self._read[domain.names] = self._tabulated(domain.names)
        return self._read[domain.names]

    def _tabulated(self, names: tuple[str, ...]) -> "Tabulated":
        if self.column in names:
            raise InputError(f"A Table's column cannot be the coordinate {self.column!r}.")
        first = read_table(self.source, [self.column], reserved=names)
        found = list(Wanted((), names).find(first.ignored))
        if not 1 <= len(found) <= MOST_COORDINATES:
            raise InputError(
                f"{first.source} needs a column for one, two or three of the coordinates {names}; "
                f"beside {self.column!r} it has {list(first.ignored)}."
            )
        table = read_table(self.source, found, [self.column])
        grid, places = zip(
            *(np.unique(table.columns[z], return_inverse=True) for z in found), strict=True
        )
        shape, values = tuple(map(len, grid)), table.columns[self.column]
        nodes = np.ravel_multi_index(places, shape)
        order = np.argsort(nodes, stable=True)
        is_repeat = np.isin(np.arange(len(nodes)), order[1:][np.diff(nodes[order]) == 0])
        table.refuse_rows(is_repeat, f"an earlier row has the same {' and '.join(found)}")
        if len(values) < math.prod(shape):
            counts = " and ".join(f"{len(z)} of {n}" for n, z in zip(found, grid, strict=True))
            raise InputError(
                f"{table.source} is not a full grid: it has {len(values)} rows, for {counts}. "
                "Interpolate scattered points onto a grid first, as scipy.interpolate.griddata "
                "does."
            )
        axes = dict(zip(map(names.index, found), grid, strict=True))
        return Tabulated(axes, values[order].reshape(shape), DEGREES[self.kind], repr(self))


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A table's values on its grid, which is given by the axes of a domain."""

    grid: dict[int, np.ndarray]
    values: np.ndarray
    degree: int
    name: str  # for messages

    @cached_property
    def digest(self) -> str:
        arrays = map(digests.of_array, [*self.grid.values(), self.values])
        return digests.digest(list(self.grid), self.degree, *arrays)

    @cached_property
    def expression(self) -> Expression:
        spline = self.spline
        return Expression(
            lambda point: spline(*(point.coords[axis] for axis in self.grid)),
            tables=frozenset({self}),
        )

    def refuse_beyond(self, domain: Domain, coords: np.ndarray) -> None:
        """Refuse points (coordinates, points) that it does not cover."""
        for axis, z in self.grid.items():
            slack = BOUNDS_SLACK * (domain.high - domain.low)[axis]
            low, high = coords[axis].min(), coords[axis].max()
            if low < z[0] - slack or (high > z[-1] + slack and self.degree):
                raise InputError(
                    f"{self.name} does not cover the domain: its {domain.names[axis]} runs from "
                    f"{z[0]:g} to {z[-1]:g}, and it is needed from {low:g} to {high:g}. Add rows."
                )

    @cached_property
    def spline(self) -> Spline:
        """Along an axis with too few rows for the degree, it is the polynomial through them."""
        from scipy.interpolate import make_interp_spline

        knots, degrees, coefficients = [], [], self.values
        for number, z in enumerate(self.grid.values()):
            fitted = make_interp_spline(z, coefficients, min(self.degree, len(z) - 1), axis=number)
            knots.append(fitted.t)
            degrees.append(int(fitted.k))
            coefficients = np.moveaxis(fitted.c, 0, number)
        return Spline(tuple(knots), tuple(degrees), coefficients)
