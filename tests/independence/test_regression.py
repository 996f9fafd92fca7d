import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ci_plugins as cp
from benchmarks.nulls import AWKWARD, KINDS, WELL_FILLED, level, pairing, power
from tests.rates import assert_no_gross_break

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")
Z = ["z", "group"]


@pytest.mark.parametrize("name", WELL_FILLED | AWKWARD)
def test_no_gross_break(name):
    assert_no_gross_break(cp.RegressionCI, (WELL_FILLED | AWKWARD)[name])


def test_a_query_with_no_answer_counts_against_both_level_and_power():
    found = [0.01, 0.05, 0.5, np.nan]
    assert (level(found), power(found)) == (0.75, 0.5)


@st.composite
def tables(draw):
    kinds, n = [draw(st.sampled_from(KINDS)) for _ in "xy"], draw(st.sampled_from([60, 200, 1500]))
    frame, options = pairing(
        *kinds, np.random.default_rng(draw(st.integers(0, 99))), n, draw(st.sampled_from([0, 0.4]))
    )
    return frame, options["types"]


def assert_same(table, changed, query=("x", "y", Z)):
    frame, types = table
    before, after = (
        cp.RegressionCI(frame, types=types).result("x", "y", Z),
        cp.RegressionCI(changed, types=types).result(*query),
    )
    assert after.log_pvalue == pytest.approx(before.log_pvalue, rel=1e-6, abs=1e-6)
    assert (after.dof, after.status, before.status) == (before.dof, "ok", "ok")


@given(tables())
def test_the_order_of_the_pair_the_set_and_the_columns(table):
    assert_same(table, table[0].iloc[:, ::-1], ("y", "x", Z[::-1]))


@given(tables(), st.integers(0, 9))
def test_the_order_of_the_rows(table, seed):
    assert_same(table, table[0].sample(frac=1, random_state=seed))


@given(tables(), st.sampled_from([1e9, -1e-9, 1e200, 2.54]), st.sampled_from([0, -1e4]))
def test_units_and_offsets(table, unit, offset):
    frame, types = table
    numbers = ["z", *(name for name in "xy" if types[name] == "continuous")]
    assert_same(table, frame.assign(**{name: (frame[name] + offset) * unit for name in numbers}))


@given(tables(), st.permutations(["p", "q", "r"]))
def test_the_names_of_levels(table, names):
    frame, types = table
    labels = ["group", *(name for name in "xy" if types[name] in ("binary", "categorical"))]
    assert_same(table, frame.assign(**{name: np.array(names)[frame[name]] for name in labels}))


@given(tables())
def test_a_query_uses_its_own_complete_rows(table):
    frame, types = table
    holed = pd.concat([frame, frame.head(9).assign(z=np.nan)]).assign(other=np.nan)
    assert_same(table, holed)
    assert cp.RegressionCI(holed, types=types).result("x", "y").n_used == len(frame) + 9


def test_degrees_of_freedom_count_only_what_is_added(rng):
    fine = rng.integers(6, size=900)
    frame = pd.DataFrame({"fine": fine, "coarse": fine // 2, "y": rng.integers(3, size=900)})
    assert cp.RegressionCI(frame).result("fine", "y", ["coarse"]).dof == 3 * 2


def test_statuses(rng):
    x, level = rng.normal(size=200), rng.integers(16, size=200)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=200), "flat": 3, "level": level, "name": level.astype(str)})
    frame = frame.assign(
        inches=x / 2.54, rounded=(100 * x).round(), positive=x > 0, total=x + frame.y, logged=np.exp(x)
    )
    frame["scarce"] = np.r_[1.0, 2.5, 1.7, np.full(197, np.nan)]
    test = cp.RegressionCI(frame, types={"name": "categorical"})
    assert (test("flat", "y", ["x"]), test.result("flat", "y").status) == (1, "constant")
    recodings = [("x", ["inches"]), ("x", ["rounded"]), ("positive", ["x"]), ("logged", ["x"]), ("name", ["level"])]
    for column, conditions in [*recodings, ("level", ["name"]), ("total", ["x", "y"])]:
        result = test.result(column, "y" if "y" not in conditions else "level", conditions)
        assert result.status == "determined", column
        assert np.isnan(result.pvalue)
    assert test.result("scarce", "y", ["name", "total"]).status == "too_few_rows"
    assert -np.inf < test.result("x", "inches").log_pvalue < -1000
    assert -np.inf < test.result("level", "name").log_pvalue < -50


def test_one_warning_names_the_columns(mixed):
    test = cp.RegressionCI(mixed.assign(copy=mixed.v0, flat=0))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for other in ("v1", "v2", "v3"):
            test("v0", other, ["copy"]), test("flat", other)
    assert len(caught) == 1
    assert all(name in str(caught[0].message) for name in ("'v0'", "'copy'", "'flat'"))


@given(tables(), st.sampled_from([1e-30, 1e-6, 0.01, 0.3]))
def test_shortcuts_change_no_decision(table, alpha):
    frame, types = table
    for queries in ([[0, 1], [1, 3], [3, 0]], [[0, 1, 2], [1, 3, 0], [0, 3, 1]], [[0, 1, 2, 3], [1, 3, 2, 0]]):
        exact = cp.RegressionCI(frame, types=types).runner.pvalues(np.array(queries))
        assert not np.isnan(exact).any()
        for bar in (alpha, np.maximum(exact * 0.99, 1e-300), np.maximum(exact * 1.01, 1e-300)):
            assert (cp.RegressionCI(frame, types=types).runner.separates(np.array(queries), bar) == (exact > bar)).all()


def test_a_label_that_the_conditions_nearly_name_leaves_the_answer_to_the_other_end(rng):
    site = np.arange(240) % 12
    where = rng.normal(size=(12, 2))[site].T + 0.1 * rng.normal(size=(2, 240))
    y = rng.normal(size=12)[site] + rng.normal(size=240)
    frame = pd.DataFrame({"site": pd.Categorical(site), "y": y, "east": where[0], "north": where[1]})
    assert cp.RegressionCI(frame)("site", "y", ["east", "north"]) < 1e-4
