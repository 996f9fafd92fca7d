"""Answers already worked out: always in memory, and on disk where a path is given."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import NamedTuple

from ci_plugins.errors import OptionError
from ci_plugins.independence.cache_file import CacheFile
from ci_plugins.independence.result import Bounds, CIResult
from ci_plugins.table import Positions

Answers = list[tuple[Positions, CIResult | Bounds]]
CachePath = str | os.PathLike[str] | None


class CacheInfo(NamedTuple):
    hits: int
    misses: int


class Cache:
    """Results and, apart from them, the bounds that settled a search's queries.

    `identify` gives the bytes that decide a query's answer, or None to keep it off the disk.
    """

    def __init__(self, path: CachePath, identify: Callable[[Positions], bytes | None]) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise OptionError(f"cache_path must be the path of a file, not {path!r}.")
        self.file = None if path is None else CacheFile(path)
        self.identify = identify
        self.results: dict[Positions, CIResult] = {}
        self.bounds: dict[Positions, Bounds] = {}
        self.hits = self.misses = 0
        self._journal: Answers | None = None

    def result(self, query: Positions) -> CIResult | None:
        found = self.results.get(query)
        if found is None and self.file and (fields := self._read(b"result", query)):
            found = self.results[query] = CIResult(*fields)
        return found

    def known_bounds(self, query: Positions) -> Bounds:
        """All that is known of the log p-value. Both ends are NaN for a query with no answer."""
        if (result := self.result(query)) is not None:
            return Bounds(result.log_pvalue, result.log_pvalue)
        if self.file and query not in self.bounds and (fields := self._read(b"bounds", query)):
            self.bounds[query] = Bounds(*fields)
        return self.bounds.get(query, _NOTHING_KNOWN)

    def keep(self, query: Positions, answer: CIResult | Bounds) -> None:
        if isinstance(answer, Bounds) and (known := self.bounds.get(query)):
            answer = Bounds(max(known.low, answer.low), min(known.high, answer.high))
        self.adopt([(query, answer)])
        if self._journal is not None:
            self._journal.append((query, answer))
        if self.file:
            is_result = isinstance(answer, CIResult)
            if key := self._key(b"result" if is_result else b"bounds", query):
                self.file.put(key, list(vars(answer).values()) if is_result else answer)

    def adopt(self, answers: Answers) -> None:
        """Take answers into memory, as from a worker that has already written them to the disk."""
        self.misses += len(answers)
        for query, answer in answers:
            if isinstance(answer, CIResult):
                self.results[query] = answer
            else:
                self.bounds[query] = answer

    @contextmanager
    def journal(self) -> Iterator[Answers]:
        """Collect the answers that are kept meanwhile."""
        self._journal = []
        try:
            yield self._journal
        finally:
            self._journal = None
            self.flush()

    def flush(self) -> None:
        if self.file:
            self.file.flush()

    def _read(self, kind: bytes, query: Positions) -> list | None:
        key = self._key(kind, query)
        return self.file.get(key) if self.file and key else None

    def _key(self, kind: bytes, query: Positions) -> bytes | None:
        identity = self.identify(query)
        return None if identity is None else blake2b(identity, digest_size=20, person=kind).digest()


_NOTHING_KNOWN = Bounds()
