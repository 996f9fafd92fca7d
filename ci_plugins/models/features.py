"""Columns become features: the rows of a matrix, of which the first is the intercept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ci_plugins.table import Column

Step = Callable[[np.ndarray], np.ndarray]  # from features to further or rescaled ones, on any rows

_INDICATOR_SIZE = np.sqrt(2)  # puts the gap between two levels on the footing of a standardised slope
_NORMAL_SD_PER_DEVIATION = 1.25  # the standard deviation over the mean absolute one, which has no square to overflow
_LARGEST = 1e12  # a new row may dwarf all earlier ones, and its square must still be a number


@dataclass(frozen=True)
class Features:
    """An intercept, each number, and indicators of each label; then any `steps`, such as splines.

    `levels` holds for each column the values that get an indicator, or None if it is a number.
    """

    levels: Sequence[np.ndarray | None]
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, columns: Sequence[Column], first_level: int = 1) -> Features:
        """For the columns' `encoded` cells. The intercept stands for a label's levels before `first_level`."""
        return cls([np.arange(first_level, len(column.levels)) if column.is_label else None for column in columns])

    @cached_property
    def owner(self) -> list[int]:
        """For each feature after the intercept and before the steps, the column that it comes from."""
        return [j for j, levels in enumerate(self.levels) for _ in range(1 if levels is None else len(levels))]

    @cached_property
    def is_number(self) -> np.ndarray:
        """For the same features."""
        return np.array([self.levels[j] is None for j in self.owner], dtype=bool)

    def __call__(self, cells: Sequence[np.ndarray] | np.ndarray, n_rows: int) -> np.ndarray:
        matrix = np.empty((1 + len(self.owner), n_rows))
        matrix[0], at = 1.0, 1
        for levels, values in zip(self.levels, cells):
            if levels is None:
                matrix[at] = values
                at += 1
            else:
                matrix[at : at + len(levels)] = values == levels[:, None]
                at += len(levels)
        for step in self.steps:
            matrix = step(matrix)
        return matrix

    def then(self, step: Step) -> Features:
        return replace(self, steps=(*self.steps, step))


def design_matrix(columns: Sequence[Column], n_rows: int) -> np.ndarray:
    return Features.of(columns)([column.encoded for column in columns], n_rows)


def response_rows(column: Column, first_level: int = 1) -> np.ndarray:
    """A number, or a label's indicators."""
    return Features.of([column], first_level)([column.encoded], len(column))[1:]


def indicators(codes: np.ndarray, n_classes: int) -> np.ndarray:
    return Features([np.arange(n_classes)])([codes], len(codes))[1:]


@dataclass(frozen=True)
class Centring:
    """A step that gives all features mean 0 and a like size, so that one prior suits them all."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, is_number: np.ndarray) -> Centring:
        centre = np.add.reduce(matrix[1:], axis=1, keepdims=True) / matrix.shape[1]
        scale = np.add.reduce(np.abs(matrix[1:] - centre), axis=1, keepdims=True)
        scale *= _NORMAL_SD_PER_DEVIATION / matrix.shape[1]
        scale = np.where(scale <= 1e-14 * np.abs(centre), np.maximum(np.abs(centre), 1.0), scale)  # a constant
        scale[~is_number] = 1 / _INDICATOR_SIZE
        return cls(centre, scale)

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """In place."""
        rows = matrix[1:]
        with np.errstate(over="ignore"):
            rows -= self.centre
            rows /= self.scale
        np.minimum(np.maximum(rows, -_LARGEST, out=rows), _LARGEST, out=rows)
        return matrix
