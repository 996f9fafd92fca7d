"""With d-separation as the test, the search must return the true CPDAG or PAG."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks.arrowheads import true_cpdag
from benchmarks.designs import causal_order, random_dag
from tests.search.true_pag import true_pag


def oracle_search(dag, n_observed=None, algorithm="pc", **options):
    """The first columns are observed. The cells are noise, and only set the order of ties."""
    graph, n_observed = nx.DiGraph(dag), n_observed or len(dag)
    frame = pd.DataFrame(np.random.default_rng(dag.sum()).normal(size=(20, n_observed))).add_prefix("v")
    return cp.discover(
        frame, algorithm, lambda x, y, z: float(nx.is_d_separator(graph, x, y, set(z))), progress=False, **options
    )


def hidden_causes(rng):
    n_observed, n_hidden = rng.integers(5, 8), rng.integers(1, 4)
    dag = np.zeros((n_observed + n_hidden,) * 2, dtype=bool)
    dag[:n_observed, :n_observed] = random_dag(n_observed, rng.uniform(1, 2.6), rng)
    for hidden in range(n_observed, len(dag)):
        dag[hidden, rng.choice(n_observed, 2, replace=False)] = True
    return dag, n_observed


def fci_is_right(dag, n_observed):
    """Fail on a wrong PAG, and return False if the true one is out of reach."""
    truth = true_pag(dag, n_observed)
    if truth is not None:
        found = oracle_search(dag, n_observed, algorithm="fci")
        assert (found.to_causallearn().graph == truth).all(), np.argwhere(dag).tolist()
    return truth is not None


def test_pc_returns_the_true_cpdag():
    rng = np.random.default_rng(0)
    for _ in range(300):
        dag = random_dag(rng.integers(3, 10), rng.uniform(1, 4), rng)
        assert (oracle_search(dag).to_causallearn().graph == true_cpdag(dag)).all()


@pytest.mark.parametrize("seed", range(2))
def test_fci_returns_the_true_pag(seed):
    rng = np.random.default_rng(seed)
    assert sum(fci_is_right(*hidden_causes(rng)) for _ in range(35)) >= 0.8 * 35


def test_fci_finds_separators_beyond_the_neighbours():
    """Spirtes, Glymour and Scheines's example, under random additions: only {1, 2, 3} separates 0 from 4."""
    rng = np.random.default_rng(0)
    edges = [(2, 1), (2, 3), (1, 4), (3, 0), (7, 0), (7, 1), (8, 3), (8, 4)]
    beyond = 0
    for _ in range(24):
        dag = np.zeros((9, 9), dtype=bool)
        dag[tuple(zip(*edges))] = True
        for i, j in rng.integers(7, size=(4, 2)):
            dag[i, j] |= not nx.has_path(nx.DiGraph(dag), j, i)
        if fci_is_right(dag, 7):
            beyond += len(oracle_search(dag, 7).edges) > len(oracle_search(dag, 7, algorithm="fci").edges)
    assert beyond >= 4


def test_true_knowledge_adds_only_true_arrows():
    rng = np.random.default_rng(1)
    for _ in range(100):
        dag = random_dag(8, 3, rng)
        order, edges = causal_order(dag), np.argwhere(dag).tolist()
        known = {"tiers": [order[:2], order[3:5], order[6:]], "required": edges[:1]}
        found = oracle_search(dag, forbidden=[edge[::-1] for edge in edges[1:2]], **known)
        assert (found.skeleton.to_numpy() == dag | dag.T).all()
        assert all(dag[a, b] for a, b in found.graph.ends() if found.graph.is_directed(a, b))
        assert all(found.graph.is_directed(*edge) for edge in edges[:2])


def test_a_tier_does_not_rule_out_a_hidden_cause():
    found = oracle_search(np.array([[False, True], [False, False]]), algorithm="fci", tiers=[["v0"], ["v1"]])
    assert found.edges.kind.tolist() == ["o->"]


def test_a_banned_pair_makes_no_collider():
    triangle = np.triu(np.ones((3, 3), dtype=bool), 1)
    found = oracle_search(triangle, forbidden=[("v0", "v2"), ("v2", "v0")])
    assert found.edges.kind.tolist() == ["---", "---"]


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_max_depth_binds_in_every_stage(algorithm):
    sizes = []

    def always_dependent_but_for_one_pair(x, y, z):
        sizes.append(len(z))
        return float({x, y} == {0, 1})

    frame = np.random.default_rng(0).normal(size=(20, 7))
    cp.discover(frame, algorithm, always_dependent_but_for_one_pair, max_depth=2, progress=False)
    assert max(sizes) == 2
