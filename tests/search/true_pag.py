"""The PAG by its definition: the marks that all equivalent ancestral graphs share.

causal-learn's dag2pag is no oracle: it can put an arrowhead at a true ancestor.
"""

from itertools import combinations

import networkx as nx
import numpy as np


def true_pag(dag, n_observed, most_edges=11):
    """In causal-learn's layout, or None where there are too many edges to try every orientation."""
    graph, observed = nx.DiGraph(dag), set(range(n_observed))
    separators = {
        (a, b): nx.find_minimal_d_separator(graph, a, b, restricted=observed - {a, b})
        for a, b in combinations(range(n_observed), 2)
    }
    edges = [pair for pair, given in separators.items() if given is None]
    if len(edges) > most_edges:
        return None
    apart = {pair: given for pair, given in separators.items() if given is not None}
    marks, members = np.zeros((n_observed, n_observed), int), []

    def colliders_agree():
        return all(
            (marks[m, a] == marks[m, b] == 1) == (m not in given)
            for (a, b), given in apart.items()
            for m in observed
            if marks[m, a] and marks[m, b]
        )

    def is_equivalent():
        candidate = nx.DiGraph(marks == -1)
        bidirected = [(a, b) for a, b in edges if marks[a, b] == marks[b, a]]
        if not nx.is_directed_acyclic_graph(candidate):
            return False
        if any(nx.has_path(candidate, a, b) or nx.has_path(candidate, b, a) for a, b in bidirected):
            return False
        candidate.add_edges_from((pair, end) for pair in bidirected for end in pair)
        return all(nx.is_d_separator(candidate, a, b, given) for (a, b), given in apart.items())

    def orient(remaining):
        if not remaining:
            members.extend([marks.copy()] * is_equivalent())
            return
        a, b = remaining[0]
        for marks[a, b], marks[b, a] in ((-1, 1), (1, -1), (1, 1)):  # noqa: B020
            if colliders_agree():
                orient(remaining[1:])
        marks[a, b] = marks[b, a] = 0

    orient(edges)
    return np.where((np.array(members) == members[0]).all(axis=0), members[0], 2)
