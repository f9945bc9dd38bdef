"""What every domain can do, and the domains that are made of others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType, ModuleType
from typing import Any

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.geometry.vectors import Vectors, joined, listing

TIME = "t"
BOUNDS_SLACK, SHAPE_SLACK = 1e-6, 1e-3  # of the size; a curve's points are rounded in most files
CHUNK = 2**12  # points whose level is taken at once, since a polygon compares each with every edge

MOST_COORDINATES = 500
DEVIATIONS = 6  # from the mean to a bound of all of space; two points in a billion lie beyond

Bounds = Mapping[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Patch:
    """A piece of a shape or of its surface, as a map of the unit cube that keeps points uniform."""

    shape: "Domain"  # the map sets its coordinates in space
    dimension: int
    measure: float
    place: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # -> coordinates, normals
    kinks: Sequence[float] = ()  # where a map of one dimension is not smooth
    labels: tuple[str, ...] = ()
    outline: Callable[..., np.ndarray] | None = None  # the distance to it, if it is only some edges

    def distances(self, coords: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """From `coords`, whose rows are `names`, to the surface that it is a piece of."""
        if self.outline:
            return self.outline(dict(zip(names, coords, strict=True)))
        return np.abs(self.shape.levels(coords, names))


class Domain(ABC):
    """A shape in space, times an interval for time and for each ranged constant.

    A vector x stands for the coordinates x0, x1 and so on, which `names` lists singly.
    """

    is_box = False
    # The coordinates that span all of space, with their deviations at the first and the last time.
    unbounded: Bounds = MappingProxyType({})

    def __init__(
        self, bounds: Bounds, ranged: Sequence[str] = (), vectors: Vectors | None = None
    ) -> None:
        self.bounds, self.names, self.vectors = dict(bounds), tuple(bounds), vectors or {}
        if len(bounds) > MOST_COORDINATES:
            raise InputError(
                f"A domain takes up to {MOST_COORDINATES} coordinates; got {len(bounds)}."
            )
        self.stated_names = tuple(joined(bounds, self.vectors))  # with each vector whole
        self.normal_names = tuple(f"n_{name}" for name in self.names)
        self.low, self.high = np.array(list(self.bounds.values())).T
        self.time = self.names.index(TIME) if TIME in bounds else None
        self.space_names = tuple(name for name in self.names if name not in (TIME, *ranged))
        self.space = tuple(map(self.names.index, self.space_names))
        self.size = float(max((self.high - self.low)[list(self.space)], default=0))

    @abstractmethod
    def level(self, point: Mapping[str, Any], xp: ModuleType) -> Any:
        """About the distance in space to the boundary, negative inside; `xp` is NumPy or JAX's."""

    @abstractmethod
    def surface(self) -> list[Patch]:
        """Patches that hold the whole boundary in space, and perhaps more."""

    @abstractmethod
    def describe(self) -> list[Any]:
        """The class's name and its arguments, as JSON."""

    def cover(self) -> list[Patch]:
        """Patches whose product holds the domain more tightly than its bounds do."""
        return []

    def named(self, name: str) -> "Domain":
        """The same shape, whose boundary a condition can select with `at=name`."""
        return Named(self, name)

    def __sub__(self, other: "Domain") -> "Domain":
        return Combination(self, "-", other)

    def __or__(self, other: "Domain") -> "Domain":
        return Combination(self, "|", other)

    def __and__(self, other: "Domain") -> "Domain":
        return Combination(self, "&", other)

    def __mul__(self, other: "Domain") -> "Domain":
        return Combination(self, "*", other)

    def levels(self, coords: np.ndarray, names: Sequence[str] | None = None) -> np.ndarray:
        """The level at `coords` (coordinates, points), whose rows are `names` or the domain's."""
        found = np.empty(coords.shape[1])
        for start in range(0, len(found), CHUNK):
            point = dict(zip(names or self.names, coords[:, start : start + CHUNK], strict=True))
            found[start : start + CHUNK] = self.level(point, np)
        return found

    def beyond_bounds(self, coords: np.ndarray) -> np.ndarray:
        """Which of `coords` lie beyond the bounds by more than rounding, or are NaN."""
        slack = (BOUNDS_SLACK * (self.high - self.low))[:, None]
        inside = (coords >= self.low[:, None] - slack) & (coords <= self.high[:, None] + slack)
        return ~inside.all(axis=0)

    def outside(self, coords: np.ndarray) -> np.ndarray:
        if self.is_box:
            return self.beyond_bounds(coords)
        return self.beyond_bounds(coords) | (self.levels(coords) > SHAPE_SLACK * self.size)

    def normal_columns(self, normals: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
        """The components of `normals` (coordinates, ...), as an expression reads them."""
        return dict(zip(self.normal_names, normals, strict=True))

    def unbounded_coordinates(self, coords: np.ndarray, unit: np.ndarray) -> dict[int, np.ndarray]:
        """By axis, those that are unbounded, for uniform numbers and the times in `coords`."""
        from scipy.special import ndtri

        found, scores = {}, ndtri(unit).clip(-DEVIATIONS, DEVIATIONS)
        for name, ends in self.unbounded.items():
            axis, variance = self.names.index(name), np.square(ends[0])
            if self.time is not None:
                variance = np.interp(coords[self.time], self.bounds[TIME], np.square(ends))
            elif ends[0] != ends[1]:
                raise InputError(f"{self} has two deviations, so multiply it by Box(t=(0, 1)).")
            found[axis] = np.mean(self.bounds[name]) + np.sqrt(variance) * scores[axis]
        return found

    def refuse_to_integrate(self) -> None:
        if self.unbounded:
            raise InputError(
                f"An integral needs a bounded domain, and {self} has all of space. Use a Box that "
                "holds the answer, or take a mean over random points."
            )

    def point_text(self, coords: np.ndarray) -> str:
        point = {name: f"{z:.6g}" for name, z in zip(self.names, coords, strict=True)}
        return listing(joined(point, self.vectors))


class Combination(Domain):
    """A difference, union, intersection or product. The second shape of a difference or an
    intersection may lack coordinates, and then extends along them."""

    def __init__(self, first: Domain, operator: str, second: Domain) -> None:
        if not isinstance(second, Domain):
            raise InputError(f"A domain combines with another domain; got {second!r}.")
        self.first, self.operator, self.second = first, operator, second
        self.is_box = operator == "*" and first.is_box and second.is_box
        self.unbounded = {**first.unbounded, **second.unbounded}
        if (second.unbounded and operator != "*") or (first.unbounded and operator == "|"):
            raise InputError(f"All of space can be a factor, or have a shape removed; got {self}.")
        bounds = self._product_bounds() if operator == "*" else self._bounds()
        super().__init__(bounds, vectors=second.vectors | first.vectors)

    def __repr__(self) -> str:
        return f"({self.first} {self.operator} {self.second})"

    def level(self, point: Mapping[str, Any], xp: ModuleType) -> Any:
        first, second = self.first.level(point, xp), self.second.level(point, xp)
        if self.operator == "|":
            return xp.minimum(first, second)
        return xp.maximum(first, -second if self.operator == "-" else second)

    def surface(self) -> list[Patch]:
        return [*self.first.surface(), *self.second.surface()]

    def cover(self) -> list[Patch]:
        if self.operator == "*":
            return [*self.first.cover(), *self.second.cover()]
        return [] if self.operator == "|" else self.first.cover()

    def describe(self) -> list[Any]:
        return ["Combination", self.first.describe(), self.operator, self.second.describe()]

    def _product_bounds(self) -> Bounds:
        first, second = ({*each.names, *each.vectors} for each in (self.first, self.second))
        if shared := first & second:
            raise InputError(f"Both factors of a product have the coordinate {min(shared)!r}.")
        return self.first.bounds | self.second.bounds

    def _bounds(self) -> Bounds:
        bounds, other = dict(self.first.bounds), self.second.bounds
        lacking = self.operator == "|" and set(self.first.space_names) - set(other)
        if lacking or set(other) - set(bounds):
            raise InputError(f"The shapes in {self} must have the same coordinates.")
        if TIME in other and other[TIME] != bounds[TIME]:
            raise InputError(f"The shapes in {self} must span the same time: a shape cannot move.")
        for name, (low, high) in other.items():
            if self.operator == "|":
                bounds[name] = min(bounds[name][0], low), max(bounds[name][1], high)
            elif self.operator == "&":
                bounds[name] = max(bounds[name][0], low), min(bounds[name][1], high)
            if bounds[name][0] >= bounds[name][1]:
                raise InputError(f"The domain {self} is empty.")
        return bounds


class Wrapper(Domain):
    """A domain with the shape of another."""

    def __init__(self, base: Domain, ranges: Bounds) -> None:
        super().__init__({**base.bounds, **ranges}, tuple(ranges), base.vectors)
        self.base, self.is_box, self.unbounded = base, base.is_box, base.unbounded

    def level(self, point: Mapping[str, Any], xp: ModuleType) -> Any:
        return self.base.level(point, xp)

    def surface(self) -> list[Patch]:
        return self.base.surface()

    def cover(self) -> list[Patch]:
        return self.base.cover()


class Named(Wrapper):
    def __init__(self, base: Domain, name: str) -> None:
        super().__init__(base, {})
        self.name = part_name(name)

    def __repr__(self) -> str:
        return f"{self.base}.named({self.name!r})"

    def surface(self) -> list[Patch]:
        return [replace(p, labels=(*p.labels, self.name)) for p in self.base.surface()]

    def describe(self) -> list[Any]:
        return ["Named", self.base.describe(), self.name]


class Ranged(Wrapper):
    """A domain with constants as further coordinates, which are no part of space."""

    def __init__(self, base: Domain, ranges: Bounds) -> None:
        super().__init__(base, ranges)
        self.ranges = dict(ranges)

    def __repr__(self) -> str:
        spans = [f"{name} in [{low:g}, {high:g}]" for name, (low, high) in self.ranges.items()]
        return f"{self.base} with {', '.join(spans)}"

    def describe(self) -> list[Any]:
        return ["Ranged", self.base.describe(), {k: list(span) for k, span in self.ranges.items()}]


def part_name(name: Any) -> str:
    if not isinstance(name, str) or name in ("", "boundary"):
        raise InputError(f"A part's name must be text other than 'boundary'; got {name!r}.")
    return str(name)
