"""Test independence in a population where the outcome was never measured."""

import math
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import OptionError, check_choice, check_whole
from ci_plugins.independence.base import IndependenceTest
from ci_plugins.independence.crt.crt import ModelXCRT
from ci_plugins.independence.model_x import Known
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.independence.shift.cspcr import LawOnRows, Ranking, Score, cspcr
from ci_plugins.independence.shift.doubly_robust import doubly_robust
from ci_plugins.independence.shift.populations import Populations, ShiftQuery
from ci_plugins.laws.rows import FiniteLaw, ScipyLaw
from ci_plugins.numerics.groups import effective_size
from ci_plugins.regression.features import indicators
from ci_plugins.table import Key, Positions, Sample
from ci_plugins.table.alignment import aligned

_MOST_BEYOND = 0.5
_MOST_COMPONENTS = 400


class ShiftTest(IndependenceTest):
    """Users get it as `ShiftCorrectedCRT`, whose docstring lists the options."""

    method = "shift_crt"
    arithmetic_version = 5
    speaks_of_its_table = False
    takes_sampling = True
    _options_in_settings = ("target", "weights", "laws", "surrogate")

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
        for table in (self.table, self.target) if procedure != "doubly_robust" else ():
            table.sampling.refuse("csPCR", "its ranks are those of independent rows. Use the default procedure.")
        for table in (self.table, self.target) if laws else ():
            table.sampling.refuse("A known law", "it speaks of rows that were drawn one by one. Leave it out.")
        if isinstance(source, pd.DataFrame):
            weights = aligned(weights, source.index, "weights")
        self.populations = Populations(self.table, self.target, weights, self.seed)
        self.ranking = Ranking(
            n_labels, ranks_per_label, score, None if surrogate is None else self.table.position(surrogate)
        )
        if surrogate is not None and (
            procedure != "cspcr_enhanced" or self.ranking.surrogate not in self.populations.shared
        ):
            raise OptionError(
                f"The surrogate {surrogate!r} must be in the target, and needs procedure='cspcr_enhanced'."
            )
        self._in_target = ModelXCRT(self.target, laws=laws, seed=self.seed)
        self._in_target.warns = False
        if weights is not None:
            self.populations.weights  # noqa: B018  a function that returns bad weights fails now

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        """The target is thinned like the source, or edges among shared columns would always look stable."""
        given, order = self.populations.given_weights, np.random.default_rng(rows[:64]).permutation(self.target.n_rows)
        kept = np.sort(order[: math.ceil(len(order) * len(rows) / self.table.n_rows)])
        for own, other in zip(self.table.columns, self.target.columns):
            if own.is_label:  # a rare level may have no source row left to stand for it
                kept = kept[np.isin(other.codes[kept], np.append(own.codes[rows], -1))]
        weights = given[rows] if isinstance(given, np.ndarray) else given
        changed = {
            "target": self.target.take(kept),
            "weights": weights,
            "laws": self._in_target.known.laws,
        }
        return {name: value for name, value in changed.items() if name in self._built_with.given}

    @cached_property
    def _digest(self) -> bytes:
        """Shared columns count even outside a query, in the weights and in the prediction of Y."""
        populations, surrogate = self.populations, self.ranking.surrogate
        place = None if surrogate is None else populations.shared.index(surrogate)
        digest = sha256(repr((place, surrogate is None or self.table.columns[surrogate].ordered_levels)).encode())
        for table in (self.table, self.target):
            digest.update(Sample(table).fingerprint(populations.shared))
        if populations.given_weights is not None:
            digest.update(np.append(*populations.weights).tobytes())
        return digest.digest()

    def _settings(self, positions: Positions) -> bytes | None:
        known = self._in_target.known.find(positions, self._unseen_end(positions))
        law = b"fitted" if known is None else known.law.fingerprint
        if law is None:
            return None
        if known and self._unseen_end(positions) is not None:  # the law is then read on the source's rows too
            law += getattr(self._known_on(known, self.populations.source).law, "fingerprint", b"")
        places = [self.populations.shared.index(j) if j in self.populations.shared else None for j in positions]
        return self._digest + law + repr((places, known and positions.index(known.x))).encode()

    def _unseen_end(self, positions: Positions) -> int | None:
        return next((j for j in positions[1::-1] if j not in self.populations.shared), None)

    def _answer_without_fit(self, query: Query) -> CIResult | None:
        if set(query.positions) <= set(self.populations.shared):
            result = self._in_target.runner.result(list(query.positions))
            return replace(result, calibration=f"on the target's own rows: {result.calibration}")
        return super()._answer_without_fit(query)

    def _answer(self, query: Query) -> CIResult:
        y = query.y if (unseen := self._unseen_end(query.positions)) is None else unseen
        shifted = ShiftQuery(self.populations, query.other(y), y, query.z, query.sample)
        n_used = len(shifted.source)
        if self.populations.weights.beyond > _MOST_BEYOND:
            return CIResult.unanswered("poor_overlap", n_used)
        if query.geometry.x.rank * query.geometry.y.rank > _MOST_COMPONENTS:
            return CIResult.unanswered("too_many_levels", n_used)
        n_features = sum(len(self.table.columns[j].levels[1:]) or 1 for j in self.populations.shared)
        if not shifted.weights.any() or n_used < n_features + 4 or shifted.n_standing < query.geometry.rank_z + 3:
            return CIResult.unanswered("too_few_rows", n_used)

        known = self._in_target.known.find(query.positions, y) if shifted.anchored else None
        laws = known and (self._known_on(known, shifted.target), self._known_on(known, shifted.source))
        procedure = "cspcr" if self.procedure == "cspcr_enhanced" and not shifted.anchored else self.procedure
        if procedure == "doubly_robust":
            statistic, dof, log_pvalue = doubly_robust(
                shifted, laws and (_residuals(laws[0], laws[0]), _residuals(laws[1], laws[0]))
            )
            if math.isnan(log_pvalue) and self.populations.both.sampling.tags is not None:
                return CIResult.unanswered("too_few_clusters", n_used)
        else:
            arguments = self.ranking, procedure == "cspcr_enhanced", query.generator()
            (statistic, log_pvalue), dof = cspcr(shifted, laws, *arguments), 0
        law = "known law" if known else "fitted law" if shifted.anchored else "fitted law, on the weighted source"
        weights = "estimated" if self.populations.given_weights is None else "given"
        words = f"{procedure.replace('_', ' ')}, asymptotic; {law}; {weights} weights"
        return CIResult.of(statistic, log_pvalue, dof, n_used, words, effective_n=effective_size(shifted.weights))

    def _known_on(self, known: Known, rows: np.ndarray) -> LawOnRows:
        cells = {key: self.populations.both[key].take(rows).cells() for key in known.inputs}
        return LawOnRows(rows, *known.origin.on_rows(cells, strict=False))


def _residuals(at: LawOnRows, target: LawOnRows) -> np.ndarray:
    """X less its known mean, in a unit that is the same for all rows."""
    if isinstance(at.law, FiniteLaw):
        return (indicators(at.values, len(at.law.levels)) - at.law.probabilities)[1:]
    assert isinstance(at.law, ScipyLaw)
    return (at.values - at.law.centre)[None] / (np.ptp(target.values) or 1.0)
