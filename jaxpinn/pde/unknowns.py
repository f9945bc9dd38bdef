"""What is to be fitted: a constant, a function of coordinates, or a law of a field."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from types import ModuleType
from typing import Any

import jax.numpy as jnp

from jaxpinn.errors import InputError, finite_number

LAW_DEGREE = 16


@dataclass(frozen=True)
class Unknown:
    """A quantity to fit, from a guess.

    Attributes:
        guess: The value to start from.
        positive: Whether it is never negative.
        bounds: Its least and its largest value; either may be None.
        varies_with: Up to three coordinates, which make it an unknown field, or one field, which
            makes it an unknown law such as k(u).
    """

    guess: float
    _: KW_ONLY
    positive: bool = False
    bounds: tuple[float | None, float | None] | None = None
    varies_with: Sequence[str] = ()

    def __post_init__(self) -> None:
        names = [self.varies_with] if isinstance(self.varies_with, str) else self.varies_with
        object.__setattr__(self, "varies_with", tuple(dict.fromkeys(names)))
        object.__setattr__(self, "guess", finite_number("An Unknown's guess", self.guess))
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _checked(self.bounds))
        if self.positive and self.guess <= 0:
            raise InputError(f"A positive Unknown needs a positive guess; got {self.guess}.")
        low, high = self.limits
        if not (low <= self.guess <= high and low < high):
            raise InputError(
                f"An Unknown needs bounds (low, high) with low < high, and a guess within them; "
                f"got {self.bounds} and {self.guess}."
            )

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.bounds or (None, None)
        least = max(-math.inf if low is None else low, 0 if self.positive else -math.inf)
        return least, math.inf if high is None else high

    def confined(self, value: Any, xp: ModuleType = jnp) -> Any:
        """Mirrored at its limits, which unlike an exponential lets it cross many decades."""
        low, high = self.limits
        if not self.bounds:
            return xp.abs(value) if self.positive else value
        for limit, inward in [(low, 1), (high, -1)] * 2:
            if math.isfinite(limit):
                margin = inward * (value - limit)
                value = value + inward * (xp.abs(margin) - margin)
        return value


def law_basis(argument: Any, low: Any, high: Any) -> list[Any]:
    """Chebyshev's polynomials on the range that a law's field takes."""
    z = (2 * argument - low - high) / (high - low)
    basis = [0 * z + 1, z]
    while len(basis) <= LAW_DEGREE:
        basis.append(2 * z * basis[-1] - basis[-2])
    return basis


def law_value(argument: Any, low: Any, high: Any, *coefficients: Any) -> Any:
    pairs = zip(coefficients, law_basis(argument, low, high), strict=True)
    return sum(coefficient * polynomial for coefficient, polynomial in pairs)


def _checked(bounds: Any) -> tuple[float | None, ...]:
    try:
        low, high = bounds
    except (TypeError, ValueError):
        raise InputError(f"An Unknown's bounds must be (low, high); got {bounds!r}.") from None
    return tuple(
        None if end is None or end == endless else finite_number("An Unknown's bound", end)
        for end, endless in ((low, -math.inf), (high, math.inf))
    )
