"""A loss term: residuals, and the points where they should vanish."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.expressions import Expression, combine
from jaxpinn.geometry import Face, spread
from jaxpinn.scope import Scope
from jaxpinn.taylor import Jet, total


class Points(NamedTuple):
    """A term's points. A residual is a signed sum over `sides`: two for periodicity, else one."""

    coords: Any  # (coordinates, sides, points)
    columns: dict[str, Any]  # each (sides, points)
    weight: Any  # (points,); squares sum to one, and padding has zero


class Support(Protocol):
    """Where a term holds."""

    def draw(self, rng: np.random.Generator, low: Any, high: Any, count: int) -> Points:
        """About `count` points for the part of the domain within [low, high]."""


@dataclass(frozen=True)
class Interior:
    def draw(self, rng: np.random.Generator, low: Any, high: Any, count: int) -> Points:
        return weighted(spread(rng, low, high, count)[:, None], {})


@dataclass(frozen=True)
class OnFaces:
    faces: Sequence[Face]
    names: Sequence[str]

    def draw(self, rng: np.random.Generator, low: Any, high: Any, count: int) -> Points:
        coords, normals = [], []
        for face in self.faces:
            share = 1 if len(face.fixed) == len(low) else max(count // len(self.faces), 1)
            coords.append(spread(rng, low, high, share))
            for axis, value in face.fixed.items():
                coords[-1][axis] = value
            normals.append(np.tile(face.normal or np.zeros(len(low)), (share, 1)).T)
        z, normal = np.hstack(coords), np.hstack(normals)
        columns = {f"n_{name}": normal[axis, None] for axis, name in enumerate(self.names)}
        inside = ((z >= low[:, None]) & (z <= high[:, None])).all(axis=0)  # of a time window
        return weighted(z[:, None], columns, inside)


@dataclass(frozen=True)
class OppositeSides:
    axis: int

    def draw(self, rng: np.random.Generator, low: Any, high: Any, count: int) -> Points:
        coords = np.stack([spread(rng, low, high, count if len(low) > 1 else 1)] * 2, axis=1)
        coords[self.axis] = [[low[self.axis]], [high[self.axis]]]
        return weighted(coords, {})


@dataclass(frozen=True)
class WindowStart:
    """The first instant of a time window; the training loop fills in the values to match."""

    axis: int

    def draw(self, rng: np.random.Generator, low: Any, high: Any, count: int) -> Points:
        coords = spread(rng, low, high, count if len(low) > 1 else 1)
        coords[self.axis] = low[self.axis]
        return weighted(coords[:, None], {})


@dataclass(frozen=True, eq=False)
class Measured:
    points: Points

    def draw(self, rng: np.random.Generator, low: Any, high: Any, count: int) -> Points:
        return self.points


def weighted(coords: np.ndarray, columns: dict[str, Any], emphasis: Any = 1) -> Points:
    """Points whose sum of squared, weighted residuals is a mean square; emphasis 0 masks one."""
    emphasis = np.broadcast_to(emphasis, coords.shape[-1])
    return Points(coords, columns, np.sqrt(emphasis / (emphasis.sum() or 1)))


@dataclass(frozen=True, eq=False)
class Term:
    """Named residuals on shared points; `expression` gives a tuple, in the order of `names`."""

    names: tuple[str, ...]
    expression: Expression
    support: Support

    @property
    def signs(self) -> tuple[float, ...]:
        return (-1.0, 1.0) if isinstance(self.support, OppositeSides) else (1.0,)

    def values(self, points: Points, jet: Jet, constants: Mapping[str, Any]) -> jax.Array:
        """Unweighted residuals (names, points), from the jet at the points, flattened by side."""
        coords, columns = jax.tree.map(
            lambda array: array.reshape(*array.shape[:-2], -1), (points.coords, points.columns)
        )
        values = jnp.stack(self.expression.on_points(coords, jet, columns, constants))
        if len(self.signs) == 1:
            return values
        sides = jnp.split(values, len(self.signs), axis=1)
        return total(sign * side for sign, side in zip(self.signs, sides, strict=True))

    @cached_property
    def compiled_values(self) -> Callable:
        return jax.jit(self.values)

    def with_derivatives(self, axes: Mapping[str, int]) -> "Term":
        """This term followed by its derivative along each named axis: gPINN's penalties."""
        parts = [self.expression, *(self.expression.derivative(axis) for axis in axes.values())]
        names = (*self.names, *(f"d({name})/d{along}" for along in axes for name in self.names))
        return replace(self, names=names, expression=combine(lambda *a: sum(a, ()), parts))


def make_term(name: str, expression: Expression, support: Support, scope: Scope) -> Term:
    """Trace an expression that gives a scalar or a dict, and name its residuals."""
    keys: list[str] = []

    def as_tuple(value: Any) -> tuple:
        keys[:] = value if isinstance(value, dict) else []
        return tuple(value.values()) if keys else (value,)

    flat = combine(as_tuple, [expression])
    jax.eval_shape(flat.evaluate, scope.blank_point(flat))
    return Term(tuple(f"{name}[{key}]" for key in keys) or (name,), flat, support)
