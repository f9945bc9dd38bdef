"""Find a text table's header among titles, comments and units."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from jaxpinn.errors import InputError
from jaxpinn.pde.tables.lines import COMMENT, LONGEST_LINE, Layout, end_of_lines, is_blank, split
from jaxpinn.pde.tables.names import BRACKETED, COMMENT_MARKS, Wanted, name_in
from jaxpinn.pde.tables.numbers import is_number
from jaxpinn.pde.tables.table import excerpt, row_error

HEADER_LINES = 200  # how far down a file its header may stand
CONVINCING_ROWS = 3  # no header is looked for under one that has this many

# What follows a name within its label: a unit, or COMSOL's parameters.
ANNOTATION = re.compile(
    rf"(?<=[^\s,;|#%]) *+(?:{BRACKETED}|@ ?\w+=[^\s,;|]+(?:, \w+=[^\s,;|]+)*)",
)
PROSE = re.compile(
    r"\s(?:of|and|at|in|is|are|vs\.?|versus|against|along|for|the|with|from|over)\s|:\s", re.I
)
UNIT = re.compile(r"[^\W\d]{0,2}|deg.?|sec|min|mol|rad|bar|.Pa|.*[/^*·°%(\[-].*")
VALUE = re.compile(r"(?!1/)\W*\d.*|[+-]?(?:nan?|n/a|null|inf|true|false)|#.+", re.I)


@dataclass(frozen=True)
class Header:
    """One way to read a line as the labels of the columns."""

    line: int  # counted from 0
    last_line: int  # a later one, if the labels wrap or have units under them
    labels: list[str]
    layout: Layout

    @property
    def may_be_title(self) -> bool:
        return self.layout.separator == " " and len(self.layout.places) < self.layout.width


class NoHeaderError(InputError):
    """No line names every required column."""


def find_header(text: str, wanted: Wanted, source: str) -> Header:
    """Of the lines that name the required columns, the one that best fits the rows under it."""
    lines = text[: end_of_lines(text, HEADER_LINES)].split("\n")
    readings: list[tuple[Header, list[str]]] = []  # each with the rows that fit it
    for number, line in enumerate(lines):
        if len(line) > LONGEST_LINE:
            raise row_error(
                source, number + 1, f"the line is too long, at {len(line):,} characters"
            )
        for header, rows in readings:
            if not COMMENT.match(line) and header.layout.fits(line):
                rows.append(line)
        if any(len(rows) >= CONVINCING_ROWS for _, rows in readings):
            break
        last = _end_of_quotes(lines, number)
        for labels, layout in _layouts(" ".join(lines[number : last + 1]), wanted):
            readings.append((Header(number, last, labels, layout), []))
    if not readings:
        raise _no_header(lines, wanted, source)

    def merit(header: Header, rows: list[str]) -> tuple[int, int, int, bool]:
        full = sum(map(header.layout.is_full, rows))
        return len(rows), full, len(header.layout.places), not COMMENT.match(lines[header.line])

    most = max(merit(*reading) for reading in readings)
    tied = [header for header, rows in readings if merit(header, rows) == most]
    best = max(tied, key=lambda header: header.line)
    if COMMENT.match(lines[best.line]):
        rivals = [header for header in tied if header.layout.separator == best.layout.separator]
    else:  # a title may stand above a header that is a comment
        under = [h for h, rows in readings if h.line > best.line and len(rows) == most[0]]
        rivals = under if best.may_be_title else []
    places = wanted.find(best.labels)
    for rival in rivals:
        if any(places.get(name, at) != at for name, at in wanted.find(rival.labels).items()):
            first, second = sorted([rival.line + 1, best.line + 1])
            raise InputError(
                f"{source}: either row {first} or row {second} could be the header. Remove one."
            )
    return _with_units(best, lines)


def refuse_another_header(text: str, header: Header, wanted: Wanted, source: str) -> None:
    """Refuse a comment among the rows that labels them anew, as where two files were joined."""
    ours, first, among_rows = header.layout, header.last_line + 1, False
    if max(map(text.rfind, COMMENT_MARKS)) < end_of_lines(text, first):
        return
    for row, line in enumerate(text.split("\n")[first:], first + 1):
        if not COMMENT.match(line):
            among_rows = among_rows or not is_blank(line)
        elif among_rows:
            for labels, layout in _layouts(line, wanted):
                alike = (layout.separator, layout.width) == (ours.separator, ours.width)
                named = wanted.find(labels)
                if alike and len(named) > 1 and named != wanted.find(header.labels):
                    raise row_error(source, row, "a second header names other columns")


def _end_of_quotes(lines: list[str], first: int) -> int:
    """The last line of labels that wrap within their quotes, as a spreadsheet's cells may."""
    quotes = 0
    for number in range(first, len(lines)):
        if quotes and any(map(is_number, re.split(r'[\s,;|"]', lines[number]))):
            break
        if (quotes := quotes + lines[number].count('"')) % 2 == 0:
            return number
    return first


def _layouts(line: str, wanted: Wanted) -> Iterator[tuple[list[str], Layout]]:
    """Each way to read a line as labels that name the required columns."""
    if not all(name.lower() in line.lower() for name in wanted.required):
        return
    for separator, labels in _splittings(line):
        if not wanted.missing(labels):
            places = [places[0] for places in wanted.find(labels).values()]
            yield labels, Layout(separator, len(labels), places)


def _splittings(line: str) -> Iterator[tuple[str, list[str]]]:
    """Each separator that the line may have, with its labels; the likeliest comes first."""
    line = ANNOTATION.sub(lambda found: re.sub(r"[\s,;|]", "", found[0]), line)
    for separator in ",;\t|":
        if separator in line:
            yield separator, split(line, separator)
    line = line.strip().lstrip(f"{COMMENT_MARKS} \t")
    words, aligned = split(line, " "), re.split(r"\s{2,}|\t", line)  # for labels of several words
    if len(words) == 1:
        yield ",", words
    for labels in [aligned] if PROSE.search(line) else [words, aligned]:
        if len(labels) > 1 and not any(label.endswith((",", ";", "|")) for label in labels):
            yield " ", labels


def _with_units(header: Header, lines: list[str]) -> Header:
    """The header joined with the row under it, if that holds units and no values."""
    below = (n for n in range(header.last_line + 1, len(lines)) if not is_blank(lines[n]))
    number = next((n for n in below if not COMMENT.match(lines[n])), None)
    if number is None or header.layout.is_row(lines[number]):
        return header
    layout, cells = header.layout, split(lines[number], header.layout.separator)
    cells = [cell.strip() for cell in cells]
    read = [cells[place] for place in layout.places if place < len(cells) and cells[place]]
    # Any words will do, unless they may be one faulty value, or the true header under a title.
    any_words = len(read) > 1 and not header.may_be_title
    if any(map(VALUE.fullmatch, read)) or not (any_words or all(map(UNIT.fullmatch, cells))):
        return header
    units = [re.sub(r"[()\[\]]", "", cell) for cell in cells[: layout.width]]
    labels = [
        f"{label} ({unit})" if unit and label.strip() == name_in(label) else label
        for label, unit in zip_longest(header.labels, units, fillvalue="")
    ]
    return replace(header, last_line=number, labels=labels)


def _no_header(lines: list[str], wanted: Wanted, source: str) -> NoHeaderError:
    """The error names the line that comes nearest to being the header."""
    filled = [line for line in lines if not is_blank(line)]
    lacking, seen = wanted.required, "it is empty"
    if filled:
        seen = f"its first line is {excerpt(filled[0].strip())}"
    for line in filled:
        if any(name.lower() in line.lower() for name in wanted.required):
            for _, labels in _splittings(line):
                if len(missing := wanted.missing(labels)) < len(lacking):
                    lacking, seen = missing, f"the nearest is {excerpt(' '.join(line.split()))}"
    return NoHeaderError(
        f"{source} has no header that names the column(s) {', '.join(lacking)}; {seen}."
    )
