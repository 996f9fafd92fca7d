"""What the user has said about a file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd

from ci_plugins.errors import OptionError, check_whole
from ci_plugins.table.names import Names
from ci_plugins.table.notation import NUMBER, Notation

USUAL_MARKS = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None stands for what the user has not said."""

    missing: Sequence[str] = ()
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip: int = 0
    skip_under: int = 0
    skip_footer: int | None = None
    sheet: str | None = None
    format: str | None = None
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # a declared level is no mark of a missing cell
    missing_in: Mapping[str, Sequence[str]] = field(default_factory=dict)  # marks for some columns alone

    def __post_init__(self) -> None:
        check_whole("--skip", self.skip, 0)
        check_whole("--skip-under", self.skip_under, 0)
        check_whole("--skip-footer", self.skip_footer or 0, 0)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise OptionError(f"--encoding {self.encoding} is unknown. Usual ones are cp1252 and utf-16.") from None
        for option, mark in (("--decimal", self.decimal), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum() or mark in "+-^[]\\"):
                raise OptionError(f"{option} must be one mark, such as ',' or '.', not {mark!r}.")
        if self.decimal and self.decimal == self.thousands:
            raise OptionError(f"--decimal and --thousands are both {self.decimal!r}. They must differ.")

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal or ("," if self.thousands == "." else "."), self.thousands)

    def spelt_out(self, columns: Iterable[str]) -> Self:
        """With this file's columns in place of patterns. A key that fits none is for the caller to refuse."""
        names = Names(columns)
        missing_in: dict[str, list[str]] = {}
        levels: dict[str, list[Any]] = {}
        for given, spelt in ((self.missing_in, missing_in), (self.levels, levels)):
            for key, values in given.items():
                with suppress(OptionError, TypeError):
                    for j in names.positions([key]):
                        spelt.setdefault(str(names.names[j]), []).extend(values)
        return replace(self, missing_in=missing_in, levels=levels)

    def marks(self, name: str) -> list[str]:
        """The user's marks of a missing cell in a column."""
        return [*self.missing, *self.missing_in.get(name, ())]

    def without_missing(self, name: str, cells: pd.Series) -> pd.Series:
        """Take out the user's marks. Those that are numbers count as numbers too, so -99 also stands for -99.0."""
        if not (marks := self.marks(name)):
            return cells
        codes = [mark for mark in marks if re.fullmatch(NUMBER, mark)]
        in_single_precision = [float(np.float32(code)) for code in codes if float(code) % 1]
        return cells.mask(cells.isin([*marks, *map(float, codes), *map(Decimal, codes), *in_single_precision]))
