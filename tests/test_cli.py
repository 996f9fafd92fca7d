import gzip
import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.cli.inputs import Inputs
from ci_plugins.independence.runner import Runner
from ci_plugins_command import main, parser


@pytest.fixture
def frame(rng):
    age, town = rng.integers(20, 70, 400), rng.choice(["Köln", "São Paulo", "None"], 400)
    dose = np.round(age / 10 + 2 * (town == "Köln") + rng.normal(size=400), 2)
    recovered = np.where(dose + rng.logistic(size=400) > 5, "yes", "no")
    return pd.DataFrame({"age": age, "home town": town, "dose": dose, "recovered": recovered})


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, command, *arguments):
        Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        status, (out, err) = main([command, "t.csv", *arguments]), capsys.readouterr()
        return status, out, re.sub(".*note: compiling.*\n", "", err)  # which depends on the tests that ran before

    return run


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


SAVED = {
    "semicolons": (lambda frame: csv(frame, sep=";"), []),
    "tabs": (lambda frame: csv(frame, sep="\t"), []),
    "byte-order mark": (lambda frame: "\ufeff" + csv(frame, lineterminator="\r\n"), []),
    "quoted after a byte-order mark": (lambda frame: "\ufeff" + csv(frame, quoting=1), []),
    "blank rows": (lambda frame: "\n" + csv(frame).replace("no\n", "no\n\n,,,\n  \n"), []),
    "row labels": (lambda frame: csv(frame, index=True), []),
    "padding": (lambda frame: csv(frame).replace(",", ", ").replace("\n", ",\n"), []),
    "decimal commas": (lambda frame: csv(frame, sep=";", decimal=","), []),
    "cp1252": (lambda frame: csv(frame).encode("cp1252"), ["--encoding", "cp1252"]),
    "utf-16": (lambda frame: csv(frame, sep="\t").encode("utf-16"), ["--encoding", "utf-16"]),
    "title": (lambda frame: "Results of the trial\n" + csv(frame), []),
    "wide title": (lambda frame: "Trial,7,by,\n" + csv(frame), ["--skip", "1"]),
    "units": (lambda frame: csv(frame).replace("\n", "\nyears,-,mg,-\n", 1), ["--skip-under", "1"]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(form, frame, run):
    save, remedy = SAVED[form]
    if remedy:
        status, out, err = run(save(frame), "discover")
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert remedy[0] in err
    assert run(save(frame), "discover", *remedy) == (0, f"{cp.discover(frame, progress=False)}\n", "")


@pytest.mark.parametrize(
    ("spoil", "arguments", "words"),
    [
        (lambda text: text + "1,Köln,2\n", [], "too few cells"),
        (lambda text: text + "1,Köln,2,no,3\n", [], "too many"),
        (lambda text: text + "1,Köln,?,no\n", [], "--missing '?'"),
        (lambda text: text.replace("age", "dose"), [], "repeats the column name 'dose'"),
        (lambda text: text.partition("\n")[2], [], "header seems missing"),
        (lambda text: "", [], "empty"),
        (str, ["--decimal", ","], "has a point"),
        (str, ["--tiers", "age", "dos"], "Did you mean 'dose'"),
        (str, ["--types", "age"], "NAME=TYPE"),
        (str, ["--out", "t.csv"], "overwrite"),
        (str, ["--cache", "t.csv"], "not a ci-plugins cache"),
        (str, ["--plot", "nowhere/g.png"], "does not exist"),
    ],
)
def test_an_error_is_one_line(spoil, arguments, words, frame, run):
    status, _, err = run(spoil(csv(frame)), "discover", *arguments)
    assert (status, err.count("\n")) == (1, 1)
    assert words in err


def test_options_reach_the_search_and_the_files(frame, run):
    frame = frame.rename(columns={"dose": "=dose"})
    text = csv(frame.assign(id=[f"p{i}" for i in range(400)])) + "-99.0,Köln,?,no,p\n"
    arguments = "--missing ? -99 --drop id --types age=count --tiers age =dose recovered --out e.csv --plot g.png"
    status, out, _ = run(text, "discover", *arguments.split(), "--cache", "c", "--stability", "--fdr", "0.1")
    assert status == 0
    assert "count: age" in out
    assert pd.read_csv("e.csv").set_index("source").loc["'=dose", ["target", "kind", "selected"]].tolist() == [
        "recovered",
        "-->",
        True,
    ]
    assert pd.read_csv("e.csv").share.between(0.5, 1).all()
    assert Path("g.png").read_bytes().startswith(b"\x89PNG")


def test_the_test_command_and_parquet(frame, tmp_path, capsys):
    frame.assign(when=pd.Timestamp("2020-01-01")).to_parquet(tmp_path / "t.parquet")
    assert main(["test", str(tmp_path / "t.parquet"), "age", "recovered", "--given", "dose,home town"]) == 0
    assert str(cp.ModelXCRT(frame).result("age", "recovered", ["dose", "home town"])) in capsys.readouterr().out


def test_the_effect_command(frame, run):
    tiers = [["age", "home town"], ["dose"], ["recovered"]]
    expected = cp.effect_confidence_set(frame, "home town", "recovered", tiers=tiers, contrast=("None", "Köln"))
    arguments = "--contrast", "None", "Köln", "--tiers", "age,home town", "dose", "recovered", "--plot", "e.svg"
    assert run(csv(frame), "effect", "home town", "recovered", *arguments) == (0, f"{expected}\n", "")
    assert "confidence set" in Path("e.svg").read_text()
    assert "'home town' is categorical" in run(csv(frame), "effect", "age", "dose", "--method", "exact")[2]


def test_other_tests(frame, run):
    frame.drop(columns="recovered").to_csv("target.csv", index=False)
    for options, words in (("--target=target.csv", "doubly robust"), ("--test=e_value", "anytime-valid")):
        assert words in run(csv(frame), "test", "dose", "recovered", options)[1]
        assert "dose --> recovered" in run(csv(frame), "discover", options)[1]


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "ci_plugins_command", "discover", "--help"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True)
    assert "--tiers" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("discover --fdr 5", "--fdr must be"),
        ("discover --fdr nan", "--fdr must be"),
        ("discover --alpha 0", "--alpha must be"),
        ("discover --max-depth -1", "--max-depth must be"),
        ("discover --jobs 0", "--jobs must be"),
        ("discover --seed -1", "--seed must be"),
        ("discover --skip -1", "--skip must be"),
        ("discover --skip-footer -1", "--skip-footer must be"),
        ("discover --target-skip-footer 1", "need --target"),
        ("discover --encoding nothing", "is unknown"),
        ("discover --decimal ,,", "--decimal must be"),
        ("discover --decimal . --thousands .", "must differ"),
        ("discover --sep ((", "--sep"),
        ("discover --test nothing", "unknown"),
        ("discover --out folder.csv", "is a folder"),
        ("discover --plot folder.csv/dangling.png", "does not exist"),
        ("discover --out hard.csv", "overwrite an input"),
        ("discover --out soft.csv", "overwrite an input"),
        ("discover --out c.csv --cache c.csv", "overwrite an input"),
        ("effect dose recovered --level 95", "--level must be"),
        ("effect dose recovered --method nothing", "unknown"),
        ("effect dose recovered --outcome-level maybe", "no level 'maybe'"),
        ("effect recovered dose --contrast no maybe", "no level 'maybe'"),
        ("effect dose recovered --plot e.jpeg", "must end in"),
    ],
)
def test_a_bad_option_fails_before_the_search(arguments, words, frame, run, monkeypatch):
    monkeypatch.setattr(Runner, "separates", lambda *_: pytest.fail("The search began."))
    Path("t.csv").touch()
    os.link("t.csv", "hard.csv")
    Path("soft.csv").symlink_to("t.csv")
    Path("folder.csv").mkdir()
    Path("folder.csv/dangling.png").symlink_to("nowhere/g.png")
    status, out, err = run(csv(frame), *arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert words in err


@pytest.mark.parametrize("option", ["--out=e.csv", "--plot=e.png"])
def test_an_unwritable_folder_fails_before_the_search(option, frame, run, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # permission bits do not bind root
    status, out, err = run(csv(frame), "discover", option)
    assert (status, out) == (1, "")
    assert "cannot be written. Permission denied" in err


def test_a_full_disk_keeps_the_earlier_edges(frame, run, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    Path("e.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    status, out, err = run(csv(frame), "discover", "--out", "e.csv")
    assert (status, Path("e.csv").read_text(), sorted(os.listdir())) == (1, "earlier", ["e.csv", "t.csv"])
    assert "dose" in out
    assert "No space left" in err


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (int, "0", "1"),
        (float, "0", "1.0"),
        ("Int64", "0", "1"),
        (bool, "False", "True"),
        ("boolean", "false", "TRUE"),
        (bool, "0", "1"),
        ("category", "0", "1"),
        (str, "0", "1"),
    ],
)
def test_levels_are_named_in_parquet_as_in_text(dtype, low, high, rng, run, capsys):
    x = rng.integers(2, size=400)
    frame = pd.DataFrame({"x": x, "y": (x + rng.normal(size=400) > 0.5).astype(int)})
    query = "x", "y", "--tiers", "x", "y"
    expected = run(csv(frame), "effect", *query, "--contrast", "1", "0", "--outcome-level", "0")[1]
    frame.astype(dtype).to_parquet("t.parquet")
    assert main(["effect", "t.parquet", *query, "--contrast", high, low, "--outcome-level", low]) == 0
    assert capsys.readouterr().out.replace("True", "1").replace("False", "0").split() == expected.split()


@pytest.mark.parametrize("labels", [("1.1", "1.10", "1.2"), ("01", "1", "2")])
def test_a_contrast_between_labels_that_are_one_number(labels, rng, run):
    x = rng.choice(labels, 400)
    frame = pd.DataFrame({"x": pd.Categorical(x), "y": np.round(2 * (x == labels[1]) + rng.normal(size=400), 2)})
    expected = cp.effect_confidence_set(frame, "x", "y", tiers=[["x"], ["y"]], contrast=labels[:2])
    arguments = "--tiers", "x", "y", "--types", "x=categorical", "--contrast", *labels[:2]
    assert 2 in expected
    assert run(csv(frame), "effect", "x", "y", *arguments) == (0, f"{expected}\n", "")


def test_a_first_run_says_that_it_compiles(tmp_path):
    Path(table := tmp_path / "t.csv").write_text("a,b\n" + "".join(f"{k / 3},{k * k % 7 / 3}\n" for k in range(30)))
    command = [sys.executable, "-m", "ci_plugins_command", "test", table, "a", "b", "--test", "regression_ci"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2))
    assert (first.stderr.count("compiling"), second.stderr, first.stdout) == (1, "", second.stdout)


def test_standard_input(frame, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(csv(frame).encode()))))
    assert main(["test", "-", "age", "dose", "--format", "csv.gz"]) == 0
    assert str(cp.ModelXCRT(frame).result("age", "dose")) in capsys.readouterr().out


def test_every_bad_column_is_reported_in_one_run(frame, run):
    bad = frame.assign(pay=["3.802", "950"] * 200, day="2024-01-31", id=[f"p{i}" for i in range(400)])
    status, _, err = run(csv(bad.assign(dose=1, sex=["F", "f"] * 200), sep=";"), "discover")
    assert status == 1
    assert re.findall(r"^ci-plugins: error: Column '(\w+)'", err, re.MULTILINE) == ["pay", "sex", "day", "id"]


def test_levels_give_text_an_order(frame, run):
    levels = ["<=4", "4 to 6, about", ">6"]
    frame["dose"] = pd.cut(frame.dose, [-99, 4, 6, 99], labels=levels)
    assert "--levels" in run(csv(frame), "test", "age", "dose", "--types", "dose=ordinal")[2]
    out = run(csv(frame), "test", "age", "dose", "--levels", 'dose=<=4,"4 to 6, about",>6')[1]
    assert "dose is ordinal" in out
    assert str(cp.ModelXCRT(frame).result("age", "dose")) in out


def test_the_sheets_of_a_workbook(frame, run, capsys):
    with pd.ExcelWriter("t.xlsx") as book:
        frame[:100].to_excel(book, sheet_name="there", index=False)
        frame.to_excel(book, sheet_name="here", index=False)
    sheets = ["--sheet", "here", "--target", "t.xlsx", "--target-sheet", "there"]
    inputs = Inputs.read(parser().parse_args(["discover", "t.xlsx", *sheets]))
    assert (len(inputs.frame), len(inputs.target)) == (400, 100)


@pytest.fixture
def labs(frame, rng):
    return frame.assign(lab_a=rng.poisson(3, 400), lab_b=rng.poisson(4, 400))


def inputs_of(table, *arguments):
    Path("t.csv").write_text(csv(table))
    return Inputs.read(parser().parse_args(["discover", "t.csv", *arguments]))


def test_patterns_choose_columns(labs, run):
    assert list(inputs_of(labs, "--drop", "lab_*").frame) == ["age", "home town", "dose", "recovered"]
    types = inputs_of(labs, "--types", "lab_b=continuous", "lab_*=count").types
    assert types == {"lab_a": "count", "lab_b": "continuous"}
    assert "lab_a against dose, given lab_b\n" in run(csv(labs), "test", "lab_a", "dose", "--given", "lab_*")[1]
    adjusted = run(csv(labs), "effect", "recovered", "dose", "--adjust", "lab_*")
    assert adjusted == run(csv(labs), "effect", "recovered", "dose", "--adjust", "lab_a,lab_b")
    status, _, err = run(csv(labs), "discover", "--drop", "x_*")
    assert status == 1
    assert "x_*" in err


def test_named_tiers_and_patterns_pass_through(labs, run):
    arguments = "--tiers", "before=age,lab_*", "after=recovered", "--forbidden", "lab_*,lab_*"
    keywords = inputs_of(labs, *arguments).keywords()
    assert keywords["tiers"] == {"before": ["age", "lab_*"], "after": ["recovered"]}
    assert keywords["forbidden"] == [["lab_*", "lab_*"]]
    coded = labs.rename(columns={"lab_a": "site=a"})
    assert inputs_of(coded, "--tiers", "site=a,age", "dose").keywords()["tiers"] == [["site=a", "age"], ["dose"]]
    assert "a name of its own" in run(csv(labs), "discover", "--tiers", "before=age", "dose")[2]


def test_roots_and_sinks(labs, run):
    expected = cp.discover(labs, roots=["recovered", "lab_*"], sinks=["age"], progress=False)
    assert run(csv(labs), "discover", "--roots", "recovered,lab_*", "--sinks", "age") == (0, f"{expected}\n", "")


@pytest.fixture
def survey(frame, rng):
    return frame.assign(home=[f"h{i // 2}" for i in range(400)], w=rng.uniform(1, 3, 400).round(2))


def test_clusters_and_weights_are_read_but_not_typed(survey, run):
    survey.loc[:1, "home"] = "01", "1"
    inputs = inputs_of(survey, "--cluster", "home", "--sample-weight", "w", "--drop", "w")
    assert (list(inputs.frame), list(inputs.columns), inputs.types) == (list(survey), list(survey)[:4], {})
    assert inputs.frame.home.tolist() == survey.home.tolist()
    assert "Did you mean 'home'" in run(csv(survey), "discover", "--cluster", "hom")[2]


def test_clusters_and_weights_reach_the_test(survey, run):
    expected = cp.ModelXCRT(survey, cluster="home", sample_weight="w").result("age", "recovered")
    assert str(expected) in run(csv(survey), "test", "age", "recovered", "--cluster=home", "--sample-weight=w")[1]


def test_the_report(frame, run):
    assert "must end in one of .html" in run(csv(frame), "discover", "--report", "r.pdf")[2]
    assert run(csv(frame), "discover", "--report", "r.html")[0] == 0
    assert "home town" in Path("r.html").read_text(encoding="utf-8")


GRAPH = 'digraph { age -> dose; "home town" -> dose; dose -> recovered }'


def test_the_check_command(frame, run):
    Path("g.dot").write_text(GRAPH)
    expected = cp.check_graph(frame, Path("g.dot"), test="regression_ci")
    assert run(csv(frame), "check", "g.dot", "--test", "regression_ci") == (0, f"{expected}\n", "")


def test_an_effect_from_a_graph_file(frame, run):
    Path("g.dot").write_text(GRAPH)
    pairs = run(csv(frame), "effect", "dose", "recovered", "--graph", "age,dose", "home town,dose", "dose,recovered")
    assert pairs[0] == 0
    assert run(csv(frame), "effect", "dose", "recovered", "--graph", "g.dot") == pairs
