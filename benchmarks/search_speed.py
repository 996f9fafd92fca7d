"""`discover` beside bnlearn and causal-learn. Needs Rscript with bnlearn on the PATH.

A folder of public tables (auto-mpg.tsv and others) may be given as the argument.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc

import ci_plugins as cp
from benchmarks.designs import mixed_table, public_table, skeleton_f1
from benchmarks.timing import best_time, duration, header, row

PUBLIC = ("auto-mpg", "credit-approval", "student-performance", "sachs", "adult")


def bnlearn(frame):
    labels = [name for name, kind in cp.RegressionCI(frame).types.items() if kind != "continuous"]
    written = frame.assign(**{name: frame[name].map("L{}".format, na_action="ignore") for name in labels})
    with tempfile.TemporaryDirectory() as folder:
        written.to_csv(f"{folder}/table.csv", index=False)
        command = ["Rscript", Path(__file__).with_name("bnlearn.R"), f"{folder}/table.csv"]
        seconds, *arcs = subprocess.check_output(command, text=True).split()
    adjacent = np.zeros((frame.shape[1],) * 2, dtype=bool)
    adjacent[tuple(np.array(arcs, int).reshape(2, -1))] = True
    return float(seconds), adjacent | adjacent.T


def host_pc(frame):
    return best_time(lambda: pc(frame.to_numpy(), 0.01, show_progress=False).G.graph)


def host_fci(frame):
    with contextlib.redirect_stdout(io.StringIO()):
        return best_time(lambda: fci(frame.to_numpy(), alpha=0.01, show_progress=False)[0].graph)


def compare(title, frame, dag, peer_name, peer, **options):
    ours, found = best_time(lambda: cp.discover(frame, progress=False, **options))
    theirs, adjacent = peer(frame)
    graphs = [found.skeleton.to_numpy(), adjacent != 0]
    quality = [f"{graph.sum() // 2} edges" if dag is None else f"F1 {skeleton_f1(graph, dag):.3f}" for graph in graphs]
    row(
        title,
        f"{duration(ours)}, {quality[0]}",
        f"{peer_name}: {duration(theirs)}, {quality[1]}",
        f"{theirs / ours:.2g}x",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Table", "`discover`", "Peer", "Ratio")
    for shape in ((20, 2000), (50, 5000), (100, 10000)):
        for seed in (1, 2):
            compare(f"mixed, {shape[0]} × {shape[1]:,}, seed {seed}", *mixed_table(*shape, seed), "bnlearn", bnlearn)
    compare("Gaussian, 100 × 2,000", *mixed_table(100, 2000, 1, 0), "causal-learn `pc`", host_pc)
    compare("Gaussian, 30 × 2,000, FCI", *mixed_table(30, 2000, 1, 0), "causal-learn `fci`", host_fci, algorithm="fci")
    for name in PUBLIC if sys.argv[1:] else ():
        title, depth = (f"{name}, ours with `max_depth=2`", 2) if name == "adult" else (name, None)
        compare(title, public_table(sys.argv[1], name), None, "bnlearn", bnlearn, max_depth=depth)
