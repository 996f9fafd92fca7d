"""One complete set of rows for all scores. Filled-in cells are good enough to propose from; tests never see them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ci_plugins.models.features import Features
from ci_plugins.models.shapes import Shape
from ci_plugins.table import Column, Kind

_LEAST_SWEEPS, _MOST_SWEEPS = 4, 12  # the more is missing, the more slowly the draws settle
_RIDGE = 0.002  # beside variances of at most 1


def filled(columns: Sequence[Column], uniforms: np.ndarray) -> list[Column]:
    """Draw each missing cell from a linear model on all other columns, a few times over.

    `uniforms` has a row for each column. A number with gaps comes back on its smooth scale.
    """
    gaps = {j: column.missing_rows for j, column in enumerate(columns) if len(column.missing_rows)}
    if not gaps:
        return list(columns)
    cells = [_started(column, own) for column, own in zip(columns, uniforms)]
    features = Features.of(columns)
    owner, n_rows = np.array(features.owner), len(columns[0])
    matrix = features(cells, n_rows)[1:]
    n_sweeps = min(_LEAST_SWEEPS + 16 * max(map(len, gaps.values())) // n_rows, _MOST_SWEEPS)
    for sweep in range(1, n_sweeps + 1):
        means = matrix.mean(axis=1, keepdims=True)
        matrix -= means
        covariance = matrix @ matrix.T / n_rows
        covariance += np.diag(_RIDGE * (1 + 5 * len(matrix) / n_rows / _RIDGE) * covariance.diagonal() + 1e-9)
        precision = np.linalg.inv(covariance)
        for j, rows in gaps.items():
            own, draws = np.flatnonzero(owner == j), (uniforms[j, rows] * 7**sweep) % 1
            variance = np.linalg.inv(precision[np.ix_(own, own)])
            expected = means[own] + matrix[np.ix_(own, rows)] - variance @ (precision[own] @ matrix[:, rows])
            if columns[j].is_label:
                shares = np.cumsum(np.maximum(np.vstack([1 - expected.sum(axis=0), expected]), 0.0), axis=0)
                cells[j][rows] = np.sum(draws * shares[-1] > shares, axis=0)
            else:
                cells[j][rows] = expected[0] + np.sqrt(variance.item()) * ndtri(np.clip(draws, 1e-4, 1 - 1e-4))
            matrix[np.ix_(own, rows)] = Features([features.levels[j]])([cells[j][rows]], len(rows))[1:] - means[own]
        matrix += means
    kinds = [column.kind if column.is_label else Kind.CONTINUOUS for column in columns]
    return [replace(own, kind=kinds[j], values=cells[j]) if j in gaps else own for j, own in enumerate(columns)]


def _started(column: Column, uniforms: np.ndarray) -> np.ndarray:
    """The cells on their smooth scale, with each gap drawn from the column's own values."""
    values, is_present = column.values.copy(), ~np.isnan(column.values)
    if not column.is_label:
        values[is_present] = Shape.of(column.encoded[is_present]).smooth
    if len(column.missing_rows):
        ordered = np.sort(values[is_present])
        values[column.missing_rows] = ordered[(uniforms[column.missing_rows] * len(ordered)).astype(int)]
    return values
