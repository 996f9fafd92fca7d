"""The report as a file."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.api import gathering


@pytest.fixture
def frame(rng):
    z, x, y = rng.normal(size=(3, 300))
    return pd.DataFrame({"z": z, "x": x + z, "y": y + x + z})


@pytest.fixture
def written(tmp_path):
    def write(found, **options):
        found.report(tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def search(frame, algorithm="pc", **options):
    return cp.discover(frame, algorithm, "regression_ci", progress=False, **options)


def test_the_methods_say_what_was_done_and_nothing_else(frame, written):
    plain = written(search(frame))
    frame.loc[0, "x"] = np.nan
    other = written(search(frame, "fci", alpha=0.03, max_depth=2, forbidden=[("y", "z")]))
    for words in ("PC-stable", "α = 0.01", "assumes no hidden common causes"):
        assert words in plain and words not in other
    for words in ("FCI algorithm", "α = 0.03", "allows hidden", "size of 2", "complete in", "taken as true", "y → z"):
        assert words in other and words not in plain
    assert f"ci-plugins {version('ci-plugins')}, Python" in plain


def test_an_option_that_holds_rows_is_only_named(frame, written):
    text = written(cp.discover(frame, learner="linear", unlabeled=frame[["z", "x"]], progress=False))
    assert "<dt>learner</dt><dd>linear</dd>" in text and "<dt>unlabeled</dt><dd>given (DataFrame)</dd>" in text


def test_an_effect_has_balance_and_sensitivity_only_where_they_apply(frame, written):
    found = search(frame)
    text = written(found, effects=found.effect("x", "y", adjust=["z"]))
    assert "Effect of x on y" in text and "<h4>Sensitivity" in text and "<h4>Balance" not in text
    text = written(found, effects=[found.effect("x", "y", "exact")])
    assert "Effect of x on y" in text and "<h4>" not in text


def test_only_the_strongest_of_very_many_edges_are_explained(frame, written, monkeypatch):
    monkeypatch.setattr(gathering, "_MOST_EXPLAINED", 1)
    text = written(search(frame))
    assert "x --- y: no set" in text and "x --- z: no set" not in text and text.count("call explain") == 1


def test_a_graph_with_no_edge_and_names_that_are_not_text(rng, written):
    frame = pd.DataFrame(rng.normal(size=(50, 3)), columns=[7, ("a", "b"), 2.5])
    text = written(search(frame), labels={7: "Seven"}, title="<Mine>")
    assert "found no edge" in text and "Seven <small>(7)</small>" in text and "<h1>&lt;Mine&gt;</h1>" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effects": [("x", "y")]}, "results of found.effect"),
        ({"stability": True}, "table of stability"),
        ({"path": None}, "name of the file"),
        ({"path": "no/such/folder/report.html"}, "folder does not exist"),
    ],
)
def test_a_wrong_option_is_named_and_the_old_file_stays(options, message, frame, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(cp.CIPluginsError, match=message):
        search(frame).report(**{"path": path} | options)
    assert path.read_text() == "old"
