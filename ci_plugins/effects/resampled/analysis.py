"""Gather the plausible graphs, and join what they say of an effect."""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, combinations

import numpy as np

from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.intervals import merged
from ci_plugins.effects.record import EffectRecord, Structure
from ci_plugins.effects.resampled import noise
from ci_plugins.effects.resampled.estimates import adjusted
from ci_plugins.errors import OptionError, check_whole
from ci_plugins.graphs.adjustment import (
    UNIDENTIFIED,
    UNTESTED,
    ZERO,
    Verdict,
    causal_path,
    local_orientations,
    verdicts,
)
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.independence.runner import Runner
from ci_plugins.numerics.threads import one_blas_thread
from ci_plugins.search.inquiry import progress_bar
from ci_plugins.search.plan import Plan
from ci_plugins.search.run import Search
from ci_plugins.table import Sample

_UNBOUNDED: dict[Verdict, str] = {
    UNIDENTIFIED: "a hidden cause is possible that no adjustment removes",
    UNTESTED: "the cause and the effect could not be tested against each other",
}
_MOST_TIER_MATES = 5
_ROWS_PER_FEATURE = 5


class Resampled:
    """The search, run once as it is and many times with noise. `graph` is the first run, if it was made already."""

    def __init__(
        self, plan: Plan, graph: MarkedGraph | None, level: float, n_searches: int, n_jobs: int | None, seed: int | None
    ) -> None:
        check_whole("n_searches", n_searches, 1)
        if not plan.test.speaks_of_its_table:
            raise OptionError(
                "An effect is estimated on the source, so it cannot rest on the target's graph. Use another test."
            )
        self.plan, self.search, self.graph, self.level, self.n_jobs = plan, plan.search, graph, level, n_jobs
        self.seeds = np.random.SeedSequence(plan.seed_or(seed)).spawn(n_searches)
        self._oriented: tuple[int, list[list[MarkedGraph]]] = -1, []

    @cached_property
    def graphs(self) -> list[MarkedGraph]:
        with self.plan.workers(self.n_jobs) as workers:
            self.graph = self.graph or self.search.graph(workers, self.plan.table, self.plan.progress)
            with progress_bar(total=len(self.seeds), desc="Plausible graphs", disable=not self.plan.progress) as bar:
                return [self.graph, *workers.each(partial(_noisy_search, self.search), self.seeds, bar)]

    def effect(self, estimand: Estimand) -> EffectRecord:
        names, knowledge, alpha = estimand.table.names, self.search.knowledge, 1 - self.level
        cause, effect, advice = estimand.cause, estimand.effect, ""
        hidden = "hidden causes allowed" if self.search.allows_hidden_causes else "no hidden causes"
        assumptions = f"no feedback, {hidden}, and your background knowledge."
        with one_blas_thread():
            if knowledge.later[cause, effect]:
                parts = [Structure.zero(f"{names[effect]} is in an earlier tier")]
            elif sets := self._sets_from_tiers(estimand):
                parts = [adjusted(estimand, given, alpha) for given in sets]
                assumptions += " The tiers settle the adjustment sets, so no search was needed."
            else:
                runs = [
                    {v for graph in graphs for v in verdicts(graph, cause, effect)}
                    for graphs in self._orientations(cause)
                ]
                counts = Counter(chain.from_iterable(runs))
                parts = [
                    _structure(estimand, verdict, alpha / 2)._replace(share=n / len(runs))
                    for verdict, n in counts.items()
                ]
                parts.sort(key=lambda part: (-part.share, part.low, part.high))
                assumptions += f" The models of {self.plan.test.method} fit, and dependences do not cancel."
                assumptions += " The level is approximate."
                advice = self._advice(estimand, runs) if ZERO in counts else ""
            naive = self._naive(estimand, alpha)
        lows, highs = merged(*np.reshape([part.interval for part in parts if not part.is_zero], (-1, 2)).T)
        intervals = list(zip(lows.tolist(), highs.tolist()))
        return EffectRecord(
            names[cause],
            names[effect],
            "resampled",
            self.level,
            intervals,
            any(part.is_zero for part in parts),
            naive,
            parts,
            estimand.describe(),
            assumptions,
            advice,
        )

    def _orientations(self, cause: int) -> list[list[MarkedGraph]]:
        if self._oriented[0] != cause:
            self._oriented = cause, [local_orientations(graph, self.search.knowledge, cause) for graph in self.graphs]
        return self._oriented[1]

    def _sets_from_tiers(self, estimand: Estimand) -> list[frozenset[int]]:
        """With every column in a tier: all earlier tiers, plus each part of the cause's own that may precede it."""
        knowledge, table, cause = self.search.knowledge, estimand.table, estimand.cause
        varies = np.array([not column.is_constant for column in table.columns])
        in_tier = (knowledge.tier == knowledge.tier[cause]) & varies & ~knowledge.required[cause]
        earlier = np.flatnonzero((knowledge.later[cause] & varies) | knowledge.required[:, cause]).tolist()
        mates = [j for j in np.flatnonzero(in_tier).tolist() if j != cause and j not in earlier]
        n_rows = Sample(table, [cause, estimand.effect, *earlier, *mates]).n
        n_features = sum(len(table.columns[j].levels) or 1 for j in earlier + mates)
        applies = (
            not self.search.allows_hidden_causes
            and not np.isnan(knowledge.tier).any()
            and knowledge.later[estimand.effect, cause]
        )
        if not applies or len(mates) > _MOST_TIER_MATES or _ROWS_PER_FEATURE * n_features > n_rows:
            return []
        return [frozenset([*earlier, *some]) for size in range(len(mates) + 1) for some in combinations(mates, size)]

    def _naive(self, estimand: Estimand, alpha: float) -> tuple[float, float] | None:
        """The usual practice: take the one graph that was found, and direct its open edges away from the cause."""
        if self.graph is None:
            return None
        oriented = local_orientations(self.graph, self.search.knowledge, estimand.cause)[0]
        *_, verdict = verdicts(oriented, estimand.cause, estimand.effect)
        return _structure(estimand, verdict, alpha).interval

    def _advice(self, estimand: Estimand, runs: list[set[Verdict]]) -> str:
        """Zero rests on directions alone if some causal path's edges are there in every graph that gives zero."""
        names, (cause, effect) = estimand.table.names, (estimand.cause, estimand.effect)
        paths = Counter(
            causal_path(graph, cause, effect) for graph, run in zip(self.graphs, runs) if run - {ZERO, UNTESTED}
        )
        doubting = [graph for graph, run in zip(self.graphs, runs) if ZERO in run]
        for path, _ in paths.most_common():
            steps = list(zip(path, path[1:]))
            if all(b in graph.marks[a] for graph in doubting for a, b in steps):
                unknown = [
                    (names[a], names[b]) for a, b in steps if not all(graph.is_directed(a, b) for graph in doubting)
                ]
                arrows = " and ".join(f"{a} --> {b}" for a, b in unknown)
                return (
                    f"That is only because a direction is unknown. Knowing {arrows} "
                    f"would settle it: give tiers in that order, or required={unknown}."
                )
        return "In some plausible graphs an edge on the way is missing."


def _structure(estimand: Estimand, verdict: Verdict, alpha: float) -> Structure:
    if isinstance(verdict, frozenset):
        return adjusted(estimand, verdict, alpha)
    if verdict in _UNBOUNDED:
        return Structure(None, math.nan, -math.inf, math.inf, note=_UNBOUNDED[verdict])
    return Structure.zero("no directed path leads from the cause to the effect")


def _noisy_search(search: Search, runner: Runner, seed: np.random.SeedSequence) -> MarkedGraph:
    """Noise reaches a graph only through the tests, so here they alone search."""
    algorithm, order = "fci" if search.allows_hidden_causes else "pc", search.order
    by_tests = replace(search, algorithm=algorithm, alpha=noise.ALPHA, uses_scores=False)
    return by_tests.graph(noise.NoisyTest(runner, order, seed), runner.table)
