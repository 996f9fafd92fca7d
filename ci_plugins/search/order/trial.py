"""Stage 2: the test decides each edge that the score proposes."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import chdtri

from ci_plugins.graphs.triples import Given
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.near_misses import N_NEAR_MISSES
from ci_plugins.search.order.gram_score import edge_price
from ci_plugins.search.order.proposal import Proposal
from ci_plugins.search.record import Attempt, Pair, ordered

Question = tuple[int, int, Given]

_LARGEST_SET = 3  # of neighbours, in a challenge
_N_CHALLENGERS = 2
_BEYOND_DOUBT = 0.08  # a gain for each row that no misfit of the score is likely to explain
_MOST_ROUNDS = 4
_LONG_TABLE = 4000  # rows, past which a p-value that is plainly under the next is not worked out
_LEAST_PVALUE = 1e-9
_PATIENCE = 6  # searches in a row that find no sparser graph, after which a round tries no more


class Trial:
    def __init__(self, proposal: Proposal, inquiry: Inquiry, max_depth: int | None, has_gaps: np.ndarray) -> None:
        self.proposal, self.inquiry, self.alpha, self.has_gaps = proposal, inquiry, inquiry.alpha, has_gaps
        self.largest_set = _LARGEST_SET if max_depth is None else min(max_depth, _LARGEST_SET)
        self.separators: dict[Pair, Given] = {}  # of the absent pairs that were tested
        self.overruled: dict[Pair, Attempt] = {}  # sets that separate an edge which no sparser graph can do without
        self._survived: dict[Pair, Attempt] = {}  # each edge's nearest challenger
        self._answers: dict[Question, Attempt] = {}
        self._challenged: set[Question] = set()
        self._dropped_on_few: list[Question] = []
        self._moved: set[int] = set()
        self._proposed: set[Pair] = set()  # the edges that stood when the score had had its say
        self._bar = self.alpha / max(proposal.size * (proposal.size - 1) / 2, 1)  # for the others
        is_long = proposal.scores.prices.n_rows > _LONG_TABLE
        self._floor = min(_LEAST_PVALUE, self.alpha / proposal.size**2) if is_long else 0.0

    def run(self, challenges: bool = True) -> None:
        self._prune()
        for _ in range(_MOST_ROUNDS if challenges else 0):
            has_changed = self._challenge()
            if not (self._reorder() or has_changed):
                break
        self._proposed = {ordered(a, b) for a, b, _ in self.edges()}
        self._grow()
        for _ in range(2 * _MOST_ROUNDS if challenges else 0):
            if not self._turn_an_edge():
                break
            self._grow()

    def _grow(self) -> None:
        for _ in range(2 * _MOST_ROUNDS):
            self._reopen()
            if not self._add_missed():
                break
            self._prune()

    def _turn_an_edge(self) -> bool:
        """A wrong direction shows as a parent that both ends share, by a link that the score and the test dispute.

        The score missed that link, or could not do without it although some set separates it.
        Turning the edge gives each end the other's parents. That is kept if the tests then leave fewer edges.
        """
        suspects = []
        for a, b, others in self.edges():
            shared = set(self.proposal.state.parents(a).tolist()) & set(others)
            missed = {c for c in shared if not {ordered(a, c), ordered(b, c)} <= self._proposed}
            if disputed := missed | {c for c in shared if ordered(b, c) in self.overruled}:
                suspects.append((len(others) - len(shared) - len(disputed), a, b, min(disputed)))
        for _, a, b, c in sorted(suspects)[:_PATIENCE]:
            if (turned := self.proposal.turned(a, b)) is None:
                continue
            checks = [(c, end, tuple(j for j in turned.state.parents(end).tolist() if j != c)) for end in (a, b)]
            if any(attempt.pvalue > self._bar for attempt in self._ask(checks, falls_back=False)):
                before, separators, self.proposal = self.proposal, dict(self.separators), turned
                self._prune()
                if turned.n_edges < before.n_edges:
                    return True
                self.proposal, self.separators = before, separators
        return False

    def edges(self) -> Iterator[Question]:
        """Each as (parent, child, the child's other parents)."""
        for child in range(self.proposal.size):
            parents = self.proposal.state.parents(child).tolist()
            yield from ((parent, child, tuple(j for j in parents if j != parent)) for parent in parents)

    def nearest(self) -> dict[Pair, Attempt]:
        """For each edge, the largest p-value among the sets that failed to separate it."""
        edges = list(self.edges())
        found = {ordered(a, b): attempt for (a, b, _), attempt in zip(edges, self._ask(edges))}
        return {pair: max(own, self._survived.get(pair, own)) for pair, own in found.items()}

    def _prune(self) -> None:
        """Test each edge given the child's other parents, and drop each child's weakest while it fails.

        A parent with missing cells goes first, since it takes rows from the others' tests.
        """
        while True:
            edges = [edge for edge in self.edges() if not self.proposal.rules.required[edge[1], edge[0]]]
            weakest: dict[int, tuple[bool, float, int, Attempt]] = {}
            for (parent, child, _), attempt in zip(edges, self._ask(edges)):
                is_proposed = not self._proposed or ordered(parent, child) in self._proposed
                if not attempt.pvalue <= (self.alpha if is_proposed else self._bar):
                    weakness = 2.0 if math.isnan(attempt.pvalue) else round(attempt.pvalue, 9)
                    rival = bool(self.has_gaps[parent]), weakness, parent, attempt
                    weakest[child] = max(weakest.get(child, rival), rival)
            if not weakest:
                return
            for child, (*_, parent, attempt) in weakest.items():
                self.proposal.drop(parent, child)
                self.separators[ordered(parent, child)] = attempt.given
                if self._costs_rows(attempt.given):
                    self._dropped_on_few.append((parent, child, attempt.given))

    def _costs_rows(self, given: Given) -> bool:
        return any(self.has_gaps[j] for j in given)

    def _reopen(self) -> None:
        """An edge that failed beside a parent with missing cells is tried again, once that parent has gone."""
        for parent, child, given in self._dropped_on_few:
            if self._costs_rows(tuple(set(given) - set(self.proposal.state.parents(child).tolist()))):
                self.proposal.allow(parent, child)

    def _reorder(self) -> bool:
        """False edges may have led the order astray, so search again among those that passed."""
        before = self.proposal.n_edges
        self.proposal.search_among_present()
        self._prune()
        return self.proposal.n_edges < before

    def _challenge(self) -> bool:
        """Test each edge given the sets of neighbours that look likeliest to separate it."""
        neighbours: list[set[int]] = [set() for _ in range(self.proposal.size)]
        for a, b, _ in self.edges():
            neighbours[a].add(b)
            neighbours[b].add(a)
        questions = [
            (a, b, given)
            for a, b, others in self.edges()
            if not self.proposal.rules.required[b, a]
            for given in self._likely_separators(a, b, neighbours[a] | neighbours[b], others)
        ]
        has_changed, n_failures = False, 0
        cases = zip(self._ask(questions, falls_back=False), questions)
        for attempt, (a, b, given) in sorted(cases, key=lambda case: -round(np.nan_to_num(case[0].pvalue), 9)):
            pair = ordered(a, b)
            if attempt.pvalue <= self.alpha:
                self._survived[pair] = max(self._survived.get(pair, attempt), attempt)
            elif attempt.pvalue > self.alpha and self.proposal.joins(a, b) and (*pair, given) not in self._challenged:
                self._challenged.add((*pair, given))
                if n_failures < _PATIENCE and self._does_without(pair, attempt):
                    has_changed, n_failures = True, 0
                else:
                    self.overruled[pair], n_failures = attempt, n_failures + 1
        self._prune()
        return has_changed

    def _does_without(self, pair: Pair, attempt: Attempt) -> bool:
        """Some set may cancel a true edge by chance. So the graph without it must be sparser, and stand the test."""
        other = self.proposal.without(*pair, attempt.given)
        if other.n_edges < self.proposal.n_edges:
            [check] = self._ask([other.question(*pair)])
            if check.pvalue > self.alpha:
                self.proposal, self.separators[pair] = other, check.given
                return True
        return False

    def _likely_separators(self, a: int, b: int, neighbours: set[int], others: Given) -> Iterator[Given]:
        """Grow a set by the neighbour that leaves a least to add to b's score. The empty set may do already."""
        proposal, pool = self.proposal, np.array(sorted(neighbours - {a, b}), np.int64)
        given: Given = ()
        left = float(proposal.gains(b, given, np.array([a]))[0])
        found = [(left, given)]
        for _ in range(min(self.largest_set, len(pool))):
            changes = np.round(proposal.gains(b, sorted((*given, a)), pool) - proposal.gains(b, given, pool), 4)
            chosen = int(np.nan_to_num(changes, nan=np.inf).argmin())
            left, given = left + changes[chosen], tuple(sorted((*given, int(pool[chosen]))))
            found.append((left, given))
            pool = np.delete(pool, chosen)
        doubt = _BEYOND_DOUBT * proposal.scores.prices.n_rows
        likeliest = sorted(found)[:_N_CHALLENGERS]
        if found[0][0] < 0 and found[0] not in likeliest:  # among sets that leave nothing, the ranks are chance
            likeliest.append(found[0])
        return (given for left, given in likeliest if left < doubt and given != others)

    def _add_missed(self) -> bool:
        """Test the absent pairs that the score came nearest to taking.

        The same data chose them, so one joins only at alpha over the number of pairs.
        """
        proposal, size = self.proposal, self.proposal.size
        bar, order, candidates = self._bar, proposal.state.order, []
        n_plain = proposal.scores.terms.n_plain
        dofs, kinds = np.unique(np.maximum(np.outer(n_plain, n_plain), 1), return_inverse=True)
        kinds = kinds.reshape(size, size)
        prices, is_curved = proposal.scores.prices, np.diff(proposal.scores.terms.starts) > n_plain
        needed = chdtri(dofs, bar) - [[edge_price(float(d), prices, s) for d in dofs] for s in (1.0, prices.for_curves)]
        for place, child in enumerate(order.tolist()):
            parents = proposal.state.parents(child)
            is_open = proposal.rules.allowed[child].copy()
            is_open[parents] = False
            others = order[:place][is_open[order[:place]] & (n_plain[order[:place]] * n_plain[child] > 0)]
            kind = kinds[child, others]
            wanted = needed[1 * (is_curved[others] | is_curved[child]), kind]
            shortfalls = np.round((wanted - proposal.gains(child, parents, others)) / np.sqrt(dofs[kind]), 4)
            candidates += [(shortfalls[k], int(others[k]), child) for k in np.argsort(shortfalls, kind="stable")[:2]]
        candidates.sort()
        n_asked = max(N_NEAR_MISSES, sum(shortfall < 0 for shortfall, _, _ in candidates))
        questions, missed = [proposal.question(a, b) for _, a, b in candidates[:n_asked]], []
        for question, attempt in zip(questions, self._ask(questions, falls_back=False)):
            if attempt.pvalue < bar:
                missed.append(question)
            elif not math.isnan(attempt.pvalue):
                self.separators[ordered(*question[:2])] = attempt.given
        return self._add_direct(missed)

    def _add_direct(self, missed: list[Question]) -> bool:
        """The score cannot order what it cannot see. So a column linked to one end may explain a missed link.

        It then moves ahead, to be a parent in the next round. Each child gains at most one parent in a round.
        """
        links, direct, has_moved = {ordered(a, b) for a, b, _ in (*missed, *self.edges())}, [], False
        for a, b, given in missed:
            n_links = {c: (ordered(a, c) in links) + (ordered(b, c) in links) for c in range(self.proposal.size)}
            thirds = [c for c, count in n_links.items() if count and c not in (a, b, *given)]
            thirds = sorted(thirds, key=lambda c: -n_links[c])[:_N_CHALLENGERS]
            attempts = self._ask([(a, b, tuple(sorted((*given, c)))) for c in thirds], falls_back=False)
            third = next((c for c, attempt in zip(thirds, attempts) if attempt.pvalue > self.alpha), None)
            if third is not None and third not in self._moved and self.proposal.move_ahead(third, b):
                self._moved.add(third)
                has_moved = True
            else:
                direct.append((third, a, b))
        grown: set[int] = set()
        for third, a, b in () if has_moved else sorted(direct, key=lambda edge: edge[0] is not None):
            if b not in grown and self.proposal.add(a, b):
                grown.add(b)
                if third is not None:  # a child of both can move only now, and the new edge then fails its test
                    self.proposal.move_ahead(third, b)
        return has_moved or bool(grown)

    def _ask(self, questions: Iterable[Question], falls_back: bool = True) -> list[Attempt]:
        """Where missing cells or size leave a question unanswered, it may fall back on fewer conditions.

        One that its conditions determine keeps its NaN: the other parents then say all that this one could.
        """
        questions = list(questions)
        fresh = [question for question in dict.fromkeys(questions) if question not in self._answers]
        rows = [(a, b, *given) for a, b, given in fresh]
        self._answers.update(
            (own, Attempt(p, own[2])) for own, p in zip(fresh, self.inquiry.pvalues_of(rows, self._floor))
        )
        found = [self._answers[question] for question in questions]
        for i, (a, b, given) in enumerate(questions if falls_back else ()):
            if math.isnan(found[i].pvalue) and given and self.inquiry.fault_of((a, b, *given)) != "determined":
                complete = tuple(j for j in given if not self.has_gaps[j])
                [found[i]] = self._ask([(a, b, complete if complete != given else ())])
        return found
