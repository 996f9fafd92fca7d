"""Delimited text."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ci_plugins.errors import DataError, OptionError
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.intruders import GLANCE, is_number
from ci_plugins.table.formats.rows import Row, filled_rows, named_cells, usual_width
from ci_plugins.table.formats.sheet import Sheet, TextSheet
from ci_plugins.table.formats.source import Source

_SEPARATORS = ",;\t|"
_LAST_RESORTS = " :"  # which names, labels and times hold too often to compete with the others
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+')  # with spaces between them


def read_delimited(source: Source, dialect: Dialect) -> Sheet:
    try:
        separator = "\t" if dialect.sep == r"\t" else dialect.sep or _separator(source, dialect)
        cells = named_cells(source.name, _rows(source, dialect, separator), dialect, _is_from_r(source, dialect))
    except UnicodeError:
        raise DataError(
            f"{source.name} is not text in the encoding {dialect.encoding or 'utf-8'}. Pass --encoding, such as "
            "cp1252 or utf-16. If it is no text file, name its format with --format."
        ) from None
    except re.error as error:
        raise OptionError(f"--sep {dialect.sep!r} is not one character, nor a regular expression: {error}.") from None
    if cells.shape[1] < 2:
        raise DataError(f"{source.name} has only the column {cells.columns[0]!r}. Name the separator with --sep.")
    return TextSheet.of(source.name, dialect, cells, separator)


def _lines(source: Source, dialect: Dialect) -> Iterator[str]:
    try:
        text = source.text(dialect.encoding or "utf-8")
    except LookupError:
        raise OptionError(f"--encoding {dialect.encoding} is unknown. Usual ones are cp1252 and utf-16.") from None
    for line in islice(text, dialect.skip, None):
        if "\0" in line:
            raise UnicodeError
        yield line.removeprefix("\ufeff")


def _rows(source: Source, dialect: Dialect, separator: str, strict: bool = True) -> Iterator[Row]:
    lines, start = _lines(source, dialect), dialect.skip + 1
    if len(separator) > 1:
        yield from (Row(number, re.split(separator, line.strip())) for number, line in enumerate(lines, start))
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)
    try:
        for cells in reader:
            spans_rows = separator == "\t" and dialect.skip + reader.line_num > start
            if strict and spans_rows and any("\n" in cell and cell.count("\t") >= len(cells) - 1 for cell in cells):
                raise csv.Error("it takes in whole rows")
            yield Row(start, cells)
            start = dialect.skip + reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"Line {start} of {source.name} has a quotation mark that is not closed at the end of its cell ({error}). "
            'Close it, and write a mark inside a quoted cell as "".'
        ) from None


def _is_from_r(source: Source, dialect: Dialect) -> bool:
    """R's write.table quotes the header, and numbers its rows in quotes or names them so."""
    head = list(islice(_lines(source, dialect), 3))
    return len(head) > 1 and all(line.startswith('"') for line in head) and head[0].rstrip().endswith('"')


def _separator(source: Source, dialect: Dialect) -> str:
    """The one that splits the most rows alike. On a tie, that which leaves the fewest other separators in cells."""
    if _QUOTED_NAMES.fullmatch(next(_lines(source, dialect), "").rstrip()):
        return " "
    for candidates in (_SEPARATORS, _LAST_RESORTS):
        merits = {}
        for separator in candidates:
            head: list[Row] = []
            with suppress(DataError):  # under a wrong separator, quotation marks need not pair up
                head.extend(islice(filled_rows(_rows(source, dialect, separator, strict=False)), GLANCE))
            if (width := usual_width(head)) > 1:
                alike = [row for row in head if len(row.cells) == width]
                unsplit = sum(_holds_a_separator(cell) for row in alike[:10] for cell in row.cells)
                merits[separator] = (len(alike), -unsplit / width)
        if merits:
            return max(merits, key=merits.__getitem__)
    return ","


def _holds_a_separator(cell: str) -> bool:
    return any(separator in cell for separator in _SEPARATORS) and not is_number(cell)
