"""The unknowns of a solution: the values of a law, and how well the data fix each."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.models.mosaic import Mosaic
from jaxpinn.models.snapshot import Snapshot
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


class Law:
    """An unknown law. It is NaN where its field never goes, since nothing there was fitted."""

    def __init__(self, scope: Scope, name: str, snapshot: Snapshot | Mosaic) -> None:
        assert isinstance(snapshot, Mosaic)
        self.name, self.field, self.unknown = name, scope.laws[name], scope.unknowns[name]
        ends, self.places = np.split(scope.coefficients_of(name), [2])
        self.range = snapshot.sheets[0].unknowns[ends]  # the least and largest value of its field
        self.coefficients = snapshot.sheets[0].unknowns[self.places]

    def at(self, given: Mapping[str, Any]) -> np.ndarray:
        return self.unknown.confined(np.tensordot(self.coefficients, self._basis(given), 1), np)

    def band(self, covariance: np.ndarray, given: Mapping[str, Any]) -> np.ndarray:
        return _deviation(self._basis(given), covariance, self.places)

    def _basis(self, given: Mapping[str, Any]) -> np.ndarray:
        if list(given) != [self.field]:
            raise InputError(f"The law {self.name} takes {self.field} alone; got {list(given)}.")
        try:
            argument = np.asarray(given[self.field]).astype(float, casting="same_kind")
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.field} must be real numbers: {error}") from None
        low, high = self.range
        is_within = np.abs(2 * argument - low - high) <= (1 + 2 * SLACK) * (high - low)
        return np.array(law_basis(np.where(is_within, argument, np.nan), low, high))


def field_band(scope: Scope, name: str, covariance: np.ndarray, coords: np.ndarray) -> np.ndarray:
    """At `coords` (coordinates, points)."""
    series, domain, zero = scope.series[scope.rows_of(name)[0]], scope.domain, (0,) * len(coords)
    chunks = np.array_split(coords, coords.shape[1] // CHUNK + 1, axis=1)
    bases = (series.basis(domain.low, domain.high, chunk, [zero], np)[zero] for chunk in chunks)
    return np.concat([_deviation(each, covariance, scope.coefficients_of(name)) for each in bases])


def _deviation(basis: np.ndarray, covariance: np.ndarray, places: np.ndarray) -> np.ndarray:
    spread = np.tensordot(covariance[np.ix_(places, places)], basis, 1)
    return np.sqrt(np.sum(basis * spread, axis=0).clip(0))
