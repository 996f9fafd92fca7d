"""The level on columns like real ones, each time beside the power."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks import crt_designs, curved, networks, skewed
from benchmarks.designs import mixed_table
from benchmarks.level import TESTS
from benchmarks.nulls import WELL_FILLED, dependent, level, power, pvalues
from benchmarks.real_nulls import SHIPPED, real_nulls
from ci_plugins.independence.accelerator import LinearRanking
from tests.rates import assert_level_and_power, at_most

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


def ask(frame, options):
    return cp.ModelXCRT(frame, **options)("x", "y", list(frame)[2:])


def test_nulls_from_real_tables(rng):
    nulls = [null for load in SHIPPED.values() for null in real_nulls(load(), 30, 2000, seed=0)]
    found = [ask(*null) for null in nulls]
    assert level(found, 0.01) <= at_most(0.01, len(found))
    assert level(found, 1e-6) == 0
    assert power([ask(*dependent(lambda rng, null=null: null)(rng)) for null in nulls[::5]], 0.01) >= 0.9


def test_the_separations_and_the_edges_of_public_networks(rng):
    apart, joined = [], []
    for name in ("ecoli70", "child", "alarm", "sachs"):
        frame, dag = networks.network_table(name, 2000, seed=0)
        test = cp.ModelXCRT(frame)
        apart += [test(x, y, z) for x, y, *z in networks.true_separations(dag, 100, rng)]
        joined += [test(x, y, [j for j in np.flatnonzero(dag[:, y]) if j != x]) for x, y in np.argwhere(dag)]
    assert level(apart, 0.01) <= at_most(0.01, len(apart))
    assert power(joined, 0.01) >= 0.9


@pytest.mark.parametrize("title", TESTS)
def test_every_pairing_of_skewed_columns(title, rng):
    found = np.ravel([skewed.independent_pvalues(TESTS[title], *pair, 300, 6, rng) for pair in skewed.PAIRINGS])
    assert level(found, 0.001) <= at_most(0.001, len(found))
    designs = [partial(skewed.skewed_pair, *pair, correlation=0.95) for pair in skewed.PAIRINGS]
    assert power([pvalues(TESTS[title], design, 1) for design in designs]) >= 0.6


@pytest.mark.parametrize("title", TESTS)
@pytest.mark.parametrize("sort", ["rare flag", "mostly zero", "lognormal"])
def test_the_far_tail_where_both_columns_are_skewed(sort, title, rng):
    found = skewed.independent_pvalues(TESTS[title], sort, sort, 300, 50, rng)
    assert level(found, 0.001) <= at_most(0.001, len(found))
    found = pvalues(TESTS[title], partial(skewed.skewed_pair, sort, sort, correlation=0.95), 10)
    # Outliers that coincide inflate the linear CRT's own variance, and it has no normal scores to turn to.
    assert power(found) >= (0.5 if (sort, title) == ("lognormal", "CRT, linear") else 0.9)


@pytest.mark.parametrize("test", ["model_x_crt", "regression_ci"])
def test_select_holds_its_rate_on_skewed_columns(test, rng):
    def selected(frame):
        return cp.discover(frame, "pc", test, progress=False).select(fdr=0.05)

    frames = [skewed.independent_table(["lognormal"] * 12, 1000, rng) for _ in range(40)]
    assert np.mean([len(selected(frame)) > 0 for frame in frames]) <= at_most(0.05, len(frames))
    assert len(selected(frames[0].assign(near=frames[0][0] * frames[1][0] ** 0.1))) == 1


@pytest.mark.parametrize(
    ("design", "rival"),
    [
        (partial(crt_designs.nonlinear, "linear", effect=1), cp.RegressionCI),
        (partial(WELL_FILLED["continuous × binary, 300 rows"], effect=0.35), cp.RegressionCI),
        (partial(skewed.skewed_pair, "lognormal", "Pareto", correlation=0.16), skewed.spearman),
        (partial(skewed.skewed_pair, "Cauchy", "mostly zero", correlation=0.25), skewed.spearman),
    ],
)
def test_power_is_not_the_price(design, rival):
    assert power(pvalues(cp.ModelXCRT, design, 200)) >= power(pvalues(rival, design, 200)) - 0.05 > 0.5


def test_a_person_s_five_visits_show_through_six_conditions_that_all_but_name_the_person(rng):
    person = np.arange(300) // 5
    z = 2 * rng.normal(size=(60, 6))[person] + rng.normal(size=(300, 6)) / 2
    for effect in (0, 1):
        frame = crt_designs.table(pd.Categorical(person), effect * rng.normal(size=60)[person] + z[:, 0], z)
        pvalue = cp.RegressionCI(frame.assign(y=frame.y + rng.normal(size=300)))("x", "y", list(frame)[2:])
        assert pvalue < 1e-6 if effect else pvalue > 0.001


def rough(n_values, rng, n=2000):
    """An hour or a month, stored as a number, with an effect of its own for each value."""
    z = np.column_stack([rng.integers(n_values, size=n), rng.normal(size=n)])
    signal = rng.normal(size=n_values)[z[:, 0].astype(int)] + z[:, 1]
    return crt_designs.table(*(signal + rng.normal(size=(2, n))), z), {}


def cauchy(rng, n=500):
    z = rng.standard_cauchy((n, 2))
    return crt_designs.table(*(np.arcsinh(z).sum(axis=1) + rng.normal(size=(2, n))), z), {}


@pytest.mark.parametrize("design", [partial(rough, 12), partial(rough, 24), cauchy], ids=["month", "hour", "Cauchy"])
def test_conditions_that_act_roughly_or_have_long_tails(design):
    assert level(assert_level_and_power(cp.ModelXCRT, design, 150), 0.001) <= at_most(0.001, 150)


@pytest.mark.parametrize("name", ["a wave", "a kink and a product"])
def test_a_monitor_under_curved_confounding(name, rng):
    found = [curved.monitored(curved.confounded(name, rng, 3000)[0]).pvalue for _ in range(4)]
    assert level(found) <= at_most(0.05, len(found))
    assert curved.monitored(curved.confounded(name, rng, 3000, effect=0.2)[0]).rejected


def test_a_monitor_under_a_curve_that_is_too_faint_to_fit(rng):
    def pvalue(effect):
        z, (x, y) = rng.normal(size=(300, 3)), rng.normal(size=(2, 300))
        signal = np.sin(2 * z).sum(axis=1)
        return curved.monitored(crt_designs.table(signal + x, signal + y + effect * x, z)).pvalue

    assert level([pvalue(0) for _ in range(50)]) <= at_most(0.05, 50)
    assert power([pvalue(1.5) for _ in range(10)]) >= 0.9


@pytest.mark.parametrize("name", curved.SHIFTS)
def test_a_curved_shift(name, rng):
    def pvalue(effect):
        return cp.ShiftCorrectedCRT(*curved.curved_shift(name, rng, 5000, effect))("x", "y", ["z"])

    assert level([pvalue(0) for _ in range(4)], 0.01) <= at_most(0.01, 4)
    assert pvalue(0.6) < 0.01


def test_curves_that_chase_a_few_rows_cost_the_shift_test_no_power(rng):
    """The target lacks the condition, so the outcome to predict is a product of residuals, with uneven noise."""

    def population(mean, n):
        a, b, c = rng.normal(size=(3, n))
        return pd.DataFrame({"x": a + mean, "y": b + a / 2, "z": c - a / 2, "v": rng.normal(size=n)})

    tests = [cp.ShiftCorrectedCRT(population(0, 1000), population(0.4, 3000).drop(columns="z")) for _ in range(8)]
    assert power([test("x", "y", ["z"]) for test in tests], 1e-4) == 1


def test_shortcuts_change_no_graph_on_a_long_table():
    class WithoutShortcuts(cp.ModelXCRT):
        def _accelerator(self):
            return LinearRanking()

    frame = mixed_table(8, 8000, seed=0)[0]
    test = cp.ModelXCRT(frame)
    quick, full = (cp.discover(frame, "pc", own, progress=False).edges for own in (test, WithoutShortcuts(frame)))
    assert test.runner.accelerator._parts
    assert len(full) > 5
    pd.testing.assert_frame_equal(quick.iloc[:, :3], full.iloc[:, :3])
    assert quick.pvalue.tolist() == pytest.approx(full.pvalue.tolist(), rel=1e-6, abs=1e-10)


@pytest.mark.parametrize("title", TESTS)
def test_the_order_of_the_rows_changes_nothing(title, rng):
    for name in ("diabetes", "affairs", "health insurance"):
        for frame, options in real_nulls(SHIPPED[name](), 4, 1000, seed=0):
            one, other = (
                TESTS[title](own, **options)("x", "y", list(own)[2:])
                for own in (frame, frame.sample(frac=1, random_state=rng))
            )
            assert one == pytest.approx(other, rel=1e-4)


def of_normals(width, mean):
    return lambda rng, n: (z := rng.normal(size=(n, width)), mean(z))


def durations(rng, n):
    start, length = rng.uniform(0, 1000, n), rng.uniform(0, 10, n)
    return np.c_[start, start + length], (length - 5) ** 2 / 5


def own_slopes(rng, n):
    site, z = rng.integers(50, size=n), rng.normal(size=n)
    return {"site": pd.Categorical(site), "z": z}, rng.normal(size=50)[site] * z


ROUGH = {
    "a product among eleven conditions": of_normals(11, lambda z: z[:, 0] * z[:, 1]),
    "a product of three": of_normals(3, lambda z: z.prod(axis=1)),
    "a curve in a small difference": durations,
    "a slope for each of 50 levels": own_slopes,
}


@pytest.mark.parametrize("name", ROUGH)
def test_confounding_that_the_usual_curves_miss(name, rng):
    def pvalue(effect):
        z, mean = ROUGH[name](rng, 2000)
        x = mean + rng.normal(size=2000)
        frame = pd.DataFrame(z).add_prefix("z").assign(x=x, y=mean + effect * (x - mean) + rng.normal(size=2000))
        return cp.ModelXCRT(frame)("x", "y", list(frame.columns[:-2]))

    assert level([pvalue(0) for _ in range(25)], 0.01) <= at_most(0.01, 25)
    assert pvalue(0.3) < 0.001


def test_the_shift_test_under_a_bend_along_a_difference(rng):
    def population(mean):
        a, b, v, x, y = rng.normal(size=(5, 5000))
        return pd.DataFrame({"a": a + mean, "b": b + mean, "v": v, "x": x + 2 * abs(a - b), "y": y + 2 * abs(a - b)})

    tests = [cp.ShiftCorrectedCRT(population(0), population(0.3).drop(columns="y")) for _ in range(6)]
    assert level([test("x", "y", ["a", "b"]) for test in tests], 0.01) <= at_most(0.01, 6)


@pytest.mark.parametrize(
    "name", ["three thresholds of a", "a + b > 0.3", "any of a, b and c > 1", "b's slope where a > 0.3"]
)
def test_a_jump_that_both_columns_share(name):
    assert_level_and_power(cp.ModelXCRT, partial(curved.shared_jumps, name, n=1500), 60)
