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
from ci_plugins.table.formats.intruders import (
    GLANCE,
    are_counted_off,
    is_number,
    refuse_data_as_header,
    refuse_intruders,
)
from ci_plugins.table.frames import as_frame

_CHUNK = 20_000  # rows that are held as Python strings at one time
_REGIONS, _MOST_REGIONS = {"EU", "EMEA", "APAC", "LATAM", "AS", "OC"}, 12
_ALIGNED = re.compile(r"\d\s\s+\S|\S\s\s+\d")  # cells with only spaces between them
_TITLE_ADVICE = "If a title stands above the header, pass --skip with its number of lines."


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row.cells)))


def usual_width(rows: Sequence[Row]) -> int:
    """On a tie, the larger."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def named_cells(file: str, rows: Iterable[Row], dialect: Dialect, is_from_r: bool = False) -> pd.DataFrame:
    """The trimmed cells under the header, without blank rows and the marks of a missing cell.

    R writes row labels, and leaves their cell out of the header.
    """
    rows = filled_rows(rows)
    head = list(islice(rows, GLANCE + dialect.skip_under))
    n_titles = _title_rows(head)
    body = head[n_titles + 1 + dialect.skip_under :]
    if not body:
        raise DataError(f"{file} is empty: it has no rows under its header.")
    header = head[n_titles]
    names = [cell.strip() for cell in header.cells]
    # A separator that ends each line makes the rows longer too, but is harmless.
    if usual_width(body) == len(names) + 1 > 2 and any(row.cells[-1].strip() for row in body):
        if not is_from_r:
            raise _longer_rows(file, header)
        names.insert(0, "")
    names += [""] * (usual_width(body) - len(names) if len(names) > 1 else 0)
    kept: list[pd.Series] = []
    dialect = dialect.spelt_out(names)
    for j, (name, cells) in enumerate(zip(names, _columns(file, names, chain(body, rows)))):
        marks = dialect.missing_text(name)
        if "NA" in marks and "NA" not in dialect.marks(name):
            _refuse_lost_code(file, name, cells)
        text = pc.if_else(pc.is_in(cells, pa.array(marks)), None, cells)
        text = pd.Series(pd.arrays.ArrowStringArray(text), name=name)
        # A spreadsheet leaves empty columns, and pandas and R write row labels, both without a name.
        if name:
            kept.append(text)
        elif not (text.isna().all() or (not kept and text.is_unique)):
            raise DataError(f"Column {j + 1} of {file} has no name in line {header.line}. Name it. {_TITLE_ADVICE}")
    refuse_data_as_header(file, kept)
    frame = as_frame(pd.concat(kept, axis=1), f"The header of {file}")
    refuse_intruders(file, frame, body[0].line, dialect.skip_under)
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
    has_numbers = any(map(is_number, header.filled)) and not are_counted_off(header.filled)
    return 0 if recurs or has_numbers or any(map(_ALIGNED.search, header.filled)) else n_titles


def _columns(file: str, names: Sequence[str], body: Iterator[Row]) -> list[pa.ChunkedArray]:
    width, n_named = len(names), max(j for j, name in enumerate(names, 1) if name)
    parts = []
    while chunk := list(islice(body, _CHUNK)):
        for line, cells in chunk:
            if not n_named <= len(cells) <= width:  # a short row may as well have lost a cell in its middle
                raise DataError(
                    f"Line {line} of {file} has too {'many' if len(cells) > width else 'few'} cells: {len(cells)}, "
                    f"where the header has {n_named}. It starts with {cells[0][:40]!r}. Mend or delete it, or name "
                    f"the separator with --sep, which is '\\s+' if spaces align the columns. {_TITLE_ADVICE}"
                )
        padded = (cells if len(cells) == width else [*cells, *[""] * (width - len(cells))] for _, cells in chunk)
        parts.append([_composed(column) for column in zip(*padded)])
    return [pc.utf8_trim_whitespace(pa.chunked_array(column)) for column in zip(*parts)]


def _composed(cells: Sequence[str]) -> pa.Array:
    """An accented letter is one label, whether it was typed as one character or as two."""
    text = pa.array(cells, pa.string())
    return text if pc.all(pc.string_is_ascii(text)).as_py() else pa.array([normalize("NFC", cell) for cell in cells])


def _longer_rows(file: str, header: Row) -> DataError:
    return DataError(
        f"The rows of {file} have {len(header.cells) + 1} cells, and the header in line {header.line} has "
        f"{len(header.cells)}. If each row starts with a label of its own, put a separator before the header. If "
        "a name is lacking, add it. If numbers hold the separator, as 1,5 does, save the file with another."
    )


def _refuse_lost_code(file: str, name: str, cells: pa.ChunkedArray) -> None:
    """Among the codes of regions, NA may be North America."""
    labels = set(pc.unique(cells).to_pylist()) - {""} if pc.any(pc.equal(cells, "NA")).as_py() else set()
    if len(labels) <= _MOST_REGIONS and labels & _REGIONS:
        raise DataError(
            f"Column {name!r} of {file} has NA beside {listing(sorted(labels & _REGIONS), 2)}. If it means missing, "
            f"pass --missing NA. If it is a region, pass --levels '{name}={','.join(sorted(labels))}' "
            f"--types '{name}=categorical'."
        )
