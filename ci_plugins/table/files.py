"""Read a table from a file.

A file is first a `Sheet` of cells as they are written. Only when the columns in use and their
declared types are known do those become numbers or labels.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, OptionError, check_choice, checks_keywords, listing
from ci_plugins.table.column import Kind
from ci_plugins.table.formats.delimited import read_delimited
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.footer import refuse_totals
from ci_plugins.table.formats.labelled import read_labelled, with_labels
from ci_plugins.table.formats.parquet import read_parquet
from ci_plugins.table.formats.sheet import Sheet
from ci_plugins.table.formats.source import PACKINGS, PathOrFile, Source
from ci_plugins.table.formats.workbook import read_workbook
from ci_plugins.table.kinds import parse_kind
from ci_plugins.table.names import Names
from ci_plugins.table.refusals import Refusals
from ci_plugins.table.spellings import note_respellings, plain_text, respellings, spell_alike

Marks = str | float | Sequence[str | float]

_READERS = {
    **dict.fromkeys(("csv", "tsv", "txt"), read_delimited),
    **dict.fromkeys(("parquet", "pq"), read_parquet),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), read_workbook),
    **dict.fromkeys(("dta", "sav", "zsav"), read_labelled),
}
_UNREAD = ("json", "jsonl", "xml", "html", "rds", "rda", "rdata", "sas7bdat", "xpt", "feather", "pkl", "tar", "tgz")


@checks_keywords
def read_table(
    path_or_file: PathOrFile,
    *,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
    missing: Marks | Mapping[str, Marks] = (),
    drop: str | Sequence[str] = (),
    sheet: str | None = None,
    format: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skip: int = 0,
    skip_under: int = 0,
    skip_footer: int | None = None,
) -> pd.DataFrame:
    """Read delimited text, Parquet, Excel, Stata or SPSS as the command line does. "-" is standard input.

    types: columns declared as labels come back as Categoricals, and labelled codes that are declared
        "continuous" or "count" as numbers. A frame cannot say those two types, so declare them to the analysis too.
    levels: for a column, its levels from the lowest to the highest, which makes it ordinal unless `types` differs.
    missing: further marks of a missing cell, or a dict of them for some columns.
    drop: columns to leave out.
    sheet: the name of a workbook's sheet.
    format: an ending, such as "dta" or "csv.gz", for a file whose name does not say it.
    sep, decimal, thousands, encoding: how text is written.
    skip, skip_under: lines above the header, and rows under it, to leave out.
    skip_footer: rows at the end to leave out. 0 says that all rows are data, even those that look like notes or sums.
    """
    dialect = Dialect((), sep, decimal, thousands, encoding, skip, skip_under, skip_footer, sheet, format)
    if isinstance(missing, Mapping):
        dialect = replace(dialect, missing_in={key: _as_texts(marks) for key, marks in missing.items()})
    else:
        dialect = replace(dialect, missing=_as_texts(missing))
    whole = read_sheet(path_or_file, replace(dialect, levels=levels) if isinstance(levels, Mapping) else dialect)
    columns = list(whole.cells.columns)
    kinds, refusals = declared_types(types, columns), Refusals()
    matching(list(dialect.missing_in), columns)  # refuses an unknown name
    used = whole.without(matching(drop, columns))
    [frame] = as_frames([used], kinds, by_column("levels", levels, columns), refusals)
    for name, kind in kinds.items():
        if kind.is_label and name in frame and frame[name].dtype != "category":
            if kind is Kind.ORDINAL and frame[name].dtype.kind not in "biuf":
                refusals.note(f"Column {name!r} is declared ordinal, but its text has no order. Give it in levels=.")
            frame[name] = pd.Categorical(frame[name].convert_dtypes(), ordered=kind is Kind.ORDINAL)
    refusals.raise_any()
    return frame


def _as_texts(marks: Marks) -> list[str]:
    return list(map(str, marks if isinstance(marks, Iterable) and not isinstance(marks, str) else [marks]))


def read_sheet(file: PathOrFile, dialect: Dialect) -> Sheet:
    """The ending chooses the reader. Any that is not known means delimited text."""
    for ending in dialect.format.lower().lstrip(".").split(".") if dialect.format else ():
        check_choice("format", ending, [*_READERS, *PACKINGS])
    source = Source.read(file, dialect.format)
    if not source.content:
        raise DataError(f"{source.name} is empty.")
    if source.ending in _UNREAD:
        raise DataError(f"{source.name} is a .{source.ending} file, which is not read. Save it as CSV or Parquet.")
    read = _READERS.get(source.ending, read_delimited)
    if dialect.sheet is not None and read is not read_workbook:
        raise OptionError(f"{source.name} is no workbook, so it has no sheet {dialect.sheet!r}. Leave that option out.")
    if source.encoding and read is not read_delimited:
        raise OptionError(f"{source.name} is open as text, which a .{source.ending} file is not. Open it with 'rb'.")
    sheet = read(source, dialect)
    if dialect.skip_footer and not sheet.numbers:  # text has lost its footer already
        return replace(sheet, cells=sheet.cells.iloc[: -dialect.skip_footer])
    return sheet


def matching(keys: str | Sequence[str], columns: Sequence[str]) -> list[str]:
    """The columns that names and patterns stand for, each once."""
    return list(dict.fromkeys(columns[j] for j in Names(columns).positions(keys)))


def by_column[Value](option: str, given: Mapping[str, Value] | None, columns: Sequence[str]) -> dict[str, Value]:
    """Spell out the patterns among the keys. What is said of a column by name wins."""
    if given is not None and not isinstance(given, Mapping):
        raise OptionError(f"{option} must be a dict with the columns as its keys, not {given!r}.")
    found = Names(columns).by_position((given or {}).items(), f"is given twice in {option}. Keep one.")
    return {columns[j]: value for j, value in found.items()}


def declared_types(types: Mapping[str, str] | None, columns: Sequence[str]) -> dict[str, Kind]:
    return {name: parse_kind(name, kind) for name, kind in by_column("types", types, columns).items()}


def as_frames(
    sheets: Sequence[Sheet], kinds: Mapping[str, Kind], levels: Mapping[str, Sequence[Any]], refusals: Refusals
) -> list[pd.DataFrame]:
    """A frame for each sheet, less the columns that are refused. A label that several hold is read alike in all."""
    verbatim = {
        name
        for name, kind in kinds.items()
        if kind.is_unordered and not _numbers_tell_apart([sheet.cells[name] for sheet in sheets if name in sheet.cells])
    }
    frames = []
    for sheet in sheets:
        columns = {}
        for name in sheet.cells:
            with refusals.noted():
                if name in sheet.faults:
                    raise DataError(f"Column {name!r} of {sheet.name} {sheet.faults[name]}")
                if name in levels:
                    columns[name] = _in_order(sheet, name, levels[name], kinds.get(name))
                else:
                    columns[name] = _column(sheet, name, kinds.get(name), name in verbatim)
        frames.append(pd.DataFrame(columns))
        if sheet.dialect.skip_footer != 0:
            refuse_totals(sheet.name, frames[-1])
    for name, dtype in zip(frames[0], frames[0].dtypes):
        if dtype.kind == "O" and kinds.get(name) is not Kind.CATEGORICAL and name not in levels:
            with refusals.noted():
                spell_alike(name, [frame for frame in frames if name in frame])
    return frames


def _column(sheet: Sheet, name: str, declared: Kind | None, is_verbatim: bool) -> pd.Series:
    cells = sheet.cells[name]
    is_unordered = declared is not None and declared.is_unordered
    if not is_unordered and (doubt := sheet.doubts.get(name)):
        raise DataError(f"Column {name!r} of {sheet.name} {doubt} If it holds plain labels, declare it 'categorical'.")
    if name in sheet.value_labels:
        return with_labels(name, cells, sheet.value_labels[name], declared)
    if is_verbatim:
        return cells.map(str, na_action="ignore").astype("category")
    if name not in sheet.numbers:
        return cells
    values = cells.astype(float) if is_unordered else _numbers_or_text(cells, sheet.numbers[name])
    if declared is Kind.ORDINAL:
        _refuse_merged_ranks(name, cells, values)
    return sheet.dialect.without_missing(name, values)


def _numbers_or_text(text: pd.Series, numbers: pd.Series) -> pd.Series:
    """Text is left for the typing of columns to judge. Among stray words, 1,5 must still pass for a number."""
    if numbers.count() < text.count():
        strays = text[numbers.isna()]
        has_comma = numbers.notna() & text.str.contains(",", regex=False)
        is_clear = has_comma.any() and not strays.str.contains(r"\d").any()  # they may be numbers in another notation
        return text.mask(has_comma, numbers.astype(str)) if is_clear else text
    largest = np.fmax.reduce(np.abs(numbers.to_numpy()))
    if largest >= 2**53 and text.dropna().str.fullmatch(r"-?\d+").all():  # floats would lose digits
        return text.astype("Int64") if largest < 2**63 else text
    return numbers


def _in_order(sheet: Sheet, name: str, levels: Sequence[Any], declared: Kind | None) -> pd.Series:
    if isinstance(levels, str) or not isinstance(levels, Collection) or isinstance(levels, set | frozenset):
        raise OptionError(f"The levels of {name!r} must be a list from the lowest to the highest, not {levels!r}.")
    ranks = {plain_text(level): rank for rank, level in enumerate(levels)}
    if len(ranks) < max(len(levels), 2):
        raise OptionError(f"The levels of {name!r} must be two or more, each named once, not {listing(levels)}.")
    if declared and not declared.is_label:
        raise OptionError(f"Column {name!r} is declared {declared}, so it has no levels. Leave out one of the two.")
    cells = with_labels(name, sheet.cells[name], sheet.value_labels.get(name, {}), Kind.CATEGORICAL)
    codes, found = pd.factorize(cells)
    usual = {} if declared is Kind.CATEGORICAL else respellings([*ranks, *found])
    if usual := {text: level for text, level in usual.items() if text not in ranks and level in ranks}:
        note_respellings(name, usual)
        ranks |= {plain_text(text): ranks[level] for text, level in usual.items()}
    if unlisted := [text for text in map(plain_text, found) if text not in ranks]:
        raise DataError(
            f"Column {name!r} of {sheet.name} holds {listing(unlisted)}, which its levels {listing(levels)} lack. "
            "List every level, or pass --missing for one that means missing."
        )
    recode = np.array([*(ranks[plain_text(value)] for value in found), -1])  # the code -1 picks the last
    is_ordered = not (declared and declared.is_unordered)
    return pd.Series(pd.Categorical.from_codes(recode[codes], list(levels), ordered=is_ordered), index=cells.index)


def _numbers_tell_apart(columns: Sequence[pd.Series]) -> bool:
    """Are these labels all numbers, and as many numbers as labels? Not so 1.1 and 1.10, 01 and 1, or long ones."""
    in_each = [{str(cell) for cell in cells.dropna().drop_duplicates()} for cells in columns]
    # pandas writes 1 as 1.0 in a file where the column has gaps, so between files those are one label.
    in_all = {plain_text(label) for labels in in_each for label in labels}
    for labels in (*in_each, in_all):
        numbers = pd.to_numeric(pd.Series(list(labels), dtype=object), errors="coerce").astype(float)
        if numbers[np.abs(numbers) < 2**53].nunique() < len(labels):
            return False
    return True


def _refuse_merged_ranks(name: str, text: pd.Series, ranks: pd.Series) -> None:
    for _, spellings in text.str.replace(r"[.,]0$", "", regex=True).groupby(ranks):
        if spellings.nunique() > 1:
            raise DataError(
                f"Column {name!r} is declared ordinal, but {listing(spellings.unique())} are one number, so they have "
                "no order. Declare it categorical, or number its levels in their order."
            )
