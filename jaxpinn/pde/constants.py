"""Constants that are more than a number: fitted, ranged, tabulated, or different in each region."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from jaxpinn.errors import finite_number
from jaxpinn.geometry.shapes import interval
from jaxpinn.pde.tabulated import Table
from jaxpinn.pde.unknowns import Unknown


@dataclass(frozen=True)
class Range:
    """One model for all values of a constant from `low` to `high`, which becomes a coordinate."""

    low: float
    high: float

    def __post_init__(self) -> None:
        low, high = interval("a Range", (self.low, self.high))
        object.__setattr__(self, "low", low)
        object.__setattr__(self, "high", high)


class Piecewise:
    """A constant with a value for each region, `Piecewise(left=1, right=Unknown(10))`."""

    def __init__(self, **values: complex | Unknown) -> None:
        self.values = {
            region: value if isinstance(value, Unknown) else finite_scalar(f"{region}=", value)
            for region, value in values.items()
        }

    def __repr__(self) -> str:
        return f"Piecewise({', '.join(f'{key}={value}' for key, value in self.values.items())})"


SPECIAL = Unknown, Range, Piecewise, Table, complex
Constant = float | complex | Unknown | Range | Piecewise | Table


def checked(name: str, value: Any) -> Constant:
    if isinstance(value, SPECIAL) and not isinstance(value, complex):
        return value
    return finite_scalar(f"The constant {name}", value)


def finite_scalar(what: str, value: Any) -> float | complex:
    if isinstance(value, complex) or (hasattr(value, "dtype") and np.iscomplexobj(value)):
        return complex(finite_number(what, value.real), finite_number(what, value.imag))
    return finite_number(what, value)


def unknowns(constants: Mapping[str, Constant]) -> dict[str, Unknown]:
    """All that is fitted, by name; a region's own is called `k[region]`."""
    flat: dict[str, Any] = {}
    for name, value in constants.items():
        pieces = value.values.items() if isinstance(value, Piecewise) else ()
        flat |= {name: value} | {f"{name}[{region}]": piece for region, piece in pieces}
    return {name: value for name, value in flat.items() if isinstance(value, Unknown)}


def describe(value: Any) -> Any:
    """A constant other than a table, as JSON."""
    if isinstance(value, Piecewise):
        return ["Piecewise", {region: describe(piece) for region, piece in value.values.items()}]
    if isinstance(value, complex):
        return ["complex", {"real": value.real, "imag": value.imag}]
    if isinstance(value, float | int):
        return value
    return [type(value).__name__, {k: v for k, v in asdict(value).items() if v is not None}]


def rebuild(description: Any) -> Any:
    """The constant that `describe` gave this for."""
    if not isinstance(description, list):
        return description
    kind, given = description
    if kind == "Piecewise":
        return Piecewise(**{region: rebuild(piece) for region, piece in given.items()})
    return {"Unknown": Unknown, "Range": Range, "complex": complex}[kind](**given)
