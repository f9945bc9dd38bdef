"""Evaluating an answer wholly in JAX, which then has to find each point's cell too."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression
from jaxpinn.backend.devices import nth
from jaxpinn.geometry import Domain, Regions
from jaxpinn.geometry.domain import BOUNDS_SLACK, SHAPE_SLACK
from jaxpinn.geometry.tree import LEAF
from jaxpinn.models.evaluation import Evaluator, MosaicEvaluator
from jaxpinn.models.model import Model
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.series import Expansions
from jaxpinn.models.snapshot import Snapshot

TILE = 2**10  # points that are evaluated at once


class Lookup:
    """Any expression at `coords` (coordinates, points). It is NaN where nothing was solved."""

    def __init__(self, domain: Domain, ends: np.ndarray) -> None:
        self.domain, self.ends = domain, ends  # the highest corner of each span of time

    def __call__(self, expression: Expression, coords: jax.Array, anywhere: bool) -> jax.Array:
        """What is known `anywhere` within the bounds has values in holes, and at all times."""

        def on_tile(coords: jax.Array) -> jax.Array:
            values = self._values(expression, coords, self._spans(coords))
            return values * jnp.where(self._is_solved(coords, anywhere), 1, jnp.nan)

        if (count := coords.shape[1]) <= TILE:
            return on_tile(coords)
        tiles = jnp.pad(coords, [(0, 0), (0, -count % TILE)], "edge").reshape(len(coords), -1, TILE)
        return jax.lax.map(on_tile, tiles.swapaxes(0, 1)).ravel()[:count]

    def _values(self, expression: Expression, coords: jax.Array, spans: jax.Array) -> jax.Array:
        raise NotImplementedError

    def _spans(self, coords: jax.Array) -> jax.Array:
        if len(self.ends) == 1:
            return jnp.zeros(coords.shape[1], jnp.int32)
        return jnp.searchsorted(self.ends[:-1, self.domain.time], coords[self.domain.time])

    def _levels(self, coords: jax.Array) -> jax.Array:
        """As shares of the domain's size."""
        point = dict(zip(self.domain.names, coords, strict=True))
        return self.domain.level(point, jnp) / self.domain.size

    def _is_solved(self, coords: jax.Array, anywhere: bool) -> jax.Array:
        low, high = self.domain.low, self.domain.high
        slack = BOUNDS_SLACK * (high - low)
        is_unfinished = (self.ends[-1] < high - slack) & (not anywhere)
        last = np.where(is_unfinished, self.ends[-1], high + slack)
        within = ((coords >= np.c_[low - slack]) & (coords <= np.c_[last])).all(axis=0)
        if anywhere or self.domain.is_box:
            return within
        return within & (self._levels(coords) <= SHAPE_SLACK)


class SnapshotLookup(Lookup):
    """A tile of points is given to each network that may hold some of them."""

    def __init__(self, domain: Domain, model: Model, snapshot: Snapshot) -> None:
        super().__init__(domain, np.array([frame.high for frame in snapshot.frames]))
        self.model, self.constants = model.resized(snapshot.size), snapshot.constants
        cells = list(zip(snapshot.params, snapshot.frames, strict=True))
        if snapshot.counts.slabs:  # a network is its own tangent at its weights
            cells = [(p, f._replace(anchor=p) if f.anchor is None else f) for p, f in cells]
        self.cells = jax.tree.map(lambda *leaves: np.array(leaves, float), *cells)

    def __call__(self, expression: Expression, coords: jax.Array, anywhere: bool) -> jax.Array:
        if len(self.ends) == 1 or coords.shape[1] <= TILE:
            return super().__call__(expression, coords, anywhere)
        order = jnp.argsort(coords[self.domain.time])  # so that a tile meets few of them
        values = super().__call__(expression, coords[:, order], anywhere)
        return values.at[order].set(values)

    def _values(self, expression: Expression, coords: jax.Array, spans: jax.Array) -> jax.Array:
        cells = jax.tree.map(partial(jnp.asarray, dtype=coords.dtype), self.cells)

        def in_cell(number: Any) -> jax.Array:
            params, frame = nth(cells, number)
            return Evaluator(self.model, expression).traced(params, frame, self.constants, coords)

        def more(number: jax.Array, values: jax.Array) -> jax.Array:
            return jnp.where(spans == number, in_cell(number), values)

        blank = jnp.zeros_like(jax.eval_shape(in_cell, 0))
        return jax.lax.fori_loop(spans.min(), spans.max() + 1, more, blank)


class MosaicLookup(Lookup):
    """The trees of all sheets stand in one table, as do their cells."""

    def __init__(self, shapes: Regions, expansions: Expansions, mosaic: Mosaic) -> None:
        meshes = [sheet.mesh for sheet in mosaic.sheets]
        super().__init__(shapes.domain, np.array([mesh.high for mesh in meshes]))
        self.shapes, self.expansions, self.mosaic = shapes, expansions, mosaic
        self.starts = np.array([mesh.low for mesh in meshes])
        self.regions = np.concatenate([mesh.regions for mesh in meshes])
        self.sheets = np.repeat(np.arange(len(meshes)), [*map(len, meshes)])  # by cell
        nodes = [len(mesh.tree.splits) for mesh in meshes]
        self.roots = np.cumsum(nodes) - nodes
        self.splits = np.concatenate([mesh.tree.splits for mesh in meshes])  # by node, as the rest
        self.cuts = np.concatenate([mesh.tree.layout.cuts for mesh in meshes])
        seconds = np.concatenate([mesh.tree.layout.second for mesh in meshes])
        self.seconds = seconds + np.repeat(self.roots, nodes)
        firsts = np.cumsum([0, *(len(mesh.tree.sides) for mesh in meshes)])
        leaves = np.concatenate([mesh.leaves for mesh in meshes]) + firsts[self.sheets]
        self.table = np.full((sum(nodes), shapes.count), -1)
        self.table[np.flatnonzero(self.splits == LEAF)[leaves], self.regions] = range(len(leaves))

    def _values(self, expression: Expression, coords: jax.Array, spans: jax.Array) -> jax.Array:
        regions = self.shapes.owner(list(coords)) if self.shapes else 0 * spans
        cells = jnp.asarray(self.table)[self._leaves(coords, spans), regions]
        if self.shapes or not self.domain.is_box:
            cells = self._settled(cells, coords, spans, regions)
        mosaic, evaluator = self.mosaic, MosaicEvaluator(self.shapes, self.expansions, expression)
        first, weights = mosaic.sheets[0], jnp.asarray(mosaic.weights)[cells]
        centres, halves = jnp.asarray(mosaic.frames)[cells].transpose(1, 2, 0)
        local = (coords - centres) / halves
        jet = first.network.jets(weights, local, halves, evaluator.indices, jnp)
        return evaluator.traced(first.unknowns, mosaic.constants, coords, {}, jet.values())

    def _leaves(self, coords: jax.Array, spans: jax.Array) -> jax.Array:
        """The node at which each point's way down its tree ends."""
        splits, cuts, seconds = map(jnp.asarray, (self.splits, self.cuts, self.seconds))
        low, high = (jnp.asarray(corners)[spans].T for corners in (self.starts, self.ends))
        unit = (coords - low) / (high - low)

        def descend(nodes: jax.Array) -> jax.Array:
            axes = splits[nodes]
            is_below = unit[axes, jnp.arange(len(axes))] < cuts[nodes]
            return jnp.where(axes == LEAF, nodes, jnp.where(is_below, nodes + 1, seconds[nodes]))

        roots = jnp.asarray(self.roots)[spans]
        return jax.lax.while_loop(lambda nodes: (splits[nodes] != LEAF).any(), descend, roots)

    def _settled(
        self, cells: jax.Array, coords: jax.Array, spans: jax.Array, regions: jax.Array
    ) -> jax.Array:
        """As in `Mesh.owners`, a point beside a boundary may belong to the nearest cell."""
        centres, halves = jnp.asarray(self.mosaic.frames).swapaxes(0, 1)
        is_beyond = (jnp.abs(coords.T - centres[cells]) > 1.001 * halves[cells]).any(axis=1)
        is_stray = ((cells < 0) | is_beyond) & (self._levels(coords) < 2 * SHAPE_SLACK)

        def settle(state: tuple) -> tuple:
            cells, is_stray = state
            point = jnp.argmax(is_stray)
            gaps = (jnp.abs(coords[:, point] - centres) - halves).max(axis=1)
            is_near = (regions[point] == self.regions) & (spans[point] == self.sheets)
            nearest = jnp.argmin(jnp.where(is_near, gaps, jnp.inf))
            return cells.at[point].set(nearest), is_stray.at[point].set(False)

        return jax.lax.while_loop(lambda state: state[1].any(), settle, (cells, is_stray))[0]
