"""The e-process: its level over whole paths, the publication's logistic study, and its speed."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import ci_plugins as cp
from benchmarks import crt_designs
from benchmarks.nulls import draw, labels, level, overdispersed, power, pvalues
from benchmarks.timing import best_time, duration, header, row
from ci_plugins.regression.model import Regression

LINEAR = partial(cp.EValueCI, learner="linear")
COLUMNS = ["x", "z1", "z2", "z3"]
COVARIANCE = 1 / (1 + np.abs(np.subtract.outer(range(4), range(4))))
LAW = cp.JointGaussian(COLUMNS, np.zeros(4), COVARIANCE)
THRESHOLD, LONGEST = np.log(20), 2000
LOOKS = np.unique(np.geomspace(20, LONGEST, 100).astype(int))


def logistic_design(beta, rng, n=LONGEST):
    frame = pd.DataFrame(rng.multivariate_normal(np.zeros(4), COVARIANCE, n), columns=COLUMNS)
    intercept, *slopes = rng.uniform(-1, 1, 4)
    return frame.assign(y=(rng.random(n) < expit(intercept + frame.to_numpy() @ [beta, *slopes])).astype(int))


def monitored(frame, **options):
    return cp.SequentialTest("x", "y", COLUMNS[1:], **{"law": LAW, "learner": "linear"} | options).update(frame)


def rival_stops(frame):
    """Rows to rejection for the paper's recipe and for the running maximum likelihood test.

    Both refit by maximum likelihood from row 20, here at 100 evenly spread points on a log scale.
    """
    features, y = np.vstack([np.ones(len(frame)), frame[COLUMNS].to_numpy().T]), frame.y.to_numpy()
    law, _ = LAW.on_rows({name: frame[name].to_numpy() for name in COLUMNS})
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    others = law.centre + nodes[:, None] * law.parameters["scale"]
    numerator, denominator, universal = np.zeros(len(y)), np.zeros(len(y)), LONGEST
    for begin, end in zip(LOOKS, LOOKS[1:]):
        slopes, sign = Regression.ridge(features[:, :begin], y[:begin], 2, 1e-6).coefficients, 2 * y[begin:end] - 1
        logits = slopes @ features[:, begin:end]
        shifted = logits + slopes[1] * (others[:, begin:end] - features[1, begin:end])
        numerator[begin:end] = np.log(np.clip(expit(sign * logits), 0.05, 0.95))
        denominator[begin:end] = np.log(weights @ np.clip(expit(sign * shifted), 0.05, 0.95) / weights.sum())
        if (
            universal == LONGEST
            and numerator.sum() - log_likelihood(np.delete(features, 1, 0)[:, 20:end], y[20:end]) >= THRESHOLD
        ):
            universal = end
    crossed = np.cumsum(numerator - denominator) >= THRESHOLD
    return crossed.argmax() + 1 if crossed.any() else LONGEST, universal


def log_likelihood(features, y):
    return np.log(Regression.ridge(features, y, 2, 1e-6)(features)[y, np.arange(len(y))] + 1e-300).sum()


def likelihood_ratio_pvalue(frame):
    features, y = np.vstack([np.ones(len(frame)), frame[COLUMNS].to_numpy().T]), frame.y.to_numpy()
    return stats.chi2.sf(2 * (log_likelihood(features, y) - log_likelihood(np.delete(features, 1, 0), y)), 1)


def rows_for_power(pvalue, frames, share=0.8):
    """The least planned size at which a fixed-size test rejects that share of the tables, by bisection."""
    low, high = 20, LONGEST
    while high > 1.03 * low:
        middle = round((low * high) ** 0.5)
        enough = power([pvalue(frame.head(middle)) for frame in frames]) >= share
        low, high = (low, middle) if enough else (middle + 1, high)
    return high


def logistic_study(runs=1000):
    header(
        "β",
        "This test",
        "Paper's recipe",
        "Saving",
        "Running MLE",
        "This test, for 80% power",
        "Fixed-n CRT",
        "Likelihood ratio",
    )
    for beta in (0.3, 0.5, 1.0):
        rng = np.random.default_rng(1)
        frames = [logistic_design(beta, rng) for _ in range(runs)]
        ours = [monitored(frame).stopped_at or LONGEST for frame in frames]
        paper, universal = np.mean([rival_stops(frame) for frame in frames], axis=0)
        fixed = [
            lambda frame: cp.ModelXCRT(frame, laws=[LAW], learner="linear")("x", "y", COLUMNS[1:]),
            likelihood_ratio_pvalue,
        ]
        means = round(np.mean(ours)), round(paper), f"{1 - np.mean(ours) / paper:.0%}", round(universal)
        row(f"{beta}", *means, round(np.quantile(ours, 0.8)), *(rows_for_power(test, frames[:400]) for test in fixed))


def confounded(kind_x, kind_y, rng, n=1000, width=2, strength=3.0):
    z = rng.normal(size=(n, width))
    signal = strength * z.sum(axis=1) / np.sqrt(width)
    return crt_designs.table(draw(kind_x, signal, rng), draw(kind_y, signal, rng), z), {}


def varied(design, rng, sort=False, **options):
    frame, own = design(rng)
    return frame.sort_values("x") if sort else frame, own | options


def known(law, outcome, **options):
    return partial(varied, partial(crt_designs.known, law, outcome, n=400), **options)


PAIRS = [
    ("Gaussian", "heavy-tailed"),
    ("Gaussian", "binary"),
    ("binary", "categorical"),
    ("rare", "skewed"),
    ("three-level", "count"),
    ("Poisson", "binary"),
    ("gamma", "count"),
]
KNOWN = {f"{law} X, {outcome} Y": known(law, outcome) for law, outcome in PAIRS} | {
    "Gaussian X, binary Y, 3 Monte Carlo draws": known("Gaussian", "binary", n_resamples=3),
    "binary X, skewed Y, sorted by X": known("binary", "skewed", sort=True),
    "three-level X, binary Y, Wald form": known("three-level", "binary", form="wald"),
    "Poisson X, skewed Y, both forms": known("Poisson", "skewed", form="both"),
}
FITTED = {
    "strong confounding": partial(confounded, "continuous", "continuous"),
    "strong confounding, binary X and Y": partial(confounded, "binary", "binary"),
    "strong confounding, categorical X": partial(confounded, "categorical", "continuous"),
    "ten conditions": partial(confounded, "continuous", "continuous", width=10),
    "ten conditions, binary X and Y": partial(confounded, "binary", "binary", width=10),
    "heteroscedastic": partial(crt_designs.heteroscedastic, n=1000),
    "two rare levels": partial(labels, 1000, [[97, 3], [97, 3], 2]),
    "two overdispersed counts": partial(varied, partial(overdispersed, "count", n=1000)),
    "nonlinear confounding, spline learner": partial(
        varied, partial(crt_designs.nonlinear, "square"), learner="spline"
    ),
}


def levels(runs=2000):
    header("Law", "Design", "Paths that ever reach 20")
    for law, designs, n_paths in (("known", KNOWN, runs), ("fitted", FITTED, runs // 10)):
        for name, design in designs.items():
            row(law, name, level(pvalues(cp.EValueCI, design, n_paths)))
    rng = np.random.default_rng(0)
    frames = [logistic_design(0, rng) for _ in range(runs)]
    row("known", "the logistic study with β = 0", level([monitored(frame).pvalue for frame in frames]))
    peeked = [np.min([likelihood_ratio_pvalue(frame.head(n)) for n in range(100, 2001, 100)]) for frame in frames]
    row("", "the same, by a likelihood ratio test looked at every 100 rows", level(peeked))


def speed():
    header("Task", "Known law", "Fitted law")
    frame = logistic_design(0.1, np.random.default_rng(0), 1_000_000)
    for n in (2000, len(frame)):
        row(
            f"a path of {n:,} rows",
            *(duration(best_time(partial(monitored, frame.head(n), law=law))[0]) for law in (LAW, None)),
        )
    for n in (100, 100_000):
        monitors, rows = (
            [monitored(frame.head(n), law=law) for law in (LAW, None)],
            [frame.iloc[[i]] for i in range(n, n + 500)],
        )
        times = [
            best_time(lambda monitor=monitor, rows=rows: [monitor.update(one) for one in rows], 1)[0]
            for monitor in monitors
        ]
        row(f"one more row, after {n:,}", *(duration(seconds / 500) for seconds in times))


if __name__ == "__main__":
    for table in (speed, logistic_study, levels):
        table()
        print()
