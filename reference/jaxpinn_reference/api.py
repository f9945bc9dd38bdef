"""Checks a request, then evaluates the named solution on the requested grid."""

from collections.abc import Collection, Mapping

import numpy as np

from jaxpinn_reference.catalogue import CATALOGUE, NAMES, NUMERICAL_DOMAIN
from jaxpinn_reference.disk_cache import cached


class OutOfRangeError(ValueError):
    """A constant or coordinate lies outside the range where the solution's accuracy is known."""


def solve(
    name: str, axes: Mapping[str, np.ndarray], constants: Mapping[str, float], *, cache: bool = True
) -> np.ndarray:
    """The solution of problem `name` on the tensor grid of `axes`, one dimension each, in order.

    Each axis is a 1-D array in any order and with any spacing. Numerical solutions are kept on
    disk unless `cache` is false. Raises `OutOfRangeError` where 1e-10 accuracy is not established.
    """
    if name not in CATALOGUE:
        raise ValueError(f"no reference is named {name!r}; choose from {', '.join(NAMES)}")
    reference = CATALOGUE[name]
    _require_keys(name, "axes", axes, reference.coordinates)
    _require_keys(name, "constants", constants, reference.constants)
    axes = {coordinate: _as_axis(coordinate, axis) for coordinate, axis in axes.items()}
    constants = {constant: float(value) for constant, value in constants.items()}
    for constant, value in constants.items():
        _require_range(name, constant, value, *reference.constants[constant])

    if not reference.numerical:
        grid = dict(zip(axes, np.ix_(*axes.values()), strict=True))
        return reference.function(**grid, **constants)

    for coordinate, axis in axes.items():
        for end in axis.min(), axis.max():
            _require_range(name, coordinate, end, *NUMERICAL_DOMAIN[coordinate])

    def compute() -> np.ndarray:
        times, positions = np.unique(axes["t"], return_inverse=True)
        return reference.function(axes["x"], times, **constants)[:, positions]

    u = cached(compute, name, axes, constants) if cache else compute()
    return u if tuple(axes) == reference.coordinates else u.T


def _as_axis(coordinate: str, values: np.ndarray) -> np.ndarray:
    axis = np.asarray(values, dtype=np.float64)
    if axis.ndim != 1 or axis.size == 0 or not np.isfinite(axis).all():
        raise ValueError(f"axis {coordinate} must be a non-empty 1-D array of finite numbers")
    return axis


def _require_keys(name: str, kind: str, given: Collection[str], expected: Collection[str]) -> None:
    if set(given) != set(expected):
        raise ValueError(f"{name} takes the {kind} {list(expected)}, not {list(given)}")


def _require_range(name: str, quantity: str, value: float, low: float, high: float) -> None:
    if not (np.isfinite(value) and low <= value <= high):
        raise OutOfRangeError(
            f"the {name} reference needs a finite {quantity} in [{low:g}, {high:g}], not {value}"
        )
