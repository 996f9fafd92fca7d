"""Clusters, sampling weights and cells missing at random."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ci_plugins as cp
from benchmarks import sampling
from benchmarks.crt_designs import table
from tests.rates import (
    assert_coverage,
    assert_level,
    assert_level_and_power,
    assert_power,
    assert_rate,
    effect_sets,
    known_failure,
    pvalues,
    runs,
)

pytestmark = pytest.mark.calibration
PAIRS = [("continuous", "continuous"), ("binary", "count"), ("categorical", "ordinal")]
EFFECTS = {
    "a cause constant within clusters": lambda kind, rng: sampling.clustered_effect(kind, True, rng),
    "a cause that varies within clusters": lambda kind, rng: sampling.clustered_effect(kind, False, rng),
    "weights": sampling.weighted_effect,
}


@pytest.mark.parametrize("title", sampling.TESTS)
@pytest.mark.parametrize("name", sampling.DESIGNS)
def test_level_and_power(name, title):
    designs = [sampling.DESIGNS[name](*pair) for pair in PAIRS]
    for design in designs:
        assert_level(pvalues(sampling.TESTS[title], design), catches=0.10)
    alternatives = (partial(design, effect=1.2) for design in designs)
    assert_power(pvalues(sampling.TESTS[title], *alternatives), promised=0.7, catches=0.5)


@pytest.mark.parametrize("name", sampling.DESIGNS)
def test_the_designs_mislead_a_test_that_is_not_told(name):
    def without_roles(data, cluster=None, sample_weight=None, **options):
        return cp.RegressionCI(data.assign(**{cluster or sample_weight: 0}), **options)

    assert_power(pvalues(without_roles, *(sampling.DESIGNS[name](*pair) for pair in PAIRS)), promised=0.3, catches=0.1)


@pytest.mark.parametrize("kind", ["continuous", "binary"])
@pytest.mark.parametrize("name", EFFECTS)
def test_effects_cover(name, kind):
    design = partial(EFFECTS[name], kind)
    assert_coverage((truth in found for [(found, truth)] in effect_sets(design)), catches=0.89)
    excluded = (not found.zero_plausible for [(found, _)] in effect_sets(design))
    assert_rate(excluded, promised=0.15, catches=0.05, name="power")


@pytest.mark.parametrize(
    ("role", "catches"),
    [
        ("cluster", 0.10),
        pytest.param("sample_weight", 0.08, marks=known_failure("under sampling weights it rejects too often")),
    ],
)
def test_the_shift_test(role, catches):
    design = partial(sampling.with_target, role)
    assert_level_and_power(cp.ShiftCorrectedCRT, design, partial(design, effect=0.8), catches=catches)


def test_a_curve_in_collinear_conditions_that_are_constant_within_clusters():
    def design(rng, effect=0.0):
        group, size = np.repeat(np.arange(300), 5), rng.lognormal(sigma=0.4, size=300)
        z = (size ** np.array([[1], [1], [3], [3]]) * rng.lognormal(sigma=0.08, size=(4, 300))).T[group]
        x, y = rng.normal(size=(2, 300))[:, group] + rng.normal(size=(2, 1500))
        signal = 2.0 * (z[:, 0] > 1.1) * np.log(z[:, 2])
        return table(x + signal, y + signal + effect * x, z).assign(group=group), {"cluster": "group"}

    assert_level_and_power(cp.ModelXCRT, design, partial(design, effect=0.5))


def test_pairs_of_clusters_as_a_condition():
    def design(rng, effect=0.0):
        group = sampling.uneven_groups(20, rng)
        x, y = rng.normal(size=(2, 20))[:, group]
        y = y + effect * x + rng.normal(size=len(x))
        return pd.DataFrame({"x": x, "y": y, "pair": pd.Categorical(group // 2), "g": group}), {"cluster": "g"}

    assert_level(pvalues(cp.ModelXCRT, design), catches=0.10)
    assert_power(pvalues(cp.ModelXCRT, partial(design, effect=3)), promised=0.3, catches=0.1)


@pytest.mark.parametrize(
    ("n_clusters", "jump"),
    [(60, 3), (100, 0), (200, 3)],
)
def test_a_condition_that_is_constant_within_clusters(n_clusters, jump):
    design = partial(sampling.cluster_condition, n_clusters=n_clusters, jump=jump)
    assert_level_and_power(cp.ModelXCRT, design, partial(design, effect=1.0), catches=0.10)


def test_small_jumps_between_clusters():
    def design(rng, effect=0.0):
        group = np.repeat(np.arange(150), 10)
        z = rng.normal(size=(150, 4))[group]
        x, y = rng.normal(size=(2, 150))[:, group] + rng.normal(size=(2, len(group)))
        jumps = 1.5 * np.sum(z > 0.3, axis=1)
        return table(x + jumps, y + jumps + effect * x, z).assign(group=group), {"cluster": "group"}

    assert_level_and_power(cp.ModelXCRT, design, partial(design, effect=1), catches=0.10)


def test_four_of_20_clusters_weigh_ten_times_the_rest():
    def design(rng, effect=0.0):
        group = np.repeat(np.arange(20), 30)
        x, y = rng.normal(size=(2, 20))[:, group] + rng.normal(size=(2, 600))
        frame = pd.DataFrame({"x": x, "y": y + effect * x, "group": group, "weight": np.where(group < 4, 10, 1)})
        return frame, {"cluster": "group", "sample_weight": "weight"}

    assert_level(pvalues(cp.ModelXCRT, design), catches=0.08)
    assert_power(pvalues(cp.ModelXCRT, partial(design, effect=2)), promised=0.7, catches=0.4)


@pytest.mark.parametrize("algorithm", ["order", "pc", "fci"])
def test_a_collider_is_found_though_cells_are_missing_by_it(algorithm):
    def is_right(rng):
        edges = cp.discover(sampling.collider(rng), algorithm, progress=False).edges
        return edges.target.tolist() == ["w", "w"] and edges.kind.str.endswith(">").all()

    assert_rate(runs(is_right), promised=0.95, catches=0.87)


@known_failure("the weighted answer is set aside where it is only a little weaker, and the false edge stays")
def test_cells_missing_by_a_collider_make_a_false_edge_no_more_often_than_alpha():
    def has_false_edge(rng):
        x, y, noise = rng.normal(size=(3, 3000))
        w = x + y + noise
        frame = pd.DataFrame({"x": np.where(rng.random(3000) < 0.8 * expit(-2 * w), np.nan, x), "y": y, "w": w})
        return cp.discover(frame, progress=False).skeleton.x.y

    assert_rate(runs(has_false_edge), promised=0.01, catches=0.028, name="share with a false edge")
