"""Rows of text, from a delimited file or a spreadsheet, become named columns."""

import re
import warnings
from collections.abc import Iterable
from itertools import batched, pairwise
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ci_plugins.errors import CIPluginsWarning, DataError, listing
from ci_plugins.table.formats.dialect import USUAL_MARKS, Dialect
from ci_plugins.table.formats.footer import refuse_summaries
from ci_plugins.table.formats.sheet import Sheet, sheet_of_text
from ci_plugins.table.frames import as_frame

type Row = tuple[int, list[str]]  # a line's number, and its cells

GLANCE = 200  # rows that show how a file is laid out
_CHUNK = 2_000  # rows that are held as Python strings at one time
_ROW = pa.struct({"line": pa.int64(), "cells": pa.list_(pa.large_string())})
_SEPARATOR_ADVICE = "--sep names the separator, which is '\\s+' if spaces align the columns."
_TITLE_ADVICE = "If a title stands above the header, pass --skip with its number of lines."
_is_number = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?").fullmatch  # in any notation


def text_sheet(file: str, rows: Iterable[Row], dialect: Dialect, sep: str = ",", is_from_r: bool = False) -> Sheet:
    """Leave out blank rows, a title and notes, and refuse other rows that are not data."""
    grid, notes = _grid(file, (row for row in rows if any(map(str.strip, row[1]))), dialect, is_from_r)
    sheet = sheet_of_text(file, dialect, grid, sep)
    _check_header(file, sheet.cells, grid.index[0], dialect.skip_under)
    if dialect.skip_footer != 0:
        refuse_summaries(file, grid, [*sheet.numbers.values()], len(notes) + (dialect.skip_footer or 0))
    if notes:
        message = f"{file} ends in notes, which are left out: {listing(notes, 3)}. --skip-footer 0 keeps them."
        warnings.warn(message, CIPluginsWarning, stacklevel=6)
    return sheet


def _grid(file: str, rows: Iterable[Row], dialect: Dialect, is_from_r: bool) -> tuple[pd.DataFrame, list[str]]:
    """The cells by line and name, and the notes under them."""
    chunks = (pa.array(chunk, _ROW) for chunk in batched(rows, _CHUNK, strict=False))
    lines, cells = pa.chunked_array(chunks, _ROW).flatten()
    head = [[cell.strip() for cell in row] for row in cells[: GLANCE + dialect.skip_under].to_pylist()]
    top = _title_rows(head)
    if (start := top + 1 + dialect.skip_under) >= (end := len(cells) - (dialect.skip_footer or 0)):
        raise DataError(f"{file} is empty: it has no rows under its header.")
    names, body, cells = head[top], head[start:end], cells[start:end]
    if len(names) < 2:
        raise DataError(f"{file} has only the column {names[0]!r}. {_SEPARATOR_ADVICE} {_TITLE_ADVICE}")
    if not any(any(row[len(names) :]) for row in body):  # a separator that ends each line is harmless
        names += [""] * (mode(map(len, body or [names])) - len(names))
    elif is_from_r and len(body[0]) == len(names) + 1:
        names.insert(0, "")
    padded = pc.list_slice(cells, 0, len(names), return_fixed_size_list=True)
    grid = pd.DataFrame({j: _trimmed(pc.list_element(padded, j)) for j in range(len(names))}, copy=False)
    notes = _notes(grid) if dialect.skip_footer != 0 else []
    grid = grid.set_axis(lines[start:end].to_numpy()).iloc[: len(grid) - len(notes)]
    widths = pc.list_value_length(cells).to_numpy()[: len(grid)]
    n_named = max(j for j, name in enumerate(names, 1) if name)  # a short row may have lost a cell in its middle
    for i in np.flatnonzero((widths < n_named) | (widths > len(names))):
        raise DataError(
            f"Line {grid.index[i]} of {file} has too {'few' if widths[i] < n_named else 'many'} cells: {widths[i]}, "
            f"where the header has {n_named}. Mend it, name a column of row labels, and quote numbers that hold the "
            f"separator. {_SEPARATOR_ADVICE} {_TITLE_ADVICE} For notes under the data, pass --skip-footer."
        )
    # A spreadsheet leaves empty columns, and pandas and R write row labels, both without a name.
    used = [j for j, name in enumerate(names) if name or not grid[j].isin(USUAL_MARKS).all()]
    for j in (j for j in used if not names[j] and not (j == used[0] and grid[j].is_unique)):
        raise DataError(f"Column {j + 1} of {file} has no name in line {lines[top]}. Name it. {_TITLE_ADVICE}")
    return as_frame(grid[used].set_axis([names[j] for j in used], axis=1), f"The header of {file}"), notes


def _trimmed(cells: pa.ChunkedArray) -> pd.Series:
    """An accented letter is one label, whether it was typed as one character or as two."""
    text = pc.utf8_trim_whitespace(cells.combine_chunks().fill_null(""))
    return text.to_pandas() if pc.all(pc.string_is_ascii(text)).as_py() else text.to_pandas().str.normalize("NFC")


def _title_rows(head: list[list[str]]) -> int:
    """A title fills few cells. It is passed over only where the row under it cannot be a row of data."""
    n_filled = [sum(map(bool, row)) for row in head]
    least = max(max(n_filled, default=0) - 1, 2)  # row labels have no name
    if not (top := next((i for i, count in enumerate(n_filled) if count >= least), 0)):
        return 0
    recurs = any(name and name == cell for row in head[top + 1 :] for name, cell in zip(head[top], row))
    return 0 if recurs or (any(map(_is_number, head[top])) and not _are_counted_off(head[top])) else top


def _notes(grid: pd.DataFrame) -> list[str]:
    """The last rows that are at least half empty, and hold no number and no text that stands above, digits aside."""
    notes: list[str] = []
    for end in range(len(grid) - 1, max(len(grid) - GLANCE, 1), -1):
        filled = {j: cell for j, cell in grid.iloc[end].items() if cell}
        forms = (grid[j].iloc[: end + 1].str.replace(r"\d+", "0", regex=True) for j in filled)
        is_like_above = (form.eq(form.iloc[-1]).sum() > 1 for form in forms)
        if 2 * len(filled) > grid.shape[1] or any(map(_is_number, filled.values())) or any(is_like_above):
            break
        notes.insert(0, " ".join(filled.values()))
    return notes


def _are_counted_off(names: Iterable[str]) -> bool:
    """Numbers that name columns: 0, 1, 2, or rising years."""
    numbers = [int(name) if name.isdecimal() else np.nan for name in names if _is_number(name)]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    are_years = all(1600 <= number < 2100 for number in numbers) and min(steps, default=0) > 0
    return are_years or (len(numbers) > 2 and steps == {1})


def _check_header(file: str, cells: pd.DataFrame, first_line: int, n_skipped: int) -> None:
    """A header differs from the rows under it, and those are like one another."""
    head = {str(name): pa.array(column)[:GLANCE].drop_null().to_pylist() for name, column in cells.items()}
    if not _are_counted_off(head):
        rows = np.flatnonzero(cells.iloc[:, 0].eq(cells.columns[0]))
        n_repeats = cells.iloc[rows].eq(list(head)).all(axis=1).sum() if len(rows) else 0
        if n_repeats and any(cells[name].eq(name).sum() == n_repeats for name in head):
            raise DataError(f"{file} repeats its header among the rows, as joined files do. Delete the repeats.")
        # A column of ticks may hold its own name and nothing else, and a word above numbers is a name.
        alike = [name for name, below in head.items() if _is_number(name) or (name in below and len(set(below)) > 1)]
        words = (name for name in head if name.isalpha() and name not in USUAL_MARKS and head[name])
        if 2 * len(alike) >= len(head) and not any(all(map(_is_number, head[name])) for name in words):
            raise DataError(f"{file} starts with {listing(alike, 3)}, so the header seems missing. Add column names.")
    first = {str(name): cell for name, cell in cells.iloc[0].dropna().items()}
    above_numbers = (name for name in first if head[name][2:] and all(map(_is_number, head[name][2:])))
    units = {} if any(map(_is_number, first.values())) else {name: first[name] for name in above_numbers}
    if any(cells[name].eq(units[name]).sum() == 1 for name in units):
        raise DataError(
            f"Line {first_line} of {file} looks like a row of units or notes: it has {listing(units.values(), 3)} "
            f"above the numbers of {listing(units, 3)}. Pass --skip-under {n_skipped + 1} to leave it out. If it is "
            "a row of data and that text means missing, pass --missing."
        )
