"""ShiftCorrectedCRT: test independence in a population where the outcome was never measured."""

import math
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import OptionError, check_choice, check_whole
from ci_plugins.independence.base import IndependenceTest, register
from ci_plugins.independence.cache import Positions
from ci_plugins.independence.crt import ModelXCRT
from ci_plugins.independence.model_x import Known
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.independence.shift.cspcr import Rows, Score, Settings, cspcr
from ci_plugins.independence.shift.doubly_robust import doubly_robust
from ci_plugins.independence.shift.populations import Populations, Sample
from ci_plugins.independence.shift.weights import effective_size
from ci_plugins.models.ridge import indicators
from ci_plugins.models.row_laws import FiniteLaw, ScipyLaw
from ci_plugins.numerics.tails import chi2_log_tail
from ci_plugins.table import Key

_MOST_BEYOND = 0.5
_MOST_COMPONENTS = 400


@register
class ShiftCorrectedCRT(IndependenceTest):
    """Test X ⟂ Y | Z in the target population, with the columns that it lacks taken from the source.

    The shared columns may be distributed differently in the two. The law of the others given the
    shared ones must be the same. After Xu, Huang, Hong, Li and Liu (2024).

    target: a DataFrame matched by name, or an array as wide as the source, with NaN in what it lacks.
    weights: one number for each source row, a function of a DataFrame of the shared columns, or a
        scikit-learn classifier. By default they are estimated.
    procedure: "doubly_robust", "cspcr" or "cspcr_enhanced".
    laws: known laws in the target population.
    n_labels, ranks_per_label, score, surrogate: csPCR's L, K, score f(x, y, z) for each row, and the
        shared column that stands in for Y in the control variates.
    """

    method = "shift_crt"

    def __init__(
        self,
        source: Any,
        target: Any = None,
        *,
        weights: Any = None,
        procedure: str = "doubly_robust",
        laws: Any = None,
        n_labels: int = 3,
        ranks_per_label: int = 20,
        score: Score | None = None,
        surrogate: Key | None = None,
        **common: Any,
    ) -> None:
        super().__init__(source, **common)
        if target is None:
            raise OptionError("shift_crt needs target= (command line: --target): rows from the population in question.")
        check_choice("procedure", procedure, ("doubly_robust", "cspcr", "cspcr_enhanced"))
        check_whole("n_labels", n_labels, 2)
        check_whole("ranks_per_label", ranks_per_label, 1)
        if score is not None and (procedure == "doubly_robust" or not callable(score)):
            raise OptionError("score must be a function of the arrays (x, y, z), and needs a cspcr procedure.")
        self.procedure = procedure
        self.target = self.table.coded_alike(target, "The target")
        self.populations = Populations(self.table, self.target, weights, self.seed)
        self.settings = Settings(
            n_labels, ranks_per_label, score, None if surrogate is None else self.table.position(surrogate)
        )
        if surrogate is not None and (
            procedure != "cspcr_enhanced" or self.settings.surrogate not in self.populations.shared
        ):
            raise OptionError(
                f"The surrogate {surrogate!r} must be in the target, and needs procedure='cspcr_enhanced'."
            )
        self._in_target = ModelXCRT(self.target, laws=laws, seed=self.seed)
        self._in_target.warns = False
        if weights is not None:
            self.populations.weights  # noqa: B018  a function that returns bad weights fails now

    @property
    def weights(self) -> np.ndarray:
        """One for each source row, with mean 1, and NaN where a shared column is missing."""
        weights = np.full(self.table.n_rows, np.nan)
        weights[self.populations.source] = self.populations.weights.values
        return weights

    @property
    def effective_n(self) -> float:
        return effective_size(self.populations.weights.values)

    def balance(self) -> pd.DataFrame:
        """The shared columns' means, and their standardised gaps to the target before and after weighting."""
        return self.populations.balance()

    def plot_balance(self, path: str | PathLike[str] | None = None, *, ax: Any = None) -> Any:
        return import_module("ci_plugins.report.balance").plot_balance(self.balance(), self.effective_n, path, ax)

    def rough_dependence(self, queries: np.ndarray) -> None:
        """None: what the source's correlations suggest need not hold in the target."""

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        """The target is thinned like the source, or edges among shared columns would always look stable."""
        given, order = self.populations.given_weights, np.random.default_rng(rows[:64]).permutation(self.target.n_rows)
        kept = np.sort(order[: math.ceil(len(order) * len(rows) / self.table.n_rows)])
        for own, other in zip(self.table.columns, self.target.columns):
            if own.is_label:  # a rare level may have no source row left to stand for it
                kept = kept[np.isin(other.codes[kept], np.append(own.codes[rows], -1))]
        weights = given[rows] if isinstance(given, np.ndarray) else given
        return self.settings._asdict() | {
            "target": self.target.take(kept),
            "weights": weights,
            "procedure": self.procedure,
            "laws": self._in_target.known.laws,
        }

    @cached_property
    def _digest(self) -> bytes:
        """Shared columns count even outside a query, in the weights and in the prediction of Y."""
        populations, surrogate = self.populations, self.settings.surrogate
        place = None if surrogate is None else populations.shared.index(surrogate)
        digest = sha256(repr((self.procedure, self.settings[:2], place)).encode())
        for j in populations.shared:
            digest.update(self.table.columns[j].fingerprint + self.target.columns[j].fingerprint)
        if populations.given_weights is not None:
            digest.update(np.append(*populations.weights).tobytes())
        return digest.digest()

    def _settings(self, positions: Positions) -> bytes | None:
        known = self._in_target.known.find(positions, self._unseen_end(positions))
        law = b"fitted" if known is None else known.law.fingerprint
        if law is None or self.settings.score:
            return None
        if known and self._unseen_end(positions) is not None:  # the law is then read on the source's rows too
            law += getattr(self._known_on(known, self.populations.source).law, "fingerprint", b"")
        places = [self.populations.shared.index(j) if j in self.populations.shared else None for j in positions]
        return self._digest + law + repr((places, known and positions.index(known.x))).encode()

    def _unseen_end(self, positions: Positions) -> int | None:
        return next((j for j in positions[1::-1] if j not in self.populations.shared), None)

    def _evaluate(self, query: Query) -> CIResult:
        if set(query.positions) <= set(self.populations.shared):
            result = self._in_target.result(query.x, query.y, query.z)
            return replace(result, calibration=f"on the target's own rows: {result.calibration}")
        return super()._evaluate(query)

    def _answer(self, query: Query) -> CIResult:
        y = query.y if (unseen := self._unseen_end(query.positions)) is None else unseen
        sample = Sample(self.populations, query.x + query.y - y, y, query.z, query.gaps)
        n_used = len(sample.source)
        if self.populations.weights.beyond > _MOST_BEYOND:
            return CIResult.unanswered("poor_overlap", n_used)
        if query.geometry.rank_x * query.geometry.rank_y > _MOST_COMPONENTS:
            return CIResult.unanswered("too_many_levels", n_used)
        n_features = sum(len(self.table.columns[j].levels[1:]) or 1 for j in self.populations.shared)
        standing = len(sample.target) if sample.anchored else sample.weights.any() and effective_size(sample.weights)
        if not sample.weights.any() or n_used < n_features + 4 or standing < query.geometry.rank_z + 3:
            return CIResult.unanswered("too_few_rows", n_used)

        known = self._in_target.known.find(query.positions, y) if sample.anchored else None
        laws = known and (self._known_on(known, sample.target), self._known_on(known, sample.source))
        procedure = "cspcr" if self.procedure == "cspcr_enhanced" and not sample.anchored else self.procedure
        if procedure == "doubly_robust":
            statistic, dof = doubly_robust(
                sample, laws and (_residuals(laws[0], laws[0]), _residuals(laws[1], laws[0]))
            )
            log_pvalue = chi2_log_tail(statistic, max(dof, 1))
        else:
            arguments = self.settings, procedure == "cspcr_enhanced", query.generator()
            (statistic, log_pvalue), dof = cspcr(sample, laws, *arguments), 0
        law = "known law" if known else "fitted law" if sample.anchored else "fitted law, on the weighted source"
        weights = "estimated" if self.populations.given_weights is None else "given"
        words = f"{procedure.replace('_', ' ')}, asymptotic; {law}; {weights} weights"
        return CIResult.of(statistic, log_pvalue, dof, n_used, words, effective_n=effective_size(sample.weights))

    def _known_on(self, known: Known, rows: np.ndarray) -> Rows:
        cells = {key: self.populations.both[key].take(rows).cells() for key in known.inputs}
        return Rows(rows, *known.origin.on_rows(cells, strict=False))


def _residuals(at: Rows, target: Rows) -> np.ndarray:
    """X less its known mean, in a unit that is the same for all rows."""
    if isinstance(at.law, FiniteLaw):
        return (indicators(at.values, len(at.law.levels)) - at.law.probabilities)[1:]
    assert isinstance(at.law, ScipyLaw)
    return (at.values - at.law.centre)[None] / (np.ptp(target.values) or 1.0)
