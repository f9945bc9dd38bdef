"""How much a fit's readings count beside its equations, and beside each other."""

from typing import NamedTuple

import numpy as np

from jaxpinn.loss.statement import Statement


class Emphasis(NamedTuple):
    """The readings' rows are their misfits over their noise, times one `deviation`."""

    weight: float  # the norm of those rows, if every reading were missed by its column's size
    noises: np.ndarray  # by column, the root mean square of its noise
    smoothing: float  # the inverse of the roughness that a unit of the fields is expected to have

    def deviation(self, statement: Statement) -> float:
        """The standard deviation of a row."""
        ratios = statement.sizes_read / self.noises
        return self.weight / np.sqrt(statement.counts_read @ ratios**2) if len(ratios) else 0.0

    def of_columns(self, statement: Statement) -> np.ndarray:
        return self.deviation(statement) * np.sqrt(statement.counts_read) / self.noises


NO_EMPHASIS = Emphasis(0.0, np.zeros(0), 0.0)
