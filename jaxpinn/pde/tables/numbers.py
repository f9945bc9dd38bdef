"""Numbers as people and programs spell them."""

import re
from collections.abc import Sequence

import numpy as np

from jaxpinn.pde.tables.table import excerpt, row_error

NUMBER = re.compile(r"[+\-−]?[.,]?\d[\d.,]*+(?:[eEdD][+\-−]?\d+)?")
# To Python's spelling. It would skip an underscore, so that becomes a mark that it refuses.
RESPELLING = str.maketrans("−,dD_", "-.ee?")
BLANKS = {"", "-", "NA", "N/A", "n/a", "#N/A"}


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()))


def has_decimal_mark(text: str, mark: str) -> bool:
    """Whether some line is a number in which the mark cannot be one that groups thousands."""
    number = rf"[+\-−]?(?:[\d. \xa0\u202f]*\d)?[{mark}]\d+(?:[eEdD][+\-−]?\d+)?"
    return mark in text and bool(re.search(rf"(?m)^(?!{_grouped(mark)}$){number}$", text))


def parse_numbers(
    cells: Sequence[str], name: str, rows: np.ndarray, source: str, commas_elsewhere: bool
) -> np.ndarray:
    """A column's numbers, NaN for an empty cell. Its own decimal mark outranks the file's."""
    text = "\n".join(cells)
    commas = has_decimal_mark(text, ",") or (commas_elsewhere and not has_decimal_mark(text, "."))
    if doubtful := re.search(rf"(?m)^{_grouped('.' if commas else ',')}$", text):
        raise row_error(
            source,
            rows[text.count("\n", 0, doubtful.start())],
            f"{name} is {doubtful[0]!r}, which is ambiguous{' among decimal commas' * commas}. "
            "Write every number with a decimal point and no thousands separator",
        )
    numbers: list[float] = []
    try:
        for cell in text.translate(RESPELLING).split("\n"):
            numbers.append(float("nan" if cell in BLANKS else cell))
    except ValueError:
        found = cells[len(numbers)]
        grouped = re.search(r"\d['\s]\d{3}\b|\d[.,]\d{3}[.,]\d", found)
        reason = "which has a thousands separator. Leave it out" if grouped else "not a number"
        raise row_error(
            source, rows[len(numbers)], f"{name} is {excerpt(found)}, {reason}"
        ) from None
    return np.array(numbers)


def _grouped(mark: str) -> str:
    return rf"[+\-−]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"
