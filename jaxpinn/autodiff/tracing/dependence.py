"""Which arguments of a traced function each result reads, and how smoothly."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, JaxprEqn

from jaxpinn.autodiff.expressions import Expression, Point
from jaxpinn.autodiff.tracing.jaxprs import REARRANGEMENTS, dtype_of, interpret

POLYNOMIAL = {
    *REARRANGEMENTS,
    *("add", "add_any", "sub", "neg", "mul", "square", "reduce_sum", "dot_general"),
    *("convert_element_type", "copy", "stop_gradient", "complex", "real", "imag", "conj"),
}
HIGHEST_POWER = 8  # beyond it, a power is as steep as an exponential
STEPS = {"sign", "floor", "ceil", "round", "rem"}  # beside all that gives truth values or integers


class Reads(NamedTuple):
    """Labels of arguments. Each set holds the next."""

    anyhow: frozenset[Hashable] = frozenset()
    steeply: frozenset[Hashable] = frozenset()  # through more than a polynomial
    abruptly: frozenset[Hashable] = frozenset()  # through a comparison, a rounding or a look-up


class Trace(NamedTuple):
    """An expression as a function of each number of a point."""

    jaxpr: Jaxpr
    places: Point  # of each number, among the jaxpr's arguments

    @classmethod
    def of(cls, expression: Expression, point: Point) -> Self:
        jaxpr = jax.make_jaxpr(expression.evaluate)(point)
        return cls(jaxpr, jax.tree.unflatten(jax.tree.structure(point), range(len(jaxpr.invars))))

    def reads(self, held: Collection[int] = ()) -> Reads:
        """The places of the numbers that any result reads, other than those that are `held`."""
        labels = [None if place in held else place for place in range(len(self.jaxpr.invars))]
        return together(reads(self.jaxpr, labels))


def reads(jaxpr: Jaxpr, labels: Sequence[Hashable | None]) -> list[Reads]:
    """For each result, given a label for each argument, or None for one that is held fixed."""
    arguments = [Reads(frozenset({label} - {None})) for label in labels]
    return interpret(jaxpr, arguments, lambda _: Reads(), _apply)


def together(parts: Sequence[Reads]) -> Reads:
    return Reads(*(frozenset().union(*sets) for sets in zip(*parts, strict=True)))


def _apply(eqn: JaxprEqn, operands: list[Reads]) -> list[Reads]:
    name, (anyhow, steeply, abruptly) = eqn.primitive.name, together(operands)
    is_polynomial = (
        name in POLYNOMIAL
        or (name == "div" and not operands[1].anyhow)
        or (name == "integer_pow" and 0 <= eqn.params["y"] <= HIGHEST_POWER)
    )
    is_discrete = not all(jnp.issubdtype(dtype_of(var), jnp.inexact) for var in eqn.outvars)
    if is_discrete or name in STEPS | {"cond", "while"}:
        steeply = abruptly = anyhow
    elif name == "spline":
        pairs = zip(operands, eqn.params["spline"].degrees, strict=True)
        steeply, abruptly = anyhow, abruptly.union(*(z.anyhow for z, degree in pairs if not degree))
    elif name != "select_n" and not is_polynomial:
        steeply = anyhow
    return [Reads(anyhow, steeply, abruptly)] * len(eqn.outvars)
