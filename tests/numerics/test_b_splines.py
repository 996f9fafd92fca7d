import numpy as np
import pytest
from scipy.interpolate import BSpline

from ci_plugins.numerics.b_splines import fill_b_splines, place_knots


def test_they_are_scipy_s_splines_less_the_first(rng):
    values = np.array([rng.normal(size=400), np.append(rng.integers(3, size=399), 1e6)])
    counts, knots = np.array([7, 7]), np.empty((2, 13))
    place_knots(np.sort(values), counts, knots)
    assert counts.tolist() == [7, 4]  # the outlier leaves only the distinct quantiles
    found = np.zeros((counts.sum() + 2, 400))
    fill_b_splines(1.5 * values, counts, knots, found)
    expected = [
        BSpline.design_matrix(np.clip(1.5 * row, own[0], own[count + 5]), own[: count + 6], 3).toarray().T[1:]
        for row, own, count in zip(values, knots, counts)
    ]
    assert found == pytest.approx(np.vstack(expected), abs=1e-12)
