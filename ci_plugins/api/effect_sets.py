"""The entry points for effects, and their result."""

from dataclasses import dataclass
from html import escape
from itertools import permutations
from typing import Any

import pandas as pd

from ci_plugins.effects.adjusted.adjustment import Adjustment
from ci_plugins.effects.adjusted.sensitivity import sensitivity
from ci_plugins.effects.equal_variance.analysis import MOST_COLUMNS, EqualVariance
from ci_plugins.effects.estimand import Estimand, indicator_contrast
from ci_plugins.effects.record import EffectRecord, Sensitivity, Structure
from ci_plugins.effects.resampled.analysis import effect_under
from ci_plugins.effects.resampled.graphs import PlausibleGraphs
from ci_plugins.effects.resampled.structures import Searched, Structures, from_columns, from_graph, from_tiers
from ci_plugins.errors import DataError, OptionError, check_choice, check_share, check_whole
from ci_plugins.graphs.given import dag_of
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.learner.options.parse import parse_learner
from ci_plugins.numerics.threads import one_blas_thread
from ci_plugins.report.balance import plot_balance
from ci_plugins.report.canvas import Path
from ci_plugins.report.effect import effect_text, sensitivity_text
from ci_plugins.report.forest import plot_effect
from ci_plugins.search.plan import Plan, keywords_of, plan_for, takes_keyword
from ci_plugins.table import Key

N_SEARCHES = 30


class SensitivityResult(Sensitivity):
    def __repr__(self) -> str:
        return sensitivity_text(self)


@dataclass(frozen=True, eq=False, repr=False)
class EffectSet(EffectRecord):
    """The total effects of `cause` on `effect` that the data leave plausible.

    The set is `intervals`, plus zero if `zero_plausible`. `estimate` adjusts for `adjustment`, as do `overlap`,
    `balance` and `sensitivity`. `naive` is the interval that trusts the one best graph, for comparison.
    `assumption_pvalue` tests equal variances, where they are assumed.
    """

    _main: Adjustment | None = None

    @property
    def structures(self) -> pd.DataFrame:
        """The adjustment sets behind the result, with their estimates and how often each came up."""
        return pd.DataFrame(self.parts, columns=Structure._fields)

    def plot(self, path: Path = None, *, ax: Any = None) -> Any:
        """A forest plot of the set, the naive interval and the structures. Returns matplotlib's Axes."""
        return plot_effect(self, path, ax)

    def balance(self) -> pd.DataFrame:
        """Each adjusted column's mean in the two arms, and their standardised gap, before and after weighting."""
        if (table := self._estimated("balance").balance()) is None:
            raise OptionError(f"Balance compares two levels of the cause, and {self.cause!r} is a number.")
        return table

    def plot_balance(self, path: Path = None, *, ax: Any = None) -> Any:
        table, (first, second) = self.balance(), self._estimated("balance").study.estimand.arms
        gap = f"the mean where {self.cause} is {second!r} less that where it is {first!r}"
        return plot_balance(table, gap, self.overlap.effective_rows[::-1] if self.overlap else (), path, ax)

    def sensitivity(self) -> SensitivityResult:
        """How strong a hidden confounder must be to explain the estimate away, beside the measured ones."""
        with one_blas_thread():
            return SensitivityResult(**vars(sensitivity(self._estimated("sensitivity"), 1 - self.level)))

    def _estimated(self, asked: str) -> Adjustment:
        if self.method != "resampled":
            raise OptionError(f"{asked} needs method='resampled'.")
        if self._main is None or self._main.estimate is None:
            raise OptionError(f"{asked} needs an adjusted estimate, and there is none: see .structures.")
        return self._main

    def __repr__(self) -> str:
        return effect_text(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


class Analysis:
    """One method on one table, for any number of pairs. `best` is the search's graph, if it has been run."""

    def __init__(
        self,
        plan: Plan,
        method: str,
        level: float,
        n_searches: int,
        learner: Any,
        best: MarkedGraph | None = None,
        n_jobs: int | None = None,
        seed: int | None = None,
    ) -> None:
        check_choice("method", method, ["resampled", *MOST_COLUMNS])
        check_share("level", level)
        check_whole("n_searches", n_searches, 1)
        self.plan, self.table, self.method, self.level, self.seed = plan, plan.table, method, level, plan.seed_or(seed)
        if len(self.table) < 2:
            raise DataError("The table has one column, and an effect needs two.")
        self.learner = parse_learner(learner, self.seed, has_known_law=False)
        self.searched = Searched(PlausibleGraphs(plan, best, n_searches, n_jobs, self.seed))
        self.equal_variance = None
        if method == "resampled" and not plan.test.speaks_of_its_table:
            raise OptionError(
                "An effect is estimated on the source, so it cannot rest on the target's graph. Use another test."
            )
        if method != "resampled":
            if plan.search.allows_hidden_causes:
                raise OptionError(
                    f"method={method!r} assumes no hidden causes, unlike algorithm='fci'. Use method='resampled'."
                )
            self.equal_variance = EqualVariance(self.table, plan.search.knowledge, method, level, self.seed)

    def estimand(self, cause: Key, effect: Key, contrast: Any, outcome_level: Any) -> Estimand:
        x, y = self.table.position(cause), self.table.position(effect)
        if x == y:
            raise OptionError(f"The cause and the effect are the same column, {self.table.names[x]!r}. Name two.")
        if cause in self.table.indicators:
            contrast = indicator_contrast(self.table.columns[x], cause, contrast)
        if effect in self.table.indicators:
            if outcome_level not in (None, 1):
                raise OptionError(f"{effect!r} is a level of {self.table.names[y]!r}. Leave out outcome_level.")
            outcome_level = effect
        return Estimand.of(self.table, x, y, contrast, outcome_level)

    def effect(self, estimand: Estimand, adjust: Any = None, graph: Any = None) -> EffectSet:
        if self.equal_variance is not None:
            if adjust is not None or graph is not None:
                raise OptionError(f"method={self.method!r} finds its own structure. Leave out adjust and graph.")
            return EffectSet(**vars(self.equal_variance.effect(estimand)))
        with one_blas_thread():
            structures = self._structures(estimand, adjust, graph)
            record, main = effect_under(structures, estimand, self.learner, self.level, self.seed)
        return EffectSet(**vars(record), _main=main)

    def _structures(self, estimand: Estimand, adjust: Any, graph: Any) -> Structures:
        search = self.plan.search
        if adjust is not None and graph is not None:
            raise OptionError("Pass adjust or graph, not both.")
        if adjust is not None:
            return from_columns(estimand, adjust)
        if graph is not None:
            return from_graph(estimand, dag_of(graph, self.table))
        return from_tiers(estimand, search.knowledge, search.allows_hidden_causes) or self.searched.structures(estimand)


def effect_confidence_set(
    frame: Any,
    cause: Key,
    effect: Key,
    method: str = "resampled",
    level: float = 0.95,
    *,
    contrast: tuple[Any, Any] | None = None,
    outcome_level: Any = None,
    population: str = "all",
    scale: str = "difference",
    adjust: Any = None,
    graph: Any = None,
    learner: Any = None,
    n_searches: int = N_SEARCHES,
    **options: Any,
) -> EffectSet:
    """The total effects of `cause` on `effect` that stay plausible once the graph's uncertainty is counted.

    method: "resampled" takes any columns. "exact", "exact_pair", "lrt", "lrt_heuristic" and
        "split_lrt" assume linear Gaussian relations with equal error variances.
    contrast: for a cause with levels, (a, b) asks for the mean under b less that under a.
    outcome_level: for an effect with levels, the one whose probability is meant.
    population: "all" rows, the "treated" ones at b, or the "overlap" of the two arms.
    scale: "difference" or "ratio".
    adjust, graph: your own columns to adjust for, or your own DAG. No search is then made.
    learner: "spline", "linear", a scikit-learn regressor, or a (regressor, classifier) pair.
    options: the keywords of `discover`.
    """
    analysis = Analysis(
        _plan("effect_confidence_set", _OF_ONE, frame, learner, options), method, level, n_searches, learner
    )
    estimand = analysis.estimand(cause, effect, contrast, outcome_level).within(population, scale)
    return analysis.effect(estimand, adjust, graph)


def effect_confidence_sets(
    frame: Any,
    method: str = "resampled",
    level: float = 0.95,
    *,
    learner: Any = None,
    n_searches: int = N_SEARCHES,
    **options: Any,
) -> pd.DataFrame:
    """One row for each ordered pair of columns. The level holds for each row, not for all at once."""
    analysis = Analysis(
        _plan("effect_confidence_sets", _OF_ALL, frame, learner, options), method, level, n_searches, learner
    )
    table = analysis.table
    pairs = permutations(range(len(table)), 2)
    sets = (analysis.effect(Estimand.of(table, x, y, None, None, may_guess=True)) for x, y in pairs)
    fields = ["cause", "effect", "intervals", "zero_plausible", "width", "empty", "assumption_pvalue", "quantity"]
    fields += ["estimate", "n_used"]
    return pd.DataFrame([[getattr(found, field) for field in fields] for found in sets], columns=fields)


def _plan(caller: str, own: list[str], frame: Any, learner: Any, options: dict[str, Any]) -> Plan:
    """The learner serves the test too, if that takes one."""
    shared = {"learner": learner} if learner is not None and takes_keyword(options.get("test"), "learner") else {}
    return plan_for(caller, own, frame, **options, **shared)


_OF_ONE, _OF_ALL = keywords_of(effect_confidence_set), keywords_of(effect_confidence_sets)
