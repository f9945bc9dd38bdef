"""Where an expression jumps or has a narrow peak, as interval arithmetic on its trace shows."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np

from jaxpinn.autodiff.expressions import Expression, Point
from jaxpinn.autodiff.taylor import Index
from jaxpinn.autodiff.tracing.addends import addends
from jaxpinn.autodiff.tracing.intervals import Interval, enclose, known
from jaxpinn.backend.devices import compile_locally, epsilon
from jaxpinn.geometry import Face
from jaxpinn.geometry.subdivision import TRIED_AXES, Boxes, batch, subdivide
from jaxpinn.loss.balancing import WAVENUMBER
from jaxpinn.loss.space import Setup
from jaxpinn.models.model import Frame
from jaxpinn.pde.scope import REGION, Scope

OFF_CENTRE = 0.382  # of a box; symmetry puts many zeros at its centre
FAINT = 1e-3
MOST_FOLLOWED_AXES = 4  # with more, following the fields from box to box costs too much

# (indices, coords) -> the answer's jet (indices, outputs, points)
Jets = Callable[[tuple[Index, ...], np.ndarray], np.ndarray]


class Profile:
    """An expression, traced as a function of each number of a point.

    A polynomial has no narrow features, so only the numbers that it reads through something
    steeper range over a box. The others are held at typical values.
    """

    def __init__(self, scope: Scope, expression: Expression) -> None:
        self.scope, trace = scope, scope.trace(expression)
        self.jaxpr, self.places = trace
        jet, held = self.places.jet, {*self.places.constants.values(), self.places.columns[REGION]}
        constant = [row for row, each in enumerate(scope.series, scope.outputs) if not each.axes]
        reads = trace.reads(held | {rows[row] for rows in jet.values() for row in constant})
        self.steep = [place in reads.steeply for place in range(len(self.jaxpr.invars))]
        self.may_jump = bool(reads.abruptly)
        self.followed = tuple(i for i in jet if any(self.steep[place] for place in jet[i]))
        self._enclose = self._enclosure()

    def boxes(
        self, face: Face, frame: Frame, jets: Jets, weights: np.ndarray | float = 1.0
    ) -> Boxes:
        """A tiling of the unit cube that the face maps: one flat box, if nothing steep varies."""
        follows = bool(self.followed) and len(face.free) <= MOST_FOLLOWED_AXES
        steep = [axis for axis in face.free if self.steep[self.places.coords[axis]]]
        if not (axes := face.free if follows or (face.patches and any(self.steep)) else steep):
            corner = np.zeros((len(face.domain.names), 1))
            return Boxes(corner, corner + 1, corner[:1], corner[:1])

        def enclosure(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            bounds = self._ranges(partial(self._point, face, frame, jets), low, high, axes)
            most_boxes = 2 * batch(len(low)) * min(TRIED_AXES, len(low))
            padding = [(0, 0), (0, 0), (0, most_boxes - low.shape[1])]
            found = self._enclose(np.pad(bounds, padding, "edge").astype(jnp.result_type(float)))
            least, most = np.asarray(found, float)[..., : low.shape[1]] * np.c_[weights]
            return least, most

        return subdivide(enclosure, len(face.domain.names), axes, epsilon() ** 0.8)

    def has_faint_term(self, face: Face, frame: Frame, jets: Jets, exempt: Sequence[int]) -> bool:
        """Whether a sum has a tiny addend that reads no derivative, and no `exempt` output."""
        jet = self.places.jet.items()
        spared = {n for i, rows in jet for row, n in enumerate(rows) if any(i) or row in exempt}
        flags = [number in spared for number in range(len(self.steep))]
        unit = np.random.default_rng(0).random((len(face.domain.names), 256))
        sizes = jax.vmap(lambda point: addends(self.jaxpr, list(point), flags), -1)
        found = compile_locally(sizes)(self._point(face, frame, jets, unit))
        peaks = (np.max(pairs, axis=0) for pairs in jax.device_get(found))
        return any(0 < own < FAINT * other for own, other in peaks)

    def _enclosure(self) -> Callable:
        """(2, numbers, boxes) -> (2, values, boxes)."""

        def on_box(bounds: jax.Array) -> jax.Array:
            ends = zip(*bounds, self.steep, strict=True)
            arguments = [Interval(low, high) if steep else known(low) for low, high, steep in ends]
            return jnp.array(enclose(self.jaxpr, arguments)).T

        return compile_locally(jax.vmap(on_box, -1, -1))

    def _ranges(
        self, at: Callable, low: np.ndarray, high: np.ndarray, axes: Sequence[int]
    ) -> np.ndarray:
        """Of each number on each box: that of a plane through its corners, widened by any bend."""
        inner = low + OFF_CENTRE * (high - low)
        corner = inner.copy()
        corner[axes] = low[axes]
        ends = [np.where(np.c_[np.arange(len(low)) == axis], high, corner) for axis in axes]
        values = at(np.hstack([inner, corner, *ends])).reshape(len(self.steep), len(axes) + 2, -1)
        inside, base, rises = values[:, 0], values[:, 1], values[:, 2:] - values[:, 1:2]
        bend = 2 * np.abs(base + OFF_CENTRE * rises.sum(axis=1) - inside)
        least = base + np.minimum(rises, 0).sum(axis=1) - bend
        most = base + np.maximum(rises, 0).sum(axis=1) + bend
        return np.where(np.c_[self.steep], [least, most], inside)

    def _point(self, face: Face, frame: Frame, jets: Jets, unit: np.ndarray) -> np.ndarray:
        """(numbers, points), for points of the unit cube."""
        scope, domain = self.scope, self.scope.domain
        coords, normals, _ = face.place(unit, domain.low, domain.high)
        wavenumbers = WAVENUMBER / (domain.high - domain.low)
        jet = {
            index: frame.offset * (not any(index)) + frame.scale * np.prod(wavenumbers**index)
            for index in self.places.jet
        }
        if self.followed:
            asked = coords if len(face.free) <= MOST_FOLLOWED_AXES else coords[:, :1]
            jet |= zip(self.followed, jets(self.followed, asked), strict=True)
        columns = domain.normal_columns(normals)
        columns |= {REGION: scope.regions.owners(coords), "measure": 1.0}
        point = Point(tuple(coords), {i: tuple(v) for i, v in jet.items()}, columns, scope.numbers)
        return np.array(np.broadcast_arrays(*jax.tree.leaves(point)), float)


def profile_of(setup: Setup, expression: Expression) -> Profile:
    """Traced and compiled once for all values of the constants."""
    profiles = setup.programs.setdefault(Profile, WeakKeyDictionary())
    if expression not in profiles:
        profiles[expression] = Profile(setup.problem.scope, expression)
    profile = copy.copy(profiles[expression])
    profile.scope = setup.problem.scope
    return profile
