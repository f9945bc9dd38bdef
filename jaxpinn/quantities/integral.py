"""A quantity's integral over the domain, a region or any place."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.geometry import TIME, Face, Place, Regions, faces, interior
from jaxpinn.geometry.charts import Chart
from jaxpinn.geometry.cubature import integrate
from jaxpinn.geometry.places import part_names
from jaxpinn.geometry.vectors import split
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import groups
from jaxpinn.quantities.coordinates import points_of
from jaxpinn.quantities.quantity import Quantity

TIGHTEST, LOOSEST, POOR = 1e-13, 1e-7, 1e-4  # errors, relative to the integral of the modulus
TIGHTEST_IN_A_SOLID = 1e-10  # where halving boxes costs much and gains little
FIRST_BOXES = {1: 32, 2: 8, 3: 2}  # along each axis of a trained network, by their number
AT_ONCE = {0: 2**14, 1: 2**9}  # integrals, by their number of axes; else 8


def integral_of(
    quantity: Quantity, at: Place | None, given: Mapping[str, Any], error: float | None
) -> np.ndarray:
    """At each of the `given` times and values of a `Range`, to a tenth of the answer's `error`."""
    domain, regions = quantity.single().domain, quantity.scope.regions
    domain.refuse_to_integrate()
    points, over = points_of(domain, given), _axes(quantity, at, split(given, domain.vectors))
    places = _places(regions, at)
    if quantity.expression.uses_normal and not all(face.has_normal for face in places):
        raise InputError(
            f"{quantity.name} needs a normal, so at= must be a part of the boundary in space."
        )
    charts, held = [Chart(face, over, regions) for face in places], points.reshape(len(points), -1)
    held[over] = np.nan

    def integrand(coords: np.ndarray, normals: np.ndarray) -> np.ndarray:
        columns = domain.normal_columns(normals) if quantity.expression.uses_normal else {}
        return quantity.on(coords, columns)

    tightest = TIGHTEST if len(charts[0].axes) < 3 else TIGHTEST_IN_A_SOLID
    wanted = np.fmin(np.inf if error is None else error / 10, LOOSEST)
    tolerance = max(wanted, tightest, 10 * np.finfo(quantity.dtype).eps)
    sides, step = partial(_sides, quantity, len(over)), AT_ONCE.get(len(charts[0].axes), 8)
    values, errors = np.empty(held.shape[1], quantity.dtype), np.empty(held.shape[1])
    for part in (slice(start, start + step) for start in range(0, len(values), step)):
        values[part], errors[part] = integrate(integrand, charts, held[:, part], sides, tolerance)
    if (worst := errors.max(initial=0)) > POOR:
        message = f"The integral of {quantity.name} is only known to {worst:.0e} of its size"
        warnings.warn(f"{message}: it is singular, rough or mere rounding.", stacklevel=3)
    return values.reshape(points.shape[1:])[()]


def _axes(quantity: Quantity, at: Place | None, given: Mapping[str, Any]) -> list[int]:
    """Those of space, and time if there is no space. So is any coordinate that `at` names."""
    domain, places = quantity.domain, at if isinstance(at, list | tuple) else [at]
    named = [z for z in domain.names if all(isinstance(p, Mapping) and z in p for p in places)]
    over = [z for z in domain.names if z in (*(domain.space_names or [TIME]), *named)]
    for name in domain.names:
        if name in given and name in over:
            section = f"for a section, use at={{{name!r}: …}}"
            remedy = "at= names it too" if name in named else section
            raise InputError(f"The integral is along {name}, so leave out {name}=: {remedy}.")
        if name not in given and name not in over:
            raise InputError(f"Give {name}=, a number or an array: the integral is over {over}.")
    return [domain.names.index(name) for name in over]


def _places(regions: Regions, at: Place | None) -> Sequence[Face]:
    """A name is that of a part of the boundary if it can be, and else that of a region."""
    domain = regions.domain
    if at is None:
        return [interior(domain)]
    if not isinstance(at, str) or at in part_names(domain) or at not in regions.names:
        return faces(domain, at)

    def trim(coords: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return 1.0 * (domain.levels(coords) < 0) * (regions.owners(coords) == number)

    number = regions.names.index(at)
    return [replace(interior(domain), trim=trim)]


def _sides(quantity: Quantity, dimensions: int, coords: np.ndarray) -> np.ndarray:
    """Of a box at each point within which the answer has no narrow feature."""
    snapshot, time, sides = quantity.snapshot, quantity.domain.time, np.empty_like(coords)
    for number, own in groups(snapshot.owners(coords, time)):
        if isinstance(snapshot, Mosaic):
            mesh = snapshot.sheets[number].mesh
            found = mesh.tree.sides[mesh.leaves_at(coords[:, own])] * (mesh.high - mesh.low)
        else:
            frame = snapshot.frames[number]
            found = (frame.high - frame.low)[None] / FIRST_BOXES.get(dimensions, 1)
        sides[:, own] = found.T
    if time is not None:
        sides[:, coords[time] > snapshot.high[time]] = np.inf
    return sides
