"""The entry points for effects, and their result."""

from dataclasses import dataclass
from html import escape
from itertools import permutations
from typing import Any

import pandas as pd

from ci_plugins.effects.equal_variance.analysis import MOST_COLUMNS, EqualVariance
from ci_plugins.effects.estimand import Estimand, indicator_contrast
from ci_plugins.effects.record import EffectRecord, Structure
from ci_plugins.effects.resampled.analysis import Resampled
from ci_plugins.errors import DataError, OptionError, check_choice, check_share
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.report.canvas import Path
from ci_plugins.report.effect import effect_text
from ci_plugins.report.forest import plot_effect
from ci_plugins.search.plan import Plan, keywords_of, plan_for
from ci_plugins.table import Key

N_SEARCHES = 80


@dataclass(frozen=True, eq=False, repr=False)
class EffectSet(EffectRecord):
    """The total effects of `cause` on `effect` that the data leave plausible.

    The set is `intervals`, plus zero if `zero_plausible`. `naive` is the interval that trusts the one
    best graph, for comparison. `assumption_pvalue` tests equal variances, where they are assumed.
    """

    @property
    def structures(self) -> pd.DataFrame:
        """The adjustment sets behind the result, with their estimates and how often each came up."""
        return pd.DataFrame(self.parts, columns=Structure._fields)

    def plot(self, path: Path = None, *, ax: Any = None) -> Any:
        """A forest plot of the set, the naive interval and the structures. Returns matplotlib's Axes."""
        return plot_effect(self, path, ax)

    def __repr__(self) -> str:
        return effect_text(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


class Analysis:
    """One method on one table, for any number of pairs. `graph` is the search's, if it has been run."""

    def __init__(
        self,
        plan: Plan,
        method: str,
        level: float,
        n_searches: int,
        graph: MarkedGraph | None = None,
        n_jobs: int | None = None,
        seed: int | None = None,
    ) -> None:
        check_choice("method", method, ["resampled", *MOST_COLUMNS])
        check_share("level", level)
        self.table = plan.table
        if len(self.table) < 2:
            raise DataError("The table has one column, and an effect needs two.")
        self.engine: Resampled | EqualVariance
        if method == "resampled":
            self.engine = Resampled(plan, graph, level, n_searches, n_jobs, seed)
        elif plan.search.allows_hidden_causes:
            raise OptionError(
                f"method={method!r} assumes no hidden causes, unlike algorithm='fci'. Use method='resampled'."
            )
        else:
            self.engine = EqualVariance(self.table, plan.search.knowledge, method, level, plan.seed_or(seed))

    def effect(self, cause: Key, effect: Key, contrast: Any, outcome_level: Any) -> EffectSet:
        x, y = self.table.positions([cause, effect])
        if x == y:
            raise OptionError(f"The cause and the effect are the same column, {self.table.names[x]!r}. Name two.")
        if cause in self.table.indicators:
            contrast = indicator_contrast(self.table.columns[x], cause, contrast)
        if effect in self.table.indicators:
            if outcome_level not in (None, 1):
                raise OptionError(f"{effect!r} is a level of {self.table.names[y]!r}. Leave out outcome_level.")
            outcome_level = effect
        return EffectSet(**vars(self.engine.effect(Estimand.of(self.table, x, y, contrast, outcome_level))))


def effect_confidence_set(
    frame: Any,
    cause: Key,
    effect: Key,
    method: str = "resampled",
    level: float = 0.95,
    *,
    contrast: tuple[Any, Any] | None = None,
    outcome_level: Any = None,
    n_searches: int = N_SEARCHES,
    **options: Any,
) -> EffectSet:
    """The total effects of `cause` on `effect` that stay plausible once the graph's uncertainty is counted.

    method: "resampled" takes any columns. "exact", "exact_pair", "lrt", "lrt_heuristic" and
        "split_lrt" assume linear Gaussian relations with equal error variances.
    contrast: for a cause with levels, (a, b) asks for the mean under b less that under a.
    outcome_level: for an effect with levels, the one whose probability is meant.
    options: the keywords of `discover`.
    """
    plan = plan_for("effect_confidence_set", _OF_ONE, frame, **options)
    return Analysis(plan, method, level, n_searches).effect(cause, effect, contrast, outcome_level)


def effect_confidence_sets(
    frame: Any, method: str = "resampled", level: float = 0.95, *, n_searches: int = N_SEARCHES, **options: Any
) -> pd.DataFrame:
    """One row for each ordered pair of columns. The level holds for each row, not for all at once."""
    plan = plan_for("effect_confidence_sets", _OF_ALL, frame, **options)
    engine, pairs = Analysis(plan, method, level, n_searches).engine, permutations(range(len(plan.table)), 2)
    sets = (engine.effect(Estimand.of(plan.table, x, y, None, None, may_guess=True)) for x, y in pairs)
    fields = ["cause", "effect", "intervals", "zero_plausible", "width", "empty", "assumption_pvalue", "quantity"]
    return pd.DataFrame([[getattr(found, field) for field in fields] for found in sets], columns=fields)


_OF_ONE, _OF_ALL = keywords_of(effect_confidence_set), keywords_of(effect_confidence_sets)
