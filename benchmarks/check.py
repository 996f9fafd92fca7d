"""How often `check_graph` rejects a true DAG on curved mixed tables, and how often it finds an omitted edge.

An argument scales the number of runs.
"""

import sys
import warnings

import networkx as nx
import numpy as np

from benchmarks.graph_designs import curved_table
from benchmarks.timing import header, row
from ci_plugins.api.graph_check import check_graph

ALPHA = 0.05
DESIGNS = {(8, 500, 0): 1200, (8, 2000, 0): 300, (10, 1000, 2): 800, (15, 1000, 0): 150}  # with their runs


def table_and_graph(n_columns, n_rows, n_latent, seed):
    """The latent nodes are those with the most children."""
    frame, dag = curved_table(n_columns, 3, n_rows, seed)
    graph = nx.relabel_nodes(nx.DiGraph(dag), dict(enumerate(frame)))
    latent = sorted(graph, key=graph.out_degree, reverse=True)[:n_latent]
    nx.set_node_attributes(graph, dict.fromkeys(latent, True), "latent")
    return frame.drop(columns=latent), graph


def false_rejections(design, runs):
    """A run with an unanswered query counts as a rejection, and one whose graph implies nothing does not count."""
    checks = (check_graph(*table_and_graph(*design, seed), alpha=ALPHA, progress=False) for seed in range(runs))
    return np.array([own.pvalue <= ALPHA or len(own.untested) > 0 for own in checks if len(own.tests)])


def detections(design, runs):
    """With a random edge between two columns omitted: is the graph rejected, and does that pair head the violations?"""
    found = []
    for seed in range(runs):
        frame, graph = table_and_graph(*design, seed)
        if edges := list(graph.subgraph(frame).edges):
            graph.remove_edge(*(edge := edges[np.random.default_rng(seed).integers(len(edges))]))
            first = check_graph(frame, graph, alpha=ALPHA, progress=False).violations.head(1)
            found.append((len(first) > 0, {*first.source, *first.target} == set(edge)))
    return np.array(found)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scale = float(sys.argv[1]) if sys.argv[1:] else 1.0
    header("Nodes × rows, latent nodes", "True DAG rejected", "With an edge omitted", "That pair ranked first")
    for design, runs in DESIGNS.items():
        false, found = false_rejections(design, round(scale * runs)), detections(design, round(scale * runs / 4))
        shares = (f"{own.mean():.3f} of {len(own)}" for own in (false, *found.T))
        row("{} × {:,}, {}".format(*design), *shares)
