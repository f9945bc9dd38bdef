"""Errors against solutions that others have published.

python -m experiments.outside --output=runs/outside --data=FOLDER

The folder holds the files named below; docs/performance.md says where each comes from.
"""

from collections.abc import Iterator
from pathlib import Path

from absl import app, flags

from experiments.harness import driver
from experiments.harness.cases import case_table
from experiments.harness.cells import Cells
from experiments.harness.tables import Table

FILES = {  # with the seconds that each is given
    "burgers": ("burgers_nu0.01.npz", 120),
    "kdv": ("kdv_lambda1.mat", 120),
    "four_holes": ("laplace_four_holes.dat", 120),
    "cavity": ("cavity_re100.dat", 120),
    "allen_cahn": ("allen_cahn_periodic.mat", 300),
    "kuramoto_sivashinsky": ("kuramoto_sivashinsky.mat", 1800),
}

DATA = flags.DEFINE_string("data", None, "The folder of the published files.", required=True)
PROBLEMS = driver.define_subset("problems", FILES, "The problems to solve.")
SECONDS = flags.DEFINE_float("seconds", None, "One time limit for all.", lower_bound=1)


def measure(cells: Cells) -> Iterator[Table]:
    cases = {}
    for name in PROBLEMS.value:
        path, seconds = Path(DATA.value).expanduser().resolve() / FILES[name][0], FILES[name][1]
        if not path.is_file():
            raise app.UsageError(f"There is no file {path}.")
        arguments = {"file": str(path), "seconds": SECONDS.value or seconds, "seed": 0}
        cases[name] = {"case": f"outside.{name}", **arguments}
    yield case_table(cells, "outside", "Published solutions", cases)


if __name__ == "__main__":
    driver.run("outside", measure)
