"""Checkpoints on disk. No other module imports Orbax.

A checkpoint is a JSON description, with its format version and a digest, and one array of bytes
that holds every NumPy array. Reading one builds only the listed types and runs no stored code.
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpinn.errors import InputError, StorageError

FORMAT_VERSION = 4  # each only added fields with defaults, so earlier ones read as they are

logger = logging.getLogger("jaxpinn")


class Packed(NamedTuple):
    tree: str
    data: np.ndarray

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.tree.encode() + self.data.tobytes()).hexdigest()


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


def pack(tree: Any) -> Packed:
    data = bytearray(1)  # Orbax refuses an empty array
    text = json.dumps(_encode(tree, data), allow_nan=False)
    return Packed(text, np.frombuffer(data, np.uint8))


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
        "bytes": len(packed.data),
        "tree": packed.tree,
    }
    contents = ocp.args.Composite(
        description=ocp.args.JsonSave(description),
        arrays=ocp.args.StandardSave({"bytes": packed.data}),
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


def restore(folder: Path, types: Iterable[type]) -> tuple[Any, list[int]]:
    """The newest intact checkpoint, and the numbers of the damaged ones after it."""
    damaged: list[int] = []
    for step in reversed(steps(folder)):
        try:
            packed = _read(folder, step)
        except InputError:
            raise
        except Exception:  # a damaged file can fail anywhere in Orbax or TensorStore
            logger.warning(
                "The checkpoint %s is damaged; trying the one before.", folder / str(step)
            )
            damaged.append(step)
        else:
            named = {cls.__name__: cls for cls in types}
            return _decode(json.loads(packed.tree), packed.data, named), damaged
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
def _read(folder: Path, step: int) -> Packed:
    """Read one checkpoint alone: a manager would fail on any damaged one in the folder."""
    import orbax.checkpoint as ocp

    path = folder.resolve() / str(step)
    description = ocp.JsonCheckpointHandler().restore(path / "description")
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {description['format_version']}, and this jaxpinn "
            f"reads up to {FORMAT_VERSION}. Upgrade jaxpinn."
        )
    target = ocp.args.StandardRestore({"bytes": np.zeros(description["bytes"], np.uint8)})
    arrays = ocp.StandardCheckpointHandler().restore(path / "arrays", args=target)
    packed = Packed(description["tree"], arrays["bytes"])
    if packed.digest != description["sha256"]:
        raise ValueError("The digest does not match.")
    return packed


def _encode(value: Any, data: bytearray) -> Any:
    """JSON for a tree. Every object has one key, which names its type."""
    if isinstance(value, np.ndarray | jax.Array):
        array = np.asarray(value)
        data += array.tobytes()
        return {"array": [len(data) - array.nbytes, array.dtype.str, array.shape]}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        members = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
        return {type(value).__name__: _encode(members, data)["dict"]}
    if isinstance(value, Mapping):
        return {"dict": {key: _encode(item, data) for key, item in value.items()}}
    return [_encode(item, data) for item in value] if isinstance(value, list | tuple) else value


def _decode(value: Any, data: np.ndarray, types: Mapping[str, type]) -> Any:
    if isinstance(value, list):
        return [_decode(item, data, types) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind == "array":
        offset, dtype, shape = contents
        return np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape).copy()
    if kind == "float":
        return float(contents)
    members = {key: _decode(item, data, types) for key, item in contents.items()}
    return members if kind == "dict" else types[kind](**members)
