"""Cells that are runs of `jaxpinn solve`, over seeds."""

import statistics
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from absl import flags

from experiments.harness.cells import Cells, slug
from experiments.harness.worker import Result

SOLVE = flags.DEFINE_multi_string("solve", [], "name=value, a flag for every `jaxpinn solve`.")
SEEDS = flags.DEFINE_integer("seeds", 5, "How many seeds, from 0 on.", lower_bound=1)


def run(cells: Cells, settings: Sequence[str], seed: int) -> Result:
    """`settings` are flags without their dashes. A run that was cut short resumes."""
    name, options = _name(settings, seed), [f"--{item}" for item in _all(settings, seed)]
    folder = str(workdir(cells, settings, seed))
    return cells.measure(name, "probes.command_line:resume", flags=options, workdir=folder)


def runs(cells: Cells, settings: Sequence[str]) -> list[Result]:
    """The seeds that are finished."""
    return [result for seed in range(SEEDS.value) if (result := run(cells, settings, seed))]


def workdir(cells: Cells, settings: Sequence[str], seed: int = 0) -> Path:
    return cells.output / "workdirs" / slug(_name(settings, seed))


def spread(label: str, values: Iterable[float | None]) -> dict[str, float | None]:
    """Columns for the mean and the sample deviation."""
    known = [value for value in values if value is not None]
    return {label: mean(known), f"{label} ±": statistics.stdev(known) if known[1:] else None}


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _all(settings: Sequence[str], seed: int) -> list[str]:
    """A cell's own flags come last, and so prevail."""
    return [*SOLVE.value, *settings, f"seed={seed}"]


def _name(settings: Sequence[str], seed: int) -> str:
    common = zlib.crc32(" ".join(sorted(SOLVE.value)).encode())
    return " ".join([*settings, f"seed={seed}", f"{common:08x}"])
