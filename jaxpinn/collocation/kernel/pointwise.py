"""Run a function of one point on a block of points, with elementwise operations alone.

The function is traced, which also settles every `jax.jvp` in it, and its jaxpr is replayed. Each
array in the jaxpr becomes a NumPy array of objects, and each object is a vector over the block.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn

from jaxpinn.autodiff.tracing.jaxprs import REARRANGEMENTS, evaluated, interpret, shape_of
from jaxpinn.collocation.kernel.rewrites import NATIVE, REWRITES

Spread = Callable[[Any], jax.Array]  # a scalar or a vector -> a vector over the block's points


def on_block(f: Callable, spread: Spread, *arguments: Any) -> Any:
    """`f(*arguments)`, where each leaf of the arguments stands for a scalar."""
    scalars = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((), leaf.dtype), arguments)
    traced, shapes = jax.make_jaxpr(f, return_shape=True)(*scalars)
    operands = [_boxed([spread(leaf)], ()) for leaf in jax.tree.leaves(arguments)]
    results = _replay(traced, operands, spread)
    return jax.tree.unflatten(jax.tree.structure(shapes), [result.item() for result in results])


def _replay(jaxpr: Jaxpr, operands: Sequence[np.ndarray], spread: Spread) -> list[np.ndarray]:
    def known(value: np.ndarray) -> np.ndarray:
        return _boxed([spread(x) for x in value.flat], value.shape)

    def apply(eqn: JaxprEqn, inputs: list[np.ndarray]) -> list[np.ndarray]:
        if (name := eqn.primitive.name) in REARRANGEMENTS:
            results = _rearranged(eqn, inputs)
        elif name == "iota":
            results = [known(_evaluated(eqn)[0])]
        elif name == "reduce_sum":
            results = [np.add.reduce(inputs[0], eqn.params["axes"], keepdims=True)]
        else:
            results = [_elementwise(eqn, inputs, spread)]
        shapes = [shape_of(var) for var in eqn.outvars]
        return [result.reshape(shape) for result, shape in zip(results, shapes, strict=True)]

    return interpret(jaxpr, operands, known, apply)


def _elementwise(eqn: JaxprEqn, inputs: Sequence[np.ndarray], spread: Spread) -> np.ndarray:
    name, operands = eqn.primitive.name, np.broadcast(*inputs)
    if name not in NATIVE and name not in REWRITES:
        raise NotImplementedError(f"The kernel has no rule for the primitive {name}.")
    rule = partial(REWRITES.get(name, eqn.primitive.bind), **eqn.params)
    return _boxed([spread(rule(*elements)) for elements in operands], operands.shape)


def _rearranged(eqn: JaxprEqn, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Apply the primitive to the elements' positions, and move the elements to match."""
    elements = np.concatenate(inputs, axis=None)
    starts = np.cumsum([0, *(array.size for array in inputs)], dtype=np.int32)
    positions = [
        np.arange(start, start + array.size, dtype=np.int32).reshape(array.shape)
        for start, array in zip(starts, inputs, strict=False)
    ]
    return [elements[moved.ravel()] for moved in _evaluated(eqn, *positions)]


def _evaluated(eqn: JaxprEqn, *operands: np.ndarray) -> list[np.ndarray]:
    with jax.ensure_compile_time_eval():
        return [np.asarray(result) for result in evaluated(eqn, *operands)]


def _boxed(elements: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(elements, object).reshape(shape)
