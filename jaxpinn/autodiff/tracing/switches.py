"""Where a traced function of one varying argument changes from one formula to another."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn

from jaxpinn.autodiff.tracing.dependence import STEPS
from jaxpinn.autodiff.tracing.jaxprs import dtype_of, evaluated, interpret
from jaxpinn.backend.devices import compile_locally

SAMPLES, MOST_IN_ONE = 2**12, 6  # intervals, and the switches that are sought in each
BISECTIONS = 56

type Value = tuple[Any, bool] | None  # with whether it varies; None if it reads something else


def switches(
    jaxpr: Jaxpr, known: Sequence[Any], varying: int, low: float, high: float
) -> np.ndarray:
    """Those of its choices that read one argument alone. `known` has None for one that is not."""

    def choices(z: jax.Array) -> jax.Array:
        found: list[jax.Array] = []
        inputs = [None if each is None else (each, False) for each in known]
        inputs[varying] = z, True
        interpret(jaxpr, inputs, lambda value: (value, False), _recorder(found))
        return jnp.array([jnp.sum(each) for each in found], z.dtype)

    ends = np.linspace(low, high, SAMPLES + 1)
    traced = compile_locally(jax.vmap(choices)).trace(ends[1:])
    if not traced.out_info.size:
        return np.zeros(0)
    compiled, left, found = traced.lower().compile(), ends[:-1], []

    def differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (np.asarray(compiled(first)) != np.asarray(compiled(second))).any(axis=1)

    for _ in range(MOST_IN_ONE):
        if not (holds := differ(left, ends[1:])).any():
            break
        before, after = left, ends[1:]
        for _ in range(BISECTIONS):
            is_past = differ(left, middle := (before + after) / 2)
            before, after = np.where(is_past, before, middle), np.where(is_past, middle, after)
        found.append(after[holds])
        left = after
    return np.sort(np.concat([np.zeros(0), *found]))


def _recorder(found: list[jax.Array]) -> Callable[[JaxprEqn, list[Value]], list[Value]]:
    def apply(eqn: JaxprEqn, operands: list[Value]) -> list[Value]:
        given = [each for each in operands if each is not None]
        if len(given) < len(operands):
            return [None] * len(eqn.outvars)
        values, varies = [value for value, _ in given], any(flag for _, flag in given)
        results = evaluated(eqn, *values)
        if varies:
            found.extend(_choices(eqn, values, results))
        return [(result, varies) for result in results]

    return apply


def _choices(eqn: JaxprEqn, operands: list[Any], results: list[Any]) -> list[Any]:
    name = eqn.primitive.name
    if name == "rem":
        return [jnp.trunc(operands[0] / operands[1])]
    if name in ("abs", "max", "min") and not jnp.iscomplexobj(operands[0]):
        return [operands[0] > (0 if name == "abs" else operands[1])]
    pairs = zip(results, eqn.outvars, strict=True)
    return [r for r, var in pairs if name in STEPS or dtype_of(var).kind in "biu"]
