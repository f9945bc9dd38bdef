"""Digests of what a traced function computes, which ignore how its source was written.

Each value is named by its operation and the names of its operands, so comments, variables, helper
functions, unused lines and the order of independent ones leave no mark.
"""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from jaxpinn.autodiff.tracing.jaxprs import constants, interpret, is_key

COMMUTATIVE = {"add", "mul", "max", "min", "and", "or", "eq", "ne"}
INCIDENTAL = {"name", "precision", "accuracy", "weak_type", "sharding", "out_sharding", "unroll"}


class OpaqueError(Exception):
    """The function calls back into Python, so its trace does not say what it computes."""


def digest(*parts: Any) -> str:
    """Of text, numbers and containers of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def of_array(array: Any) -> str:
    """Of the values alone: 2 is 2.0."""
    array = jax.random.key_data(array) if is_key(array) else array
    values = np.asarray(array, complex if np.iscomplexobj(array) else float, order="C")
    return digest(values.shape, hashlib.sha256(values.tobytes()).hexdigest())


def of_results(jaxpr: Jaxpr, arguments: Sequence[Any]) -> list[str]:
    """One for each result, given a name for each argument."""
    return interpret(jaxpr, [digest("argument", name) for name in arguments], of_array, _of_eqn)


def of_numbers(jaxpr: Jaxpr) -> Iterator[str]:
    """One for each of the user's own constants, which no upgrade of JAX changes.

    JAX's functions bring theirs: inside their calls, or as small, round numbers where inlined.
    """
    for value in constants(jaxpr):
        if value.ndim or (np.isfinite(value) and value not in np.arange(-4, 4.5, 0.5)):
            yield of_array(value)
    for inner in (inner for eqn in jaxpr.eqns for inner in jaxprs_in_params(eqn.params)):
        if not Path(inner.debug_info.func_filename or "").is_relative_to(jax.__path__[0]):
            yield from of_numbers(inner)


def _of_eqn(eqn: JaxprEqn, operands: list[str]) -> list[str]:
    name = eqn.primitive.name
    if name == "copy" or (name == "convert_element_type" and eqn.params["new_dtype"] == "float64"):
        return operands
    if "callback" in name:
        raise OpaqueError
    params = [
        (key, _plain(value))
        for key, value in sorted(eqn.params.items())
        if key not in INCIDENTAL and value is not None
    ]
    operation = digest(name, params, sorted(operands) if name in COMMUTATIVE else operands)
    return [digest(operation, number) for number in range(len(eqn.outvars))]


def _plain(param: Any) -> Any:
    if isinstance(param, Jaxpr):
        return of_results(param, range(len(param.invars)))
    if isinstance(param, tuple | list):
        return [_plain(item) for item in param]
    if " at 0x" in (text := str(param)):  # an object that shows only its address
        raise OpaqueError
    return text
