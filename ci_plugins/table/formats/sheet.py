"""A file's cells as they are written, before the columns in use and their declared types are known."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ci_plugins.errors import DataError
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.notation import Notation, notation_advice

_GROUPED = r"[-+]?[1-9]\d?\d?[{}]\d\d\d"  # 3.802, which is a number whichever the mark means
_POINT_GROUPED = _GROUPED.format(".")
_UNDER_THOUSAND = r"[-+]?\d\d?\d?"


@dataclass(frozen=True)
class Sheet:
    """Values of the types that the format stores. `value_labels` names the codes of some columns."""

    name: str
    dialect: Dialect
    cells: pd.DataFrame
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)

    def values(self, name: str) -> pd.Series:
        return self.cells[name]

    def label_numbers(self, name: str) -> pd.Series:
        """For a column of labels that are all numbers."""
        return self.cells[name]

    def without(self, names: Collection[str]) -> Sheet:
        return replace(self, cells=self.cells.drop(columns=list(names), errors="ignore"))


@dataclass(frozen=True)
class TextSheet(Sheet):
    """Cells of text. `whole` keeps the columns that are not in use too, which may show how numbers are written."""

    separator: str = ","
    whole: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def of(cls, name: str, dialect: Dialect, cells: pd.DataFrame, separator: str = ",") -> TextSheet:
        return cls(name, dialect.spelt_out(cells.columns), cells, separator=separator, whole=cells)

    def values(self, name: str) -> pd.Series:
        """Numbers if every cell is one, and otherwise the text, for the typing of columns to judge."""
        written, notation = self.cells[name], self._notation
        digits = text = _with_plain_signs(written)
        if notation.thousands:
            digits = digits.str.replace(notation.thousands, "", regex=False)
        if notation.decimal != ".":
            digits = digits.str.replace(notation.decimal, ".", regex=False)
        try:
            numbers = pc.cast(pa.array(digits), pa.float64()).to_pandas()
        except pa.ArrowInvalid:
            return pa.array(self._with_points(written)).to_pandas()
        if notation != Notation():
            _refuse_misfits(name, text[np.isfinite(numbers)], notation)
        elif self.dialect.decimal is None and self._points_may_group(text):
            example = text[text.str.fullmatch(_POINT_GROUPED, na=False)].iloc[0]
            raise DataError(
                f"Column {name!r} of {self.name} holds numbers such as {example}, which may mean "
                f"{example.replace('.', '')}. If the point groups thousands, pass --thousands '.'. "
                "If it is a decimal point, pass --decimal '.'."
            )
        return self.dialect.without_missing(name, numbers)

    def label_numbers(self, name: str) -> pd.Series:
        return self.dialect.without_missing(name, self.cells[name].astype(float))

    @cached_property
    def _notation(self) -> Notation:
        """Between commas, "1,2" may as well list two answers, so a decimal comma is taken only elsewhere."""
        is_open = self.dialect.decimal is None and self.dialect.thousands is None and self.separator != ","
        if is_open and self._shows_decimal(",") and not self._shows_decimal_point:
            return Notation(",")
        return self.dialect.notation

    @cached_property
    def _shows_decimal_point(self) -> bool:
        return self._shows_decimal(".")

    def _shows_decimal(self, mark: str) -> bool:
        """Is there a number, such as 0.5, in which the mark cannot group thousands?"""
        for _, text in self.whole.items():
            if not pc.any(pc.match_substring(pa.array(text), mark)).as_py():  # far quicker than the patterns
                continue
            with_mark = text[text.str.fullmatch(rf"[-+]?\d*[{mark}]\d+", na=False)]
            if with_mark.str.fullmatch(_GROUPED.format(mark)).all():
                continue
            if not text.str.fullmatch(rf"\d\d?([{mark}]\d\d?){{2,}}", na=False).any():  # not so a list, 1,2,4
                return True
        return False

    def _with_points(self, text: pd.Series) -> pd.Series:
        """Among stray text, numbers with a decimal comma must count as numbers, so that the text is blamed."""
        if self._notation.decimal == ".":
            return text
        is_number = text.str.fullmatch(Notation(self._notation.decimal).pattern, na=False)
        if text[~is_number].str.contains(r"\d", na=False).any():  # which may be a number in another notation
            return text
        return text.mask(is_number, text.str.replace(self._notation.decimal, ".", regex=False))

    def _points_may_group(self, text: pd.Series) -> bool:
        """Where commas separate the cells, points are decimal. Elsewhere 3.802 may be how 3802 is written."""
        if self.separator == ",":
            return False
        if not text.str.fullmatch(f"(?:{_POINT_GROUPED}|{_UNDER_THOUSAND})", na=True).all():
            return False
        has_point = text.dropna().str.contains(".", regex=False)
        if not has_point.any():
            return False
        if not has_point.all():  # whoever writes three decimals every time would write 950.000
            return True
        return self.separator == ";" and not self._shows_decimal_point


def _with_plain_signs(text: pd.Series) -> pd.Series:
    """A typeset minus, and the spaces that do not break, as a keyboard has them."""
    if pc.all(pc.string_is_ascii(pa.array(text))).as_py():
        return text
    return text.str.replace("\u2212", "-", regex=False).str.replace("[\u00a0\u202f]", " ", regex=True)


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
