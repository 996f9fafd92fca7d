import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.interpolate import CubicSpline

from ci_plugins.models.grids import Grids, correct
from ci_plugins.models.shapes import Shape
from ci_plugins.models.smoother import Number, Smoother
from ci_plugins.table import Table


def test_the_smooth_part_is_least_squares_on_natural_splines_and_products(rng):
    a, b, noise = rng.normal(size=(3, 800))
    site = rng.integers(8, size=800)
    y, shapes = np.sin(2 * a) + a * b + site / 4 + noise, [Shape.of(a), Shape.of(b)]
    design = [np.eye(8)[site], a, b, a * a, a * b, b * b]
    for shape in shapes:
        spline = CubicSpline(np.linspace(shape.low, shape.high, 6), np.eye(6)[:, 2:], bc_type="natural")
        inside = np.clip(shape.smooth, shape.low, shape.high)
        design.append(spline(inside) + spline(inside, 1) * (shape.smooth - inside)[:, None])
    expected = sm.OLS(y, np.column_stack(design)).fit()
    smoother = Smoother(Table.of(pd.DataFrame({"site": site})).columns, list(map(Number, (a, b), shapes)), 800)
    residuals, leverage, *_ = smoother.fit(y[None], refines=False)
    assert residuals[0] == pytest.approx(expected.resid, abs=1e-6)
    assert leverage == pytest.approx(expected.get_influence().hat_matrix_diag, abs=1e-6)


def test_a_grid_takes_out_each_value_s_mean_and_leaves_noise_alone(rng):
    hour, noise = rng.integers(24, size=3000), rng.normal(size=3000)
    grid = [part[0] for part in Grids.of(Shape.of(hour * 1.0).bins[None], (), True)[:4]]
    rough = pd.Series(3 * rng.normal(size=24)[hour] + noise)
    for values, expected in ((rough.to_numpy(), rough - rough.groupby(hour).transform("mean")), (noise, noise)):
        left = values.copy()
        correct(left, *grid, 0, 1.0, 1000.0, np.empty(len(grid[2])))
        assert left == pytest.approx(np.asarray(expected))
