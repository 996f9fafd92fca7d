"""Tables drawn from the networks of bnlearn's repository, which pgmpy ships, with their true graphs."""

import gzip
import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

GAUSSIAN = ("ecoli70", "magic-niab", "magic-irri", "arth150")
DISCRETE = ("child", "insurance", "alarm", "hepar2", "hailfinder", "win95pts", "water", "asia", "sachs")


def _file(name):
    if (package := find_spec("pgmpy")) is None:
        raise ModuleNotFoundError("the networks are read from pgmpy's files; see docs/hosts.md", name="pgmpy")
    return Path(package.origin).parent / "utils/example_models" / name


@cache
def _discrete(name):
    """For each node its parents, and its probabilities by their levels and its own."""
    text = gzip.decompress(_file(f"{name}.bif.gz").read_bytes()).decode()
    levels = {
        node: listed.replace(",", " ").split()
        for node, listed in re.findall(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{ (.*?) \};", text)
    }
    nodes = {}
    for heading, body in re.findall(r"probability \( (.*?) \) \{(.*?)\}", text, re.DOTALL):
        node, *parents = heading.replace("|", " ").replace(",", " ").split()
        chances = np.zeros([len(levels[own]) for own in (*parents, node)])
        for case, shares in re.findall(r"(?:table|\((.*?)\)) ([^;]*);", body):
            at = tuple(levels[parent].index(level) for parent, level in zip(parents, case.split(", ")))
            chances[at] = np.array(shares.split(","), dtype=float)
        nodes[node] = parents, chances
    return nodes


@cache
def _gaussian(name):
    return {node: (law["parents"], law) for node, law in json.loads(_file(f"{name}.json").read_text())["cpds"].items()}


def network_table(name, n_rows, seed):
    """The table, and the DAG as a matrix with [i, j] for i -> j."""
    rng, nodes, cells = np.random.default_rng(seed), (_gaussian if name in GAUSSIAN else _discrete)(name), {}
    graph = nx.DiGraph({node: parents for node, (parents, _) in nodes.items()}).reverse()
    for node in nx.topological_sort(graph):
        parents, law = nodes[node]
        if name in GAUSSIAN:
            slopes = law["coefficients"]
            mean = slopes["(Intercept)"][0] + sum(slopes[parent][0] * cells[parent] for parent in parents)
            cells[node] = mean + np.sqrt(law["variance"][0]) * rng.normal(size=n_rows)
        else:
            bounds = np.cumsum(law[tuple(cells[parent] for parent in parents)], axis=-1)[..., :-1]
            cells[node] = (rng.random((n_rows, 1)) >= bounds).sum(axis=1)
    frame = pd.DataFrame(cells)[list(nodes)]
    return frame if name in GAUSSIAN else frame.astype("category"), nx.to_numpy_array(graph, list(nodes), dtype=bool)


def true_separations(dag, n_queries, rng):
    """Queries (x, y, *z): a column, one near it that does not descend from it, and the first one's parents."""
    graph, found = nx.DiGraph(dag), []
    near = dict(nx.all_pairs_shortest_path_length(graph.to_undirected(), cutoff=3))
    for x in graph:
        others = near[x].keys() - nx.descendants(graph, x) - {x, *graph.predecessors(x)}
        found += [[x, y, *graph.predecessors(x)] for y in sorted(others)]
    return [found[i] for i in rng.permutation(len(found))[:n_queries]]
