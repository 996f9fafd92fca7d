"""The tests on columns like real ones. Their rates are in tests/calibration."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks import crt_designs, skewed
from benchmarks.designs import mixed_table
from benchmarks.level import TESTS
from benchmarks.real_nulls import SHIPPED, real_nulls
from ci_plugins.independence.accelerator import LinearRanking
from tests.rates import assert_no_gross_break

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


@pytest.mark.parametrize("title", TESTS)
def test_no_gross_break_on_skewed_columns(title):
    design = partial(skewed.skewed_pair, "lognormal", "mostly zero")
    assert_no_gross_break(TESTS[title], design, partial(design, correlation=0.95))


@pytest.mark.parametrize("name", ["square", "binary cause"])
def test_no_gross_break_under_curved_confounding(name):
    design = partial(crt_designs.nonlinear, name)
    assert_no_gross_break(cp.ModelXCRT, design, partial(design, effect=3))


def test_a_person_s_five_visits_show_through_six_conditions_that_all_but_name_the_person(rng):
    person = np.arange(300) // 5
    z = 2 * rng.normal(size=(60, 6))[person] + rng.normal(size=(300, 6)) / 2
    for effect in (0, 1):
        frame = crt_designs.table(pd.Categorical(person), effect * rng.normal(size=60)[person] + z[:, 0], z)
        pvalue = cp.RegressionCI(frame.assign(y=frame.y + rng.normal(size=300)))("x", "y", list(frame)[2:])
        assert pvalue < 1e-6 if effect else pvalue > 0.001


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
