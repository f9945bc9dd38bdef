"""The exceptions that users see, and helpers that word them."""

import difflib
import math
import warnings
from collections.abc import Collection
from typing import Any

FLOAT32_REMEDY = "Make it with NumPy in float64, not with jax.numpy."


class InputError(ValueError):
    """A problem, setting, file or folder cannot be used; the message says why."""


class StorageError(OSError):
    """A result could not be written; what was written before is untouched."""

    solution: Any = None  # what `solve` had reached, so that it can be saved elsewhere

    @classmethod
    def at(cls, path: object, error: Exception) -> "StorageError":
        cause = "the disk is full" if "No space left" in str(error) else str(error)[:300]
        return cls(f"Cannot write to {path}: {cause}. Earlier checkpoints are intact.")


def unknown(kind: str, name: object, choices: Collection[str]) -> InputError:
    """Build the error for a name that is not among the choices."""
    nearest = difflib.get_close_matches(str(name), list(choices), n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    valid = ", ".join(choices) or "none"
    return InputError(f"Unknown {kind} {name!r}.{hint} Valid choices: {valid}.")


def require_choice(kind: str, name: object, choices: Collection[str]) -> None:
    if not isinstance(name, str) or name not in choices:
        raise unknown(kind, name, choices)


def finite_number(what: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number; got {value!r}.")
    if is_rounded(value):
        warnings.warn(f"{what} is float32, which has seven digits. {FLOAT32_REMEDY}", stacklevel=2)
    return number


def is_rounded(values: Any) -> bool:
    """Whether they have less than double precision and have lost by it, as 0.1 has and 0.5 not."""
    if str(getattr(values, "dtype", "")) not in ("float32", "float16", "bfloat16"):
        return False
    import numpy as np  # late, so that `--help` is quick

    values = np.asarray(values, np.float32)
    return not np.array_equal(values.astype(str).astype(float), values, equal_nan=True)
