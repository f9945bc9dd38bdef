"""Boxes, balls, polygons and all of space."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from types import ModuleType
from typing import Any

import numpy as np

from jaxpinn.errors import InputError, finite_number
from jaxpinn.geometry.domain import (
    DEVIATIONS,
    TIME,
    Combination,
    Domain,
    Named,
    Patch,
    Ranged,
    part_name,
)
from jaxpinn.geometry.vectors import Vectors, declared, joined, listing

MOST_VERTICES = 2000
EXACT_SPHERE = 16  # dimensions


class Box(Domain):
    """A product of intervals, `Box(x=(-1, 1), t=(0, 1))`. The coordinate `t` is time.

    A list of intervals makes a vector, as in `Box(x=[(-1, 1)] * 100)`.
    """

    is_box = True

    def __init__(self, **bounds: Any) -> None:
        if not bounds:
            raise InputError("A Box needs at least one coordinate, as in Box(x=(0, 1)).")
        spans, vectors = _declared(bounds, 1)
        super().__init__({_name(k): interval(k, span) for k, span in spans.items()}, (), vectors)

    def __repr__(self) -> str:
        return f"Box({listing(joined(self.bounds, self.vectors))})"

    def __mul__(self, other: Domain) -> Domain:
        product = super().__mul__(other)
        is_plain = product.is_box and type(other) is Box
        return Box(**joined(product.bounds, product.vectors)) if is_plain else product

    def level(self, point: Mapping[str, Any], xp: ModuleType) -> Any:
        spans = [(point[name], *self.bounds[name]) for name in self.space_names]
        return reduce(xp.maximum, (xp.maximum(a - z, z - b) for z, a, b in spans), -math.inf)

    def surface(self) -> list[Patch]:
        low, high = self.low[list(self.space)], self.high[list(self.space)]

        def side(axis: int, end: int, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            coords = low[:, None] + (high - low)[:, None] * np.insert(unit, axis, end, axis=0)
            return coords, np.insert(0 * unit, axis, 2 * end - 1, axis=0)

        return [
            Patch(self, len(low) - 1, np.delete(high - low, axis).prod(), partial(side, axis, end))
            for axis in range(len(low))
            for end in (0, 1)
        ]

    def describe(self) -> list[Any]:
        return ["Box", joined({k: list(span) for k, span in self.bounds.items()}, self.vectors)]


class Normal(Box):
    """All of space, weighted by a normal distribution: `Normal(2.0, x=0)` or `x=[0] * 100`.

    The first argument is the standard deviation of each coordinate, and the others are the means.
    The equation is solved, and the error is measured, where the distribution has its points. Two
    deviations are those at the first and the last time, between which the variance is linear.
    """

    is_box = False

    def __init__(self, deviation: float | tuple[float, float], **centre: Any) -> None:
        given: Any = deviation if np.shape(deviation) == (2,) else [deviation] * 2
        first, last = (finite_number("A Normal's deviation", each) for each in given)
        if min(first, last) < 0 or not (first or last) or not centre:
            raise InputError(
                "A Normal needs a positive deviation and a mean, as in Normal(1, x=0)."
            )
        self.deviation = first if first == last else (first, last)
        self.centre, vectors = _centre("Normal", centre)
        Domain.__init__(self, _around(self.centre, DEVIATIONS * max(first, last)), (), vectors)
        self.unbounded = dict.fromkeys(self.names, (first, last))

    def __repr__(self) -> str:
        return f"Normal({self.deviation}, {listing(joined(self.centre, self.vectors))})"

    def surface(self) -> list[Patch]:
        return []

    def describe(self) -> list[Any]:
        return ["Normal", self.deviation, joined(self.centre, self.vectors)]


class Ball(Domain):
    """A disk or a ball about a centre, `Ball(0.5, x=0, y=0)`, in two or more dimensions.

    A list makes a vector, as in `Ball(1, x=[0] * 100)`.
    """

    def __init__(self, radius: float, **centre: Any) -> None:
        self.radius = finite_number("A Ball's radius", radius)
        self.centre, self.vectors = _centre("Ball", centre)
        if self.radius <= 0 or len(self.centre) < 2:
            raise InputError(
                "A Ball needs a positive radius and a centre of two or more coordinates, as in "
                f"Ball(0.5, x=0, y=0); got {self}."
            )
        super().__init__(_around(self.centre, self.radius), (), self.vectors)

    def __repr__(self) -> str:
        return f"Ball({self.radius}, {listing(joined(self.centre, self.vectors))})"

    def level(self, point: Mapping[str, Any], xp: ModuleType) -> Any:
        return xp.sqrt(sum((point[name] - z) ** 2 for name, z in self.centre.items())) - self.radius

    def surface(self) -> list[Patch]:
        count = len(self.centre)
        return [Patch(self, count - 1, self._volume() * count / self.radius, self._on_sphere)]

    def cover(self) -> list[Patch]:
        def solid(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            coords, normals = self._on_sphere(unit[1:])
            return coords - self.radius * (1 - unit[0] ** (1 / len(unit))) * normals, 0 * normals

        return [Patch(self, len(self.centre), self._volume(), solid)]

    def describe(self) -> list[Any]:
        return ["Ball", self.radius, joined(self.centre, self.vectors)]

    def _volume(self) -> float:
        half = len(self.centre) / 2
        return float(np.exp(half * math.log(math.pi * self.radius**2) - math.lgamma(half + 1)))

    def _on_sphere(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A circle, lifted one dimension at a time; each new height has a beta distribution."""
        lifts = unit[1:]
        heights = np.reshape([_heights(n, row) for n, row in enumerate(lifts, 2)], lifts.shape)
        normals = np.vstack([np.cos(2 * np.pi * unit[0]), np.sin(2 * np.pi * unit[0]), heights])
        shrunk = np.cumprod(np.sqrt(1 - heights[::-1] ** 2), axis=0)[::-1]  # by each later lift
        normals[:-1] *= np.vstack([shrunk[:1], shrunk]) if len(heights) else 1
        return np.array(list(self.centre.values()))[:, None] + self.radius * normals, normals


class Polygon(Domain):
    """The inside of a closed line through vertices, `Polygon(x=[0, 1, 0], y=[0, 0, 1])`.

    `edges` has a name, or None, for the edge from each vertex to the next. Names may repeat.
    """

    def __init__(self, *, edges: Sequence[str | None] | None = None, **vertices: Any) -> None:
        shapes = {np.shape(values) for values in vertices.values()}
        if len(vertices) != 2 or len(shapes) != 1 or len(shapes.pop()) != 1:
            raise InputError(
                "A Polygon needs two lists of one length, as in Polygon(x=[0, 1, 0], y=[0, 0, 1])."
            )
        corners = np.array(
            [[finite_number(f"A vertex's {k}", z) for z in row] for k, row in vertices.items()]
        )
        is_distinct = (corners != np.roll(corners, -1, axis=1)).any(axis=0)
        self.corners = corners[:, is_distinct]
        self.edges = np.roll(self.corners, -1, axis=1) - self.corners
        if not 3 <= (count := self.corners.shape[1]) <= MOST_VERTICES:
            raise InputError(
                f"A Polygon needs 3 to {MOST_VERTICES} distinct vertices; got {count}."
            )
        spans = zip(vertices, corners.min(axis=1), corners.max(axis=1), strict=True)
        super().__init__({_in_space(name): interval(name, span) for name, *span in spans})
        self._refuse_crossings()
        self.labels = [None] * count if edges is None else _edge_names(edges, is_distinct)

    def __repr__(self) -> str:
        return f"Polygon({self.corners.shape[1]} vertices in {', '.join(self.names)})"

    def level(self, point: Mapping[str, Any], xp: ModuleType) -> Any:
        (x, y), (dx, dy), distance = self._offsets(point), self.edges, self._distance(point, xp)
        crossed = ((y >= 0) != xp.roll(y >= 0, -1, axis=-1)) & ((x * dy < y * dx) == (dy > 0))
        return xp.where(crossed.sum(axis=-1) % 2 == 1, -distance, distance)

    def surface(self) -> list[Patch]:
        runs = itertools.groupby(range(len(self.labels)), self.labels.__getitem__)
        return [self._patch(list(run), label) for label, run in runs]

    def describe(self) -> list[Any]:
        named = {"edges": self.labels} if any(self.labels) else {}
        return ["Polygon", dict(zip(self.names, self.corners.tolist(), strict=True)) | named]

    def _patch(self, run: list[int], label: str | None) -> Patch:
        """Of some edges in a row."""
        corners, edges = self.corners[:, run], self.edges[:, run]
        lengths = np.hypot(*edges)
        starts = (np.cumsum(lengths) - lengths) / lengths.sum()

        def along(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            edge = np.searchsorted(starts, unit[0], "right") - 1
            dx, dy = tangent = edges[:, edge] / lengths[edge]
            travelled = (unit[0] - starts[edge]) * lengths.sum()
            return corners[:, edge] + travelled * tangent, np.stack([dy, -dx])

        labels, distance = (label,) if label else (), partial(self._distance, xp=np, run=run)
        return Patch(self, 1, lengths.sum(), along, starts[1:], labels, distance)

    def _offsets(self, point: Mapping[str, Any], run: Any = slice(None)) -> list[Any]:
        """From the start of each edge."""
        pairs = zip(self.names, self.corners[:, run], strict=True)
        return [point[name][..., None] - z for name, z in pairs]

    def _distance(self, point: Mapping[str, Any], xp: ModuleType, run: Any = slice(None)) -> Any:
        (x, y), (dx, dy) = self._offsets(point, run), self.edges[:, run]
        along = xp.clip((x * dx + y * dy) / (dx**2 + dy**2), 0, 1)
        return xp.sqrt(xp.min((x - along * dx) ** 2 + (y - along * dy) ** 2, axis=-1))

    def _refuse_crossings(self) -> None:
        x, y = self.corners[:, None] - self.corners[..., None]  # from each edge's start
        side = self.edges[0, :, None] * y - self.edges[1, :, None] * x
        straddles = side * np.roll(side, -1, axis=1) < -((1e-12 * self.size**2) ** 2)
        for first, second in np.argwhere(straddles & straddles.T)[:1]:
            raise InputError(
                f"The Polygon's edges {first + 1} and {second + 1} cross. List its vertices in "
                "order around it."
            )


def _heights(dimensions: int, shares: np.ndarray) -> np.ndarray:
    """Quantiles of the height on a sphere. In many dimensions, a table spares most of the work."""
    from scipy.special import betaincinv, ndtr, ndtri

    if dimensions > EXACT_SPHERE and len(shares) > 4 * len(scores := np.linspace(-6, 6, 64)):
        return np.interp(ndtri(shares), scores, _heights(dimensions, ndtr(scores)))
    return 2 * betaincinv(dimensions / 2, dimensions / 2, shares) - 1


def rebuild(description: Sequence[Any]) -> Domain:
    """The domain that `describe` gave this for."""
    kind, *given = description
    if shape := {each.__name__: each for each in (Box, Ball, Normal, Polygon)}.get(kind):
        return shape(*given[:-1], **given[-1])
    parts = [rebuild(part) if isinstance(part, list) else part for part in given]
    return {"Combination": Combination, "Named": Named, "Ranged": Ranged}[kind](*parts)


def interval(name: str, span: Any) -> tuple[float, float]:
    try:
        low, high = span
    except (TypeError, ValueError):
        raise InputError(f"The bounds of {name} must be (low, high); got {span!r}.") from None
    low, high = (finite_number(f"A bound of {name}", bound) for bound in (low, high))
    if not low < high:
        raise InputError(f"The bounds of {name} must have low < high; got ({low}, {high}).")
    return low, high


def _edge_names(given: Any, is_distinct: np.ndarray) -> list[str | None]:
    """An edge of no length, from a vertex that is repeated, may have a name or lack one."""
    names = list(given) if np.ndim(given) == 1 else []
    if len(names) == len(is_distinct):
        names = list(itertools.compress(names, is_distinct))
    if len(names) != is_distinct.sum():
        raise InputError(
            f"The Polygon has {is_distinct.sum()} edges, so edges= must list as many names, from "
            f"the one that leaves the first vertex; got {given!r}."
        )
    return [None if name is None else part_name(name) for name in names]


def _declared(given: Mapping[str, Any], depth: int) -> tuple[dict[str, Any], Vectors]:
    single, vectors = declared(given, depth)
    if TIME in vectors:
        raise InputError("t is time, which cannot be a vector.")
    return single, vectors


def _centre(kind: str, given: Mapping[str, Any]) -> tuple[dict[str, float], Vectors]:
    single, vectors = _declared(given, 0)
    return {_in_space(k): finite_number(f"A {kind}'s {k}", z) for k, z in single.items()}, vectors


def _around(centre: Mapping[str, float], reach: float) -> dict[str, tuple[float, float]]:
    return {name: (z - reach, z + reach) for name, z in centre.items()}


def _name(name: str) -> str:
    if not name.isidentifier() or "_" in name:
        raise InputError(f"A coordinate's name must be letters and digits; got {name!r}.")
    return name


def _in_space(name: str) -> str:
    if name == TIME:
        raise InputError("t is time, which is an interval: multiply the shape by Box(t=(0, 1)).")
    return _name(name)
