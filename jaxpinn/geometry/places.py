"""The places in a domain where terms hold, and uniform points on them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jaxpinn.errors import InputError, finite_number, require_choice
from jaxpinn.geometry.domain import Domain, Patch
from jaxpinn.geometry.shapes import interval
from jaxpinn.geometry.vectors import split

Selection = Mapping[str, float | tuple[float, float] | str]
Place = str | Selection | Sequence[str | Selection]
Trim = Callable[[np.ndarray, np.ndarray], np.ndarray]  # coordinates, normals -> 1, −1 to flip, or 0

PART = "part"  # the key of `at=` that narrows a named part of the boundary
STEP = 1e-7  # of the domain's size: how far to either side of a surface we look
PILOT_POINTS = 2**14
MOST_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Face:
    """Any part of a domain: its inside, a piece of its surface, a plane or a point.

    It is the part of its bounds, or of its patches, that `trim` keeps, with some coordinates fixed
    and some held within `spans`.
    """

    domain: Domain
    fixed: Mapping[int, float] = field(default_factory=dict)
    patches: Sequence[Patch] = ()
    trim: Trim | None = None
    normal: Sequence[float] | None = None  # of a plane that has one
    spans: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    @property
    def has_normal(self) -> bool:
        curved = any(p.dimension < len(p.shape.space) for p in self.patches)
        return curved or self.normal is not None

    @cached_property
    def free(self) -> list[int]:
        """The axes of the unit cube that `place` reads."""
        unread = [axis for patch in self.patches for axis in self.axes(patch)[patch.dimension :]]
        return sorted(set(range(len(self.domain.names))) - {*self.fixed, *unread})

    @cached_property
    def kept(self) -> float:
        """The share of the points that trimming keeps."""
        if self.trim is None:
            return 1.0
        unit = _latin(np.random.default_rng(0), len(self.domain.names), PILOT_POINTS)
        return float(self.place(unit, self.domain.low, self.domain.high)[2].mean())

    @cached_property
    def stretched(self) -> dict[int, tuple[float, float]]:
        """The spans that `place` maps the unit cube onto. Along a patch, it can only trim."""
        patched = [axis for patch in self.patches for axis in self.axes(patch)]
        return {axis: span for axis, span in self.spans.items() if axis not in patched}

    def axes(self, patch: Patch) -> list[int]:
        return [self.domain.names.index(name) for name in patch.shape.space_names]

    def holds(self, coords: np.ndarray) -> np.ndarray:
        """Which of some points of the domain's boundary lie on this face."""
        domain, sizes = self.domain, self.domain.high - self.domain.low
        offsets = [(coords[axis] - value) / sizes[axis] for axis, value in self.fixed.items()]
        offsets += [patch.distances(coords, domain.names) / domain.size for patch in self.patches]
        return np.all(np.abs(offsets) <= STEP, axis=0) & self.spanned(coords)

    def spanned(self, coords: np.ndarray) -> np.ndarray:
        """Which points lie within all of its spans."""
        found = np.ones(coords.shape[1], bool)
        for axis, (start, end) in self.spans.items():
            found &= (start <= coords[axis]) & (coords[axis] <= end)
        return found

    def meets(self, low: np.ndarray, high: np.ndarray) -> bool:
        """Whether a box has its fixed coordinates, and more than an end of each span."""
        return all(low[axis] <= z <= high[axis] for axis, z in self.fixed.items()) and all(
            start < high[axis] and low[axis] < end for axis, (start, end) in self.spans.items()
        )

    def narrowed(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A box, cut to the spans. One that it misses is taken whole, and so lies outside it."""
        low, high = np.array(low, float), np.array(high, float)
        for axis, (start, end) in self.stretched.items():
            shared = max(low[axis], start), min(high[axis], end)
            low[axis], high[axis] = shared if shared[0] < shared[1] else (start, end)
        return low, high

    def place(self, unit: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
        """Coordinates, outward normals and which points to keep, for points of the unit cube."""
        low, high = self.narrowed(low, high) if self.spans else (low, high)
        coords = low[:, None] + (high - low)[:, None] * unit
        normals = np.zeros_like(coords)
        for patch in self.patches:
            axes = self.axes(patch)
            coords[axes], normals[axes] = patch.place(unit[axes[: patch.dimension]])
        for axis, value in self.fixed.items():
            coords[axis] = value
        if self.domain.unbounded:
            for axis, row in self.domain.unbounded_coordinates(coords, unit).items():
                coords[axis] = coords[axis] if axis in (*self.fixed, *self.spans) else row
        if self.normal is not None:
            normals[:] = np.array(self.normal)[:, None]
        signs = self.trim(coords, normals) if self.trim else np.ones(coords.shape[1])
        if self.spans.keys() - self.stretched.keys():
            signs = signs * self.spanned(coords)
        return coords, normals * signs, signs != 0

    def draw(
        self, rng: np.random.Generator, low: np.ndarray, high: np.ndarray, count: int
    ) -> np.ndarray:
        """Uniform coordinates above their normals (2, coordinates, count); one of a lone point."""
        found, lacking = [], count if self.free else 1
        while lacking:
            tried = lacking if self.kept == 1 else min(1.1 * lacking / self.kept + 8, MOST_AT_ONCE)
            *arrays, keep = self.place(_latin(rng, len(low), math.ceil(tried)), low, high)
            found.append(np.stack(arrays)[..., keep][..., :lacking])
            lacking -= found[-1].shape[-1]
        return np.concatenate(found, axis=-1)


def spread(rng: np.random.Generator, low: np.ndarray, high: np.ndarray, count: int) -> np.ndarray:
    """Uniform points (coordinates, count) of a box."""
    return low[:, None] + (high - low)[:, None] * _latin(rng, len(low), count)


def grid(domain: Domain) -> dict[str, np.ndarray]:
    """Axes to score and plot on: 2001 x 101 in space and time, or 301 along several in space."""
    in_space = 2001 if len(domain.space) == 1 else 301
    counts = dict.fromkeys(domain.space_names or domain.names, in_space)
    return {name: np.linspace(*ends, counts.get(name, 101)) for name, ends in domain.bounds.items()}


def interior(domain: Domain) -> Face:
    if domain.is_box:
        return Face(domain)
    face = Face(domain, patches=domain.cover(), trim=lambda z, _: 1.0 * (domain.levels(z) < 0))
    if not face.kept:
        raise InputError(f"The domain {domain} is empty, or fills under 1e-4 of its bounds.")
    return face


def faces(domain: Domain, at: Place) -> list[Face]:
    """Read a condition's `at=`."""
    found: list[Face] = []
    if isinstance(at, str):
        found = _part(domain, at)
    elif isinstance(at, Mapping) and at:
        found = [face for face in _selected(domain, at) if face.kept]
    elif isinstance(at, Sequence):
        found = [face for place in at for face in faces(domain, place)]
    if not found:
        raise InputError(
            f"at={at!r} selects no points of {domain}: it misses the domain. Give 'boundary' "
            f"(which is in space), a part's name, a face such as "
            f"{{{domain.names[0]!r}: {domain.low[0]:g}}}, or a list of those."
        )
    return found


def part_names(domain: Domain) -> list[str]:
    labels = (label for patch in domain.surface() for label in patch.labels)
    return list(dict.fromkeys(["boundary", *labels]))


def surfaces(
    domain: Domain, patches: Sequence[Patch], inner: Callable, outer: Callable
) -> list[Face]:
    """Where the patches have `inner` points on one side and `outer` ones on the other."""
    separates = _separates(domain, inner, outer)

    def once(earlier: set[Domain]) -> Trim:
        def trim(coords: np.ndarray, normals: np.ndarray) -> np.ndarray:
            signs = separates(coords, normals)
            for shape in earlier:  # where two shapes share a side, the first one has it
                signs *= np.abs(shape.levels(coords, domain.names)) > STEP * domain.size / 100
            return signs

        return trim

    found = [
        Face(domain, patches=[patch], trim=once({p.shape for p in patches[:n]} - {patch.shape}))
        for n, patch in enumerate(patches)
    ]
    return [face for face in found if face.kept]


def _separates(domain: Domain, inner: Callable, outer: Callable) -> Trim:
    def trim(coords: np.ndarray, normals: np.ndarray) -> np.ndarray:
        behind, ahead = (coords + sign * STEP * domain.size * normals for sign in (-1, 1))
        return 1.0 * (inner(behind) & outer(ahead)) - (inner(ahead) & outer(behind))

    return trim


def _sides(domain: Domain) -> tuple[Callable, Callable]:
    return lambda z: domain.levels(z) < 0, lambda z: domain.levels(z) >= 0


def _part(domain: Domain, name: str) -> list[Face]:
    require_choice("place", name, part_names(domain))
    if name == "boundary" and domain.is_box:
        sides = [{axis: ends[axis]} for axis in domain.space for ends in (domain.low, domain.high)]
        return [_plane(domain, fixed, {}) for fixed in sides]
    chosen = [patch for patch in domain.surface() if name in ("boundary", *patch.labels)]
    return surfaces(domain, chosen, *_sides(domain))


def _selected(domain: Domain, at: Selection) -> list[Face]:
    """Each coordinate has a value or an interval, in the domain or on a named part of it."""
    fixed, spans, part = {}, {}, at.get(PART)
    for name, given in split(at, domain.vectors).items():
        if name == PART and isinstance(part, str):
            continue
        require_choice("coordinate", name, domain.names)
        axis, what = domain.names.index(name), f"at[{name!r}]"
        if isinstance(given, tuple | list) or np.ndim(given):
            start, end = (_snapped(domain, at, name, z) for z in interval(what, given))
            spans[axis] = interval(what, (start, end))
        else:
            fixed[axis] = _snapped(domain, at, name, finite_number(what, given))
    if not isinstance(part, str):
        return [_plane(domain, fixed, spans)]
    if fixed.keys() & domain.space:
        raise InputError(f"at={dict(at)} names a part, so a coordinate in space needs an interval.")
    return [
        replace(face, fixed={**face.fixed, **fixed}, spans=spans)
        for face in _part(domain, part)
        if all(spans[a][0] <= z <= spans[a][1] for a, z in face.fixed.items() if a in spans)
    ]


def _snapped(domain: Domain, at: Selection, name: str, value: float) -> float:
    """A coordinate's value, or the bound that it is within rounding of."""
    low, high = domain.bounds[name]
    value = next((end for end in (low, high) if abs(value - end) <= STEP * (high - low)), value)
    if not low <= value <= high:
        raise InputError(f"at={dict(at)} misses the domain: {name} is in [{low}, {high}].")
    return value


def _plane(domain: Domain, fixed: dict[int, float], spans: dict[int, tuple[float, float]]) -> Face:
    """The boundary in a plane if there is any; otherwise all of the domain that the plane holds."""
    across, normal = [axis for axis in fixed if axis in domain.space], np.zeros(len(domain.names))
    if domain.is_box:
        for axis in across:
            normal[axis] = int(fixed[axis] == domain.high[axis]) - (fixed[axis] == domain.low[axis])
        outward = tuple(normal) if np.count_nonzero(normal) == 1 else None
        return Face(domain, fixed, normal=outward, spans=spans)
    if not across and not spans.keys() & domain.space:
        return replace(interior(domain), fixed=fixed, spans=spans)
    normal[across] = 1
    side = Face(domain, fixed, (), _separates(domain, *_sides(domain)), tuple(normal), spans)
    if len(across) == 1 and side.kept:
        return side
    slack = 10 * STEP * domain.size * (len(across) == len(domain.space))  # a point may be rounded
    return Face(domain, fixed, trim=lambda z, _: 1.0 * (domain.levels(z) <= slack), spans=spans)


def _latin(rng: np.random.Generator, dimensions: int, count: int) -> np.ndarray:
    """Points of the unit cube, stratified along each axis: a Latin hypercube."""
    cells = rng.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1)
    return (cells + rng.random(cells.shape)) / count
