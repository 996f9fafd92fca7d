import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins_command import main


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
        return main([command, "t.csv", *arguments]), *capsys.readouterr()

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
    "decimal commas": (lambda frame: csv(frame, sep=";", decimal=","), ["--decimal", ","]),
    "cp1252": (lambda frame: csv(frame).encode("cp1252"), ["--encoding", "cp1252"]),
    "utf-16": (lambda frame: csv(frame, sep="\t").encode("utf-16"), ["--encoding", "utf-16"]),
    "title": (lambda frame: "Results of the trial\n" + csv(frame), ["--skip", "1"]),
    "padded title": (lambda frame: "Results,,,\n" + csv(frame), ["--skip", "1"]),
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
        (lambda text: text + "1,Köln,2,No\n", [], "differ only in case"),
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
    assert str(cp.RegressionCI(frame).result("age", "recovered", ["dose", "home town"])) in capsys.readouterr().out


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
