"""What users pass as a table becomes a DataFrame."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ci_plugins.errors import DataError, listing


def as_frame(data: Any, role: str = "The table") -> pd.DataFrame:
    """Check the shape and the names. An array's columns are named by their positions."""
    if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        data = pd.DataFrame(data, copy=False)
    elif hasattr(type(data), "to_pandas") and hasattr(type(data), "columns"):  # polars and Arrow
        data = _from_arrow(data, role)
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


def without_null_levels(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow may keep a missing cell as a null in the dictionary, where pandas takes none."""
    chunks = []
    for chunk in cells.chunks:
        if chunk.dictionary.null_count:
            levels = chunk.dictionary.drop_null()
            codes = pc.index_in(chunk.dictionary_decode(), levels).cast(cells.type.index_type)
            chunk = pa.DictionaryArray.from_arrays(codes, levels, ordered=cells.type.ordered)
        chunks.append(chunk)
    return pa.chunked_array(chunks, cells.type)


def _is_convertible(cells: Any) -> bool:
    try:
        cells.to_pandas()
    except pa.ArrowException, ValueError:
        return False
    return True


def _from_arrow(data: Any, role: str) -> Any:
    """A dictionary without an order lists its labels as they first appear, so the rows' order would decide signs."""
    if isinstance(data, pa.Table):
        for j, field in enumerate(data.schema):
            if pa.types.is_dictionary(field.type):
                data = data.set_column(j, field, without_null_levels(data[j]))
    names = getattr(data, "column_names", data.columns)
    try:
        frame = data.to_pandas()
    except (pa.ArrowException, ValueError) as error:
        faulty = (name for name in names if not _is_convertible(data[name]))
        raise DataError(
            f"{role} has cells that pandas cannot hold in {listing(faulty)} ({error}). Cast it to Float64 or String, "
            "or drop it."
        ) from None
    for j, (name, cells) in enumerate(frame.items()):  # beside a gap, long whole numbers would round to one float
        is_long = cells.dtype.kind in "iuf" and np.abs(cells.to_numpy(float, na_value=0.0)).max(initial=0) >= 2**53
        if is_long and names.count(str(name)) == 1:
            stored = pa.chunked_array(data[str(name)])
            if pa.types.is_integer(stored.type):
                exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
                frame.isetitem(j, stored.to_pandas(types_mapper=exact.get).array)
    if getattr(getattr(data, "schema", None), "pandas_metadata", None) is None:
        for j, dtype in enumerate(frame.dtypes):
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                frame.isetitem(j, frame.iloc[:, j].cat.reorder_categories(dtype.categories.sort_values()))
    return frame
