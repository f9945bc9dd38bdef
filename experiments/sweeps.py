"""The time of a sweep over a constant, from scratch and with each solve started from the last.

python -m experiments.sweeps --output=runs/sweeps
"""

from collections.abc import Iterator
from typing import Any

from experiments.harness import driver
from experiments.harness.cells import Cells
from experiments.harness.tables import Table, ratio

SWEEPS: dict[str, dict[str, Any]] = {
    "cavity": {"constant": "nu", "values": [1 / 800, 1 / 900, 1 / 1000], "stop_at": 1e-3},
    "bratu": {"constant": "a", "values": [3.0, 3.3, 3.6, 4.0], "stop_at": 1e-10},
    "burgers_1": {"constant": "nu", "values": [0.0012, 0.0011, 0.001], "stop_at": 1e-8},
}


def measure(cells: Cells) -> Iterator[Table]:
    rows = []
    for name, arguments in SWEEPS.items():
        found = cells.measure(name, "probes.sweeps:sweep", name=name, **arguments)
        cold, warm = found.get("cold"), found.get("warm")
        times = {"Cold, s": cold, "With init, s": warm, "Ratio": ratio(warm, cold)}
        rows.append({"Problem": name, **times, "Status": found.get("status")})
    yield Table("sweeps", "Sweeps", "Seconds for all values but the first.", rows)


if __name__ == "__main__":
    driver.run("sweeps", measure)
