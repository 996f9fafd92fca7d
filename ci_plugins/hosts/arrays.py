"""Answer a query that comes as bare arrays, with no table behind it."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ci_plugins.errors import check_choice, refuse_keywords
from ci_plugins.independence.base import REGISTERED, IndependenceTest


class ArrayQuery(NamedTuple):
    """Are the columns `x` of the frame independent of `y` given `z`? `types` may declare some of them."""

    frame: pd.DataFrame
    x: list[str]
    y: list[str]
    z: list[str]
    types: Mapping[str, str]


class ArrayTest:
    """Build one of our tests for each query. `options` are its keywords."""

    def __init__(self, test: str, options: dict[str, Any]) -> None:
        check_choice("test", test, REGISTERED.keys() - {"shift_crt"})
        self.test_class = REGISTERED[test]
        by_column = {"types", "laws", "unlabeled"}  # bare arrays have no columns to refer to
        taken = [keyword for keyword in self.test_class.keywords() if keyword not in by_column]
        taken = [keyword for keyword in taken if keyword not in ("cluster", "sample_weight")]  # they name columns
        refuse_keywords(f"{test} on bare arrays", options.keys() - set(taken), taken)
        self.options = options
        self.warns = True

    def build(self, query: ArrayQuery) -> IndependenceTest:
        return self.test_class(query.frame, types=query.types, **self.options)

    def log_pvalue(self, query: ArrayQuery, *, quietly: bool = False) -> float:
        """NaN where there is no answer. Several columns in x or y are joined by Bonferroni."""
        test = self.build(query)
        test.warns = self.warns and not quietly
        found = [test.result(x, y, query.z).log_pvalue for x, y in product(query.x, query.y)]
        if not quietly:
            self.warns = test.warns
        return math.nan if np.isnan(found).any() else min(min(found) + math.log(len(found)), 0.0)
