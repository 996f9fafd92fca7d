import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import ci_plugins as cp
from benchmarks.designs import mixed_table
from ci_plugins.errors import StorageError

ASK_ALL = """
import itertools, os, sys, time, ci_plugins as cp
from benchmarks.designs import mixed_table
test = cp.RegressionCI(mixed_table(8, 600, int(sys.argv[2]))[0], cache_path=sys.argv[1])
for x, y, z in itertools.combinations(range(8), 3):
    test(x, y, [z])
if sys.argv[3:]:
    time.sleep(1.2)
    os._exit(9)
"""


def ask_all(frame, path, **options):
    test = cp.RegressionCI(frame, cache_path=path, **options)
    return [test.result(f"v{x}", f"v{y}", [f"v{z}"]) for x, y, z in combinations(range(8), 3)], test.cache_info()


def start(path, *arguments):
    return subprocess.Popen([sys.executable, "-c", ASK_ALL, path, *arguments], cwd=Path(__file__).parents[2])


def test_a_rerun_fits_nothing_whatever_the_other_columns(mixed, tmp_path):
    first, info = ask_all(mixed, tmp_path / "c")
    assert info == (0, 56)
    assert ask_all(mixed.iloc[:, ::-1].assign(extra=1.0), tmp_path / "c") == (first, (56, 0))


def test_one_edited_cell_or_type_loses_just_that_column(mixed, tmp_path):
    ask_all(mixed, tmp_path / "c")
    assert ask_all(mixed, tmp_path / "c", types={mixed.select_dtypes(int).columns[0]: "count"})[1] == (35, 21)
    mixed.loc[300, mixed.select_dtypes(float).columns[0]] += 1e-9
    assert ask_all(mixed, tmp_path / "c")[1] == (35, 21)


def test_two_processes_share_a_file_and_a_killed_one_resumes(tmp_path):
    ended, killed = start(tmp_path / "c", "0"), start(tmp_path / "c", "1", "killed")
    assert (ended.wait(), killed.wait()) == (0, 9)
    for seed in (0, 1):
        assert ask_all(mixed_table(8, 600, seed)[0], tmp_path / "c")[1] == (56, 0)


def test_a_bound_is_never_given_as_a_pvalue(mixed, tmp_path):
    queries = np.array(list(combinations(range(8), 3)))
    cp.RegressionCI(mixed, cache_path=tmp_path / "c").runner.separates(queries, 0.01)
    assert ask_all(mixed, tmp_path / "c")[0] == ask_all(mixed, None)[0]


def test_a_pickled_test_reopens_its_file(mixed, tmp_path):
    test = cp.RegressionCI(mixed, cache_path=tmp_path / "c")
    expected = test(0, 2, [3]), cp.RegressionCI(mixed)(1, 2)
    copy = pickle.loads(pickle.dumps(test))
    assert (copy(0, 2, [3]), copy(1, 2)) == expected


@pytest.mark.parametrize("damage", ["text", "foreign", "truncated", "overwritten", "one digit", "newer"])
def test_a_bad_file_is_refused_and_left_alone(damage, mixed, tmp_path):
    path = tmp_path / "c"
    if damage == "text":
        path.write_text('{"data_hash": 1}')
    elif damage != "foreign":
        results = ask_all(mixed, path)[0]
        cp.RegressionCI(mixed, cache_path=path)
    if damage in ("foreign", "newer"):
        with closing(sqlite3.connect(path)) as database:
            database.executescript("CREATE TABLE mine (x); PRAGMA user_version = 2")
    elif damage == "truncated":
        path.write_bytes(path.read_bytes()[:5000])
    elif damage == "overwritten":
        path.write_bytes(path.read_bytes()[:4096] + b"\xff" * (path.stat().st_size - 4096))
    elif damage == "one digit":
        digits = repr(results[0].pvalue).encode()
        path.write_bytes(path.read_bytes().replace(digits, b"9" + digits[1:]))
    before = path.read_bytes()
    with pytest.raises(StorageError, match=str(path)):
        ask_all(mixed, path)
    assert path.read_bytes() == before
