"""Write columns as text, NPZ or VTK."""

import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from jaxpinn.errors import InputError
from jaxpinn.pde.tables.destination import draft_of, require_writable

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", ".dat": ",", "": ","}
MESHES = (".vtk", ".vtu")
SUFFIXES = (*SEPARATORS, ".npz", *MESHES)

type Cells = Sequence[tuple[str, np.ndarray]]  # VTK's name for a kind, and (cells, corners)


def check_output(given: str | os.PathLike, suffixes: Sequence[str] = SUFFIXES) -> Path:
    """The path with ~ expanded, unless writing it is bound to be refused."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"Name a file to write, such as u{suffixes[0]}; got {given!r}.")
    spelled = os.path.expanduser(given)
    path = Path(spelled)
    if os.path.basename(spelled) in ("", ".", ".."):
        raise InputError(
            f"Cannot write {spelled!r}: it is a folder. Name a file, such as u{suffixes[0]}."
        )
    with _reporting(path):
        require_writable(path)
    if (suffix := path.suffix.lower()) not in suffixes:
        raise InputError(
            f"Cannot write {path}: the suffix {path.suffix} is not one of "
            f"{', '.join(filter(None, suffixes))}."
        )
    if suffix in MESHES and not find_spec("meshio"):
        raise InputError("Writing VTK needs meshio: pip install 'jaxpinn[vtk]'.")
    return path


@contextmanager
def written(path: Path) -> Iterator[Path]:
    """A draft, which becomes the file once it is whole."""
    with _reporting(path), draft_of(path) as draft:
        yield draft


def write_table(
    path: str | os.PathLike,
    columns: Mapping[str, np.ndarray],
    space: Sequence[str] = (),
    cells: Cells = (),
) -> None:
    """Write columns with digits enough to read back the same floats. A complex one becomes two.

    A VTK file has a point for each row, placed by the first three columns of `space`. Without
    `cells`, each point is a vertex.
    """
    path, columns = check_output(path), _real(columns)
    suffix = path.suffix.lower()
    with written(path) as draft:
        if suffix in MESHES:
            _write_vtk(draft, suffix[1:], columns, space, cells)
        elif suffix == ".npz":
            _write_npz(draft, columns)
        else:
            _write_text(draft, SEPARATORS[suffix], columns)


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _real(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    found = {}
    for name, values in columns.items():
        if not np.iscomplexobj(values):
            found[name] = values
            continue
        parts = {f"{name}_real": values.real.copy(), f"{name}_imag": values.imag.copy()}
        if taken := parts.keys() & columns.keys():
            raise InputError(f"A part of {name} needs the column {min(taken)}, which is taken.")
        found |= parts
    return found


def _write_text(path: Path, separator: str, columns: Mapping[str, np.ndarray]) -> None:
    line = separator.join(["%r"] * len(columns)) + "\n"
    values = np.column_stack([*columns.values()])
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(separator.join(columns) + "\n")
        for block in np.array_split(values, len(values) // 65536 + 1):
            file.write(line * len(block) % tuple(block.ravel().tolist()))


def _write_npz(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    """As `np.savez` does, which would take a column named `file` for its own argument."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, values in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def _write_vtk(
    path: Path, kind: str, columns: Mapping[str, np.ndarray], space: Sequence[str], cells: Cells
) -> None:
    import meshio

    placed = np.column_stack([columns[name] for name in (space or list(columns)[:1])[:3]])
    points = np.pad(placed, [(0, 0), (0, 3 - placed.shape[1])])
    cells = cells or [("vertex", np.arange(len(points))[:, None])]
    meshio.write(path, meshio.Mesh(points, cells, point_data=dict(columns)), kind)
