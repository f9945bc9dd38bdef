"""The default recipe's error on built-in problems, over several seeds, by the command line.

python -m experiments.accuracy --output=runs/accuracy --seconds=60,kdv:120
python -m experiments.accuracy --output=runs/rho37 --problems=reaction --constant=rho=37
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from absl import app, flags

from experiments.harness import driver
from experiments.harness.cells import Cells, slug
from experiments.harness.tables import Table, ratio
from experiments.harness.worker import NewProcess, Result

UNCACHED = NewProcess(variables={"JAX_ENABLE_COMPILATION_CACHE": "false"})

PROBLEMS = driver.define_subset(
    "problems", driver.ALL_PROBLEMS, "What to solve.", driver.STIFF_PROBLEMS
)
SEEDS = flags.DEFINE_integer("seeds", 5, "How many seeds, from 0 on.", lower_bound=1)
SECONDS = flags.DEFINE_list(
    "seconds", ["60", "kdv:120"], "The time limit, and problem:seconds for any exceptions."
)
STOP_AT = flags.DEFINE_float("stop_at", None, "End each run at this estimated error.")
CONSTANTS = flags.DEFINE_multi_string(
    "constant", [], "name=value for every problem, or problem:name=value; may be repeated."
)


def measure(cells: Cells) -> Iterator[Table]:
    limits = {problem: time_limit(problem, SECONDS.value) for problem in PROBLEMS.value}
    rows = []
    for problem, seconds in limits.items():
        constants = for_problem(problem, CONSTANTS.value)
        case = " ".join([problem, *constants])
        options = [f"--problem={problem}", f"--time_limit={seconds}"]
        options += [f"--constant={constant}" for constant in constants]
        if STOP_AT.value:
            case, options = f"{case} to {STOP_AT.value:g}", [*options, f"--stop_at={STOP_AT.value}"]
        results = []
        for seed in range(SEEDS.value):
            name = f"{case} {seconds:g}s seed {seed}"
            arguments = {
                "flags": [*options, f"--seed={seed}"],
                "workdir": str(cells.output / "workdirs" / slug(name)),
            }
            results.append(cells.measure(name, "probes.command_line:solve", UNCACHED, **arguments))
        rows.append({"Problem": case, "Limit, s": seconds, **summarise(results)})
    note = (
        "Relative L2 error on the scoring grid. Every run compiles afresh, on the clock. "
        "A seed with no error counts as infinitely wrong. Memory includes scoring and plotting."
    )
    yield Table("accuracy", "The default recipe", note, rows)


def for_problem(problem: str, items: Sequence[str]) -> list[str]:
    """The values that are given for every problem, then those given as `problem:value`."""
    pairs = sorted((item.rpartition(":")[::2] for item in items), key=lambda pair: pair[0])
    if unknown := {owner for owner, _ in pairs} - {"", *driver.ALL_PROBLEMS}:
        raise app.UsageError(f"There is no problem {unknown.pop()!r}.")
    return [value for owner, value in pairs if owner in ("", problem)]


def time_limit(problem: str, items: Sequence[str]) -> float:
    try:
        return float(for_problem(problem, items)[-1])
    except (IndexError, ValueError):
        raise app.UsageError(f"--seconds gives no number for {problem}.") from None


def summarise(results: Sequence[Result]) -> dict[str, float | str | None]:
    def known(key: str) -> list[float]:
        return [result[key] for result in results if result.get(key) is not None]

    errors, estimates = known("relative_l2"), known("estimated_error")
    errors += [math.inf] * (len(results) - len(errors))
    statuses = Counter(result.get("status", "crashed") for result in results)
    return {
        "Median error": statistics.median(errors),
        "Best": min(errors),
        "Worst": max(errors),
        "Worst / median": ratio(max(errors), statistics.median(errors)),
        "Status": ", ".join(f"{count} {status}" for status, count in statuses.items()),
        "Median estimate": statistics.median(estimates) if estimates else None,
        "Median, s": statistics.median(known("seconds") or [math.inf]),
        "Longest, s": max(known("seconds"), default=None),
        "Peak MB": max(known("peak_mb"), default=None),
    }


if __name__ == "__main__":
    driver.run("accuracy", measure)
