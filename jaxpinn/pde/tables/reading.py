"""Choose the reader for a source."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.pde.tables.arrays import from_arrays, from_matlab, from_npz
from jaxpinn.pde.tables.names import Wanted
from jaxpinn.pde.tables.table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".ods")
BINARY_XLS = b"\xd0\xcf\x11\xe0"  # instruments often give that suffix to text


def read_table(
    source: str | os.PathLike | Mapping[str, Any],
    required: Collection[str],
    optional: Collection[str] = (),
    reserved: Collection[str] = (),
    gaps: bool = False,
) -> Table:
    """Read the named columns, in any order and letter case; others are ignored.

    A column with a `reserved` name, such as T, is never taken for another name, such as t. All
    numbers are finite, except that with `gaps` an optional column is NaN where it has none.
    """
    table = _from_source(source, Wanted(required, optional, reserved))
    for name, values in table.columns.items():
        is_wrong = np.isinf(values) if gaps and name in optional else ~np.isfinite(values)
        table.refuse_rows(is_wrong, f"{name} is missing or not finite")
    return table


def _from_source(source: str | os.PathLike | Mapping[str, Any], wanted: Wanted) -> Table:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "keys"):
            kind = type(source).__name__
            raise InputError(f"The data must be a path or a dict of columns; it is of type {kind}.")
        return from_arrays(source, wanted, "The data")
    path = Path(os.path.expanduser(source))
    try:
        return _from_file(path, wanted)
    except (InputError, ImportError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = error.strerror if isinstance(error, OSError) else None
        cause = cause or f"it is damaged, or not what its suffix says ({str(error).strip()[:200]})"
        raise InputError(f"Cannot read {path}: {cause}.") from error


def _from_file(path: Path, wanted: Wanted) -> Table:
    """The readers of text and sheets are slow to import, so each is imported when it is needed."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return from_npz(path, wanted)
    if suffix == ".mat":
        return from_matlab(path, wanted)
    data = path.read_bytes()
    if suffix in WORKBOOKS or (suffix == ".xls" and data.startswith(BINARY_XLS)):
        from jaxpinn.pde.tables.sheets import from_workbook

        return from_workbook(data, wanted, str(path))
    from jaxpinn.pde.tables.text import decode, from_text

    return from_text(decode(data), wanted, str(path))
