"""Delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ci_plugins.errors import DataError, OptionError
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.rows import GLANCE, Row, text_sheet
from ci_plugins.table.formats.sheet import Sheet
from ci_plugins.table.formats.source import Source

_SEPARATORS = "\t;|,"  # the first wins a tie, since cells hold it least often


def read_delimited(source: Source, dialect: Dialect) -> Sheet:
    encoding = source.encoding or dialect.encoding or "utf-8"
    try:
        head = list(islice(_lines(source, encoding, dialect.skip), GLANCE))
        separator = "\t" if dialect.sep == r"\t" else dialect.sep or _separator(head)
        # R's write.table quotes the header and the row labels, and leaves their cell out of the header.
        is_from_r = len(head) > 1 and all(line.startswith('"') for line in head[:3]) and head[0].rstrip()[-1] == '"'
        rows = _rows(source.name, _lines(source, encoding, dialect.skip), separator, dialect.skip)
        return text_sheet(source.name, rows, dialect, separator, is_from_r)
    except UnicodeError:
        raise DataError(
            f"{source.name} is not text in the encoding {encoding}. Pass --encoding, such as cp1252 or utf-16. If it "
            "is no text file, name its format with --format."
        ) from None
    except re.PatternError as error:
        raise OptionError(f"--sep {dialect.sep!r} is not one character, nor a regular expression: {error}.") from None


def _lines(source: Source, encoding: str, skip: int) -> Iterator[str]:
    for line in islice(io.TextIOWrapper(io.BytesIO(source.content), encoding), skip, None):
        if "\0" in line:
            raise UnicodeError
        yield line.removeprefix("\ufeff")


def _rows(file: str, lines: Iterable[str], separator: str, skip: int) -> Iterator[Row]:
    if len(separator) > 1:  # a pattern, for which a control character stands in outside quotes
        pattern, separator = re.compile(f'("[^"]*")|{separator}'), "\x1f"
        lines = (pattern.sub(lambda match: match[1] or "\x1f", line.strip()) for line in lines)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True), skip + 1
    try:
        for cells in reader:
            spans_rows = separator == "\t" and skip + reader.line_num > start  # such files seldom escape a quote
            if spans_rows and any("\n" in cell and cell.count("\t") >= len(cells) - 1 for cell in cells):
                raise csv.Error("it takes in whole rows")
            yield start, cells
            start = skip + reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"Line {start} of {file} has a quotation mark that is not closed at the end of its cell ({error}). "
            'Close it, and write a mark inside a quoted cell as "".'
        ) from None


def _separator(head: list[str]) -> str:
    """The one that the most lines hold equally often outside quotes, or the space between R's quoted names."""
    if head and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', head[0]):
        return " "
    lines = re.sub(r'(?<!\w)"[^"]*"', "", "".join(head)).split("\n")
    counts = {mark: Counter(line.count(mark) for line in lines if mark in line) for mark in _SEPARATORS}
    return max(counts, key=lambda mark: max(counts[mark].values(), default=0))
