"""Columns of numbers in and out of CSV, TSV and NPZ files, and out to VTK."""

import csv
import itertools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxpinn.errors import InputError

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_LINES = 50  # how far down a file its header may stand


@dataclass(frozen=True)
class Table:
    """Finite float64 columns of one length, and the row of the source that each entry came from."""

    columns: dict[str, np.ndarray]
    rows: np.ndarray
    source: str

    def refuse_rows(self, wrong: np.ndarray, reason: str) -> None:
        if wrong.any():
            row = int(np.argmax(wrong))
            values = ", ".join(f"{name}={column[row]:g}" for name, column in self.columns.items())
            raise InputError(f"{self.source}, row {self.rows[row]} ({values}): {reason}.")


def read_table(
    source: str | os.PathLike | Mapping[str, Any],
    required: Collection[str],
    optional: Collection[str] = (),
) -> Table:
    """Read the named columns, in any order and letter case; others are ignored."""
    if not isinstance(source, str | os.PathLike):
        return _from_arrays(source, required, optional, "The data")
    path = Path(source)
    try:
        if path.suffix.lower() != ".npz":
            return _from_text(path, required, optional)
        with np.load(path, allow_pickle=False) as arrays:
            return _from_arrays(arrays, required, optional, str(path))
    except InputError:
        raise
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}") from error


def write_table(
    path: str | os.PathLike, columns: Mapping[str, np.ndarray], space: Sequence[str] = ()
) -> None:
    """Write columns with digits enough to read back the same floats.

    A VTK file has a vertex for each row, placed by the first three columns of `space`.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix in (".vtk", ".vtu"):
            _write_vtk(partial, suffix[1:], columns, space)
        elif suffix == ".npz":
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **columns)
        else:
            _write_text(partial, "\t" if suffix == ".tsv" else ",", columns)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _write_text(path: Path, separator: str, columns: Mapping[str, np.ndarray]) -> None:
    line, values = (
        separator.join(["%r"] * len(columns)) + "\n",
        np.column_stack([*columns.values()]),
    )
    with path.open("wb") as file:
        file.write(f"{separator.join(columns)}\n".encode())
        for block in np.array_split(values, len(values) // 65536 + 1):
            file.write((line * len(block) % tuple(block.ravel().tolist())).encode())


def _write_vtk(
    path: Path, kind: str, columns: Mapping[str, np.ndarray], space: Sequence[str]
) -> None:
    try:
        import meshio
    except ImportError:
        raise InputError("Writing VTK needs meshio: pip install 'jaxpinn[vtk]'.") from None
    placed = np.column_stack([columns[name] for name in (space or list(columns)[:1])[:3]])
    points = np.pad(placed, [(0, 0), (0, 3 - placed.shape[1])])
    vertices = [("vertex", np.arange(len(points))[:, None])]
    meshio.write(path, meshio.Mesh(points, vertices, point_data=dict(columns)), kind)


def _match(header: list[str], names: Collection[str], source: str) -> dict[str, int]:
    """Each name's place in a header: by its exact spelling or else in any letter case."""
    cells = [re.sub(r"\s*[(\[].*[)\]]$", "", cell.strip(' "\t#%')) for cell in header]  # no units
    places = {}
    for name in names:
        loose = [i for i, c in enumerate(cells) if c.lower() == name.lower() and c not in names]
        found = [i for i, cell in enumerate(cells) if cell == name] or loose
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} columns named {name!r}.")
        if found:
            places[name] = found[0]
    return places


def _from_arrays(
    arrays: Mapping[str, Any], required: Collection[str], optional: Collection[str], source: str
) -> Table:
    keys = list(arrays)
    places = _match([str(key) for key in keys], [*required, *optional], source)
    if missing := [name for name in required if name not in places]:
        raise InputError(f"{source} lacks the column(s) {missing}; it has {keys}.")
    try:
        values = np.broadcast_arrays(*(np.asarray(arrays[keys[i]], float) for i in places.values()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} must hold columns of numbers of one length: {error}") from None
    if len({np.shape(arrays[keys[i]]) for i in places.values()} - {()}) > 1:
        raise InputError(f"{source} must hold columns of numbers of one length and shape.")
    columns = {name: value.ravel() for name, value in zip(places, values, strict=True)}
    return _checked(Table(columns, np.arange(values[0].size) + 1, source))


def _from_text(path: Path, required: Collection[str], optional: Collection[str]) -> Table:
    import pandas as pd

    skipped, separator, header = _find_header(path, required)
    places = _match(header, [*required, *optional], str(path))

    def read(**options: Any) -> pd.DataFrame:
        return pd.read_csv(
            path,
            sep=r"\s+" if separator == " " else separator,
            skiprows=skipped + 1,
            names=range(len(header) + 1),  # one spare, to notice a row with too many cells
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            encoding="utf-8-sig",
            low_memory=False,
            **options,
        )

    frame = read().dropna(how="all")
    if textual := [place for place in places.values() if frame[place].dtype.kind not in "fi"]:
        first = frame[list(places.values())].iloc[:1].stack().dropna().astype(str)
        if (
            len(frame) > 1
            and len(first) > 1
            and not first.str.fullmatch(r".*\d[.,]\d.*|[\W\deE]*\d\W*").any()
        ):
            frame = frame.iloc[1:]  # a row of units
        frame = frame.replace(dict.fromkeys(textual, "−"), "-", regex=True)
    if separator != "," and textual:
        frame = _with_decimal_commas(frame, list(places.values()), path)
    rows = frame.index.to_numpy() + skipped + 2
    if (spare := frame[len(header)].notna().to_numpy()).any():
        raise InputError(f"{path}, row {rows[spare][0]}: there are more cells than in the header.")
    columns = {}
    for name, place in places.items():
        cells = frame[place]
        if (
            text := (pd.to_numeric(cells, errors="coerce").isna() & cells.notna()).to_numpy()
        ).any():
            found = cells[text].iloc[0]
            raise InputError(f"{path}, row {rows[text][0]}: {name} is {found!r}, not a number.")
        columns[name] = cells.to_numpy(float)
    return _checked(Table(columns, rows, str(path)))


def _with_decimal_commas(frame: Any, places: list[int], path: Path) -> Any:
    """Read 0,5 as 0.5, unless every comma could also group thousands."""
    cells = frame[places].stack().dropna().astype(str).str.strip()
    commas = cells[cells.str.contains(",")]
    if len(commas) and commas.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all():
        raise InputError(
            f"{path}: {commas.iloc[0]!r} is ambiguous. Write a decimal point, or none."
        )
    return frame.replace(dict.fromkeys(places, ","), ".", regex=True)


def _find_header(path: Path, required: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names every required column: its number, separator and cells."""
    with path.open(encoding="utf-8-sig") as file:
        lines = [file.readline() for _ in range(HEADER_LINES)]
    readings = []
    for (number, line), separator in itertools.product(enumerate(lines), SEPARATORS):
        text = line.strip("#% \r\n")
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
        if len(_match(cells, required, str(path))) == len(required):
            readings.append((number, separator, cells))

    def is_title(reading: tuple) -> bool:
        """A title may mention the names too, but has no numbers under it."""
        below = (text for text in lines[reading[0] + 1 :] if text.strip(",;| \t\r\n"))
        return not re.search(r"\d", next(below, ""))

    if readings:
        return min(readings, key=is_title)
    raise InputError(
        f"{path} has no header that names the column(s) {', '.join(required)}; "
        f"its first line is {lines[0].strip()[:80]!r}."
    )


def _checked(table: Table) -> Table:
    if not table.rows.size:
        raise InputError(f"{table.source} has no rows.")
    for name, values in table.columns.items():
        table.refuse_rows(~np.isfinite(values), f"{name} is missing or not finite")
    return table
