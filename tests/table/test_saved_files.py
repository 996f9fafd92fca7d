"""Files as other programs and people save them."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ci_plugins as cp
from ci_plugins.errors import DataError, OptionError
from ci_plugins_command import main


@pytest.fixture
def frame(rng):
    numbers = rng.integers(1, 90, (2, 60))
    return pd.DataFrame({"site": np.repeat(["north", "south", "west"], 20), "age": numbers[0], "pay": numbers[1] / 4})


def read(text, **options):
    return cp.read_table(io.StringIO(text), **options)


def assert_alike(found, expected):
    assert found.astype(object).to_dict("list") == expected.astype(object).to_dict("list")


@pytest.mark.parametrize("sep", ["\t", " ", ","])
def test_r_s_row_labels_have_no_cell_in_the_header(frame, sep):
    frame = frame.assign(site=frame.site + ", upper").rename(index=str)
    assert_alike(read(frame.to_csv(sep=sep, index_label=False, quoting=csv.QUOTE_NONNUMERIC)), frame)


@pytest.mark.parametrize("ending", ["8", "M", "NA"])
def test_rows_with_a_cell_too_many_are_ambiguous(ending):
    with pytest.raises(DataError, match="Line 2 .* too many cells: 4, where the header has 3"):
        read("id,age,score\n" + "".join(f"{i},{60 + i},48,{ending}\n" for i in range(9)))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_separator_that_ends_each_row_shifts_no_name(frame, quoting):
    header, *rows = frame.to_csv(index_label="id", quoting=quoting).splitlines()
    assert_alike(read("\n".join([header, *(f"{row}," for row in rows)]), drop="id"), frame)


def test_columns_that_spaces_align(frame):
    assert_alike(read(frame.to_string(index=False), sep=r"\s+"), frame)
    with pytest.raises(DataError, match="if spaces align"):
        read(frame.assign(pay="48,800").to_string(index=False))


@pytest.mark.parametrize("last", [None, "All", "Grand total"])
def test_subtotals(frame, last):
    sums = frame.groupby("site", as_index=False).sum()
    parts = [
        frame,
        sums.assign(site=sums.site + " Total"),
        sums.assign(site=last).groupby("site", as_index=False).sum(),
    ]
    with pytest.raises(DataError, match="sums? up (the )?others"):
        read(pd.concat(parts).to_csv(index=False))
    assert len(read(frame.assign(site=frame.site.mask(frame.index < 4, "total knee")).to_csv(index=False))) == 60


@pytest.mark.parametrize(
    "text",
    [
        "Email,Phone\nEmail,\n,Phone\nEmail,\n",
        "id,0,15,60\n1,5,6,7\n2,5,7,9\n3,1,1,1\n",
        "country,1999,2000\nPeru,5,6\nChad,5,7\nMali,1,1\n",
        "rating,age\nGood,5\nAverage,7\nPoor,1\n",
    ],
)
def test_odd_files_that_are_sound(text):
    assert len(read(text)) == 3


@pytest.mark.parametrize("label", ["", "All regions", "Total (all)"])
@pytest.mark.parametrize("place", [0, 60])
def test_a_row_of_totals_is_refused_wherever_it_stands(frame, label, place):
    lines = frame.to_csv(index=False).splitlines()
    lines.insert(1 + place, f"{label},{frame.age.sum()},{frame.pay.sum():.0f}")
    with pytest.raises(DataError, match="sums? up (the )?others"):
        read("\n".join([*lines, ""]))


def test_a_large_row_is_no_total(rng):
    for _ in range(200):
        read(pd.DataFrame(rng.pareto(0.8, (30, 3)).round(2), columns=[*"abc"]).to_csv(index=False))
    assert len(read("a,b\n" + "1,1\n" * 5 + "5,5\n")) == 6


def test_labels_with_no_header(rng):
    labels = pd.DataFrame({"a": rng.choice(["yes", "no"], 80), "b": rng.choice(["low", "mid", "high"], 80)})
    with pytest.raises(DataError, match="header seems missing"):
        read(labels.to_csv(header=False, index=False))
    with pytest.raises(DataError, match="repeats its header"):
        read(2 * labels.to_csv(index=False))


def test_a_mark_for_one_column_spares_the_others(tmp_path, capsys):
    text = "age,weight,q1\n" + "".join(f"{20 + i},{80 + i},{i % 5}\n" for i in range(30)) + "99,99,8\n98,70,9\n"
    found = read(text, missing={"age": [98, 99], "q*": np.int64(9)})
    assert found.isna().sum().to_dict() == {"age": 2, "weight": 0, "q1": 1}
    with pytest.raises(OptionError, match="no column 'aeg'"):
        read(text, missing={"aeg": 99})
    (path := tmp_path / "t.csv").write_text(text)
    for marks, n_rows in ((["age=98,99"], 30), (["age=98", "q1=8"], 31), (["99", "<=0"], 30)):
        assert main(["test", str(path), "age", "weight", "--missing", *marks]) == 0
        assert f"{n_rows} rows" in capsys.readouterr().out
    assert main(["test", str(path), "age", "weight", "--missing", "aeg=99"]) == 1


def test_a_mark_in_single_precision(tmp_path):
    pd.DataFrame({"a": np.float32([1.5, -99.9]), "b": [1, 2]}).to_stata(tmp_path / "t.dta", write_index=False)
    assert cp.read_table(tmp_path / "t.dta", missing={"a": -99.9}).a.isna().tolist() == [False, True]


def test_a_level_that_looks_like_a_mark():
    text = "q1,region\n" + "N/A,NA\nlow,EU\nhigh,AS\n" * 3
    with pytest.raises(DataError, match="'region'.*NA beside"):
        read(text)
    assert read(text, missing="NA").region.isna().sum() == 3
    found = read(text, levels={"q*": ["N/A", "low", "high"], "region": ["NA", "EU", "AS"]}, types={"r*": "categorical"})
    assert found.notna().all(axis=None)
    assert (found.q1.cat.ordered, found.region.cat.ordered) == (True, False)


def test_na_is_judged_by_the_cells_and_not_by_a_list_of_regions():
    text = "country,gene\n" + "NA,AA\nZA,AG\nBW,GG\n" * 9 + "ZA,NA\n"
    with pytest.raises(DataError, match="^Column 'country'.*NA beside"):
        read(text)
    assert read(text, drop="country").gene.isna().sum() == 1


def test_all_columns_without_an_order_are_named():
    with pytest.raises(DataError, match="(?s)'o1'.*'o2'"):
        read("o1,o2\nlow,bad\nhigh,good\n", types={"o*": "ordinal"})


def test_a_bare_star_yields_to_other_patterns(frame):
    types = {"*": "continuous", "s*": "categorical"}
    assert cp.RegressionCI(frame, types=types).types["site"] == "categorical"
    with pytest.raises(OptionError, match=r"matches both 's\*' and '\*e'"):
        cp.RegressionCI(frame, types=types | {"*e": "count"})


def test_a_named_index_in_parquet_is_a_column(frame, tmp_path):
    frame.set_index("site").to_parquet(tmp_path / "t.parquet")
    assert_alike(cp.read_table(tmp_path / "t.parquet"), frame)


def test_merged_cells_and_a_table_away_from_the_corner(frame, tmp_path):
    frame.to_excel(path := tmp_path / "t.xlsx", startrow=3, startcol=2)
    book = openpyxl.load_workbook(path)
    for top in (5, 25, 45):
        book.active.merge_cells(f"D{top}:D{top + 19}")
    book.save(path)
    assert_alike(cp.read_table(path), frame)


def test_the_rows_order_does_not_decide_a_dictionary_s_sign(rng, tmp_path):
    given = rng.random(200) < 0.5
    rows = pl.DataFrame({"given": np.where(given, "yes", "no"), "y": given + rng.normal(size=200)})
    rows = rows.sort("given", descending=True)
    arrow = pa.table({"given": pa.array(rows["given"].to_list()).dictionary_encode(), "y": rows["y"].to_numpy()})
    rows = rows.with_columns(pl.col("given").cast(pl.Categorical))
    rows.write_parquet(tmp_path / "t.parquet")
    for table in (rows, arrow, cp.read_table(tmp_path / "t.parquet")):
        assert cp.discover(table, progress=False).edges.sign.tolist() == ["+"]
    chosen = rows.to_pandas().astype({"given": str}).astype({"given": pd.CategoricalDtype(["yes", "no"])})
    assert cp.discover(pa.Table.from_pandas(chosen), progress=False).edges.sign.tolist() == ["-"]


def test_a_type_that_pandas_lacks():
    with pytest.raises(DataError, match="in 'a' .*Cast it"):
        cp.RegressionCI(pl.DataFrame({"a": pl.Series([1, 2], dtype=pl.Int128), "b": [1, 2]}))
