"""The divisors of a traced function, which may be kept away from zero."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from jaxpinn.autodiff.tracing.jaxprs import evaluated, interpret

type Value = tuple[Any, bool]  # with whether it varies


def with_floors(
    function: Callable[..., jax.Array], floors: jax.Array | None, varying: jax.Array, *others: Any
) -> tuple[jax.Array, list[jax.Array]]:
    """Its result, and each divisor that reads the first argument and has a value for each point.

    A divisor on the zero side of its floor is replaced by that. A floor of zero changes nothing.
    """
    found: list[jax.Array] = []

    def apply(eqn: JaxprEqn, operands: list[Value]) -> list[Value]:
        name, values = eqn.primitive.name, [value for value, _ in operands]
        divides = name == "div" or (name == "integer_pow" and eqn.params["y"] < 0)
        divisor: Any = values[-1] if divides and operands[-1][1] else 0
        if jnp.isrealobj(divisor) and jnp.shape(divisor) == varying.shape[-1:]:
            floor = 0 if floors is None else floors[len(found)]
            values[-1] = jnp.where(floor * divisor < floor**2, floor, divisor)
            found.append(divisor)
        return [(each, any(varies for _, varies in operands)) for each in evaluated(eqn, *values)]

    inputs = [(varying, True), *((leaf, False) for leaf in jax.tree.leaves(others))]
    jaxpr = jax.make_jaxpr(function)(varying, *others)
    ((result, _),) = interpret(jaxpr, inputs, lambda value: (value, False), apply)
    return result, found
