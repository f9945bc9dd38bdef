"""The command line that every driver has."""

from collections.abc import Callable, Iterable

from absl import app, flags

from experiments.harness.cells import Cells
from experiments.harness.tables import Table, write_report

STIFF_PROBLEMS = "allen_cahn", "burgers_1", "burgers_2", "kdv", "reaction"
COMPARED_PROBLEMS = (
    *("fourth_order", "diffusion", "allen_cahn_sine", "helmholtz", "burgers_wave", "huxley"),
    *("fisher", "burgers_huxley", "burgers_fisher"),
)
ALL_PROBLEMS = *STIFF_PROBLEMS, *COMPARED_PROBLEMS, "helmholtz_interface"


def run(name: str, measure: Callable[[Cells], Iterable[Table]]) -> None:
    """Rewrite the report after each table. The exit code is 1 if a cell failed."""
    output = flags.DEFINE_string("output", None, "The folder for the results.", required=True)

    def main(argv: list[str]) -> int:
        if argv[1:]:
            raise app.UsageError(f"Unexpected argument {argv[1]!r}.")
        cells, tables, report = Cells(output.value), [], ""
        for table in measure(cells):
            tables.append(table)
            report = write_report(cells.output, name, cells.provenance(), tables)
        print(f"\n{report}")
        return int(bool(cells.failures))

    app.run(main)


def define_subset(
    name: str, choices: Iterable[str], meaning: str, default: Iterable[str] = ()
) -> flags.FlagHolder:
    """A comma-separated flag that selects all of the choices, unless it has a default."""
    known = list(choices)
    holder = flags.DEFINE_list(name, list(default) or known, meaning, module_name="__main__")
    message = f"choose from {', '.join(known)}"
    flags.register_validator(name, lambda given: set(given) <= set(known), message)
    return holder
