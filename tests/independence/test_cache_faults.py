import pickle
import sqlite3
import subprocess
import sys
import time
import warnings
from contextlib import closing
from pathlib import Path

import pytest

import ci_plugins as cp
from benchmarks.designs import mixed_table
from ci_plugins.errors import StorageError

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

ON_A_FULL_DISK = """
import resource, sys, warnings, ci_plugins as cp
from benchmarks.designs import mixed_table
frame = mixed_table(16, 600, 0)[0]
warnings.simplefilter("always", cp.CIPluginsWarning)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
print(cp.discover(frame, "pc", cache_path=sys.argv[1], progress=False))
"""


def make_read_only(monkeypatch):
    """Permission bits do not bind root, so open databases as SQLite does when they bind."""
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **options: connect(f"file:{path}?mode=ro", uri=True, **options)
    )


@pytest.mark.parametrize("room", [0, 8192], ids=["from the start", "later"])
def test_a_search_finishes_on_a_full_disk(room, tmp_path):
    command = [sys.executable, "-c", ON_A_FULL_DISK, tmp_path / "c", str(room)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.stderr.count("CIPluginsWarning: The cache"), done.stderr.count("Traceback")) == (1, 0), done.stderr
    with_room = cp.discover(mixed_table(16, 600, 0)[0], "pc", cache_path=tmp_path / "c", progress=False)
    assert done.stdout == f"{with_room}\n"


def test_a_read_only_cache_still_answers(mixed, tmp_path, monkeypatch):
    expected = cp.RegressionCI(mixed, cache_path=tmp_path / "c")("v0", "v1")
    cp.RegressionCI(mixed, cache_path=tmp_path / "c")  # opening it again writes what was pending
    make_read_only(monkeypatch)
    test = cp.RegressionCI(mixed, cache_path=tmp_path / "c")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        test("v0", "v2")
        time.sleep(0.5)  # the timer's write fails meanwhile
    with pytest.warns(cp.CIPluginsWarning, match="cannot be written") as caught:
        test("v0", "v3")
        assert (test("v0", "v1"), test.cache_info().hits) == (expected, 1)
        found = cp.discover(mixed, "pc", test=test, progress=False)
        found.stability(2)
        cp.discover(
            mixed, "pc", test=pickle.loads(pickle.dumps(test)), alpha=0.2, progress=False
        )  # as a worker holds it
    assert len(caught) == 1
    assert found.edges.equals(cp.discover(mixed, "pc", test="regression_ci", progress=False).edges)


def test_a_search_finishes_where_no_cache_can_be_made(mixed, tmp_path, monkeypatch):
    make_read_only(monkeypatch)
    with pytest.warns(cp.CIPluginsWarning, match="cannot be written") as caught:
        found = cp.discover(mixed, "pc", cache_path=tmp_path / "c", progress=False)
    assert (len(caught), str(found)) == (1, str(cp.discover(mixed, "pc", progress=False)))


@pytest.mark.parametrize("damage", ["foreign", "truncated", "no table", "folder"])
def test_a_bad_file_is_refused_though_read_only(damage, mixed, tmp_path, monkeypatch):
    path = tmp_path / "c"
    cp.discover(mixed, "pc", cache_path=path, progress=False)
    if damage == "no table":
        with closing(sqlite3.connect(path)) as database:
            database.execute("DROP TABLE answers")
    else:
        path.write_bytes(path.read_bytes()[:5000] if damage == "truncated" else b"notes")
    make_read_only(monkeypatch)
    with pytest.raises(StorageError, match="left alone"):
        cp.RegressionCI(mixed, cache_path=tmp_path if damage == "folder" else path)
