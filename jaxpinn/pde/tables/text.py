"""Read a table of separated text."""

import io
import re

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from jaxpinn.pde.tables.header import find_header, refuse_another_header
from jaxpinn.pde.tables.lines import STRAY_QUOTE, Layout, end_of_lines, is_open, plain_rows, split
from jaxpinn.pde.tables.names import Wanted
from jaxpinn.pde.tables.numbers import has_decimal_mark, parse_numbers
from jaxpinn.pde.tables.table import Table, row_error

NOT_TEXT = "a null byte shows that this is not plain text. Save it as CSV in UTF-8, XLSX or NPZ"
SPARE = 2  # empty cells that a row may have beyond the header's
QUOTED_COMMA = r'"[^",\n]*+,\d[^",\n]*+"'


def decode(data: bytes) -> str:
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def from_text(text: str, wanted: Wanted, source: str) -> Table:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip("\0\x1a")  # padding, and DOS's end of file
    if (null := text.find("\0")) >= 0:
        raise row_error(source, text.count("\n", 0, null) + 1, NOT_TEXT)
    header = find_header(text, wanted, source)
    places, ignored = wanted.match(header.labels, source)
    refuse_another_header(text, header, wanted, source)
    layout, first_row = header.layout, header.last_line + 1
    # The header's last line stays, emptied, since pandas would cut a first row that is too wide.
    text = text[end_of_lines(text, first_row) :]
    text = plain_rows(text, layout, first_row, source)

    # Beside decimal commas, 1.500 must be seen as it was written, and not as a float.
    verbatim = bool(re.search(QUOTED_COMMA if layout.separator == "," else r",\d", text))
    frame = _cells(text, layout, first_row, source, verbatim)
    _refuse_uneven(frame, layout, source)
    texts = {
        place: [str(cell).strip() for cell in frame[place].to_numpy(object, na_value="")]
        for place in (range(layout.width) if verbatim else places.values())
        if frame[place].dtype.kind not in "fiu"
    }
    commas = any(has_decimal_mark("\n".join(cells), ",") for cells in texts.values())
    rows = frame.index.to_numpy()
    columns = {
        name: parse_numbers(texts[place], name, rows, source, commas)
        if place in texts and rows.size
        else frame[place].to_numpy(float)
        for name, place in places.items()
    }
    return Table(columns, rows, source, ignored)


def _cells(body: str, layout: Layout, first_row: int, source: str, verbatim: bool) -> pd.DataFrame:
    """The rows that are not empty, by their numbers in the file."""
    try:
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(layout.width + SPARE),
            dtype=object if verbatim else None,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=["", "\t"],
            low_memory=False,
        )
    except pd.errors.ParserError:
        _refuse_unsplittable(body, layout, first_row, source)
        raise
    if '"' in body and len(frame) <= body.count("\n", 0, -1):
        _refuse_unsplittable(body, layout, first_row, source)
    frame.index += first_row
    return frame.iloc[1:].dropna(how="all")


def _refuse_unsplittable(body: str, layout: Layout, first_row: int, source: str) -> None:
    for row, line in enumerate(body.split("\n"), first_row):
        if is_open(line, layout.separator):
            raise row_error(source, row, STRAY_QUOTE)
        if len(split(line, layout.separator)) > layout.width + SPARE:
            raise row_error(source, row, _too_wide(layout))


def _refuse_uneven(frame: pd.DataFrame, layout: Layout, source: str) -> None:
    """Refuse a row whose cells may not lie under their labels."""
    filled = frame.notna().to_numpy()
    if (wide := filled[:, layout.width :].any(axis=1)).any():
        raise row_error(source, frame.index[wide][0], _too_wide(layout))
    if layout.separator != " " or not (short := ~filled[:, layout.width - 1]).any():
        return
    # Spaces do not show which cell is absent. It is harmless only if it is a last column of notes,
    # or if no row has it and no unknown word comes before a name.
    counts = filled.sum(axis=1)
    tail = frame.iloc[:, counts.min() :].dropna(axis=1, how="all")
    has_numbers = any(pd.to_numeric(tail[place], errors="coerce").notna().any() for place in tail)
    if has_numbers or (short.all() and max(layout.places) >= len(layout.places)):
        raise row_error(
            source,
            frame.index[np.argmin(counts)],
            f"there are {counts.min()} cells under a header of {layout.width} words, and spaces "
            "do not show which is missing. Separate the columns by commas or tabs",
        )


def _too_wide(layout: Layout) -> str:
    remedy = ". Write numbers with a decimal point and no commas" * (layout.separator == ",")
    return f"there are more cells than in the header{remedy}"
