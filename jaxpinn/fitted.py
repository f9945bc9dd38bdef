"""The unknowns of a solution: the values of a law, and how well the data fix each."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.pde.scope import Scope
from jaxpinn.pde.unknowns import law_basis

if TYPE_CHECKING:
    import pandas as pd

CHUNK = 2**14  # points whose polynomials are held at once
SLACK = 1e-3  # of a law's range, which is known only at the points of a mesh


def covariance_table(scope: Scope, covariance: np.ndarray) -> "pd.DataFrame":
    import pandas as pd

    names = scope.unknown_constants
    places = [scope.coefficients_of(name)[0] for name in names]
    return pd.DataFrame(covariance[np.ix_(places, places)], names, names)


def law_range(scope: Scope, name: str, coefficients: np.ndarray) -> np.ndarray:
    """The least and the largest value of its field."""
    return coefficients[scope.coefficients_of(name)[:2]]


def law_at(scope: Scope, name: str, coefficients: np.ndarray, argument: Any) -> np.ndarray:
    own = coefficients[scope.coefficients_of(name)[2:]]
    values = np.tensordot(own, _law_basis(scope, name, coefficients, argument), 1)
    return scope.unknowns[name].confined(values, np)


def law_band(
    scope: Scope, name: str, coefficients: np.ndarray, covariance: np.ndarray, argument: Any
) -> np.ndarray:
    basis = _law_basis(scope, name, coefficients, argument)
    return _deviation(basis, covariance, scope.coefficients_of(name)[2:])


def field_band(scope: Scope, name: str, covariance: np.ndarray, coords: np.ndarray) -> np.ndarray:
    """At `coords` (coordinates, points)."""
    series, domain, zero = scope.series[scope.rows_of(name)[0]], scope.domain, (0,) * len(coords)
    chunks = np.array_split(coords, coords.shape[1] // CHUNK + 1, axis=1)
    bases = (series.basis(domain.low, domain.high, chunk, [zero], np)[zero] for chunk in chunks)
    return np.concat([_deviation(each, covariance, scope.coefficients_of(name)) for each in bases])


def _law_basis(scope: Scope, name: str, coefficients: np.ndarray, argument: Any) -> np.ndarray:
    """NaN where the field never goes, since nothing there was fitted."""
    try:
        argument = np.asarray(argument).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"{scope.laws[name]} must be real numbers: {error}") from None
    low, high = law_range(scope, name, coefficients)
    is_within = np.abs(2 * argument - low - high) <= (1 + 2 * SLACK) * (high - low)
    return np.array(law_basis(np.where(is_within, argument, np.nan), low, high))


def _deviation(basis: np.ndarray, covariance: np.ndarray, places: np.ndarray) -> np.ndarray:
    spread = np.tensordot(covariance[np.ix_(places, places)], basis, 1)
    return np.sqrt(np.sum(basis * spread, axis=0).clip(0))
