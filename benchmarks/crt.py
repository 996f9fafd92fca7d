"""The CRT: its level, its closed forms, and its spline learner beside causal-learn's kernel tests.

A folder with sachs.tsv and sachs.graph.txt may be given as the argument.
"""

import re
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from causallearn.utils.cit import CIT

import ci_plugins as cp
from benchmarks import crt_designs as designs
from benchmarks.designs import public_table, skeleton_f1
from benchmarks.nulls import AWKWARD, WELL_FILLED, level, power, pvalues
from benchmarks.timing import best_time, duration, header, row

LINEAR = partial(cp.ModelXCRT, learner="linear")
SPLINE = partial(cp.ModelXCRT, learner="spline")
RUNS = {"known": 2000, "fitted": 500}


def kci(frame):
    test = CIT(frame.to_numpy(float), "kci")
    return lambda *query: test(0, 1, range(2, frame.shape[1]))


def ask(make_test, frame, **options):
    return make_test(frame, **options)("x", "y", list(frame.columns[2:]))


def levels():
    """Known laws with the linear learner, and fitted ones with splines: the defaults."""
    header("Law", "Designs", "Lowest level", "Highest")
    groups = [("known", f"{law} X", [name for name in designs.KNOWN if name.startswith(law)]) for law in designs.LAWS]
    groups += [
        ("fitted", "every pairing of types", list(WELL_FILLED)),
        ("fitted", "sparse, overdispersed or half-wrong", list(AWKWARD)),
    ]
    every = designs.KNOWN | designs.FITTED | WELL_FILLED | AWKWARD
    for law, title, names in groups + [("fitted", name, [name]) for name in designs.FITTED]:
        make_test = partial(
            cp.ModelXCRT, n_resamples=199 if title.split()[0] in ("three-level", "Poisson", "gamma") else None
        )
        rates = [level(pvalues(make_test, every[name], RUNS[law])) for name in names]
        row(law, f"{title} ({len(names)})", min(rates), max(rates))


def closed_form_speed():
    header("Known law", "Rows", "Closed form", "1,000 draws", "Ratio")
    for law in ("Gaussian", "binary"):
        for n in (1000, 10_000):
            rng = np.random.default_rng(0)
            frame, options = designs.known(law, "skewed", rng, n)
            frame = frame.join(designs.table(frame.x, frame.y, rng.normal(size=(n, 50))).iloc[:, 2:])
            times = []
            for draws in (None, 1000):  # many outcomes on one table, as in a search
                test = LINEAR(frame, n_resamples=draws, **options)
                test("x", 52, "z")
                times.append(best_time(lambda test=test: [test("x", j, "z") for j in range(3, 52)], 1)[0] / 49)
            row(law, f"{n:,}", *map(duration, times), f"{times[1] / times[0]:.0f}x")


def spline_speed():
    header("Rows", "Conditions", "Spline", "KCI", "Ratio")
    for name, width in (("square", 2), ("five, additive", 5)):
        for n in (1000, 10_000, 100_000):
            frame, _ = designs.nonlinear(name, np.random.default_rng(0), n)
            ours, theirs = (
                best_time(partial(ask, SPLINE, frame))[0],
                best_time(partial(ask, kci, frame))[0] if n == 1000 else 0,
            )
            row(
                f"{n:,}",
                width,
                duration(ours),
                duration(theirs) if theirs else "",
                f"{theirs / ours:.0f}x" if theirs else "",
            )


def spline_rates():
    header("Design, 1,000 rows", "Level", "Power", "KCI's power")
    powers = []
    for name in designs.NONLINEAR:
        alternative = partial(designs.nonlinear, name, effect=1)
        powers.append((power(pvalues(SPLINE, alternative, 500)), power(pvalues(kci, alternative, 40))))
        row(name, level(pvalues(SPLINE, partial(designs.nonlinear, name), 1000)), *powers[-1])
    row("mean", "", *np.mean(powers, axis=0))


def graphs(folder):
    header("Skeleton F1, by PC", "Spline CRT", "RegressionCI", "RCIT")
    tables = {"five nonlinear graphs, 20 × 1,000": [designs.nonlinear_graph(20, 1000, seed) for seed in range(5)]}
    if folder:
        frame = public_table(folder, "sachs")
        dag = np.zeros((11, 11), dtype=bool)
        for edge in re.findall(r"(\w+) --> (\w+)", Path(folder, "sachs.graph.txt").read_text()):
            dag[tuple(frame.columns.get_indexer(edge))] = True
        tables["Sachs et al.'s cell signalling, 11 × 7,466"] = [(frame, dag)]
    for title, cases in tables.items():
        np.random.seed(0)  # noqa: NPY002  RCIT draws from the global generator
        choices = {"test": "model_x_crt", "learner": "spline"}, {"test": "regression_ci"}, {"test": "rcit"}
        row(
            title,
            *(
                np.mean([skeleton_f1(cp.discover(f, "pc", progress=False, **o).skeleton, dag) for f, dag in cases])
                for o in choices
            ),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in (
        closed_form_speed,
        spline_speed,
        levels,
        spline_rates,
        partial(graphs, sys.argv[1] if sys.argv[1:] else None),
    ):
        table()
        print()
