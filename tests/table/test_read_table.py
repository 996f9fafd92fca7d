import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import ci_plugins as cp
from ci_plugins.errors import DataError, OptionError
from ci_plugins.table import Table
from ci_plugins.table.kinds import typed_columns

TOWNS = {1: "Köln", 2: "Bath", 3: "São Paulo"}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame(rng):
    age, town = rng.integers(20, 70, 300), rng.choice(list(TOWNS.values()), 300)
    dose = np.round(age / 10 + 2 * (town == "Köln") + rng.normal(size=300), 2)
    cured = np.where(dose + rng.logistic(size=300) > 5, "yes", "no")
    frame = pd.DataFrame({"age": age, "town": town, "dose": dose, "cured": cured})
    return frame.mask(rng.random(frame.shape) < 0.02)


def content(table):
    return [(column.name, column.fingerprint) for column in Table.of(table).columns]


def read(text, **options):
    return cp.read_table(io.StringIO(text), **options)


def test_every_format_gives_one_graph(frame):
    texts = ["t.csv", "t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip"]
    for name in texts:
        frame.to_csv(name, index=False)
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    Path("t.xlsx.gz").write_bytes(gzip.compress(Path("t.xlsx").read_bytes()))
    coded, labels = frame.assign(town=frame.town.map({town: code for code, town in TOWNS.items()})), {"town": TOWNS}
    pyreadstat.write_dta(coded, "t.dta", variable_value_labels=labels)
    pyreadstat.write_sav(coded.fillna({"age": 99}), "t.sav", variable_value_labels=labels, missing_ranges={"age": [99]})
    tables = {name: cp.read_table(name) for name in (*texts, "t.parquet", "t.xlsx", "t.xlsx.gz", "t.dta", "t.sav")}
    tables |= {"polars": pl.from_arrow(pa.Table.from_pandas(frame)), "arrow": pa.Table.from_pandas(frame)}
    expected = cp.discover(frame, progress=False).edges
    assert len(expected) == 3
    for name, table in tables.items():
        assert content(table) == content(frame), name
        pd.testing.assert_frame_equal(cp.discover(table, progress=False).edges, expected)


@pytest.mark.parametrize("name", ["two\nlines", "Rate the 'new' menu", 'height (")', "weight, kg", "a; b | c"])
@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), ("\t", "."), (";", "."), (";", ",")])
def test_awkward_names(name, sep, decimal, frame):
    for table in (frame, frame[["dose", "cured"]]):
        table = table.rename(columns={"dose": name})
        assert content(read(table.to_csv(index=False, sep=sep, decimal=decimal))) == content(table)


@pytest.mark.parametrize("title", ["Trial\n", "Trial;;;\n;;;\n", "Trial, 2024, final\n\nSource:;us\n", "sep=;\n"])
def test_a_title_is_passed_over(title, frame):
    assert content(read(title + frame.to_csv(index=False, sep=";", decimal=","))) == content(frame)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,,,\n" + "x,y,z,w\n" * 3, "Column 2 of <file> has no name"),
        ("Trial\nx,y,1\nu,v,2\n", "--skip"),
        ("a,b\nkg,-\n1,2\n3,4\n", "Line 2 of <file> looks like a row of units"),
        ("a,b\n-,-\n1,2\n3,4\n", "--skip-under 1"),
        ('a,b\n"1\n2",3\n4,5\n6\n', "Line 5 of <file> has too few cells"),
        ("a,b,c\n1,2,3\n1,2,3\n1,2,5,\n", "too many cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "Line 3 of <file> has a quotation mark"),
        ("a,b\nx,y\na,b\nx,z\n", "repeats its header"),
        ("a b\n1 2\n3 4\n", "--sep"),
        ("a\n1\n2\n", "--sep"),
    ],
)
def test_an_unclear_layout_is_refused(text, words):
    with pytest.raises(DataError, match=words):
        read(text)


def test_a_decimal_comma_is_taken_only_where_nothing_else_fits():
    assert read("a;b\n1,5;3,802\n2;7\n").to_numpy().tolist() == [[1.5, 3.802], [2, 7]]
    for text in ("a;b\n3,802;1\n2;7\n", "a;b\n1,5;0.5\n2;7\n", 'a,b\n"1,2",1\n2,7\n', "a;b\n1,2;1\n1,2,4;7\n"):
        with pytest.raises(DataError, match="'a' holds numbers written as text"):
            Table.of(read(text))
    with pytest.raises(DataError, match=r"the text '\?' \(1 rows\)"):
        Table.of(read("a;b\n1,5;1\n2,5;2\n3,5;2\n?;3\n"))


def test_typeset_signs_and_accents():
    assert read("a,b\n\u22121.5,\u00e9\n2,e\u0301\n").to_numpy().tolist() == [[-1.5, "é"], [2, "é"]]


def test_open_files_and_archives(frame):
    frame.to_csv("t.csv.gz", index=False)
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("data/t.parquet", frame.to_parquet())
        archive.writestr("__MACOSX/data/._t.parquet", "")
    with open("t.zip", "rb") as packed, gzip.open("t.csv.gz") as unpacking:
        assert content(cp.read_table(packed)) == content(cp.read_table(unpacking)) == content(frame)
    assert content(cp.read_table(io.BytesIO(frame.to_parquet()), format="parquet")) == content(frame)
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.writestr("notes.txt", "")
    with pytest.raises(DataError, match="holds 2 files"):
        cp.read_table("t.zip")


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "zip", "parquet", "xlsx", "dta", "sav"])
def test_a_wrong_ending_is_named(ending):
    Path(f"t.{ending}").write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match="is not readable as .*--format"):
        cp.read_table(f"t.{ending}")
    assert cp.read_table(f"t.{ending}", format="csv").shape == (1, 2)


def test_a_workbook_s_sheets(frame):
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"Notes": ["none"], "By": ["us"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "The trial"
    assert content(cp.read_table("t.xlsx", sheet="Data")) == content(frame)
    assert content(cp.read_table("t.xlsx", sheet="Data", decimal=",")) == content(frame)
    with pytest.raises(DataError, match="'About', 'Data'. Choose one with --sheet"):
        cp.read_table("t.xlsx")
    with pytest.raises(OptionError, match="Did you mean 'Data'"):
        cp.read_table("t.xlsx", sheet="data")
    with pytest.raises(OptionError, match="no workbook"):
        read("a,b\n1,2\n", sheet="Data")


@pytest.mark.parametrize(("path", "write"), [("t.dta", pyreadstat.write_dta), ("t.sav", pyreadstat.write_sav)])
def test_value_labels(path, write):
    codes = pd.DataFrame({"pain": [3, 1, 2, 9] * 5, "ends": [1, 2, 3, 3] * 5, "age": [*range(30, 49), 98]})
    labels = {"pain": {1: "none", 2: "mild", 3: "bad", 9: "refused"}, "ends": {1: "x", 3: "x"}, "age": {98: "refused"}}
    write(codes, path, variable_value_labels=labels)
    with pytest.raises(DataError, match="'age' holds numbers, some of which have labels: 'refused'"):
        cp.read_table(path)
    table = Table.of(cp.read_table(path, missing="refused"))
    assert table.types == {"pain": "categorical", "ends": "categorical", "age": "continuous"}
    assert (table["pain"].ordered_levels, table["age"].present.max()) == (("none", "mild", "bad"), 48)
    assert table["ends"].ordered_levels == ("x (1)", "2", "x (3)")
    declared = cp.read_table(path, missing=9, types={"pain": "ordinal", "age": "continuous"})
    assert declared.pain.dtype == pd.CategoricalDtype(["none", "mild", "bad"], ordered=True)
    assert declared.age.max() == 98


def test_stata_s_own_missing_codes():
    codes = pd.DataFrame({"x": [1, "a", 2], "y": [1, 2, 3]})
    pyreadstat.write_dta(codes, "t.dta", missing_user_values={"x": ["a"]}, variable_value_labels={"x": {"a": "gone"}})
    np.testing.assert_array_equal(cp.read_table("t.dta").x, [1, np.nan, 2])


def test_levels_and_types():
    text = "pain,code,id\nbad,3,a\nnone,1.0,b\n,2,c\n"
    frame = read(text, levels={"pain": ["none", "mild", "bad"], "code": [2, 3, 1]}, drop="id")
    assert {name: cells.cat.codes.tolist() for name, cells in frame.items()} == {"pain": [2, 0, -1], "code": [1, 2, 0]}
    assert Table.of(read(text, types={"code": "ordinal"})).types["code"] == "ordinal"
    for options, words in (
        ({"levels": {"pain": ["none", "mild"]}}, "'pain' of <file> holds 'bad'"),
        ({"levels": {"pain": ["none", "bad", "none"]}}, "each named once"),
        ({"levels": {"pain": {"none", "bad"}}}, "must be a list"),
        ({"levels": {"code": [1, 2, 3]}, "types": {"code": "count"}}, "has no levels"),
        ({"types": {"pain": "ordinal"}}, "levels="),
        ({"level": {}}, "Did you mean 'levels'"),
    ):
        with pytest.raises(cp.CIPluginsError, match=words):
            read(text, **options)


def test_all_bad_columns_are_named(frame):
    with pytest.raises(DataError, match="(?s)^2 columns.*'day'.*'big'"):
        typed_columns(frame.assign(day="2024-01-31", big=np.inf), {})
    with pytest.raises(DataError, match="(?s)^2 columns.*'a'.*'b'"):
        read("a;b\n3.802;1.250\n950;7\n")


def test_all_bad_columns_are_named_by_a_test(frame):
    with pytest.raises(DataError, match="(?s)'day'.*'big'"):
        cp.RegressionCI(frame.assign(day="2024-01-31", big=np.inf))


def test_polars_in_other_places(frame):
    frame = frame.dropna()
    other = pl.from_pandas(frame)
    monitors = [cp.SequentialTest("dose", "cured", ["age"], unlabeled=rows).update(rows) for rows in (frame, other)]
    assert monitors[0].e_value == monitors[1].e_value
    ranked = other.with_columns(pl.col("town").cast(pl.Enum(list(TOWNS.values()))))
    assert Table.of(ranked)["town"].levels == tuple(TOWNS.values())
    with pytest.raises(DataError, match="collect"):
        cp.RegressionCI(other.lazy())


def test_a_declared_level_is_not_missing(tmp_path):
    (path := tmp_path / "t.csv").write_text("region,size\nNA,1\nEU,NA\nAS,3\n")
    frame = cp.read_table(path, levels={"region": ["NA", "EU", "AS"]})
    assert frame.isna().sum().tolist() == [0, 1]


def test_stray_quotes_swallow_no_rows(tmp_path):
    (path := tmp_path / "t.tsv").write_text('a\tb\n"x\t1\ny\t2\nx"\t3\nz\t4\n')
    with pytest.raises(DataError, match="Line 2 .* whole rows"):
        cp.read_table(path)
