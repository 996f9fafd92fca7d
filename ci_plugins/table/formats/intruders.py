"""Rows that are not data, and a first row that is: units, a repeated header, totals, or no header at all."""

import re

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, listing

GLANCE = 200  # rows that show how a file is laid out
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_TOTAL = re.compile(r"((grand )?totals?|sum):?( \(.*\))?", re.IGNORECASE)
_MEAN = re.compile("(average|mean):?", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_MOST_SUBTOTALS = 0.25  # of the rows
_LAST_ROWS = 5  # notes may follow a row of totals
_LEAST_ADDED = 8  # cells that are not zero. Fewer may add up to another by chance
_ROUNDING = 1e-3  # of a total that agrees in several columns
_LEAST_DISTINCT = 20  # for an exact total in one column alone


def is_number(text: str) -> bool:
    """In any notation."""
    return _NUMBER.fullmatch(text.strip()) is not None


def are_counted_off(names: list[str]) -> bool:
    """Such as 0, 1, 2, or years."""
    numbers = _numbers_among(names)
    return len(numbers) > 2 and bool(numbers.diff().iloc[1:].eq(1).all())


def refuse_data_as_header(file: str, columns: list[pd.Series]) -> None:
    names = [str(cells.name) for cells in columns]
    if 2 * len(_numbers_among(names)) >= len(names) and not are_counted_off(names) and not _head_numbers(columns):
        raise DataError(f"The first row of {file} holds numbers, so the header seems missing. Add column names.")
    heads = [cells.head(GLANCE) for cells in columns]  # a column of ticks may hold its own name, and nothing else
    recurring = [cells.name for cells in heads if cells.eq(cells.name).any() and cells.nunique() > 1]
    if 2 * len(recurring) > len(names) and not are_counted_off(names) and not _repeats_header(columns):
        raise DataError(
            f"The first row of {file} holds {listing(recurring, 3)}, as the rows under it do, so the header seems "
            "missing. Add column names."
        )


def refuse_intruders(file: str, frame: pd.DataFrame, first_line: int, n_skipped: int) -> None:
    """Among cells of text."""
    _refuse_units(file, frame, first_line, n_skipped)
    if not are_counted_off(list(frame.columns)) and _repeats_header([cells for _, cells in frame.items()]):
        raise DataError(f"{file} repeats its header among the rows, as joined files do. Delete the repeats.")
    for _, row in frame.tail(_LAST_ROWS).iterrows():
        for name, cell in row.dropna().head(1).items():
            is_summary = _TOTAL.fullmatch(cell) or (_MEAN.fullmatch(cell) and row.name == frame.index[-1])
            if is_summary and (frame[name] == cell).sum() == 1:
                raise DataError(
                    f"One of the last rows of {file} has {cell!r} in column {name!r}, so it sums up the others. "
                    "Delete it."
                )


def refuse_totals(file: str, frame: pd.DataFrame) -> None:
    """A row of sums, whatever its label or place. It would make any two columns of numbers go together."""
    found: dict[int, list[str]] = {}
    is_marked = _marked_as_totals(frame)
    for name, cells in frame.items():
        if cells.dtype.kind not in "iuf":
            continue
        values = cells.to_numpy(float, na_value=0.0)
        if np.count_nonzero(values) <= _LEAST_ADDED or not np.isfinite(values).all():
            continue
        row = int(np.abs(values).argmax())
        is_plain = ~is_marked & (np.arange(len(values)) != row)  # there may be a grand total, with any label
        sums = np.outer([1, 2], [values[~is_marked].sum(), values[is_plain].sum()])
        if values[is_marked].any() and np.isclose(sums, values[is_marked].sum(), rtol=1e-9, atol=0).any():
            raise DataError(
                f"Data row {is_marked.argmax() + 1:,} of {file} sums up the others of its group in {name!r}. "
                f"Delete the {is_marked.sum()} rows of totals."
            )
        misfit = abs(values.sum() / values[row] - 2)
        if misfit < _ROUNDING and np.count_nonzero(np.abs(values) > abs(values[row]) / 2) == 1:
            found.setdefault(row, []).append(str(name))
            if len(found[row]) > 1 or (misfit < 1e-9 and cells.nunique() >= _LEAST_DISTINCT):
                raise DataError(
                    f"Data row {row + 1:,} of {file} sums up the others in {listing(found[row])}, with "
                    f"{values[row]:g} in {name!r}. Delete it."
                )


def _marked_as_totals(frame: pd.DataFrame) -> np.ndarray:
    """The rows whose first text says so, if they are few."""
    for _, cells in frame.items():
        if isinstance(cells.dtype, pd.StringDtype) or cells.dtype == object:
            is_marked = (
                cells.astype("string").str.contains("total", case=False, regex=False).to_numpy(bool, na_value=False)
            )
            return is_marked & (is_marked.mean() <= _MOST_SUBTOTALS)
    return np.zeros(len(frame), dtype=bool)


def _head_numbers(columns: list[pd.Series]) -> bool:
    """Is a first row of many numbers a header all the same? So it is if they are years, or a word heads numbers."""
    names = [str(cells.name) for cells in columns]
    numbers = list(filter(is_number, names))
    if len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers)) and numbers == sorted(set(numbers)):
        return True
    below = columns[0].head(GLANCE).dropna().tolist()
    return names[0].isalpha() and names[0].lower() not in ("na", "nan", "null") and all(map(is_number, below))


def _numbers_among(names: list[str]) -> pd.Series:
    return pd.to_numeric(pd.Series([name.replace(",", ".") for name in names]), errors="coerce").dropna()


def _repeats_header(columns: list[pd.Series]) -> bool:
    """Does a row hold every name, and some column its name in no other rows?"""
    rows = np.arange(len(columns[0]))
    for cells in columns:
        rows = rows[cells.iloc[rows].eq(cells.name).fillna(False).to_numpy(bool)]
        if not len(rows):
            return False
    return any(cells.eq(cells.name).sum() == len(rows) for cells in columns)


def _refuse_units(file: str, frame: pd.DataFrame, line: int, n_skipped: int) -> None:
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
            f"numbers of {listing(units, 3)}. Pass --skip-under {n_skipped + 1} to leave it out. If it is "
            "a row of data and that text means missing, pass --missing."
        )
