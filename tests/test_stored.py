"""Files in `stored/` were written by released versions, and must open whole in every later one."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ci_plugins as cp
from ci_plugins.independence.cache_file import CacheFile

STORED = Path(__file__).with_name("stored")
INDEX = np.arange(120)
FRAME = pd.DataFrame({"x": INDEX % 2, "y": INDEX % 2 + INDEX * 37 % 101 / 32, "z": np.where(INDEX % 3, "old", "young")})
COIN = cp.KnownLaw("x", [], lambda z: stats.bernoulli(0.5), baseline=["z"])


def entries(path):
    with closing(sqlite3.connect(path)) as database:
        return set(database.execute("SELECT * FROM answers"))


def test_a_cache_of_version_1_is_kept_whole_and_gives_no_retired_answer(tmp_path):
    path = shutil.copy(STORED / "cache-1.db", tmp_path)
    old = entries(path)
    assert len(old) == 2
    assert all(CacheFile(path).get(key) for key, *_ in old)
    for hits in (0, 1):
        test = cp.RegressionCI(FRAME, cache_path=path)
        assert test("x", "y", "z") == cp.RegressionCI(FRAME)("x", "y", "z")
        assert test.cache_info().hits == hits
    assert entries(path) > old


def test_a_new_arithmetic_version_retires_answers(tmp_path, monkeypatch):
    cp.RegressionCI(FRAME, cache_path=tmp_path / "c")("x", "y", "z")
    monkeypatch.setattr(cp.RegressionCI, "arithmetic_version", cp.RegressionCI.arithmetic_version + 1)
    test = cp.RegressionCI(FRAME, cache_path=tmp_path / "c")
    test("x", "y", "z")
    assert test.cache_info() == (0, 1)


def test_a_monitor_of_version_1():
    monitor = cp.SequentialTest.load(STORED / "monitor-1.npz", law=COIN)
    assert (monitor.n, monitor.stopped_at, monitor.alpha) == (120, 60, 0.01)
    assert monitor.log_e_value == pytest.approx(10.7926781)
    assert monitor.update(FRAME).log_e_value > 10.7926781


def test_a_monitor_of_version_1_with_a_fitted_law_keeps_the_linear_learner():
    monitor = cp.SequentialTest.load(STORED / "monitor-1-fitted.npz")
    assert monitor.recipe.learner.name == "linear" != cp.SequentialTest("x", "y", ["z"]).recipe.learner.name
    assert (monitor.log_e_value, monitor.update(FRAME).log_e_value) == pytest.approx((7.4692768, 20.0339010))
