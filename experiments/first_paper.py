"""Tables 1 to 7 and Figures 2 to 7 of the curriculum paper, with two controls.

python -m experiments.first_paper --output=runs/first --flagfile=experiments/flags/first_full.txt

Several jobs can run the same command; once all have ended, one more run collects their cells.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from experiments.harness import driver
from experiments.harness.cells import Cells
from experiments.harness.tables import Table, ratio
from experiments.papers.runs import SEEDS, mean, run, runs, spread, workdir
from jaxpinn.methods import METHODS

VALUES: dict[str, tuple[int, str, list[float]]] = {  # the table, the constant and its columns
    "allen_cahn": (1, "rho", [5, 6, 7, 8, 9, 10]),
    "burgers_1": (4, "nu", [n / 1000 / math.pi for n in (9, 8, 7, 6, 5, 3)]),
    "burgers_2": (5, "nu", [n / 1000 / math.pi for n in (20, 10, 9, 8, 7, 5)]),
    "kdv": (6, "lambda1", [1, 1.3, 1.5, 1.7, 2, 2.5]),
    "reaction": (7, "rho", [15, 20, 25, 30, 40, 50]),
}
FIGURES = {  # the problem, the column and the methods
    2: ("allen_cahn", 5, "ce_vanilla", "ced_rarg"),
    3: ("allen_cahn", 3, "rar_g", "ced_rarg"),
    4: ("burgers_1", 5, "ce_vanilla", "ced_rard"),
    5: ("burgers_2", 5, "rar_d", "ced_rard"),
    6: ("kdv", 5, "rar_d", "ced_rard"),
    7: ("reaction", 4, "rar_g", "ced_rarg"),
}
PAIRS = {"ced_rarg": "ce_rarg", "ced_rard": "ce_rard"}


def settings(problem: str, method: str, column: int = 5) -> list[str]:
    """One run of a curriculum fills every column."""
    _, constant, values = VALUES[problem]
    hardest = METHODS[method].curriculum or column == 5
    target = [] if hardest else [f"constant={constant}={values[column]!r}"]
    return [f"problem={problem}", f"method={method}", *target]


def errors(cells: Cells) -> Iterator[Table]:
    """Tables 1 and 4 to 7. With `--seeds=30`, the last column of Table 1 is Table 3."""
    for problem in PROBLEMS.value:
        number, constant, values = VALUES[problem]
        rows = []
        for method in CHOSEN_METHODS.value:
            row: dict[str, Any] = {"Method": method}
            for column in (int(text) - 1 for text in COLUMNS.value):
                stage = column if METHODS[method].curriculum else 0
                found = runs(cells, settings(problem, method, column))
                label = f"{constant} = {values[column]:.3g}"
                row |= spread(label, (r["stages"][stage]["relative_l2"] for r in found))
            rows.append(row | {"Seeds": len(found), "Seconds": mean(r["seconds"] for r in found)})
        note = "Relative L2 error: the mean and the deviation over seeds."
        yield Table(f"table_{number}", f"Table {number}: {problem}", note, rows)


def cost(cells: Cells) -> Iterator[Table]:
    """Table 2, and the fixed method given as many loops as the dynamic one took."""
    rows = []
    for problem in PROBLEMS.value:
        for dynamic, fixed in PAIRS.items():
            found = {name: runs(cells, settings(problem, name)) for name in (fixed, dynamic)}
            control = found[f"{fixed}, equal loops"] = []
            for seed in range(SEEDS.value):
                if taken := run(cells, settings(problem, dynamic), seed):
                    loops = round(_loops(taken) / len(taken["stages"]))
                    control.append(run(cells, [*settings(problem, fixed), f"loops={loops}"], seed))
            for name, results in found.items():
                done = [result for result in results if result]
                rows.append(
                    {"Problem": problem, "Method": name}
                    | spread("Error", (r["relative_l2"] for r in done))
                    | {"Loops": mean(map(_loops, done))}
                    | {"Points": mean(r["stages"][-1]["points"] for r in done)}
                    | {"Seconds": mean(r["seconds"] for r in done), "Seeds": len(done)}
                )
    yield Table("table_2", "Table 2: cost, with a control", "At the hardest value.", rows)


def difficulty(cells: Cells) -> Iterator[Table]:
    """Whether the difficulty ratio follows the growth of the solution's short waves."""
    from scipy.stats import spearmanr

    from experiments.papers.spectrum import high_frequency_share

    rows, summary = [], []
    for problem in PROBLEMS.value:
        found = [r for method in PAIRS for r in runs(cells, settings(problem, method))]
        stages = list(zip(*(result["stages"] for result in found), strict=True))
        shares = [high_frequency_share(problem, seeds[0]["constants"]) for seeds in stages]
        growths = [later / earlier for earlier, later in pairwise(shares)]
        ratios = [
            mean(ratio(b["mean_residual"], a["mean_residual"]) for a, b in zip(*pair, strict=True))
            for pair in pairwise(stages)
        ]
        rows += [
            {"Problem": problem, "Stage": stage, "Growth of short waves": growth, "Ratio": value}
            for stage, (growth, value) in enumerate(zip(growths, ratios, strict=True), 2)
        ]
        correlation = float(spearmanr(growths, ratios).statistic) if found else None
        summary.append({"Problem": problem, "Rank correlation": correlation})
    note = "Each stage over the one before: the energy above 16 half-waves, and the mean residual."
    yield Table("difficulty", "The difficulty ratio", note, rows)
    yield Table("difficulty_correlation", "Its correlation", "Over five pairs of stages.", summary)


def figures(cells: Cells) -> Iterator[Table]:
    from experiments.papers.figures import compare

    rows = []
    for number, (problem, column, *methods) in FIGURES.items():
        if problem in PROBLEMS.value and str(column + 1) in COLUMNS.value:
            chosen = {method: settings(problem, method, column) for method in methods}
            if all(run(cells, own, 0) for own in chosen.values()):
                folders = {method: workdir(cells, own) for method, own in chosen.items()}
                compare(cells.output / f"figure_{number}.png", folders, column)
                rows.append({"Figure": number, "Problem": problem, "Methods": ", ".join(methods)})
    yield Table("figures", "Figures", "Of seed 0, as figure_N.png.", rows)


PARTS = {"errors": errors, "cost": cost, "difficulty": difficulty, "figures": figures}
CHOSEN_PARTS = driver.define_subset("parts", PARTS, "What to produce.")
PROBLEMS = driver.define_subset("problems", VALUES, "The problems.")
CHOSEN_METHODS = driver.define_subset("methods", METHODS, "The rows of the tables of errors.")
COLUMNS = driver.define_subset("columns", "123456", "Their columns; 6 is the hardest value.")


def measure(cells: Cells) -> Iterator[Table]:
    for part in CHOSEN_PARTS.value:
        yield from PARTS[part](cells)


def _loops(result: dict[str, Any]) -> int:
    return sum(stage["loops"] for stage in result["stages"])


if __name__ == "__main__":
    driver.run("first_paper", measure)
