"""Initial, boundary, interface and integral conditions, and periodicity."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression, Point, column, combine, gather
from jaxpinn.backend.devices import epsilon
from jaxpinn.errors import InputError, require_choice
from jaxpinn.geometry import Face, Place, faces, interior
from jaxpinn.geometry.panels import concatenated
from jaxpinn.geometry.quadrature import rule
from jaxpinn.pde.scope import Scope, Side, Value
from jaxpinn.pde.supports import Between, Integrated, OnFaces, OppositeSides
from jaxpinn.pde.terms import Term, make_term


@dataclass(frozen=True)
class Condition:
    """`residual`, a function with named arguments like an equation, vanishes `at` a place."""

    residual: Callable
    at: Place

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        return _on_faces(name, scope.bind(self.residual, "Its residual"), self.at, scope)


@dataclass(frozen=True)
class Dirichlet:
    """A field equals `value`: a number, a `Table`, or a function of coordinates and constants."""

    value: Value
    at: Place
    _: KW_ONLY
    field: str | None = None  # may be left out when there is one field, or one called "u"

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        default = scope.shown_fields[0] if len(scope.shown_fields) == 1 else "u"
        fields = [*scope.fields.complex, *scope.fields, *scope.unknown_fields]
        require_choice("field", self.field or default, fields)
        value = scope.value(self.value, "Its value")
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
        ends = [{self.coordinate: z} for z in scope.domain.bounds[self.coordinate]]
        first, _ = faces(scope.domain, ends)
        return Term(names, gather(matched.values()), OppositeSides(axis, first))


@dataclass(frozen=True)
class Integral:
    """The integral of `integrand` over the domain in space, or `at` a place, `equals` a value.

    It holds at every time. With no space, the integral is over time.
    """

    integrand: Callable
    equals: Value = 0.0
    at: Place | None = None

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        domain, regions = scope.domain, scope.regions
        domain.refuse_to_integrate()
        places = [interior(domain)] if self.at is None else faces(domain, self.at)
        integrand = scope.scalar(self.integrand, "Its integrand")
        _refuse_unusable(integrand, places, self.at, scope)
        summed = domain.space or [domain.time or 0]
        others = [{a: span for a, span in f.spans.items() if a not in summed} for f in places]
        if any(spans != others[0] for spans in others):
            raise InputError(f"The places in at={self.at!r} must span the same time.")
        rules = [
            rule(face, summed, lambda z, n=n: regions.owners(z) == n)  # type: ignore[misc]
            for face in places
            for n in range(regions.count)
        ]
        nodes = concatenated(rules)
        size = float(nodes.weights.sum())
        share = combine(
            lambda value, wanted, measure: measure * (value - wanted / size),
            [integrand, scope.value(self.equals, "What it equals"), column("measure")],
        )
        measures = np.reshape([part.weights.sum() for part in rules], (len(places), -1)).sum(axis=1)
        return make_term(name, share, Integrated(places, nodes, list(measures)), scope)


class Interface:
    """Each quantity is continuous `between` two regions, or rises by `jump` into the second.

    The normal points from the first region to the second. `jump` has an entry for each quantity.
    `between` may also list several pairs. By default it is all the regions that meet.
    """

    def __init__(
        self,
        *quantities: Callable,
        between: Sequence[str] | Sequence[Sequence[str]] | None = None,
        jump: Value | Sequence[Value] = 0.0,
    ) -> None:
        self.quantities, self.between = quantities, between
        self.jumps = list(jump) if isinstance(jump, Sequence) else [jump]
        if not isinstance(jump, Sequence) and jump == 0:
            self.jumps *= len(quantities)
        if not quantities or len(self.jumps) != len(quantities):
            raise InputError(
                "An Interface needs one or more quantities, and a jump for each or for none; got "
                f"{len(quantities)} and {len(self.jumps)}."
            )
        if between is None and any(callable(each) or each for each in self.jumps):
            raise InputError("An Interface with a jump needs `between`, which gives its sign.")
        if between is not None and not (self._pairs and all(map(_is_pair, self._pairs))):
            raise InputError(f"An Interface lies between two regions; got {between!r}.")

    @property
    def _pairs(self) -> list[Any]:
        given = self.between or ()
        return [given] if any(isinstance(each, str) for each in given) else list(given)

    def term(self, name: str, scope: Scope, equation: Expression) -> Term:
        regions, meeting = scope.regions, {}
        for pair in self._pairs or regions.near_pairs():
            for region in pair:
                require_choice("region", region, regions.names)
            if found := regions.interface(*pair):
                meeting[tuple(pair)] = found
            elif self._pairs:
                raise InputError(f"The regions {pair} do not meet.")
        if not meeting:
            raise InputError("An Interface needs a problem with two or more regions that meet.")
        places, residuals = [face for found in meeting.values() for face in found], []
        numbers = map(regions.names.index, *meeting) if len(meeting) == 1 else (None, None)
        sides = [replace(scope, side=side) for side in map(Side, (-1, 1), numbers)]
        for quantity, jump in zip(self.quantities, self.jumps, strict=True):
            first, second = (_seen_from(side, quantity) for side in sides)
            _refuse_unusable(first, places, self.between, scope)
            parts = [first, second, scope.value(jump, "Its jump")]
            residuals.append(combine(lambda first, second, jump: second - first - jump, parts))
        numbered = combine(lambda *values: dict(enumerate(values, 1)), residuals)
        return make_term(name, numbered, Between(places, meeting), scope)


def _is_pair(names: Any) -> bool:
    return not isinstance(names, str) and len(names) == len(set(names)) == 2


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
    places = faces(scope.domain, at)
    _refuse_unusable(expression, places, at, scope)
    return make_term(name, expression, OnFaces(places), scope)


def _refuse_unusable(expression: Expression, places: list[Face], at: Any, scope: Scope) -> None:
    if not expression.reads:
        raise InputError(f"It is empty: it names none of the fields {scope.shown_fields}.")
    if expression.uses_normal and not all(face.has_normal for face in places):
        raise InputError(
            f"at={at!r} has no outward normal: only the boundary in space has one. "
            "Name the derivative itself, as in Condition(lambda u_t: u_t, at={'t': 0})."
        )


def _seen_from(scope: Scope, quantity: Callable) -> Expression:
    """A quantity a rounding error to one side, so that a user's `jnp.where` picks that side."""
    expression, domain = scope.scalar(quantity, "Its quantity"), scope.domain
    expression = scope.located(expression) if scope.side.region is None else expression
    reach = np.maximum(np.abs(domain.low), np.abs(domain.high)).tolist()

    def evaluate(point: Point) -> Any:
        step = scope.side.sign * 8 * epsilon()
        moved = zip(point.coords, reach, domain.normal_names, strict=True)
        coords = tuple(z + step * far * point.columns[name] for z, far, name in moved)
        return expression.evaluate(point._replace(coords=coords))

    return replace(expression, evaluate=evaluate)
