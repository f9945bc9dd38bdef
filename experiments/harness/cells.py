"""Measurements that are made once: a driver that is run again skips those on disk."""

import json
import re
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from experiments.harness.tables import text
from experiments.harness.worker import NewProcess, Result

Runner = Callable[[str, Mapping[str, Any]], Result]
NEW_PROCESS = NewProcess()


class Cells:
    """The JSON files in `<output>/cells`. Delete one to measure it again.

    Jobs that share the folder share the work: each passes over the cells that another has claimed.
    """

    def __init__(self, output: str | Path) -> None:
        self.output = Path(output).expanduser().resolve()
        (self.output / "cells").mkdir(parents=True, exist_ok=True)
        self.results: dict[str, Result] = {}
        self.failures: list[str] = []

    def measure(
        self, name: str, function: str, runner: Runner = NEW_PROCESS, /, **arguments: Any
    ) -> Result:
        """The saved result of this name, or else a new one; empty if it fails or is claimed."""
        path = self.output / "cells" / f"{slug(name)}.json"
        began, saved = time.perf_counter(), path.exists()
        if not saved:
            try:
                with FileLock(path.with_suffix(".lock"), timeout=0):
                    if not path.exists():
                        draft = path.with_suffix(".partial")
                        draft.write_text(json.dumps(runner(function, arguments)))
                        draft.replace(path)
            except Timeout:
                return {}
            except Exception:
                print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
                self.failures.append(name)
                return {}
        result = self.results[name] = json.loads(path.read_text())
        source = "saved" if saved else f"{time.perf_counter() - began:.0f} s"
        print(f"{name} ({source}): {_figures(result)}", flush=True)
        return result

    def provenance(self) -> str:
        """What the cells were measured on, and which of them failed."""
        lines = [
            f"- {key.capitalize()}: {value}"
            for key in ("hardware", "versions")
            for value in dict.fromkeys(result[key] for result in self.results.values())
        ]
        return "\n".join([*lines, *(f"- FAILED: {name}" for name in self.failures)])


def slug(name: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", name)


def _figures(result: Result) -> str:
    return ", ".join(
        f"{key} {text(value)}"
        for key, value in result.items()
        if key not in ("hardware", "versions") and not isinstance(value, list | dict)
    )
