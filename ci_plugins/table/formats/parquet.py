"""Parquet."""

import base64

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.sheet import Sheet
from ci_plugins.table.formats.source import Source, unreadable
from ci_plugins.table.frames import as_frame


def read_parquet(source: Source, dialect: Dialect) -> Sheet:
    try:
        file = pq.ParquetFile(pa.BufferReader(source.content))
        table, about = file.read(use_pandas_metadata=True), file.metadata
        stored_schema = (about.metadata or {}).get(b"ARROW:schema")
        fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored_schema))) if stored_schema else []
    except (pa.ArrowException, OSError) as error:
        raise unreadable(source.name, "Parquet", error) from None
    faults = {}
    for j, (name, cells) in enumerate(zip(table.column_names, table.columns)):
        try:  # bytes stand for text, and Python's dates end sooner than Arrow's
            cells = cells.cast(pa.string()) if cells.type in (pa.binary(), pa.large_binary()) else cells
            cells.to_pandas() if pa.types.is_temporal(cells.type) else cells.validate(full=True)
        except (pa.ArrowException, ValueError) as error:
            faults[name], cells = f"is not readable ({error}). Mend it, or pass --drop.", pa.nulls(len(cells))
        table = table.set_column(j, name, cells)
    frame = as_frame(table, source.name)
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)  # as a command spells them
    dialect = dialect.spelt_out(frame.columns)
    columns = {str(name): dialect.without_missing(str(name), cells) for name, cells in frame.items()}
    # The order of a Categorical of text is kept only in a dictionary page. That of others is taken as ascending.
    chunks = (about.row_group(i).column(j) for i in range(about.num_row_groups) for j in range(about.num_columns))
    plain, doubts = {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}, {}
    for field in (field for field in fields if pa.types.is_dictionary(field.type) and field.name in columns):
        if columns[field.name].dtype != "category":
            columns[field.name] = pd.Categorical(columns[field.name].convert_dtypes(), ordered=field.type.ordered)
        elif field.name in plain and field.type.ordered:
            doubts[field.name] = "is ordered, but was saved without its order. Give it in levels= or --levels."
            columns[field.name] = columns[field.name].astype("str")
    return Sheet(source.name, dialect, pd.DataFrame(columns, index=frame.index, copy=False), faults, doubts)
