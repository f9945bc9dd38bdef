"""Constants that are more than a number: fitted, ranged, or different in each region."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any

from jaxpinn.errors import InputError, finite_number
from jaxpinn.geometry.shapes import interval


@dataclass(frozen=True)
class Unknown:
    """A constant to fit, from a guess; with `varies_with`, a function of those coordinates."""

    guess: float
    _: KW_ONLY
    positive: bool = False
    varies_with: Sequence[str] = ()

    def __post_init__(self) -> None:
        names = [self.varies_with] if isinstance(self.varies_with, str) else self.varies_with
        object.__setattr__(self, "varies_with", tuple(dict.fromkeys(names)))
        object.__setattr__(self, "guess", finite_number("An Unknown's guess", self.guess))
        if self.positive and self.guess <= 0:
            raise InputError(f"A positive Unknown needs a positive guess; got {self.guess}.")


@dataclass(frozen=True)
class Range:
    """One model for all values of a constant from `low` to `high`, which becomes a coordinate."""

    low: float
    high: float

    def __post_init__(self) -> None:
        for name, end in zip(
            ("low", "high"), interval("a Range", (self.low, self.high)), strict=True
        ):
            object.__setattr__(self, name, end)


class Piecewise:
    """A constant with a value for each region, `Piecewise(left=1, right=Unknown(10))`."""

    def __init__(self, **values: float | Unknown) -> None:
        self.values = {
            region: value if isinstance(value, Unknown) else finite_number(f"{region}=", value)
            for region, value in values.items()
        }

    def __repr__(self) -> str:
        return f"Piecewise({', '.join(f'{key}={value}' for key, value in self.values.items())})"


SPECIAL = Unknown, Range, Piecewise
Constant = float | Unknown | Range | Piecewise


def checked(name: str, value: Any) -> Constant:
    if isinstance(value, SPECIAL):
        return value
    return finite_number(f"The constant {name}", value)


def unknowns(constants: Mapping[str, Constant]) -> dict[str, Unknown]:
    """All that is fitted, by name; a region's own is called `k[region]`."""
    flat: dict[str, Any] = {}
    for name, value in constants.items():
        pieces = value.values.items() if isinstance(value, Piecewise) else ()
        flat |= {name: value} | {f"{name}[{region}]": piece for region, piece in pieces}
    return {name: value for name, value in flat.items() if isinstance(value, Unknown)}


def describe(value: Constant) -> Any:
    """A constant as JSON."""
    if isinstance(value, Piecewise):
        return ["Piecewise", {region: describe(piece) for region, piece in value.values.items()}]
    return value if isinstance(value, float | int) else [type(value).__name__, asdict(value)]


def rebuild(description: Any) -> Any:
    """The constant that `describe` gave this for."""
    if not isinstance(description, list):
        return description
    kind, given = description
    if kind == "Piecewise":
        return Piecewise(**{region: rebuild(piece) for region, piece in given.items()})
    return {"Unknown": Unknown, "Range": Range}[kind](**given)
