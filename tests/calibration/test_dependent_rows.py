"""Rows in time order, batches, copies and panels."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import ci_plugins as cp
from benchmarks.effect_designs import Problem
from tests.rates import assert_coverage_and_width, assert_level_and_power, assert_rate, known_failure, runs

pytestmark = [pytest.mark.calibration, pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")]
N = 300
TIME = np.arange(N)
IN_ORDER = known_failure("rows that follow their neighbours are taken to be independent")


def autoregression(memory, rng):
    return lfilter([1], [1, -memory], rng.normal(size=N))


def batches(size, rng):
    return rng.normal(size=N)[TIME // size] + rng.normal(size=N)


walk = partial(autoregression, 1)
SERIES = {
    "AR(1) at 0.7": partial(autoregression, 0.7),
    "AR(1) at 0.95": partial(autoregression, 0.95),
    "a random walk": walk,
    "a random walk under noise": lambda rng: walk(rng) + 2 * rng.normal(size=N),
    "a trend": lambda rng: 3 * TIME / N + rng.normal(size=N),
    "a daily wave": lambda rng: 1.5 * np.sin(2 * np.pi * TIME / 24) + rng.normal(size=N),
    "nine long batches": partial(batches, 34),
    "batches of ten": partial(batches, 10),
}


def two_series(series, rng, effect=0.0):
    x = series(rng)
    return pd.DataFrame({"x": x, "y": series(rng) + effect * x}), {}


@IN_ORDER
@pytest.mark.parametrize("name", SERIES)
def test_two_independent_series(name):
    design = partial(two_series, SERIES[name])
    assert_level_and_power(cp.ModelXCRT, design, partial(design, effect=1))


@IN_ORDER
@pytest.mark.parametrize("shape", ["fork", "chain"])
def test_series_that_a_persistent_condition_separates(shape):
    def design(rng, effect=0.0):
        first, second, third = (autoregression(0.9, rng) for _ in range(3))
        x, z = (first + second, first) if shape == "fork" else (first, first + second)
        return pd.DataFrame({"x": x, "y": z + third + effect * x, "z": z}), {}

    assert_level_and_power(cp.ModelXCRT, design, partial(design, effect=1))


@IN_ORDER
@pytest.mark.parametrize("slope", [0.0, 0.5])
def test_the_slope_between_two_random_walks(slope):
    def design(rng):
        return Problem(two_series(walk, rng, slope)[0], "x", "y", slope, {"adjust": []})

    assert_coverage_and_width(design, widest=1)


def test_rows_sorted_by_a_common_effect_that_was_dropped():
    def table(rng, effect=0.0):
        x, y, noise = rng.normal(size=(3, N))
        return pd.DataFrame({"x": x, "y": y + effect * x}).iloc[np.argsort(x + y + noise / 2)].reset_index(drop=True)

    assert_level_and_power(cp.ModelXCRT, lambda rng: (table(rng), {}), lambda rng: (table(rng, 0.5), {}))
    assert_coverage_and_width(lambda rng: Problem(table(rng), "x", "y", 0.0, {"adjust": []}), widest=1.5)


def assert_few_false_edges(table, **options):
    """All columns are independent, so each pair is joined with a chance of at most the default alpha."""

    def joined(rng):
        skeleton = cp.discover(table(rng), progress=False, **options).skeleton.to_numpy()
        return skeleton[np.triu_indices(len(skeleton), 1)]

    assert_rate(runs(joined), promised=0.01, catches=0.03, name="share of pairs with a false edge")


@known_failure("blocks of rows are taken to be independent, though a walk runs on across their borders")
def test_random_walks_with_blocks_as_clusters():
    assert_few_false_edges(lambda rng: two_series(walk, rng)[0].assign(block=TIME // 12), cluster="block")


def stacked(rng):
    return pd.concat([pd.DataFrame(rng.normal(size=(200, 10)))] * 3, ignore_index=True)


def oversampled(rng):
    frame = pd.DataFrame(rng.normal(size=(200, 10))).add_prefix("v").assign(rare=np.arange(200) < 20)
    return pd.concat([frame, frame[frame.rare].sample(160, replace=True, random_state=rng)], ignore_index=True)


@known_failure("copies of a row count as further evidence")
@pytest.mark.parametrize("table", [stacked, oversampled])
def test_copied_rows(table):
    assert_few_false_edges(table)


@known_failure("counts given as sampling weights leave a few rows, and nothing says so")
def test_a_table_of_counts():
    def is_found_or_explained(rng):
        rows = pd.DataFrame(rng.random((2000, 4)) < 0.5, columns=[*"abcd"])
        counts = rows.assign(b=rows.a ^ (rng.random(2000) < 0.25)).value_counts().reset_index()
        found = cp.discover(counts, sample_weight="count", progress=False)
        return found.skeleton.a.b or "frequency" in str(found)

    assert_rate(runs(is_found_or_explained), promised=0.9, catches=0.7, name="power")


@known_failure("a unit's own level confounds the effect, though the rows within each unit could show it")
@pytest.mark.parametrize("is_binary", [False, True], ids=["a number", "a flag"])
def test_a_panel_whose_units_hide_a_common_cause(is_binary):
    def design(rng):
        unit, year = np.divmod(np.arange(48 * 7), 7)
        level = rng.normal(size=48)[unit]
        x = level + year / 7 + rng.normal(size=len(unit))
        x = 1 * (x > 0.5) if is_binary else x
        y = 2 * level - 0.5 * x + year / 7 + rng.normal(size=len(unit))
        frame = pd.DataFrame({"x": x, "y": y, "year": year, "unit": unit})
        return Problem(frame, "x", "y", -0.5, {"cluster": "unit", "adjust": ["year"]})

    assert_coverage_and_width(design, widest=4)
