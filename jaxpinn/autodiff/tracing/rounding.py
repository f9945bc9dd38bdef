"""Finding float32 numbers in a function that is traced in float64."""

import inspect
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn

from jaxpinn.autodiff.tracing.jaxprs import REARRANGEMENTS, dtype_of, interpret
from jaxpinn.errors import is_rounded

EXACT = {*REARRANGEMENTS, "convert_element_type", "select_n", "gather", "dynamic_slice", "copy"}
SHORT = np.float32, np.float16, np.complex64


def rounds(jaxpr: Jaxpr) -> bool:
    """Whether a result depends on a constant or a computation of less than double precision."""

    def apply(eqn: JaxprEqn, operands: list[bool]) -> list[bool]:
        computes = eqn.primitive.name not in EXACT
        return [any(operands) or (computes and dtype_of(var) in SHORT) for var in eqn.outvars]

    return any(interpret(jaxpr, [False] * len(jaxpr.invars), is_rounded, apply))


def single_precision_arrays(function: Callable, depth: int = 3) -> Iterator[str]:
    """The variables that a function or its helpers read, and that hold arrays of 32 bits."""
    function = inspect.unwrap(function)
    if not inspect.isfunction(function) or not depth:
        return
    captured = inspect.getclosurevars(function)
    defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    for name, value in {**captured.globals, **captured.nonlocals, **defaults}.items():
        arrays = [a for a in jax.tree.leaves([value]) if isinstance(a, jax.Array | np.ndarray)]
        if any(array.dtype in (np.float32, np.int32) for array in arrays):
            yield name
        elif callable(value):
            yield from single_precision_arrays(value, depth - 1)
