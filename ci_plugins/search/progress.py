"""Progress: a bar on a screen, and a line now and then in a log."""

import sys
import time
from typing import Any

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 30.0


def progress_bar(**options: Any) -> tqdm:
    """Takes tqdm's options."""
    bar = tqdm if _is_watched(sys.stderr) else _LogLines
    return bar(leave=False, unit_scale=True, **options)


def _is_watched(stream: Any) -> bool:
    """A notebook is no terminal, but redraws a line as one does."""
    return type(stream).__module__.startswith("ipykernel") or (hasattr(stream, "isatty") and stream.isatty())


class _LogLines(tqdm):
    """Writes whole lines, and none in a short job."""

    def __init__(self, **options: Any) -> None:
        self._began = self._last_line = time.monotonic()
        super().__init__(**options)

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        """tqdm passes a `msg` only to wipe the bar. False tells it that there is nothing to wipe."""
        if msg is None and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            done, title = f"{self.n:,}" + (f" of {self.total:,}" if self.total else ""), self.desc.rstrip(": ")
            elapsed = self.format_interval(self._last_line - self._began)
            print(f"{title or 'Working'}: {done} done, {elapsed} so far", file=sys.stderr, flush=True)
        return False
