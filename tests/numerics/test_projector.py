import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci_plugins.numerics.newton import Point, maximise
from ci_plugins.numerics.projector import Projector


@given(st.integers(0, 99), st.integers(1, 8), st.integers(0, 4), st.booleans())
def test_against_numpy_s_least_squares(seed, rank, n_redundant, is_weighted):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rank + n_redundant, rank)) @ rng.normal(size=(rank, 60))
    features *= 10.0 ** rng.integers(-9, 9, (len(features), 1))
    others, response, weights = rng.normal(size=(len(features), 5)), rng.normal(size=(1, 60)), rng.random(60) + 0.1
    root = np.sqrt(weights) if is_weighted else 1.0
    lengths = np.linalg.norm(features * root, axis=1)
    slopes = np.linalg.lstsq((features * root).T / lengths, (response * root)[0], rcond=1e-12)[0] / lengths
    projector = Projector.of(features, weights if is_weighted else None)
    assert projector.rank == rank == pytest.approx(projector.leverage.sum())
    assert projector.residuals(response) == pytest.approx(response - slopes @ features, abs=1e-7)
    others *= lengths[:, None]
    assert projector.coefficients(response)[0] @ projector.onward @ others == pytest.approx(slopes @ others, rel=1e-5)


@pytest.mark.parametrize("size", [1e-3, 1e-6, 1e-9])
def test_a_small_difference_counts_and_rounding_does_not(size, rng):
    large, small = rng.normal(size=(2, 500))
    projector = Projector.of(np.array([large, large + size * small, 3 * large]))
    assert projector.rank == 2
    assert projector.basis @ projector.basis.T == pytest.approx(np.eye(2), abs=1e-8)
    assert np.abs(projector.residuals(small[None])).max() < 1e-5
    assert len(projector.added_by(small[None])) == 0


def test_newton_says_whether_it_converged():
    assert maximise(lambda at: Point(-float(at @ at), -2 * at, 2 * np.eye(2)), np.ones(2)).converged
    assert not maximise(lambda at: Point(float(at[0]), np.ones(1), np.eye(1)), np.zeros(1)).converged
    assert not maximise(lambda at: Point(0.0, np.ones(1), np.full((1, 1), np.nan)), np.zeros(1)).converged
