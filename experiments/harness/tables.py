"""Tables as Markdown and as CSV."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Table:
    name: str  # of the CSV file
    title: str
    note: str
    rows: list[dict[str, Any]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def markdown(self) -> str:
        cells = [[text(row.get(column)) for column in self.columns] for row in self.rows]
        grid = [self.columns, ["---"] * len(self.columns), *cells]
        lines = [f"| {' | '.join(line)} |" for line in grid]
        return "\n".join([f"## {self.title}", "", self.note, "", *lines])

    def write_csv(self, folder: Path) -> None:
        with (folder / f"{self.name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(self.rows)


def text(value: Any) -> str:
    """Three digits of a number, two of a small one, and a dash for what is missing."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if 0 < abs(value) < 0.01:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None


def write_report(folder: Path, name: str, preamble: str, tables: list[Table]) -> str:
    """Write `<name>.md` and a CSV file for each table, and return the Markdown."""
    parts = [f"# {name.capitalize()}", preamble, *(table.markdown() for table in tables)]
    report = "\n\n".join(parts) + "\n"
    (folder / f"{name}.md").write_text(report, encoding="utf-8")
    for table in tables:
        table.write_csv(folder)
    return report
