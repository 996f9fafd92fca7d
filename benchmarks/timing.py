"""Time calls on one thread, and print rows of a Markdown table."""

import time

from threadpoolctl import threadpool_limits


def best_time(call, repeats=3, patience=5.0):
    """The least time of a few calls, and the last value. A slow call is made once."""
    times = []
    with threadpool_limits(1):
        while len(times) < repeats and sum(times) < patience:
            start = time.perf_counter()
            value = call()
            times.append(time.perf_counter() - start)
    return min(times), value


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    raise AssertionError


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
