"""What the compiled scores read: one Gram matrix of all columns' terms, and the labels as codes and as bits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from ci_plugins.learner.inputs import Input, natural_spline
from ci_plugins.numerics.projector import trusted_whitening
from ci_plugins.regression.features import response_rows
from ci_plugins.table import Column

_CELLS_PER_CHUNK = 1 << 21
_USUAL_ALPHA = 0.01
_HINT_OF_CURVES = 0.05  # as a p-value, over all other columns
_N_CURVES = 3
_MOST_ROWS_FOR_CURVES = 2500
_WIDE, _ROWS_PER_COLUMN = 80, 8  # a table is wide past so many columns, or with fewer rows for each
_NOISE = 1e-6  # as if added to each term, so that an exact total scores alike in every order


class Terms(NamedTuple):
    """Column j has the terms from `starts[j]`: `n_plain[j]` orthonormal ones, and for a number its curves."""

    gram: np.ndarray  # of correlations
    starts: np.ndarray
    n_plain: np.ndarray
    ceilings: np.ndarray  # the most deviance that parents can explain of each column


class Labels(NamedTuple):
    """The labels are the first columns. Level k of label j is row `firsts[j] + k` of `bits`."""

    codes: np.ndarray
    bits: np.ndarray
    firsts: np.ndarray


class Prices(NamedTuple):
    """In units of deviance."""

    n_rows: float
    coefficient: float
    edge: float
    for_curves: float  # what the score's few curves miss grows with the rows, and so must their columns' prices

    @classmethod
    def of(cls, n_rows: int, n_columns: int, alpha: float) -> Prices:
        """log n for each coefficient and each edge. A larger alpha than usual lowers both, to the test's own bar.

        A wide table has more pairs for chance to choose from, so its edges cost more, as in the extended BIC.
        """
        usual, bar, price = chdtri(1, _USUAL_ALPHA), chdtri(1, alpha), math.log(max(n_rows, 30))
        crowding = 4 * math.log(max(n_columns / min(_WIDE, n_rows / _ROWS_PER_COLUMN), 1))
        if bar < usual:
            price, crowding = max(price * (bar / usual) ** 1.5, bar / 2), crowding * (bar / usual) ** 1.5
        return cls(float(n_rows), float(price), float(price + crowding), max(n_rows / _MOST_ROWS_FOR_CURVES, 1.0))

    def times(self, factor: float) -> Prices:
        return self._replace(coefficient=factor * self.coefficient, edge=factor * self.edge)


class _Shape(NamedTuple):
    """No more of a number than its terms need, since a long table has them all at once."""

    smooth: np.ndarray
    is_skewed: bool
    low: float
    step: float  # between knots

    @classmethod
    def of(cls, column: Column) -> _Shape:
        number = Input.of(column)
        low, high = number.outer_knots
        return cls(number.line.values, number.is_skewed, low, max(high - low, 1e-9) / (_N_CURVES + 1))


def is_scored_as_label(column: Column) -> bool:
    """An ordinal column of several levels counts as a number."""
    return column.kind.is_unordered or len(column.levels) == 2


def terms_of(columns: Sequence[Column]) -> Terms:
    n_rows, shapes = len(columns[0]), [None if is_scored_as_label(own) else _Shape.of(own) for own in columns]
    widths = [
        len(own.levels) - 1 if shape is None else 1 + _N_CURVES + shape.is_skewed for own, shape in zip(columns, shapes)
    ]
    ends = np.cumsum([1, *widths]).tolist()
    products, size = np.zeros((ends[-1], ends[-1])), max(_CELLS_PER_CHUNK // ends[-1], 1024)
    for begin in range(0, n_rows, size):
        rows, chunk = slice(begin, begin + size), np.ones((ends[-1], min(size, n_rows - begin)))
        for column, shape, start, end in zip(columns, shapes, ends, ends[1:]):
            if shape is None:
                chunk[start:end] = response_rows(column if size >= n_rows else column.take(rows))
            else:
                chunk[start] = shape.smooth[rows]
                for k in range(1, _N_CURVES + 1):
                    chunk[start + k] = natural_spline(shape.low + k * shape.step, shape.step, shape.smooth[rows])
                chunk[start + 1 + _N_CURVES : end] = column.encoded[rows]  # a skewed number's own line is on offer too
        products += chunk @ chunk.T
    covariance = (products - np.outer(products[0], products[0]) / n_rows) / n_rows
    return _without_idle_curves(_whitened(covariance, columns, ends), n_rows)


def _whitened(covariance: np.ndarray, columns: Sequence[Column], ends: list[int]) -> Terms:
    """Make each column's own terms orthonormal, and drop those that are redundant, such as an absent level's."""
    blocks = [slice(start, end) for start, end in zip(ends, ends[1:])]
    maps = [trusted_whitening(covariance[block, block].copy(), 1e-3) for block in blocks]
    half = np.vstack([own @ covariance[block] for own, block in zip(maps, blocks)]).T.copy()
    gram = np.vstack([own @ half[block] for own, block in zip(maps, blocks)])
    n_plain = [len(own) if is_scored_as_label(column) else min(len(own), 1) for own, column in zip(maps, columns)]
    ceilings = [_null_deviance(column) if is_scored_as_label(column) else np.inf for column in columns]
    gram *= 1 - _NOISE  # the scores take the diagonal as 1
    return Terms(gram, np.cumsum([0, *map(len, maps)]), np.array(n_plain, np.int64), np.array(ceilings))


def _without_idle_curves(terms: Terms, n_rows: int) -> Terms:
    """A number whose curves go with no other column loses them, which makes its scores far quicker."""
    members = np.repeat(np.arange(len(terms.n_plain)), np.diff(terms.starts))
    is_plain = np.arange(len(members)) < (terms.starts[:-1] + terms.n_plain)[members]
    kept = is_plain.copy()
    for curves in map(slice, terms.starts[:-1] + terms.n_plain, terms.starts[1:]):
        if n_curves := curves.stop - curves.start:
            squares = np.sum(terms.gram[curves] ** 2, axis=0) * is_plain
            statistics = n_rows * np.bincount(members, squares)
            pvalues = chdtrc(n_curves * np.maximum(terms.n_plain[: len(statistics)], 1), statistics)
            kept[curves] = pvalues.min() * len(pvalues) < _HINT_OF_CURVES
    starts = np.cumsum([0, *np.bincount(members[kept], minlength=len(terms.n_plain))])
    return terms._replace(gram=terms.gram.compress(kept, axis=0).compress(kept, axis=1), starts=starts)


def _null_deviance(column: Column) -> float:
    counts = column.level_counts[column.level_counts > 0]
    return float(-2 * counts @ np.log(counts / len(column)))


def labels_of(columns: Sequence[Column]) -> Labels:
    labels, n_rows = [column for column in columns if is_scored_as_label(column)], len(columns[0])
    firsts = np.cumsum([0, *(len(label.levels) for label in labels)])
    bits = np.zeros((firsts[-1], 8 * math.ceil(n_rows / 64)), np.uint8)
    for label, first in zip(labels, firsts):
        packed = np.packbits(label.codes == np.arange(len(label.levels), dtype=np.int32)[:, None], axis=1)
        bits[first : first + len(packed), : packed.shape[1]] = packed
    codes = np.array([label.codes for label in labels], np.uint16).reshape(len(labels), n_rows)
    return Labels(codes, bits.view(np.uint64), firsts)
