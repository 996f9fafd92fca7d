import re
import sys

from ci_plugins.search import progress
from ci_plugins.search.progress import progress_bar


def work(**options):
    with progress_bar(total=3, desc="Halves", mininterval=0, **options) as bar:
        for _ in range(3):
            bar.update()


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    work()
    assert "\rHalves" in capsys.readouterr().err


def test_a_short_job_leaves_a_log_empty(capsys):
    work()
    assert capsys.readouterr().err == ""


def test_a_long_job_writes_whole_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    work()
    log = capsys.readouterr().err
    assert "\r" not in log
    assert re.fullmatch(r"Halves: (\d+) of \1 done, 00:0\d so far", log.splitlines()[-1])
    assert log.endswith("\n")
    work(disable=True)
    assert capsys.readouterr().err == ""
