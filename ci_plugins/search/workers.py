"""Share a test's work among joblib's workers, on this machine or on a Dask cluster."""

import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from ci_plugins.errors import OptionError
from ci_plugins.independence.regression.regression_ci import RegressionCI
from ci_plugins.independence.runner import Runner
from ci_plugins.numerics.threads import one_blas_thread

_START_AFTER_SECONDS = 3.0  # about what starting a process takes, so a shorter job never does
_WAIT_FOR_START = 0.0  # the job goes on here meanwhile
_LEAST_SECONDS_TO_SHARE = 0.05
_SECONDS_PER_SHARE = 0.3
_ROWS_FOR_THREADS = 30_000  # from here on, nearly all time is spent in loops that release the interpreter

_own: dict[str, Runner] = {}  # the tests of this process's jobs, which its threads use as they are
_held: dict[str, Runner] = {}  # in a worker process: a copy of the test of the job in hand


def check_n_jobs(n_jobs: int) -> None:
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise OptionError(f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}.")


class Workers:
    """A test whose batches go to other workers, once the job has proved long enough.

    The test goes out with one job for each worker, and again only if a worker reports that it lacks
    it, as one does that replaces a dead one. Workers send back what they add to the cache. The clock
    decides only who works on a query, and never its answer.
    """

    def __init__(self, runner: Runner, n_jobs: int) -> None:
        check_n_jobs(n_jobs)
        self.runner = runner
        self.n_workers = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self._prefers_threads = runner.test.is_thread_safe and runner.table.n_rows >= _ROWS_FOR_THREADS
        self._began = time.perf_counter()
        self._token = uuid.uuid4().hex
        self._starting: Future | None = None
        self._parallel: Any = None
        self._first_sample = 4

    def __enter__(self) -> Workers:
        _own[self._token] = self.runner
        return self

    def __exit__(self, *details: Any) -> None:
        self.n_workers, self._starting, self._parallel = 1, None, None
        del _own[self._token]

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
        return self._by_rows("separates", queries, np.broadcast_to(alpha, len(queries)))

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        return self._by_rows("pvalues", queries)

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        return self.runner.rough_dependence(queries)

    def faults_of(self, queries: np.ndarray) -> dict[int, str]:
        return self.runner.faults_of(queries)

    def work_per_query(self, pairs: np.ndarray, is_ranking: bool) -> float:
        return self.runner.work_per_query(pairs, is_ranking)

    def each(self, task: Callable[..., Any], jobs: Sequence[Any], bar: Any) -> list[Any]:
        """`task(runner, job)` for each job, in order."""
        found: list[Any] = []
        seconds_each = 0.0
        while waiting := jobs[len(found) :]:
            began = time.perf_counter()
            if self._is_ready(seconds_each * len(waiting)):
                more = self._share(task, [(job,) for job in waiting[: 8 * self.n_workers]])
            else:
                more = [task(self.runner, waiting[0])]
            seconds_each = (time.perf_counter() - began) / len(more)
            found += more
            bar.update(len(more))
        return found

    def _by_rows(self, method: str, *arrays: np.ndarray) -> np.ndarray:
        """Work here through growing samples, until what is left is clearly worth sharing."""
        answer, queries = getattr(self.runner, method), arrays[0]
        if self.n_workers == 1:
            return answer(*arrays)
        order = np.lexsort(queries.T)  # queries with one conditioning set share fits, so they go together
        parts, done, size = [], 0, self._first_sample
        while done < len(queries):
            began = time.perf_counter()
            parts.append(answer(*(array[order[done : done + size]] for array in arrays)))
            elapsed, done = time.perf_counter() - began, done + size
            # Splitting a batch costs a little, so samples are large until sharing is a real prospect.
            patience = 1 if self._starting or self._prefers_threads else 8
            affordable = _LEAST_SECONDS_TO_SHARE / 2 * len(parts[-1]) / (elapsed + 1e-6)
            self._first_sample = patience * int(np.clip(affordable, 4, 256))
            remaining = elapsed / size * (len(queries) - done)
            if elapsed > 2e-3 and self._is_ready(remaining):
                n_shares = self.n_workers * int(np.clip(remaining / _SECONDS_PER_SHARE, 2, 16))
                shares = [[array[rows] for array in arrays] for rows in np.array_split(order[done:], n_shares)]
                jobs = [(method, self.runner.shared_fits(share[0]), *share) for share in shares if len(share[0])]
                for part, fits in self._share(_answer, jobs):
                    parts.append(part)
                    self.runner.adopt_fits(fits)
                break
            size *= 8 if elapsed < _SECONDS_PER_SHARE / 8 else 1
        return np.concatenate(parts)[np.argsort(order)]

    def _is_ready(self, remaining: float) -> bool:
        """Should this much work be shared? The first time that it should, start the workers in the background."""
        if self.n_workers == 1 or remaining <= _LEAST_SECONDS_TO_SHARE:
            return False
        is_long = time.perf_counter() - self._began + remaining / 4 > _START_AFTER_SECONDS
        if self._starting is None and (is_long or self._prefers_threads):
            prefer = "threads" if self._prefers_threads else None
            self._parallel = Parallel(self.n_workers, prefer=prefer, batch_size=1, max_nbytes=None)
            self._must_send = True
            starter = ThreadPoolExecutor(1)
            self._starting = starter.submit(self._parallel, [delayed(_warm_up)() for _ in range(self.n_workers)])
            starter.shutdown(wait=False)
        return self._starting is not None and bool(wait([self._starting], _WAIT_FOR_START).done)

    def _share(self, task: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> list[Any]:
        replies: list[Any] = [None] * len(jobs)
        while waiting := [i for i, reply in enumerate(replies) if reply is None]:
            runner, chosen = (self.runner, waiting[: self.n_workers]) if self._must_send else (None, waiting)
            calls = [delayed(_work)(self._token, runner, task, jobs[i]) for i in chosen]
            for i, reply in zip(chosen, self._parallel(calls)):
                replies[i] = reply
            self._must_send = any(replies[i] is None for i in chosen)
        for _, learnt, faults in replies:
            self.runner.cache.adopt(learnt)
            self.runner.faults.update(faults)
        return [value for value, _, _ in replies]


def _warm_up() -> None:
    """Arriving here has loaded the package, and one query loads the compiled loops."""
    RegressionCI(np.sin(np.arange(12.0).reshape(6, 2) ** 2))(0, 1)


def _work(token: str, runner: Runner | None, task: Callable[..., Any], job: tuple[Any, ...]) -> Any:
    if token in _own:
        return task(_own[token], *job), [], {}
    if runner is not None:
        _held.clear()
        _held[token] = runner
    if (runner := _held.get(token)) is None:
        return None
    with one_blas_thread(), runner.cache.journal() as learnt:
        return task(runner, *job), learnt, runner.faults


def _answer(runner: Runner, method: str, fits: Any, *arrays: np.ndarray) -> tuple[np.ndarray, Any]:
    runner.adopt_fits(fits)
    return getattr(runner, method)(*arrays), runner.shared_fits(arrays[0])
