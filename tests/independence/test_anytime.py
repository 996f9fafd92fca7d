from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import Ridge

import ci_plugins as cp
from benchmarks import anytime, crt_designs
from benchmarks.designs import mixed_table
from benchmarks.nulls import dependent
from ci_plugins.errors import DataError, LawError, OptionError, StorageError
from ci_plugins.learner.options.spline import Curves
from tests.rates import assert_no_gross_break

MONITOR = partial(cp.SequentialTest, learner="linear")
COIN = cp.KnownLaw("x", [], lambda z: stats.bernoulli(0.5), baseline=["z"])


@pytest.mark.parametrize("name", ["binary X, skewed Y, sorted by X", "Gaussian X, binary Y", "strong confounding"])
def test_no_gross_break(name):
    assert_no_gross_break(anytime.LINEAR, (anytime.KNOWN | anytime.FITTED)[name])


def test_splines_end_with_evidence_of_a_strong_dependence(rng):
    for _ in range(10):
        frame, options = dependent(anytime.FITTED["nonlinear confounding, spline learner"])(rng)
        assert cp.EValueCI(frame, **options).result("x", "y", ["z0", "z1"]).log_e_value > np.log(20)


@pytest.mark.parametrize("options", [{}, {"n_resamples": 2}, {"form": "wald"}])
def test_each_factor_has_mean_one_even_after_a_wrong_fit(options, rng):
    """The first rows teach a strong effect. The last block is null, and small enough to share one fit."""
    x = rng.normal(size=40_000)
    frame = pd.DataFrame({"x": x, "y": (rng.logistic(size=len(x)) + 1.5 * x * (np.arange(len(x)) < 36_000) > 0) * 1})
    path = MONITOR("x", "y", law=cp.JointGaussian(["x"], [0], [[1]]), **options).update(frame).log_e_path
    factors = np.exp(np.diff(path[36_000:]))
    assert factors.std() > 0.3
    assert factors.mean() == pytest.approx(1, abs=3 * stats.sem(factors))


@pytest.mark.parametrize("form", ["outcome", "wald"])
def test_growth_at_the_conditional_mutual_information(form, rng):
    z, noise, other = rng.normal(size=(3, 100_000))
    frame = pd.DataFrame({"x": z + noise, "y": 0.5 * (z + noise) - z + other, "z": z})
    monitor = MONITOR("x", "y", "z", cp.KnownLaw("x", "z", lambda z: stats.norm(z["z"])), form=form).update(frame)
    assert monitor.log_e_value / len(frame) == pytest.approx(np.log(1.25) / 2, rel=0.04)


@st.composite
def streams(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    law, outcome = draw(st.sampled_from(list(crt_designs.LAWS))), draw(st.sampled_from(list(crt_designs.OUTCOMES)))
    frame, options = crt_designs.known(law, outcome, rng, n=260)
    frame["site"] = np.where(np.arange(260) > 150, rng.choice(["a", "b", "late"], 260), rng.choice(["a", "b"], 260))
    known = {"law": cp.KnownLaw("x", "z", crt_designs.LAWS[law], "site")}
    choices = [{}, known, known | {"form": "both"}, known | {"n_resamples": 3}, known | {"learner": "spline"}]
    return frame, partial(MONITOR, "x", "y", ["z", "site"], types=options["types"], **draw(st.sampled_from(choices)))


@given(streams(), st.lists(st.integers(0, 260), max_size=5))
def test_any_batches_saves_and_loads_give_one_path(tmp_path, stream, cuts):
    frame, start = stream
    whole, monitor, cuts = start().update(frame), start(), [0, 1, *sorted(cuts), 260]
    for begin, end in zip(np.maximum.accumulate(cuts), np.maximum.accumulate(cuts)[1:]):
        monitor.update(frame.iloc[begin:end]).save(tmp_path / "m")
        monitor = cp.SequentialTest.load(tmp_path / "m", law=monitor.law)
    assert np.isfinite(whole.log_e_path).all()
    assert np.ptp(whole.log_e_path) > 0
    assert monitor.log_e_path == pytest.approx(whole.log_e_path, abs=1e-9)
    assert monitor.stopped_at == whole.stopped_at


@given(streams(), st.integers(1, 259))
def test_a_later_row_changes_no_earlier_value(stream, row):
    frame, start = stream
    changed = pd.concat([frame.iloc[:row], frame.iloc[row:].assign(site="new", y=frame.y.iloc[0]).iloc[::-1]])
    before, after = (start().update(rows).log_e_path for rows in (frame, changed))
    assert (before[:row] == after[:row]).all()
    assert row > 200 or (before[row:] != after[row:]).any()


def test_a_growing_table_is_one_path(rng):
    frame = anytime.logistic_design(0.4, rng, 600)
    for law in (anytime.LAW, None):
        path = anytime.monitored(frame, law=law).log_e_path
        assert path.max() > 0
        for n in (300, 600):
            result = anytime.LINEAR(frame.head(n), laws=law, shuffle=False).result("y", "x", anytime.COLUMNS[1:])
            assert (result.log_e_value, -result.log_pvalue) == pytest.approx((path[n - 1], path[:n].max()))


def trial(n=200):
    index = np.arange(n)
    return pd.DataFrame({"x": index % 2, "y": index % 2 + np.sin(index), "z": np.where(index % 3, "old", "young")})


@pytest.mark.parametrize(
    ("spoil", "error", "words"),
    [
        (lambda rows: rows.drop(columns="z"), OptionError, "no column 'z'"),
        (lambda rows: rows.assign(y="high"), DataError, "'y' holds the text"),
        (lambda rows: rows.assign(z=1.5), DataError, "'z' has the wrong type"),
        (lambda rows: rows.assign(y=np.inf), DataError, "'y' holds an infinite"),
        (lambda rows: rows.assign(x=2, z="new"), LawError, "impossible"),
        (lambda rows: rows.assign(y=[1.0, np.nan]), DataError, "missing='ignorable'"),
        (lambda rows: 3, DataError, "DataFrame"),
    ],
)
def test_a_bad_batch_changes_nothing(spoil, error, words):
    frame = trial()
    monitor = MONITOR("x", "y", ["z"], COIN).update(frame[:100])
    with pytest.raises(error, match=words):
        monitor.update(spoil(frame[100:102]))
    expected = MONITOR("x", "y", ["z"], COIN).update(frame)
    assert monitor.update(frame[100:]).log_e_path == pytest.approx(expected.log_e_path)


def test_the_monitor_s_figures():
    frame = trial()
    monitor = MONITOR("y", "x", ["z"], COIN, missing="ignorable").update(frame).update({"x": 1, "y": None, "z": "old"})
    path = monitor.log_e_path
    assert (monitor.n, monitor.n_skipped, monitor.rejected) == (200, 1, True)
    assert path[: monitor.stopped_at - 1].max() < np.log(20) <= path[monitor.stopped_at - 1]
    assert (monitor.e_value, monitor.pvalue) == pytest.approx((np.exp(path[-1]), np.exp(-path.max())))
    with pytest.raises(LawError, match="baseline"):
        MONITOR("x", "y", ["later"], COIN)


def test_unlabeled_rows_and_estimators_survive_a_save(tmp_path):
    frame = trial(300)
    start = partial(MONITOR, "x", "y", ["z"], learner=Ridge(), unlabeled=frame.drop(columns="y"))
    start().update(frame[:150]).save(tmp_path / "m")
    resumed = cp.SequentialTest.load(tmp_path / "m", learner=Ridge()).update(frame[150:])
    assert resumed.rejected
    assert resumed.log_e_path == pytest.approx(start().update(frame).log_e_path)


def test_loading_checks_the_law_and_the_file(tmp_path):
    path = tmp_path / "m"
    MONITOR("x", "y", ["z"], COIN).update(trial()).save(path)
    for law in (None, cp.KnownLaw("x", [], lambda z: stats.bernoulli(0.6), baseline=["z"])):
        with pytest.raises(LawError):
            cp.SequentialTest.load(path, law=law)
    for content in (b"", b"text", path.read_bytes()[:-40]):
        path.write_bytes(content)
        with pytest.raises(StorageError, match="not a saved monitor"):
            cp.SequentialTest.load(path, law=COIN)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    monitor = MONITOR("x", "y", ["z"], COIN).update(trial())
    monitor.save(tmp_path / "m")

    def full_disk(file, **arrays):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(StorageError, match="No space"):
        monitor.update(trial()).save(tmp_path / "m")
    assert cp.SequentialTest.load(tmp_path / "m", law=COIN).n == 200
    assert list(tmp_path.iterdir()) == [tmp_path / "m"]


def step_up(pvalues, fdr):
    """The pairs that Benjamini and Hochberg's rule selects."""
    ranked = sorted(pvalues, key=pvalues.get)
    passing = [k for k, pair in enumerate(ranked, 1) if pvalues[pair] <= fdr * k / len(ranked)]
    return set(ranked[: max(passing, default=0)])


def test_select_is_e_bh_over_all_pairs(rng):
    """Four pairs of graded strength. At depth 0, each edge rests on a single e-value."""
    causes = rng.normal(size=(600, 4))
    frame = pd.DataFrame(
        np.c_[causes, causes * [0.15, 0.2, 0.25, 0.3] + rng.normal(size=(600, 4))], columns=[*"abcdefgh"]
    )
    test = anytime.LINEAR(frame)
    found = cp.discover(frame, algorithm="pc", test=test, alpha=0.5, max_depth=0, progress=False)
    edges = set(map(frozenset, zip(found.edges.source, found.edges.target)))
    results = {frozenset(pair): test.result(*pair) for pair in combinations(frame, 2)}
    reciprocals = {pair: np.exp(-result.log_e_value) for pair, result in results.items()}
    pvalues, harmonic = {pair: result.pvalue for pair, result in results.items()}, np.sum(1 / np.arange(1, 29))
    told_apart = set()
    for fdr in np.geomspace(1e-6, 0.4, 40):
        selected, expected = found.select(fdr=fdr), step_up(reciprocals, fdr)
        assert set(map(frozenset, zip(selected.source, selected.target))) == expected
        rivals = {
            "no selection": edges,
            "Benjamini-Yekutieli": step_up(pvalues, fdr / harmonic),
            "e-BH over the edges alone": step_up({pair: reciprocals[pair] for pair in edges}, fdr),
        }
        told_apart |= {name for name, rival in rivals.items() if rival != expected}
    assert told_apart == rivals.keys()


def test_queries_that_share_an_end_answer_as_they_would_alone():
    frame = mixed_table(5, 700, seed=2)[0]
    frame.iloc[::9, 2] = np.nan
    queries = [(0, 1, [4]), (0, 2, [4]), (0, 3, [4]), (1, 3, [4]), (0, 1, [3]), (0, 1, [])]
    together = cp.EValueCI(frame)
    assert [together.result(*own) for own in queries] == [cp.EValueCI(frame).result(*own) for own in queries]


def test_a_table_in_its_order_gives_the_monitor_s_path():
    frame = mixed_table(4, 700, seed=2, label_share=0)[0]
    monitor = cp.SequentialTest("v0", "v1", ["v2"]).update(frame)
    assert monitor.log_e_value != 0
    assert cp.EValueCI(frame, shuffle=False).result("v0", "v1", ["v2"]).log_e_value == pytest.approx(
        monitor.log_e_value
    )


def test_a_rare_level_does_not_draw_terms(rng):
    z = rng.normal(size=(2, 4000))
    level = np.where(rng.random(4000) < 0.01 * np.exp(z[0]), 2, rng.integers(2, size=4000))
    left = np.array([level == 1, level == 2]) - np.array([0.5 - 0.005 * np.exp(z[0]), 0.01 * np.exp(z[0])])
    fits = [Curves(z[:, :n], [False, False], [left[:, :n]]) for n in range(500, 4001, 500)]
    assert np.mean([own.n_terms for own in fits]) <= 1
