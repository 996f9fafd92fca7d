"""Arrowhead precision and recall against the true CPDAG, beside causal-learn's `pc` with the same test."""

from itertools import chain

import numpy as np
from causallearn.graph.Dag import Dag
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.DAG2CPDAG import dag2cpdag

import ci_plugins as cp
from benchmarks.designs import mixed_table
from benchmarks.timing import header, row
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.graphs.meek import orient_pc
from ci_plugins.graphs.triples import Collider, Triples
from ci_plugins.search.candidates import Pools
from ci_plugins.search.colliders import unshielded_triples
from ci_plugins.search.plan import Plan


def true_cpdag(dag):
    nodes = [GraphNode(f"v{j}") for j in range(len(dag))]
    graph = Dag(nodes)
    for i, j in np.argwhere(dag):
        graph.add_directed_edge(nodes[i], nodes[j])
    return dag2cpdag(graph).graph


def majority_triples(skeleton):
    """The rival rule (Colombo and Maathuis, 2014): the separating sets vote."""
    pools, shares = Pools.neighbours(skeleton.adjacent, skeleton.knowledge), {}
    pairs, owners, middles = unshielded_triples(skeleton)
    for i, (a, c) in enumerate(pairs.tolist()):
        batches = chain(*(pools.batches(pairs[[i]], size) for size in range(len(skeleton.adjacent))))
        sets = [given for _, queries in batches for given in queries[skeleton.inquiry.separates(queries), 2:]]
        shares |= {(a, b, c): np.mean([b in given for given in sets]) for b in middles[owners == i].tolist() if sets}
    colliders = [Collider(*triple, ()) for triple in sorted(shares, key=shares.get) if shares[triple] < 0.5]
    return Triples(colliders, lambda a, b, c: shares.get((min(a, c), b, max(a, c)), 0) > 0.5, skeleton.separator)


def ours(frame):
    return cp.discover(frame, "pc", "regression_ci", progress=False).graph.matrix()


def by_majority(frame):
    plan = Plan(frame, "pc", "regression_ci")
    with plan.search.skeleton(plan.test.runner, plan.table) as skeleton:
        graph = MarkedGraph.unoriented(skeleton.neighbours(), is_pag=False)
        return orient_pc(graph, skeleton.knowledge, majority_triples(skeleton)).renumbered(plan.search.order).matrix()


def host(frame):
    return pc(frame.to_numpy(float), 0.01, "regression_ci", show_progress=False).G.graph


def precision_and_recall(search, design, runs):
    counts = np.zeros(3)
    for seed in range(runs):
        frame, dag = mixed_table(design[0], design[1], seed, *design[2:])
        found, true = search(frame) == 1, true_cpdag(dag) == 1
        counts += [(found & true).sum(), found.sum(), true.sum()]
    return counts[0] / counts[1:]


if __name__ == "__main__":
    header("Columns × rows, share of labels, mean degree", "Our PC", "With majority votes", "causal-learn `pc`")
    for design in ((15, 500, 0.5, 3), (20, 2000, 0.5, 3), (20, 300, 0, 2), (20, 1000, 0, 3), (15, 3000, 0, 4)):
        scores = [precision_and_recall(search, design, 30) for search in (ours, by_majority, host)]
        row("{} × {:,}, {}, {}".format(*design), *("{:.2f}, {:.2f}".format(*score) for score in scores))
