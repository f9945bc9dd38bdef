"""Walking a jaxpr with values of any kind in place of its arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint"}
REARRANGEMENTS = {
    *("broadcast_in_dim", "concatenate", "pad", "reshape", "rev", "slice"),
    *("split", "squeeze", "stack", "transpose", "unstack"),
}


def interpret[Value](
    jaxpr: Jaxpr,
    inputs: Sequence[Value],
    constant: Callable[[np.ndarray], Value],
    apply: Callable[[JaxprEqn, list[Value]], Sequence[Value]],
) -> list[Value]:
    """A jaxpr's results, given what a constant and each operation make. Calls are entered."""

    def read(var: Any) -> Value:
        if isinstance(var, Literal):
            return constant(np.asarray(var.val, dtype_of(var)))
        return values[var]

    values = dict(zip(jaxpr.invars, inputs, strict=True))
    for var, value in zip(jaxpr.constvars, jaxpr.consts, strict=True):
        values[var] = constant(value if is_key(value) else np.asarray(value))
    for eqn in jaxpr.eqns:
        operands = [read(var) for var in eqn.invars]
        if eqn.primitive.name in CALLS:
            called = eqn.params.get("jaxpr") or eqn.params["call_jaxpr"]
            results: Sequence[Value] = interpret(called, operands, constant, apply)
        else:
            results = apply(eqn, operands)
        values.update(zip(eqn.outvars, results, strict=True))
    return [read(var) for var in jaxpr.outvars]


def nested(jaxpr: Jaxpr) -> Iterator[Jaxpr]:
    """A jaxpr, and those of its calls, branches and loops."""
    yield jaxpr
    for eqn in jaxpr.eqns:
        for inner in jaxprs_in_params(eqn.params):
            yield from nested(inner)


def constants(jaxpr: Jaxpr) -> Iterator[np.ndarray]:
    """Every number and array that is written into a jaxpr, outside of those nested in it."""
    yield from (np.asarray(value) for value in jaxpr.consts if not is_key(value))
    for var in (*(var for eqn in jaxpr.eqns for var in eqn.invars), *jaxpr.outvars):
        if isinstance(var, Literal):
            yield np.asarray(var.val, dtype_of(var))


def is_key(value: Any) -> bool:
    """Whether it is a key for random numbers, which NumPy cannot hold."""
    return isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def dtype_of(var: Any) -> np.dtype:
    return var.aval.dtype


def shape_of(var: Any) -> tuple[int, ...]:
    return var.aval.shape


def evaluated(eqn: JaxprEqn, *operands: Any) -> list[Any]:
    """The results of one operation."""
    results = eqn.primitive.bind(*operands, **eqn.primitive.get_bind_params(eqn.params))
    return list(results) if eqn.primitive.multiple_results else [results]
