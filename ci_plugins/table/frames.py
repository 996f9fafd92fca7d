"""What users pass as a table becomes a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, listing


def as_frame(data: Any, role: str = "The table") -> pd.DataFrame:
    """Check the shape and the names. An array's columns are named by their positions."""
    if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        data = pd.DataFrame(data, copy=False)
    if not isinstance(data, pd.DataFrame):
        shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
        raise DataError(
            f"{role} must be a pandas DataFrame or a two-dimensional array, not {type(data).__name__}{shape}."
        )
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise DataError(f"{role} repeats the column name {listing(repeated)}. Give each column its own name.")
    return data
