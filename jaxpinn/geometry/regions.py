"""A domain cut into named regions, and the interfaces between them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.geometry.domain import Domain
from jaxpinn.geometry.places import PILOT_POINTS, STEP, Face, interior, surfaces

MOST_REGIONS = 256


class Regions:
    """Shapes that fill a domain without overlap. They may reach beyond it or lack coordinates."""

    def __init__(self, domain: Domain, shapes: Mapping[str, Domain]) -> None:
        self.domain, self.shapes, self.names = domain, dict(shapes), tuple(shapes)
        if len(shapes) > MOST_REGIONS:
            raise InputError(f"A problem takes up to {MOST_REGIONS} regions; got {len(shapes)}.")
        for name, shape in shapes.items():
            if not isinstance(shape, Domain) or not set(shape.names) <= set(domain.names):
                raise InputError(f"The region {name!r} must be a shape in {domain.space_names}.")
        if shapes:
            self._refuse_gaps_and_overlaps()

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def count(self) -> int:
        """A domain with no regions is one."""
        return len(self) or 1

    @cached_property
    def owner(self) -> Callable[[Sequence[Any]], jax.Array]:
        """The number of the region that a point is deepest in, traced once for all its uses."""

        def owner(coords: Sequence[Any]) -> jax.Array:
            point = dict(zip(self.domain.names, coords, strict=True))
            return jnp.argmin(jnp.stack([s.level(point, jnp) for s in self.shapes.values()]), 0)

        return jax.jit(owner)

    def owners(self, coords: np.ndarray) -> np.ndarray:
        """The same for `coords` (coordinates, points); 0 if there are no regions."""
        found, least = np.zeros(coords.shape[1], int), np.full(coords.shape[1], np.inf)
        if not (self and len(found)):
            return found
        shapes, names = list(self.shapes.values()), self.domain.names
        for number in np.flatnonzero(self.reach(coords.min(axis=1), coords.max(axis=1))):
            low, high = self._bounds[..., number, None]
            near = np.flatnonzero(((low <= coords) & (coords <= high)).all(axis=0))
            levels = shapes[number].levels(coords[:, near], names)
            near, levels = near[levels < least[near]], levels[levels < least[near]]
            found[near], least[near] = number, levels
        if len(stray := np.flatnonzero(least > 0)):
            found[stray] = self._levels(coords[:, stray]).argmin(axis=0)
        return found

    def reach(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """(..., regions): whether each may reach into boxes (..., coordinates)."""
        starts, ends = self._bounds
        return ((starts <= high[..., None]) & (low[..., None] <= ends)).all(axis=-2)

    def near_pairs(self) -> list[tuple[str, str]]:
        """The regions that may meet."""
        pairs = np.argwhere(np.triu(self.reach(*self._bounds.swapaxes(1, 2)), 1))
        return [(self.names[first], self.names[second]) for first, second in pairs]

    def interface(self, first: str, second: str) -> list[Face]:
        """Where two regions meet, with normals that point into the second."""

        def within(name: str) -> Any:
            number = self.names.index(name)

            def holds(coords: np.ndarray) -> np.ndarray:
                found = self.shapes[name].levels(coords, self.domain.names) < self._slack
                found[found] = self.owners(coords[:, found]) == number
                return found & (self.domain.levels(coords) < 0)

            return holds

        return surfaces(self.domain, self.shapes[first].surface(), within(first), within(second))

    @property
    def _slack(self) -> float:
        return STEP * self.domain.size

    @cached_property
    def _bounds(self) -> np.ndarray:
        """(2, coordinates, regions), a little wide. With no regions, those of one."""
        shapes = [shape.bounds for shape in self.shapes.values()] or [{}]
        ends = [
            [each.get(name, (-np.inf, np.inf)) for name in self.domain.names] for each in shapes
        ]
        return np.transpose(ends + np.array([-self._slack, self._slack]))

    def _levels(self, coords: np.ndarray) -> np.ndarray:
        return np.stack([shape.levels(coords, self.domain.names) for shape in self.shapes.values()])

    def _refuse_gaps_and_overlaps(self) -> None:
        domain, slack = self.domain, self._slack
        rng = np.random.default_rng(0)
        coords = interior(domain).draw(rng, domain.low, domain.high, PILOT_POINTS)[0]
        levels = self._levels(coords)
        for point in np.flatnonzero(levels.min(axis=0) > slack)[:1]:
            raise InputError(f"No region holds the point {domain.point_text(coords[:, point])}.")
        for point in np.flatnonzero((levels < -slack).sum(axis=0) > 1)[:1]:
            first, second = (self.names[n] for n in np.argsort(levels[:, point])[:2])
            raise InputError(
                f"The regions {first!r} and {second!r} overlap at "
                f"{domain.point_text(coords[:, point])}. Subtract one shape from the other."
            )
        for name, level in zip(self.names, levels, strict=True):
            if level.min() > 0:
                raise InputError(f"The region {name!r} misses the domain, or is under 1e-4 of it.")
