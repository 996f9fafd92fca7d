"""A sheet of an Excel or OpenDocument workbook, which is laid out as freely as delimited text."""

from typing import Any

import python_calamine
from python_calamine import CalamineError, CalamineWorkbook

from ci_plugins.errors import DataError, OptionError, listing, suggestion
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.rows import Row, named_cells
from ci_plugins.table.formats.sheet import Sheet, TextSheet
from ci_plugins.table.formats.source import Source

_ASKS_FOR_MERGES = hasattr(python_calamine, "MergedCellsNotLoaded")  # its releases for Python 3.10 always load them


def read_workbook(source: Source, dialect: Dialect) -> Sheet:
    try:
        book = CalamineWorkbook.from_filelike(source.binary())
        if dialect.sheet is not None and dialect.sheet not in book.sheet_names:
            advice = suggestion(dialect.sheet, book.sheet_names)
            raise OptionError(f"{source.name} has no sheet {dialect.sheet!r}. {advice}")
        wanted = book.sheet_names if dialect.sheet is None else [dialect.sheet]
        tells_merges = source.ending != "ods"
        options: Any = {"load_merged_cells": tells_merges} if _ASKS_FOR_MERGES else {}
        sheets = [book.get_sheet_by_name(name, **options) for name in wanted]
        filled = [sheet for sheet in sheets if sheet.height]
    except CalamineError as error:
        raise source.unreadable("a workbook", error) from None
    if len(filled) > 1:
        names = listing((sheet.name for sheet in filled), 12)
        raise DataError(f"{source.name} has the sheets {names}. Choose one with --sheet.")
    decimal, grid = dialect.notation.decimal, []
    for sheet in filled:
        grid = [[_as_text(cell, decimal) for cell in cells] for cells in sheet.to_python(skip_empty_area=False)]
        for (top, column), (bottom, _) in (tells_merges and sheet.merged_cell_ranges) or ():
            for cells in grid[top + 1 : bottom + 1]:  # a cell that is merged down speaks for each of its rows
                if any(cells) and column < len(cells):
                    cells[column] = grid[top][column]
    rows = [Row(line, cells) for line, cells in enumerate(grid, 1)]
    return TextSheet.of(source.name, dialect, named_cells(source.name, rows[dialect.skip :], dialect))


def _as_text(cell: object, decimal: str) -> str:
    """A number keeps all its digits, in the notation that the user gave for the numbers stored as text."""
    return str(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else str(cell)
