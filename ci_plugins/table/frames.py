"""What users pass as a table becomes a DataFrame."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, listing


def as_frame(data: Any, role: str = "The table") -> pd.DataFrame:
    """Check the shape and the names. An array's columns are named by their positions."""
    if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        data = pd.DataFrame(data, copy=False)
    elif hasattr(type(data), "to_pandas") and hasattr(type(data), "columns"):  # polars and Arrow
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame):
        shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
        advice = " Read a file with read_table." if isinstance(data, str | PathLike) else ""
        if hasattr(data, "collect"):
            advice = " Call its collect() first."
        raise DataError(
            f"{role} must be a pandas or polars DataFrame, an Arrow table or a two-dimensional array, "
            f"not {type(data).__name__}{shape}.{advice}"
        )
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise DataError(f"{role} repeats the column name {listing(repeated)}. Give each column its own name.")
    return data
