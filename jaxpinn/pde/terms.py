"""A loss term: residuals, and the points where they should vanish."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp

from jaxpinn.autodiff.expressions import Expression, combine
from jaxpinn.autodiff.taylor import Jet
from jaxpinn.backend.devices import compile_locally
from jaxpinn.errors import InputError
from jaxpinn.pde.fields import PARTS
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.supports import Points, Support


@dataclass(frozen=True, eq=False)
class Term:
    """Named residuals on shared points; `expression` gives a tuple, in the order of `names`."""

    names: tuple[str, ...]
    expression: Expression
    support: Support

    def values(self, points: Points, jet: Jet, constants: Mapping[str, Any]) -> jax.Array:
        """Unweighted residuals (names, points), from the jet at the points, flattened by side."""
        evaluate = partial(self.expression.on_points, jet=jet, constants=constants)
        return self.signed_sums(points, evaluate)

    def signed_sums(self, points: Points, evaluate: Callable[..., tuple]) -> jax.Array:
        """The same from any function of `coords` and `columns`, flattened by side."""
        coords, columns = jax.tree.map(
            lambda array: array.reshape(*array.shape[:-2], -1), (points.coords, points.columns)
        )
        values = jnp.stack(evaluate(coords=coords, columns=columns))
        if len(signs := self.support.signs) == 1:
            return values
        return jnp.asarray(signs, values.dtype) @ values.reshape(len(values), len(signs), -1)

    @cached_property
    def compiled_values(self) -> Callable:
        return compile_locally(self.values)

    def apart(self) -> list["Term"]:
        """A term for each residual, as the two parts of a complex integral need."""
        return [
            Term((name,), combine(itemgetter(slice(n, n + 1)), [self.expression]), self.support)
            for n, name in enumerate(self.names)
        ]

    def with_derivatives(self, axes: Mapping[str, int]) -> "Term":
        """This term followed by its derivative along each named axis: gPINN's penalties."""
        parts = [self.expression, *(self.expression.derivative(axis) for axis in axes.values())]
        names = (*self.names, *(f"d({name})/d{along}" for along in axes for name in self.names))
        return replace(self, names=names, expression=combine(lambda *a: sum(a, ()), parts))


def make_term(name: str, expression: Expression, support: Support, scope: Scope) -> Term:
    """Trace an expression that gives a scalar or a dict, and name its residuals.

    A complex residual becomes two real ones.
    """
    names: list[str] = []
    parts = {part for pair in scope.fields.complex.values() for part in pair}

    def as_tuple(value: Any) -> tuple:
        keyed = value.items() if isinstance(value, dict) else ()
        named, real = {f"{name}[{key}]": each for key, each in keyed} or {name: value}, {}
        for label, residual in named.items():
            if not jnp.iscomplexobj(residual):
                real[label] = residual
            elif any(field in parts for field, _ in expression.reads):
                real |= {f"{label}.{suffix}": part(residual) for suffix, part in PARTS.items()}
            else:
                raise InputError(
                    f"The residual {label!r} is complex, but its fields are real. Declare one "
                    "as in fields={'u': complex}, or take the real part."
                )
        names[:] = real
        return tuple(real.values())

    flat = combine(as_tuple, [expression])
    scope.shape_of(flat)
    return Term(tuple(names), flat, support)
