"""The residual vector of all terms, with its gradient and Jacobian."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.taylor import Index, Jet, closure, total
from jaxpinn.backend.devices import Array, map_tiles, shard_points, sum_tiles
from jaxpinn.models import collapsing
from jaxpinn.models.model import Frame, Model
from jaxpinn.pde.supports import Points
from jaxpinn.pde.terms import Term


class Batch(NamedTuple):
    """All that changes between stages, refinements and windows, so none of them recompiles."""

    points: tuple[Points, ...]  # by term
    weights: tuple[Any, ...]  # by term, one factor for each of its residuals
    constants: dict[str, Any]
    frame: Frame


class Rows(NamedTuple):
    """Rows of the Jacobian before it is formed: each is Σ over sides of <cotangent, d jet>."""

    coords: jax.Array  # (coordinates, sides, rows)
    cotangent: Jet  # each (outputs, sides, rows)


@dataclass(frozen=True, eq=False)
class Objective:
    """The loss is the squared norm of one residual vector, ordered by term, residual and point.

    The equation is the first term, and terms are ordered by their number of sides.
    """

    model: Model
    terms: tuple[Term, ...]

    @cached_property
    def indices(self) -> tuple[Index, ...]:
        return closure(index for term in self.terms for index in term.expression.indices)

    def jets(self, params: Array, batch: Batch) -> list[Jet]:
        """The jet at each term's points, from one pass through the network."""
        coords = [_flat(points.coords) for points in batch.points]
        jet = map_tiles(
            lambda shared, z: self.model.jets(shared[0], shared[1], z, self.indices),
            (params, batch.frame),
            jnp.concatenate(coords, axis=-1),
            self.model.tile,
        )
        ends = np.cumsum([z.shape[-1] for z in coords])
        return [
            {index: value[:, end - z.shape[-1] : end] for index, value in jet.items()}
            for z, end in zip(coords, ends, strict=True)
        ]

    def residuals(self, params: Array, batch: Batch) -> jax.Array:
        return jnp.concatenate([_weighted(*part) for part in self._parts(params, batch)], axis=None)

    def loss_and_gradient(self, params: Array, batch: Batch) -> tuple[jax.Array, jax.Array]:
        """Each tile goes forward and back while it is in the cache."""
        sums = []
        for term, points, weights in zip(self.terms, batch.points, batch.weights, strict=True):

            def loss(params: Array, shared: Any, points: Points, term: Term = term) -> jax.Array:
                weights, constants, frame = shared
                network = term.expression, self.model, params, frame
                evaluate = partial(collapsing.residuals, *network, constants=constants)
                return jnp.sum(_weigh(points, weights, term.signed_sums(points, evaluate)) ** 2)

            def on_tile(shared: Any, arrays: Any, weight: jax.Array, loss: Callable = loss) -> Any:
                return jax.value_and_grad(loss)(*shared, Points._make((*arrays, weight)))

            shared = params, (weights, batch.constants, batch.frame)
            sums.append(sum_tiles(on_tile, shared, points[:2], points.weight, self.model.tile))
        return total(loss for loss, _ in sums), total(gradient for _, gradient in sums)

    def linearise(self, params: Array, batch: Batch) -> tuple[jax.Array, list[Rows]]:
        """The residual vector and its rows, grouped by their number of sides."""
        residuals = []
        groups: dict[int, list[Rows]] = {}
        for term, points, *rest in self._parts(params, batch):
            values, cotangents = linearise_term(term, points, *rest)
            residuals.append(values)
            group = groups.setdefault(len(term.support.signs), [])
            group += [Rows(points.coords, cotangent) for cotangent in cotangents]
        rows = [jax.tree.map(lambda *a: jnp.concatenate(a, -1), *g) for g in groups.values()]
        return jnp.concatenate(residuals, axis=None), rows

    def finite_rows(self, params: Array, batch: Batch) -> list[jax.Array]:
        """By term, (residuals, points): whether a residual's square and slopes are finite."""
        found = []
        for part in self._parts(params, batch):
            values, slopes = linearise_term(*part)
            sizes = [total(jnp.sum(s, axis=(0, 1)) for s in slope.values()) for slope in slopes]
            found.append(jnp.isfinite(values**2 + jnp.stack(sizes)))
        return found

    def jacobian(
        self, params: Array, frame: Frame, groups: Sequence[Rows], shard: bool = True
    ) -> list[jax.Array]:
        """The transposed Jacobian, as (weights, rows) blocks in the order of the parameters."""
        parts = []
        for rows in groups:
            coords, cotangent = jax.tree.map(_flat, shard_points(rows) if shard else rows)
            blocks = self.model.jacobian(params, frame, coords, self.indices, cotangent)
            if (sides := rows.coords.shape[1]) > 1:
                blocks = [block.reshape(len(block), sides, -1).sum(axis=1) for block in blocks]
            parts.append(blocks)
        return [jnp.concatenate(blocks, axis=1) for blocks in zip(*parts, strict=True)]

    def pull_back(
        self, params: Array, frame: Frame, groups: Sequence[Rows], vector: jax.Array
    ) -> jax.Array:
        """Jᵀ · vector, without forming the Jacobian."""

        def on_tile(shared: Any, rows: Rows, part: jax.Array) -> jax.Array:
            return jax.grad(lambda params: self._pairing(params, shared[1], rows) @ part)(shared[0])

        parts = jnp.split(vector, np.cumsum([rows.coords.shape[-1] for rows in groups])[:-1])
        return total(
            sum_tiles(on_tile, (params, frame), rows, part, self.model.tile)
            for rows, part in zip(groups, parts, strict=True)
        )

    def push(self, params: Array, frame: Frame, groups: Sequence[Rows], step: Array) -> jax.Array:
        """J · step, without forming the Jacobian."""

        def on_tile(shared: Any, rows: Rows) -> jax.Array:
            return jax.jvp(lambda p: self._pairing(p, shared[2], rows), shared[:1], shared[1:2])[1]

        shared = params, step, frame
        return jnp.concatenate([map_tiles(on_tile, shared, g, self.model.tile) for g in groups])

    def _pairing(self, params: Array, frame: Frame, rows: Rows) -> jax.Array:
        """For each row, <cotangent, jet>: a function with the same slope as its residual."""
        jet = self.model.jets(params, frame, _flat(rows.coords), self.indices)
        products = total(slope * jet[i].reshape(slope.shape) for i, slope in rows.cotangent.items())
        return products.sum(axis=(0, 1))

    def _parts(self, params: Array, batch: Batch) -> list[tuple]:
        parts = zip(self.terms, batch.points, batch.weights, self.jets(params, batch), strict=True)
        return [(*part, batch.constants) for part in parts]


def linearise_term(
    term: Term, points: Points, weights: Array, jet: Jet, constants: dict[str, Any]
) -> tuple[jax.Array, list[Jet]]:
    """A term's weighted residuals, and the slope of each by the jet: (outputs, sides, points)."""
    values, pull = jax.vjp(lambda jet: _weighted(term, points, weights, jet, constants), jet)
    slopes = [pull(jnp.zeros_like(values).at[k].set(1))[0] for k in range(len(values))]
    return values, jax.tree.map(lambda a: a.reshape(-1, *points.coords.shape[1:]), slopes)


def _weighted(
    term: Term, points: Points, weights: Array, jet: Jet, constants: dict[str, Any]
) -> jax.Array:
    return _weigh(points, weights, term.values(points, jet, constants))


def _weigh(points: Points, weights: Array, values: jax.Array) -> jax.Array:
    return jnp.where(points.weight > 0, weights[:, None] * points.weight * values, 0)


def _flat(array: jax.Array) -> jax.Array:
    """Merge the axes of sides and points."""
    return array.reshape(len(array), -1)
