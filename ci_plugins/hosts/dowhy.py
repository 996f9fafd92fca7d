"""Our tests in DoWhy's graph falsification."""

import math
import warnings
from collections.abc import Hashable, Mapping
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import CIPluginsWarning, DataError, OptionError, listing, suggestion
from ci_plugins.hosts.arrays import ArrayQuery, ArrayTest
from ci_plugins.search.plan import DEFAULT_TEST

_MOST_CODES = 100  # as for text: a column with more values is not taken for labels
_LEAST_ROWS_PER_CODE = 10  # the usual rule for a coefficient; with fewer, a label's model is not to be trusted


class DoWhyTest:
    """Pass one as both `independence_test` and `conditional_independence_test`.

    DoWhy gives no names, and it strips the conditions of their types. Give `data`, the DataFrame that
    DoWhy gets, and each column is recognised by its cells. `types` may then declare columns by name.

    Without `data`, a condition of whole numbers is read as labels where the rows allow. If it is a
    number after all, that costs a little power, whereas labels read as a number leave confounding.

    A query with no answer gets p = 0, since DoWhy would read NaN as independence.
    """

    def __init__(
        self,
        test: str = DEFAULT_TEST,
        *,
        data: pd.DataFrame | None = None,
        types: Mapping[Any, str] | None = None,
        **options: Any,
    ) -> None:
        self.test = ArrayTest(test, options)
        self.types = _checked_types(data, types)
        self._by_cells: dict[bytes, list[pd.Series]] = {}
        if data is not None:
            for _, column in data.reset_index(drop=True).items():
                self._by_cells.setdefault(_fingerprint(column), []).append(column)
        self._warns_of_codes = True

    def __call__(self, x: Any, y: Any, z: Any = None) -> float:
        query, unrecognised = self._query(x, y, z)
        labels = dict.fromkeys(self._labels_among(query, unrecognised), "categorical")
        log_pvalue = self.test.log_pvalue(query._replace(types={**query.types, **labels}))
        return 0.0 if math.isnan(log_pvalue) else math.exp(log_pvalue)

    def _query(self, x: Any, y: Any, z: Any) -> tuple[ArrayQuery, set[str]]:
        """The query with what is known of its columns' types, and the columns of which nothing is."""
        parts = {"x": _columns(x), "y": _columns(y), "z": _columns(z)}
        columns = {f"{role}[{j}]": column for role, part in parts.items() for j, column in enumerate(part)}
        if not parts["x"] or not parts["y"] or len({len(column) for column in columns.values()}) > 1:
            raise DataError(
                f"x, y and z need one number of rows, but have the shapes {[np.shape(a) for a in (x, y, z)]}."
            )
        types, unrecognised = {}, set()
        for name, column in columns.items():
            original = self._original(column)
            if original is None:
                unrecognised.add(name)
                continue
            columns[name] = original
            if original.name in self.types:
                types[name] = self.types[original.name]
        xs, ys, zs = ([name for name in columns if name.startswith(role)] for role in parts)
        return ArrayQuery(pd.DataFrame(columns), xs, ys, zs, types), unrecognised

    def _original(self, column: pd.Series) -> pd.Series | None:
        """The column of `data` that has these cells."""
        twins = self._by_cells.get(_fingerprint(column), []) if self._by_cells else []
        readings = {(_is_categorical(twin), self.types.get(twin.name)) for twin in twins}
        if len(readings) > 1:
            raise DataError(
                f"Columns {listing(twin.name for twin in twins)} have the same cells but different types, and "
                "DoWhy does not say which one it means. Leave one of them out of data."
            )
        return twins[0] if twins else None

    def _labels_among(self, query: ArrayQuery, unrecognised: set[str]) -> list[str]:
        """The conditions to read as labels, though they would be inferred to be numbers."""
        codes = [name for name in query.z if name in unrecognised and _may_be_codes(query.frame[name])]
        inferred = self.test.build(query).types if codes else {}
        numbers = [name for name in codes if inferred[name] == "continuous"]
        if sum(query.frame[name].nunique() for name in numbers) * _LEAST_ROWS_PER_CODE <= len(query.frame):
            return numbers
        if self._warns_of_codes:
            self._warns_of_codes = False
            warnings.warn(
                f"A condition with {query.frame[numbers[0]].nunique()} different whole numbers is read as a number, "
                "since DoWhy passes no types and the rows are few. If it may be a label, build DoWhyTest(data=frame) "
                "with the very DataFrame that DoWhy gets.",
                CIPluginsWarning,
                stacklevel=3,
            )
        return []


def _checked_types(data: Any, types: Any) -> dict[Hashable, str]:
    if data is not None and not isinstance(data, pd.DataFrame):
        raise OptionError(f"data must be the pandas DataFrame that DoWhy gets, not {type(data).__name__}.")
    if types is None:
        return {}
    if data is None or not isinstance(types, Mapping):
        raise OptionError(
            "DoWhy passes no column names, so types needs data= and a dict, as in "
            "DoWhyTest(data=frame, types={'site': 'categorical'})."
        )
    for name in types:
        if name not in data.columns:
            raise OptionError(f"types names {name!r}, which is no column of data. {suggestion(name, data.columns)}")
    return dict(types)


def _columns(cells: Any) -> list[pd.Series]:
    """The columns of one argument. A Categorical stays one, with its order."""
    if cells is None or not np.size(cells):
        return []
    if not isinstance(cells, pd.DataFrame | pd.Series | pd.api.extensions.ExtensionArray):
        cells = np.asarray(cells)
    return [column for _, column in pd.DataFrame(cells).reset_index(drop=True).items()]


def _is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _as_floats(column: pd.Series) -> np.ndarray | None:
    try:
        return column.astype(object).where(column.notna(), np.nan).to_numpy(float)
    except TypeError, ValueError:
        return None


def _fingerprint(column: pd.Series) -> bytes:
    """A hash of the cells that survives `frame[names].values`, which may turn integers into floats or objects."""
    floats = _as_floats(column)
    if floats is None:
        return sha256(repr([None if pd.isna(cell) is True else str(cell) for cell in column]).encode()).digest()
    return sha256(floats.tobytes()).digest()


def _may_be_codes(column: pd.Series) -> bool:
    if _is_categorical(column) or not 2 < column.nunique() <= _MOST_CODES:
        return False
    floats = _as_floats(column.dropna())
    return floats is not None and bool((floats == np.round(floats)).all())
