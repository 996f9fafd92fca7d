"""What the user has said about a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ci_plugins.errors import OptionError, check_whole
from ci_plugins.table.notation import Notation

_USUAL_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")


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
    sheet: str | None = None
    format: str | None = None
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # a declared level is no mark of a missing cell

    def __post_init__(self) -> None:
        check_whole("--skip", self.skip, 0)
        check_whole("--skip-under", self.skip_under, 0)
        for option, mark in (("--decimal", self.decimal), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum() or mark in "+-^[]\\"):
                raise OptionError(f"{option} must be one mark, such as ',' or '.', not {mark!r}.")
        if self.decimal and self.decimal == self.thousands:
            raise OptionError(f"--decimal and --thousands are both {self.decimal!r}. They must differ.")

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal or ("," if self.thousands == "." else "."), self.thousands)

    @property
    def missing_text(self) -> list[str]:
        """The marks of a missing cell in a format that holds only text."""
        return [*_USUAL_MARKS, *self.missing]

    def without_missing(self, cells: pd.Series) -> pd.Series:
        """Take out the user's marks. Those that are numbers count as numbers too, so -99 also stands for -99.0."""
        if not self.missing:
            return cells
        codes = pd.to_numeric(pd.Series(self.missing, dtype=object), errors="coerce").dropna().tolist()
        return cells.mask(cells.isin([*self.missing, *codes]))
