"""Roots, sinks, named tiers, lists and patterns."""

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks.designs import mixed_table, random_dag
from ci_plugins.cli.words import parse_tiers
from ci_plugins.errors import OptionError
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.table import Names
from tests.search.test_oracle import oracle_search

NAMES = Names(["age", "lab_a", "lab_b", "dose", "death"])


def pairs(matrix):
    return {(NAMES.names[i], NAMES.names[j]) for i, j in np.argwhere(matrix)}


def test_tiers_keep_their_names_and_a_name_wins_over_a_pattern():
    known = Knowledge.of(NAMES, {"end": "death", "none": [], 2020: ["*"], "late": ["lab_b"]})
    assert known.tier.tolist() == [2, 2, 3, 2, 0]
    assert known.reordered(np.arange(5)[::-1]).tier_names == ("end", "none", "2020", "late")
    assert Knowledge.of(NAMES, [["age"], "d*"]).tier_names == ()


@pytest.mark.parametrize(
    ("tiers", "titles"),
    [
        ({"death": 2, "age": 0, "lab_*": 1, "dose": 1}, ()),
        ({"age": -1.5, ("lab_*", "dose"): np.int64(9), "death": 10}, ()),
        (parse_tiers(["death=10", "*=9", "age=1"], NAMES.names), ()),
        ({10: ["death"], 9: "*", 1: ["age"]}, ("1", "9", "10")),
        (parse_tiers(["10=death", "9=lab_*,dose", "1=age"], NAMES.names), ("1", "9", "10")),
        ({"b": [0], "a": [1, 2, 3], "c": [4]}, ("b", "a", "c")),
        ({"age": "age", "dose": ["dose", "lab_*"], "death": ["death"]}, ("age", "dose", "death")),
    ],
)
def test_every_dict_of_tiers_is_read_as_meant(tiers, titles):
    known = Knowledge.of(NAMES, tiers)
    assert (known.tier.tolist(), known.tier_names) == ([0, 1, 1, 1, 2], titles)


def test_a_column_that_is_named_by_digits_is_no_rank():
    assert Knowledge.of(Names(["2020", "2019"]), {"before": ["2019"], "after": "2020"}).tier.tolist() == [1, 0]


def test_ranks_direct_the_edges_whatever_the_order_of_the_columns(rng):
    frame = pd.DataFrame(np.cumsum(rng.normal(size=(500, 3)), axis=1), columns=["age", "bp", "stroke"]).iloc[:, ::-1]
    found = cp.discover(frame, "pc", "regression_ci", tiers={"age": 0, "bp": 1, "stroke": 2}, progress=False)
    assert sorted(found.to_networkx().edges) == [("age", "bp"), ("bp", "stroke")]


def test_pairs_take_lists_and_patterns():
    known = Knowledge.of(NAMES, None, [("lab_a", "lab_b")], [("lab_*", "lab_*"), (["age", "dose"], ["dose", "death"])])
    assert pairs(known.required) == {("lab_a", "lab_b")}
    assert pairs(known.forbidden) == {("lab_b", "lab_a"), ("age", "dose"), ("age", "death"), ("dose", "death")}
    known = Knowledge.of(NAMES, None, [("age", "lab_*")], [("age", "lab_b"), ("do*", "do*")])
    assert (pairs(known.required), pairs(known.forbidden)) == ({("age", "lab_a")}, {("age", "lab_b")})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"roots": "age", "sinks": ["age"]}, "'age' is both a root and a sink"),
        ({"roots": "lab_*", "required": [("age", "lab_b")]}, "'age' -> 'lab_b' is required, but 'lab_b' is a root"),
        ({"sinks": "death", "required": [("death", "age")]}, "but 'death' is a sink"),
        ({"sinks": "deaths*"}, "matches no column"),
        ({"tiers": ["lab_*", "*_a"]}, "'lab_a' is in two tiers"),
        ({"tiers": "age"}, "a list or a dict"),
        ({"tiers": {"Age": 0, "Death": 1}}, "gives 'Age' the rank 0. There is no column 'Age'. Did you mean 'age'"),
        ({"tiers": {"age": 0, "late": ["death"]}}, "holds ranks, but gives 'late'"),
        ({"tiers": {"age": 0, "death": np.nan}}, "holds ranks, but gives 'death' nan"),
        ({"tiers": {0: 1, 1: 2, 2: 0}}, "either could be the columns"),
        ({"required": [("age", "lab_*")], "forbidden": [("*", "lab_a")]}, "both required and forbidden"),
        ({"forbidden": [("age", "age")]}, "to itself"),
        ({"forbidden": [("age", None)]}, "pairs"),
    ],
)
def test_contradictions_are_refused(options, words):
    with pytest.raises(OptionError, match=words):
        Knowledge.of(NAMES, **options)


def test_a_late_root_leaves_a_free_column_free():
    known = Knowledge.of(NAMES, ["lab_a", "dose"], roots=["age", "dose"], sinks="death")
    assert pairs(known.follows) == {
        *((late, "age") for late in ("lab_a", "lab_b", "death")),
        *(("death", early) for early in ("lab_a", "lab_b", "dose")),
        ("dose", "lab_a"),
    }
    assert {("age", "dose"), ("lab_a", "dose"), ("death", "lab_b")} <= pairs(known.never_causes)
    assert known.conditionable(np.array([[1, 2], [0, 3]])).tolist() == [[1, 0, 0, 1, 0], [0] * 5]


@pytest.mark.parametrize("algorithm", ["order", "pc", "fci"])
def test_even_false_roots_and_sinks_are_obeyed(algorithm, rng):
    for seed in range(4):
        frame = mixed_table(8, 400, seed)[0]
        names = rng.permutation(frame.columns).tolist()
        roots, sinks = names[:2], names[2:4]
        edges = cp.discover(frame, algorithm, "regression_ci", roots=roots, sinks=sinks, progress=False).edges
        for source, target, kind in zip(edges.source, edges.target, edges.kind):
            assert kind[-1] == ">" or not (source in roots or target in sinks)
            assert kind[0] == "<" or not (target in roots or source in sinks)


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_true_roots_and_sinks_cost_no_edge_and_reverse_none(algorithm, rng):
    for _ in range(20):
        dag = random_dag(7, 2.5, rng)
        roots, sinks = np.flatnonzero(~dag.any(axis=0)), np.flatnonzero(~dag.any(axis=1) & dag.any(axis=0))
        marks = oracle_search(dag, algorithm=algorithm, roots=roots, sinks=sinks).graph.matrix()
        assert ((marks != 0) == (dag | dag.T)).all()
        assert not (marks[dag] == 1).any()


def test_two_roots_can_only_share_a_hidden_cause(rng):
    hidden, a, b, y = rng.normal(size=(4, 500))
    frame = pd.DataFrame({"a": hidden + a, "b": hidden + b, "y": hidden + a + y})
    found = cp.discover(frame, roots=["a", "b"], progress=False)
    assert found.edges.iloc[:, :3].to_numpy().tolist() == [["a", "y", "-->"]]
    assert "The arrowhead at y: a is a root" in found.explain("a", "y")
    assert cp.discover(frame, "fci", roots=["a", "b"], progress=False).edges.kind.tolist() == ["<->", "-->"]


def test_a_pattern_or_one_indicator_stands_for_a_folded_label(rng):
    site = rng.integers(3, size=300)
    frame = pd.get_dummies(pd.DataFrame({"site": site.astype(str), "y": site + rng.normal(size=300)}))
    for roots in ("site_?", "site_1"):
        found = cp.discover(frame, roots=roots, forbidden=[("site_*", "site_*")], progress=False)
        assert list(found.to_networkx().edges) == [("site", "y")]


def test_the_effects_and_types_hear_of_roots_sinks_and_patterns(rng):
    frame = pd.DataFrame(np.cumsum(rng.normal(size=(400, 4)), axis=1), columns=["r1", "r2", "x", "y"])
    for cause, effect in (("r1", "r2"), ("x", "r1"), ("y", "x")):
        found = cp.effect_confidence_set(frame, cause, effect, roots="r?", sinks="y", progress=False)
        assert found.zero_plausible and not found.intervals
    assert not cp.effect_confidence_set(frame, "r1", "x", "exact", roots="x").intervals
    found = cp.effect_confidence_set(frame, "x", "y", tiers=["*", "y"], roots="r1", sinks="r2")
    assert found.intervals == cp.effect_confidence_set(frame, "x", "y", adjust="r1").intervals
    with pytest.raises(OptionError, match="One column is needed"):
        cp.effect_confidence_set(frame, "r?", "y")
    types = cp.RegressionCI(frame.round().abs(), types={"r1": "continuous", "*": "count"}).types
    assert list(types.values()) == ["continuous", "count", "count", "count"]
