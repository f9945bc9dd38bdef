"""A domain cut into named regions, and the interfaces between them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.geometry.domain import Domain
from jaxpinn.geometry.places import PILOT_POINTS, STEP, Face, interior, surfaces

MOST_REGIONS = 16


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

    def owner(self, coords: Sequence[Any], xp: Any) -> Any:
        """The number of the region that a point is deepest in."""
        point = dict(zip(self.domain.names, coords, strict=True))
        return xp.argmin(xp.stack([shape.level(point, xp) for shape in self.shapes.values()]), 0)

    def owners(self, coords: np.ndarray) -> np.ndarray:
        """The same for `coords` (coordinates, points); 0 if there are no regions."""
        return self._levels(coords).argmin(axis=0) if self else np.zeros(coords.shape[1], int)

    def interface(self, first: str, second: str) -> list[Face]:
        """Where two regions meet, with normals that point into the second."""

        def within(name: str) -> Any:
            number = self.names.index(name)
            return lambda z: (self.owners(z) == number) & (self.domain.levels(z) < 0)

        return surfaces(self.domain, self.shapes[first].surface(), within(first), within(second))

    def _levels(self, coords: np.ndarray) -> np.ndarray:
        return np.stack([shape.levels(coords, self.domain.names) for shape in self.shapes.values()])

    def _refuse_gaps_and_overlaps(self) -> None:
        domain, slack = self.domain, STEP * self.domain.size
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
