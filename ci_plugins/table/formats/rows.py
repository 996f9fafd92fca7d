"""Rows of text, from a delimited file or a spreadsheet, become named columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple
from unicodedata import normalize

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ci_plugins.errors import DataError, listing
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.frames import as_frame

GLANCE = 200  # rows that show how a file is laid out
_CHUNK = 20_000  # rows that are held as Python strings at one time
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_SUMMARY = re.compile(r"(grand )?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
_TITLE_ADVICE = "If a title stands above the header, pass --skip with its number of lines."


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]


def is_number(text: str) -> bool:
    """In any notation."""
    return _NUMBER.fullmatch(text.strip()) is not None


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row.cells)))


def usual_width(rows: Sequence[Row]) -> int:
    """On a tie, the larger."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def named_cells(file: str, rows: Iterable[Row], dialect: Dialect) -> pd.DataFrame:
    """The trimmed cells under the header, without blank rows and the marks of a missing cell."""
    rows = filled_rows(rows)
    head = list(islice(rows, GLANCE + dialect.skip_under))
    n_titles = _title_rows(head)
    body = head[n_titles + 1 + dialect.skip_under :]
    if not body:
        raise DataError(f"{file} is empty: it has no rows under its header.")
    header = head[n_titles]
    names = [cell.strip() for cell in header.cells]
    names += [""] * (usual_width(body) - len(names))
    kept = []
    for j, (name, cells) in enumerate(zip(names, _columns(file, header, len(names), chain(body, rows)))):
        marks = pa.array([mark for mark in dialect.missing_text if mark not in dialect.levels.get(name, ())])
        text = pd.Series(pd.arrays.ArrowStringArray(pc.if_else(pc.is_in(cells, marks), None, cells)), name=name)
        # A spreadsheet leaves empty columns, and pandas and R write row labels, both without a name.
        if name:
            kept.append(text)
        elif not (text.isna().all() or (j == 0 and text.is_unique)):
            raise DataError(f"Column {j + 1} of {file} has no name in line {header.line}. Name it. {_TITLE_ADVICE}")
    if _are_data([str(text.name) for text in kept]):
        raise DataError(f"The first row of {file} holds numbers, so the header seems missing. Add column names.")
    frame = as_frame(pd.concat(kept, axis=1), f"The header of {file}")
    _refuse_units(file, frame, body[0].line, dialect)
    _refuse_second_header(file, frame)
    _refuse_summary(file, frame)
    return frame


def _title_rows(head: Sequence[Row]) -> int:
    """A title fills few cells. It is passed over only where the row under it cannot be a row of data."""
    n_filled = [len(row.filled) for row in head]
    least = max(max(n_filled, default=0) - 1, 2)  # row labels have no name
    n_titles = next((i for i, count in enumerate(n_filled) if count >= least), 0)
    if not n_titles:
        return 0
    header, body = head[n_titles], head[n_titles + 1 :]
    recurs = any(name.strip() and name == cell for row in body for name, cell in zip(header.cells, row.cells))
    has_numbers = any(map(is_number, header.filled)) and not _are_counted_off(header.filled)
    return 0 if recurs or has_numbers else n_titles


def _columns(file: str, header: Row, width: int, body: Iterator[Row]) -> list[pa.ChunkedArray]:
    n_named = max(j for j, name in enumerate(header.cells, 1) if name.strip())
    parts = []
    while chunk := list(islice(body, _CHUNK)):
        for line, cells in chunk:
            if not n_named <= len(cells) <= width:  # a short row may as well have lost a cell in its middle
                raise DataError(
                    f"Line {line} of {file} has too {'many' if len(cells) > width else 'few'} cells: {len(cells)}, "
                    f"where the header has {n_named}. It starts with {cells[0][:40]!r}. Mend or delete it, or name "
                    f"the separator with --sep. {_TITLE_ADVICE}"
                )
        padded = (cells if len(cells) == width else [*cells, *[""] * (width - len(cells))] for _, cells in chunk)
        parts.append([_composed(column) for column in zip(*padded)])
    return [pc.utf8_trim_whitespace(pa.chunked_array(column)) for column in zip(*parts)]


def _composed(cells: Sequence[str]) -> pa.Array:
    """An accented letter is one label, whether it was typed as one character or as two."""
    text = pa.array(cells, pa.string())
    return text if pc.all(pc.string_is_ascii(text)).as_py() else pa.array([normalize("NFC", cell) for cell in cells])


def _numbers_among(names: Sequence[str]) -> pd.Series:
    return pd.to_numeric(pd.Series([name.replace(",", ".") for name in names]), errors="coerce").dropna()


def _are_counted_off(names: Sequence[str]) -> bool:
    """Such as 0, 1, 2, or years."""
    numbers = _numbers_among(names)
    return len(numbers) > 2 and bool(numbers.diff().iloc[1:].eq(1).all())


def _are_data(names: Sequence[str]) -> bool:
    return 2 * len(_numbers_among(names)) >= len(names) and not _are_counted_off(names)


def _refuse_units(file: str, frame: pd.DataFrame, line: int, dialect: Dialect) -> None:
    """A first row with no number, and with text that stands nowhere else above columns of numbers."""
    first = frame.iloc[0].dropna()
    if any(map(is_number, first)):
        return
    units = {
        name: cell
        for name, cell in first.items()
        if (below := frame[name].iloc[2:GLANCE].dropna().tolist())  # a survey tool may write two such rows
        and all(map(is_number, below))
        and (frame[name] == cell).sum() == 1
    }
    if units:
        raise DataError(
            f"Line {line} of {file} looks like a row of units or notes: it has {listing(units.values(), 3)} above the "
            f"numbers of {listing(units, 3)}. Pass --skip-under {dialect.skip_under + 1} to leave it out. If it is "
            "a row of data and that text means missing, pass --missing."
        )


def _refuse_second_header(file: str, frame: pd.DataFrame) -> None:
    suspects = frame[frame.iloc[:, 0].eq(frame.columns[0]).fillna(False)]
    if suspects.empty or _are_counted_off(frame.columns):
        return
    if suspects.eq(list(frame.columns)).fillna(False).all(axis=1).any():
        raise DataError(f"{file} repeats its header among the rows, as joined files do. Delete the repeats.")


def _refuse_summary(file: str, frame: pd.DataFrame) -> None:
    for name, cell in frame.iloc[-1].dropna().head(1).items():
        if _SUMMARY.fullmatch(cell) and (frame[name] == cell).sum() == 1:
            raise DataError(
                f"The last row of {file} has {cell!r} in column {name!r}, so it sums up the others. Delete it."
            )
