"""The level on real, skewed and long tables, and what it costs in power.

The argument is the folder of public tables. The names of some of the functions below may follow it.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import ci_plugins as cp
from benchmarks import crt_designs, curved, networks, skewed
from benchmarks.nulls import WELL_FILLED, level, power, pvalues
from benchmarks.real_nulls import real_nulls, real_tables
from benchmarks.timing import header, row

TESTS = {
    "CRT": cp.ModelXCRT,
    "CRT, linear": partial(cp.ModelXCRT, learner="linear"),
    "RegressionCI": cp.RegressionCI,
}
SEED = 2718


def _summary(title, by_table):
    """Rates among the answered queries, beside the share that were not."""
    found = np.concatenate(list(by_table.values()))
    rates = {name: level(own[~np.isnan(own)], 0.01) for name, own in by_table.items()}
    answered, worst = found[~np.isnan(found)], max(rates, key=rates.get)
    shares = [f"{share:.4f}" for share in (level(answered, 0.01), level(answered, 1e-6), np.isnan(found).mean())]
    row(title, f"{len(found):,} from {len(rates)}", *shares, f"{rates[worst]:.3f} ({worst})")


def real(folder):
    header("Test and rows", "Nulls and tables", "At 0.01", "At 1e-6", "No answer", "Worst table, at 0.01")
    tables = dict(real_tables(folder))
    for most_rows, n_nulls, titles in ((2000, 100, list(TESTS)), (30_000, 40, ["CRT"])):
        found = {title: {} for title in titles}
        for seed, (name, table) in enumerate(tables.items(), SEED):
            if most_rows == 2000 or len(table) > 17_000:
                nulls = list(real_nulls(table, n_nulls, most_rows, seed))
                for title in titles:
                    own = [TESTS[title](frame, **options)("x", "y", list(frame)[2:]) for frame, options in nulls]
                    found[title][name] = np.array(own)
        for title in titles:
            _summary(f"{title}, up to {most_rows:,}", found[title])


def separations():
    header("Rows", "Separations and networks", "At 0.01", "At 1e-6", "No answer", "Worst network, at 0.01")
    for n_rows, n_tables in ((1000, 5), (30_000, 1)):
        found = {}
        for name in networks.GAUSSIAN + networks.DISCRETE:
            own = []
            for seed in range(SEED, SEED + n_tables):
                frame, dag = networks.network_table(name, n_rows, seed)
                test = cp.ModelXCRT(frame)
                own += [test(x, y, z) for x, y, *z in networks.true_separations(dag, 100, np.random.default_rng(seed))]
            found[name] = np.array(own)
        _summary(f"{n_rows:,}", found)


def pairings():
    """4,900 nulls for each pairing, or fewer where labels of many levels make them slow."""
    header("Test, 300 rows", "Nulls", "At 0.001", "No answer", "Worst pairings")
    widths = {pair: (70, 40, 25)[sum(sort[:2] in ("20", "50") for sort in pair)] for pair in skewed.PAIRINGS}
    widths["20 even levels", "20 even levels"] = 70
    for title, make_test in TESTS.items():
        rng = np.random.default_rng(SEED)
        found = {pair: skewed.independent_pvalues(make_test, *pair, 300, n, rng) for pair, n in widths.items()}
        every, rates = np.concatenate(list(found.values())), {pair: level(own, 0.001) for pair, own in found.items()}
        worst = sorted(rates, key=rates.get, reverse=True)[:3]
        words = ", ".join(f"{rates[pair]:.4f} ({' × '.join(pair)}, of {len(found[pair]):,})" for pair in worst)
        row(title, f"{len(every):,}", f"{level(every, 0.001):.4f}", np.isnan(every).mean(), words)


def false_discoveries(runs=100):
    header("20 independent columns, 1,000 rows: runs where select(fdr=0.05) finds an edge", "CRT", "RegressionCI")
    for title, sorts in (("lognormal", ["lognormal"] * 20), ("two of each sort", [*skewed.COLUMNS] * 2)):
        rng = np.random.default_rng(SEED)
        frames = [skewed.independent_table(sorts, 1000, rng) for _ in range(runs)]
        search = partial(cp.discover, algorithm="pc", progress=False)
        tests = "model_x_crt", "regression_ci"
        row(title, *(np.mean([len(search(own, test=test).select(fdr=0.05)) > 0 for own in frames]) for test in tests))


def powers(runs=700):
    header("Designs", "Rival", "The CRT's mean power", "The rival's", "Least difference", "Greatest")
    linear = {name: partial(design, effect=0.25) for name, design in WELL_FILLED.items()}
    linear["Gaussian, 1,000 rows"] = partial(crt_designs.nonlinear, "linear", effect=1)
    monotone = {
        " × ".join(pair): partial(skewed.skewed_pair, *pair, correlation=0.18)
        for pair in skewed.PAIRINGS
        if set(pair) <= set(skewed.NUMBERS)
    }
    for designs, name, rival in ((linear, "RegressionCI", cp.RegressionCI), (monotone, "Spearman", skewed.spearman)):
        ours, theirs = (
            pd.Series({title: power(pvalues(test, design, runs, SEED)) for title, design in designs.items()})
            for test in (cp.ModelXCRT, rival)
        )
        gaps = ours - theirs
        ends = [f"{gaps[title]:+.3f} ({title})" for title in (gaps.idxmin(), gaps.idxmax())]
        row(len(designs), name, ours.mean(), theirs.mean(), *ends)


def shift(runs=70):
    header("Curved shift and outcome, 10,000 rows", "Level at 0.01", "Power at 0.01")
    for name in curved.SHIFTS:
        rng = np.random.default_rng(SEED)
        null, alternative = (
            [cp.ShiftCorrectedCRT(*curved.curved_shift(name, rng, 10_000, effect))("x", "y", ["z"]) for _ in range(n)]
            for effect, n in ((0.0, runs), (0.3, runs // 10))
        )
        row(name, level(null, 0.01), power(alternative, 0.01))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in (real, separations, pairings, false_discoveries, powers, shift):
        if table.__name__ in (sys.argv[2:] or [table.__name__]):
            table(*sys.argv[1:2] * (table is real))
            print()
