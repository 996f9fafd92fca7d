"""Integer names, patterns, and the order of levels."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import ci_plugins as cp
from ci_plugins.errors import OptionError
from ci_plugins.table import Names


@pytest.fixture
def numbered(rng):
    a, b, c = rng.normal(size=(3, 800))
    return pd.DataFrame({1: a, 2: 2 * a + b, 3: c})


def test_an_integer_is_a_name_where_names_are_integers(numbered):
    found = cp.discover(numbered, required=[(1, 2)], types={3: "continuous"}, progress=False)
    assert found.edges[["source", "target", "kind"]].to_numpy().tolist() == [[1, 2, "-->"]]
    assert found.explain(1, 2).startswith("1 --> 2")
    effect = found.effect(1, 2, n_searches=3)
    assert (effect.cause, effect.effect, 2 in effect) == (1, 2, True)
    assert cp.RegressionCI(numbered)(1, 2) < 1e-99 < cp.RegressionCI(numbered)(2, 3)
    assert cp.SequentialTest(1, 2).update(numbered).rejected
    with pytest.raises(OptionError, match="no column 0. The columns are named 1, 2, 3"):
        found.explain(0, 1)


def test_code_that_holds_positions_is_not_misled(numbered):
    named, numbered = numbered.set_axis(list("cab"), axis=1), numbered.set_axis([2, 0, 1], axis=1)
    types = ["continuous", "continuous", None]
    for test in ("regression_ci", "e_value", "fisherz"):
        one, other = (cp.discover(frame, test=test, types=types, progress=False) for frame in (named, numbered))
        assert one.skeleton.to_numpy().tolist() == other.skeleton.to_numpy().tolist()
        assert one.select().pvalue.tolist() == other.select().pvalue.tolist() != []
    one, other = (cp.effect_confidence_sets(frame, "exact") for frame in (named, numbered))
    assert one.intervals.tolist() == other.intervals.tolist()
    one, other = (cp.ShiftCorrectedCRT(frame, frame.iloc[::2, :2]) for frame in (named, numbered))
    assert (one("c", "a"), one("c", "b")) == (other(2, 0), other(2, 1))


def test_among_other_names_an_integer_is_a_position_unless_it_is_a_name(numbered):
    test = cp.RegressionCI(numbered.set_axis(["a", 0, "c"], axis=1))
    assert test(0, 2) == test(1, "c") != test("a", "c")


@pytest.mark.parametrize(
    "dress",
    [
        lambda cells: pd.Categorical(cells, ["low", "high"], ordered=True),
        lambda cells: pd.Categorical(cells, ["unused", "low", "high"]),
        lambda cells: pd.arrays.ArrowExtensionArray(pa.array(pd.Categorical(cells, ["low", "high"], ordered=True))),
    ],
)
@pytest.mark.parametrize("types", [None, {"dose": "binary"}, {"dose": "categorical"}])
def test_a_categorical_s_order_sets_the_contrast_and_the_outcome_level(dress, types, rng):
    is_high = rng.random(500) < 0.6
    frame = pd.DataFrame({"dose": dress(np.where(is_high, "high", "low")), "y": 2 * is_high + rng.normal(size=500)})
    effect = cp.effect_confidence_set(frame, "dose", "y", tiers=["dose", "y"], types=types)
    assert 2 in effect
    assert "'high' instead of 'low'" in effect.quantity
    assert "is 'high'" in cp.effect_confidence_set(frame, "y", "dose", tiers=["y", "dose"], types=types).quantity
    law = cp.KnownLaw("dose", [], lambda z: pd.DataFrame({"high": 0.6, "low": 0.4}, index=z.index))
    one_sided = cp.ModelXCRT(frame, laws=[law], statistic=lambda x, y, z: stats.pearsonr(x, y)[0], n_resamples=99)
    assert one_sided("dose", "y") == pytest.approx(0.01)


@pytest.mark.parametrize(("ordered", "kind"), [(False, "categorical"), (True, "ordinal")])
def test_an_arrow_dictionary_of_integers_is_a_label(ordered, kind):
    cells = pa.array(pd.Categorical(np.arange(100) % 20, range(19, -1, -1), ordered=ordered))
    test = cp.RegressionCI(pd.DataFrame({"site": pd.arrays.ArrowExtensionArray(cells)}, index=range(5, 105)))
    assert test.types == {"site": kind}
    assert test.table["site"].ordered_levels == tuple(range(19, -1, -1))


@pytest.mark.parametrize("cells", [[[1], [2]], [{"a": 1}, {"a": 2}]])
def test_arrow_containers_are_refused(cells):
    with pytest.raises(cp.CIPluginsError, match="'odd' holds lists"):
        cp.RegressionCI(pd.DataFrame({"odd": pd.arrays.ArrowExtensionArray(pa.array(cells))}))


LABS = Names(["lab_a", "age", "lab_bb", "dose [mg]", "ok?", "oks", 7, ("t", 1)])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("lab_*", [0, 2]),
        (["age", "lab_?"], [1, 0]),
        ("*[mg]", [3]),
        ("ok?", [4]),
        ("ok*", [4, 5]),
        ("*", list(range(8))),
        (("t", 1), [7]),
    ],
)
def test_a_pattern_gives_its_matches_unless_it_is_a_name(keys, expected):
    assert LABS.positions(keys) == expected


def test_a_pattern_must_match_and_cannot_stand_for_one_column():
    with pytest.raises(OptionError, match=r"pattern 'Lab_\*' matches no column. Did you mean 'lab_a'"):
        LABS.positions(["age", "Lab_*"])
    with pytest.raises(OptionError, match="One column is needed here.*'lab_a', 'lab_bb'"):
        LABS.position("lab_*")


def test_a_name_s_value_wins_over_a_pattern_s():
    for step in (1, -1):
        assert LABS.by_position([("lab_a", 1), ("lab_*", 2), ("*_a", 3)][::step], "") == {0: 1, 2: 2}
    with pytest.raises(OptionError, match="Column 'lab_a' has two"):
        LABS.by_position([("lab_*", 2), ("*_a", 3)], "has two")


def test_patterns_serve_as_conditions_and_in_adjust(rng):
    a, b, x, y = rng.normal(size=(4, 300))
    frame = pd.DataFrame({"lab_a": a, "lab_b": b, "x": a + b + x, "y": a + b + y})
    test, found = cp.RegressionCI(frame), cp.discover(frame, progress=False)
    assert test("x", "y", "lab_*") == test("x", "y", ["lab_a", "lab_b"]) > test("x", "y", "lab_a")
    assert found.effect("x", "y", adjust="lab_*").estimate == found.effect("x", "y", adjust=[0, 1]).estimate
    with pytest.raises(OptionError, match="One column is needed"):
        found.explain("lab_*", "y")
