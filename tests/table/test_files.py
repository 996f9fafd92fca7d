"""Files are read through the command line, and judged by the frame that reaches the library."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ci_plugins as cp
from ci_plugins_command import main

N = 240


@pytest.fixture
def read(tmp_path, monkeypatch, capsys):
    """The frame and the keywords that a search would get, or else the error."""
    monkeypatch.chdir(tmp_path)

    class Reached(Exception):
        pass

    def discover(frame, **options):
        raise Reached(frame, options)

    def read(path, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(cp, "discover", discover)
            try:
                assert main(["discover", path, *arguments]) == 1
            except Reached as reached:
                return reached.args
        return capsys.readouterr().err

    return read


def saved(cells, sep=";", path="t.csv", beside=("7", "12")):
    pd.DataFrame({"pay": np.resize(cells, N), "other": np.resize(beside, N)}).to_csv(path, sep=sep, index=False)
    return path


def first(reached, count):
    return reached[0]["pay"].tolist()[:count]


@pytest.mark.parametrize(
    ("cells", "sep", "numbers"),
    [
        (["3.802", "950"], ";", [3802, 950]),
        (["-3.802", "0"], "\t", [-3802, 0]),
        (["3.802", "12.950"], ";", [3802, 12950]),
    ],
)
def test_a_point_that_may_group_thousands_is_asked_about(cells, sep, numbers, read):
    path = saved(cells, sep)
    assert all(words in read(path) for words in ("'pay'", cells[0], "--thousands '.'", "--decimal '.'"))
    assert first(read(path, "--thousands", "."), 2) == numbers
    assert first(read(path, "--decimal", "."), 2) == [float(cell) for cell in cells]
    assert list(read(path, "--drop", "pay")[0]) == ["other"]


@pytest.mark.parametrize(
    ("cells", "sep", "beside"),
    [
        (["3.802", "950", "1.5"], ";", ["1", "2"]),
        (["3.802", "0.125", "950"], ";", ["1", "2"]),
        (["3.802", "1950"], ";", ["1", "2"]),
        (["3.802", "12.950"], ";", ["0.500", "1.250"]),
        (["3.802", "12.950"], "\t", ["1", "2"]),
        (["3.802", "950"], ",", ["1", "2"]),
    ],
)
def test_ordinary_decimal_points_need_no_option(cells, sep, beside, read):
    assert first(read(saved(cells, sep, beside=beside)), len(cells)) == [float(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cell", "mark"),
    [("3802,12", ","), ("3802,123", ","), ("0,125", ","), ("1,23", ","), ("1.5,000", ","), ("1.5", "."), ("1 23", " ")],
)
def test_digits_grouped_wrongly_are_refused(cell, mark, read):
    error = read(saved(["950", cell]), "--thousands", mark)
    assert f"Column 'pay' of t.csv holds {cell!r}, which groups its digits wrongly" in error


@pytest.mark.parametrize(
    ("cell", "readings"),
    [
        ("3,802", {("--decimal", ","): 3.802, ("--thousands", ","): 3802}),
        ("-3,802.12", {("--thousands", ","): -3802.12}),
        ("12,34,567", {("--thousands", ","): 1234567}),
        ("3.802,12", {("--decimal", ",", "--thousands", "."): 3802.12}),
        ("1.003.802", {("--decimal", ",", "--thousands", "."): 1003802}),
        ("3 802,12", {("--decimal", ",", "--thousands", " "): 3802.12}),
        ("3'802", {("--thousands", "'"): 3802}),
        ("3\u00a0802", {("--thousands", " "): 3802}),
        ("$3802", {}),
        ("3802-", {}),
        ("38,02,1", {}),
    ],
)
def test_only_advice_that_fits_the_cells_is_given(cell, readings, read):
    path = saved([cell, "950"])
    error = read(path)
    assert "written as text" in error
    assert error.count("--") == sum(len(options) // 2 for options in readings)
    for options, number in readings.items():
        assert " ".join(f"{name} {mark!r}" for name, mark in zip(options[::2], options[1::2])) in error
        assert first(read(path, *options), 2) == [number, 950]


@pytest.mark.parametrize(
    "labels", [["1.1", "1.10", "1.2"], ["01", "1", "2"], ["1e1", "10"], [f"{10**17}", f"{10**17 + 1}"]]
)
@pytest.mark.parametrize("options", [[], ["--decimal", ","]])
def test_declared_labels_stay_as_written(labels, options, read):
    assert first(read(saved(labels), "--types", "pay=categorical", *options), len(labels)) == labels


def test_ranks_that_are_one_number_are_refused(read):
    assert "'1.1', '1.10' are one number" in read(saved(["1.1", "1.10", "1.2"]), "--types", "pay=ordinal")


def test_labels_that_are_plain_numbers_stay_numbers(read):
    reached = read(saved(["10", "2", "-99.0", ""]), "--types", "pay=categorical", "--missing", "-99")
    np.testing.assert_array_equal(first(reached, 4), [10, 2, np.nan, np.nan])


@pytest.mark.parametrize(
    ("source", "target", "levels"),
    [
        (["1.1", "1.10", "1.2"], ["1.10", "1.2"], {"1.1", "1.10", "1.2"}),
        (["1.1", "1.2"], ["1.10", "1.2"], {"1.1", "1.10", "1.2"}),
        (["1", "2", "x"], ["1", "2"], {"1", "2", "x"}),
        (["1", "2"], ["1.0", "2.0", ""], {1, 2}),
    ],
)
def test_a_target_has_the_same_labels(source, target, levels, read):
    frame, options = read(saved(source), "--types", "pay=categorical", "--target", saved(target, path="target.csv"))
    assert {*frame["pay"], *options["target"]["pay"].dropna()} == levels


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("writer", ["pandas", "arrow"])
def test_a_categorical_of_numbers_in_parquet_stays_a_label(ordered, writer, read, rng):
    codes = pd.Categorical([*rng.permutation(np.arange(N - 1) % 20), None], categories=range(20), ordered=ordered)
    frame = pd.DataFrame({"code": codes, "number": np.arange(N) % 20})
    table = pa.Table.from_pandas(frame)
    pq.write_table(table if writer == "pandas" else table.replace_schema_metadata(), "t.parquet")
    for options in ([], ["--missing", "-99"]):
        found = read("t.parquet", *options)[0]
        assert cp.RegressionCI(found).types == {"code": "ordinal" if ordered else "categorical", "number": "continuous"}
        assert found.code.cat.codes.tolist() == frame.code.cat.codes.tolist()
        assert list(map(str, found.code.cat.categories)) == list(map(str, range(20)))


def test_text_in_parquet_keeps_its_order_when_declared(read):
    order = ["low", "mid", "high"]
    pd.DataFrame({"pay": pd.Categorical(order * 9, order, ordered=True), "n": range(27)}).to_parquet("t.parquet")
    assert read("t.parquet", "--types", "pay=categorical")[0].pay.dtype == pd.CategoricalDtype(order, ordered=True)


def test_numbered_columns_in_parquet_can_be_named(read, rng):
    pd.DataFrame(rng.normal(size=(N, 3))).to_parquet(Path("t.parquet"))
    assert list(read("t.parquet", "--drop", "1")[0]) == ["0", "2"]
