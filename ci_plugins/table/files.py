"""Read a table from delimited text or Parquet."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ci_plugins.errors import DataError
from ci_plugins.table.table import as_frame

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_TITLE_ADVICE = "If a title stands above the header, pass --skip with its number of lines."


@dataclass(frozen=True)
class Dialect:
    """How a file is written. pandas works out the separator."""

    missing: Sequence[str] = ()
    sep: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8-sig"  # with or without a byte-order mark
    skip: int = 0


def read_table(path: Path, dialect: Dialect) -> pd.DataFrame:
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    if path.suffix.lower() in (".parquet", ".pq"):
        try:
            frame = pd.read_parquet(path)
        except pa.ArrowException as error:
            raise DataError(f"{path} is not readable as Parquet: {error}") from None
        marks = [*dialect.missing, *pd.to_numeric(pd.Series(dialect.missing), errors="coerce").dropna()]
        return frame.mask(frame.isin(marks)) if marks else frame
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DataError(f"{path} is a spreadsheet. Save the sheet as CSV.")
    cells = _text_cells(path, dialect)
    names = [column[0].as_py() for column in cells]
    body = np.arange(1, len(cells[0]))  # not a slice, whose text older pyarrow garbles in if_else
    columns = [_parsed(column.take(body), dialect) for column in cells]
    # A spreadsheet leaves empty columns, and pandas and R write row labels, both without a name.
    kept = [
        j for j, column in enumerate(columns) if names[j] or not (column.isna().all() or j == 0 and column.is_unique)
    ]
    _check_header(path, [names[j] for j in kept])
    return as_frame(pd.concat([columns[j].rename(names[j]) for j in kept], axis=1), f"The header of {path}")


def _text_cells(path: Path, dialect: Dialect) -> list[pa.ChunkedArray]:
    """Each column's cells as trimmed text, header included, without the blank rows."""
    uneven = (
        f"The lines of {path} do not split into one number of columns. {_TITLE_ADVICE} Otherwise name the "
        "separator with --sep, or mend the rows with too many or too few cells."
    )
    try:
        with path.open(encoding=dialect.encoding) as lines:  # pandas looks for the separator in one line only
            header = next((i for i, line in enumerate(lines) if i >= dialect.skip and line.strip()), 0)
        with pd.read_csv(
            path,
            sep=dialect.sep,
            engine="python",
            encoding=dialect.encoding,
            skiprows=header,
            header=None,
            dtype=object,
            keep_default_na=False,
            chunksize=50_000,
        ) as chunks:
            parts = [[pa.array(cells, pa.string()) for _, cells in chunk.items()] for chunk in chunks]
    except (UnicodeError, LookupError):
        raise DataError(
            f"{path} is not in the encoding {dialect.encoding}. Pass --encoding, such as cp1252 or utf-16."
        ) from None
    except (ValueError, csv.Error) as error:
        raise DataError(f"{uneven} ({error})" if path.stat().st_size else f"{path} is empty.") from None
    columns = [pc.utf8_trim_whitespace(pa.chunked_array(column)) for column in zip(*parts)]
    filled = sum(pc.not_equal(column, "").fill_null(False).to_numpy().astype(int) for column in columns) > 0
    columns = [column.filter(filled) for column in columns]
    if len(columns) < 2 or any(column.null_count and column[0].as_py() for column in columns):
        raise DataError(uneven)  # pandas pads a short row, which may as well have lost a cell in its middle
    if len(columns[0]) < 2:
        raise DataError(f"{path} is empty: it has no rows under its header.")
    return columns


def _parsed(text: pa.ChunkedArray, dialect: Dialect) -> pd.Series:
    """Numbers if every cell is one, and otherwise the text, for the typing of columns to judge."""
    text = digits = pc.if_else(pc.is_in(text, pa.array([*MISSING, *dialect.missing])), None, text)
    if dialect.thousands:
        digits = pc.replace_substring(digits, dialect.thousands, "")
    if dialect.decimal != ".":  # a point that is left over must not pass for a decimal point
        digits = pc.replace_substring(pc.replace_substring(digits, ".", "'"), dialect.decimal, ".")
    try:
        numbers = pc.cast(digits, pa.float64()).to_pandas()
    except pa.ArrowInvalid:
        cells = text.to_pandas()
        if dialect.decimal != "." and (points := cells[cells.str.fullmatch(r"-?\d*\.\d+", na=False)]).any():
            raise DataError(
                f"The number {points.iloc[0]} has a point, but --decimal is {dialect.decimal!r}. "
                "If points group thousands, pass --thousands '.'."
            ) from None
        return cells
    return numbers.mask(numbers.isin(pd.to_numeric(pd.Series(dialect.missing), errors="coerce")))


def _check_header(path: Path, names: list[str]) -> None:
    if "" in names:
        raise DataError(f"Column {names.index('') + 1} of {path} has no name in the first row. {_TITLE_ADVICE}")
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").dropna()
    counted_off = numbers.diff().iloc[1:].eq(1).all() and len(numbers) > 2  # such as 0, 1, 2, or years
    if 2 * len(numbers) >= len(names) and not counted_off:
        raise DataError(f"The first row of {path} holds numbers, so the header seems missing. Add column names.")
