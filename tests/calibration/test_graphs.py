"""Searches and the check of a given graph: false edges, missed edges and wrong arrows."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks.check import ALPHA, table_and_graph
from benchmarks.designs import mixed_table
from benchmarks.graph_designs import cpdag, gaussian_table
from tests.rates import assert_level, assert_rate, known_failure, runs

pytestmark = [pytest.mark.calibration, pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")]
search = partial(cp.discover, progress=False)
UNTESTED = known_failure("an arrow is drawn though no test supports its direction")


def seed_from(rng):
    return int(rng.integers(2**32))


def assert_usually(is_found):
    assert_rate(runs(is_found), promised=0.9, catches=0.7, name="power")


def test_a_true_graph_is_seldom_rejected():
    def pvalue(rng):
        found = cp.check_graph(*table_and_graph(8, 500, 0, seed_from(rng)), alpha=ALPHA, progress=False)
        return [np.nan if len(found.untested) else found.pvalue] * bool(len(found.tests))

    assert_level(runs(pvalue), ALPHA, catches=0.10)


def test_an_omitted_edge_heads_the_violations():
    def is_first(rng):
        frame, graph = table_and_graph(8, 2000, 0, seed_from(rng))
        graph.remove_edge(*(edge := list(graph.edges)[rng.integers(len(graph.edges))]))
        first = cp.check_graph(frame, graph, alpha=ALPHA, progress=False).violations.head(1)
        return {*first.source, *first.target} == set(edge)

    assert_usually(is_first)


def test_select_holds_the_false_discovery_rate():
    def selected(rng):
        frame, dag = mixed_table(12, 1000, seed_from(rng), label_share=0, degree=1)
        chosen = search(frame.to_numpy(), "pc", "regression_ci", alpha=0.2).select(fdr=0.1)
        return sum(dag[a, b] or dag[b, a] for a, b in zip(chosen.source, chosen.target)), len(chosen), dag.sum()

    false = ((n - right) / max(n, 1) for right, n, _ in runs(selected))
    assert_rate(false, promised=0.1, catches=0.16, name="false discovery rate")
    assert_rate((right / n if n else [] for right, _, n in runs(selected)), promised=0.95, catches=0.85, name="recall")


def arrows_of(edges):
    return [(int(a[1:]), int(b[1:])) for a, b in edges[edges.kind == "-->"][["source", "target"]].to_numpy()]


def share_wrong(arrows, dag):
    graph = nx.DiGraph(dag)
    return np.mean([not nx.has_path(graph, *arrow) for arrow in arrows] or 0)


@UNTESTED
@pytest.mark.parametrize(
    ("n_rows", "n_hidden", "promised", "catches"), [(1000, 0, 0.02, 0.06), (100, 0, 0.05, 0.12), (1000, 2, 0.05, 0.12)]
)
def test_an_arrow_points_from_a_cause_to_its_effect(n_rows, n_hidden, promised, catches):
    def wrong(rng):
        frame, dag = gaussian_table(10 + n_hidden, 3, n_rows, seed_from(rng))
        hidden = frame.columns[np.argsort(-dag.sum(axis=1), kind="stable")[:n_hidden]]
        return share_wrong(arrows_of(search(frame.drop(columns=hidden)).edges), dag)

    assert_rate(runs(wrong), promised=promised, catches=catches, name="share of wrong arrows")


def test_most_arrows_that_the_data_can_show_are_drawn():
    def recall(rng):
        frame, dag = gaussian_table(10, 3, 1000, seed_from(rng))
        drawn, compelled = arrows_of(search(frame).edges), np.argwhere(dag & ~cpdag(dag).T).tolist()
        return np.mean([(a, b) in drawn for a, b in compelled]) if compelled else []

    assert_rate(runs(recall), promised=0.6, catches=0.4, name="recall")


@known_failure("halves of the rows repeat a wrong direction")
def test_the_stable_arrows_are_right():
    def any_is_wrong(rng):
        frame, dag = gaussian_table(10, 3, 200, seed_from(rng))
        shares = search(frame).stability(10)
        return share_wrong(arrows_of(shares[shares.forward >= 0.8]), dag) > 0

    assert_rate(runs(any_is_wrong), promised=0.1, catches=0.3, name="share of tables with a wrong arrow")


@known_failure("an open edge gets the sign of one of its directions")
def test_a_sign_holds_in_the_true_graph():
    def is_wrong(rng):
        a, b, c = rng.normal(size=(3, 1000))
        edges = search(pd.DataFrame({"a": a, "b": (b := b + a / 2), "c": 2 * a + 2 * b + c})).edges
        return (edges.sign == "-").any()

    assert_rate(runs(is_wrong), promised=0.05, catches=0.12, name="share with a wrong sign")


def test_a_wide_table_of_noise_has_about_one_edge_at_most():
    has_several = runs(lambda rng: len(search(rng.normal(size=(60, 400))).edges) > 3)
    assert_rate(has_several, promised=0.02, catches=0.5, name="share with over three edges")


@known_failure("the order search's score does not see a dependence in spread alone")
def test_a_mild_dependence_in_spread():
    """The default test finds it nearly always."""

    def is_found(rng):
        cells = rng.normal(size=(1000, 10))
        cells[:, 1] = cells[:, 1] * np.exp(0.2 * cells[:, 0]) + cells[:, 2]
        return search(cells).skeleton.iloc[0, 1]

    assert_usually(is_found)


@known_failure("a weak edge between labels with rare levels is missed")
def test_a_weak_edge_between_labels_with_rare_levels():
    """With the rare levels merged, a chi-squared test finds it nearly always."""

    def is_found(rng):
        cells = rng.choice(6, (2000, 12), p=[0.6, 0.32, 0.02, 0.02, 0.02, 0.02])
        is_copied = (cells[:, :2] < 2).all(axis=1) & (rng.random(2000) < 0.15)
        cells[is_copied, 1] = cells[is_copied, 0]
        return search(pd.DataFrame(cells).astype("category")).skeleton.iloc[0, 1]

    assert_usually(is_found)


@known_failure("too few rows are complete to test the edge, and it stays")
def test_most_cells_of_several_columns_are_missing():
    def share_false(rng):
        frame, dag = gaussian_table(10, 3, 1000, seed_from(rng))
        found = search(frame.mask(rng.random(frame.shape) < [0.8, 0] * 5)).skeleton.to_numpy()
        return np.sum(found & ~(dag | dag.T)) / max(found.sum(), 1)

    assert_rate(runs(share_false), promised=0.05, catches=0.12, name="share of false edges")


def test_a_code_stored_as_a_number_keeps_its_edge():
    def is_found(rng):
        state = rng.integers(50, size=1000)
        y = 0.4 * rng.normal(size=50)[state] + rng.normal(size=1000)
        return search(pd.DataFrame({"state": state, "y": y})).skeleton.state.y

    assert_usually(is_found)


def test_a_chain_of_ratings_on_60_rows():
    def recall(rng):
        items = [rng.normal(size=60)]
        for _ in range(5):
            items.append(0.7 * items[-1] + 0.7 * rng.normal(size=60))
        ratings = 1 + np.digitize(np.transpose(items), [-1.2, -0.4, 0.4, 1.2])
        return np.diagonal(search(pd.DataFrame(ratings)).skeleton, 1).mean()

    assert_rate(runs(recall), promised=0.8, catches=0.6, name="recall")
