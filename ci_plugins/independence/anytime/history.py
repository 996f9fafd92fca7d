"""The rows of a stream so far. Types, levels and scales are all taken from a stated number of first rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ci_plugins.table import Kind
from ci_plugins.table.kinds import MOST_WHOLE_LEVELS, numbers_are_labels

_INDICATOR = np.sqrt(2)  # puts the gap between two levels on the footing of a standardised slope


class Encoding(NamedTuple):
    """Turns cells into centred features: an intercept, standardised numbers, and an indicator for each level."""

    numbers: list[int]
    labels: list[int]
    levels: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @property
    def owner(self) -> list[int]:
        return self.numbers + self.labels

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        features = _features(cells, self.numbers, self.labels, self.levels)
        features[1:] = _scaled(features[1:] - self.centre, self.scale)
        return features


def _features(cells: np.ndarray, numbers: list[int], labels: list[int], levels: np.ndarray) -> np.ndarray:
    features = np.empty((1 + len(numbers) + len(labels), cells.shape[1]))
    features[0] = 1.0
    features[1 : 1 + len(numbers)] = cells[numbers]
    if labels:
        features[1 + len(numbers) :] = cells[labels] == levels
    return features


def _scaled(centred: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """A new row may dwarf all earlier ones. Its square must still be a number."""
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum(centred / scale, -1e12), 1e12)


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
            if kind not in ("continuous", "count") and (kind or len(seen) <= MOST_WHOLE_LEVELS):
                firsts = np.sort(np.unique(values, return_index=True)[1])
                for row in firsts[: None if kind else 2 * MOST_WHOLE_LEVELS + 2].tolist():
                    seen.setdefault(float(values[row]), self.n_rows + row)
        self.n_rows = end

    def levels(self, column: int, n_rows: int) -> list[float]:
        """A label's levels in the order of their arrival, and none for a number."""
        levels = [level for level, row in self._first_seen[column].items() if row < n_rows]
        return levels if self.kinds[column] or numbers_are_labels(levels) else []

    def encoding(self, columns: Sequence[int], n_rows: int) -> tuple[Encoding, np.ndarray]:
        """The encoding that the first rows give, and their own features."""
        levels = {j: self.levels(j, n_rows) for j in columns}
        numbers, labels = [j for j in columns if not levels[j]], [j for j in columns for _ in levels[j]]
        values = np.array([level for j in columns for level in levels[j]])[:, None]
        features = _features(self._cells[:, :n_rows], numbers, labels, values)
        centre, scale = standardise(features[1:])
        features[1 + len(numbers) :] *= scale[len(numbers) :] * _INDICATOR
        scale[len(numbers) :] = 1 / _INDICATOR
        return Encoding(numbers, labels, values, centre, scale), features


def standardise(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and scale each row in place, and return the centres and the scales."""
    centre = np.add.reduce(rows, axis=1, keepdims=True) / rows.shape[1]
    rows -= centre
    scale = np.add.reduce(np.abs(rows), axis=1, keepdims=True) * (1.25 / rows.shape[1])  # no square to overflow
    if (is_constant := scale <= 1e-14 * np.abs(centre)).any():
        scale[is_constant] = np.maximum(np.abs(centre[is_constant]), 1.0)
    rows /= scale
    return centre, scale


class Response(NamedTuple):
    """A column as a model's response: class numbers, or a standardised number."""

    levels: np.ndarray
    centre: float
    scale: float

    @classmethod
    def of(cls, history: History, column: int, n_rows: int) -> tuple["Response", np.ndarray]:
        """The coding that the first rows give, and their own response."""
        values = history.cells[column, :n_rows]
        if levels := history.levels(column, n_rows):
            response = cls(np.array(levels)[:, None], 0.0, 1.0)
            return response, response(values)
        standard = values[None].copy()
        centre, scale = standardise(standard)
        return cls(np.empty((0, 1)), centre.item(), scale.item()), standard[0]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A level that the first rows lacked gets the class -1."""
        if len(self.levels):
            return np.arange(1, len(self.levels) + 1) @ (values == self.levels) - 1
        return _scaled(values - self.centre, self.scale)
