"""Errors and time of `discover` beside tabu, MIIC and FLOP. Needs Rscript with bnlearn on the PATH.

Any arguments are parts of the names of the designs to run. The settings were chosen on seeds from 100 on.
"""

import sys
import warnings
from functools import partial

import numpy as np

import ci_plugins as cp
from benchmarks.designs import skeleton_f1
from benchmarks.graph_designs import DESIGNS, arrows, curved_table, errors
from benchmarks.peers import peers_for
from benchmarks.timing import best_time, duration, header, row

SEEDS = range(5)


def measure(frame, dag):
    seconds, found = best_time(partial(cp.discover, frame, progress=False), 1)
    peers = {name: peer(frame) for name, peer in peers_for(frame).items()}
    of_peers = {name: errors(graph, dag) for name, (_, graph) in peers.items()}
    ours, best = errors(arrows(found), dag), min(of_peers.values())
    f1 = skeleton_f1(found.skeleton, dag)
    return ours, best, of_peers["tabu"], ours > 1.25 * best + 10, f1, seconds, peers["tabu"][0]


def show(title, results):
    ours, best, tabu, n_far_worse, f1, seconds, of_tabu = np.sum(results, axis=0)
    counts = (f"{count:,.0f}" for count in (ours, best, tabu, n_far_worse))
    row(title, *counts, f"{f1 / len(results):.3f}", duration(seconds), duration(of_tabu))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cp.discover(curved_table(12, 3, 5000, 0)[0], progress=False)  # load the compiled loops
    header("Design, rows", "Errors", "Best peer's", "`tabu`'s", "Far worse", "Skeleton F1", "Time", "`tabu`'s")
    everything = []
    for name, (make, sizes) in DESIGNS.items():
        if any(part in name for part in sys.argv[1:] or [""]):
            results = [measure(*make(n_rows, seed)) for n_rows in sizes for seed in SEEDS]
            show(f"{name}; {sizes[0]:,} and {sizes[1]:,}", results)
            everything += results
    show("all", everything)
