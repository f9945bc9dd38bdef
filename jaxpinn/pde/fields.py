"""The fields that a problem states, and the real functions that are solved for."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax.numpy as jnp

from jaxpinn.errors import InputError

PARTS = {"real": jnp.real, "imag": jnp.imag}


class Fields(tuple[str, ...]):
    """The names of the real functions. A complex field h is two of them, h_real and h_imag."""

    stated: dict[str, tuple[str, ...]]  # each of the user's fields, and its real functions

    def __new__(
        cls, given: str | Sequence[str] | Mapping[str, type], fluxes: Sequence[str] = ()
    ) -> Self:
        """`fluxes` are further ones, which the user stated as definitions."""
        if isinstance(given, cls):
            return given
        names = [given] if isinstance(given, str) else list(given)
        kinds = given if isinstance(given, Mapping) else dict.fromkeys(names, float)
        stated = {name: _parts(name, kind) for name, kind in kinds.items()}
        fields = super().__new__(cls, [*(p for name in names for p in stated[name]), *fluxes])
        fields.stated = stated
        return fields

    @property
    def kinds(self) -> dict[str, type]:
        return {name: complex if parts[1:] else float for name, parts in self.stated.items()}

    @property
    def fluxes(self) -> tuple[str, ...]:
        return self[sum(map(len, self.stated.values())) :]

    @property
    def complex(self) -> dict[str, tuple[str, ...]]:
        return {name: parts for name, parts in self.stated.items() if len(parts) > 1}

    def picked(self, part: str, values: Mapping[str, Any], default: Any) -> Any:
        """One of the real functions, from the `values` of some of the stated fields."""
        (name,) = (name for name, parts in self.stated.items() if part in parts)
        if name not in values:
            return default
        if name in self.complex:
            return PARTS[part.removeprefix(f"{name}_")](values[name])
        if jnp.iscomplexobj(values[name]):
            raise InputError(f"The field {name} is real, and is given a complex value.")
        return values[name]


def _parts(name: str, kind: Any) -> tuple[str, ...]:
    if kind is not float and kind is not complex:
        raise InputError(f"The field {name} must be float or complex; got {kind!r}.")
    return (name,) if kind is float else tuple(f"{name}_{part}" for part in PARTS)
