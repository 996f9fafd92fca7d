"""A sheet of an Excel or OpenDocument workbook, which is laid out as freely as delimited text."""

import io
from datetime import timedelta

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ci_plugins.errors import DataError, OptionError, listing, suggestion
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.rows import text_sheet
from ci_plugins.table.formats.sheet import Sheet
from ci_plugins.table.formats.source import Source, unreadable


def read_workbook(source: Source, dialect: Dialect) -> Sheet:
    tells_merges = source.ending != "ods"
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.content))
        if dialect.sheet not in (None, *book.sheet_names):
            advice = suggestion(dialect.sheet, book.sheet_names)
            raise OptionError(f"{source.name} has no sheet {dialect.sheet!r}. {advice}")
        visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
        wanted = visible if dialect.sheet is None else [dialect.sheet]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=tells_merges) for name in wanted]
    except CalamineError as error:
        raise unreadable(source.name, "a workbook", error) from None
    tables = [sheet for sheet in sheets if sheet.width > 1] or sheets  # one column holds notes
    if len(tables) != 1:
        raise DataError(f"{source.name} has the sheets {listing(book.sheet_names, 12)}. Choose one with --sheet.")
    decimal = dialect.notation.decimal
    grid = [[_as_text(cell, decimal) for cell in cells] for cells in tables[0].to_python(skip_empty_area=False)]
    for (top, column), (bottom, _) in tables[0].merged_cell_ranges if tells_merges else ():
        for cells in grid[top + 1 : bottom + 1]:  # a cell that is merged down speaks for each of its rows
            if any(cells) and column < len(cells):
                cells[column] = grid[top][column]
    return text_sheet(source.name, list(enumerate(grid, 1))[dialect.skip :], dialect)


def _as_text(cell: object, decimal: str) -> str:
    """A number keeps all its digits, in the notation that the user gave for the numbers stored as text."""
    cell = cell.total_seconds() if isinstance(cell, timedelta) else cell
    return str(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else str(cell)
