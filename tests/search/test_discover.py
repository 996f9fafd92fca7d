import contextlib
import itertools
import time
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pydot
import pytest
from causallearn.utils.cit import CIT

import ci_plugins as cp
from benchmarks import arrowheads
from benchmarks.designs import mixed_table, skeleton_f1
from ci_plugins.errors import DataError, OptionError, SearchTooLongError
from ci_plugins.independence.accelerator import LinearRanking
from ci_plugins.independence.runner import Runner

both_algorithms = pytest.mark.parametrize("algorithm", ["pc", "fci"])


def discover(frame, algorithm="pc", test="regression_ci", **options):
    return cp.discover(frame, algorithm, test, progress=False, **options)


class WithoutShortcuts(cp.RegressionCI):
    def _accelerator(self):
        return LinearRanking()


def messy(seed):
    frame, _ = mixed_table(12, 300, seed, degree=4)
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < [0.05, 0, 0] * 4)


@pytest.fixture
def collider(rng):
    a, b = rng.normal(size=(2, 1000))
    c = a + b + rng.normal(size=1000)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": np.where(c + rng.logistic(size=1000) > 0, "yes", "no")})


@both_algorithms
@pytest.mark.parametrize("seed", range(3))
def test_column_order_and_shortcuts_change_nothing(algorithm, seed):
    frame = messy(seed)
    found = discover(frame, algorithm, alpha=0.05)
    pd.testing.assert_frame_equal(
        found.edges, discover(frame.sample(frac=1, axis=1, random_state=1), algorithm, alpha=0.05).edges
    )
    tests = cp.RegressionCI(frame), WithoutShortcuts(frame)  # both ready: by name, FCI starts from the order search
    pd.testing.assert_frame_equal(*(discover(frame, algorithm, test, alpha=0.05).edges for test in tests))


@both_algorithms
def test_nor_does_column_order_with_the_crt(algorithm):
    one, other = (discover(frame, algorithm, "model_x_crt").edges for frame in (messy(0), messy(0).iloc[:, ::-1]))
    pd.testing.assert_frame_equal(one, other)


@both_algorithms
def test_even_false_knowledge_is_obeyed_without_a_cycle(algorithm, rng):
    for seed in range(8):
        frame = messy(seed)
        names = rng.permutation(frame.columns).tolist()
        tiers, forbidden = [names[:3], names[5:8]], [tuple(rng.choice(names[2:], 2, replace=False)) for _ in range(20)]
        edges = discover(frame, algorithm, alpha=0.2, tiers=tiers, required=[names[:2]], forbidden=forbidden).edges
        arcs = nx.DiGraph(edges[edges.kind == "-->"][["source", "target"]].to_numpy().tolist())
        arcs.add_nodes_from(names)
        assert nx.is_directed_acyclic_graph(arcs)
        assert arcs.has_edge(*names[:2])
        assert not any(arcs.has_edge(*pair) for pair in forbidden)
        assert not any(nx.has_path(arcs, late, early) for late in tiers[1] for early in tiers[0])


def test_the_graphs_are_good():
    frame, dag = mixed_table(30, 5000, seed=0)
    assert skeleton_f1(discover(frame).skeleton, dag) >= 0.97
    ours, theirs = (
        arrowheads.precision_and_recall(s, (15, 1000, 0.3, 3), 10) for s in (arrowheads.ours, arrowheads.host)
    )
    assert (ours >= theirs).all()


def test_an_edge_s_pvalue_is_the_largest_that_the_search_met(mixed):
    exhaustive = WithoutShortcuts(mixed)
    discover(mixed, test=exhaustive)
    for source, target, _, pvalue, *_ in discover(mixed).edges.itertuples(index=False):
        pair = set(exhaustive.table.positions([source, target]))
        assert pvalue == max(r.pvalue for query, r in exhaustive.runner.cache.results.items() if set(query[:2]) == pair)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tiers": [["a"], ["C"]]}, "Did you mean 'c'"),
        ({"tiers": [["a"], ["a"]]}, "two tiers"),
        ({"tiers": [["a"], ["c"]], "required": [("c", "b"), ("b", "a")]}, "later tier"),
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "both required and forbidden"),
        ({"required": ("a", "b")}, "pairs"),
        ({"max_dept": 1}, "Did you mean 'max_depth'"),
        ({"algorithm": "ges"}, "unknown"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"max_depth": -1}, "at least 0"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options_fail_before_any_test(options, words, collider):
    with pytest.raises(OptionError, match=words):
        discover(collider, test=lambda *query: pytest.fail("a test ran"), **options)


def test_a_ready_test_must_hold_the_same_table(collider):
    assert len(discover(collider, test=cp.RegressionCI(collider.to_numpy())).edges) == 3
    with pytest.raises(OptionError, match="'a' is not the one"):
        discover(collider, test=cp.RegressionCI(collider.assign(a=-collider.a)))


def test_causal_learn_s_tests(collider):
    numbers = collider[["a", "b", "c"]]
    for test in ("fisherz", CIT(numbers.to_numpy(), "fisherz")):
        assert discover(numbers, test=test).edges.kind.tolist() == ["-->", "-->"]
    with pytest.raises(DataError, match="'a' has missing cells"):
        discover(numbers.assign(a=numbers.a.shift()), test="fisherz")


def test_explain_and_print(collider):
    with pytest.warns(cp.CIPluginsWarning, match="constant: '<i>'"):
        found = discover(collider.assign(**{"<i>": 0}))
    assert "separated given c (p = " in found.explain("a", "d")
    assert "collide" in found.explain("a", "c")
    assert "rule 1" in found.explain("d", "c")
    assert "constant" in found.explain("a", "<i>")
    assert all(part in str(found) for part in ("binary: d", "c --> d", "'<i>' is constant"))
    assert "<i>" not in found._repr_html_()


def test_exports(collider):
    odd = 'a "x" \\ <&>'
    found = discover(collider.rename(columns={"a": odd}), "fci")
    arcs = {(odd, "c", "o->"), ("b", "c", "o->"), ("c", "d", "-->")}
    assert (
        set(found.to_networkx().edges(data="kind"))
        == set(nx.parse_graphml(found.to_graphml()).edges(data="kind"))
        == arcs | {("c", odd, "<-o"), ("c", "b", "<-o")}
    )
    dot = pydot.graph_from_dot_data(found.to_dot())[0]
    assert sorted(edge.get("arrowtail") for edge in dot.get_edges() if not edge.get("style")) == [
        "none",
        "odot",
        "odot",
    ]
    host = found.to_causallearn()
    assert {str(edge) for edge in host.get_graph_edges()} == {f"{a} {kind} {b}" for a, b, kind in arcs}
    c, d = host.get_nodes()[2:]
    assert host.is_ancestor_of(c, d)
    assert not host.is_ancestor_of(d, c)


def test_methods_suggest_keywords(collider):
    found = discover(collider)
    with pytest.raises(TypeError, match="Did you mean 'n_resamples'"):
        found.stability(n_samples=3)
    with pytest.raises(TypeError, match="Did you mean 'level'"):
        found.effect("a", "c", levels=0.9)


def test_stability(collider):
    shares = discover(collider).stability(20)
    assert (shares[shares.kind != ""].share == 1).all()
    assert (shares[shares.kind == ""].share < 0.3).all()
    assert shares.set_index("target").forward["d"] > 0.7


def test_select_drops_the_false_edges_of_a_loose_search():
    frame, dag = mixed_table(12, 1000, seed=0, label_share=0, degree=1)
    found = discover(frame.to_numpy(), alpha=0.2)
    chosen = found.select(fdr=0.01)
    assert set(map(frozenset, zip(chosen.source, chosen.target))) == set(map(frozenset, np.argwhere(dag).tolist()))
    assert len(chosen) < len(found.edges)


def test_an_interrupted_search_resumes(tmp_path, monkeypatch):
    frame, exceeds, calls = messy(0), Runner._exceeds, iter(range(100, -1, -1))
    whole = discover(frame).test.cache_info().misses

    def interrupted(*arguments):
        if not next(calls):
            raise KeyboardInterrupt
        return exceeds(*arguments)

    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(Runner, "_exceeds", interrupted)
        discover(frame, cache_path=tmp_path / "c")
    assert discover(frame, cache_path=tmp_path / "c").test.cache_info().misses == whole - 100
    assert discover(frame, cache_path=tmp_path / "c").test.cache_info().misses == 0


def test_a_hub_stops_the_search_with_advice(rng, monkeypatch):
    monkeypatch.setattr(time, "perf_counter", itertools.count(0, 1e-9).__next__)  # the clock has no say
    causes = pd.DataFrame(rng.normal(size=(5000, 45))).add_prefix("v")
    frame = causes.assign(hub=causes.sum(axis=1) + rng.normal(size=5000))
    with pytest.raises(SearchTooLongError, match="'hub'.*max_depth"):
        discover(frame)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert discover(frame, max_depth=2).skeleton.hub.sum() == 45


def test_the_progress_bar(collider, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    cp.discover(collider, "pc")
    assert "Skeleton, depth 1" in capsys.readouterr().err


def test_printing_runs_no_test(collider):
    asked, plain = [], cp.RegressionCI(collider)
    found = discover(collider, test=lambda *query: asked.append(query) or plain(*query))
    asked.clear()
    assert "p = " in str(found)
    assert "c" in found._repr_html_()
    assert not asked


def test_a_pair_forbidden_both_ways_may_share_a_hidden_cause(collider):
    both_ways = {"forbidden": [("a", "c"), ("c", "a")]}
    assert discover(collider[["a", "c"]], "fci", **both_ways).edges.kind.tolist() == ["<->"]
    assert discover(collider[["a", "c"]], "pc", **both_ways).edges.empty


def test_a_search_past_the_limit_is_refused_at_once():
    with pytest.raises(DataError, match="limit of a search is 5,000"):
        discover(np.zeros((3, 5001)))


def test_a_wide_table_of_noise(rng):
    found = discover(rng.normal(size=(100, 500)), "pc", "regression_ci", max_depth=0)
    assert len(found.edges) == pytest.approx(0.01 * 500 * 499 / 2, rel=0.08)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(found.edges.query("kind == '-->'").iloc[:, :2].to_numpy().tolist()))


def test_messages_name_what_the_user_typed(collider):
    with pytest.raises(TypeError, match="^Discovery.effect has no keyword 'tiers'"):
        discover(collider).effect("a", "c", tiers=[])
    with pytest.raises(TypeError, match="^effect_confidence_set with this test has no .*Did you mean 'contrast'"):
        cp.effect_confidence_set(collider, "a", "c", contrasts=(0, 1))
