"""Checking the coordinates that a user gives by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxpinn.errors import InputError, require_choice
from jaxpinn.geometry import Domain
from jaxpinn.geometry.vectors import split


def broadcast(domain: Domain, coordinates: Mapping[str, Any]) -> tuple[np.ndarray, ...]:
    """An array for each of the domain's coordinates."""
    names, stated = domain.names, domain.stated_names
    coordinates = split(coordinates, domain.vectors)
    for name in coordinates.keys() - names:
        require_choice("coordinate", name, stated)
    if missing := [name for name in names if name not in coordinates]:
        raise InputError(f"The coordinate {missing[0]} is missing; give each of {stated}.")
    try:
        given = (np.asanyarray(coordinates[name]) for name in names)
        real = (array.astype(float, casting="same_kind", copy=False) for array in given)
        return np.broadcast_arrays(*(np.ma.filled(array, np.nan) for array in real))
    except (TypeError, ValueError) as error:
        raise InputError(f"Coordinates must be real numbers that broadcast: {error}") from None


def refuse_beyond_bounds(domain: Domain, coords: np.ndarray) -> None:
    if (beyond := domain.beyond_bounds(coords)).any():
        point = domain.point_text(coords[:, np.argmax(beyond)])
        raise InputError(f"The point {point} is outside {domain}, where nothing was solved.")


def points_of(domain: Domain, some: Mapping[str, Any]) -> np.ndarray:
    """(coordinates, ...), within the bounds. Those that are not given are at their lowest."""
    lowest = dict(zip(domain.names, domain.low, strict=True))
    coords = np.stack(broadcast(domain, lowest | split(some, domain.vectors)))
    refuse_beyond_bounds(domain, coords.reshape(len(coords), -1))
    return coords
