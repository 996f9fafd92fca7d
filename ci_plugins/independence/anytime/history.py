"""The rows of a stream so far. Types, levels and scales are all taken from a stated number of first rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ci_plugins.regression.features import Centring, Features, Untangling
from ci_plugins.table import Kind
from ci_plugins.table.kinds import MOST_WHOLE_LEVELS, numbers_are_labels


@dataclass(frozen=True)
class Encoding:
    """Turns a history's cells into centred features. The numbers among its `columns` come first."""

    columns: list[int]
    features: Features

    @property
    def owner(self) -> list[int]:
        return [self.columns[j] for j in self.features.owner]

    @property
    def n_labels(self) -> int:
        return sum(levels is not None for levels in self.features.levels)

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        return self.features([cells[j] for j in self.columns], cells.shape[1])


class History:
    """Columns of floats that grow. A kind of None is a number that counts as a label while it looks like one."""

    def __init__(self, kinds: Sequence[Kind | None]) -> None:
        self.kinds = kinds
        self.n_rows = 0
        self._cells = np.empty((len(kinds), 0))
        self._first_seen: list[dict[float, int]] = [{} for _ in kinds]

    @property
    def cells(self) -> np.ndarray:
        return self._cells[:, : self.n_rows]

    def append(self, cells: np.ndarray) -> None:
        end = self.n_rows + cells.shape[1]
        if end > self._cells.shape[1]:  # doubling keeps the cost of a row constant, on average
            self._cells = np.hstack([self.cells, np.empty((len(cells), max(cells.shape[1], self.n_rows)))])
        self._cells[:, self.n_rows : end] = cells
        for kind, seen, values in zip(self.kinds, self._first_seen, cells):
            if kind.is_label if kind else len(seen) <= MOST_WHOLE_LEVELS:
                firsts = np.sort(np.unique(values, return_index=True)[1])
                for row in firsts[: None if kind else 2 * MOST_WHOLE_LEVELS + 2].tolist():
                    seen.setdefault(float(values[row]), self.n_rows + row)
        self.n_rows = end

    def levels(self, column: int, n_rows: int) -> list[float]:
        """A label's levels in the order of their arrival, and none for a number."""
        levels = [level for level, row in self._first_seen[column].items() if row < n_rows]
        return levels if self.kinds[column] or numbers_are_labels(levels) else []

    def encoding(self, columns: Sequence[int], n_rows: int, untangled: bool = False) -> tuple[Encoding, np.ndarray]:
        """The encoding that the first rows give, and their own features."""
        levels = {j: self.levels(j, n_rows) for j in columns}
        ordered = sorted(columns, key=lambda j: bool(levels[j]))
        plain = Features([np.array(levels[j]) if levels[j] else None for j in ordered])
        matrix = plain([self._cells[j, :n_rows] for j in ordered], n_rows)
        centring = Centring.fit(matrix, plain.is_number)
        features, matrix = plain.then(centring), centring(matrix)
        if untangled and (untangling := Untangling.fit(matrix, plain.is_number)):
            features, matrix = features.then(untangling), untangling(matrix)
        return Encoding(ordered, features), matrix


class Response(NamedTuple):
    """A column as a model's response: class numbers, or a standardised number."""

    levels: np.ndarray
    as_number: Features | None

    @classmethod
    def of(cls, history: History, column: int, n_rows: int) -> tuple[Response, np.ndarray]:
        """The coding that the first rows give, and their own response."""
        if levels := history.levels(column, n_rows):
            response = cls(np.array(levels)[:, None], None)
            return response, response(history.cells[column, :n_rows])
        encoding, matrix = history.encoding([column], n_rows)
        return cls(np.empty((0, 1)), encoding.features), matrix[1]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A level that the first rows lacked gets the class -1."""
        if self.as_number is None:
            return np.arange(1, len(self.levels) + 1) @ (values == self.levels) - 1
        return self.as_number([values], len(values))[1]
