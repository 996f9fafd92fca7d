"""What the user knows beforehand: tiers, roots and sinks, and required and forbidden edges."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np

from ci_plugins.errors import OptionError
from ci_plugins.graphs.marked import Reason
from ci_plugins.graphs.stated import Columns, Names, Pairs, Tiers, read_edges, read_roots_and_sinks
from ci_plugins.graphs.tiers import read_tiers


@dataclass(frozen=True, eq=False)
class Knowledge:
    """By position. `tier` is NaN for a free column, and entry [i, j] of a matrix is about i -> j.

    No column causes one of the `roots`, and the `sinks` cause none, so `forbidden` holds all such edges. They are no
    tiers: two roots cannot cause each other, and a randomised treatment is a root that comes late.
    """

    tier: np.ndarray
    required: np.ndarray
    forbidden: np.ndarray
    roots: frozenset[int] = frozenset()
    sinks: frozenset[int] = frozenset()
    tier_names: tuple[str, ...] = ()  # by tier number, or empty

    @classmethod
    def of(
        cls,
        names: Names,
        tiers: Tiers = None,
        required: Pairs = None,
        forbidden: Pairs = None,
        roots: Columns = None,
        sinks: Columns = None,
    ) -> Knowledge:
        tier, tier_names = read_tiers(names, tiers)
        wanted, unwanted = read_edges(names, required, forbidden)
        first, last = read_roots_and_sinks(names, roots, sinks)
        known = cls(tier, wanted, _closed(unwanted, first, last), first, last, tier_names)
        known._check(names)
        return known

    @cached_property
    def later(self) -> np.ndarray:
        """Entry [i, j] says that i is in a later tier than j."""
        return self.tier[:, None] > self.tier

    @cached_property
    def never_causes(self) -> np.ndarray:
        """Entry [i, j] says that no path leads from i to j: i is in a later tier or a sink, or j is a root."""
        return _closed(self.later, self.roots, self.sinks)

    @cached_property
    def follows(self) -> np.ndarray:
        """Entry [i, j] puts i after j. Every DAG that obeys the knowledge has a causal order that does all of this.

        Roots come first and sinks last, unless the tiers put another kind of column before or after them.
        """
        is_root, is_sink = (np.isin(np.arange(len(self.tier)), list(own)) for own in (self.roots, self.sinks))
        leads, trails = is_root & ~self.later[:, ~is_root].any(axis=1), is_sink & ~self.later[~is_sink].any(axis=0)
        return self.later | self.required.T | np.outer(~is_root, leads) | np.outer(trails, ~is_sink)

    @cached_property
    def barred(self) -> np.ndarray:
        return self.later | self.forbidden

    def tells_apart(self, group: list[int]) -> bool:
        """Does it put one of these columns before another?"""
        return bool((self.later | self.required)[np.ix_(group, group)].any())

    def why_barred(self, a: int, b: int) -> Reason:
        if b in self.roots:
            return Reason("{} is a root", (b,))
        if a in self.sinks:
            return Reason("{} is a sink", (a,))
        return Reason("{} is in a later tier" if self.later[a, b] else "{} --> {} is forbidden", (a, b))

    def reordered(self, order: np.ndarray) -> Knowledge:
        both, number = np.ix_(order, order), np.argsort(order).tolist()
        roots, sinks = (frozenset(number[j] for j in own) for own in (self.roots, self.sinks))
        return Knowledge(self.tier[order], self.required[both], self.forbidden[both], roots, sinks, self.tier_names)

    def conditionable(self, pairs: np.ndarray) -> np.ndarray:
        """For each pair, the other columns that may cause an end. If any set separates the pair, some of these do."""
        allowed = self._possible_causes[pairs[:, 0]] | self._possible_causes[pairs[:, 1]]
        np.put_along_axis(allowed, pairs, False, axis=1)
        return allowed

    @cached_property
    def _possible_causes(self) -> np.ndarray:
        return np.ascontiguousarray(~self.never_causes.T)

    def _check(self, names: Names) -> None:
        def arrow(path: Iterable[int]) -> str:
            return " -> ".join(repr(names.names[j]) for j in path)

        for edge in np.argwhere(self.required & self.forbidden).tolist():
            if edge[0] in self.sinks or edge[1] in self.roots:
                why = self.why_barred(*edge)
                words = why.sentence.format(arrow(why.nodes))
                raise OptionError(f"The edge {arrow(edge)} is required, but {words}. Remove one of the two.")
            raise OptionError(f"The edge {arrow(edge)} is both required and forbidden. Remove one of the two.")
        if not self.required.any():
            return
        graph = nx.DiGraph(np.argwhere(self.required).tolist())
        for cycle in nx.simple_cycles(graph):
            raise OptionError(f"The required edges form the cycle {arrow([*cycle, cycle[0]])}. Remove one of them.")
        for source, paths in nx.all_pairs_shortest_path(graph):
            for target, path in paths.items():
                if self.later[source, target]:
                    raise OptionError(
                        f"{arrow(path)} is required, but goes from a later tier to an earlier one. "
                        "Change the tiers or the required edges."
                    )


def _closed(matrix: np.ndarray, roots: frozenset[int], sinks: frozenset[int]) -> np.ndarray:
    """A copy that also holds every edge into a root or out of a sink."""
    closed = matrix.copy()
    closed[:, list(roots)] = closed[list(sinks)] = True
    np.fill_diagonal(closed, False)
    return closed
