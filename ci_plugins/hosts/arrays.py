"""Answer a query that comes as bare arrays, with no table behind it."""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, check_choice, refuse_keywords
from ci_plugins.independence.base import REGISTERED
from ci_plugins.table import Types

LOG_ZERO = -1e6  # what a query with no answer gets, for hosts that would read NaN as independence


class ArrayTest:
    """Build one of our tests for each query. `options` are its keywords."""

    def __init__(self, test: str, options: dict[str, Any]) -> None:
        check_choice("test", test, REGISTERED.keys() - {"shift_crt"})
        self.test_class = REGISTERED[test]
        by_column = {"types", "laws", "unlabeled"}  # bare arrays have no columns to refer to
        taken = [keyword for keyword in self.test_class.keywords() if keyword not in by_column]
        refuse_keywords(f"{test} on bare arrays", options.keys() - set(taken), taken)
        self.options = options
        self.warns = True

    def log_pvalue(self, x: Any, y: Any, z: Any = None, types: Types = None) -> float:
        """Arrays have one row for each observation. Several columns in x or y are joined by Bonferroni."""
        parts = {
            role: pd.DataFrame(np.asarray(cells))
            for role, cells in zip("xyz", (x, y, z))
            if cells is not None and np.size(cells)
        }
        if not {"x", "y"} <= parts.keys() or len({len(part) for part in parts.values()}) > 1:
            raise DataError(
                f"x, y and z need one number of rows, but have the shapes {[np.shape(a) for a in (x, y, z)]}."
            )
        names = {role: [f"{role}[{j}]" for j in part] for role, part in parts.items()}
        frame = pd.concat([part.set_axis(names[role], axis=1) for role, part in parts.items()], axis=1)
        test = self.test_class(frame, types=types, **self.options)
        test.warns = self.warns
        found = [test.result(*pair, names.get("z")).log_pvalue for pair in product(names["x"], names["y"])]
        self.warns = test.warns
        return LOG_ZERO if np.isnan(found).any() else min(min(found) + math.log(len(found)), 0.0)
