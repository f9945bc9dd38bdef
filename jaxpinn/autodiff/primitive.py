"""A function of coordinates as one operation of JAX, which has its own precision and slopes.

Callers' traces then hold neither its search for a cell, which interval arithmetic would take for a
jump, nor its weights, which a caller in float32 would round.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jaxpinn.autodiff.expressions import Expression
from jaxpinn.autodiff.taylor import total
from jaxpinn.backend.devices import precision

solution_p = Primitive("jaxpinn_solution")


@dataclass(frozen=True, eq=False, repr=False)  # it shows its address, so no digest trusts it
class Operation:
    """`evaluate` gives any expression at (coordinates, points), in the precision `dtype`."""

    evaluate: Callable[[Expression, jax.Array], jax.Array]
    expression: Expression
    dtype: str
    is_complex: bool
    slopes: dict[int, "Operation"] = field(default_factory=dict)  # those made so far, by axis

    def __call__(self, *coords: Any) -> jax.Array:
        """Its values have the caller's precision."""
        dtype = jnp.result_type(float)
        arrays = jnp.broadcast_arrays(*(jnp.asarray(z, dtype) for z in coords))
        return solution_p.bind(*arrays, operation=self)

    def derivative(self, axis: int) -> "Operation":
        if axis not in self.slopes:
            expression = self.expression.derivative(axis)
            self.slopes[axis] = replace(self, expression=expression, slopes={})
        return self.slopes[axis]

    def result_type(self, given: Any) -> Any:
        return jnp.promote_types(given, jnp.complex64) if self.is_complex else given

    def traced(self, *coords: jax.Array) -> jax.Array:
        points = jnp.stack([z.ravel().astype(self.dtype) for z in coords])
        values = self.evaluate(self.expression, points) if points.size else points[0]
        return values.reshape(coords[0].shape).astype(self.result_type(coords[0].dtype))

    @cached_property
    def compiled(self) -> Callable[..., jax.Array]:
        return jax.jit(self.traced)


@solution_p.def_impl
def _eagerly(*coords: Any, operation: Operation) -> jax.Array:
    arrays = [jnp.asarray(z) for z in coords]
    with precision("float64" if arrays[0].dtype == "float64" else operation.dtype):
        return operation.compiled(*arrays)


@solution_p.def_abstract_eval
def _abstractly(*coords: Any, operation: Operation) -> Any:
    return coords[0].update(dtype=operation.result_type(coords[0].dtype), weak_type=False)


def _lowered(context: Any, *coords: Any, operation: Operation) -> Any:
    with precision("float64" if context.avals_in[0].dtype == "float64" else operation.dtype):
        return mlir.lower_fun(operation.traced, multiple_results=False)(context, *coords)


def _tangent(coords: Sequence[Any], tangents: Sequence[Any], operation: Operation) -> tuple:
    at = partial(solution_p.bind, *coords)
    moving = [(axis, dz) for axis, dz in enumerate(tangents) if not isinstance(dz, ad.Zero)]
    value = at(operation=operation)
    terms = [
        at(operation=operation.derivative(axis)) * dz.astype(value.dtype) for axis, dz in moving
    ]
    return value, total(terms) if terms else jnp.zeros_like(value)


def _batched(coords: Sequence[Any], axes: Sequence[int | None], operation: Operation) -> tuple:
    pairs = zip(coords, axes, strict=True)
    arrays = (z[None] if axis is None else jnp.moveaxis(z, axis, 0) for z, axis in pairs)
    return solution_p.bind(*jnp.broadcast_arrays(*arrays), operation=operation), 0


mlir.register_lowering(solution_p, _lowered)
ad.primitive_jvps[solution_p] = _tangent
batching.primitive_batchers[solution_p] = _batched
