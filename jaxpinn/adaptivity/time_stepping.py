"""Marching: how long a cell may be, if one network is to learn it."""

from dataclasses import dataclass

import numpy as np

from jaxpinn.backend.streams import Streams
from jaxpinn.loss.cutting import over, span
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import uniform
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import SAMPLE

WARM_DAMPING = 1e-4  # for a network that has learnt the cell before


@dataclass(frozen=True)
class TimeStep:
    """Δt' = Δt · `variation` / v, where v is the fields' total variation in time over their range.

    As in an ODE solver (Hairer, Nørsett and Wanner), a step at most doubles, and one that is
    rejected is at least halved.
    """

    variation: float = 0.1  # a small network learns that much change from the cell before
    ode_variation: float = 0.7  # with no space to resolve, it can follow far more
    fewest: int = 18  # cells for all the time of a PDE, unless the last one was easy
    most: int = 256  # which keeps a march that has diverged finite

    def can_shorten(self, space: Space, cell: Cell) -> bool:
        if space.recipe.windows or not space.setup.formulation.carried:
            return False
        return bool(cell.sides[space.time] >= 2 * _duration(space) / self.most)

    def shortened(self, space: Space, cell: Cell, rng: Streams) -> Cell:
        start, end = span(space, cell)
        length = min(self._length(space, cell, rng, easy=False), (end - start) / 2)
        return over(space, cell, start, start + length, zoom=False)

    def following(self, space: Space, cell: Cell, rng: Streams, easy: bool) -> Cell:
        """The next cell, whose length divides the time that is left."""
        (start, end), last = span(space, cell), space.problem.domain.high[space.time]
        length = end - start
        if not space.recipe.windows:
            length = min(self._length(space, cell, rng, easy), 2 * length)
        left = max(round((last - end) / length), 1)
        cell = over(space, cell, end, last - (last - end) * (left - 1) / left, zoom=False)
        return cell.but(damping=WARM_DAMPING)

    def _length(self, space: Space, cell: Cell, rng: Streams, easy: bool) -> float:
        has_space, duration = bool(space.problem.domain.space), _duration(space)
        wanted = self.variation if has_space else self.ode_variation
        length = cell.sides[space.time] * wanted / _variation(space, cell, rng)
        longest = duration / self.fewest if has_space and not easy else duration
        return float(np.clip(length, duration / self.most, longest))


def _duration(space: Space) -> float:
    return float(np.ptp(space.problem.domain.bounds["t"]))


def _variation(space: Space, cell: Cell, rng: Streams) -> float:
    """The largest among the fields, as a mean over space."""
    instants = round(SAMPLE**0.5)
    coords = np.repeat(uniform(space, cell, 2 * instants, rng)[..., None], instants, axis=2)
    coords[space.time] = np.linspace(*span(space, cell), instants)
    values = space.evaluate(space.carried(), cell, coords.reshape(len(coords), -1))
    values = values.reshape(-1, *coords.shape[1:])
    paths = dict(zip(space.setup.formulation.carried, values, strict=True))
    variation = space.eps
    for field, offset, scale in zip(space.problem.fields, *cell.frame[2:4], strict=False):
        if field in paths:
            change = np.abs(np.diff(paths[field])).sum(axis=1).mean()
            extent = max(np.ptp(paths[field]), np.abs(paths[field] - offset).max(), 2 * scale)
            variation = max(variation, change / extent)
    return variation
