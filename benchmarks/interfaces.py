"""Time and peak memory of every test through every interface, beside the peers, and at scale.

Each cell runs in a forked process, so that its memory is its own. Linux only.
"""

import contextlib
import io
import multiprocessing
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT

import ci_plugins as cp
from benchmarks.designs import mixed_table
from benchmarks.regression_speed import replay, tigramite_test
from benchmarks.timing import best_time, duration, header, row
from ci_plugins_command import main

PATIENCE = 15
SIZES = {"small": (8, 500), "large": (20, 20_000)}
TESTS = {
    "`regression_ci`": ("regression_ci", {}),
    "`model_x_crt`": ("model_x_crt", {}),
    "`model_x_crt`, linear": ("model_x_crt", {"learner": "linear"}),
    "`e_value`": ("e_value", {}),
    "`shift_crt`": ("shift_crt", {}),
    "Fisher z (wrong on labels)": ("fisherz", {}),
}


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measured(call, patience=PATIENCE):
    """The time, and the memory that the call adds to a process that has the package loaded."""

    def child():
        Path("/proc/self/clear_refs").write_text("5")  # restart the peak from here
        before = peak_megabytes()
        with contextlib.redirect_stdout(io.StringIO()):
            seconds, _ = best_time(call, patience=1)
        sender.send(f"{duration(seconds)}, {peak_megabytes() - before:,.0f} MB")

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(patience)
    process.kill()
    return receiver.recv() if receiver.poll() else "failed" if process.exitcode else f"over {patience} s"


def interfaces(name, options, frame, queries, folder):
    data, flags = frame.to_numpy(float), [f"--{option}={value}" for option, value in options.items()]
    if name == "shift_crt":  # the second half of the rows is a target that lacks two columns
        target = frame.tail(len(frame) // 2).assign(v0=np.nan, v1=np.nan)
        target.to_csv(f"{folder}/target.csv", index=False)
        frame, options, flags = (
            frame.head(len(frame) // 2),
            {"target": target.to_numpy(float)},
            ["--target", f"{folder}/target.csv"],
        )
        data = frame.to_numpy(float)
    frame.to_csv(f"{folder}/table.csv", index=False)
    return [
        partial(replay, partial(CIT, data, name, **options), queries),
        partial(pc, data, 0.01, name, show_progress=False, **options),
        partial(fci, data, name, 0.01, show_progress=False, **options),
        partial(cp.discover, frame, test=name, progress=False, **options),
        partial(main, ["discover", f"{folder}/table.csv", "--quiet", "--test", name, *flags]),
    ]


def every_interface():
    header("Test", "Table", "The class, 100 queries", "`pc`", "`fci`", "`discover`", "Command line, after start-up")
    for size, shape in SIZES.items():
        frame, rng = mixed_table(*shape, seed=3)[0], np.random.default_rng(0)
        queries = [rng.permutation(shape[0])[: rng.integers(2, 6)].tolist() for _ in range(100)]
        for title, (name, options) in TESTS.items():
            with tempfile.TemporaryDirectory() as folder:
                row(title, size, *map(measured, interfaces(name, options, frame, queries, folder)))
        row(
            "tigramite's RegressionCI",
            size,
            measured(partial(replay, partial(tigramite_test, frame), queries)),
            *[""] * 4,
        )


def scale():
    header("Job", "Time, memory")
    for title, shape, share in (
        ("Gaussian", (1000, 5000), 0),
        ("mixed", (30, 20_000), 0.5),
        ("mixed", (30, 200_000), 0.5),
        ("mixed", (30, 1_000_000), 0.5),
    ):
        row(
            f"`discover`, {title}, {shape[0]:,} × {shape[1]:,}",
            measured(partial(cp.discover, mixed_table(*shape, 1, share)[0], progress=False), 120),
        )
    frame = mixed_table(20, 1_000_000, 1)[0]
    queries = [[j, (j + 1) % 20, (j + 2) % 20, (j + 3) % 20] for j in range(20)]
    row(
        "RegressionCI, 20 queries on mixed, 20 × 1,000,000",
        measured(partial(replay, partial(cp.RegressionCI, frame), queries)),
    )


def workers():
    header("Search", "One worker", "Two", "Ratio")
    for shape, options in (((20, 2000), {}), ((50, 50_000), {}), ((100, 3000), {"algorithm": "pc"})):
        frame = mixed_table(*shape, 1)[0]
        one, two = (best_time(partial(cp.discover, frame, n_jobs=n, progress=False, **options))[0] for n in (1, 2))
        row(
            f"{'PC' if options else 'the default'}, {shape[0]} × {shape[1]:,}",
            duration(one),
            duration(two),
            f"{one / two:.2f}x",
        )


def start_up():
    header("Start-up", "Time")
    code = (
        "import time, causallearn.utils.cit; t = time.perf_counter(); import ci_plugins; print(time.perf_counter() - t)"
    )
    row(
        "the import, after causal-learn's tests",
        duration(min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))),
    )
    for arguments in (["--help"], ["discover", "examples/election.csv"]):
        command = partial(subprocess.check_output, [sys.executable, "-m", "ci_plugins_command", *arguments])
        row(f"`ci-plugins {' '.join(arguments)}`", duration(best_time(command)[0]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cp.discover(mixed_table(8, 500, 0)[0], progress=False)  # load the compiled kernels once, before any fork
    for table in (every_interface, scale, workers, start_up):
        table()
        print()
