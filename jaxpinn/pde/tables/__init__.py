"""Columns of numbers in and out of files."""

from jaxpinn.pde.tables.reading import read_table
from jaxpinn.pde.tables.table import Table
from jaxpinn.pde.tables.writing import check_output, write_table

__all__ = ["Table", "check_output", "read_table", "write_table"]
