"""Stage 1: the order and the parents that the score likes best."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace

import networkx as nx
import numpy as np

from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.missing.imputation import completed
from ci_plugins.search.order.local_score import Scores, gains, score_of
from ci_plugins.search.order.moves import GAIN, MOST_PARENTS, Rules, State, climb, reselect
from ci_plugins.search.order.scoring import is_scored_as_label
from ci_plugins.table import Column, Kind, Sample, Table

_MOST_ROWS = 250_000  # that the score reads
_ROWS_PER_CELL = 20
_N_RESTARTS = 10
_N_RESTARTS_AMONG_PRESENT = 100  # these are far cheaper
_UNSCREENED = 80  # columns; in a wider table each keeps to its strongest candidates
_N_CANDIDATES = 25
_NO_SHOVES = np.empty((0, 2), np.int64)


def scoring_order(table: Table) -> list[int]:
    """The columns' positions, labels first, in an order that neither moving columns nor sorting rows changes."""
    columns = table.columns
    order = list(table.essence_order)
    if len({column.essence for column in columns}) < len(columns):  # told apart by the rows that their cells are in
        uniforms = Sample(table).uniforms([0])[0]
        order.sort(key=lambda j: (columns[j].essence, round(float(np.nansum(columns[j].encoded * uniforms)), 6)))
    return sorted(order, key=lambda j: not is_scored_as_label(_as_scored(columns[j], table.n_rows)))


def scored_table(table: Table, order: Sequence[int], n_rows: int = 0) -> Table:
    """One complete set of rows for all scores. Imputed cells are good enough to propose from; tests never see them.

    Rows with weights are kept with a chance that is in proportion to them, which makes a sample of the population.
    """
    sample, n_rows = Sample(table), n_rows or table.n_rows
    if (weights := sample.weights) is not None:
        rows = np.flatnonzero(sample.uniforms([2])[0] * min(weights.max(), 1.5 * np.mean(weights**2)) < weights)
        unweighted = table.sampled(replace(table.sampling, weights=None))
        return scored_table(unweighted.take(rows if len(rows) > 1 else None), order, n_rows)
    if table.n_rows > _MOST_ROWS:
        rows = np.flatnonzero(sample.uniforms([0])[0] < _MOST_ROWS / table.n_rows)
        return scored_table(table.take(rows[:_MOST_ROWS]), order, n_rows)
    return Table([_as_scored(completed(table)[j], n_rows) for j in order], sampling=table.sampling)


def _as_scored(column: Column, n_rows: int) -> Column:
    """What may be a scale is scored as a number, where the rows are too few for its table with another like it."""
    is_number = column.may_be_scale and n_rows < _ROWS_PER_CELL * len(column.levels) ** 2
    return Column(column.name, Kind.CONTINUOUS, column.numbers()) if is_number else column


class Proposal:
    """Columns go by their numbers in the scores, here and in the knowledge. `barred` is by [parent, child]."""

    def __init__(
        self, scores: Scores, knowledge: Knowledge, barred: np.ndarray, start: Sequence[int] | None = None
    ) -> None:
        self.scores, self.size, self._generator = scores, len(barred), np.random.default_rng(0)
        required = knowledge.required.T.copy()
        self._possible = (~(barred | knowledge.barred).T & ~np.eye(self.size, dtype=bool)) | required
        self.rules = Rules(self._possible.copy(), required, knowledge.later | required, np.empty((0, 3), np.int64))
        strengths = self._marginal_strengths()
        if self.size > _UNSCREENED:
            self._allow_only(strengths)
        room = max(min(self.size, MOST_PARENTS), int(required.sum(axis=1).max()) + 1)
        order = self._first_order(strengths, start)
        self.state = State(order, np.zeros((self.size, 2 + room), np.int64), np.zeros(self.size))
        for child in range(self.size):
            self._set_parents(child, np.flatnonzero(required[child]))
        self._settle(range(self.size))

    def search(self, n_restarts: int = _N_RESTARTS) -> None:
        """Climb, and then again and again from the best order so far, after a few random shoves."""
        self._climb_all()
        if self.size > _UNSCREENED:  # a parent may show only beside the others
            self._allow_only(np.array([self.gains(j, self.state.parents(j)) for j in range(self.size)]), keeps=True)
            self._settle(range(self.size))
            self._climb_all()
        self._restart(self.rules, n_restarts)
        self._climb_all()

    def search_among_present(self) -> None:
        """Search again, with only the pairs that have an edge now."""
        adjacent = np.zeros_like(self.rules.allowed)
        for child in range(self.size):
            adjacent[child, self.state.parents(child)] = True
        rules = self.rules._replace(allowed=(adjacent | adjacent.T) & self._possible)
        kept = self.state.copy()
        climb(self.scores, rules, self.state, np.ones(self.size, dtype=bool), _NO_SHOVES)
        self._restart(rules, _N_RESTARTS_AMONG_PRESENT)
        if self.n_edges > kept.families[:, 0].sum():
            self.state = kept

    def _restart(self, rules: Rules, n_restarts: int) -> None:
        n_shoves = max(round(math.log(self.size)), 1)
        for _ in range(n_restarts if self.size > 2 else 0):
            trial = self.state.copy()
            shoves = self._generator.integers(self.size, size=(n_shoves, 2))
            climb(self.scores, rules, trial, np.zeros(self.size, dtype=bool), shoves)
            if trial.values.sum() > self.state.values.sum() - GAIN:
                self.state = trial

    def copy(self) -> Proposal:
        other = copy(self)
        other.rules, other.state = self.rules._replace(allowed=self.rules.allowed.copy()), self.state.copy()
        return other

    def without(self, a: int, b: int, separator: Sequence[int] = ()) -> Proposal:
        """A copy that has searched again, with no edge between a and b, which may not collide in their `separator`."""
        other = self.copy()
        triples = [(m, *pair) for m in separator for pair in ((a, b), (b, a))]
        no_collider = np.vstack([self.rules.no_collider, np.array(triples, np.int64).reshape(-1, 3)])
        other.rules = other.rules._replace(no_collider=no_collider)
        other.drop(a, b)
        for m in separator:
            if {a, b} <= set(parents := other.state.parents(m).tolist()):
                other._set_parents(m, [j for j in parents if j not in (a, b) or self.rules.required[m, j]])
        touched = {a, b, *separator}
        other._settle(touched)
        waiting = np.zeros(self.size, dtype=bool)
        waiting[[j for m in touched for j in (m, *self.state.parents(m))]] = True
        climb(self.scores, other.rules, other.state, waiting, _NO_SHOVES)
        return other

    def turned(self, a: int, b: int) -> Proposal | None:
        """A copy with b -> a for a -> b, in which the two share all their parents. None if that is barred."""
        shared = sorted({*self.state.parents(a).tolist(), *self.state.parents(b).tolist()} - {a})
        places = np.argsort(self.state.order)
        graph = nx.DiGraph(self.rules.follows.T)
        graph.add_edges_from((j, k) for k in range(self.size) for j in self.state.parents(k).tolist() if k != b)
        graph.add_edges_from([(b, a), *((j, b) for j in shared)])
        is_possible = self._possible[a, [b, *shared]].all() and self._possible[b, shared].all()
        if not is_possible or len(shared) + 3 > self.state.families.shape[1] or not nx.is_directed_acyclic_graph(graph):
            return None
        other = self.copy()
        other.state.order[:] = list(nx.lexicographical_topological_sort(graph, places.__getitem__))
        other._set_parents(b, shared)
        other._set_parents(a, sorted([b, *shared]))
        return other

    def drop(self, a: int, b: int) -> None:
        """Take an edge out for good, and nothing else."""
        for child, parent in ((a, b), (b, a)):
            self.rules.allowed[child, parent] = False
            self._set_parents(child, [j for j in self.state.parents(child).tolist() if j != parent])

    def allow(self, a: int, b: int) -> None:
        self.rules.allowed[[a, b], [b, a]] = self._possible[[a, b], [b, a]]

    def add(self, parent: int, child: int) -> bool:
        """Put in an edge that the score would not take, if there is room."""
        if has_room := len(parents := self.state.parents(child).tolist()) < self.state.families.shape[1] - 2:
            self._set_parents(child, sorted([parent, *parents]))
        return has_room

    def move_ahead(self, column: int, other: int) -> bool:
        """Put a later `column` just before `other`, if the knowledge agrees and the graph then says the same.

        An edge between the two can turn only if they share all other parents.
        """
        order = self.state.order
        own, shared = (self.state.parents(j).tolist() for j in (column, other))
        start, end = np.argsort(order)[[other, column]]
        turns = set(own) == {other, *shared} and self.rules.allowed[other, column]
        passed = order[start:end]
        if start > end or self.rules.follows[column, passed].any() or (not turns and np.isin(own, passed).any()):
            return False
        order[start : end + 1] = np.roll(order[start : end + 1], 1)
        if turns:
            self._set_parents(column, shared)
            self._set_parents(other, sorted([*shared, column]))
        return True

    def joins(self, a: int, b: int) -> bool:
        return a in self.state.parents(b) or b in self.state.parents(a)

    def question(self, a: int, b: int) -> tuple[int, int, tuple[int, ...]]:
        """Of a pair with no edge, the earlier is independent of the later, given that one's parents."""
        first, second = sorted((a, b), key=self.state.order.tolist().index)
        return first, second, tuple(self.state.parents(second).tolist())

    def gains(self, child: int, parents: Sequence[int] | np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """What toggling each of the `others` among these sorted parents would gain. By default, every column."""
        if others is not None:
            return gains(self.scores, child, np.asarray(parents, np.int64), others)
        found, others = np.full(self.size, -np.inf), np.flatnonzero(self._possible[child])
        found[others] = self.gains(child, parents, others)
        return found

    @property
    def n_edges(self) -> int:
        return int(self.state.families[:, 0].sum())

    def _climb_all(self) -> None:
        climb(self.scores, self.rules, self.state, np.ones(self.size, dtype=bool), _NO_SHOVES)

    def _settle(self, children: Iterable[int]) -> None:
        places = np.argsort(self.state.order)
        for child in children:
            reselect(self.scores, self.rules, self.state, places[child], -1)

    def _set_parents(self, child: int, parents: Sequence[int] | np.ndarray) -> None:
        parents, family, tags = np.asarray(parents, np.int64), self.state.families[child], self.scores.tags
        family[: 2 + len(parents)] = (
            len(parents),
            np.bitwise_xor.reduce(tags[0, parents], initial=tags[1, child]),
            *parents,
        )
        self.state.values[child] = score_of(self.scores, child, parents)

    def _marginal_strengths(self) -> np.ndarray:
        """A chi-squared statistic for each pair, less its degrees of freedom, with no digits that could break a tie."""
        gram, starts = self.scores.terms.gram, self.scores.terms.starts
        members = np.repeat(np.arange(self.size), np.diff(starts))
        strengths = np.zeros((self.size, self.size))
        for j in range(self.size):
            strengths[j] = np.bincount(members, np.sum(gram[starts[j] : starts[j + 1]] ** 2, axis=0), self.size)
        return np.round(self.scores.prices.n_rows * strengths - np.outer(np.diff(starts), np.diff(starts)), 3)

    def _allow_only(self, strengths: np.ndarray, keeps: bool = False) -> None:
        """Each column's strongest candidates, either way round."""
        strengths = np.where(self._possible | self._possible.T, strengths, -np.inf)
        chosen = strengths >= np.sort(strengths, axis=1)[:, [-_N_CANDIDATES]]
        chosen = (chosen & (strengths > 0)) | self.rules.allowed if keeps else chosen
        self.rules.allowed[:] = (chosen | chosen.T | self.rules.required) & self._possible

    def _first_order(self, strengths: np.ndarray, start: Sequence[int] | None) -> np.ndarray:
        """Of those that the knowledge lets come, next is the first in `start`, or the closest to one already placed."""
        follows, order = self.rules.follows, []
        n_ahead, closeness = follows.sum(axis=1), np.zeros(self.size)
        np.fill_diagonal(strengths, -np.inf)
        for _ in range(self.size):
            priority = closeness if start is None else -np.argsort(start)
            order.append(chosen := int(np.where(n_ahead == 0, priority, -np.inf).argmax()))
            n_ahead -= follows[:, chosen]
            n_ahead[chosen], closeness = -1, np.maximum(closeness, strengths[chosen])
        return np.array(order, np.int64)
