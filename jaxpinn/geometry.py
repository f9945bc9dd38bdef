"""Boxes, and the places in them where conditions hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxpinn.errors import InputError, finite_number, require_choice

TIME = "t"
Place = str | Mapping[str, float] | Sequence[str | Mapping[str, float]]


@dataclass(frozen=True)
class Face:
    """The part of a box where some coordinates are fixed: a side, an inner plane or a point."""

    fixed: Mapping[int, float]
    normal: tuple[float, ...] | None  # outward; only a side in space has one


class Box:
    """A product of intervals, `Box(x=(-1, 1), t=(0, 1))`. The coordinate `t` is time."""

    def __init__(self, **bounds: tuple[float, float]) -> None:
        if not bounds:
            raise InputError("A Box needs at least one coordinate, as in Box(x=(0, 1)).")
        self.bounds = {name: _interval(name, interval) for name, interval in bounds.items()}
        self.names = tuple(bounds)
        self.low, self.high = np.array(list(self.bounds.values())).T
        self.time = self.names.index(TIME) if TIME in bounds else None
        self.space = tuple(axis for axis, name in enumerate(self.names) if name != TIME)

    def __repr__(self) -> str:
        return f"Box({', '.join(f'{name}={bounds}' for name, bounds in self.bounds.items())})"

    def __mul__(self, other: "Box") -> "Box":
        if shared := set(self.names) & set(other.names):
            raise InputError(f"Both factors of a product have the coordinate {min(shared)!r}.")
        return Box(**self.bounds, **other.bounds)

    def faces(self, at: Place) -> list[Face]:
        """Read a condition's `at=`."""
        if isinstance(at, str):
            require_choice("place", at, ["boundary"])
            sides = [self.names[axis] for axis in self.space]
            faces = [self._face({name: end}) for name in sides for end in self.bounds[name]]
        elif isinstance(at, Mapping):
            faces = [self._face(at)] if at else []
        elif isinstance(at, Sequence):
            faces = [face for place in at for face in self.faces(place)]
        else:
            faces = []
        if not faces:
            raise InputError(
                f"at={at!r} selects no points of {self}. Give 'boundary' (which is in space), "
                f"a face such as {{{self.names[0]!r}: {self.low[0]:g}}}, or a list of those."
            )
        return faces

    def outside(self, coords: np.ndarray) -> np.ndarray:
        """Which of `coords` (coordinates, points) lie outside by more than rounding, or are NaN."""
        slack = (1e-6 * (self.high - self.low))[:, None]
        inside = (coords >= self.low[:, None] - slack) & (coords <= self.high[:, None] + slack)
        return ~inside.all(axis=0)

    def _face(self, at: Mapping[str, float]) -> Face:
        fixed, normal = {}, np.zeros(len(self.names))
        for name, given in at.items():
            require_choice("coordinate", name, self.names)
            axis, value = self.names.index(name), finite_number(f"at[{name!r}]", given)
            low, high = self.bounds[name]
            for end, outward in (low, -1), (high, 1):
                if abs(value - end) <= 1e-7 * (high - low):
                    value, normal[axis] = end, outward * (name != TIME)
            if not low <= value <= high:
                raise InputError(f"at={dict(at)} misses the domain: {name} is in [{low}, {high}].")
            fixed[axis] = value
        return Face(fixed, tuple(normal) if np.count_nonzero(normal) == 1 else None)


def spread(rng: np.random.Generator, low: np.ndarray, high: np.ndarray, count: int) -> np.ndarray:
    """Uniform points (coordinates, count), stratified along each axis: a Latin hypercube."""
    cells = rng.permuted(np.tile(np.arange(count), (len(low), 1)), axis=1)
    return low[:, None] + (high - low)[:, None] * (cells + rng.random(cells.shape)) / count


def _interval(name: str, interval: Any) -> tuple[float, float]:
    if not name.isidentifier() or "_" in name:
        raise InputError(f"A coordinate's name must be letters and digits; got {name!r}.")
    try:
        low, high = interval
    except (TypeError, ValueError):
        raise InputError(f"The bounds of {name} must be (low, high); got {interval!r}.") from None
    low, high = (finite_number(f"A bound of {name}", bound) for bound in (low, high))
    if not low < high:
        raise InputError(f"The bounds of {name} must have low < high; got ({low}, {high}).")
    return low, high
