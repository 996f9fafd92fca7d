"""Every public entry point gives a valid result on an awkward table, or one of our own errors."""

import contextlib

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ci_plugins as cp
from benchmarks.effects import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning", "ignore:Glyph")
NAMES = ["a", "", " ", "$x_{", "<b>{}</b>", "名前", 7, ("two", "levels"), 2.5, "a very long name " * 9]
COLUMNS = {
    "normal": lambda rng, base: rng.normal(size=len(base)),
    "related": lambda rng, base: base + rng.normal(size=len(base)),
    "copy": lambda rng, base: base,
    "nearly a copy": lambda rng, base: base + 1e-9 * rng.normal(size=len(base)),
    "constant": lambda rng, base: np.full(len(base), 0.1),
    "empty": lambda rng, base: np.full(len(base), np.nan),
    "nearly all missing": lambda rng, base: np.where(
        rng.random(len(base)) < 0.9, np.nan, base + rng.normal(size=len(base))
    ),
    "huge": lambda rng, base: 1e300 * rng.normal(size=len(base)),
    "tiny": lambda rng, base: 1e-300 * (base + rng.normal(size=len(base))),
    "outlier": lambda rng, base: np.append(1e12, rng.normal(size=len(base) - 1)),
    "sign": lambda rng, base: base > 0,
    "binary": lambda rng, base: np.where(base + rng.normal(size=len(base)) > 0, "yes", "no"),
    "one odd row": lambda rng, base: np.arange(len(base)) == 0,
    "labels": lambda rng, base: rng.choice(["p", "q", "r", "rare", None], len(base), p=[0.4, 0.3, 0.18, 0.02, 0.1]),
    "ordinal": lambda rng, base: pd.Categorical(
        np.digitize(base + rng.normal(size=len(base)), [-2, 0, 1]), ordered=True
    ),
    "count": lambda rng, base: rng.poisson(np.exp(3 * base - 2)),
}


def awkward_table(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([1, 2, 3, 5, 12, 40, 130, 130])
    kinds = rng.choice(list(COLUMNS), rng.choice([2, 3, 3, 4, 5, 8]))
    base, names = rng.normal(size=n_rows), [NAMES[j] for j in rng.permutation(len(NAMES))[: len(kinds)]]
    frame = pd.DataFrame({j: COLUMNS[kind](rng, base) for j, kind in enumerate(kinds)})
    frame.columns = pd.Index(names, tupleize_cols=False)
    return frame, {j: "count" for j, kind in enumerate(kinds) if kind == "count"}


def tables():
    return st.integers(0, 10_000).map(awkward_table)


def our_errors():
    return contextlib.suppress(cp.CIPluginsError)


def every_test(frame):
    law = [cp.KnownLaw(0, [], lambda z: stats.norm(), baseline=range(2, frame.shape[1]))]
    yield cp.RegressionCI, {}
    for options in ({}, {"learner": "spline"}, {"laws": law}, {"n_resamples": 9}, {"unlabeled": frame}):
        yield cp.ModelXCRT, options
        yield cp.EValueCI, options
    for procedure in ("doubly_robust", "cspcr", "cspcr_enhanced"):
        for shared in (frame.iloc[::-1, 1:], frame.iloc[:, :1]):
            yield cp.ShiftCorrectedCRT, {"target": shared, "procedure": procedure}


@settings(max_examples=100)
@given(tables())
def test_queries(table):
    frame, types = table
    assert all(finding.message for finding in cp.RegressionCI.validate_data(frame, types))
    for test_class, options in every_test(frame):
        test = None
        with our_errors():
            test = test_class(frame, types=types, **options)
        for given_ in ([], range(2, frame.shape[1])[:1], range(2, frame.shape[1])) if test else ():
            result = test.result(0, 1, given_)  # the data never make a query raise
            assert 0 <= result.pvalue <= 1 if result.status in ("ok", "constant") else np.isnan(result.pvalue)
            assert result.status != "ok" or np.isfinite(result.log_pvalue)
            assert str(result)


@settings(max_examples=60)
@given(tables(), st.sampled_from(["pc", "fci"]))
def test_searches_and_effects(table, algorithm):
    frame, types = table
    found = cp.discover(frame, algorithm, types=types, progress=False)
    assert found.skeleton.to_numpy().sum() == 2 * len(found.edges) >= 2 * len(found.select())
    assert found.stability(2).share.between(0, 1).all()
    assert all(
        [
            str(found),
            found._repr_html_(),
            found.explain(0, 1),
            found.to_dot(),
            found.to_graphml(),
            found.to_causallearn(),
        ]
    )
    for method in ("resampled", *METHODS):
        with our_errors():
            effect = found.effect(0, 1, method, n_searches=2)
            assert all(low <= high for low, high in effect.intervals)
            assert str(effect)
    with our_errors():
        assert (cp.effect_confidence_sets(frame.iloc[:, :3], n_searches=1, progress=False).width >= 0).all()


@settings(max_examples=60)
@given(tables())
def test_monitors(tmp_path, table):
    frame, _ = table
    with our_errors():
        monitor = cp.SequentialTest(0, 1, range(2, frame.shape[1])).update(frame[:50]).update(frame[50:])
        monitor.save(tmp_path / "m")
        assert 0 <= cp.SequentialTest.load(tmp_path / "m").pvalue == monitor.pvalue <= 1
        assert np.isfinite(monitor.log_e_path).all()


@settings(max_examples=12)
@given(tables())
def test_plots(table):
    frame, _ = table
    names = list(frame.columns)
    for draw in (
        lambda: cp.discover(frame, "fci", progress=False).plot(),
        lambda: cp.discover(frame, tiers=[[0], [1]], progress=False).plot(),
        lambda: cp.effect_confidence_set(frame, 0, 1, n_searches=2, progress=False).plot(),
        lambda: cp.SequentialTest(*names[:2]).update(frame).plot(),
        lambda: cp.ShiftCorrectedCRT(frame, frame.iloc[:, 1:]).plot_balance(),
    ):
        with our_errors():
            figure = draw().figure
            figure.canvas.draw()
            assert np.ptp(figure.canvas.buffer_rgba()) > 0
        plt.close("all")
