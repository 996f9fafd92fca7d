"""Share a test's work among joblib's workers, on this machine or on a Dask cluster."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from ci_plugins.errors import OptionError
from ci_plugins.search.choice import AnyTest
from ci_plugins.search.run import one_blas_thread

START_AFTER_SECONDS = 2.0  # starting workers takes about this long, so a shorter job never does
_LEAST_SECONDS_TO_SHARE = 0.05
_SAMPLE = 8

_held: dict[str, AnyTest] = {}  # in a worker: the test of the job in hand


class Workers:
    """A test whose batches go to other processes, once the job has proved long enough.

    A worker is sent the test only when it reports that it lacks it, so the table travels once, and
    again to a worker that replaces a dead one. Workers send back what they add to the cache.
    """

    def __init__(self, test: AnyTest, n_jobs: int) -> None:
        if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
            raise OptionError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}.")
        self.test = test
        self.n_workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self._began = time.perf_counter()
        self._token = uuid.uuid4().hex
        self._stack = ExitStack()
        self._parallel: Parallel | None = None

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *details: Any) -> None:
        self._stack.__exit__(*details)
        self.n_workers, self._parallel = 1, None
        _held.pop(self._token, None)

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
        return self._by_rows(_separates, queries, np.broadcast_to(alpha, len(queries)))

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        return self._by_rows(_pvalues, queries)

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        return self.test.rough_dependence(queries)

    def each(self, task: Callable[..., Any], jobs: Sequence[Any], bar: Any = None) -> list[Any]:
        """`task(test, job)` for each job, in order."""
        found: list[Any] = []
        while len(found) < len(jobs):
            began = time.perf_counter()
            if self._parallel is None:
                more = [task(self.test, jobs[len(found)])]
                self._start_if_worthwhile((time.perf_counter() - began) * (len(jobs) - len(found) - 1))
            else:
                groups = np.array_split(np.arange(len(found), len(jobs))[: 4 * self.n_workers], self.n_workers)
                shared = self._share(_each, [(task, [jobs[i] for i in group]) for group in groups])
                more = [value for values in shared for value in values]
            found += more
            if bar is not None:
                bar.update(len(more))
        return found

    def _by_rows(self, task: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        """Work here through growing samples, until what is left is clearly worth sharing."""
        if self.n_workers == 1:
            return task(self.test, *arrays)
        queries, parts, done, size = arrays[0], [], 0, _SAMPLE
        while done < len(queries):
            began = time.perf_counter()
            parts.append(task(self.test, *(array[done : done + size] for array in arrays)))
            elapsed, done = time.perf_counter() - began, done + size
            remaining = elapsed / size * (len(queries) - done)
            if elapsed > 2e-3 and remaining > _LEAST_SECONDS_TO_SHARE and self._start_if_worthwhile(remaining):
                shares = [
                    share for share in np.array_split(np.arange(done, len(queries)), self.n_workers) if len(share)
                ]
                parts += self._share(task, [tuple(array[share] for array in arrays) for share in shares])
                break
            size *= 4
        return np.concatenate(parts)

    def _start_if_worthwhile(self, remaining: float) -> bool:
        long_enough = time.perf_counter() - self._began + remaining / 4 > START_AFTER_SECONDS
        if self._parallel is None and self.n_workers > 1 and long_enough:
            self._parallel = self._stack.enter_context(Parallel(self.n_workers, batch_size=1, max_nbytes=None))
        return self._parallel is not None

    def _share(self, task: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> list[Any]:
        assert self._parallel is not None
        replies = self._parallel(delayed(_work)(self._token, None, task, job) for job in jobs)
        if lacking := [i for i, reply in enumerate(replies) if reply is None]:
            again = self._parallel(delayed(_work)(self._token, self.test, task, jobs[i]) for i in lacking)
            for i, reply in zip(lacking, again):
                replies[i] = reply
        for _, learnt, faults in replies:
            self.test.cache.adopt(learnt)
            self.test.faults.update(faults)
        return [value for value, _, _ in replies]


def _work(token: str, test: AnyTest | None, task: Callable[..., Any], job: tuple[Any, ...]) -> Any:
    if test is not None:
        _held.clear()
        _held[token] = test
    if (test := _held.get(token)) is None:
        return None
    with one_blas_thread(), test.cache.journal() as learnt:
        return task(test, *job), learnt, test.faults


def _separates(test: AnyTest, queries: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return test.separates(queries, alpha)


def _pvalues(test: AnyTest, queries: np.ndarray) -> np.ndarray:
    return test.pvalues(queries)


def _each(test: AnyTest, task: Callable[..., Any], jobs: list[Any]) -> list[Any]:
    return [task(test, job) for job in jobs]
