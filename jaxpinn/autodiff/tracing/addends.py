"""The sums in a traced function, for telling whether one of their terms is faint."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.extend.core import Jaxpr, JaxprEqn

from jaxpinn.autodiff.tracing.dependence import POLYNOMIAL
from jaxpinn.autodiff.tracing.jaxprs import evaluated, interpret


class _Value(NamedTuple):
    array: Any
    is_exempt: bool = False
    addends: Mapping[int, Any] = {}  # of the sums that it is made of, each once


def addends(jaxpr: Jaxpr, arguments: Sequence[Any], exempt: Sequence[bool]) -> list[Any]:
    """For each addend that reads no `exempt` argument, its size and that of what it is added to.

    Sums within a root, a divisor or another function are left out: a tiny term is a guard there.
    """
    results = interpret(jaxpr, list(map(_Value, arguments, exempt)), _Value, _apply)
    return [sizes for result in results for sizes in result.addends.values()]


def _apply(eqn: JaxprEqn, operands: list[_Value]) -> list[_Value]:
    name = eqn.primitive.name
    passed = operands if name in POLYNOMIAL | {"select_n"} else operands[: name == "div"]
    found = {key: sizes for operand in passed for key, sizes in operand.addends.items()}
    for pair in (operands, operands[::-1]) if name in ("add", "add_any", "sub") else ():
        if not pair[0].is_exempt:
            sizes = jnp.array([jnp.max(jnp.abs(operand.array)) for operand in pair], float)
            found[id(sizes)] = sizes
    is_exempt = any(operand.is_exempt for operand in operands)
    results = evaluated(eqn, *(operand.array for operand in operands))
    return [_Value(result, is_exempt, found) for result in results]
