"""How far apart two groups of rows are in each column, before and after weighting."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ci_plugins.regression.features import indicators
from ci_plugins.table import Column


def balance(columns: Iterable[Column], before: np.ndarray, after: np.ndarray) -> pd.DataFrame:
    """`before` and `after` each hold two rows of weights. A gap is the first mean less the second, standardised."""
    weights, rows = np.vstack([before, after]), []
    weights = weights / weights.sum(axis=1, keepdims=True)
    for column in columns:
        values = indicators(column.codes, len(column.levels)) if column.is_label else column.values[None]
        for level, cells in zip(column.levels or [""], np.nan_to_num(values)):
            unit = np.abs(cells).max() or 1.0
            means = weights @ (cells / unit)
            spread = np.sqrt(np.sum(weights[:2] * (cells / unit - means[:2, None]) ** 2) / 2)
            gaps = (means[::2] - means[1::2]) / (spread if spread > 1e-15 else 1.0)
            rows.append((column.name, level, *(means * unit), *gaps))
    names = ["column", "level", "first", "second", "first_weighted", "second_weighted", "gap_before", "gap_after"]
    return pd.DataFrame(rows, columns=names)
