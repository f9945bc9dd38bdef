"""Keeps computed solutions on disk. A cache that cannot be read or written is ignored."""

import hashlib
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_dir

SOLVER_VERSION = 1  # raise it whenever a numerical solver's output changes


def cached(
    compute: Callable[[], np.ndarray],
    name: str,
    axes: Mapping[str, np.ndarray],
    constants: Mapping[str, float],
) -> np.ndarray:
    """The stored solution for these arguments, or else that of `compute`, which is then stored."""
    points = {coordinate: axis.tobytes() for coordinate, axis in axes.items()}
    key = repr((SOLVER_VERSION, sorted(constants.items()), sorted(points.items())))
    folder = Path(os.environ.get("JAXPINN_CACHE") or user_cache_dir("jaxpinn")) / "reference"
    path = folder.expanduser() / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    # Damage surfaces as many kinds of exception; the archive's checksum catches altered values.
    with suppress(Exception), path.open("rb") as file:
        return np.load(file, allow_pickle=False)["u"]
    u = compute()
    with suppress(OSError):
        _write_atomically(path, u)
    return u


def _write_atomically(path: Path, u: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            np.savez(file, u=u)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
