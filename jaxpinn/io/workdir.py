"""A run's folder: who may write to it, and what it holds."""

import json
import logging
import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax

from jaxpinn.backend.processes import gathered, jointly
from jaxpinn.errors import InputError, StorageError
from jaxpinn.io import checkpoints
from jaxpinn.io.identity import differences, is_proven
from jaxpinn.io.lease import Lease
from jaxpinn.training.state import Json, Record

IDENTITY, CHECKPOINTS, PLOTS, LOCK = "run.json", "checkpoints", "plots", ".lease"
RESULT, HISTORY, FLAGS = "result.json", "history.jsonl", "flags.txt"

logger = logging.getLogger("jaxpinn")


class Workdir:
    """Claims a folder for one run. Of several processes only the first writes."""

    def __init__(self, path: str | os.PathLike, identity: dict[str, Any]) -> None:
        self.path, self.identity = Path(path).expanduser(), identity
        self.writes = jax.process_index() == 0
        self._lock = Lease(self.path / LOCK)
        self._writer = ThreadPoolExecutor(1)
        self._pending: Future | None = None
        self._damaged: list[int] = []
        self.outline: Json = {}  # of the run that it has resumed

    def __enter__(self) -> "Workdir":
        self._refuse_another_run()
        if not self.writes:
            return self
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            try:
                self._refuse_another_run()  # one may have begun and ended since
                if not (self.path / IDENTITY).exists():
                    self.write(IDENTITY, json.dumps(self.identity))
            except BaseException:
                self._lock.release()
                raise
        except StorageError:
            raise
        except OSError as error:
            raise InputError(f"Cannot use the workdir {self.path}: {error.strerror}.") from error
        return self

    def __exit__(self, *exception: object) -> None:
        self._writer.shutdown()
        self._lock.release()

    def resume(self) -> Record | None:
        """Every process must make this call, and find the same."""
        with jointly():
            record = self._saved()
        found = gathered(record.state.account.steps if record else -1)
        if (found != found[0]).any():
            raise InputError(
                f"The processes find different checkpoints in {self.path}. "
                "Use a workdir on a file system that they all share."
            )
        self.outline = record.outline if record else {}
        return record

    def refuse_to_worsen(self, record: Record) -> None:
        """Leave a folder alone unless this record is about as good as the one that it holds."""
        if (saved := self._saved()) is None:
            return
        old, new = saved.verdict, record.verdict
        doubtful = not is_proven(saved.identity["problem"], record.identity["problem"])
        if doubtful and saved.identity != record.identity:
            cause = "a run that cannot be shown to be of the same problem"
        elif new.is_clearly_worse(old):
            cause = f"a better answer ({old.status}. {old.message})"
        else:
            return
        raise InputError(f"{self.path} holds {cause}, and is left alone. Save to another folder.")

    def save(self, record: Record) -> None:
        self.save_in_background(record)
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def save_in_background(self, record: Record) -> None:
        """A failure is only reported: training goes on, and the next checkpoint may succeed."""
        if not self.writes:
            return
        if self._pending and (error := self._pending.exception()):
            logger.warning("%s Training goes on.", error)
        self._pending = self._writer.submit(self._save, checkpoints.pack(record))

    def write(self, name: str, text: str) -> None:
        if not self.writes:
            return
        self._lock.require()
        partial = self.path / f".{name}.partial"
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(self.path / name)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise StorageError.at(self.path, error) from error

    def another_run(self, reasons: list[str]) -> InputError:
        return InputError(
            f"{self.path} holds a different run ({'; '.join(reasons[:4])}) and is left alone. "
            "Use another workdir, or the same problem and settings to resume it."
        )

    def _saved(self) -> Record | None:
        folder = self.path / CHECKPOINTS
        if not checkpoints.steps(folder):
            return None
        record, self._damaged = checkpoints.restore(folder)
        return record

    def _save(self, packed: checkpoints.Packed) -> None:
        self._lock.require()
        damaged, self._damaged = self._damaged, []
        for step in damaged:  # or the intact one would be the first to go
            checkpoints.discard(self.path / CHECKPOINTS, step)
        checkpoints.save(self.path / CHECKPOINTS, packed)
        self.write(IDENTITY, json.dumps(self.identity))  # it may tell more than an older one did

    def _refuse_another_run(self) -> None:
        if not (self.path / IDENTITY).exists():
            for name in CHECKPOINTS, PLOTS, RESULT, HISTORY, FLAGS:
                if (self.path / name).exists():
                    raise InputError(
                        f"{self.path} holds {name} but no {IDENTITY}, so it is not this run's "
                        "and is left alone. Use another workdir."
                    )
            return
        saved = read_identity(self.path)
        if found := list(differences(saved, self.identity, self.identity["dtype"])):
            raise self.another_run(found)


def read_identity(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((path / IDENTITY).read_text(encoding="utf-8")))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {path / IDENTITY}: {error}") from error


def read_record(path: str | os.PathLike) -> Record:
    folder = Path(path).expanduser() / CHECKPOINTS
    if not folder.is_dir():
        raise InputError(f"{path} holds no solution: it has no folder {CHECKPOINTS!r}.")
    return checkpoints.restore(folder)[0]
