"""One typed column."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import numpy as np
import pandas as pd

Kind = Literal["continuous", "binary", "categorical", "ordinal", "count"]
LABEL_KINDS = ("binary", "categorical", "ordinal")


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells as floats: numbers as they are, labels as positions in `levels`, NaN if missing.

    Ordinal levels are in their order. Other levels go from the commonest to the rarest.
    """

    name: Hashable
    kind: Kind
    values: np.ndarray
    levels: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.name, self.kind, self.values, self.levels)  # a worker derives the rest again

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def is_label(self) -> bool:
        return self.kind in LABEL_KINDS

    @cached_property
    def missing_rows(self) -> np.ndarray:
        return np.flatnonzero(np.isnan(self.values))

    @cached_property
    def present(self) -> np.ndarray:
        return np.delete(self.values, self.missing_rows) if len(self.missing_rows) else self.values

    @cached_property
    def is_constant(self) -> bool:
        return len(self.present) == 0 or bool(self.present.min() == self.present.max())

    @cached_property
    def fingerprint(self) -> bytes:
        """A hash of the type and the content, and not of the name."""
        digest = sha256(repr((self.kind, self.levels)).encode())
        digest.update(np.ascontiguousarray(self.values).data)
        return digest.digest()

    @cached_property
    def encoded(self) -> np.ndarray:
        """What a model sees: a label's code, or the number less its median, over its spread.

        The median keeps the digits of the ordinary cells when a few cells are huge.
        """
        if self.is_label:
            return self.values
        if self.is_constant:
            return self.values * 0.0
        middle = len(self.present) // 2
        centred = self.values / 2 - np.partition(self.present, middle)[middle] / 2
        centred /= np.nanmax(np.abs(centred))  # squares of huge or tiny numbers stay in range
        return centred / np.sqrt(np.nansum(centred * centred) / len(self.present))

    @cached_property
    def features(self) -> np.ndarray:
        """One row with the encoded number, or an indicator row for each level but the first."""
        if self.is_label:
            return (self.values == np.arange(1, len(self.levels))[:, None]).astype(float)
        return self.encoded[None]

    @cached_property
    def codes(self) -> np.ndarray:
        """Whole numbers from 0 that are equal where the cells are equal, and -1 where one is missing."""
        if self.is_label:
            return np.where(np.isnan(self.values), -1, self.values).astype(np.int32)
        return pd.factorize(self.values)[0].astype(np.int32)

    @cached_property
    def n_distinct(self) -> int:
        """The number of codes. For labels it includes levels that these rows lack."""
        return len(self.levels) if self.is_label else int(self.codes.max(initial=-1)) + 1

    @cached_property
    def level_counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=self.n_distinct + 1)[1:]

    def take(self, rows: np.ndarray | slice | None) -> Column:
        """The column on some rows, with the same levels. None stands for all rows."""
        return self if rows is None else Column(self.name, self.kind, self.values[rows], self.levels)

    def numbers(self) -> np.ndarray:
        """The cells as floats: numeric labels as they are, and other labels as ranks."""
        if not self.is_label or (self.kind == "ordinal" and not are_numbers(self.levels)):
            return self.values
        return np.append(level_numbers(self.levels), np.nan)[self.codes]

    def cells(self) -> np.ndarray:
        """The cells as the user gave them. The column must have no missing cell."""
        return pd.Index(self.levels).to_numpy()[self.codes] if self.is_label else self.values


def are_numbers(levels: tuple[Any, ...]) -> bool:
    return all(isinstance(level, int | float) for level in levels)


def level_numbers(levels: tuple[Any, ...]) -> np.ndarray:
    """Levels that are numbers as they are, and others by their place in alphabetical order."""
    if are_numbers(levels):
        return np.array(levels, dtype=float)
    return np.argsort(np.argsort([str(level) for level in levels])).astype(float)
