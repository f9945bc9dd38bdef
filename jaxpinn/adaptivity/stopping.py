"""Whether to go on when nothing more pays in the present space."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from jaxpinn.adaptivity.marking import Allowance, Mark, Marker
from jaxpinn.loss.partition import Partition


class Review(NamedTuple):
    """The networks, when their answer was last judged."""

    width: int = 0
    residual: float = math.inf


@dataclass(frozen=True)
class Stopping:
    """Work goes on while it pays, and while the error is above what is wanted.

    A time limit is there to be used, so that is then round-off. Otherwise it is two thirds of the
    digits until `patience` is spent, and after that `poor`.
    """

    patience: float = 2.5e12  # operations, which take about a minute on two cores
    poor: float = 3e-5  # well within the default tolerance

    def wanted(self, eps: float, limited: bool, flops: float) -> float:
        return 0.0 if limited else eps ** (2 / 3) if flops < self.patience else self.poor

    def mark(self, networks: Partition, last: Review, stalled: bool, granted: Allowance) -> Mark:
        """For an answer that is not yet as good as is wanted."""
        paid = networks.residual < Marker.gain * last.residual
        if stalled and granted.all_wider and (paid or networks.size.width == last.width):
            return Mark.WIDEN
        return Mark.TRAIN if paid and (granted.limited or not stalled) else Mark.STOP
