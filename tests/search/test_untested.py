"""Columns that share few rows or none."""

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


@pytest.fixture
def survey(rng):
    """a and b were asked of different halves."""
    a, b, noise = rng.normal(size=(3, 1000))
    first = np.arange(1000) < 500
    return pd.DataFrame({"a": np.where(first, a, np.nan), "b": np.where(first, np.nan, b), "y": a + noise})


@pytest.mark.parametrize(("algorithm", "kind"), [("pc", "---"), ("fci", "o-o")])
@pytest.mark.parametrize("test", ["regression_ci", "model_x_crt", "e_value", "mv_fisherz"])
def test_a_pair_with_no_shared_row_is_no_edge(algorithm, kind, test, survey):
    found = cp.discover(survey, algorithm, test, progress=False)
    assert found.edges[["source", "target", "kind"]].to_numpy().tolist() == [["a", "y", kind]]
    assert found.untested.to_numpy().tolist() == [["a", "b", "too_few_rows"]]
    assert "could not be tested" in found.explain("b", "a")
    assert "a with b" in str(found)
    assert not (found.stability(3)[["source", "target"]] == ["a", "b"]).all(axis=1).any()


@pytest.mark.parametrize(("algorithm", "kind"), [("pc", "---"), ("fci", "o-o")])
def test_it_orients_nothing(algorithm, kind, survey):
    survey["y"] += survey.b.fillna(0)
    assert cp.discover(survey, algorithm, progress=False).edges.kind.tolist() == [kind, kind]
    assert kind in cp.discover(survey, algorithm, required=[("a", "y")], progress=False).edges.kind.tolist()


@pytest.mark.parametrize("test", ["regression_ci", "model_x_crt", "mv_fisherz"])
def test_a_few_shared_rows_erase_no_edge(test, survey, rng):
    survey.loc[:7, "b"] = rng.normal(size=8)
    survey["y"] += survey.b.fillna(0)
    assert cp.discover(survey, "pc", test, progress=False).skeleton.y.tolist() == [True, True, False]


def test_its_effect_is_unknown_and_not_zero(survey):
    assert cp.effect_confidence_set(survey, "a", "b", algorithm="pc", n_searches=5, progress=False).width == np.inf


def test_a_nearly_empty_column(rng):
    frame = pd.DataFrame(rng.random((1000, 60)) < 0.2).add_prefix("flag").assign(lab=np.nan)
    frame.loc[:3, "lab"] = rng.normal(size=4)
    frame.loc[2:5, "other"] = rng.normal(size=4)
    found = cp.discover(frame, "pc", progress=False)
    assert not found.skeleton[["lab", "other"]].any(axis=None)
    assert found.edges.pvalue.notna().all()
    assert [(own.kind, *own.columns) for own in found.findings[:2]] == [
        ("nearly_empty", "lab"),
        ("nearly_empty", "other"),
    ]


def test_a_number_measured_at_a_few_sites_determines_nothing(rng):
    site = np.arange(1080) % 60
    frame = pd.DataFrame({"site": pd.Categorical(site), "y": rng.normal(size=1080)})
    frame["lab"] = np.where(site < 3, rng.normal(size=1080), np.nan)
    assert {finding.kind for finding in cp.RegressionCI.validate_data(frame)} == {"group", "missing"}
    assert cp.RegressionCI(frame).result("site", "y", ["lab"]).status == "ok"


def test_a_single_event_at_the_end_of_a_number_is_coincidence(rng):
    age = rng.normal(size=300)
    findings = cp.RegressionCI.validate_data(pd.DataFrame({"age": age, "event": age == age.max()}))
    assert [finding.kind for finding in findings] == ["rare_levels"]
