"""The cells of a line, and the lines that are not rows."""

import csv
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxpinn.pde.tables.names import COMMENT_MARKS
from jaxpinn.pde.tables.numbers import is_number
from jaxpinn.pde.tables.table import row_error

if TYPE_CHECKING:
    from _csv import Reader

LONGEST_LINE = csv.field_size_limit()
SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?]|#++[,;|\t].*\d)"
COMMENT = re.compile(rf"\s*+(?!{SPREADSHEET_ERROR})(?:[#%!]|//)")
STRAY_QUOTE = "a quote opens a cell that would take in the rows below. Close or remove it"


@dataclass(frozen=True)
class Layout:
    """What a row looks like. A space as the separator stands for any run of spaces and tabs."""

    separator: str
    width: int
    places: Collection[int]  # of the numbers to read

    def fits(self, line: str) -> bool:
        """Whether a line could be a row, if only a faulty one."""
        cells = split(line, self.separator)
        exact = self.separator == " " or self.width == 1
        is_wide_enough = len(cells) == self.width if exact else len(cells) > 1
        return is_wide_enough and any(map(is_number, cells))

    def is_full(self, line: str) -> bool:
        """Whether a line has a cell for each column, and only empty ones beyond."""
        cells = split(line, self.separator)
        return len(cells) >= self.width and not any(cells[self.width :])

    def is_row(self, line: str) -> bool:
        """Whether a line holds readings, with its quotes taken for plain characters."""
        cells = split(line.replace('"', "'"), self.separator)
        found = [place < len(cells) and is_number(cells[place].strip("'")) for place in self.places]
        if len(cells) == self.width:
            return any(found)
        return all(found) and len(cells) <= self.width + (self.separator != " ")


def split(line: str, separator: str) -> list[str]:
    return next(_records([line[:LONGEST_LINE]], separator))


def end_of_lines(text: str, count: int) -> int:
    """Where the first lines of a text end, short of the last line break."""
    end = -1
    for _ in range(count):
        if (end := text.find("\n", end + 1)) < 0:
            return len(text)
    return end


def is_blank(line: str) -> bool:
    return not line.strip(',;|" \t')


def plain_rows(body: str, layout: Layout, first_row: int, source: str) -> str:
    """The text with a row on each line; comments become empty lines, so rows keep their numbers."""
    has_comments = any(mark in body for mark in COMMENT_MARKS)
    if not has_comments and '"' not in body:
        return body
    lines = body.split("\n")
    unmarked = (line for line in lines if not is_blank(line) and not COMMENT.match(line))
    labelled = not is_number(split(next(unmarked, "label"), layout.separator)[0])  # as in #1, #2
    for number, line in enumerate(lines):
        if has_comments and COMMENT.match(line):
            lines[number] = line = line if labelled and layout.is_row(line) else ""
        if line.count('"') % 2 and not _join_quoted(lines, number, layout):
            raise row_error(source, first_row + number, STRAY_QUOTE)
    return "\n".join(lines)


def _join_quoted(lines: list[str], first: int, layout: Layout) -> bool:
    """Move a row with line breaks in quotes to its first line; False if a quote is a stray one."""
    reader = _records((lines[n] for n in range(first, len(lines))), layout.separator)
    try:
        next(reader)
    except csv.Error:
        return False
    parts = lines[first : first + reader.line_num]
    joined = " ".join(parts)
    lines[first : first + len(parts)] = [joined, *[""] * (len(parts) - 1)]
    return not is_open(joined, layout.separator) and sum(map(layout.is_row, parts)) <= 1


def is_open(line: str, separator: str) -> bool:
    """Whether a line ends within quotes."""
    return len(list(_records([line[:LONGEST_LINE], ""], separator))) == 1


def _records(lines: Iterable[str], separator: str) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
