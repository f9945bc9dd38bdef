"""A term's residuals, and their slopes by the jet, at any number of points."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.tracing.poles import with_floors
from jaxpinn.backend.devices import MODERATE, QUICK, compiler_options
from jaxpinn.pde.scope import AHEAD, REGION, Scope
from jaxpinn.pde.supports import Between
from jaxpinn.pde.terms import Term

TILE = 2**12  # points of the equation in one call, so that one program serves every mesh
DIFFUSION = "factor on diffusion"  # a constant of an easier stage, which no problem can name


class Linearised(NamedTuple):
    values: np.ndarray  # (residuals, points)
    slopes: np.ndarray  # (residuals, sides, indices, fields, points)
    by_unknowns: np.ndarray  # (residuals, indices, outputs after the fields, points)


class Pointwise:
    """A point has one *side*, which is the cell that it reads, and two on an interface."""

    def __init__(self, scope: Scope, term: Term, is_equation: bool = False) -> None:
        self.scope, self.term, self.is_equation = scope, term, is_equation
        self.floors: np.ndarray | None = None  # of its divisors, if any is kept from zero
        self.normalised: Sequence[int] = ()  # fields with which a flux's coefficient jumps
        self.indices = tuple(sorted(term.expression.indices))
        self.sides = 1 + isinstance(term.support, Between)
        self._copies = max(len(scope.regions), 1) if is_equation else 1  # all but one are zero
        self._tile = TILE // (1 if is_equation and scope.domain.space else 8)
        suffix = f" in {scope.regions.names[0]}" if self._copies > 1 else ""
        self.names = [n.removesuffix(suffix) for n in term.names[: len(term.names) // self._copies]]
        # Diffusion is the equation's highest derivatives in space, from the second on.
        orders = np.array(self.indices)[:, list(scope.domain.space)].sum(axis=1)
        self.diffusive = (orders == max(*orders, 2)) & is_equation
        options = compiler_options(MODERATE if is_equation else QUICK)
        self._compiled = jax.jit(self._linearised, compiler_options=options)
        self._divided = jax.jit(self._with_divisors, compiler_options=compiler_options(QUICK))

    def __call__(
        self,
        coords: np.ndarray,
        normals: np.ndarray,
        regions: np.ndarray,
        jets: np.ndarray,
        unknowns: np.ndarray,
        constants: Mapping[str, float],
    ) -> Linearised:
        """For `regions` (sides, points), and jets of the shapes that their slopes have."""
        compiled = partial(self._compiled, self.floors, {DIFFUSION: 1.0, **constants})
        found = Linearised(*self._by_tiles(compiled, jets, unknowns, coords, normals, regions))
        if self.normalised:
            self._normalise(found)
        return found

    def but(self, **changes: object) -> Self:
        """With other floors or normalised fields, and the same programs."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    @cached_property
    def divides(self) -> bool:
        """By anything that depends on the fields."""
        jets = np.zeros((1, len(self.indices), len(self.scope.fields), 2))
        coords, regions = np.zeros((len(self.scope.domain.names), 2)), np.zeros((1, 2), int)
        constants = {DIFFUSION: 1.0, **self.scope.numbers}
        return bool(self._divided.eval_shape(constants, jets, coords, regions)[1].size)

    def with_divisors(
        self,
        coords: np.ndarray,
        regions: np.ndarray,
        jets: np.ndarray,
        constants: Mapping[str, float],
    ) -> list[np.ndarray]:
        """Those of an equation in which nothing is fitted, after its residuals with no floors."""
        return self._by_tiles(partial(self._divided, constants), jets, coords, regions)

    def _normalise(self, found: Linearised) -> None:
        """Divide each residual by its coefficient of the `normalised` fields' slopes, in place.

        If k jumps with u, least squares on q − k uₓ lets u leap between two points, or sink to
        where k is small. On q / k − uₓ it can do neither.
        """
        orders = np.array(self.indices)[:, list(self.scope.domain.space)].sum(axis=1)
        slopes = found.slopes[:, 0, orders > 0][:, :, self.normalised]
        sizes = np.abs(slopes).sum(axis=(1, 2))
        for array in found:
            array /= np.expand_dims(np.where(sizes > 0, sizes, 1), tuple(range(1, array.ndim - 1)))

    def _by_tiles(self, compiled: Callable[..., Sequence], *arrays: np.ndarray) -> list[np.ndarray]:
        count, found = arrays[0].shape[-1], list[np.ndarray]()
        for start in range(0, max(count, 1), self._tile):
            part = np.s_[..., start : start + self._tile]
            tile = [array[part] for array in arrays]
            if (filled := count - start) < self._tile:
                tile = [_padded(array, self._tile) for array in tile]
            pieces = compiled(*tile)
            found = found or [np.empty((*piece.shape[:-1], count)) for piece in pieces]
            for whole, piece in zip(found, pieces, strict=True):
                whole[part] = np.asarray(piece)[..., :filled]
        return found

    def _residuals(
        self,
        jets: jax.Array,
        unknowns: jax.Array,
        coords: jax.Array,
        normals: jax.Array,
        regions: jax.Array,
        constants: Mapping[str, float],
    ) -> jax.Array:
        names, count = self.scope.domain.names, max(len(self.scope.regions), 1)
        columns = {f"n_{name}": normal for name, normal in zip(names, normals, strict=True)}
        jets *= jnp.where(self.diffusive, constants[DIFFUSION], 1)[:, None, None]
        outputs = self.scope.outputs
        rows = zip(self.indices, jets[0], jets[-1], unknowns, strict=True)
        jet = {i: [*([*own, *ahead] * count)[:outputs], *rest] for i, own, ahead, rest in rows}
        given = columns | {REGION: regions[0], AHEAD: regions[-1]}
        given["measure"] = jnp.ones_like(coords[0])
        values = jnp.stack(self.term.expression.on_points(coords, jet, given, constants))
        return values.reshape(self._copies, len(self.names), -1).sum(axis=0)

    def _with_divisors(
        self, constants: Mapping[str, float], jets: jax.Array, coords: jax.Array, regions: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        given = jets[0, :, :0], coords, coords, regions, constants
        values, divisors = with_floors(self._residuals, None, jets, *given)
        return values, jnp.array(divisors).reshape(len(divisors), coords.shape[1])

    def _linearised(
        self,
        floors: jax.Array | None,
        constants: Mapping[str, float],
        jets: jax.Array,
        unknowns: jax.Array,
        *place: jax.Array,
    ) -> tuple[jax.Array, ...]:
        def residuals(jets: jax.Array, unknowns: jax.Array) -> jax.Array:
            given: tuple = jets, unknowns, *place, constants
            if floors is None:
                return self._residuals(*given)
            return with_floors(self._residuals, floors, *given)[0]

        values, pull = jax.vjp(residuals, jets, unknowns)
        ones = (jnp.zeros_like(values).at[row].set(1) for row in range(len(values)))
        return values, *map(jnp.stack, zip(*map(pull, ones), strict=True))


def _padded(array: np.ndarray, count: int) -> np.ndarray:
    """With copies of its last point, if it has any."""
    if not array.shape[-1]:
        return np.zeros((*array.shape[:-1], count), array.dtype)
    return array[..., np.arange(count).clip(max=array.shape[-1] - 1)]
