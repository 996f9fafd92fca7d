"""The level on real tables, public networks and skewed columns, each time beside the power."""

from functools import partial
from importlib.util import find_spec
from itertools import count, tee

import numpy as np
import pytest

import ci_plugins as cp
from benchmarks import networks, skewed
from benchmarks.level import TESTS
from benchmarks.nulls import dependent
from benchmarks.real_nulls import SHIPPED, real_nulls
from tests.rates import assert_level, assert_power, assert_rate, known_failure, pvalues, runs

pytestmark = [pytest.mark.calibration, pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")]
CURVED = known_failure("real relations are curved, and a linear model takes that for a dependence")


def from_real_tables(load):
    nulls = real_nulls(load(), np.inf, 2000, seed=0)
    return lambda rng: next(nulls)


@pytest.mark.parametrize(
    "title", ["CRT", *(pytest.param(own, marks=CURVED) for own in ("CRT, linear", "RegressionCI"))]
)
def test_nulls_from_real_tables(title):
    designs = [from_real_tables(load) for load in SHIPPED.values()]
    found, again = tee(pvalues(TESTS[title], *designs))
    n_nulls = assert_level(found, 0.01, catches=0.03).runs
    assert np.min([next(again) for _ in range(n_nulls // len(designs))]) > 1e-6
    assert_power(pvalues(TESTS[title], *map(dependent, designs)), 0.01, catches=0.8)


@pytest.mark.skipif(not find_spec("pgmpy"), reason="the networks are read from pgmpy's files")
def test_the_separations_and_the_edges_of_public_networks(rng):
    def edges(dag):
        return [[x, y, *(j for j in np.flatnonzero(dag[:, y]) if j != x)] for x, y in np.argwhere(dag)]

    def ask(queries, seed):
        found = []
        for name in ("ecoli70", "child", "alarm", "sachs"):
            frame, dag = networks.network_table(name, 2000, seed)
            test = cp.ModelXCRT(frame)
            found += [test(x, y, z) for x, y, *z in queries(dag)]
        return found

    separations = partial(networks.true_separations, n_queries=100, rng=rng)
    assert_level((ask(separations, seed) for seed in count()), 0.01, catches=0.025)
    assert_power((ask(edges, seed) for seed in count()), 0.01, catches=0.8)


@pytest.mark.parametrize("title", TESTS)
def test_every_pairing_of_skewed_columns(title):
    def every_pairing(rng):
        return [skewed.independent_pvalues(TESTS[title], *pair, 300, 6, rng) for pair in skewed.PAIRINGS]

    assert_level(runs(every_pairing), 0.001, catches=0.003)
    designs = [partial(skewed.skewed_pair, *pair, correlation=0.95) for pair in skewed.PAIRINGS]
    assert_power(pvalues(TESTS[title], *designs), promised=0.7, catches=0.5)


@pytest.mark.parametrize("title", TESTS)
@pytest.mark.parametrize("sort", ["rare flag", "mostly zero", "lognormal"])
def test_the_far_tail_where_both_columns_are_skewed(sort, title):
    assert_level(runs(partial(skewed.independent_pvalues, TESTS[title], sort, sort, 300, 50)), 0.001, catches=0.003)
    # Outliers that coincide inflate the linear CRT's own variance, and it has no normal scores to turn to.
    bounds = {"promised": 0.5, "catches": 0.3} if (sort, title) == ("lognormal", "CRT, linear") else {}
    assert_power(pvalues(TESTS[title], partial(skewed.skewed_pair, sort, sort, correlation=0.95)), **bounds)


@pytest.mark.parametrize("test", ["model_x_crt", "regression_ci"])
def test_select_holds_its_rate_on_skewed_columns(test):
    def n_selected(rng, has_edge=False):
        frame = skewed.independent_table(["lognormal"] * 12, 1000, rng)
        frame[0] = frame[1] * frame[0] ** 0.1 if has_edge else frame[0]
        return len(cp.discover(frame, "pc", test, progress=False).select(fdr=0.05))

    assert_rate((n > 0 for n in runs(n_selected)), promised=0.05, catches=0.10, name="false discovery rate")
    assert_rate((n == 1 for n in runs(partial(n_selected, has_edge=True))), promised=0.9, catches=0.7, name="power")
