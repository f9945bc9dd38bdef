"""Initial and boundary conditions, periodicity and measurements."""

import os
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxpinn.errors import InputError, finite_number, require_choice
from jaxpinn.expressions import Expression, column, combine
from jaxpinn.geometry import Place
from jaxpinn.scope import Scope
from jaxpinn.tables import read_table
from jaxpinn.terms import Measured, OnFaces, OppositeSides, Term, make_term, weighted


@dataclass(frozen=True)
class Condition:
    """`residual`, a function with named arguments like an equation, vanishes `at` a place."""

    residual: Callable
    at: Place

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        return _on_faces(name, scope.bind(self.residual, "Its residual"), self.at, scope)


@dataclass(frozen=True)
class Dirichlet:
    """A field equals `value`: a number, or a function of coordinates and constants."""

    value: float | Callable
    at: Place
    _: KW_ONLY
    field: str | None = None  # may be left out when there is one field, or one called "u"

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        default = scope.fields[0] if len(scope.fields) == 1 else "u"
        require_choice("field", self.field or default, scope.fields)
        if callable(self.value):
            value = scope.scalar(self.value, "Its value")
        else:
            number = finite_number("Its value", self.value)
            value = Expression(lambda point: number)
        quantity = scope.lookup(self.quantity(self.field or default))
        return _on_faces(name, combine(jnp.subtract, [quantity, value]), self.at, scope)

    def quantity(self, field: str) -> str:
        return field


class Neumann(Dirichlet):
    """A field's outward normal derivative equals `value`; on a left face that is −u_x."""

    def quantity(self, field: str) -> str:
        return f"{field}_n"


@dataclass(frozen=True)
class Periodic:
    """Each field, and its derivatives below the equation's order, match at a coordinate's ends."""

    coordinate: str

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        require_choice("coordinate", self.coordinate, scope.domain.names)
        axis = scope.domain.names.index(self.coordinate)
        matched = lower_derivatives(scope, equation, axis, at_least=1)
        names = tuple(f"{name}[{quantity}]" for quantity in matched)
        return Term(names, combine(lambda *values: values, matched.values()), OppositeSides(axis))


class Data:
    """Measurements: a file or dict with a column for each coordinate and each measured field."""

    def __init__(self, source: str | os.PathLike | Mapping[str, Any]) -> None:
        self._read = cache(lambda coordinates, fields: read_table(source, coordinates, fields))

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        table = self._read(scope.domain.names, tuple(scope.fields))
        measured = [field for field in scope.fields if field in table.columns]
        if not measured:
            raise InputError(f"{table.source} has no column for a field among {scope.fields}.")
        coords = np.stack([table.columns[coordinate] for coordinate in scope.domain.names])
        table.refuse_rows(scope.domain.outside(coords), f"the point is outside {scope.domain}")
        misfits = [combine(jnp.subtract, [scope.lookup(f), column(f)]) for f in measured]
        points = weighted(coords[:, None], {f: table.columns[f][None] for f in measured})
        names = tuple(f"{name}[{field}]" for field in measured)
        return Term(names, combine(lambda *values: values, misfits), Measured(points))


def lower_derivatives(
    scope: Scope, equation: Expression, axis: int, at_least: int
) -> dict[str, Expression]:
    """Each field's derivatives along an axis below the equation's order, by name."""
    quantities = {}
    for field in scope.fields:
        order = max([at_least, *(index[axis] for name, index in equation.reads if name == field)])
        for n in range(order):
            name = "_".join([field, *[scope.domain.names[axis]] * n])
            quantities[name] = scope.derivative(field, [axis] * n)
    return quantities


def _on_faces(name: str, expression: Expression, at: Place, scope: Scope) -> Term:
    faces = scope.domain.faces(at)
    if not expression.reads:
        raise InputError(f"It is empty: it names none of the fields {scope.fields}.")
    if expression.uses_normal and not all(face.normal for face in faces):
        raise InputError(
            f"at={at!r} has no outward normal: only a side of the domain in space has one. "
            "Name the derivative itself, as in Condition(lambda u_t: u_t, at={'t': 0})."
        )
    return make_term(name, expression, OnFaces(faces, scope.domain.names), scope)
