"""Carrying one sum of the highest derivatives through the network, in place of each of them.

The chain rule is linear in a derivative from which no higher one is made. If the residual is linear
in several such, as in u_t − ν u_xx or a Laplacian, their weighted sum costs what one of them would.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn

from jaxpinn.autodiff.expressions import Expression, Point
from jaxpinn.autodiff.taylor import SUM, Index, closure, shift
from jaxpinn.autodiff.tracing.jaxprs import REARRANGEMENTS, interpret
from jaxpinn.backend.devices import Array
from jaxpinn.models.model import Frame, Model

LINEAR = {*REARRANGEMENTS, "add", "add_any", "sub", "neg", "reduce_sum", "copy"}


class Dependence(NamedTuple):
    """Of a traced value on the jet."""

    anyhow: frozenset[Index] = frozenset()
    nonlinearly: frozenset[Index] = frozenset()  # or with a factor that depends on the jet


def residuals(
    expression: Expression,
    model: Model,
    params: Array,
    frame: Frame,
    coords: jax.Array,
    columns: Mapping[str, Any],
    constants: Mapping[str, Any],
) -> tuple[jax.Array, ...]:
    """An expression's tuple of values at `coords` (coordinates, points)."""
    indices = closure(expression.indices)
    summed: list[Index] = []
    if model.carries_jets and model.outputs == 1 and not model.unknowns:
        zero = jnp.zeros((), coords.dtype)
        jet = dict.fromkeys(expression.indices, (zero,))
        point = Point((zero,) * len(coords), jet, dict.fromkeys(columns, zero), constants)
        summed = summable(expression, point)
    if len(summed) < 2:
        jet = model.jets(params, frame, coords, indices)
        return expression.on_points(coords, jet, columns, constants)

    zeros = dict.fromkeys(indices, jnp.zeros_like(coords[:1]))
    factors = jax.grad(lambda jet: expression.on_points(coords, jet, columns, constants)[0].sum())
    slopes = factors(zeros)
    jet = model.jets(params, frame, coords, indices, {index: slopes[index] for index in summed})
    return (expression.on_points(coords, zeros | jet, columns, constants)[0] + jet[SUM][0],)


def summable(expression: Expression, point: Point) -> list[Index]:
    """The highest derivatives that enter a lone residual linearly, with known factors."""
    traced = jax.make_jaxpr(lambda jet, rest: expression.evaluate(rest._replace(jet=jet)))
    jaxpr = traced(point.jet, point._replace(jet={}))
    inputs = [Dependence(frozenset({index})) for index in sorted(point.jet)]
    inputs += [Dependence()] * (len(jaxpr.invars) - len(inputs))
    result, *others = interpret(jaxpr, inputs, lambda _: Dependence(), _dependence)
    indices = closure(expression.indices)
    highest = [i for i in indices if all(shift(i, a) not in indices for a in range(len(i)))]
    return [] if others else [i for i in highest if any(i) and i not in result.nonlinearly]


def _dependence(eqn: JaxprEqn, operands: list[Dependence]) -> list[Dependence]:
    """Of an operation's results. Whatever is not known to be linear counts as nonlinear."""
    name, varying = eqn.primitive.name, [bool(operand.anyhow) for operand in operands]
    anyhow, nonlinearly = (frozenset().union(*(o[k] for o in operands)) for k in range(2))
    linear = (
        name in LINEAR
        or (name == "mul" and not all(varying))
        or (name == "div" and not varying[1])
        or (name == "convert_element_type" and eqn.params["new_dtype"].kind == "f")
    )
    return [Dependence(anyhow, nonlinearly if linear else anyhow)] * len(eqn.outvars)
