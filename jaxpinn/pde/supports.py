"""Where a loss term holds, and its points there."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxpinn.backend.devices import Array
from jaxpinn.geometry import Domain, Face, interior, spread
from jaxpinn.geometry.quadrature import Rule

INTEGRATED_POINTS = 2048  # nodes times instants


class Points(NamedTuple):
    """A term's points. A residual is a signed sum over `sides`.

    Periodicity has two of those, an integral has its nodes, and every other term has one.
    """

    coords: Array  # (coordinates, sides, points)
    columns: dict[str, Any]  # each (sides, points)
    weight: Array  # (points,); squares sum to one, and padding has zero


class Support(ABC):
    """Where a term holds."""

    faces: Sequence[Face] = ()
    signs: Sequence[float] = (1.0,)
    readings: Sequence["Readings"] = ()
    axis: int | None = None  # of a periodic coordinate

    @abstractmethod
    def draw(self, rng: np.random.Generator, low: Array, high: Array, count: int) -> Points:
        """About `count` points for the part of the domain within [low, high]."""


class Interior(Support):
    def __init__(self, domain: Domain) -> None:
        self.inside = interior(domain)

    def draw(self, rng: np.random.Generator, low: Array, high: Array, count: int) -> Points:
        return weighted(self.inside.draw(rng, low, high, count)[0][:, None], {})


class Smoothness(Interior):
    """The inside too, for a term that states a preference and need not vanish."""


class WindowStart(Interior):
    """The first instant of a time window; the training loop fills in the values to match."""

    def draw(self, rng: np.random.Generator, low: Array, high: Array, count: int) -> Points:
        points = super().draw(rng, low, high, count if len(low) > 1 else 1)
        points.coords[self.inside.domain.time] = low[self.inside.domain.time]
        return points


class OnFaces(Support):
    def __init__(self, faces: Sequence[Face]) -> None:
        self.faces = faces

    def draw(self, rng: np.random.Generator, low: Array, high: Array, count: int) -> Points:
        share = max(count // len(self.faces), 1)
        drawn = np.concatenate([face.draw(rng, low, high, share) for face in self.faces], axis=-1)
        coords, normals = drawn[:, :, None]
        return _within(self.faces[0].domain, coords, normals, low, high)


class Between(OnFaces):
    """The interfaces between some pairs of regions."""

    def __init__(self, faces: Sequence[Face], pairs: Iterable[Sequence[str]]) -> None:
        self.faces, self.pairs = faces, set(map(frozenset, pairs))


class OppositeSides(Support):
    signs = (-1.0, 1.0)
    axis: int

    def __init__(self, axis: int, first: Face) -> None:
        self.axis, self.first = axis, first

    def draw(self, rng: np.random.Generator, low: Array, high: Array, count: int) -> Points:
        coords = np.stack([self.first.draw(rng, low, high, count)[0]] * 2, axis=1)
        coords[self.axis, 1] = high[self.axis]
        return weighted(coords, {})


class Integrated(Support):
    """The nodes of a rule, at several values of the coordinates that it does not sum over."""

    def __init__(self, faces: Sequence[Face], rule: Rule, measures: Sequence[float]) -> None:
        self.faces, self.rule, self.measures = faces, rule, measures  # one for each face
        self.signs = (1.0,) * len(rule.weights)

    def draw(self, rng: np.random.Generator, low: Array, high: Array, count: int) -> Points:
        nodes, normals, weights = (array[..., None] for array in self.rule)
        most = min(count, INTEGRATED_POINTS // len(weights))
        count = max(most, 6) if np.isnan(nodes).any() else 1
        instants = spread(rng, *self.faces[0].narrowed(low, high), count)
        coords = np.where(np.isnan(nodes), instants[:, None], nodes)
        points = _within(self.faces[0].domain, coords, np.tile(normals, count), low, high)
        points.columns["measure"] = np.tile(weights, count)
        return points


class Readings(NamedTuple):
    """One measured column, without its gaps."""

    quantity: str
    coords: np.ndarray  # (coordinates, readings)
    values: np.ndarray
    sigma: np.ndarray | None  # each one's standard deviation, if it is given

    @property
    def shares(self) -> np.ndarray:
        """Each one's weight in their mean square misfit."""
        inverse = np.ones(len(self.values)) if self.sigma is None else self.sigma**-2.0
        return inverse / inverse.sum()


class Measured(Support):
    def __init__(self, points: Points, readings: Sequence[Readings]) -> None:
        self.points, self.readings = points, readings

    def draw(self, rng: np.random.Generator, low: Array, high: Array, count: int) -> Points:
        return self.points


def _within(domain: Domain, coords: Array, normals: Array, low: Array, high: Array) -> Points:
    """Points with their normals, masked where they lie outside a window of time."""
    time = domain.time
    is_inside = time is None or (low[time] <= coords[time, 0]) & (coords[time, 0] <= high[time])
    return weighted(coords, domain.normal_columns(normals), is_inside)


def weighted(coords: np.ndarray, columns: dict[str, Any], emphasis: Any = 1) -> Points:
    """Points whose sum of squared, weighted residuals is a mean square; emphasis 0 masks one."""
    emphasis = np.broadcast_to(emphasis, coords.shape[-1])
    return Points(coords, columns, np.sqrt(emphasis / (emphasis.sum() or 1)))
