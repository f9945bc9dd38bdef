"""A loss term: residuals, and the points where they should vanish."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxpinn.autodiff.expressions import Expression, combine
from jaxpinn.autodiff.taylor import Jet
from jaxpinn.backend.devices import QUICK, compiler_options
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
        return self.signed_sums(
            points, partial(self.expression.on_points, jet=jet, constants=constants)
        )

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
        return jax.jit(self.values, compiler_options=compiler_options(QUICK))

    def with_derivatives(self, axes: Mapping[str, int]) -> "Term":
        """This term followed by its derivative along each named axis: gPINN's penalties."""
        parts = [self.expression, *(self.expression.derivative(axis) for axis in axes.values())]
        names = (*self.names, *(f"d({name})/d{along}" for along in axes for name in self.names))
        return replace(self, names=names, expression=combine(lambda *a: sum(a, ()), parts))


def make_term(name: str, expression: Expression, support: Support, scope: Scope) -> Term:
    """Trace an expression that gives a scalar or a dict, and name its residuals."""
    keys: list[str] = []

    def as_tuple(value: Any) -> tuple:
        keys[:] = value if isinstance(value, dict) else []
        return tuple(value.values()) if keys else (value,)

    flat = combine(as_tuple, [expression])
    jax.eval_shape(flat.evaluate, scope.blank_point(flat, ["measure"]))
    return Term(tuple(f"{name}[{key}]" for key in keys) or (name,), flat, support)
