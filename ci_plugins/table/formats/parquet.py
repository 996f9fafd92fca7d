"""Parquet."""

import base64

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.sheet import Sheet
from ci_plugins.table.formats.source import Source
from ci_plugins.table.frames import as_frame


def read_parquet(source: Source, dialect: Dialect) -> Sheet:
    try:
        frame = as_frame(pq.read_table(source.binary()), source.name)
        stored_schema = (pq.read_metadata(source.binary()).metadata or {}).get(b"ARROW:schema")
        fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored_schema))) if stored_schema else []
    except (pa.ArrowException, OSError) as error:
        raise source.unreadable("Parquet", error) from None
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)  # as a command spells them
    dialect = dialect.spelt_out(frame.columns)
    columns = {str(name): dialect.without_missing(str(name), cells) for name, cells in frame.items()}
    # pyarrow gives back only Categoricals of text. Of the others the file keeps the values and whether they
    # were ordered, but not the list of categories, so they come in ascending order.
    for field in fields:
        if pa.types.is_dictionary(field.type) and field.name in columns and columns[field.name].dtype != "category":
            columns[field.name] = pd.Categorical(columns[field.name].convert_dtypes(), ordered=field.type.ordered)
    return Sheet(source.name, dialect, pd.DataFrame(columns, index=frame.index))
