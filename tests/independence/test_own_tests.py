"""Tests, statistics and learners of the user's own, and causal-learn's."""

from abc import ABC

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import GammaRegressor, LassoCV, PoissonRegressor, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ci_plugins as cp
from benchmarks.nulls import pairing
from ci_plugins.errors import DataError, OptionError
from ci_plugins.independence.identity import describe_class


@pytest.fixture
def frame(rng):
    z, x, y = rng.normal(size=(3, 300))
    return pd.DataFrame({"x": z + x, "y": z + y, "z": z})


class Fixed(cp.RegressionCI):
    def __init__(self, data, pvalue=0.5, **common):
        super().__init__(data, **common)
        self.pvalue = pvalue

    def _answer(self, query):
        return cp.CIResult.of(0, np.log(self.pvalue), 1, query.n, "fixed")


class NeverDependent:
    def _answer(self, query):
        return cp.CIResult.of(0, 0, 1, query.n, "never")


@pytest.mark.parametrize("parent", [cp.RegressionCI, cp.ModelXCRT, cp.EValueCI])
def test_a_subclass_gives_its_own_answers(parent, frame, tmp_path):
    assert len(cp.discover(frame, "pc", test=parent(frame, cache_path=tmp_path / "c"), progress=False).edges) == 2
    own = type("Own", (NeverDependent, parent), {})(frame, cache_path=tmp_path / "c")
    assert cp.discover(frame, "pc", test=own, progress=False).edges.empty


def test_so_does_one_that_overrides_the_call(frame):
    class Never(cp.RegressionCI):
        def __call__(self, X, Y, condition_set=None):
            return 1.0

    found = cp.discover(frame, "pc", test=Never(frame), progress=False)
    assert found.edges.empty
    assert found.stability(2).empty


def test_its_keywords_reach_the_cache_and_its_copies(frame, tmp_path):
    for hits in (0, 1):
        for pvalue in (0.25, 0.001):
            test = Fixed(frame, pvalue, cache_path=tmp_path / "c")
            assert (test("x", "y"), test.cache_info().hits) == (pytest.approx(pvalue), hits)
    assert cp.discover(frame, "pc", test=test, progress=False).stability(2).share.tolist() == [1, 1, 1]
    with pytest.raises(OptionError, match="pvalue cannot be changed"):
        test.pvalue = 0.9


class Annotated(cp.RegressionCI):
    limit: int = 3
    unset: float


class Generic[Value](cp.RegressionCI):
    limit = 3


class Abstract(cp.RegressionCI, ABC):
    limit = 3


@pytest.mark.parametrize("subclass", [Annotated, Generic, Abstract])
def test_what_python_writes_into_a_class_leaves_its_cache_alone(subclass, frame, tmp_path):
    for hits in (0, 1):
        test = subclass(frame, cache_path=tmp_path / "c")
        test("x", "y")
        assert test.cache_info().hits == hits
        assert isinstance(subclass.__annotations__, dict)  # which Python then keeps in the class
    members = [["limit", "3"], ["agrees_with_scores", "True"], ["takes_sampling", "True"]]
    assert describe_class(subclass) == repr(list(map(repr, members)))  # as caches on disk have it


def test_a_class_that_cannot_be_described_says_that_it_stays_off_the_disk(frame, tmp_path):
    class Own(cp.RegressionCI):
        helper = object()

    with pytest.warns(cp.CIPluginsWarning, match="Own stay out of the cache's file"):
        Own(frame, cache_path=tmp_path / "c")(0, 1)


def test_classes_that_differ_only_in_what_they_enclose(frame, tmp_path):
    def answering(pvalue):
        class Enclosing(cp.IndependenceTest):
            method = "enclosing"

            def _answer(self, query):
                return cp.CIResult.of(0, np.log(pvalue), 1, query.n, "")

        return Enclosing(frame, cache_path=tmp_path / "c")

    assert [answering(pvalue)("x", "y") for pvalue in (0.25, 0.5)] == pytest.approx([0.25, 0.5])


def test_an_estimator_that_is_changed_later(frame, tmp_path):
    learner = Ridge()
    tests = [cp.ModelXCRT(frame, learner=learner.set_params(alpha=a), cache_path=tmp_path / "c") for a in (1, 999)]
    assert [test("x", "y", "z") for test in tests] == [
        cp.ModelXCRT(frame, learner=Ridge(alpha))("x", "y", "z") for alpha in (1, 999)
    ]


def test_nan_is_never_a_pvalue(frame):
    with pytest.raises(OptionError, match="statistic returned NaN for the columns '[xy]', '[xy]'"):
        cp.ModelXCRT(frame, statistic=lambda x, y, z: np.nan)("x", "y")
    with pytest.raises(OptionError, match="score returned NaN"):
        cp.ShiftCorrectedCRT(frame, frame[["x", "z"]], procedure="cspcr", score=lambda x, y, z: x * np.nan)("x", "y")
    with pytest.warns(cp.CIPluginsWarning, match="no pvalue"):
        assert Fixed(frame, np.nan).result("x", "y").status == "no_pvalue"


@pytest.mark.parametrize("test", ["rcit"])
def test_causal_learn_s_random_tests_repeat(test, frame):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second, other = (
        cp.discover(
            frame.head(80), "pc", test=test, alpha=0.9, max_depth=0, seed=seed, progress=False
        ).edges.pvalue.tolist()
        for seed in (0, 0, 1)
    )
    assert first == second != other
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_a_shuffling_splitter_repeats(frame):
    learner = make_pipeline(StandardScaler(), LassoCV(cv=KFold(3, shuffle=True), eps=0.01))
    noisy = frame.head(40).assign(a=np.sin(np.arange(40)), b=np.cos(np.arange(40)))
    assert len({cp.ModelXCRT(noisy, learner=learner)("x", "y", ["z", "a", "b"]) for _ in range(3)}) == 1


@pytest.mark.parametrize(
    "learner",
    [
        StackingRegressor([("ridge", Ridge())], cv=2),
        PoissonRegressor(alpha=0),
        make_pipeline(StandardScaler(), GammaRegressor(alpha=0)),
    ],
)
def test_estimators_of_every_sort(learner, rng):
    (null, options), (dependent, _) = (pairing("count", "count", rng, n=800, effect=effect) for effect in (0, 0.6))
    assert cp.ModelXCRT(null, learner=learner, **options)("x", "y", ["z", "group"]) > 1e-3
    assert cp.ModelXCRT(dependent, learner=learner, **options)("x", "y", ["z", "group"]) < 1e-3


def test_weights_are_aligned_by_index(frame, rng):
    source, target = frame.set_axis(rng.permutation(300) + 7), frame[["x", "z"]]
    weights = np.exp(source.z / 3)
    expected = (weights / weights.mean()).to_numpy()
    for given in (weights.sort_index(), weights.reset_index(drop=True), lambda rows: np.exp(rows.z / 3).sort_values()):
        assert cp.ShiftCorrectedCRT(source, target, weights=given).weights == pytest.approx(expected)
    with pytest.raises(DataError, match="weights: the index is not that of the rows"):
        cp.ShiftCorrectedCRT(source, target, weights=weights.set_axis(weights.index + 1000))
