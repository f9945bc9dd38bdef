"""Checkpoints on disk. No other module imports Orbax.

A checkpoint is a JSON manifest, with its format version and a digest, and named arrays. Reading one
runs no stored code.
"""

import contextlib
import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpinn.errors import InputError, StorageError
from jaxpinn.io import manifest
from jaxpinn.io.meshes import Arrays
from jaxpinn.io.migration import migrate
from jaxpinn.training.state import Json, Record

FORMAT_VERSION = 8

logger = logging.getLogger("jaxpinn")


class Packed(NamedTuple):
    contents: Json
    arrays: Arrays

    @property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.contents, sort_keys=True).encode())
        for name in sorted(self.arrays):
            digest.update(name.encode() + self.arrays[name].tobytes())
        return digest.hexdigest()


@contextlib.contextmanager
def _sparing_the_root_logger() -> Iterator[None]:
    """Orbax logs through absl, which configures the root logger for good if that has no handler."""
    stand_in = logging.StreamHandler()
    stand_in.setLevel(logging.WARNING)  # as Python's handler of last resort
    if not logging.root.handlers:
        logging.root.addHandler(stand_in)
    try:
        yield
    finally:
        logging.root.removeHandler(stand_in)


def pack(record: Record) -> Packed:
    return Packed(*manifest.encode(record))


def steps(folder: Path) -> list[int]:
    """The complete checkpoints in a folder, oldest first."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())


@_sparing_the_root_logger()
def save(folder: Path, packed: Packed) -> None:
    """Add a checkpoint, and keep the one before it to fall back on."""
    import orbax.checkpoint as ocp

    description = {
        "format_version": FORMAT_VERSION,
        "sha256": packed.digest,
        "arrays": {name: [a.dtype.name, *a.shape] for name, a in packed.arrays.items()},
        "contents": packed.contents,
    }
    contents = ocp.args.Composite(
        description=ocp.args.JsonSave(description),
        arrays=ocp.args.StandardSave(_filled(packed.arrays)),
    )
    earlier = steps(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for unfinished in folder.glob("*tmp*"):
            shutil.rmtree(unfinished)
        with _manager(folder) as manager:
            manager.save(max(earlier, default=0) + 1, args=contents, force=True)
        for step in earlier[:-1]:
            discard(folder, step)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        raise StorageError.at(folder, error) from error


def restore(folder: Path) -> tuple[Record, list[int]]:
    """The newest intact checkpoint, and the numbers of the damaged ones after it."""
    damaged: list[int] = []
    for step in reversed(steps(folder)):
        try:
            decode = _read(folder, step)
        except InputError:
            raise
        except Exception:  # a damaged file can fail anywhere in Orbax or TensorStore
            path = folder / str(step)
            logger.warning("The checkpoint %s is damaged; trying the one before.", path)
            damaged.append(step)
        else:
            return decode(), damaged
    raise InputError(f"{folder} holds no {'intact ' if damaged else ''}checkpoint.")


def discard(folder: Path, step: int) -> None:
    """Rename first, so that a kill leaves no half of a checkpoint under a valid name."""
    shutil.rmtree((folder / str(step)).rename(folder / f"{step}.tmp"))


def _manager(folder: Path) -> Any:
    import orbax.checkpoint as ocp

    me = jax.process_index()  # the state is the same in every process, so each acts alone
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    options = ocp.CheckpointManagerOptions(
        create=False, enable_async_checkpointing=False, multiprocessing_options=alone
    )
    return ocp.CheckpointManager(folder.resolve(), options=options)


@_sparing_the_root_logger()
def _read(folder: Path, step: int) -> Callable[[], Record]:
    """Read one checkpoint alone: a manager would fail on any damaged one in the folder."""
    import orbax.checkpoint as ocp

    path = folder.resolve() / str(step)
    description = ocp.JsonCheckpointHandler().restore(path / "description")
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {description['format_version']}, and this jaxpinn "
            f"reads up to {FORMAT_VERSION}. Upgrade jaxpinn."
        )
    is_old = "tree" in description
    listed = {"bytes": ["uint8", description["bytes"]]} if is_old else description["arrays"]
    arrays = {name: np.zeros(shape, dtype) for name, (dtype, *shape) in listed.items()}
    target = ocp.args.StandardRestore(_filled(arrays))
    arrays |= ocp.StandardCheckpointHandler().restore(path / "arrays", args=target)
    if is_old:
        tree, data = description["tree"], arrays["bytes"]
        digest = hashlib.sha256(tree.encode() + data.tobytes()).hexdigest()
        decode = partial(migrate, tree, data)
    else:
        digest = Packed(description["contents"], arrays).digest
        decode = partial(manifest.decode, description["contents"], arrays)
    if digest != description["sha256"]:
        raise ValueError("The digest does not match.")
    return decode


def _filled(arrays: Arrays) -> Arrays:
    """Orbax refuses an empty array."""
    return {name: array for name, array in arrays.items() if array.size}
