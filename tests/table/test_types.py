import datetime

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.errors import DataError, OptionError

N = 120
NUMBERS = np.linspace(0, 1, N)


def with_column(cells):
    return pd.DataFrame({"fine": np.sin(50 * NUMBERS), "odd": cells})


def cycle(*values):
    return pd.Series([values[i % len(values)] for i in range(N)], dtype=object)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (NUMBERS, "continuous"),
        (np.arange(N) % 11, "continuous"),
        (np.arange(N) % 10, "categorical"),
        (cycle(0.5, 1.5, 2.5), "continuous"),
        (cycle(0.5, 7.0, None), "binary"),
        (cycle(True, False, pd.NA), "binary"),
        (cycle(True, False, None).astype("boolean"), "binary"),
        (cycle(1, 2, 3, None).astype("Int64"), "categorical"),
        (cycle("a", "b", "c", np.nan), "categorical"),
        (cycle("1.5", "2", "nan", "7"), "continuous"),
        (pd.Categorical(np.arange(N) % 20), "categorical"),
        (pd.Categorical(cycle("low", "mid", "high"), ["low", "mid", "high"], ordered=True), "ordinal"),
    ],
)
def test_inference(cells, kind):
    assert cp.RegressionCI(with_column(cells)).types["odd"] == kind


def test_an_object_array_is_typed_like_its_frame(mixed):
    frame = mixed.assign(text=np.where(mixed.v0 > 0, "up", "down"))
    assert list(cp.RegressionCI(frame.to_numpy()).types.values()) == list(cp.RegressionCI(frame).types.values())


def test_a_declared_type_wins():
    frame = with_column(np.arange(N) % 4)
    for declared, kind in (("count", "count"), ("discrete", "categorical"), ("ordinal", "ordinal")):
        assert cp.RegressionCI(frame, types=[None, declared]).types["odd"] == kind
    assert (
        cp.RegressionCI(with_column(cycle("1", "2", "3+")), types={"odd": "categorical"}).types["odd"] == "categorical"
    )


@pytest.mark.parametrize(
    ("cells", "declared", "cause"),
    [
        (np.r_[NUMBERS[1:], np.inf], None, "infinite"),
        (pd.date_range("2020-01-01", periods=N), None, "dates"),
        (cycle(datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)), None, "dates"),
        (cycle("2020-01-01", "2020-02-01"), None, "dates"),
        ([f"id{i}" for i in range(N)], None, "identifier"),
        (pd.Series([*NUMBERS[2:], "?", "?"], dtype=object), None, r"text '\?' \(2 rows\)"),
        (cycle("0", "1", "0", "?"), None, "--missing"),
        (cycle("1,5", "2,5", "3"), None, "decimal comma"),
        (cycle("5%", "10%"), None, "written as text"),
        (cycle([1], [2]), None, "lists"),
        (NUMBERS + 1j, None, "complex"),
        (NUMBERS, "count", "fractional"),
        (cycle("a", "b", "c"), "binary", "3 values"),
        (cycle("a", "b", "c"), "ordinal", "no order"),
        (cycle("a", "b", "c"), "continuous", "text"),
    ],
)
def test_a_bad_column_is_named(cells, declared, cause):
    with pytest.raises(DataError, match=f"'odd'.*{cause}"):
        cp.RegressionCI(with_column(cells), types={"odd": declared})


def test_bad_tables_and_options(mixed):
    with pytest.raises(DataError, match="repeats the column name 'v0'"):
        cp.RegressionCI(mixed[["v0", "v0"]])
    with pytest.raises(DataError, match="empty"):
        cp.RegressionCI(mixed.iloc[:0])
    with pytest.raises(DataError, match="limit is 10,000"):
        cp.RegressionCI(np.zeros((2, 10_001)))
    with pytest.raises(OptionError, match="Did you mean 'count'"):
        cp.RegressionCI(mixed, types={"v0": "cuont"})
    with pytest.raises(OptionError, match="2 types for 8 columns"):
        cp.RegressionCI(mixed, types=["count", "count"])
    with pytest.raises(OptionError, match="Did you mean 'v1'"):
        cp.RegressionCI(mixed)("v0", "V1")
    with pytest.raises(OptionError, match="'v1' stands twice"):
        cp.RegressionCI(mixed)("v0", "v1", ["v1"])


def test_validate_data_lists_everything_at_once(rng):
    x = rng.normal(size=N)
    frame = pd.DataFrame(
        {
            "x": x,
            "feet": 3.28 * x,
            "sign": x > 0,
            "flat": 1.0,
            "rare": rng.permutation(["a"] * 58 + ["A"] * 60 + ["?"] * 2),
            "holes": np.r_[np.nan, rng.normal(size=N - 1)],
            "when": pd.Timestamp("2020-01-01"),
        }
    )
    assert {(finding.kind, *finding.columns) for finding in cp.RegressionCI.validate_data(frame)} == {
        ("duplicate", "x", "feet"),
        ("determined", "x", "sign"),
        ("determined", "feet", "sign"),
        ("constant", "flat"),
        ("rare_levels", "rare"),
        ("spelling", "rare"),
        ("missing_mark", "rare"),
        ("missing", "holes"),
        ("error", "when"),
    }


def test_an_open_top_class_is_a_label():
    assert cp.RegressionCI(pd.DataFrame({"children": ["0", "1", "2", "3+"] * 9})).types == {"children": "categorical"}
