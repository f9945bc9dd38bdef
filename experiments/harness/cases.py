"""Tables of the problems in `experiments.cases`."""

from collections.abc import Mapping
from typing import Any

from experiments.harness.cells import Cells
from experiments.harness.tables import Table

SHOWN = "error", "estimate", "status", "seconds", "stages", "windows", "cells", "weights", "fitted"
NOTE = "Relative L2 errors, from one run each. Seconds include compilation and the verdict."


def case_table(cells: Cells, name: str, title: str, cases: Mapping[str, dict[str, Any]]) -> Table:
    """`cases` holds the arguments of `solve_case` by the name of each row."""
    rows = []
    for label, arguments in cases.items():
        cell = f"{label} {arguments['seconds']:g}s seed {arguments['seed']}"
        result = cells.measure(cell, "probes.cases:solve_case", **arguments)
        rows.append({"Problem": label} | {key.capitalize(): result.get(key) for key in SHOWN})
    return Table(name, title, NOTE, rows)
