"""Every shape of confounding against every test, effect and monitor, on 2,000 rows and on 300."""

import pytest

from benchmarks.confounders import METHODS, SHAPES
from tests.rates import assert_power, assert_rate, runs

pytestmark = pytest.mark.calibration
BOUNDS = {2000: (0.075, 0.25), 300: (0.12, 0.4)}  # the promised rate of false findings at 0.05, and one to catch


def false_findings(method, names, n_rows):
    return runs(lambda rng: [not METHODS[method](name, rng, n_rows) > 0.05 for name in names])


@pytest.mark.parametrize("n_rows", BOUNDS)
@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("method", METHODS)
def test_each_shape(method, name, n_rows):
    promised, catches = BOUNDS[n_rows]
    assert_rate(false_findings(method, [name], n_rows), promised=promised, catches=catches)


@pytest.mark.parametrize("method", METHODS)
def test_all_shapes_together(method):
    """This catches a smaller failure, if many shapes share it."""
    assert_rate(false_findings(method, SHAPES, 2000), promised=0.06, catches=0.12)
    assert_power(runs(lambda rng: [METHODS[method](name, rng, 2000, 0.4) for name in SHAPES]))
