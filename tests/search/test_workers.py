import os

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import ci_plugins as cp
from benchmarks.designs import mixed_table
from ci_plugins.independence.regression.bounds import RegressionShortcuts
from ci_plugins.search import workers

FRAME = mixed_table(16, 1500, seed=0)[0]


@pytest.fixture(autouse=True)
def share_even_short_jobs(monkeypatch):
    monkeypatch.setattr(workers, "_START_AFTER_SECONDS", 0)
    monkeypatch.setattr(workers, "_WAIT_FOR_START", 120)
    monkeypatch.setattr(workers, "_LEAST_SECONDS_TO_SHARE", 0)


class Travelling(cp.RegressionCI):
    """Notes each process that it arrives in, and kills the first worker to reach its third batch."""

    def __setstate__(self, state):
        vars(self).update(state, batches=0)
        with open(self.folder / "arrivals", "a") as file:
            print(os.getpid(), file=file)

    def _accelerator(self):
        return Deadly(self) if self.is_deadly else super()._accelerator()


class Deadly(RegressionShortcuts):
    def __init__(self, test):
        super().__init__(test._fits, test._tails)
        self.test = test

    def screen(self, queries, geometry):
        test = self.test
        if os.getpid() != test.home:
            test.batches += 1
            if test.batches == 3 and not (test.folder / "killed").exists():
                (test.folder / "killed").touch()
                os._exit(1)
        return super().screen(queries, geometry)


def travelling(folder, is_deadly):
    test = Travelling(FRAME)
    test.folder, test.home, test.is_deadly = folder, os.getpid(), is_deadly
    return test


def arrivals(folder):
    return [pid for pid in (folder / "arrivals").read_text().split() if int(pid) != os.getpid()]


def test_any_n_jobs_gives_the_same_results(tmp_path):
    alone = cp.discover(FRAME, "fci", "regression_ci", progress=False)
    shared = cp.discover(FRAME, "fci", travelling(tmp_path, False), n_jobs=2, progress=False)
    assert 1 <= len(arrivals(tmp_path)) <= 8  # one worker may take both copies, and the table then goes out again
    pd.testing.assert_frame_equal(alone.edges, shared.edges)
    alone, shared = (cp.discover(FRAME, "pc", n_jobs=n, progress=False) for n in (1, 2))
    pd.testing.assert_frame_equal(alone.stability(5), shared.stability(5))
    pair = FRAME.select_dtypes(float).columns[:2]
    pd.testing.assert_frame_equal(*(found.effect(*pair, n_searches=5).structures for found in (alone, shared)))


def test_threads_give_the_same_results(monkeypatch):
    monkeypatch.setattr(workers, "_ROWS_FOR_THREADS", 0)
    alone, shared = (cp.discover(FRAME, "pc", n_jobs=n, progress=False) for n in (1, 3))
    pd.testing.assert_frame_equal(alone.edges, shared.edges)
    pd.testing.assert_frame_equal(alone.stability(4), shared.stability(4))


def test_threads_leave_blas_as_they_found_it(monkeypatch):
    monkeypatch.setattr(workers, "_ROWS_FOR_THREADS", 0)
    with threadpool_limits(2, "blas"):
        cp.discover(FRAME.iloc[:, :10], "pc", n_jobs=3, progress=False).stability(9)
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {2}


def test_a_dask_cluster_survives_a_killed_worker(tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options, local_directory=tmp_path) as cluster, Client(cluster), joblib.parallel_config("dask"):
        shared = cp.discover(FRAME, "pc", travelling(tmp_path, True), n_jobs=2, progress=False)
    assert (tmp_path / "killed").exists()
    # When the table goes out again for the new worker, the scheduler may hand a copy to the survivor too.
    assert 2 <= len(set(arrivals(tmp_path))) <= len(arrivals(tmp_path)) <= 8
    pd.testing.assert_frame_equal(cp.discover(FRAME, "pc", "regression_ci", progress=False).edges, shared.edges)
