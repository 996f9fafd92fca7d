"""The order search, through `discover`."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks.designs import mixed_table, skeleton_f1
from benchmarks.graph_designs import arrows, cpdag, curved_table, errors, gaussian_table


def search(frame, **options):
    return cp.discover(frame, progress=False, **options)


def with_gaps(frame, share, seed):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def has_consistent_dag(found):
    """Dor and Tarsi (1992): peel off sinks whose open neighbours are joined to all their other neighbours."""
    graph = arrows(found)
    while len(graph):
        joined = graph | graph.T | np.eye(len(graph), dtype=bool)
        sinks = [
            j
            for j in range(len(graph))
            if not (graph[j] & ~graph[:, j]).any() and joined[np.ix_(graph[j], joined[j])].all()
        ]
        if not sinks:
            return False
        graph = np.delete(np.delete(graph, sinks[0], 0), sinks[0], 1)
    return True


def test_a_dense_graph_that_defeats_pc():
    cases = [gaussian_table(20, 6, 2000, seed) for seed in range(4)]
    ours = sum(errors(arrows(search(frame)), dag) for frame, dag in cases)
    of_pc = sum(errors(arrows(search(frame, algorithm="pc", test="regression_ci")), dag) for frame, dag in cases)
    assert ours < of_pc / 5


def test_curved_mixed_tables():
    cases = [curved_table(20, 3, 3000, seed) for seed in range(4)]
    assert np.mean([skeleton_f1(search(frame).skeleton, dag) for frame, dag in cases]) > 0.97


def test_additive_labels():
    cases = [mixed_table(15, 3000, seed, label_share=1.0) for seed in range(4)]
    assert sum(errors(arrows(search(frame)), dag) for frame, dag in cases) < 0.15 * sum(dag.sum() for _, dag in cases)


def test_missing_cells():
    cases = [mixed_table(15, 2000, seed) for seed in range(4)]
    assert np.mean([skeleton_f1(search(with_gaps(frame, 0.1, 0)).skeleton, dag) for frame, dag in cases]) > 0.95


def test_independent_columns_get_few_edges():
    frame, _ = mixed_table(150, 500, 0, degree=0)
    assert len(search(frame).edges) <= 0.002 * 150 * 149 / 2


def test_independent_rare_flags_get_few_edges(rng):
    assert len(search(pd.DataFrame(rng.random((500, 200)) < 0.03)).edges) <= 0.002 * 200 * 199 / 2


def test_more_rows_bring_no_false_edges_on_a_curved_table():
    frame, dag = curved_table(20, 3, 100_000, 2)
    assert np.sum(search(frame).skeleton.to_numpy() & ~(dag | dag.T)) / 2 <= 0.05 * dag.sum()


@pytest.mark.parametrize("n_rows", [300, 5000])
def test_every_edge_passed_alpha(n_rows):
    frame, _ = curved_table(15, 4, n_rows, 0)
    for alpha in (1e-12, 0.001, 0.1):
        pvalues = search(frame, alpha=alpha).edges.pvalue
        assert len(pvalues)
        assert (pvalues <= alpha).all()


def test_the_test_vetoes_what_the_score_proposes():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1))
    found = search(frame, algorithm="order", test=lambda x, y, z: float(2 in (x, y)))
    assert found.edges[["source", "target"]].to_numpy().tolist() == [[0, 1]]


def test_a_common_cause_that_only_the_test_can_see():
    """c sets the spread of a and b, and not their means."""
    n_right = 0
    for seed in range(40):
        c, a, b = np.random.default_rng(seed).normal(size=(3, 2000))
        frame = pd.DataFrame({"c": c > 0, "a": a * (0.4 + (c > 0)), "b": b * (0.4 + (c > 0))})
        n_right += search(frame).edges.iloc[:, :3].to_numpy().tolist() == [["a", "c", "---"], ["b", "c", "---"]]
    assert n_right >= 40 * 0.85


def test_a_larger_alpha_gives_a_denser_graph():
    frame, _ = mixed_table(20, 200, 0)
    strict, usual, loose = (len(search(frame, alpha=alpha).edges) for alpha in (1e-5, 0.01, 0.2))
    assert strict < usual < loose


@pytest.mark.parametrize("algorithm", ["order", "fci"])
@pytest.mark.parametrize(("n_rows", "share_missing"), [(300, 0), (300, 0.1), (5000, 0)])
def test_one_graph_under_any_order_of_rows_and_columns(algorithm, n_rows, share_missing):
    for seed in range(2):
        frame = with_gaps(curved_table(12, 4, n_rows, seed)[0], share_missing, seed)
        shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        first, second = (arrows(search(own, algorithm=algorithm)) for own in (frame, shuffled))
        places = frame.columns.get_indexer(shuffled.columns)
        assert (first[np.ix_(places, places)] == second).all()


def test_knowledge_is_obeyed_and_some_dag_fits():
    for seed in range(25):
        rng, (frame, _) = np.random.default_rng(seed), mixed_table(10, 400, seed, degree=4)
        names = rng.permutation(frame.columns).tolist()  # an order that has nothing to do with the truth
        pairs = [(names[a], names[b]) for a, b in np.sort(rng.permutation(10).reshape(5, 2))]
        forbidden = [*pairs[2:], pairs[2][::-1]]
        found = search(frame, tiers=[names[:2], names[4:6], names[8:]], required=pairs[:2], forbidden=forbidden)
        graph = pd.DataFrame(arrows(found), frame.columns, frame.columns)
        assert all(graph.loc[a, b] and not graph.loc[b, a] for a, b in pairs[:2])
        assert not any(graph.loc[a, b] for a, b in forbidden)
        directed = nx.DiGraph(graph & ~graph.T)
        assert not any(nx.has_path(directed, late, early) for late in names[8:] for early in names[:2] + names[4:6])
        assert has_consistent_dag(found)


def test_only_what_the_data_show_is_oriented():
    dag = np.zeros((6, 6), dtype=bool)
    dag[[0, 1, 3, 4], [1, 2, 5, 5]] = True  # a chain, and a collider
    assert (arrows(search(mixed_table(6, 3000, 0, dag=dag)[0])) == cpdag(dag)).all()


def test_near_misses_name_a_weak_edge():
    a, b, c, d = np.linalg.qr(np.random.default_rng(0).normal(size=(1000, 4)))[0].T
    found = search(pd.DataFrame({"a": a, "b": b + 0.07 * a, "c": c, "d": d + c}))
    nearest = found.near_misses.iloc[0]
    assert (nearest.source, nearest.target) == ("a", "b")
    assert 0.01 < nearest.pvalue < 0.1
    assert f"{nearest.pvalue:.2g}" in repr(found)


def test_the_default_suits_the_test():
    frame, _ = mixed_table(4, 200, 0, label_share=0)
    defaults = {
        test: search(frame, test=test).plan.search.algorithm for test in ("regression_ci", "e_value", "fisherz")
    }
    assert defaults == {"regression_ci": "order", "e_value": "pc", "fisherz": "pc"}


def test_a_column_that_only_some_rows_have_takes_no_edge_away():
    """The day of a death is known only for the dead, and for a few by mistake."""
    for seed in (*range(10), 44):  # in the last, the edge falls beside the day, and must be tried again
        rng = np.random.default_rng(seed)
        age = rng.normal(size=1600)
        dead = age + rng.logistic(size=1600) > 1.5
        day = np.where(dead | (np.arange(1600) < 5), rng.uniform(1, 30, 1600), np.nan)
        assert search(pd.DataFrame({"age": age, "dead": dead, "day": day})).skeleton.loc["age", "dead"]


def test_a_table_where_the_score_s_wrong_direction_must_be_turned():
    """v3 --> v4 <-- v5, where the score likes v4 --> v5 better, and then needs v3 --> v5 too."""
    frame, dag = curved_table(12, 4, 5000, seed=1)
    assert errors(arrows(search(frame)), dag) == 0
