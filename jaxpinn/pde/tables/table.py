"""What reading a file or a dict gives."""

from dataclasses import dataclass

import numpy as np

from jaxpinn.errors import InputError


@dataclass(frozen=True)
class Table:
    """Float64 columns of one length, and the row of the source that each entry came from."""

    columns: dict[str, np.ndarray]
    rows: np.ndarray
    source: str
    ignored: tuple[str, ...] = ()  # the names of the source's other columns

    def __post_init__(self) -> None:
        if not self.rows.size:
            raise InputError(f"{self.source} has no rows.")

    def refuse_rows(self, wrong: np.ndarray, reason: str) -> None:
        if wrong.any():
            row = int(np.argmax(wrong))
            values = ", ".join(f"{name}={column[row]:g}" for name, column in self.columns.items())
            raise InputError(f"{self.source}, row {self.rows[row]} ({values}): {reason}.")


def row_error(source: str, row: int, reason: str) -> InputError:
    return InputError(f"{source}, row {row}: {reason}.")


def excerpt(text: str) -> str:
    """The start of a user's text, quoted for a message."""
    return repr(text if len(text) <= 80 else f"{text[:80]}…")
