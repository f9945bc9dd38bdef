"""The tables of a race."""

import math

from experiments.harness.curves import time_to_error
from experiments.harness.tables import Table, ratio
from experiments.harness.worker import Result

PEERS = "DeepXDE", "jinns"
TARGETS = {"1e-3": 1e-3, "1e-6": 1e-6}

type Race = dict[str, Result]  # each contestant has a `curve` of (seconds, error), unless it failed


def better_peer(race: Race) -> str | None:
    """By its final error, if either has one."""
    finished = [peer for peer in PEERS if math.isfinite(race[peer].get("error", math.nan))]
    return min(finished, key=lambda peer: race[peer]["error"], default=None)


def times_table(races: dict[str, Race], seconds: float) -> Table:
    rows = []
    for title, race in races.items():
        for solver, result in race.items():
            curve = result.get("curve", [])
            times = {f"Seconds to {name}": time_to_error(curve, e) for name, e in TARGETS.items()}
            least = min((error for _, error in curve if math.isfinite(error)), default=None)
            rows.append({"Problem": title, "Solver": solver, **times, "Least error": least})
    note = f"Each run has {seconds:g} s. A dash stands for an error that was not reached."
    return Table("times", "Time to an error", note, rows)


def leads_table(races: dict[str, Race]) -> Table:
    rows = []
    for title, race in races.items():
        if peer := better_peer(race):
            error, ours = race[peer]["error"], race["jaxpinn"]["curve"]
            theirs = time_to_error(race[peer]["curve"], error)
            rows.append(
                {
                    "Problem": title,
                    "Better peer": peer,
                    "Its final error": error,
                    "Its seconds to that": theirs,
                    "jaxpinn's seconds to that": time_to_error(ours, error),
                    "Lead": ratio(theirs, time_to_error(ours, error)),
                    "Lead with 1e-6": ratio(theirs, time_to_error(ours, TARGETS["1e-6"])),
                }
            )
    note = "A lead is the peer's time to its final error, over jaxpinn's to that error or to 1e-6."
    return Table("leads", "Against the better peer", note, rows)
