"""Tables 1 to 12 and the figures of the PINN against gPINN paper.

python -m experiments.second_paper --output=runs/second --flagfile=experiments/flags/second_full.txt

Several jobs can run the same command; once all have ended, one more run collects their cells.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

from absl import flags

from experiments.harness import driver
from experiments.harness.cells import Cells
from experiments.harness.tables import Table
from experiments.papers.runs import mean, run, runs, spread, workdir

WEIGHTS = {"PINN": 0.0, "gPINN": 1e-4}
SWEPT_WEIGHTS = 1e-5, 1e-4, 1e-3, 1e-2


def settings(problem: str, weight: float, labels: str) -> list[str]:
    return [f"problem={problem}", f"gpinn={weight:g}", f"labels={labels}"]


def errors(cells: Cells) -> Iterator[Table]:
    """Table 12, whose rows are Tables 2 and 4 to 11, with the costs of Table 3."""
    rows = [
        {"Problem": problem, "Labels": int(labels), "Method": method}
        | _summary(cells, settings(problem, weight, labels))
        for problem, labels, (method, weight) in product(
            PROBLEMS.value, LABELS.value, WEIGHTS.items()
        )
    ]
    note = "Means and deviations over seeds. Memory is the whole process's, verdict included."
    yield Table("table_12", "Tables 2 to 12: PINN against gPINN", note, rows)


def weights(cells: Cells) -> Iterator[Table]:
    rows = [
        {"Labels": int(labels), "Weight": weight}
        | _summary(cells, settings("fourth_order", weight, labels))
        for labels, weight in product(LABELS.value, SWEPT_WEIGHTS)
    ]
    yield Table("table_1", "Table 1: the weight of the gradient terms", "On fourth_order.", rows)


def figures(cells: Cells) -> Iterator[Table]:
    from experiments.papers.figures import compare

    rows = []
    for problem, labels in product(PROBLEMS.value, LABELS.value):
        chosen = {method: settings(problem, weight, labels) for method, weight in WEIGHTS.items()}
        if all(run(cells, own, 0) for own in chosen.values()):
            path = cells.output / f"{problem}_{labels}_labels.png"
            compare(path, {method: workdir(cells, own) for method, own in chosen.items()})
            rows.append({"Problem": problem, "Labels": int(labels), "File": path.name})
    yield Table("figures", "Figures", "Solutions, errors and losses of seed 0.", rows)


PARTS = {"errors": errors, "weights": weights, "figures": figures}
CHOSEN_PARTS = driver.define_subset("parts", PARTS, "What to produce.")
PROBLEMS = driver.define_subset("problems", driver.COMPARED_PROBLEMS, "The problems.")
LABELS = flags.DEFINE_list("labels", ["0", "1000"], "The counts of labelled points.")


def measure(cells: Cells) -> Iterator[Table]:
    for part in CHOSEN_PARTS.value:
        yield from PARTS[part](cells)


def _summary(cells: Cells, own: list[str]) -> dict[str, Any]:
    found = runs(cells, own)
    means = {
        "Max error": "max_error",
        "Steps to a loss of 1e-3": "steps_to_small_loss",
        "ms a step": "ms_per_step",
        "Seconds": "seconds",
        "Peak MB": "peak_mb",
    }
    columns = {label: mean(result[key] for result in found) for label, key in means.items()}
    return spread("Error", (r["relative_l2"] for r in found)) | columns | {"Seeds": len(found)}


if __name__ == "__main__":
    driver.run("second_paper", measure)
