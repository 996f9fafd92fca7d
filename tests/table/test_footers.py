"""Rows under the data that are not data, and rows of data that look like them."""

import itertools
from pathlib import Path

import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.cli.inputs import Inputs
from ci_plugins.errors import DataError
from ci_plugins_command import parser

N = 80
pytestmark = pytest.mark.filterwarnings("error::ci_plugins.CIPluginsWarning")


@pytest.fixture
def frame(rng):
    numbers = {"age": rng.integers(20, 70, N), "dose": rng.normal(5, 2, N).round(2)}
    return pd.DataFrame({"site": rng.choice(["north", "south", "west"], N), **numbers})


def saved(*parts, ending="csv", **options):
    table = pd.concat([part.astype(object) for part in parts])
    (table.to_excel if ending == "xlsx" else table.to_csv)(f"t.{ending}", **{"index": False} | options)
    return f"t.{ending}"


def summaries(frame, statistics):
    return frame[["age", "dose"]].agg(statistics).round(2).assign(site=[f"Zeile {word}" for word in statistics])


def assert_alike(found, expected):
    assert found.to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "statistics", [["sum"], ["mean"], ["median"], ["std"], ["min"], ["max"], ["mean", "std"], ["sem", "mean", "max"]]
)
def test_summaries_are_named_with_the_option_that_leaves_them_out(statistics, ending, frame, load):
    path = saved(frame, summaries(frame, statistics), ending=ending)
    with pytest.raises(DataError, match=f"--skip-footer {len(statistics)} to leave out those from line {N + 2}"):
        load(path)
    assert_alike(load(path, skip_footer=len(statistics)), frame)
    assert len(load(path, skip_footer=0)) == N + len(statistics)


def test_summaries_with_no_label_or_with_one_in_another_place(frame, load):
    numbers = frame[["age", "dose"]]
    with pytest.raises(DataError, match="line 82 holds the mean, line 83 holds the SD.*--skip-footer 2 "):
        load(saved(numbers, numbers.agg(["mean", "std"])))
    with pytest.raises(DataError, match="--skip-footer 8 "):
        load(saved(numbers, numbers.describe(), index=True))
    with pytest.raises(DataError, match="--skip-footer 1 "):
        load(saved(numbers, pd.DataFrame({"age": ["Mean"], "dose": [round(frame.dose.mean(), 2)]})))
    with pytest.raises(DataError, match="the text 'Mode'.*--skip-footer"):
        load(saved(numbers, pd.DataFrame({"age": ["Mode"], "dose": [7.5]})))
    with pytest.raises(DataError, match="--skip-footer 1 "):
        load(saved(frame, summaries(frame, ["mean"]), sep=";", decimal=","), drop=["age", "site"])


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("column", ["site", "dose"])
def test_notes_are_left_out(column, ending, frame, load):
    notes = pd.DataFrame({column: ["Source: survey", "* provisional"]})
    with pytest.warns(cp.CIPluginsWarning, match="'Source: survey', '. provisional'"):
        assert_alike(load(saved(frame, notes, ending=ending)), frame)
    with pytest.raises(DataError, match="--skip-footer 3 "):
        load(saved(frame, summaries(frame, ["mean"]), notes, ending=ending))


def test_a_note_in_a_short_line(frame, load):
    Path("t.csv").write_text(frame.to_csv(index=False) + "\nSource: survey\n")
    with pytest.warns(cp.CIPluginsWarning, match="Source: survey"):
        assert_alike(load("t.csv"), frame)
    Path("t.csv").write_text(frame.to_csv(index=False) + "\nSource: survey, 2020\n")
    with pytest.raises(DataError, match="Line 83 .*--skip-footer"):
        load("t.csv")
    assert_alike(load("t.csv", skip_footer=1), frame)


@pytest.mark.parametrize("row", [{"site": "total", "age": 41, "dose": 3.3}, {"site": "west"}, {"age": 41}])
def test_an_odd_last_row_is_data(row, frame, load):
    assert len(load(saved(frame, pd.DataFrame([row])))) == N + 1


@pytest.mark.parametrize("statistic", ["min", "median", "max"])
def test_a_last_row_that_happens_to_equal_a_statistic_is_data(statistic, frame, rng, load):
    frame = frame.assign(pay=rng.normal(900, 99, N).round(2))
    assert len(load(saved(frame, frame.iloc[:, 1:].agg([statistic]).assign(site="west")))) == N + 1
    scores = pd.DataFrame(rng.normal(size=(N, 5)).round(2)).add_prefix("x")
    assert len(load(saved(scores, scores.agg([statistic]).assign(x0=0.77)))) == N + 1
    ratings = pd.DataFrame((rng.normal(3, 1, (N, 1)) + rng.normal(0, 0.3, (N, 12))).round().clip(1, 5)).add_prefix("q")
    assert len(load(saved(ratings, ratings.agg([statistic])))) == N + 1


def test_sorted_tables_hold_no_totals(rng, load):
    design = pd.DataFrame([*itertools.product(range(1, 6), repeat=3)], columns=[*"abc"])
    assert len(load(saved(design))) == 125
    days = pd.date_range("2021-01-01", "2022-12-31")
    births = {"year": days.year, "month": days.month, "day": days.day, "nth": days.day_of_year}
    assert len(load(saved(pd.DataFrame(births).assign(n=rng.poisson(90, 730))))) == 730
    sizes = [2, 3, 4, *range(9, 60)]  # 9 is the sum of those before it
    assert len(load(saved(pd.DataFrame({"a": sizes, "b": sizes})))) == len(sizes)


def test_subtotals_between_uneven_groups(frame, load):
    groups = [frame[:30], frame[30:33], frame[33:]]
    parts = [part for group in groups for part in (group, summaries(group, ["sum"]))]
    with pytest.raises(DataError, match="Data row 31 .* sums up others"):
        load(saved(*parts[:-1]))


def test_a_total_in_parquet(frame, load):
    pd.concat([frame, summaries(frame, ["sum"])], ignore_index=True).to_parquet("t.parquet")
    with pytest.raises(DataError, match="Data row 81 .*--skip-footer"):
        load("t.parquet")
    assert_alike(load("t.parquet", skip_footer=1), frame)


def test_the_target_has_a_footer_of_its_own(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("target.csv", index=False)
    words = ["discover", saved(frame, summaries(frame, ["mean"])), "--skip-footer", "1", "--target", "target.csv"]
    assert len(Inputs.read(parser().parse_args(words)).target) == N
    assert len(Inputs.read(parser().parse_args([*words, "--target-skip-footer", "2"])).target) == N - 2
    with pytest.raises(DataError, match="Pass --target-skip-footer 1 "):
        Inputs.read(parser().parse_args(["discover", "target.csv", "--target", "t.csv"]))


def test_a_row_of_variances(frame, load):
    with pytest.raises(DataError, match="line 82 holds the variance"):
        load(saved(frame, summaries(frame, ["var"])))


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_rows_that_are_set_apart(ending, frame, load):
    means = frame.groupby("site", as_index=False).mean().round(2)
    relabelled, blank = means.assign(site="Mean, " + means.site), pd.DataFrame({"site": [None]})
    frame = frame.assign(number=range(N))
    for footer in ([relabelled], [blank, means]):
        path = saved(frame, *footer, ending=ending)
        with pytest.raises(DataError, match="set apart.*--skip-footer 3 "):
            load(path)
        assert_alike(load(path, skip_footer=3), frame)
    assert len(load(saved(frame[:-3], blank, frame[-3:], ending=ending))) == N
    assert len(load(saved(frame, frame[:3].drop(columns="dose"), ending=ending))) == N + 3


def test_a_last_subject_with_no_answers_is_no_note(frame, load):
    frame = frame.assign(subject=[f"P{i}" for i in range(N)])
    assert len(load(saved(frame, pd.DataFrame({"subject": [f"P{N}"]})))) == N + 1
