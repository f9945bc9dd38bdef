"""The default recipe with one thing taken away at a time.

python -m experiments.ablation --output=runs/ablation
"""

from collections.abc import Iterator

from absl import flags

from experiments.harness import driver
from experiments.harness.cells import Cells
from experiments.harness.tables import Table

ROWS = {  # the variants of `probes.ablation`
    "default": "Nothing",
    "even_halving": "Marking by the residual",
    "no_easing": "Easier stages",
    "network": "Cells",
    "no_curriculum": "Cells and the curriculum",
    "uniform_points": "Cells and residual-driven points",
    "no_finish": "Cells and the linearised fit",
}
USUAL = {  # the variants of each problem; the other stiff problems have those of the first
    "burgers_1": [variant for variant in ROWS if variant != "no_easing"],
    "corner": ["default", "even_halving"],
    "cavity": ["default", "no_easing"],
}

PROBLEMS = driver.define_subset(
    "problems", [*driver.STIFF_PROBLEMS, "corner", "cavity"], "What to solve.", USUAL
)
SECONDS = flags.DEFINE_float("seconds", 50, "The time limit of each run.", lower_bound=1)
STOP_AT = flags.DEFINE_float("stop_at", 1e-8, "The estimated error at which a run ends.")
SEED = flags.DEFINE_integer("seed", 0, "The seed of each run.", lower_bound=0)


def measure(cells: Cells) -> Iterator[Table]:
    limits = {"seconds": SECONDS.value, "stop_at": STOP_AT.value, "seed": SEED.value}
    label = f"{SECONDS.value:g}s to {STOP_AT.value:g} seed {SEED.value}"
    runs = {
        problem: {
            ROWS[variant]: cells.measure(
                f"{problem} {variant} {label}",
                "probes.ablation:solve_without",
                problem=problem,
                variant=variant,
                **limits,
            )
            for variant in USUAL.get(problem, USUAL["burgers_1"])
        }
        for problem in PROBLEMS.value
    }
    rows = [
        {"Problem": f"`{problem}`", "Taken away": removed}
        | {key.capitalize(): result.get(key) for key in ("error", "seconds", "cells", "status")}
        for problem, results in runs.items()
        for removed, result in results.items()
    ]
    note = (
        f"Each run ends at an estimated error of {STOP_AT.value:g}, or after {SECONDS.value:g} s."
    )
    yield Table("ablation", "One thing at a time", note, rows)

    from experiments.harness.plots import plot_races  # late, to keep this process small

    plot_races(cells.output / "ablation.png", runs, lines=ROWS.values())


if __name__ == "__main__":
    driver.run("ablation", measure)
