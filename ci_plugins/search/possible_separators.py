"""FCI's second stage: with hidden variables, a separating set may hold more than neighbours.

If any set separates x and y, then one made of their ancestors does, each reached from an end along
a path of colliders that are ancestors too (Spirtes, Glymour and Scheines, 2000). Keeping to possible
ancestors, and to columns on some path between the ends, leaves far fewer sets than Possible-D-Sep.
"""

from dataclasses import dataclass

import networkx as nx
import numpy as np

from ci_plugins.graphs.marked import reach
from ci_plugins.graphs.triples import Triples
from ci_plugins.search.candidates import Pools
from ci_plugins.search.colliders import judge_triples
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.record import Pair
from ci_plugins.search.skeleton import Skeleton


@dataclass(frozen=True)
class _Listed:
    spent: Pools
    listed: dict[Pair, tuple[list[int], list[int]]]

    def __call__(self, pairs: np.ndarray) -> np.ndarray:
        spent = self.spent.members(pairs)
        fresh = np.zeros_like(spent)
        for i, (x, y) in enumerate(pairs.tolist()):
            for side, pool in enumerate(self.listed.get((x, y), ())):  # an edge restored since has none
                fresh[side, i, pool] = True
        fresh &= (fresh & ~spent).any(axis=2, keepdims=True)  # a pool of neighbours alone has nothing new
        return np.concatenate([spent, fresh])


def possible_separators(skeleton: Skeleton) -> Pools:
    triples = judge_triples(skeleton, trust_skeleton=True)
    neighbours, adjacent = skeleton.neighbours(), skeleton.adjacent
    barred = _sure_arrowheads(skeleton.inquiry, triples)
    possible_parents = [[b for b in around if (a, b) not in barred] for a, around in enumerate(neighbours)]
    ancestors = [reach([a], possible_parents.__getitem__) for a in range(len(neighbours))]

    def along_colliders(start: int, within: set[int]) -> list[int]:
        waiting = [(start, b) for b in neighbours[start] if b in within]
        seen = set(waiting)
        while waiting:
            a, b = waiting.pop()
            for c in neighbours[b]:
                may_collide = c != a and (adjacent[a, c] or not triples.is_non_collider(a, b, c))
                if may_collide and c in within and (b, c) not in seen:
                    seen.add((b, c))
                    waiting.append((b, c))
        return list({b for _, b in seen})

    listed = {}
    for edges in nx.biconnected_component_edges(nx.Graph(np.argwhere(adjacent | skeleton.untested).tolist())):
        block = {node for edge in edges for node in edge}
        for x, y in map(sorted, edges):
            allowed = set(np.flatnonzero(skeleton.knowledge.conditionable(np.array([[x, y]]))[0]).tolist())
            within = (ancestors[x] | ancestors[y]) & block & allowed
            listed[x, y] = along_colliders(x, within), along_colliders(y, within)
    return Pools(_Listed(Pools.neighbours(adjacent, skeleton.knowledge), listed), n_spent=2)


def _sure_arrowheads(inquiry: Inquiry, triples: Triples) -> set[Pair]:
    """Pairs (a, b) where b is no ancestor of a, even if the skeleton still has false edges.

    A collider shows that only if b depends on both ends given their separating set (Colombo et al., 2012).
    """
    arms = [(end, b, *given) for a, b, c, given in triples.colliders for end in (a, c)]
    width = max(map(len, arms), default=2)
    padded = np.array([arm + (-1,) * (width - len(arm)) for arm in arms], np.intp).reshape(-1, width)
    is_sure = ~inquiry.separates_padded(padded).reshape(-1, 2).any(axis=1)
    return {(end, b) for end, b in padded[is_sure.repeat(2), :2].tolist()}
