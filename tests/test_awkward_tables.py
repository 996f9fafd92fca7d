"""Every public entry point answers on an ordinary table. An awkward one gets a valid result or a listed refusal."""

import re
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

import ci_plugins as cp
from benchmarks.effects import METHODS
from ci_plugins.errors import DataError, LawError, OptionError

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning", "ignore:Glyph")
NAMES = ["a", "", " ", "$x_{", "<b>{}</b>", "名前", 70, ("two", "levels"), 2.5, "a very long name " * 9]
COLUMNS = {
    "normal": lambda rng, base: rng.normal(size=len(base)),
    "related": lambda rng, base: base + rng.normal(size=len(base)),
    "closely related": lambda rng, base: base + 0.3 * rng.normal(size=len(base)),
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
DECLARED = {"count": "count", "outlier": "continuous"}  # undeclared, an outlier might be a code for missing
GAUSSIAN = {"normal", "related", "closely related"}
ORDINARY = GAUSSIAN | {"binary", "labels", "ordinal", "count"}
MOST_ROWS = 250  # a fitted bet with splines waits for forty rows for each coefficient


class Case(NamedTuple):
    """A table, and the kind of each of its columns. Queries are of the first two."""

    frame: pd.DataFrame
    kinds: dict

    @classmethod
    def of(cls, kinds, n_rows, rng):
        base, names = rng.normal(size=n_rows), [NAMES[j] for j in rng.permutation(len(NAMES))[: len(kinds)]]
        frame = pd.DataFrame({j: COLUMNS[kind](rng, base) for j, kind in enumerate(kinds)})
        return cls(frame.set_axis(pd.Index(names, tupleize_cols=False), axis=1), dict(zip(names, kinds)))

    @property
    def types(self):
        return {name: DECLARED[kind] for name, kind in self.kinds.items() if kind in DECLARED}

    def is_ordinary(self, names, kinds=ORDINARY):
        return len(self.frame) == MOST_ROWS and all(self.kinds[name] in kinds for name in names)


def awkward_case(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([1, 2, 3, 5, 12, 40, 130, MOST_ROWS])
    return Case.of(rng.choice(list(COLUMNS), rng.choice([2, 3, 3, 4, 5, 8])).tolist(), n_rows, rng)


# In LINKED, the pair is so strongly dependent that every method must notice.
LINKED = Case.of(["closely related", "closely related", "normal"], MOST_ROWS, np.random.default_rng(0))
MIXED = Case.of(["binary", "count", "ordinal", "labels", "related"], MOST_ROWS, np.random.default_rng(1))


def on_tables(n_awkward):
    """Run a test on the two ordinary tables, and on that many drawn ones."""

    def decorate(test):
        drawn = given(case=st.integers(0, 10_000).map(awkward_case))(test)
        return settings(max_examples=n_awkward)(example(case=LINKED)(example(case=MIXED)(drawn)))

    return decorate


@contextmanager
def refusals(*allowed):
    """Let an error pass only if it fits one of the triples (this input may be refused, error class, words)."""
    try:
        yield
    except cp.CIPluginsError as error:
        if not any(may and isinstance(error, kind) and re.search(words, str(error)) for may, kind, words in allowed):
            raise


def shift_refusals(target):
    return [
        (target.isna().all(axis=None), DataError, "no shared column"),
        (len(target.dropna(axis=1, how="all").dropna()) < 10, DataError, "rows are complete in the shared"),
    ]


def effect_refusals(case, method="resampled"):
    pair = list(case.kinds)[:2]
    if method in METHODS:
        return [(not case.is_ordinary(case.kinds, GAUSSIAN), DataError, "needs Gaussian columns|singular")]
    n_values = [case.frame[name].nunique() for name in pair]
    has_levels = any(n > 2 and case.kinds[name] in ("labels", "ordinal") for name, n in zip(pair, n_values))
    return [(min(n_values) < 2, DataError, "is constant"), (has_levels, OptionError, "has the levels")]


def every_test(case):
    """Each way to build a test, with the refusals that it is allowed."""
    frame, (x, _, *others) = case.frame, case.kinds
    law = cp.KnownLaw(x, [], lambda z: stats.norm(), baseline=others)
    impossible = case.kinds[x] in ("huge", "binary", "labels"), LawError, "calls impossible"
    yield cp.RegressionCI, []
    for test_class in (cp.ModelXCRT, cp.EValueCI):
        linear = partial(test_class, learner="linear")
        yield partial(linear, laws=[law]), [impossible]
        for options in ({}, {"learner": "spline"}, {"n_resamples": 39}):
            yield partial(linear, **options), []
        yield partial(linear, unlabeled=frame), [(frame.isna().all(axis=None), DataError, "no shared column")]
    for procedure in ("doubly_robust", "cspcr", "cspcr_enhanced"):
        for target in (frame.iloc[::-1, 1:], frame.iloc[:, :1]):
            yield partial(cp.ShiftCorrectedCRT, target=target, procedure=procedure), shift_refusals(target)


def search(case, algorithm, **options):
    return cp.discover(case.frame, algorithm, "regression_ci", types=case.types, progress=False, **options)


@on_tables(100)
def test_queries(case):
    x, y, *others = case.kinds
    assert all(finding.message for finding in cp.RegressionCI.validate_data(case.frame, case.types))
    for make_test, allowed in every_test(case):
        test = None
        with refusals(*allowed):
            test = make_test(case.frame, types=case.types)
        for z in () if test is None else ([], others[:1], others):
            result = test.result(x, y, z)  # the data never make a query raise
            assert 0 <= result.pvalue <= 1 if result.status in ("ok", "constant") else np.isnan(result.pvalue)
            assert result.status != "ok" or np.isfinite(result.log_pvalue)
            assert str(result).startswith("p = ")
            used = case.kinds if isinstance(test, cp.ShiftCorrectedCRT) else [x, y, *z]  # weights use every column
            assert result.status == "ok" or not case.is_ordinary(used), make_test
            assert result.pvalue <= 0.05 or case is not LINKED, make_test


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
@on_tables(40)
def test_searches_and_effects(algorithm, case):
    x, y, *_ = case.kinds
    found = search(case, algorithm)
    assert found.skeleton.to_numpy().sum() == 2 * len(found.edges) >= 2 * len(found.select())
    shares = found.stability(2).share
    assert shares.between(0, 1).all()
    if case is LINKED:
        assert {*found.edges.source, *found.edges.target} == {x, y}
        assert (len(found.select()), shares.max()) == (1, 1)
    assert all([str(found), found._repr_html_(), found.explain(x, y), found.to_dot(), found.to_graphml()])
    assert found.to_causallearn().get_num_edges() == len(found.edges)
    for method in ("resampled", *METHODS):
        needs_pc = method in METHODS and algorithm == "fci", OptionError, "assumes no hidden causes"
        with refusals(*effect_refusals(case, method), needs_pc):
            effect = found.effect(x, y, method, n_searches=2)
            assert all(low <= high for low, high in effect.intervals)
            assert str(effect).startswith("Effect of")
            assert 0 < effect.width < np.inf or not (case is LINKED and (algorithm, method) == ("pc", "resampled"))
    few = case.frame.iloc[:, :3]
    types = {name: kind for name, kind in case.types.items() if name in few}
    options = {"algorithm": algorithm, "test": "regression_ci", "types": types, "n_searches": 1, "progress": False}
    widths = cp.effect_confidence_sets(few, **options).width
    assert (widths >= 0).sum() == few.shape[1] * (few.shape[1] - 1)


@on_tables(60)
def test_monitors(tmp_path, case):
    x, y, *others = case.kinds
    monitor = cp.SequentialTest(x, y, others, learner="linear", types=case.types)
    monitor.update(case.frame.iloc[:50]).update(case.frame.iloc[50:]).save(tmp_path / "m")
    assert 0 <= cp.SequentialTest.load(tmp_path / "m").pvalue == monitor.pvalue <= 1
    assert np.isfinite(monitor.log_e_path).sum() == monitor.n == len(case.frame.dropna())
    assert monitor.rejected or case is not LINKED


@on_tables(8)
def test_plots(case):
    """They draw, whatever the names. What they show is checked in report/test_pictures.py."""
    (x, y, *_), frame, target = case.kinds, case.frame, case.frame.iloc[:, 1:]
    monitor = cp.SequentialTest(x, y, learner="linear", types={k: v for k, v in case.types.items() if k in (x, y)})
    for draw, allowed in (
        (lambda: search(case, "fci").plot(), []),
        (lambda: search(case, "pc", tiers=[[x], [y]]).plot(), []),
        (lambda: search(case, "pc").effect(x, y, n_searches=2).plot(), effect_refusals(case)),
        (lambda: monitor.update(frame).plot(), []),
        (lambda: cp.ShiftCorrectedCRT(frame, target, types=case.types).plot_balance(), shift_refusals(target)),
    ):
        with refusals(*allowed):
            figure = draw().figure
            figure.canvas.draw()
            assert np.ptp(figure.canvas.buffer_rgba()) > 0
        plt.close("all")
