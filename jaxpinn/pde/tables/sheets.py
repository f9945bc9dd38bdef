"""Read a table from a spreadsheet, by the rules for text."""

import csv
import io

from python_calamine import CalamineWorkbook, SheetTypeEnum

from jaxpinn.errors import InputError
from jaxpinn.pde.tables.header import NoHeaderError
from jaxpinn.pde.tables.names import Wanted
from jaxpinn.pde.tables.table import Table
from jaxpinn.pde.tables.text import from_text


def from_workbook(data: bytes, wanted: Wanted, source: str) -> Table:
    """The table of the one sheet that names the required columns."""
    tables, headless = {}, []
    for name, text in _sheets(data).items():
        try:
            tables[name] = from_text(text, wanted, f"{source}, sheet {name!r}")
        except NoHeaderError as error:
            headless.append(str(error))
    if len(tables) > 1:
        raise InputError(
            f"{source} has a table in each of the sheets {list(tables)}. Save one alone."
        )
    if not tables:
        raise InputError(" ".join(headless[:3]) or f"{source} has no sheets.")
    return next(iter(tables.values()))


def _sheets(data: bytes) -> dict[str, str]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    texts = {}
    for sheet in book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
            lines = ([*map(_spelled, row), ""] for row in rows)  # so even one column has a tab
            csv.writer(text := io.StringIO(), "excel-tab").writerows(lines)
            texts[sheet.name] = text.getvalue()
    return texts


def _spelled(cell: object) -> str:
    """A cell on one line. A number gets an exponent, so that its point is surely a decimal one."""
    return f"{cell:.16e}" if isinstance(cell, float) else " ".join(str(cell).split())
