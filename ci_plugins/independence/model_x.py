"""What the model-X tests share: which law of X given Z is true for a query."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.errors import LawError, check_choice, check_whole
from ci_plugins.independence.base import IndependenceTest
from ci_plugins.independence.query import Query
from ci_plugins.laws.known import JointGaussian, KnownLaw, Law
from ci_plugins.laws.rows import RowLaw
from ci_plugins.learner.options.parse import parse_learner
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Key, Positions, Sample, Table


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
            for key in getattr(law, "baseline", ()):
                table.position(key)
            for key in law.columns:
                inputs = (key, *getattr(law, "given", ()))
                if (sample := Sample(table, table.positions(inputs))).n:
                    self._on_rows(law, inputs, sample)

    def find(self, positions: Positions, unseen: int | None = None) -> Known | None:
        """The first law that is true of either end given Z.

        A known law need not hold among the complete rows, because dropout may depend on X. The
        column `unseen` is one that this table never had, and that costs it no rows.
        """
        if not self.laws or ((sample := Sample(self.table, set(positions) - {unseen})).gaps and not self.ignorable):
            return None
        for law in self.laws:
            order = self.table.positions(law.columns)
            for x in sorted(set(order) & set(positions[:2]) - {unseen}, key=order.index):
                if inputs := law.inputs(x, positions[2:], self.table.position):
                    y = positions[1] if x == positions[0] else positions[0]
                    return Known(x, y, *self._on_rows(law, inputs, sample), law, inputs)
        return None

    def _on_rows(self, law: Law, inputs: tuple[Key, ...], sample: Sample) -> tuple[RowLaw, np.ndarray]:
        def compute() -> tuple[RowLaw, np.ndarray]:
            return law.on_rows({key: sample.column(self.table.position(key)).cells() for key in inputs})

        return self._store.get((self.laws.index(law), inputs, sample.gaps), compute)


class ModelXTest(IndependenceTest):
    """A test that rests on the law of X given Z: a known one where that is true, and else a fitted one."""

    _options_in_settings = ("laws", "unlabeled")

    def __init__(
        self, data: Any, laws: Any, unlabeled: Any, learner: Any, n_resamples: int | None, missing: str, **common: Any
    ) -> None:
        super().__init__(data, **common)
        if n_resamples is not None:
            check_whole("n_resamples", n_resamples, 1)
        self.n_resamples = n_resamples
        self.learner, self.learner_with_a_law = (parse_learner(learner, self.seed, known) for known in (False, True))
        self.known = KnownLaws(self.table, laws, missing)
        self.unlabeled: Any = None if unlabeled is None else self.table.coded_alike(unlabeled, "unlabeled")

    def unlabeled_rows(self, j: int, query: Query) -> np.ndarray:
        """The unlabeled rows that help to fit column j on a query's Z.

        There are none if the query loses rows, since the law among the rest may differ from theirs.
        """
        if self.unlabeled is None or (query.sample.gaps and not self.known.ignorable):
            return np.zeros(0, np.intp)
        return Sample(self.unlabeled, (j, *query.z)).row_numbers

    def _settings(self, positions: Positions) -> bytes | None:
        known = self.known.find(positions)
        law = b"fitted" if known is None else known.law.fingerprint
        if law is None:
            return None
        unlabeled = b"" if self.unlabeled is None else Sample(self.unlabeled).fingerprint(positions)
        return f"{known and positions.index(known.x)}".encode() + law + unlabeled

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        """What was given may have been an iterator, or have changed since."""
        as_read = {"laws": self.known.laws, "unlabeled": self.unlabeled, "learner": self.learner}
        if self.learner.name:
            del as_read["learner"]
        return {name: value for name, value in as_read.items() if name in self._built_with.given}
