"""Columns become features: the rows of a matrix, of which the first is the intercept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg.lapack import dpotrf

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.projector import TRUSTED_PIVOT, Projector
from ci_plugins.table import Column

Step = Callable[[np.ndarray], np.ndarray]  # from features to further or rescaled ones, on any rows

_INDICATOR_SIZE = np.sqrt(2)  # puts the gap between two levels on the footing of a standardised slope
_NORMAL_SD_PER_DEVIATION = 1.25  # the standard deviation over the mean absolute one, which has no square to overflow
TANGLED = 0.03  # a number's residual spread over its own, as at a correlation of 0.9995
_LARGEST = 1e12  # a new row may dwarf all earlier ones, and its square must still be a number


@dataclass
class Features:
    """An intercept, each number, and indicators of each label; then any `steps`, such as splines.

    `levels` holds for each column the values that get an indicator, or None if it is a number.
    """

    levels: Sequence[np.ndarray | None]
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, columns: Sequence[Column], first_level: int = 1) -> Features:
        """For the columns' `encoded` cells. The intercept stands for a label's levels before `first_level`."""
        return cls([_codes(first_level, len(column.levels)) if column.is_label else None for column in columns])

    @cached_property
    def owner(self) -> list[int]:
        """For each feature after the intercept and before the steps, the column that it comes from."""
        return [j for j, levels in enumerate(self.levels) for _ in range(1 if levels is None else len(levels))]

    @cached_property
    def is_number(self) -> np.ndarray:
        """For the same features."""
        return np.array([self.levels[j] is None for j in self.owner], dtype=bool)

    def __call__(self, cells: Sequence[np.ndarray] | np.ndarray, n_rows: int) -> np.ndarray:
        width = 1
        for levels in self.levels:
            width += 1 if levels is None else len(levels)
        matrix = np.empty((width, n_rows))
        matrix[0], at = 1.0, 1
        for levels, values in zip(self.levels, cells):
            if levels is None:
                matrix[at] = values
                at += 1
            else:
                _fill_indicators(values, levels, matrix, at)
                at += len(levels)
        for step in self.steps:
            matrix = step(matrix)
        return matrix

    def then(self, step: Step) -> Features:
        return Features(self.levels, (*self.steps, step))


def design_matrix(columns: Sequence[Column], n_rows: int) -> np.ndarray:
    return Features.of(columns)([column.encoded for column in columns], n_rows)


def response_rows(column: Column, first_level: int = 1) -> np.ndarray:
    """A number, or a label's indicators."""
    return Features.of([column], first_level)([column.encoded], len(column))[1:]


def standardised(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1]), 1e-150)[:, None]


def indicators(codes: np.ndarray, n_classes: int) -> np.ndarray:
    return Features([_codes(0, n_classes)])([codes], len(codes))[1:]


@lru_cache(maxsize=256)
def _codes(first: int, end: int) -> np.ndarray:
    return np.arange(first, end, dtype=float)


@Kernel
def _fill_indicators(values: np.ndarray, levels: np.ndarray, matrix: np.ndarray, at: int) -> None:
    for k in range(len(levels)):
        row, level = matrix[at + k], levels[k]
        for i in range(len(values)):
            row[i] = values[i] == level


@dataclass(frozen=True)
class Centring:
    """A step that gives all features mean 0 and a like size, so that one prior suits them all."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, is_number: np.ndarray) -> Centring:
        return cls(*_centres_and_scales(matrix, is_number))

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """In place."""
        _standardise(matrix, self.centre, self.scale)
        return matrix


@Kernel
def _centres_and_scales(matrix: np.ndarray, is_number: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, scale, n_rows = np.empty(len(is_number)), np.empty(len(is_number)), matrix.shape[1]
    for j in range(len(is_number)):
        row, total, deviation = matrix[1 + j], 0.0, 0.0
        for i in range(n_rows):
            total += row[i]
        mean = centre[j] = total / n_rows
        for i in range(n_rows):
            deviation += abs(row[i] - mean)
        scale[j] = deviation * _NORMAL_SD_PER_DEVIATION / n_rows if is_number[j] else 1 / _INDICATOR_SIZE
        if scale[j] <= 1e-14 * abs(mean):  # a constant
            scale[j] = max(abs(mean), 1.0)
    return centre, scale


@Kernel
def _standardise(matrix: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> None:
    for j in range(len(centre)):
        row = matrix[1 + j]
        for i in range(len(row)):
            row[i] = min(max((row[i] - centre[j]) / scale[j], -_LARGEST), _LARGEST)


@dataclass(frozen=True)
class Untangling:
    """A step that replaces a number by what it adds to the labels and the earlier numbers, where that is little.

    A prior, a spline or an estimator would pass over so small a difference, such as that of a start and an end.
    """

    transform: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, is_number: np.ndarray) -> Untangling | None:
        """On standardised features. None if no number is tangled."""
        numbers, n_rows = 1 + np.flatnonzero(is_number), matrix.shape[1]
        order = np.concatenate([[0], 1 + np.flatnonzero(~is_number), numbers])
        if len(order) < 3 or not len(numbers):
            return None
        gram = (matrix @ matrix.T)[order][:, order] / n_rows
        factor, _ = dpotrf(gram + TRUSTED_PIVOT * np.eye(len(gram)))
        is_tangled = factor.diagonal() < TANGLED * np.sqrt(gram.diagonal())
        places = [k for k in range(len(order) - len(numbers), len(order)) if is_tangled[k]]
        transform = np.eye(len(matrix))
        for k in places:
            earlier = Projector.of(matrix[order[:k]])
            wider = earlier.extended(matrix[order[k : k + 1]])
            if wider.rank > earlier.rank:
                transform[order[k], order[: k + 1]] = wider.transform[-1] * np.sqrt(n_rows)
        return cls(transform) if places else None

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return self.transform @ matrix
