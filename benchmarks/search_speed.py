"""`discover` beside bnlearn and causal-learn. Needs Rscript with bnlearn on the PATH.

A folder of public tables (auto-mpg.tsv and others) may be given as the argument.
"""

import contextlib
import io
import sys
import warnings
from pathlib import Path

import causaldata
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc

import ci_plugins as cp
from benchmarks.designs import mixed_table, public_table, skeleton_f1
from benchmarks.peers import run_r
from benchmarks.real_nulls import r_table
from benchmarks.timing import best_time, duration, header, row


def bnlearn(frame):
    seconds, arcs = run_r("bnlearn.R", frame)
    return seconds, arcs | arcs.T


def tabu(frame):
    seconds, arcs = run_r("tabu.R", frame)
    return seconds, arcs | arcs.T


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
    return ours, theirs


def real_tables(folder):
    yield from (
        (path.stem, public_table(folder, path.stem))
        for path in sorted(Path(folder).glob("*.tsv"))
        if "." not in path.stem
    )
    yield from (("bfi", r_table("bfi")), ("flights", r_table("flights").sample(20_000, random_state=0)))
    yield "NHEFS", causaldata.nhefs.load_pandas().data.drop(columns="seqn")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cp.discover(mixed_table(12, 5000, 0)[0], progress=False)  # load the compiled loops
    header("Table", "`discover`", "Peer", "Ratio")
    for shape in ((20, 2000), (50, 5000), (100, 10000)):
        compare(f"mixed, {shape[0]} × {shape[1]:,}", *mixed_table(*shape, 1), "`pc.stable`", bnlearn)
    gaussian = mixed_table(100, 2000, 1, 0)
    compare("Gaussian, 100 × 2,000", *gaussian, "causal-learn `pc`", host_pc)
    compare(
        "the same, PC with RegressionCI", *gaussian, "causal-learn `pc`", host_pc, algorithm="pc", test="regression_ci"
    )
    compare("Gaussian, 30 × 2,000, FCI", *mixed_table(30, 2000, 1, 0), "causal-learn `fci`", host_fci, algorithm="fci")
    if sys.argv[1:]:
        times = [compare(name, frame, None, "`tabu`", tabu) for name, frame in real_tables(sys.argv[1])]
        ours, theirs = map(sum, zip(*times))
        row("the real tables together", duration(ours), f"`tabu`: {duration(theirs)}", f"{theirs / ours:.2g}x")
