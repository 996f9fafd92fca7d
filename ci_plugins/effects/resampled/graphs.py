"""The graphs that the data leave plausible."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ci_plugins.effects.resampled import noise
from ci_plugins.graphs.dags import causal_order, equivalence_class
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.independence.runner import Runner
from ci_plugins.search.order.local_score import Scores
from ci_plugins.search.order.proposal import Proposal, scored_table, scoring_order
from ci_plugins.search.plan import Plan
from ci_plugins.search.progress import progress_bar
from ci_plugins.search.run import Search
from ci_plugins.table import Sample

_USUAL_ALPHA = 0.01
# Times the usual ones. Cheap edges bring the weak ones in, and dear ones free the directions that weak ones force.
_PRICES = (0.5, 1.0, 2.0)
_MOST_FOR_REVERSE = 30  # columns; among more, a search from another order seldom comes near the best score
_FIRM = 0.8  # of the graphs


class PlausibleGraphs:
    """The search's own graph, and then `n_searches` more. Those are made only when they are asked for."""

    def __init__(self, plan: Plan, best: MarkedGraph | None, n_searches: int, n_jobs: int | None, seed: int) -> None:
        self.plan, self.best, self.n_jobs = plan, best, n_jobs
        self._seeds = np.random.SeedSequence(seed).spawn(n_searches)
        self._others: list[MarkedGraph] | None = None

    def __iter__(self) -> Iterator[MarkedGraph]:
        plan = self.plan
        if self.best is None:
            with plan.workers(self.n_jobs) as workers:
                self.best = plan.search.graph(workers, plan.table, plan.progress)
        yield self.best
        if self._others is None:
            task = (
                partial(_noisy_fci, plan.search) if plan.search.allows_hidden_causes else _Resampling(plan, self.best)
            )
            bar = progress_bar(total=len(self._seeds), desc="Plausible graphs", disable=not plan.progress)
            with bar, plan.workers(self.n_jobs) as workers:
                self._others = workers.each(task, self._seeds, bar)
        yield from self._others

    @cached_property
    def is_firm(self) -> np.ndarray:
        """For each pair, whether nearly all graphs join it. The direction of a weaker edge says little."""
        counts = np.zeros((len(self.plan.table),) * 2, np.int32)
        for graph in self:
            counts += graph.matrix() != 0
        return counts >= _FIRM * (len(self._seeds) + 1)


class _Resampling:
    """The score's search on half of the rows, where chance moves an estimate as much as in a bootstrap.

    A bootstrap's repeated rows would pass for structure among labels. Each split gives two halves. Both start from the
    best graph's order, and also from a random one or its reverse, which reach good graphs far from the best.
    """

    def __init__(self, plan: Plan, best: MarkedGraph) -> None:
        self.order = scoring_order(plan.table)
        self.sample = Sample(scored_table(plan.table, self.order))
        self.knowledge = plan.search.knowledge.reordered(np.array(self.order))
        best = best.renumbered(np.argsort(self.order).tolist())
        self.start, self.untested = causal_order(best) or list(range(len(best))), best.untested

    def __call__(self, _: Runner, seed: np.random.SeedSequence) -> MarkedGraph:
        split, side = divmod(seed.spawn_key[-1], 2)
        table = self.sample.table.take(self.sample.halves(hash((seed.entropy, split)) % 2**63)[side])
        is_constant = np.array([column.is_constant for column in table.columns])
        barred = is_constant | is_constant[:, None]
        for pair in self.untested:
            barred[pair] = True
        scores = Scores.of(table, _USUAL_ALPHA)
        scores = scores._replace(prices=scores.prices.times(_PRICES[split % len(_PRICES)]))
        other = self.start[::-1] if side else np.random.default_rng(seed).permutation(len(table)).tolist()
        starts = [self.start, other] if len(table) <= _MOST_FOR_REVERSE else [self.start]
        proposals = [Proposal(scores, self.knowledge, barred, start) for start in starts]
        for proposal in proposals:
            proposal.search(n_restarts=0)
        first, last = proposals[0].state, proposals[-1].state
        state = last if last.values.sum() > first.values.sum() - math.log(table.n_rows) else first
        parents = [state.parents(child).tolist() for child in range(len(table))]
        is_unknown = self.knowledge.barred & self.knowledge.barred.T | barred
        graph = equivalence_class(parents, self.knowledge, self.untested, lambda a, c: not is_unknown[a, c])
        return graph.renumbered(self.order)


def _noisy_fci(search: Search, runner: Runner, seed: np.random.SeedSequence) -> MarkedGraph:
    """No score allows hidden causes, so here the tests alone search."""
    by_tests = replace(search, alpha=noise.ALPHA, uses_scores=False)
    return by_tests.graph(noise.NoisyTest(runner, search.order, seed), runner.table)
