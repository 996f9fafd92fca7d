"""Rounded totals, near copies and one-hot indicators."""

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp

N = 600


def total(rng):
    rent, food = rng.gamma(9, 100, N), rng.gamma(9, 50, N)
    frame = pd.DataFrame({"rent": rent, "food": food, "total": rent + food}).round(2)
    return frame.assign(y=(rent + food) / 400 + rng.normal(size=N)), {"rent", "food", "total"}


def shares(rng):
    frame = pd.DataFrame(100 * rng.dirichlet([4, 4, 4], N), columns=["a", "b", "c"])
    return frame.round(1).assign(y=frame.a / 15 + rng.normal(size=N)), {"a", "b", "c"}


def chain(rng):
    x, b, y = rng.normal(size=(3, N)).cumsum(axis=0)
    return pd.DataFrame({"x": x, "b": b, "y": y})


def other_unit(rng):
    frame = chain(rng)
    return frame.assign(b=(10 * frame.b).round(1), copy=(10 * frame.b / 2.54).round(1)), {"b", "copy"}


def typo(rng):
    frame = chain(rng).round(2)
    return frame.assign(copy=frame.b.where(frame.index != 7, 9.0)), {"b", "copy"}


def body_mass(rng):
    height, weight = rng.normal(1.7, 0.09, N), rng.normal(75, 12, N)
    frame = pd.DataFrame({"height": height.round(2), "weight": weight.round(1), "bmi": (weight / height**2).round(1)})
    return frame.assign(y=frame.bmi / 6 + rng.normal(size=N)), None


@pytest.mark.parametrize("design", [total, shares, other_unit, typo, body_mass])
def test_a_derived_column_takes_no_edge_away(design):
    for seed in range(10):
        frame, named = design(np.random.default_rng(seed))
        found = cp.discover(frame, progress=False)
        assert found.skeleton.any().all()
        assert named is None or named in [set(finding.columns) for finding in found.findings]


def test_closely_related_columns_are_no_finding():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 6)) * [4, 1, 1, 1, 1, 1]).cumsum(axis=1)
    assert cp.ModelXCRT.validate_data(frame) == []


def test_a_person_that_causes_eight_columns():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    frame = pd.DataFrame(rng.normal(size=(60, 8))[person] + rng.normal(size=(300, 8))).add_prefix("v")
    found = cp.discover(frame.assign(person=[f"p{k}" for k in person]), types={"person": "categorical"}, progress=False)
    assert found.skeleton.person.sum() == 8


@pytest.fixture
def regions():
    rng = np.random.default_rng(0)
    region = rng.integers(4, size=N)
    x = np.array([0, 1, -1, 2])[region] + rng.normal(size=N)
    y = 0.5 * x + np.array([0, 2, 1, -1])[region] + rng.normal(size=N)
    return pd.DataFrame({"region": np.array(["east", "north", "south", "west_coast"])[region], "x": x, "y": y})


@pytest.mark.parametrize("options", [{}, {"drop_first": True}, {"dtype": int}, {"dtype": float, "prefix_sep": "."}])
def test_indicators_give_the_labels_own_result(regions, options):
    frame = pd.get_dummies(regions, **options)
    indicators = list(frame.columns[2:])
    plain = cp.discover(regions, tiers=["region", "x", "y"], progress=False)
    found = cp.discover(frame, tiers=[indicators, "x", "y"], forbidden=[indicators[:2]], progress=False)
    assert found.edges.iloc[:, :3].equals(plain.edges.iloc[:, :3])
    assert "folded into one label, 'region'" in repr(found)
    assert np.allclose(found.effect("x", "y").intervals, plain.effect("x", "y").intervals)
    expected = plain.effect("region", "y", contrast=("east", "west_coast")).intervals
    assert np.allclose(found.effect(indicators[-1], "y").intervals, expected)
    assert np.allclose(found.effect(indicators[-1], "y", contrast=(1, 0)).intervals, -np.flip(expected))


def test_indicators_with_no_common_stem(regions):
    frame = regions.drop(columns="region").join(pd.get_dummies(regions.region))
    assert cp.discover(frame, progress=False).names == ("x", "y", "east|north|south|west_coast")


@pytest.mark.filterwarnings("ignore:Some queries")
@pytest.mark.parametrize("options", [{"algorithm": "pc"}, {"types": [None, None, *["binary"] * 4]}])
def test_indicators_can_be_kept(regions, options):
    assert len(cp.discover(pd.get_dummies(regions), progress=False, **options).names) == 6


def test_rare_flags_that_happen_not_to_meet_stay_apart():
    frame = pd.DataFrame({f"has_{k}": np.arange(N) % 50 == k for k in range(3)})
    assert len(cp.discover(frame, progress=False).names) == 3


@pytest.mark.filterwarnings("ignore:Some queries")
def test_an_exact_total_is_a_collider():
    for seed in range(10):
        u, v, noise = np.random.default_rng(seed).normal(size=(3, 1000))
        found = cp.discover(pd.DataFrame({"u": u, "v": v, "total": u + v, "y": u + v + noise}), progress=False)
        assert found.edges.iloc[:, :3].to_numpy().tolist() == [
            ["total", "y", "-->"],
            *([j, "total", "-->"] for j in "uv"),
        ]


@pytest.mark.parametrize("design", [total, shares, other_unit, typo])
def test_nor_does_a_derived_column_under_fci(design):
    for seed in range(5):
        found = cp.discover(design(np.random.default_rng(seed))[0], "fci", progress=False)
        assert found.skeleton.any().all()
        assert (found.edges.pvalue <= 0.01).all()


def test_true_and_false_as_text_and_positions_in_the_given_table(regions, rng):
    frame = pd.get_dummies(regions.region, prefix="r").astype(str).assign(x=regions.x, y=regions.y, u=rng.random(N))
    found = cp.discover(frame, required=[(6, 4)], progress=False)
    assert found.names == ("r", "x", "y", "u")
    assert found.explain(6, 4).startswith("u --> x")


@pytest.mark.parametrize(("stem", "options"), [("is", {}), ("x", {"tiers": ["x_male", "x_pregnant"]})])
def test_flags_that_exclude_each_other_are_no_label(stem, options, rng):
    is_male = rng.random(N) < 0.5
    frame = pd.DataFrame({f"{stem}_male": is_male, f"{stem}_pregnant": ~is_male & (rng.random(N) < 0.3)})
    assert len(cp.discover(frame, progress=False, **options).edges) == 1


def test_numbered_indicators_beside_a_flag_that_groups_them(rng):
    frame = pd.get_dummies(region := rng.integers(1, 10, N)).add_prefix("reg66").assign(south66=region > 6)
    assert len(cp.discover(frame, progress=False).names) == 2


def test_a_check_never_widens_one_indicator_s_edges_to_all(regions):
    edges = [("region_east", "x"), ("region_north", "x"), ("region_east", "y"), ("x", "y")]
    with pytest.raises(cp.CIPluginsError, match="'region_north' other edges"):
        cp.check_graph(pd.get_dummies(regions), edges)
