"""Selecting a cell's points by their residual, and adding them to its set or renewing that."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.backend.devices import CAREFUL, MODERATE, QUICK, compile_replicated
from jaxpinn.backend.streams import Streams
from jaxpinn.collocation.kernel import choose_scorer
from jaxpinn.collocation.neighbours import nearest
from jaxpinn.collocation.sampling import Sampler, Selection
from jaxpinn.collocation.scoring import Scored, Scorer
from jaxpinn.loss.objective import Batch
from jaxpinn.loss.partition import Cell
from jaxpinn.loss.points import candidates, conditions, uniform_points
from jaxpinn.loss.space import Space, program
from jaxpinn.methods import METHODS
from jaxpinn.pde.supports import Points, weighted

CANDIDATES_PER_POINT = 5  # scoring them then costs a small part of a Gauss-Newton step
GROWTH = 1.5  # of a full buffer; each growth recompiles, and padding wastes work
NEIGHBOURS = 4  # whose adjoint weights are averaged, to smooth their noise
LEAST_WEIGHT = 0.1  # of the mean adjoint weight, added everywhere so that no place is neglected


def fresh_set(space: Space, cell: Cell, rng: Streams) -> Cell:
    """The cell with uniform points, and room for more if the recipe adds them."""
    cell = cell.but(points=uniform_points(space, cell, space.point_count, rng))
    if METHODS[space.recipe.method].refinement and not space.recipe.renewed:
        cell = _stored(cell, cell.interior, spare=1)
    return cell.but(replaced=0, adjoint=None)


def sampler_for(space: Space, cell: Cell) -> Sampler:
    """The method's own, or the user's."""
    recipe, capacity = space.recipe, len(cell.points[0].weight)
    count = recipe.selected(capacity)
    per_point = 1 if space.size.sums else CANDIDATES_PER_POINT  # the host draws those
    scored = max(recipe.candidates or per_point * capacity, count)
    greedy = METHODS[recipe.method].refinement == "greedy"
    sampler = recipe.sampler or Sampler(0, 0, greedy, recipe.exponent, recipe.offset)
    return replace(sampler, candidates=scored, count=count)


def scored(params: jax.Array | np.ndarray, batch: Batch) -> Scored:
    return Scored(params, batch.frame, batch.constants, batch.weights[0] / batch.weights[0][0])


def scorer_for(space: Space, cell: Cell, candidates: int) -> Scorer:
    """Chosen at its first use, by a trial."""
    setup = space.setup
    if (key := (Scorer, space.size, space.linearised)) not in setup.programs:
        term, state = setup.scored, scored(cell.params, space.batch(cell))
        setup.programs[key] = choose_scorer(space.model, term, state, candidates, setup.scorer)
    setup.scorer = setup.scorer or setup.programs[key].name
    return setup.programs[key]


def pool_for(space: Space, cell: Cell, sampler: Sampler, rng: Streams) -> np.ndarray | None:
    """A sampler fills a box itself; any other shape is sampled on the host."""
    if space.problem.domain.is_box and not space.size.sums:
        return None
    return space.cast(candidates(space, cell, sampler.candidates, rng))


def select(space: Space, cell: Cell, rng: Streams, sampler: Sampler | None = None) -> Selection:
    """Score fresh candidates in a cell."""
    seldom, sampler = sampler is not None, sampler or sampler_for(space, cell)
    selector = _selector(space, sampler, scorer_for(space, cell, sampler.candidates), seldom)
    state = space.cast(scored(cell.params, space.batch(cell)))
    return jax.device_get(selector(state, rng.seed(), pool_for(space, cell, sampler, rng)))


def by_residual(space: Space, cell: Cell, count: int, rng: Streams) -> np.ndarray:
    """Points of a cell, about half drawn by their residual and half uniformly."""
    return select(space, cell, rng, Sampler(CANDIDATES_PER_POINT * count, count, offset=1.0)).coords


def measured(cell: Cell, found: Selection) -> Cell:
    residual = float(cell.weights[0][0] * found.rms_residual)
    return cell.but(residual=residual, mean_residual=float(found.mean_residual))


def refine_points(space: Space, cell: Cell, rng: Streams) -> Cell:
    """Add the selected points to the set or, in a bounded set, let them replace the oldest."""
    interior = cell.interior
    chosen = select(space, cell, rng).coords[:, : space.recipe.selected(interior.shape[1])]
    if not space.recipe.renewed:
        return _stored(cell, np.hstack([interior, chosen]))
    arguments = space.batch(cell), chosen, np.int32(cell.replaced), adjoint_of(space, cell)
    points, replaced = jax.device_get(_renew(space)(*arguments))
    others = conditions(space, cell, len(points.weight), rng)
    return cell.but(points=(points, *others), replaced=int(replaced))


def renew(
    share: float,
    batch: Batch,
    chosen: jax.Array,
    replaced: jax.Array | np.integer,
    adjoint: jax.Array,
) -> tuple[Points, jax.Array]:
    """The interior points, with the chosen in place of the oldest of a `share` of them."""
    coords, _, weight = batch.points[0]
    ring, sides = math.ceil(share * len(weight)), batch.frame.high - batch.frame.low
    chosen = chosen[:, :ring]
    places = (replaced + jnp.arange(chosen.shape[1], dtype=jnp.int32)) % ring
    weights = jax.lax.cond(
        adjoint[-1, 0] > 0, lambda: _weights(chosen, adjoint, sides), lambda: weight[places]
    )
    points = Points(coords.at[:, 0, places].set(chosen), {}, weight.at[places].set(weights))
    return points, (places[-1] + 1) % ring


def adjoint_of(space: Space, cell: Cell) -> np.ndarray:
    """Zeros if it has none, so that getting one changes no shape."""
    blank = np.zeros((len(cell.sides) + 1, len(cell.points[0].weight)))
    return space.cast(blank if cell.adjoint is None else cell.adjoint)


def weigh_by_adjoint(space: Space, cell: Cell, coords: np.ndarray, squares: np.ndarray) -> Cell:
    """Let each point count by how much a residual near it harms the answer (Becker and Rannacher).

    `squares` are those of the adjoint solution at `coords`, which are in no special order.
    """
    has_neighbours = not space.size.sums  # in many dimensions, no point is near another
    is_telling = np.isfinite(squares).all() and squares.any()
    if not (has_neighbours and space.recipe.renewed and is_telling):
        return cell
    interior = cell.interior
    taken = np.linspace(0, len(squares) - 1, interior.shape[1]).astype(int)
    adjoint = np.vstack([coords, squares / squares.mean() + LEAST_WEIGHT])[:, taken]
    emphasis = np.asarray(_all_weights(*space.cast((interior, adjoint, cell.sides)))) ** 2
    adjoint[-1] /= emphasis.sum()
    return cell.with_interior(weighted(interior[:, None], {}, emphasis)).but(adjoint=adjoint)


def _weights(coords: jax.Array, adjoint: jax.Array, sides: jax.Array) -> jax.Array:
    numbers = nearest(coords / sides[:, None], adjoint[:-1] / sides[:, None], NEIGHBOURS)[1]
    return jnp.sqrt(adjoint[-1, numbers].mean(axis=1))


_all_weights = jax.jit(_weights)


def _stored(cell: Cell, coords: np.ndarray, spare: int = 0) -> Cell:
    count, capacity = coords.shape[1], len(cell.points[0].weight)
    if count + spare > capacity:
        capacity = max(math.ceil(GROWTH * capacity), count)
    padded = np.pad(coords, [(0, 0), (0, capacity - count)], "edge")
    return cell.with_interior(weighted(padded[:, None], {}, np.arange(capacity) < count))


@program
def _selector(space: Space, sampler: Sampler, scorer: Scorer, seldom: bool) -> Callable:
    return compile_replicated(partial(sampler, scorer), MODERATE if seldom else CAREFUL)


@program
def _renew(space: Space) -> Callable:
    return compile_replicated(partial(renew, space.recipe.renewed), QUICK)
