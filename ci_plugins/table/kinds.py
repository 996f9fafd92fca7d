"""Turn a Series into a typed column, or say why it cannot be one."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ci_plugins.errors import DataError, OptionError, listing, suggestion
from ci_plugins.table.column import Column, Kind, sorted_levels
from ci_plugins.table.frames import without_null_levels
from ci_plugins.table.missing_codes import refuse_filled_cells, refuse_missing_codes
from ci_plugins.table.notation import notation_advice
from ci_plugins.table.refusals import Refusals
from ci_plugins.table.times import as_seconds, times_among

KINDS = {kind.value: kind for kind in Kind} | {"discrete": Kind.CATEGORICAL}
MOST_WHOLE_LEVELS = 10
MOST_INFERRED_LEVELS = 100
MOST_DECLARED_LEVELS = 1000
_OPEN_CLASS = re.compile(r"\d+ ?(\+|or more)|[<>]=? ?\d+")  # as in 0, 1, 2, 3+

_DRESSED_NUMBER = re.compile(r"[-+\u2212(]?[$€£¥]?\s?-?\d[\d.,'\s]*([eE][-+]?\d+)?\s?[-%$€£)]?")
_CONTAINERS = "Column {!r} holds lists or other containers. Give each cell one value."
_GLANCE = 200  # labels that are tried as dates, which is slow


def parse_kind(name: Hashable, declared: object) -> Kind:
    if not isinstance(declared, str) or declared.lower() not in KINDS:
        raise OptionError(f"Column {name!r} has the unknown type {declared!r}. {suggestion(declared, KINDS)}")
    return KINDS[declared.lower()]


def typed_columns(frame: pd.DataFrame, kinds: Mapping[int, Kind]) -> list[Column]:
    """Type every column, or report all that cannot be. `kinds` holds the declared types by position."""
    columns, refusals = [], Refusals()
    for j, (name, cells) in enumerate(frame.items()):
        with refusals.noted():
            columns.append(typed_column(name, cells, kinds.get(j)))
    refusals.raise_any()
    return columns


def typed_column(name: Hashable, cells: pd.Series, declared: Kind | None = None) -> Column:
    """Type one column. A declared type wins over inference."""
    cells = _without_arrow_types(name, cells)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _from_categorical(name, cells, declared)
    if cells.dtype.kind in "iu" and declared and declared.is_unordered:  # as floats, long codes would merge
        return _from_objects(name, cells, declared)
    if cells.dtype.kind in "biuf" and (cells.dtype.kind != "b" or (declared and not declared.is_label)):
        return _from_numbers(name, cells.to_numpy(dtype=float, na_value=np.nan), declared)
    return _from_objects(name, cells, declared)


def numbers_are_labels(distinct: Any) -> bool:
    """Two values are, and so are a few whole numbers."""
    is_few = len(distinct) <= MOST_WHOLE_LEVELS
    return len(distinct) <= 2 or (is_few and all(value.is_integer() and abs(value) < 2**53 for value in distinct))


def is_categorical(cells: pd.Series) -> bool:
    is_arrow = isinstance(cells.dtype, pd.ArrowDtype)
    return pa.types.is_dictionary(cells.dtype.pyarrow_dtype) if is_arrow else cells.dtype == "category"


def _without_arrow_types(name: Hashable, cells: pd.Series) -> pd.Series:
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    if pa.types.is_nested(cells.dtype.pyarrow_dtype):
        raise DataError(_CONTAINERS.format(name))
    return without_null_levels(pa.chunked_array(pa.array(cells))).to_pandas() if is_categorical(cells) else cells


def _from_categorical(name: Hashable, cells: pd.Series, declared: Kind | None) -> Column:
    if declared and not declared.is_label:
        return _from_objects(name, cells.astype(object), declared)
    used = cells.cat.remove_unused_categories().cat
    if declared is Kind.ORDINAL and not used.ordered:
        return _from_objects(name, cells.astype(object), declared)
    if declared is None:
        _refuse_identifier(name, len(used.categories))
        declared = Kind.ORDINAL if used.ordered and len(used.categories) > 2 else None
    levels = used.categories.tolist()
    return replace(_labels(name, used.codes.to_numpy(), levels, declared), ordered_levels=tuple(levels))


def _from_numbers(name: Hashable, numbers: np.ndarray, declared: Kind | None) -> Column:
    missing = np.isnan(numbers)
    numbers = np.where(missing, np.nan, numbers + 0.0)  # one bit pattern for NaN and for zero
    if np.isinf(numbers).any():
        raise DataError(
            f"Column {name!r} holds an infinite value ({np.isinf(numbers).sum()} rows). "
            "Replace it with a finite number, or with NaN if it means missing."
        )
    present = numbers[~missing]
    if declared is Kind.COUNT and ((present < 0) | (present != np.round(present))).any():
        raise DataError(
            f"Column {name!r} is declared a count, but holds negative or fractional numbers. Declare it 'continuous'."
        )
    if declared and not declared.is_label:
        return Column(name, declared, numbers)
    if declared is None and not _look_like_labels(present):
        refuse_missing_codes(name, present)
        refuse_filled_cells(name, present)
        return Column(name, Kind.CONTINUOUS, numbers)
    distinct = np.unique(present)
    whole = (distinct == np.round(distinct)).all() and (np.abs(distinct) < 2**53).all()
    codes = np.where(missing, -1, np.searchsorted(distinct, numbers))
    column = _labels(name, codes, (distinct.astype(np.int64) if whole else distinct).tolist(), declared)
    return replace(column, may_be_scale=declared is None and len(distinct) > 2)


def _look_like_labels(numbers: np.ndarray) -> bool:
    if len(set(numbers[:64].tolist())) > MOST_WHOLE_LEVELS:  # spares most columns a sort
        return False
    distinct = np.unique(numbers)
    return len(distinct) > 1 and numbers_are_labels(distinct)


def _from_objects(name: Hashable, cells: pd.Series, declared: Kind | None) -> Column:
    try:
        codes, found = pd.factorize(cells)
    except TypeError:
        raise DataError(_CONTAINERS.format(name)) from None
    distinct = [value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value for value in found]
    if distinct and (not declared or declared.is_unordered) and all(type(v) is bool for v in distinct):
        return _labels(name, codes, distinct, declared)
    parsed: Sequence[float | None] = as_seconds(distinct) or [_as_number(value) for value in distinct]
    text = [value for value, number in zip(distinct, parsed) if number is None]
    # As labels, '01' and '1' are different, and so are long codes that round to one float.
    if not text and (not (declared and declared.is_unordered) or len(set(parsed)) == len(parsed)):
        return _from_numbers(name, np.array([*parsed, np.nan], dtype=float)[codes], declared)
    if declared is Kind.ORDINAL:
        raise DataError(
            f"Column {name!r} is declared ordinal, but its text has no order. Give it as "
            "pandas.Categorical(values, categories=[lowest, ..., highest], ordered=True), or as numbers "
            f"(command line: --levels '{name}=LOWEST,...,HIGHEST')."
        )
    if not (declared and declared.is_label):
        _refuse_disguised(name, text)
        is_text = np.isin(codes, [code for code, number in enumerate(parsed) if number is None])
        text_rows = int(is_text.sum())
        numbers = len(distinct) - len(text)
        mostly_numbers = numbers >= len(text) and (numbers > 2 or 2 * text_rows < (codes >= 0).sum())
        are_classes = len(distinct) <= MOST_WHOLE_LEVELS and all(_OPEN_CLASS.fullmatch(str(own)) for own in text)
        if declared is not None or (mostly_numbers and not are_classes):
            raise DataError(
                f"Column {name!r} holds {'numbers and ' * (numbers > 0)}the text {listing(text, 3)} "
                f"({text_rows} rows). If {text[0]!r} means missing, replace it with NaN (command line: "
                f"--missing {text[0]!r}). If the values are labels, declare the column 'categorical'."
                + " If the last rows are no data, leave them out (command line: --skip-footer)."
                * bool(is_text[-1])
            )
        _refuse_identifier(name, len(distinct))
    return _labels(name, codes, distinct, declared)


def _as_number(value: object) -> float | None:
    if isinstance(value, Real | Decimal) or (isinstance(value, str) and "_" not in value):
        try:
            return float(value)
        except ValueError, OverflowError:
            return None
    return None


def _refuse_disguised(name: Hashable, text: list[Any]) -> None:
    """Dates and formatted numbers would pass for labels when they are few."""
    dates = times_among(text[:_GLANCE])
    if 2 * len(dates) > len(text[:_GLANCE]):
        raise DataError(
            f"Column {name!r} holds dates or times, such as {str(dates[0])!r}. Convert it to a number, "
            "such as days since the start, or drop it (command line: --drop). If the values are labels, declare "
            "the column 'categorical'."
        )
    if any(isinstance(value, complex) for value in text):
        raise DataError(f"Column {name!r} holds complex numbers. Split it into two real columns.")
    dressed = [value for value in text if isinstance(value, str) and _DRESSED_NUMBER.fullmatch(value.strip())]
    if 2 * len(dressed) >= len(text) > 0:
        raise DataError(
            f"Column {name!r} holds numbers written as text, such as {dressed[0]!r}. "
            f"{notation_advice([' '.join(value.split()) for value in dressed])} "
            "If the values are labels, declare the column 'categorical'."
        )


def _refuse_identifier(name: Hashable, n_levels: int) -> None:
    if n_levels > MOST_INFERRED_LEVELS:
        raise DataError(
            f"Column {name!r} has {n_levels} different labels, more than {MOST_INFERRED_LEVELS}, so it looks "
            "like an identifier. Drop it (command line: --drop), or merge its levels."
        )


def _labels(name: Hashable, codes: np.ndarray, levels: list[Any], declared: Kind | None) -> Column:
    kind = declared or (Kind.BINARY if len(levels) == 2 else Kind.CATEGORICAL)
    if kind is Kind.BINARY and len(levels) > 2:
        raise DataError(
            f"Column {name!r} is declared binary, but has {len(levels)} values: {listing(levels)}. "
            "Declare it 'categorical', or recode it."
        )
    if len(levels) > MOST_DECLARED_LEVELS:
        raise DataError(
            f"Column {name!r} is declared {kind}, but has {len(levels)} levels, and the limit is "
            f"{MOST_DECLARED_LEVELS}. Merge its levels, or declare it 'continuous'."
        )
    order = list(range(len(levels)))
    if kind.is_unordered:
        counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(levels) + 1)[1:].tolist()
        order.sort(key=lambda code: (-counts[code], repr(levels[code])))
    recode = np.append(np.argsort(order), np.nan)  # the code -1 picks the NaN
    return Column(name, kind, recode[codes], tuple(levels[code] for code in order), sorted_levels(levels))
