"""Fill in missing cells by chained equations, with local residual draws (Schenker and Taylor, 1996).

A column is regressed on the others, in a resample of the rows that have it. A gap then borrows from a row whose
predictions are near its own: a label takes that row's level, and a number its residual.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ci_plugins.learner.inputs import Input
from ci_plugins.regression.features import response_rows
from ci_plugins.regression.model import Regression
from ci_plugins.table import Column, Sample, Table

_LEAST_SWEEPS, _MOST_SWEEPS = 2, 8  # the more is missing, the more slowly the draws settle
_SLIGHT = 0.03  # a column that lacks less is drawn once
_MOST_PREDICTORS = 50  # features
_ROWS_PER_PREDICTOR = 8
_MOST_DONORS = 20_000
_N_NEAREST = 10
_MOST_MATCHED = 3  # directions of the predictions


def completed(table: Table) -> list[Column]:
    """One completed copy of every column, made once for each table. A constant is 0 throughout."""
    if "completed" not in table.derived:
        order = table.essence_order
        columns = [own.flattened() if own.is_constant else own for own in Sample(table).columns(order)]
        columns = imputed(columns, Sample(table).uniforms([1])[0], seed=0) if table.incomplete else columns
        table.derived["completed"] = [columns[place] for place in np.argsort(order)]
    return table.derived["completed"]


def imputed(columns: Sequence[Column], uniforms: np.ndarray, seed: int, n_leading: int = 0) -> list[Column]:
    """One completed copy. `uniforms` has a number for each row, which makes the draws ignore the rows' order.

    The first `n_leading` columns, such as a cause and its effect, are always predictors, and so is their product.
    """
    gaps = [j for j, column in enumerate(columns) if len(column.missing_rows)]
    if not gaps:
        return list(columns)
    generator, order = np.random.default_rng(seed), np.argsort(uniforms)
    shuffled = [column.take(order) for column in columns]
    filled = [_with_cells(own, generator.choice(own.present, len(own.missing_rows))) for own in shuffled]
    blocks = [_predictors(column) for column in filled]
    owner, matrix = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks]), np.vstack(blocks)
    shares = {j: len(columns[j].missing_rows) / len(order) for j in gaps}
    n_sweeps = min(_LEAST_SWEEPS + int(12 * np.mean(list(shares.values()))), _MOST_SWEEPS)
    for sweep in range(1 if len(gaps) == 1 else n_sweeps):
        for j in (j for j in gaps if not sweep or shares[j] > _SLIGHT):
            column = shuffled[j]
            features = matrix[_closest(matrix, owner, j, column, n_leading)]
            leading = [matrix[owner == k][:1] for k in range(n_leading)]
            product = [np.prod(leading, axis=0)] if 1 < n_leading <= j and all(map(len, leading)) else []
            features = np.vstack([np.ones(len(order)), features, *product])
            filled[j] = _with_cells(column, _drawn(column, features, generator))
            matrix[owner == j] = _predictors(filled[j])
    places = np.argsort(order)
    return [filled[j].take(places) if j in gaps else column for j, column in enumerate(columns)]


def _with_cells(column: Column, cells: np.ndarray) -> Column:
    values = column.values.copy()
    values[column.missing_rows] = cells
    return replace(column, values=values)


def _predictors(column: Column) -> np.ndarray:
    """Standardised, with light tails."""
    if not column.is_label:
        return Input.of(column).line.values[None]
    rows = response_rows(column)
    return (rows - rows.mean(axis=1, keepdims=True)) / np.maximum(rows.std(axis=1, keepdims=True), 0.1)


def _closest(matrix: np.ndarray, owner: np.ndarray, j: int, column: Column, n_leading: int) -> np.ndarray:
    """The other columns' features, or those that go most with this column where there are too many."""
    others = np.flatnonzero(owner != j)
    room = min(_MOST_PREDICTORS, len(column.present) // _ROWS_PER_PREDICTOR + 1)
    if len(others) <= room:
        return others
    own = matrix[owner == j] * ~np.isnan(column.values)
    closeness = np.where(owner < n_leading, np.inf, np.sum((own @ matrix.T) ** 2, axis=0))
    return others[np.argsort(-closeness[others], kind="stable")[:room]]


def _drawn(column: Column, features: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    rows, present = column.missing_rows, np.flatnonzero(~np.isnan(column.values))
    donors = generator.choice(present, min(len(present), _MOST_DONORS))
    targets = response_rows(column.take(donors)) if column.is_label else column.encoded[None, donors]
    if not column.is_label:  # its square too, for a column that acts through a U shape
        targets = np.vstack([targets, (targets - targets.mean()) ** 2])
    of_donors, scale = features[:, donors], np.maximum(targets.std(axis=1, keepdims=True), 1e-12)
    model = Regression.ridge(of_donors, targets / scale, 0, np.append(0.0, np.ones(len(features) - 1)))
    theirs, ours = model(of_donors), model(features[:, rows])
    directions = np.linalg.eigh(np.atleast_2d(np.cov(theirs, bias=True)))[1][:, -_MOST_MATCHED:]
    n_nearest = min(_N_NEAREST, len(donors))
    jitter = 1e-6 * generator.normal(size=(len(donors) + len(rows), directions.shape[1]))  # which breaks ties
    points = np.vstack([theirs.T, ours.T]) @ directions + jitter
    nearest = KDTree(points[: len(donors)]).query(points[len(donors) :], list(range(1, n_nearest + 1)))[1]
    chosen = nearest[np.arange(len(rows)), generator.integers(n_nearest, size=len(rows))]
    cells = column.values[donors[chosen]]
    if column.is_label or column.is_constant:
        return cells
    shift, further = (ours - theirs[:, chosen]) * scale
    if theirs[1].var() > theirs[0].var():  # the square is the better predicted, so the residual is taken on its scale
        offset = targets[0, chosen] - targets[0].mean()
        shift = np.sign(offset) * np.sqrt(np.maximum(offset**2 + further, 0.0)) - offset
    return np.clip(cells + shift * column.unit, column.present.min(), column.present.max())
