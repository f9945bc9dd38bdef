"""Points that find layers too thin for uniform candidates, and weights that undo their bias."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.backend.streams import Streams
from jaxpinn.collocation.neighbours import nearest
from jaxpinn.collocation.sampling import Sampler
from jaxpinn.collocation.scoring import Scorer
from jaxpinn.collocation.selection import scored
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import conditions, uniform
from jaxpinn.loss.space import Space
from jaxpinn.loss.weighing import SAMPLE
from jaxpinn.models.model import Frame
from jaxpinn.pde.supports import Points

ROWS_PER_WEIGHT = 2  # in a batch; further batches follow where that is too few
CANDIDATES_PER_POINT = 4  # uniform ones, and as many near the last points
NEIGHBOURS = 6  # the distance to the last of them tells the density to about 40%
FEWEST_INHERITED = 256  # points of a longer cell, which show where its layers are


class Draw(NamedTuple):
    """The random part of a batch, which the host can make ahead."""

    seed: np.ndarray
    uniform: np.ndarray  # (coordinates, candidates)
    ranks: np.ndarray  # (2, candidates) in [0, 1): of a point, and of one of its neighbours
    reach: np.ndarray  # (candidates,): how far to go towards that neighbour
    conditions: tuple[Points, ...]


def batch_points(space: Space) -> int:
    """Fewer than two samples would save no time."""
    return space.points_for(max(ROWS_PER_WEIGHT * space.model.size, 2 * SAMPLE))


def draw(space: Space, cell: Cell, rng: Streams) -> Draw:
    count, generator = CANDIDATES_PER_POINT * batch_points(space), rng()
    near = generator.random((2, count), np.float32), generator.normal(size=count)
    others = conditions(space, cell, batch_points(space), rng)
    return Draw(rng.seed(), *space.cast((uniform(space, cell, count, rng), *near, others)))


def inherited(space: Space, cell: Cell, coords: np.ndarray) -> np.ndarray:
    """Of a longer cell's points, those in this one, or the nearest moved into it."""
    if (time := space.time) is None:
        return coords
    low, high = cell.frame.low[time], cell.frame.high[time]
    distances = np.abs(coords[time] - (low + high) / 2)
    kept = max(np.count_nonzero(distances <= (high - low) / 2), FEWEST_INHERITED)
    coords = coords[:, np.argsort(distances)[:kept]]
    coords[time] = coords[time].clip(low, high)
    return coords


def seeded(space: Space, cell: Cell, rng: Streams) -> Batch:
    """A batch to scatter from: the cell's own points, padded to the size of all batches."""
    count = batch_points(space)
    coords = rng().permutation(inherited(space, cell, cell.interior), axis=1)[:, :count]
    padded = np.pad(coords, [(0, 0), (0, count - coords.shape[1])], "wrap")
    interior = Points(padded[:, None], {}, np.arange(count) < coords.shape[1])
    return space.batch(cell, (interior, *conditions(space, cell, count, rng)))


def scatter(space: Space, params: jax.Array, batch: Batch, drawn: Draw) -> Batch:
    """The next batch: drawn by the residual, from uniform candidates and some near the last."""
    scorer = Scorer(space.model, space.setup.scored)
    pool = jnp.hstack([_near(space, batch, drawn), drawn.uniform])
    sampler = Sampler(pool.shape[1], batch_points(space), exponent=1.0, offset=1.0)
    coords = sampler(scorer, scored(params, batch), drawn.seed, pool).coords
    return batch._replace(points=(by_volume(batch.frame, coords), *drawn.conditions))


def by_volume(frame: Frame, coords: jax.Array) -> Points:
    """Each point counts by the volume around it, so that the loss is a mean over the cell."""
    if len(coords) == 1:  # known exactly, and the errors at a jump then cancel
        coords = jnp.sort(coords)
        middles = (coords[0, 1:] + coords[0, :-1]) / 2
        volumes = jnp.diff(jnp.concatenate([frame.low, middles, frame.high])).clip(0)
    else:
        unit = coords / (frame.high - frame.low)[:, None]
        volumes = nearest(unit, unit, NEIGHBOURS + 1)[0][:, -1] ** min(len(coords), 3)
    volumes += jnp.finfo(volumes).tiny ** 0.5  # points may coincide
    return Points(coords[:, None], {}, jnp.sqrt(volumes / volumes.sum()))


def _near(space: Space, batch: Batch, drawn: Draw) -> jax.Array:
    """Candidates on lines between neighbours, which mostly run along a layer."""
    own, real = batch.points[0].coords[:, 0], batch.points[0].weight > 0
    low, high, domain = batch.frame.low[:, None], batch.frame.high[:, None], space.problem.domain
    unit = own / (high - low)
    neighbours = nearest(unit, jnp.where(real, unit, jnp.inf), NEIGHBOURS + 1)[1][:, 1:]
    first = (drawn.ranks[0] * real.sum()).astype(int)
    second = neighbours[first, (drawn.ranks[1] * neighbours.shape[1]).astype(int)]
    coords = own[:, first] + drawn.reach * (own[:, second] - own[:, first])
    bounded = coords.clip(low, high)
    coords = bounded - (coords - bounded) / 2  # they gather at the bounds, as Chebyshev's do
    within = ((coords > low) & (coords < high)).all(axis=0)
    if not domain.is_box:
        within &= domain.level(dict(zip(domain.names, coords, strict=True)), jnp) < 0
    return jnp.where(within, coords, own[:, first])
