"""A file's cells as they are written, before the columns in use and their declared types are known."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ci_plugins.table.formats.dialect import USUAL_MARKS, Dialect
from ci_plugins.table.notation import NUMBER, Notation, notation_advice

_GROUPED = r"[-+]?[1-9]\d?\d?[.,]\d\d\d"  # 3.802, which is a number whichever the mark means


@dataclass(frozen=True)
class Sheet:
    """Cells of the types that the format stores. A fault or a doubt ends the sentence "Column 'a' of t.csv ..."."""

    name: str
    dialect: Dialect
    cells: pd.DataFrame
    faults: dict[str, str] = field(default_factory=dict)  # why a column cannot be used
    doubts: dict[str, str] = field(default_factory=dict)  # the same, unless it is declared a label or has levels
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # for the codes of some columns
    numbers: dict[str, pd.Series] = field(default_factory=dict)  # where all cells are text: NaN for what is no number

    def without(self, names: Collection[str]) -> Self:
        return replace(self, cells=self.cells.drop(columns=list(names), errors="ignore"))


def sheet_of_text(file: str, dialect: Dialect, grid: pd.DataFrame, separator: str) -> Sheet:
    dialect, cells, faults = dialect.spelt_out(grid.columns), {}, {}
    for name, text in zip(grid, (pa.array(text) for _, text in grid.items())):
        marks = USUAL_MARKS.union(dialect.marks(name)).difference(dialect.levels.get(name, ()))
        cells[name] = pc.if_else(pc.is_in(text, pa.array(marks, text.type)), None, text).to_pandas()
        if "NA" in marks.difference(dialect.marks(name)) and (codes := _codes_beside_na(text)):
            faults[name] = (
                "has NA beside other codes. If it means missing, pass --missing NA. If it is a code, pass "
                f"--levels '{name}={codes}' --types '{name}=categorical'."
            )
    # Between commas, a point is decimal and "1,2" may as well list two answers.
    is_open = dialect.decimal is None and dialect.thousands is None and separator != ","
    shown = next((mark for mark in ".," if is_open and any(_shows_decimal(cells[name], mark) for name in cells)), None)
    notation = Notation(shown) if shown else dialect.notation
    sheet = Sheet(file, dialect, pd.DataFrame(cells, copy=False).drop(columns="", errors="ignore"), faults)
    for name in cells:
        text = _with_plain_signs(cells[name])
        numbers = sheet.numbers[name] = _numbers(text, notation)
        if (is_open or notation != Notation()) and numbers.count() == text.count():
            sheet.doubts[name] = _doubt(text[np.isfinite(numbers)], notation, separator == ";" and not shown)
    return sheet


def _numbers(text: pd.Series, notation: Notation) -> pd.Series:
    text = text.str.replace(notation.thousands, "") if notation.thousands else text
    text = text.str.replace(notation.decimal, ".") if notation.decimal != "." else text
    with suppress(pa.ArrowInvalid):
        (cells := pa.array(text))[:10].cast(pa.float64())  # to fail on many cells takes long
        return cells.cast(pa.float64()).to_pandas()
    return pa.array(text.where(text.str.fullmatch(NUMBER))).cast(pa.float64()).to_pandas()


def _doubt(text: pd.Series, notation: Notation, points_are_odd: bool) -> str:
    """Numbers may break the notation. And 3.802 may be how 3802 is written, above all beside 950 and not 950.000."""
    if notation != Notation():
        for cell in text[~text.str.fullmatch(notation.pattern)]:
            fault = "groups its digits wrongly" if notation.thousands and notation.thousands in cell else "has a point"
            return f"holds {cell!r}, which {fault} for {notation.options}. {notation_advice(text.unique())}"
    elif text.str.fullmatch(rf"(?:{_GROUPED}|[-+]?\d\d?\d?)").all():
        pointed = text[text.str.contains(".", regex=False)]
        for cell in pointed if points_are_odd or len(pointed) < len(text) else ():
            return f"holds {cell}. If its point groups thousands, pass --thousands '.', and otherwise --decimal '.'."
    return ""


def _with_plain_signs(text: pd.Series) -> pd.Series:
    """A typeset minus, and the spaces that do not break, as a keyboard has them."""
    is_plain = pc.all(pc.string_is_ascii(pa.array(text))).as_py()
    return text if is_plain else text.str.replace("\u2212", "-").str.replace("[\u00a0\u202f]", " ", regex=True)


def _shows_decimal(text: pd.Series, mark: str) -> bool:
    """Is there a number, such as 0.5, in which the mark cannot group thousands, and no list such as 1,2,4?"""
    text = text[text.str.contains(mark, regex=False)]
    is_decimal = text.str.fullmatch(rf"[-+]?\d*[{mark}]\d+") & ~text.str.fullmatch(_GROUPED)
    return bool(is_decimal.any()) and not text.str.fullmatch(rf"\d\d?([{mark}]\d\d?){{2,}}").any()


def _codes_beside_na(text: pa.Array) -> str:
    """Among a few short codes in capitals, an NA that is about as common as they are may be one, as North America."""
    if pc.index(text, "NA").as_py() < 0:
        return ""
    counts = text.to_pandas().value_counts().drop("", errors="ignore")
    are_codes = 1 < len(counts) <= 12 and counts.index.str.fullmatch("[A-Z]{2,5}").all()
    return ",".join(sorted(counts.index)) if are_codes and 2 * counts["NA"] >= counts.mean() else ""
