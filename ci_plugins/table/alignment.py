"""Values that the user gives for a table's rows."""

from typing import Any

import pandas as pd

from ci_plugins.errors import DataError


def aligned(values: Any, index: pd.Index, role: str) -> Any:
    """A Series in the order of the rows that `index` names. Other values, and a plain 0 to n - 1, go by position."""
    if not isinstance(values, pd.Series) or values.index.equals(index):
        return values
    if values.index.is_unique and index.isin(values.index).all():
        return values.loc[index]
    if len(values) != len(index) or values.index.equals(pd.RangeIndex(len(index))):
        return values
    raise DataError(
        f"{role}: the index is not that of the rows, so it is unclear which value belongs to which row. "
        "Use the same index, or pass .to_numpy() if the order is the same."
    )
