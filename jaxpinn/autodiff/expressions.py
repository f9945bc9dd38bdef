"""Functions of one point and of the network's jet there, and their total derivatives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.taylor import Index, Jet, shift
from jaxpinn.backend.devices import Array


class Point(NamedTuple):
    """All that an expression may read. Every leaf is a scalar."""

    coords: tuple[Any, ...]
    jet: Mapping[Index, tuple[Any, ...]]  # one value for each output of the network
    columns: Mapping[str, Any]  # a normal's components, measured values
    constants: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Expression:
    """A scalar, or a pytree of scalars, at a point."""

    evaluate: Callable[[Point], Any]
    indices: frozenset[Index] = frozenset()  # the network's derivatives that it reads
    reads: frozenset[tuple[str, Index]] = frozenset()  # the same, by field and before any ansatz
    uses_normal: bool = False
    # The definitions, and the fields of an ansatz, that it differentiates, with the axes in turn.
    differentiates: frozenset[tuple[str, tuple[int, ...]]] = frozenset()
    tables: frozenset[Any] = frozenset()  # the tabulated functions that it reads

    def derivative(self, axis: int) -> "Expression":
        """The total derivative along a coordinate: a jet's tangent is the jet one order up."""

        def evaluate(point: Point) -> Any:
            def moved(z: jax.Array, jet: Jet) -> Any:
                coords = (*point.coords[:axis], z, *point.coords[axis + 1 :])
                return self.evaluate(point._replace(coords=coords, jet=jet))

            z = point.coords[axis]
            jet = {index: point.jet[index] for index in self.indices}
            tangent = {index: point.jet[shift(index, axis)] for index in self.indices}
            return jax.jvp(moved, (z, jet), (jnp.ones_like(z), tangent))[1]

        indices = self.indices | {shift(index, axis) for index in self.indices}
        reads = self.reads | {(field, shift(index, axis)) for field, index in self.reads}
        return replace(self, evaluate=evaluate, indices=indices, reads=reads)

    def derivatives(self, axes: Sequence[int], order: int) -> "Expression":
        """The vector of its derivatives of one order along each axis, in a trace of fixed size."""
        raised = [
            [{i: shift(i, a, n) for i in self.indices} for a in axes] for n in range(order + 1)
        ]

        def evaluate(point: Point) -> Any:
            def along(unit: jax.Array, *higher: Jet) -> Any:
                def moved(n: int, z: jax.Array, *jets: Jet) -> Any:
                    if not n:
                        return self.evaluate(point._replace(coords=jnp.unstack(z), jet=jets[0]))
                    return jax.jvp(partial(moved, n - 1), (z, *jets[:-1]), (unit, *jets[1:]))[1]

                return moved(order, coords, {i: point.jet[i] for i in self.indices}, *higher)

            coords = jnp.stack(point.coords)
            jets = [
                [{i: point.jet[up] for i, up in each.items()} for each in n] for n in raised[1:]
            ]
            stacks = [jax.tree.map(lambda *entries: jnp.stack(entries), *each) for each in jets]
            return jax.vmap(along)(np.eye(len(coords), dtype=coords.dtype)[list(axes)], *stacks)

        indices = {up for row in raised for each in row for up in each.values()}
        reads = {(f, shift(i, a, n)) for f, i in self.reads for a in axes for n in range(order + 1)}
        return replace(self, evaluate=evaluate, indices=frozenset(indices), reads=frozenset(reads))

    def on_points(
        self, coords: Array, jet: Jet, columns: Mapping[str, Any], constants: Mapping[str, Any]
    ) -> Any:
        """Evaluate at many points, which lie along the last axis of every array."""
        jet = {index: tuple(jet[index]) for index in self.indices}
        point = Point(tuple(coords), jet, dict(columns), constants)
        axes: Any = Point._make((0, 0, 0, None))
        return jax.vmap(self.evaluate, (axes,), -1)(point)


def combine(f: Callable[..., Any], parts: Iterable[Expression]) -> Expression:
    """The expression `f(*parts)`."""
    parts = tuple(parts)
    return Expression(
        lambda point: f(*(part.evaluate(point) for part in parts)),
        frozenset().union(*(part.indices for part in parts)),
        frozenset().union(*(part.reads for part in parts)),
        any(part.uses_normal for part in parts),
        frozenset().union(*(part.differentiates for part in parts)),
        frozenset().union(*(part.tables for part in parts)),
    )


def gather(parts: Iterable[Expression]) -> Expression:
    """The tuple of the parts."""
    return combine(lambda *values: values, parts)


def stack(parts: Iterable[Expression]) -> Expression:
    """The vector of the parts."""
    return combine(lambda *values: jnp.stack(values), parts)


def number(value: complex) -> Expression:
    return Expression(lambda point: jnp.asarray(value, jnp.result_type(kind_of(value))))


def kind_of(*values: Any) -> type:
    """`complex` if any of them is, and otherwise `float`."""
    return complex if any(map(jnp.iscomplexobj, values)) else float


def column(name: str) -> Expression:
    return Expression(lambda point: point.columns[name])
