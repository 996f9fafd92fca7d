"""One run of the order search, on a table and a line to its test."""

from functools import cached_property

import numpy as np

from ci_plugins.graphs.dags import equivalence_class
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.graphs.triples import Given
from ci_plugins.regression.geometry import Geometry
from ci_plugins.regression.gram import Gram
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.order.local_score import Scores
from ci_plugins.search.order.proposal import Proposal, scored_table
from ci_plugins.search.order.trial import Trial
from ci_plugins.search.record import Pair, ordered
from ci_plugins.table import Table


class OrderSearch:
    """Columns go by the inquiry's numbers, in the knowledge too."""

    def __init__(
        self, table: Table, inquiry: Inquiry, knowledge: Knowledge, max_depth: int | None, alpha: float
    ) -> None:
        self.knowledge, self.inquiry = knowledge, inquiry
        columns = [table.columns[j] for j in inquiry.order]
        self.untested = self._untested(table)
        is_constant = np.array([column.is_constant for column in columns])
        barred = is_constant | is_constant[:, None]
        for a, b in self.untested:
            barred[a, b] = barred[b, a] = True
        if is_constant.any():
            inquiry.pvalues_of(
                [(j, (j + 1) % len(table)) for j in np.flatnonzero(is_constant).tolist() if len(table) > 1]
            )
        inquiry.begin("Searching orders", None)
        proposal = Proposal(Scores.of(scored_table(table, inquiry.order.tolist()), alpha), knowledge, barred)
        proposal.search()
        inquiry.begin("Testing edges", None)
        self.trial = Trial(proposal, inquiry, max_depth, np.array([len(own.missing_rows) > 0 for own in columns]))

    @cached_property
    def parents(self) -> list[list[int]]:
        """Once the trial has run."""
        state = self.trial.proposal.state
        return [state.parents(child).tolist() for child in range(len(state.order))]

    def separator(self, a: int, b: int) -> Given:
        return self.trial.separators.get(ordered(a, b), self.trial.proposal.question(a, b)[2])

    def graph(self) -> MarkedGraph:
        """The score's own preference among equivalent DAGs is no evidence, and is not reported."""
        barred, proposal = self.knowledge.barred, self.trial.proposal
        untested = {pair for a, b in self.untested for pair in ((a, b), (b, a))}

        def are_apart(a: int, c: int) -> bool:
            if barred[a, c] and barred[c, a]:  # that alone is no sign of independence
                first, second, given = proposal.question(a, c)
                return self.inquiry.pvalues_of([(first, second, *given)])[0] > self.inquiry.alpha
            return (a, c) not in untested

        return equivalence_class(self.parents, self.knowledge, untested, are_apart)

    def _untested(self, table: Table) -> dict[Pair, str]:
        if not table.incomplete:
            return {}
        pairs = _thin_pairs(table)
        numbers = np.sort(np.argsort(self.inquiry.order)[pairs], axis=1)
        numbers = numbers[~(self.knowledge.required | self.knowledge.required.T)[tuple(numbers.T)]]
        self.inquiry.pvalues(numbers)
        faults = self.inquiry.test.faults_of(self.inquiry.order[numbers])
        return {(int(numbers[i, 0]), int(numbers[i, 1])): status for i, status in faults.items()}


def _thin_pairs(table: Table) -> np.ndarray:
    """The pairs that share too few rows, or too little variation in them, for any test."""
    has_gaps = np.isin(np.arange(len(table)), list(table.incomplete))
    pairs = np.argwhere(np.triu(has_gaps | has_gaps[:, None], 1)).astype(np.int64, order="C")
    gram, parts = Gram(table), np.array_split(pairs, len(pairs) // 100_000 + 1)
    return pairs[np.concatenate([Geometry.of_batch(gram.records(part)).has_too_few_rows for part in parts])]
