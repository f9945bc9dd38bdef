"""Read a table from named arrays: a dict, an NPZ file or a MATLAB file."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.pde.tables.names import Wanted
from jaxpinn.pde.tables.table import Table


def from_arrays(arrays: Mapping[str, Any], wanted: Wanted, source: str) -> Table:
    keys = list(arrays)
    labels = [str(key) for key in keys]
    if missing := wanted.missing(labels):
        raise InputError(f"{source} lacks the column(s) {missing}; it has {keys[:50]}.")
    places, ignored = wanted.match(labels, source)
    found = {name: _real(arrays[keys[place]], name, source) for name, place in places.items()}
    shapes = {name: values.shape for name, values in found.items() if values.ndim}
    if len(set(shapes.values())) > 1:
        if not (grid := _on_a_grid(found, wanted.required)):
            raise InputError(
                f"{source} must hold columns of numbers of one length and shape; they have "
                f"{shapes}. For values on a grid, expand the coordinates with meshgrid."
            )
        found = grid
    columns = [values.ravel() for values in np.broadcast_arrays(*found.values())]
    rows = np.arange(len(columns[0])) + 1
    return Table(dict(zip(found, columns, strict=True)), rows, source, ignored)


def from_npz(path: Path, wanted: Wanted) -> Table:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        return from_arrays(arrays, wanted, str(path))


def from_matlab(path: Path, wanted: Wanted) -> Table:
    """The file's variables or, if it holds just a struct, that struct's fields."""
    from scipy.io import matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] > 1:
            raise InputError(f"{path} is in MATLAB's format 7.3. Save it with the option '-v7'.")
        loaded = matlab.loadmat(file, simplify_cells=True)
    arrays = {name: value for name, value in loaded.items() if not name.startswith("__")}
    if len(arrays) == 1 and isinstance(struct := next(iter(arrays.values())), dict):
        arrays = struct
    return from_arrays(arrays, wanted, str(path))


def _on_a_grid(found: dict[str, np.ndarray], axes: Collection[str]) -> dict[str, np.ndarray] | None:
    """Arrays that broadcast, if each coordinate is a vector that fits just one axis of the rest."""
    found = {name: values.squeeze() for name, values in found.items()}
    vectors = {name: found[name] for name in axes if found[name].ndim}
    shapes = {values.shape for name, values in found.items() if name not in axes}
    if len(shapes) != 1 or len({*(shape := shapes.pop())}) < len(shape):
        return None
    if sorted(vector.shape for vector in vectors.values()) != [(size,) for size in sorted(shape)]:
        return None
    return found | {
        name: vector.reshape([size if size == len(vector) else 1 for size in shape])
        for name, vector in vectors.items()
    }


def _real(given: Any, name: str, source: str) -> np.ndarray:
    """Floats, NaN where masked. What NumPy would convert with a loss is refused."""
    try:
        values = np.ma.asarray(given) if _lists_masks(given) else np.asanyarray(given)
        types = set(map(type, values.flat)) if values.dtype == object else {values.dtype.type}
        kinds = {np.dtype(kind).kind for kind in types}
        if kinds & {"M", "m"}:
            raise TypeError("it holds dates or durations. Give numbers in the problem's unit")
        if "V" in kinds and values.dtype.names:
            raise TypeError("it holds records")
        if "c" in kinds:
            values = values.astype(complex)
            if values.imag.any():
                raise TypeError(
                    "it is complex. Give each part as a column of its own, as in h_real and h_imag"
                )
            values = values.real
        return np.ma.filled(values.astype(float), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        reason = str(error)[:200].rstrip(".")
        raise InputError(f"{source}: {name} must be a column of real numbers; {reason}.") from None


def _lists_masks(given: Any) -> bool:
    """NumPy's search of a list for masks is slow, so a list of plain numbers is spared it."""
    kinds = set(map(type, given)) if isinstance(given, list | tuple) else ()
    return any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)
