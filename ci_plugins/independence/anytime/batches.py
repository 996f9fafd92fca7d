"""Check a monitor's batch of rows, and code it like the batches before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError
from ci_plugins.table import Key, Kind, Names, as_frame
from ci_plugins.table.kinds import MOST_DECLARED_LEVELS, MOST_INFERRED_LEVELS, is_categorical, typed_column


@dataclass(frozen=True)
class Coding:
    """How one column of a stream is stored: as its numbers, or as positions in `levels`.

    An undeclared column keeps to the kind of cell that it first had, numbers or labels.
    """

    key: Key
    declared: Kind | None = None
    is_label: bool | None = None
    levels: tuple[Any, ...] = ()

    @property
    def kind(self) -> Kind | None:
        return self.declared or (Kind.CATEGORICAL if self.is_label else None)

    def read(self, cells: pd.Series) -> tuple[Coding, np.ndarray]:
        """The coding once these cells are taken in, and their values."""
        if self.declared:
            column = typed_column(self.key, cells, Kind.CATEGORICAL if self.declared.is_label else self.declared)
        elif cells.dtype.kind in "iuf" or self.is_label is False:
            column = typed_column(self.key, cells, Kind.CONTINUOUS)
        else:
            column = typed_column(self.key, cells, Kind.CATEGORICAL if self.is_label else None)
        if not len(column.present):
            return self, column.values
        has_text = any(not isinstance(level, int | float) for level in column.levels)
        is_label = column.is_label and bool(self.declared or is_categorical(cells) or has_text)
        if not (is_label or self.is_label):
            return replace(self, is_label=False), column.numbers()
        if not self.declared and not has_text and any(isinstance(level, str) for level in self.levels):
            raise DataError(
                f"Column {self.key!r} has the wrong type: numbers, where earlier rows had labels such as "
                f"{self.levels[0]!r}. Send labels, or declare the column 'categorical'."
            )
        column = column if column.is_label else typed_column(self.key, cells, Kind.CATEGORICAL)
        own = [level if isinstance(level, int | float) else str(level) for level in column.levels]
        code = {level: code for code, level in enumerate(dict.fromkeys([*self.levels, *own]))}
        most = 2 if self.declared is Kind.BINARY else MOST_DECLARED_LEVELS if self.declared else MOST_INFERRED_LEVELS
        if len(code) > most:
            raise DataError(
                f"Column {self.key!r} would have {len(code)} levels with {[*code][-1]!r}, and its type allows {most}. "
                "Correct the value, or merge levels."
            )
        values = np.array([*(code[level] for level in own), np.nan], dtype=float)[column.codes]
        return replace(self, is_label=True, levels=tuple(code)), values

    def cells(self, values: np.ndarray) -> np.ndarray:
        return pd.Index(self.levels).to_numpy()[values.astype(int)] if self.is_label else values


def read_batch(rows: Any, codings: Sequence[Coding], role: str = "The batch") -> tuple[list[Coding], np.ndarray]:
    """The new codings, and the values as columns by rows. A dict or a Series is one row."""
    frame = as_frame(pd.DataFrame([rows]) if isinstance(rows, dict | pd.Series) else rows, role)
    names = Names(frame.columns)
    read = [coding.read(frame[names.names[names.position(coding.key)]]) for coding in codings]
    return [coding for coding, _ in read], np.array([values for _, values in read])
