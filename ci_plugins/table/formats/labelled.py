"""Stata and SPSS files, whose columns hold codes with value labels."""

import codecs
import io
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import pyreadstat

from ci_plugins.errors import DataError, listing
from ci_plugins.table.column import Kind
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.sheet import Sheet
from ci_plugins.table.formats.source import Source, unreadable
from ci_plugins.table.kinds import numbers_are_labels
from ci_plugins.table.spellings import plain_text


def read_labelled(source: Source, dialect: Dialect) -> Sheet:
    """pyreadstat gives NaN for the codes that the file declares missing. Missing text is an empty string."""
    kind, reader = ("Stata", pyreadstat.read_dta) if source.ending == "dta" else ("SPSS", pyreadstat.read_sav)
    encoding = dialect.encoding and codecs.lookup(dialect.encoding).name.replace("_", "-")  # as iconv spells it
    read, faults = partial(reader, encoding="macintosh" if encoding == "mac-roman" else encoding), {}
    try:
        try:
            frame, about = read(io.BytesIO(source.content))
        except OverflowError:  # which does not say in what column
            frame, about = read(io.BytesIO(source.content), disable_datetime_conversion=True)
            for name in frame:
                try:
                    frame[name] = read(io.BytesIO(source.content), usecols=[name])[0][name]
                except OverflowError:
                    faults[name] = f"holds dates, and {frame[name].abs().max():.0f} is none. Mend it, or pass --drop."
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise unreadable(source.name, f"a file of {kind}, with this --encoding", error) from None
    columns, dialect = {}, dialect.spelt_out(frame.columns)
    for name, cells in frame.items():
        labels = about.variable_value_labels.get(name, {})
        gaps = ["", *(code for code, label in labels.items() if label in dialect.marks(name))]
        columns[name] = dialect.without_missing(name, cells.mask(cells.isin(gaps))).infer_objects()
    return Sheet(source.name, dialect, pd.DataFrame(columns), faults, value_labels=about.variable_value_labels)


def with_labels(name: str, codes: pd.Series, labels: Mapping[Any, str], declared: Kind | None) -> pd.Series:
    """The labels as levels, in the order of their codes. That is an order only if the column is declared ordinal."""
    present = sorted(codes.dropna().unique().tolist())
    labelled = {code: labels[code] for code in present if labels.get(code)}
    if not labelled or (declared and not declared.is_label):
        return codes
    is_partly_labelled = len(labelled) < len(present) and codes.dtype.kind in "iuf"
    if declared is None and is_partly_labelled and not numbers_are_labels([float(code) for code in present]):
        code = plain_text(next(iter(labelled)))
        raise DataError(
            f"Column {name!r} holds numbers, some of which have labels: {listing(labelled.values(), 3)}. If those "
            f"mean missing, pass their labels or codes, as in --missing '{name}={code}'. If they are true values, "
            "declare the column 'continuous'."
        )
    texts = [labelled.get(code, plain_text(code)) for code in present]
    twins = pd.Index(texts).duplicated(keep=False)
    levels = [f"{text} ({plain_text(code)})" if is_twin else text for code, text, is_twin in zip(present, texts, twins)]
    return codes.astype(pd.CategoricalDtype(present, declared is Kind.ORDINAL)).cat.rename_categories(levels)
