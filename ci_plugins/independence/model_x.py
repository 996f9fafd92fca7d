"""What the model-X tests share: which law of X given Z is true for a query."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.errors import LawError, check_choice, check_whole
from ci_plugins.independence.base import IndependenceTest
from ci_plugins.independence.cache import Positions
from ci_plugins.models.laws import JointGaussian, KnownLaw, Law
from ci_plugins.models.learners import describe, parse_learner
from ci_plugins.models.row_laws import RowLaw
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Key, Table


class Known(NamedTuple):
    """The end of a pair that has a known law, with that law and its values on the query's rows."""

    x: int
    y: int
    law: RowLaw
    values: np.ndarray
    origin: Law
    inputs: tuple[Key, ...]


class KnownLaws:
    """The user's laws, bound to a table and checked against it."""

    def __init__(self, table: Table, laws: Any, missing: str) -> None:
        check_choice("missing", missing, ("informative", "ignorable"))
        self.table = table
        self.ignorable = missing == "ignorable"
        self.laws: list[Law] = [] if laws is None else list(laws) if isinstance(laws, Iterable) else [laws]
        self._store: FitStore = FitStore(128 << 20)
        for law in self.laws:  # a law that contradicts the table fails now, and not in mid-search
            if not isinstance(law, KnownLaw | JointGaussian):
                raise LawError(f"laws must be a list of KnownLaw or JointGaussian, but holds {law!r}.")
            table.positions(getattr(law, "baseline", ()))
            for key in law.columns:
                inputs = (key, *getattr(law, "given", ()))
                gaps = self.table.gaps(table.positions(inputs))
                if (rows := table.complete_rows(gaps)) is None or len(rows):
                    self._on_rows(law, inputs, gaps)

    def find(self, positions: Positions, unseen: int | None = None) -> Known | None:
        """The first law that is true of either end given Z.

        A known law need not hold among the complete rows, because dropout may depend on X. The
        column `unseen` is one that this table never had, and that costs it no rows.
        """
        if not self.laws or ((gaps := self.table.gaps(set(positions) - {unseen})) and not self.ignorable):
            return None
        for law in self.laws:
            order = self.table.positions(law.columns)
            for x in sorted(set(order) & set(positions[:2]) - {unseen}, key=order.index):
                if inputs := law.inputs(x, positions[2:], self.table.position):
                    return Known(x, positions[0] + positions[1] - x, *self._on_rows(law, inputs, gaps), law, inputs)
        return None

    def _on_rows(self, law: Law, inputs: tuple[Key, ...], gaps: Positions) -> tuple[RowLaw, np.ndarray]:
        def compute() -> tuple[RowLaw, np.ndarray]:
            rows = self.table.complete_rows(gaps)
            return law.on_rows({key: self.table[key].take(rows).cells() for key in inputs})

        return self._store.get((self.laws.index(law), inputs, gaps), compute)


class ModelXTest(IndependenceTest):
    """A test that rests on the law of X given Z: a known one where that is true, and else a fitted one."""

    def __init__(
        self, data: Any, laws: Any, unlabeled: Any, learner: Any, n_resamples: int | None, missing: str, **common: Any
    ) -> None:
        super().__init__(data, **common)
        if n_resamples is not None:
            check_whole("n_resamples", n_resamples, 1)
        self.n_resamples = n_resamples
        self.learner = parse_learner(learner, self.seed)
        self.known = KnownLaws(self.table, laws, missing)
        self.unlabeled: Any = None if unlabeled is None else self.table.coded_alike(unlabeled, "unlabeled")
        self._learner_text = describe(self.learner)

    def unlabeled_rows(self, j: int, positions: Positions) -> np.ndarray:
        """The unlabeled rows that help to fit column j on a query's Z.

        There are none if the query loses rows, since the law among the rest may differ from theirs.
        """
        loses_rows = self.table.complete_rows(positions) is not None and not self.known.ignorable
        if self.unlabeled is None or loses_rows:
            return np.zeros(0, np.intp)
        rows = self.unlabeled.complete_rows((j, *positions[2:]))
        return np.arange(self.unlabeled.n_rows) if rows is None else rows

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        return super().rough_dependence(queries) if self.learner == "linear" else None

    def _settings(self, positions: Positions) -> bytes | None:
        known = self.known.find(positions)
        law = b"fitted" if known is None else known.law.fingerprint
        if law is None or self._learner_text is None:
            return None
        words = f"{self._learner_text} {self.n_resamples} {self.known.ignorable} {known and positions.index(known.x)}"
        extra = [] if self.unlabeled is None else [self.unlabeled.columns[j].fingerprint for j in positions]
        return b"".join([words.encode(), law, *extra])

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        missing = "ignorable" if self.known.ignorable else "informative"
        shared = {"laws": self.known.laws, "unlabeled": self.unlabeled, "learner": self.learner}
        return shared | {"n_resamples": self.n_resamples, "missing": missing}
