"""The independences that a DAG implies among its measured nodes. Latent nodes have negative numbers."""

from collections.abc import Sequence
from itertools import combinations

import networkx as nx


def implied_independences(dag: nx.DiGraph, order: Sequence[int]) -> list[tuple[int, ...]]:
    """One (a, b, *given) for each pair that some measured set separates. The `order` of the columns breaks ties.

    The set is the parents of both ends (Shipley, 2000), which leaves the least of either unexplained.
    Where a parent is latent, other ancestors may have to block its paths, and there may be none that can.
    """
    measured = [j for j in order if j in dag]
    found = []
    for a, b in combinations(measured, 2):
        if dag.has_edge(a, b) or dag.has_edge(b, a):
            continue
        parents = {*dag.predecessors(a), *dag.predecessors(b)}
        given = {j for j in parents if j >= 0}
        if given != parents:
            given = nx.find_minimal_d_separator(dag, a, b, included=given, restricted=set(measured) - {a, b})
        if given is not None:
            found.append((a, b, *sorted(given)))
    return found
