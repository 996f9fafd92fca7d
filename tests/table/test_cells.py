"""Dates, spellings and long numbers, and the cells that a stored format can get wrong."""

import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import ci_plugins as cp
from ci_plugins.cli.inputs import Inputs
from ci_plugins.errors import DataError
from ci_plugins.table import Table
from ci_plugins_command import main, parser

N = 60
OTHER = np.sin(np.arange(N) ** 2).round(3)


def table(cells):
    return pd.DataFrame({"a": [cells[i % len(cells)] for i in range(N)], "b": OTHER})


def saved(cells, path="t.csv"):
    table(cells).to_parquet(path) if path.endswith("parquet") else table(cells).to_csv(path, index=False)
    return path


def workbook(cells):
    book = openpyxl.Workbook()
    for row in [("a", "b"), *zip(cells * N, OTHER)]:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%B %d, %Y", "%d %B %Y", "%d%b%Y", "%Y-%m", "%m/%Y", "%b-%y", "%d.%m.%y", "%A, %d %b %Y", "%H:%M"],
)
def test_every_spelling_of_a_date_is_one(spelling, load):
    days = pd.date_range("2020-05-01", periods=4, freq="985h")
    with pytest.raises(DataError, match="'a' holds dates or times"):
        load(saved(days.strftime(spelling).tolist()))
    assert load("t.csv", types={"a": "categorical"}).a.nunique() == 4


@pytest.mark.parametrize(
    "labels",
    [
        ["1-5", "6-10", "11-20"],
        ["May", "June"],
        ["1st", "2nd"],
        ["T1", "T2"],
        ["5 hours", "9 hours"],
        ["2019-20"],
    ],
)
def test_labels_that_a_parser_of_dates_would_take(labels):
    assert set(Table.of(table(labels))["a"].levels) == set(labels)


def test_a_workbook_s_times_and_durations(load):
    workbook([datetime.time(9, 30), datetime.time(14)]).save("t.xlsx")
    with pytest.raises(DataError, match="'a' holds dates or times"):
        load("t.xlsx")
    workbook([datetime.timedelta(minutes=90), datetime.timedelta(hours=26)]).save("t.xlsx")
    assert load("t.xlsx").a[:2].tolist() == [5400, 93600]


def test_a_duration_is_its_seconds(load):
    hours = np.arange(0, N, 3)
    spans = pd.to_timedelta(hours, "h").tolist()
    for cells, path in ((spans, "t.parquet"), (spans, "t.csv"), ([f"{hour}:00:00" for hour in hours], "t.csv")):
        assert Table.of(load(saved(cells, path)))["a"].values[:20].tolist() == (3600 * hours).tolist()


@pytest.mark.parametrize("path", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("options", [{}, {"types": {"a": "binary"}}, {"levels": {"a": ["female", "male"]}}])
def test_letter_case_makes_no_level(options, path, load):
    saved(["Male", "male", "female", "male", "FEMALE.", "female"], path)
    with pytest.warns(cp.CIPluginsWarning, match="'a'.*'male'.* for .*'Male'"):
        assert load(path, **options).a.value_counts().to_dict() == {"male": 30, "female": 30}
    assert load(path, types={"a": "categorical"}).a.nunique() == 4


def test_where_letter_case_may_count(load):
    with pytest.raises(DataError, match="'a' has only the labels .*'categorical'"):
        load(saved(["AA", "Aa", "aa"]))
    pd.DataFrame({"id": [f"{letter}{i}" for i in range(120) for letter in "kK"], "b": 1}).to_csv("t.csv", index=False)
    assert cp.read_table("t.csv").id.nunique() == 240


def test_a_categorical_and_a_target_are_spelt_alike(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(["low", "high", "high", "High"]).astype({"a": "category"}).to_parquet("t.parquet")
    with pytest.warns(cp.CIPluginsWarning):
        inputs = Inputs.read(parser().parse_args(["discover", "t.parquet", "--target", saved(["LOW", "low", "HIGH"])]))
    assert set(inputs.frame.a.cat.categories) == set(inputs.target.a) == {"low", "high"}


@pytest.mark.parametrize(("first", "path"), [(10**17, "t.csv"), (10**17, "t.parquet"), (10**21, "t.csv")])
def test_long_identifiers_keep_their_digits(first, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved([first + 5 * k for k in range(30)], path)
    from_command = Inputs.read(parser().parse_args(["discover", path, "--cluster", "a"])).frame
    for frame in (cp.read_table(path), from_command):
        assert Table.of(frame, cluster="a").sampling.clusters.max() + 1 == 30
        assert len(Table.of(frame, {"a": "categorical"})["a"].levels) == 30


def test_a_mark_among_parquet_s_decimals(load):
    saved([Decimal("-99.90"), Decimal("1.25"), Decimal("2.50")], "t.parquet")
    assert load("t.parquet", missing=[-99.9]).a.isna().tolist() == [True, False, False] * 20


def test_an_order_that_parquet_has_lost(load):
    order = ["low", "mid", "high"]
    frame = table(order[::-1]).astype({"a": pd.CategoricalDtype(order, ordered=True)})
    frame.to_parquet("t.parquet", use_dictionary=False)
    with pytest.raises(DataError, match="'a' .* without its order.*--levels"):
        load("t.parquet")
    assert load("t.parquet", levels={"a": order}).a.equals(frame.a)
    frame.to_parquet("t.parquet")
    assert load("t.parquet").a.equals(frame.a)


BYTES = pa.array([b"\xff", b"x"] * 30)


@pytest.mark.parametrize(
    "cells",
    [
        BYTES,
        BYTES.view(pa.string()),
        BYTES.view(pa.string()).dictionary_encode(),
        pa.array([99999999] * N, pa.date32()),
    ],
    ids=["bytes", "text", "dictionary", "date"],
)
def test_an_unreadable_column_in_parquet(cells, load):
    pq.write_table(pa.table({"a": cells, "b": OTHER}), "t.parquet")
    with pytest.raises(DataError, match="'a' of t.parquet is not readable.*--drop"):
        load("t.parquet")
    assert load("t.parquet", drop="a").to_dict("list") == {"b": OTHER.tolist()}


def test_a_date_out_of_range_in_stata(load):
    pyreadstat.write_dta(table([1, 99999999.0]).assign(day=3.0), "t.dta", variable_format={"a": "%td", "day": "%td"})
    with pytest.raises(DataError, match="'a' of t.dta holds dates, and 99999999 is none"):
        load("t.dta")
    with pytest.raises(DataError, match="^Column 'day' holds dates"):
        load("t.dta", drop="a")
    assert load("t.dta", drop=["a", "day"]).b.tolist() == OTHER.tolist()


def test_a_null_in_an_arrow_dictionary_is_missing():
    cells = pa.array(["x", None, "y"] * 20).dictionary_encode(null_encoding="encode")
    for rows in (pa.table({"a": cells}), pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(cells)})):
        np.testing.assert_array_equal(Table.of(rows)["a"].numbers(), [0, np.nan, 1] * 20)


@pytest.mark.parametrize("encoding", ["latin-1", "latin_1", "cp1252", "mac_roman"])
def test_spss_takes_python_s_names_for_encodings(encoding, load, tmp_path):
    pyreadstat.write_sav(table(["K#ln", "Bath"]), "t.sav")
    (path := tmp_path / "t.sav").write_bytes(path.read_bytes().replace(b"K#ln", "Köln".encode(encoding)))
    assert set(load("t.sav", encoding=encoding).a) == {"Köln", "Bath"}


def test_hidden_sheets_and_sheets_of_notes_are_passed_over(load):
    book = workbook(["x", "y"])
    book.create_sheet("Read me", 0).append(["Exported today"])
    hidden = book.create_sheet("Lists")
    hidden.sheet_state = "hidden"
    for row in (["code", "word"], [1, "x"], [2, "y"]):
        hidden.append(row)
    book.save("t.xlsx")
    assert load("t.xlsx").b.tolist() == OTHER.tolist()
    assert list(load("t.xlsx", sheet="Lists")) == ["code", "word"]


def test_a_note_is_one_line_of_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["test", saved(["male", "Male", "male", "female"]), "a", "b", "--test", "regression_ci"]) == 0
    out, err = capsys.readouterr()
    assert "a is binary" in out
    assert err.count("warning: Column 'a'") == 1


@pytest.mark.parametrize(
    "labels",
    [["1:10", "1:20", "1:40", "1:80"], ["2007-08", "2009-10", "2011-12", "2013-14"], ["1 and 2", "3 and 4", "5 and 6"]],
)
def test_labels_of_which_some_could_be_dates(labels):
    assert set(Table.of(table(labels)).columns[0].levels) == set(labels)


def test_a_mistyped_date_does_not_hide_the_others():
    with pytest.raises(DataError, match="holds dates"):
        Table.of(table([f"2021-02-{day}" for day in range(20, 30)]))


@pytest.mark.parametrize(("first", "stored"), [(10**17, pa.int64()), (2**63, pa.uint64())])
@pytest.mark.parametrize("gap", [None, 0])
def test_long_identifiers_beside_a_gap(first, stored, gap, load):
    numbers = [first + i for i in range(N - 1)]
    pq.write_table(pa.table({"a": pa.array([*numbers, gap], stored), "b": OTHER}), "t.parquet")
    assert load("t.parquet", missing=["0"]).a.dropna().tolist() == numbers


@pytest.mark.parametrize("library", [pa.table, pl.DataFrame])
def test_long_codes_beside_a_gap_stay_apart(library):
    data = library({"a": [10**17, 10**17 + 1, 10**17 + 2, None] * (N // 4), "b": OTHER})
    assert len(Table.of(data, {"a": "categorical"}).columns[0].levels) == 3
