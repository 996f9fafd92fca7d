"""One typed column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd


class Kind(StrEnum):
    """A column's type."""

    CONTINUOUS = "continuous"
    BINARY = "binary"
    CATEGORICAL = "categorical"
    ORDINAL = "ordinal"
    COUNT = "count"

    @cached_property
    def is_label(self) -> bool:
        """Its cells are levels, and not amounts."""
        return self.is_unordered or self is Kind.ORDINAL

    @cached_property
    def is_unordered(self) -> bool:
        return self in (Kind.BINARY, Kind.CATEGORICAL)


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells as floats: numbers as they are, labels as positions in `levels`, NaN if missing.

    Ordinal levels are in their order. Other levels go from the commonest to the rarest. `ordered_levels`
    holds them as the user would list them: as a Categorical does, or else sorted.
    """

    name: Hashable
    kind: Kind
    values: np.ndarray
    levels: tuple[Any, ...] = ()
    ordered_levels: tuple[Any, ...] = ()
    may_be_scale: bool = False  # a few whole numbers that were taken for labels unasked, as ratings are

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker derives the rest again."""
        return Column, (self.name, self.kind, self.values, self.levels, self.ordered_levels, self.may_be_scale)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def is_label(self) -> bool:
        return self.kind.is_label

    @property
    def rising_level(self) -> str | None:
        """The level that a sign counts towards, where that is not plain: for two words other than no and yes."""
        words = [str(level).casefold() for level in self.ordered_levels]
        is_plain = len(words) != 2 or are_numbers(self.levels) or words in (["no", "yes"], ["false", "true"])
        return None if is_plain else str(self.ordered_levels[1])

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
        digest = sha256(repr((self.kind.value, self.levels)).encode())
        digest.update(np.ascontiguousarray(self.values).data)
        return digest.digest()

    @cached_property
    def essence(self) -> int:
        """A hash of the cells that the order of the rows does not change."""
        return int(scrambled(self.bits).sum())

    @property
    def bits(self) -> np.ndarray:
        """The cells as unsigned integers, with one pattern for a missing cell."""
        values = np.where(np.isnan(self.values), np.nan, self.values) if len(self.missing_rows) else self.values
        return np.ascontiguousarray(values, float).view(np.uint64)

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
        centred /= np.fmax.reduce(np.abs(centred))  # squares of huge or tiny numbers stay in range
        known = np.delete(centred, self.missing_rows) if len(self.missing_rows) else centred
        return centred / np.sqrt(np.mean(known * known))

    @property
    def unit(self) -> float:
        """How much of the number one unit of `encoded` is."""
        return float(np.ptp(self.present / 2) / (np.nanmax(self.encoded) - np.nanmin(self.encoded)) * 2)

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

    @property
    def is_unordered_or_binary(self) -> bool:
        """Its indicators then hold every function of it, and it has no ranks to use."""
        return self.kind.is_unordered or len(self.levels) == 2

    def take(self, rows: np.ndarray | slice | None) -> Column:
        """The column on some rows, with the same levels. None stands for all rows."""
        return self if rows is None else replace(self, values=self.values[rows])

    def flattened(self) -> Column:
        """With 0 in every cell, missing ones too."""
        return replace(self, values=np.zeros(len(self)), levels=self.levels[:1] or ((0,) if self.is_label else ()))

    def numbers(self) -> np.ndarray:
        """The cells as floats: numeric labels as they are, and other labels as ranks."""
        return np.append(self.level_numbers(self.levels), np.nan)[self.codes] if self.is_label else self.values

    def level_numbers(self, levels: Sequence[Any]) -> np.ndarray:
        """The same for a list of levels, such as a law's, which may hold some that the column lacks."""
        if are_numbers(levels):
            return np.array(levels, dtype=float)
        order = self.ordered_levels if set(levels) <= set(self.ordered_levels) else sorted_levels(levels)
        return np.array([order.index(level) for level in levels], dtype=float)

    def cells(self) -> np.ndarray:
        """The cells as the user gave them. The column must have no missing cell."""
        return pd.Index(self.levels).to_numpy()[self.codes] if self.is_label else self.values


def scrambled(bits: np.ndarray) -> np.ndarray:
    """Unsigned integers that look random, and are a function of the given ones."""
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's constants
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(multiplier)
    return bits


def are_numbers(levels: Sequence[Any]) -> bool:
    return all(isinstance(level, int | float) for level in levels)


def sorted_levels(levels: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(sorted(levels, key=float if are_numbers(levels) else str))
