"""Read tables from delimited text or Parquet.

A file is first a `Sheet` of cells as they are written. Only when the columns in use and their
declared types are known do those become numbers or labels.
"""

from __future__ import annotations

import base64
import csv
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ci_plugins.errors import DataError, OptionError, listing
from ci_plugins.table.column import Kind
from ci_plugins.table.notation import Notation, notation_advice
from ci_plugins.table.table import as_frame

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_TITLE_ADVICE = "If a title stands above the header, pass --skip with its number of lines."
_POINT_GROUPED = r"[-+]?[1-9]\d?\d?\.\d\d\d"  # 3.802, which is a number whichever the point means
_UNDER_THOUSAND = r"[-+]?\d\d?\d?"


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None stands for what the user has not said."""

    missing: Sequence[str] = ()
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8-sig"  # with or without a byte-order mark
    skip: int = 0

    def __post_init__(self) -> None:
        for option, mark in (("--decimal", self.decimal), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum() or mark in "+-^[]\\"):
                raise OptionError(f"{option} must be one mark, such as ',' or '.', not {mark!r}.")
        if self.decimal and self.decimal == self.thousands:
            raise OptionError(f"--decimal and --thousands are both {self.decimal!r}. They must differ.")

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal or ("," if self.thousands == "." else "."), self.thousands)


@dataclass(frozen=True)
class Sheet:
    """A file's cells: text with the separator that was found, or Parquet's values with none."""

    path: Path
    dialect: Dialect
    cells: pd.DataFrame
    separator: str | None = None

    @classmethod
    def read(cls, path: Path, dialect: Dialect) -> Sheet:
        if not path.is_file():
            raise DataError(f"There is no file {path}.")
        if path.suffix.lower() in (".parquet", ".pq"):
            return cls(path, dialect, _parquet_cells(path, dialect))
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise DataError(f"{path} is a spreadsheet. Save the sheet as CSV.")
        columns, separator = _split_lines(path, dialect)
        return cls(path, dialect, _named_cells(path, columns, dialect), separator)

    def without(self, names: Collection[str]) -> Sheet:
        return replace(self, cells=self.cells.drop(columns=list(names), errors="ignore"))

    @cached_property
    def shows_decimal_point(self) -> bool:
        """Is there a number, such as 0.5, whose point cannot group thousands?"""
        for _, text in self.cells.items():
            with_point = text[text.str.fullmatch(r"[-+]?\d*\.\d+", na=False)]
            if not with_point.str.fullmatch(_POINT_GROUPED).all():
                return True
        return False


def as_frames(sheets: Sequence[Sheet], kinds: Mapping[str, Kind]) -> list[pd.DataFrame]:
    """A frame for each sheet. A label that several of them hold is read alike in all."""
    labels = {name for name, kind in kinds.items() if kind in ("binary", "categorical")}
    verbatim = {
        name
        for name in labels
        if not _numbers_tell_apart([sheet.cells[name] for sheet in sheets if name in sheet.cells])
    }
    frames = []
    for sheet in sheets:
        columns = {}
        for name, cells in sheet.cells.items():
            if name in verbatim:
                columns[name] = cells.map(str, na_action="ignore").astype("category")
            elif sheet.separator is None:
                columns[name] = cells
            elif name in labels:
                columns[name] = _without_missing_codes(cells.astype(float), sheet.dialect)
            else:
                columns[name] = _parsed(sheet, name)
                if kinds.get(name) == "ordinal":
                    _refuse_merged_ranks(name, cells, columns[name])
        frames.append(pd.DataFrame(columns))
    return frames


def _numbers_tell_apart(columns: Sequence[pd.Series]) -> bool:
    """Are these labels all numbers, and as many numbers as labels? Not so 1.1 and 1.10, or 01 and 1."""
    in_each = [{str(cell) for cell in cells.dropna().drop_duplicates()} for cells in columns]
    # pandas writes 1 as 1.0 in a file where the column has gaps, so between files those are one label.
    in_all = {label.removesuffix(".0") for labels in in_each for label in labels}
    for labels in (*in_each, in_all):
        numbers = pd.to_numeric(pd.Series(list(labels), dtype=object), errors="coerce").astype(float)
        if numbers[np.isfinite(numbers)].nunique() < len(labels):
            return False
    return True


def _refuse_merged_ranks(name: str, text: pd.Series, ranks: pd.Series) -> None:
    for _, spellings in text.str.replace(r"[.,]0$", "", regex=True).groupby(ranks):
        if spellings.nunique() > 1:
            raise DataError(
                f"Column {name!r} is declared ordinal, but {listing(spellings.unique())} are one number, so they have "
                "no order. Declare it categorical, or number its levels in their order."
            )


def _parsed(sheet: Sheet, name: str) -> pd.Series:
    """Numbers if every cell is one, and otherwise the text, for the typing of columns to judge."""
    text, notation = sheet.cells[name], sheet.dialect.notation
    digits = text
    if notation.thousands:
        digits = digits.str.replace(notation.thousands, "", regex=False)
    if notation.decimal != ".":
        digits = digits.str.replace(notation.decimal, ".", regex=False)
    try:
        numbers = pc.cast(pa.array(digits), pa.float64()).to_pandas()
    except pa.ArrowInvalid:
        return pa.array(text).to_pandas()
    if notation != Notation():
        _refuse_misfits(name, text[np.isfinite(numbers)], notation)
    elif sheet.dialect.decimal is None and _points_may_group(sheet, name):
        example = text[text.str.fullmatch(_POINT_GROUPED, na=False)].iloc[0]
        raise DataError(
            f"Column {name!r} of {sheet.path} holds numbers such as {example}, which may mean "
            f"{example.replace('.', '')}. If the point groups thousands, pass --thousands '.'. "
            "If it is a decimal point, pass --decimal '.'."
        )
    return _without_missing_codes(numbers, sheet.dialect)


def _refuse_misfits(name: str, text: pd.Series, notation: Notation) -> None:
    misfits = text[~text.str.fullmatch(notation.pattern)]
    if len(misfits):
        example = misfits.iloc[0]
        is_misgrouped = notation.thousands and notation.thousands in example
        fault = "groups its digits wrongly" if is_misgrouped else "has a point"
        raise DataError(
            f"Column {name!r} holds {example!r}, which {fault} for {notation.options}. "
            f"{notation_advice(text.unique())} "
            "If the values are labels, declare the column 'categorical'."
        )


def _points_may_group(sheet: Sheet, name: str) -> bool:
    """Where commas separate the cells, points are decimal. Elsewhere 3.802 may be how 3802 is written."""
    if sheet.separator == ",":
        return False
    text = sheet.cells[name]
    if not text.str.fullmatch(f"(?:{_POINT_GROUPED}|{_UNDER_THOUSAND})", na=True).all():
        return False
    has_point = text.dropna().str.contains(".", regex=False)
    if not has_point.any():
        return False
    if not has_point.all():  # whoever writes three decimals every time would write 950.000
        return True
    return sheet.separator == ";" and not sheet.shows_decimal_point


def _missing_codes(dialect: Dialect) -> list[float]:
    """The marks of a missing cell that are numbers, so that -99 also stands for -99.0."""
    return pd.to_numeric(pd.Series(dialect.missing, dtype=object), errors="coerce").dropna().tolist()


def _without_missing_codes(numbers: pd.Series, dialect: Dialect) -> pd.Series:
    return numbers.mask(numbers.isin(_missing_codes(dialect))) if dialect.missing else numbers


def _parquet_cells(path: Path, dialect: Dialect) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(path)
        stored_schema = (pq.read_metadata(path).metadata or {}).get(b"ARROW:schema")
        fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored_schema))) if stored_schema else []
    except pa.ArrowException as error:
        raise DataError(f"{path} is not readable as Parquet: {error}") from None
    frame.columns = [str(name) for name in frame.columns]  # as a command line spells them
    if dialect.missing:
        frame = frame.mask(frame.isin([*dialect.missing, *_missing_codes(dialect)]))
    # pyarrow gives back only Categoricals of text. Of the others the file keeps the values and whether they
    # were ordered, but not the list of categories, so they come in ascending order.
    for field in fields:
        if pa.types.is_dictionary(field.type) and field.name in frame and frame[field.name].dtype != "category":
            frame[field.name] = pd.Categorical(frame[field.name].convert_dtypes(), ordered=field.type.ordered)
    return frame


def _named_cells(path: Path, columns: list[pa.ChunkedArray], dialect: Dialect) -> pd.DataFrame:
    """The cells under the header, with the marks of a missing cell taken out."""
    body = np.arange(1, len(columns[0]))  # not a slice, whose text older pyarrow garbles in if_else
    marks, kept = pa.array([*MISSING, *dialect.missing]), []
    for j, column in enumerate(columns):
        name, cells = column[0].as_py(), column.take(body)
        text = pd.Series(pd.arrays.ArrowStringArray(pc.if_else(pc.is_in(cells, marks), None, cells)), name=name)
        # A spreadsheet leaves empty columns, and pandas and R write row labels, both without a name.
        if name or not (text.isna().all() or (j == 0 and text.is_unique)):
            kept.append(text)
    _check_header(path, [text.name for text in kept])
    return as_frame(pd.concat(kept, axis=1), f"The header of {path}")


def _split_lines(path: Path, dialect: Dialect) -> tuple[list[pa.ChunkedArray], str]:
    """Each column's cells as trimmed text, header included, without the blank rows. Also the separator."""
    uneven = (
        f"The lines of {path} do not split into one number of columns. {_TITLE_ADVICE} Otherwise name the "
        "separator with --sep, or mend the rows with too many or too few cells."
    )
    try:
        with path.open(encoding=dialect.encoding) as lines:
            filled_lines = ((i, line) for i, line in enumerate(lines) if i >= dialect.skip and line.strip())
            lines_above, header = next(filled_lines, (0, ""))
        separator = dialect.sep or csv.Sniffer().sniff(header).delimiter
        with pd.read_csv(
            path,
            sep=separator,
            engine="python",
            encoding=dialect.encoding,
            skiprows=lines_above,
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
    except (ValueError, csv.Error, re.error) as error:
        raise DataError(f"{uneven} ({error})" if path.stat().st_size else f"{path} is empty.") from None
    columns = [pc.utf8_trim_whitespace(pa.chunked_array(column)) for column in zip(*parts)]
    filled = sum(pc.not_equal(column, "").fill_null(False).to_numpy().astype(int) for column in columns) > 0
    columns = [column.filter(filled) for column in columns]
    if len(columns) < 2 or any(column.null_count and column[0].as_py() for column in columns):
        raise DataError(uneven)  # pandas pads a short row, which may as well have lost a cell in its middle
    if len(columns[0]) < 2:
        raise DataError(f"{path} is empty: it has no rows under its header.")
    return columns, separator


def _check_header(path: Path, names: list[str]) -> None:
    if "" in names:
        raise DataError(f"Column {names.index('') + 1} of {path} has no name in the first row. {_TITLE_ADVICE}")
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").dropna()
    counted_off = numbers.diff().iloc[1:].eq(1).all() and len(numbers) > 2  # such as 0, 1, 2, or years
    if 2 * len(numbers) >= len(names) and not counted_off:
        raise DataError(f"The first row of {path} holds numbers, so the header seems missing. Add column names.")
