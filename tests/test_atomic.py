import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.errors import StorageError

resource = pytest.importorskip("resource")

KILLED_SAVE = """
import os, signal, sys, numpy, pandas, ci_plugins as cp
monitor = cp.SequentialTest("x", "y").update(pandas.DataFrame({"x": [0.5, 1.5, 2.5], "y": [1.5, 0.5, 2.5]}))
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
monitor.save(sys.argv[1])
"""


@pytest.fixture(params=["m.npz", "g.dot", "g.graphml", "g.png", "g.svg"])
def saving(request, rng, tmp_path):
    """A function that saves to a path, and an existing file of its kind."""
    x = rng.normal(size=100)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=100)})
    path = tmp_path / request.param
    path.write_text("earlier")
    if path.suffix == ".npz":
        return cp.SequentialTest("x", "y").update(frame).save, path
    found = cp.discover(frame, progress=False)
    return {".dot": found.to_dot, ".graphml": found.to_graphml}.get(path.suffix, found.plot), path


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_mode_and_a_link_are_kept(saving):
    save, path = saving
    path.chmod(0o600)
    link = path.with_stem("link")
    link.symlink_to(path.name)
    save(link)
    assert link.is_symlink()
    assert path.read_bytes() != b"earlier"
    assert mode(path) == 0o600
    assert set(path.parent.iterdir()) == {path, link}


def test_a_new_file_has_the_usual_mode(saving):
    save, path = saving
    save(path.with_stem("new"))
    assert mode(path.with_stem("new")) == mode(path)


def test_a_full_disk_keeps_the_earlier_file(saving):
    save, path = saving
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(StorageError, match=path.name):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
        try:
            save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "earlier")


def test_an_interrupt_keeps_the_earlier_file(saving, monkeypatch):
    save, path = saving
    monkeypatch.setattr(os, "fsync", lambda descriptor: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        save(path)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "earlier")


def test_a_read_only_file_is_not_replaced(saving, monkeypatch):
    save, path = saving
    monkeypatch.setattr(os, "access", lambda asked, _: Path(asked) != path)  # root may write to any file
    with pytest.raises(StorageError, match="read-only"):
        save(path)
    assert path.read_text() == "earlier"


def test_a_killed_save_leaves_no_readable_copy(tmp_path):
    path = tmp_path / "m"
    path.write_text("earlier")
    done = subprocess.run([sys.executable, "-c", KILLED_SAVE, path], cwd=Path(__file__).parents[1])
    assert (done.returncode, path.read_text()) == (-signal.SIGKILL, "earlier")
    assert not any(mode(stray) & 0o444 for stray in tmp_path.rglob("*") if stray != path)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        text = cp.discover(np.sin(np.arange(60.0).reshape(30, 2) ** 2), progress=False).to_dot(tmp_path / "pipe")
        assert reader.read() == text
