"""PINN against gPINN at equal time, by the properties that `jaxpinn advise` reads.

python -m experiments.selection --output=runs/selection --seeds=3 --seconds=12
"""

import statistics
from collections.abc import Iterator
from itertools import product
from typing import Any

from absl import flags

from experiments.harness import driver
from experiments.harness.cells import Cells
from experiments.harness.tables import Table, ratio, text
from experiments.papers.runs import runs

PROPERTIES = {
    "high order": "fourth_order",
    "nonlinear": "burgers_fisher",
    "interface": "helmholtz_interface",
}
FEW_POINTS = 15, 50, 150

RECIPES = driver.define_subset("recipes", ["fast", "paper_gpinn"], "The recipes to compare under.")
SECONDS = flags.DEFINE_float("seconds", 20, "The time limit of every run.", lower_bound=1)


def measure(cells: Cells) -> Iterator[Table]:
    note = "Relative L2 error, the median and the range over seeds, with gPINN's weight 1e-4."
    rows = [
        {"Recipe": recipe, "Property": name, "Problem": problem}
        | _both(cells, [f"problem={problem}", f"recipe={recipe}"])
        for recipe, (name, problem) in product(RECIPES.value, PROPERTIES.items())
    ]
    yield Table("properties", "By property", note, rows)
    fixed = ["problem=diffusion", "method=vanilla", "adaptive=false", "condition_points=100"]
    fixed += ["gauss_newton_steps=300"]
    rows = [
        {"Recipe": recipe, "Points": points}
        | _both(cells, [*fixed, f"recipe={recipe}", f"points={points}"])
        for recipe, points in product(RECIPES.value, FEW_POINTS)
    ]
    yield Table("few_points", "Few fixed points, on diffusion", note, rows)


def _both(cells: Cells, settings: list[str]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for method, weight in ("PINN", 0), ("gPINN", 1e-4):
        found = runs(cells, [*settings, f"gpinn={weight}", f"time_limit={SECONDS.value:g}"])
        errors = sorted(result["relative_l2"] for result in found)
        row[method] = statistics.median(errors) if errors else None
        row[f"{method}, range"] = " to ".join(map(text, errors[:1] + errors[-1:]))
    return row | {"PINN over gPINN": ratio(row["PINN"], row["gPINN"])}


if __name__ == "__main__":
    driver.run("selection", measure)
