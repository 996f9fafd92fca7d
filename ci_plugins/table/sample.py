"""The rows in use."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from hashlib import sha256

import numpy as np
import pandas as pd

from ci_plugins.table.column import Column, scrambled
from ci_plugins.table.table import Table

Positions = tuple[int, ...]

_N_FOLDS = 5


class Sample:
    """The rows of a table that have no missing cell in some columns.

    `gaps` holds those of the columns that do have missing cells. It identifies the sample within its table.
    Folds and halves take whole clusters.
    """

    def __init__(self, table: Table, positions: Iterable[int] = ()) -> None:
        self.table = table
        self.gaps: Positions = tuple(sorted(table.incomplete.intersection(positions)))
        self._columns: dict[int, Column] = {}

    @cached_property
    def rows(self) -> np.ndarray | None:
        """Their numbers, or None if every row is in use."""
        if not self.gaps:
            return None
        in_use = np.ones(self.table.n_rows, dtype=bool)
        for j in self.gaps:
            in_use[self.table.columns[j].missing_rows] = False
        return np.flatnonzero(in_use)

    @property
    def row_numbers(self) -> np.ndarray:
        return np.arange(self.table.n_rows) if self.rows is None else self.rows

    @property
    def n(self) -> int:
        return self.table.n_rows if self.rows is None else len(self.rows)

    @cached_property
    def weights(self) -> np.ndarray | None:
        """With mean 1."""
        if (weights := self.table.sampling.weights) is None or not self.n:
            return None
        weights = weights[self.row_numbers]
        return weights / (weights.mean() or 1.0)

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(self.n) if self.weights is None else self.weights

    @cached_property
    def clusters(self) -> np.ndarray | None:
        """Numbered from 0, with no number left out."""
        if (clusters := self.table.sampling.clusters) is None or self.rows is None:
            return clusters
        return (np.cumsum(np.bincount(clusters[self.rows]) > 0) - 1)[clusters[self.rows]]

    @cached_property
    def n_units(self) -> int:
        """The clusters, or else the rows."""
        return self.n if self.clusters is None else int(self.clusters.max(initial=-1)) + 1

    def column(self, j: int) -> Column:
        """A column on these rows. It takes its centre and scale from them, whatever the other rows hold."""
        if j not in self._columns:
            self._columns[j] = self.table.columns[j].take(self.rows)
        return self._columns[j]

    def columns(self, positions: Iterable[int]) -> list[Column]:
        return [self.column(j) for j in positions]

    def fingerprint(self, positions: Iterable[int]) -> bytes:
        """Stands for the content of these columns, in this order."""
        return b"".join([self.table.columns[j].fingerprint for j in positions]) + self.table.sampling.fingerprint

    def generator(self, seed: int, positions: Iterable[int]) -> np.random.Generator:
        """Random numbers that depend on the seed and the columns' content, and on nothing else."""
        digest = sha256(self.fingerprint(positions)).digest()
        return np.random.default_rng([seed, int.from_bytes(digest[:16], "little")])

    def uniforms(self, salts: Sequence[int]) -> np.ndarray:
        """For each salt, a number from 0 to 1 for each row. It looks random, and stays with the row in any order."""
        return (scrambled(self._tags ^ np.array(salts, np.uint64)[:, None]) >> np.uint64(11)) / 2**53

    @cached_property
    def _tags(self) -> np.ndarray:
        tags = np.zeros(self.table.n_rows, np.uint64)
        for column in self.table.columns:
            tags += scrambled(column.bits ^ np.uint64(column.essence))
        tags = tags[self.row_numbers]
        repeats = pd.Series(tags).groupby(tags).cumcount().to_numpy(np.uint64)  # rows that are alike may swap theirs
        return scrambled(tags + repeats)

    def halves(self, salt: int) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of two random halves, whatever the order of the rows."""
        if (tags := self.table.sampling.tags) is None:
            uniforms = self.uniforms([salt])[0]
        else:
            uniforms = (scrambled(tags[self.row_numbers] ^ np.uint64(salt)) >> np.uint64(11)) / 2**53
        middle = np.median(np.unique(uniforms))
        return self.row_numbers[uniforms <= middle], self.row_numbers[uniforms >= middle]

    def folds(self, generator: np.random.Generator) -> list[np.ndarray]:
        """For each fold, a mask of the rows that it holds out."""
        fold = self._by_unit(generator.permutation(self.n_units)) % _N_FOLDS
        return [fold == number for number in range(min(_N_FOLDS, self.n_units))]

    def half(self, generator: np.random.Generator) -> np.ndarray:
        places = np.argsort(generator.permutation(self.n_units))
        return self.row_numbers[self._by_unit(places) < (self.n_units + 1) // 2]

    def _by_unit(self, values: np.ndarray) -> np.ndarray:
        return values if self.clusters is None else values[self.clusters]

    def part(self, size: int, generator: np.random.Generator) -> np.ndarray:
        """Row numbers, drawn without replacement: a repeated row makes unrelated columns look dependent."""
        return np.sort(self.row_numbers[generator.permutation(self.n)[:size]])
