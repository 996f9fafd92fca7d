"""SequentialTest: a monitor for data that keep arriving."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from html import escape
from os import PathLike
from typing import Any

import numpy as np

from ci_plugins.errors import (
    DataError,
    LawError,
    OptionError,
    check_choice,
    check_share,
    checks_keywords,
    listing,
    suggestion,
)
from ci_plugins.independence.anytime import monitor_file
from ci_plugins.independence.anytime.batches import Coding, read_batch
from ci_plugins.independence.anytime.history import History
from ci_plugins.independence.anytime.process import EProcess, Recipe
from ci_plugins.independence.result import format_log
from ci_plugins.laws.known import JointGaussian, KnownLaw, Law, as_keys
from ci_plugins.laws.rows import RowLaw
from ci_plugins.learner.options.parse import parse_learner
from ci_plugins.report.evidence import plot_evidence
from ci_plugins.table import Key, Kind, as_frame
from ci_plugins.table.kinds import parse_kind
from ci_plugins.table.missing_codes import refuse_missing_codes

Path = str | PathLike[str]


class SequentialTest:
    """Test x ⟂ y | z on a stream. Look whenever you like, stop once `rejected`, or carry on.

    Under the null the chance that the e-value ever reaches 1 / alpha is at most alpha: exactly with
    a known `law` of x or y given z, and approximately without one. Rows must come in their order of
    arrival. The other keywords are those of EValueCI, with `types` as a dict.
    """

    @checks_keywords
    def __init__(
        self,
        x: Key,
        y: Key,
        z: Any = (),
        law: Law | None = None,
        alpha: float = 0.05,
        *,
        learner: Any = None,
        form: str = "outcome",
        n_resamples: int | None = None,
        unlabeled: Any = None,
        types: Mapping[Key, str] | None = None,
        missing: str = "informative",
        seed: int = 0,
    ) -> None:
        check_share("alpha", alpha)
        check_choice("missing", missing, ("informative", "ignorable"))
        self.x, self.y, self.z = x, y, as_keys(z)
        self.law, self.alpha, self.missing = law, float(alpha), missing
        self.recipe = Recipe(parse_learner(learner, seed, law is not None), form, n_resamples, seed)
        if law is None and form != "outcome":
            raise OptionError(f"form={form!r} needs a known law. Pass law=, or leave form out.")
        keys = [*self._ends(), *self.z]
        if len(set(keys)) < len(keys):
            raise OptionError(f"A column stands twice among {listing(keys)}. X, Y and the conditions must differ.")
        if not isinstance(types := types or {}, Mapping):
            raise OptionError(f"types must be a dict from column to type, not {types!r}.")
        for key in types.keys() - set(keys):
            raise OptionError(f"types names {key!r}, which the test does not use. {suggestion(key, keys)}")
        self._codings = [Coding(key, parse_kind(key, types[key]) if key in types else None) for key in keys]
        self._unlabeled = [self._read_unlabeled(unlabeled, end) for end in (0, 1)]
        self._rows = History([Kind.CONTINUOUS] * (len(keys) + 1))  # the last is X's log density under the law
        self._levels: Any = None
        self._process: EProcess | None = None
        self.stopped_at: int | None = None  # how many rows it took to reach the threshold
        self.n_skipped = 0

    @property
    def n(self) -> int:
        """The complete rows so far."""
        return self._rows.n_rows

    @property
    def log_e_path(self) -> np.ndarray:
        """log S after each row."""
        return self._process.log_path.copy() if self._process else np.zeros(0)

    @property
    def log_e_value(self) -> float:
        return float(self._process.log_path[-1]) if self._process else 0.0

    @property
    def e_value(self) -> float:
        return math.exp(self.log_e_value) if self.log_e_value < 709 else math.inf

    @property
    def pvalue(self) -> float:
        """1 over the highest e-value so far."""
        return math.exp(-self._process.log_peak) if self._process else 1.0

    @property
    def rejected(self) -> bool:
        return self.stopped_at is not None

    def update(self, rows: Any) -> SequentialTest:
        """Take a DataFrame of one row or many. A batch that is refused changes nothing."""
        codings, values = read_batch(rows, self._codings)
        incomplete = np.isnan(values).any(axis=0)
        if incomplete.any() and self.law is not None and self.missing != "ignorable":
            raise DataError(
                f"Column {codings[np.isnan(values).any(axis=1).argmax()].key!r} has a missing cell, and the known "
                "law need not hold among complete rows. If dropout does not depend on "
                f"{codings[0].key!r}, build the monitor with missing='ignorable'."
            )
        for coding, earlier, cells in zip(codings, self._rows.cells, values[:, ~incomplete]):
            if not (coding.declared or coding.is_label):
                refuse_missing_codes(coding.key, cells, earlier)
        self._extend(codings, values[:, ~incomplete])
        self.n_skipped += int(incomplete.sum())
        return self

    def plot(self, path: Path | None = None, *, ax: Any = None) -> Any:
        """Draw the evidence against its threshold, and return matplotlib's Axes."""
        return plot_evidence(self._question, self.log_e_path, self.alpha, self.stopped_at, path, ax)

    def save(self, path: Path) -> None:
        """Write the settings, the rows and the path, atomically. The file holds the rows' values."""
        learner = self.recipe.learner
        options = {"alpha": self.alpha, "missing": self.missing, "form": self.recipe.form, "seed": self.recipe.seed}
        header = {
            "query": [self.x, self.y, self.z],
            "options": options | {"n_resamples": self.recipe.n_resamples},
            "learner": learner.name,
            "has_law": self.law is not None,
            "codings": [asdict(coding) for coding in self._codings],
            "n_skipped": self.n_skipped,
        }
        unlabeled = {f"unlabeled_{end}": cells for end, cells in enumerate(self._unlabeled) if cells is not None}
        monitor_file.write(path, header, rows=self._rows.cells, log_e_path=self.log_e_path, **unlabeled)

    @classmethod
    @checks_keywords
    def load(cls, path: Path, law: Law | None = None, learner: Any = None) -> SequentialTest:
        """Carry on from a saved monitor. Code is never saved, so pass its `law` and any estimator again."""
        header, arrays = monitor_file.read(path)
        if header["has_law"] != (law is not None):
            raise LawError(f"{path} was saved with {'a known law: pass it as law=' if law is None else 'no law'}.")
        if not (header["learner"] or learner):
            raise OptionError(f"{path} was saved with a scikit-learn learner. Pass it again as learner=.")
        x, y, z = header["query"]
        monitor = cls(x, y, z, law, learner=header["learner"] or learner, **header["options"])
        codings = [
            Coding(**coding | {"declared": coding["declared"] and Kind(coding["declared"])})
            for coding in header["codings"]
        ]
        monitor._unlabeled = [arrays.get(f"unlabeled_{end}") for end in (0, 1)]
        monitor.n_skipped = header["n_skipped"]
        is_same = [coding.key for coding in codings] == [coding.key for coding in monitor._codings]
        if is_same:
            monitor._extend(codings, arrays["rows"][:-1])
        if not is_same or not np.allclose(monitor._rows.cells[-1], arrays["rows"][-1]):
            raise LawError(f"This is not the law that {path} was saved with: it gives the rows other probabilities.")
        if monitor._process:
            monitor._process.restore(arrays["log_e_path"])
            monitor.stopped_at = monitor._first_crossing(arrays["log_e_path"], 0)
        return monitor

    @property
    def _question(self) -> str:
        given = f" given {', '.join(map(str, self.z))}" if self.z else ""
        return f"{self.x} and {self.y}{given}"

    def _ends(self) -> tuple[Key, Key]:
        """The pair, with the end that has the known law first."""
        if self.law is None:
            return self.x, self.y
        if not isinstance(self.law, KnownLaw | JointGaussian):
            raise LawError(f"law must be a KnownLaw or a JointGaussian, not {self.law!r}.")
        for ends in ((self.x, self.y), (self.y, self.x)):
            if inputs := self.law.inputs(ends[0], self.z, lambda key: key):
                self._inputs = inputs
                return ends
        raise LawError(
            f"The law of {listing(self.law.columns)} is not that of {self.x!r} or {self.y!r} given {list(self.z)}. "
            "The conditions must hold all of its `given` columns, and nothing beyond those and its `baseline`."
        )

    def _read_unlabeled(self, unlabeled: Any, end: int) -> np.ndarray | None:
        if unlabeled is None or self.law is not None:
            return None
        frame, places = as_frame(unlabeled, "unlabeled"), [end, *range(2, len(self._codings))]
        if self._codings[end].key not in frame and self._codings[1 - end].key in frame:
            return None
        codings, values = read_batch(frame, [self._codings[j] for j in places], "unlabeled")
        for j, coding in zip(places, codings):
            self._codings[j] = coding
        return values[:, ~np.isnan(values).any(axis=0)]

    def _extend(self, codings: list[Coding], values: np.ndarray) -> None:
        if values.shape[1]:
            cells, law, log_density = values.copy(), None, np.zeros(values.shape[1])
            if self.law is not None:
                law, cells[0] = self._law_on(self.law, codings, values)
                log_density = law.log_density(cells[0])
            if self._process is None:
                bets = self.recipe.bets([coding.kind for coding in codings], law, self._unlabeled)
                self._process, self._levels = EProcess(bets, self.recipe.n_resamples), getattr(law, "levels", None)
            path = self._process.extend(cells, law)
            self.stopped_at = self.stopped_at or self._first_crossing(path, self.n)
            self._rows.append(np.vstack([values, log_density]))
        self._codings = codings

    def _law_on(self, known: Law, codings: list[Coding], values: np.ndarray) -> tuple[RowLaw, np.ndarray]:
        place = {coding.key: j for j, coding in enumerate(codings)}
        law, x = known.on_rows({key: codings[place[key]].cells(values[place[key]]) for key in self._inputs})
        if self._process and getattr(law, "levels", None) != self._levels:
            raise LawError(f"The law of {codings[0].key!r} must list the same levels in every batch: {self._levels}.")
        return law, x

    def _first_crossing(self, path: np.ndarray, rows_before: int) -> int | None:
        crossed = path >= -math.log(self.alpha)
        return rows_before + int(crossed.argmax()) + 1 if crossed.any() else None

    def __repr__(self) -> str:
        verdict = f"independence rejected at row {self.stopped_at:,}" if self.stopped_at else "no verdict yet"
        skipped = f" ({self.n_skipped:,} incomplete ones skipped)" if self.n_skipped else ""
        return (
            f"{self.x} against {self.y}, given {', '.join(map(str, self.z)) or 'nothing'}: {verdict}\n"
            f"{self.n:,} rows{skipped}, e-value {format_log(self.log_e_value)} against a threshold of "
            f"{1 / self.alpha:g}, p = {self.pvalue:.3g}\n"
            f"{'fitted law: the guarantee is approximate' if self.law is None else 'known law: the guarantee is exact'}"
        )

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
