"""E-values: how many null paths ever reach the threshold, each time beside the power."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer

import ci_plugins as cp
from benchmarks import anytime, crt_designs
from benchmarks.nulls import pairing
from tests.rates import assert_level, assert_level_and_power, assert_power, known_failure, pvalues, runs

pytestmark = pytest.mark.calibration
DESIGNS = anytime.KNOWN | anytime.FITTED
SPLINE_DESIGN = DESIGNS.pop("nonlinear confounding, spline learner")


@pytest.mark.parametrize("name", DESIGNS)
def test_few_paths_ever_reach_the_threshold_until_a_dependence_is_added(name):
    assert_level_and_power(anytime.LINEAR, DESIGNS[name], catches=0.10)


def test_splines():
    assert_level_and_power(cp.EValueCI, SPLINE_DESIGN, catches=0.10)


@pytest.mark.parametrize("kinds", [("continuous", "count"), ("binary", "binary"), ("categorical", "ordinal")], ids=str)
def test_power_with_a_fitted_law(kinds):
    assert_power(pvalues(anytime.LINEAR, partial(pairing, *kinds, n=1500, effect=0.6)), promised=0.95, catches=0.8)


def test_fewer_rows_than_the_publication_s_recipe(rng):
    frames = [anytime.logistic_design(0.5, rng, 2000) for _ in range(100)]
    ours = np.mean([anytime.monitored(frame).stopped_at or 2000 for frame in frames])
    assert ours < 0.9 * np.mean([anytime.rival_stops(frame)[0] for frame in frames])


def test_a_monitor_under_a_ratio_and_a_log_of_real_columns():
    table = load_breast_cancer(as_frame=True).frame[["mean radius", "mean area", "worst area", "mean concavity"]]
    _, area, worst, _ = table.to_numpy().T
    signal = stats.zscore(area / worst) + stats.zscore(np.log(area))

    def pvalue(rng, effect=0.0):
        rows, (x, y) = rng.permutation(len(table)), rng.normal(size=(2, len(table)))
        frame = table.iloc[rows].assign(x=signal[rows] + x, y=signal[rows] + y + effect * x)
        return cp.SequentialTest("x", "y", list(table)).update(frame).pvalue

    assert_level(runs(pvalue))
    assert_power(runs(partial(pvalue, effect=0.7)))


def monitored_pvalue(mean, width, rng, effect=0.0):
    z, (x, y) = rng.normal(size=(300, width)), rng.normal(size=(2, 300))
    frame = crt_designs.table(mean(z) + x, mean(z) + y + effect * x, z)
    return cp.SequentialTest("x", "y", list(frame)[2:]).update(frame).pvalue


@pytest.mark.parametrize(
    ("mean", "width", "power"),
    [
        pytest.param(lambda z: np.sin(2 * z).sum(axis=1), 3, 0.9, id="too faint to fit"),
        pytest.param(
            lambda z: 3 * np.sin(5 * z).sum(axis=1),
            2,
            0.3,
            id="strong and fast",
            marks=known_failure("the monitor bets before it has the rows to fit a fast wave"),
        ),
    ],
)
def test_a_monitor_s_first_rows_under_a_wave(mean, width, power):
    assert_level(runs(partial(monitored_pvalue, mean, width)))
    assert_power(runs(partial(monitored_pvalue, mean, width, effect=1.5)), promised=power, catches=power - 0.2)
