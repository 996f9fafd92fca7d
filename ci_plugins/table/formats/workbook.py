"""A sheet of an Excel or OpenDocument workbook, which is laid out as freely as delimited text."""

import pandas as pd
from python_calamine import CalamineError

from ci_plugins.errors import DataError, OptionError, listing, suggestion
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.rows import Row, named_cells
from ci_plugins.table.formats.sheet import Sheet, TextSheet
from ci_plugins.table.formats.source import Source


def read_workbook(source: Source, dialect: Dialect) -> Sheet:
    try:
        with pd.ExcelFile(source.binary(), engine="calamine") as book:
            if dialect.sheet is not None and dialect.sheet not in book.sheet_names:
                advice = suggestion(dialect.sheet, book.sheet_names)
                raise OptionError(f"{source.name} has no sheet {dialect.sheet!r}. {advice}")
            wanted = book.sheet_names if dialect.sheet is None else [dialect.sheet]
            grids = pd.read_excel(book, wanted, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise source.unreadable("a workbook", error) from None
    filled = [name for name, grid in grids.items() if grid.size]
    if len(filled) > 1:
        raise DataError(f"{source.name} has the sheets {listing(filled, 12)}. Choose one with --sheet.")
    grid = grids[filled[0]].to_numpy().tolist() if filled else []
    decimal = dialect.notation.decimal
    rows = [Row(line, [_as_text(cell, decimal) for cell in cells]) for line, cells in enumerate(grid, 1)]
    cells = named_cells(source.name, rows[dialect.skip :], dialect)
    return TextSheet(source.name, dialect, cells, whole=cells)


def _as_text(cell: object, decimal: str) -> str:
    """A number keeps all its digits, in the notation that the user gave for the numbers stored as text."""
    return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
