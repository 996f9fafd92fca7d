import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from sklearn.linear_model import LogisticRegression

import ci_plugins as cp
from benchmarks import shift
from ci_plugins.errors import DataError


@pytest.mark.parametrize("name", ["csPCR", "csPCR, enhanced by V", "csPCR, enhanced", "doubly robust", "every default"])
def test_no_gross_break_on_the_publication_s_design(name):
    """The plain CRT rejects 70% of these nulls."""
    assert shift.publication_rate(shift.TESTS[name], 1, True, 10) <= 0.3
    assert shift.publication_rate(shift.TESTS[name], 1, False, 10) >= 0.4


def hospitals(rng, n=3000):
    """a - b is in the source alone, and a - c in the target alone."""
    frames = []
    for in_target in (False, True):
        a, b, c = rng.normal(size=(3, n))
        b, c = b + 0.5 * a * (not in_target), c + 0.5 * a * in_target
        frames.append(pd.DataFrame({"a": a, "b": b, "c": c, "y": b + rng.normal(size=n)}))
    return frames[0], frames[1].assign(y=np.nan)


def test_searches_learn_the_target_s_graph(rng):
    source, target = hospitals(rng)
    found = cp.discover(source, "pc", test="shift_crt", target=target.drop(columns="y"), progress=False)
    options = {"target": target.to_numpy(), "show_progress": False}
    graphs = (
        pc(source.to_numpy(), 0.01, "shift_crt", **options).G,
        fci(source.to_numpy(), "shift_crt", 0.01, **options)[0],
    )
    for adjacent in (found.skeleton, *(graph.graph for graph in graphs)):
        assert np.argwhere(np.triu(adjacent)).tolist() == [[0, 2], [1, 3]]
    assert found.stability(5).share.head(2).tolist() == [1, 1]


@pytest.mark.parametrize("weights", [None, LogisticRegression(), lambda frame: np.exp(frame["z"] - 0.5)])
def test_weights_balance_the_shared_columns(weights, rng):
    source = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["z", "y"])
    test = cp.ShiftCorrectedCRT(source, pd.DataFrame({"z": rng.normal(1, size=4000)}), weights=weights)
    assert np.corrcoef(test.weights, np.exp(source.z))[0, 1] > 0.97
    assert test.effective_n == pytest.approx(4000 / np.e, rel=0.3)
    [(before, after)] = test.balance()[["gap_before", "gap_after"]].to_numpy()
    assert (before, after) == pytest.approx((-1, 0), abs=0.12)


@pytest.mark.parametrize("weights", [None, np.ones(300)])
def test_no_overlap_gets_no_pvalue(weights, rng):
    source, target = hospitals(rng, 300)
    with pytest.warns(cp.CIPluginsWarning, match="poor overlap"):
        result = cp.ShiftCorrectedCRT(source, target.assign(c=target.c + 8), weights=weights).result("a", "y")
    assert result.status == "poor_overlap"
    assert np.isnan(result.pvalue)


def test_the_disk_tells_targets_and_weights_apart(rng, tmp_path):
    source, target = hospitals(rng, 300)
    settings = [
        {},
        {"target": target.assign(c=target.c / 2)},
        {"weights": np.exp(source.a / 9)},
        {"procedure": "cspcr"},
    ]
    for hits in (0, 1):
        for options in ({"target": target} | own for own in settings):
            test = cp.ShiftCorrectedCRT(source, cache_path=tmp_path / "c", **options)
            assert test("a", "y", "b") == cp.ShiftCorrectedCRT(source, **options)("a", "y", "b") < 1
            assert test.cache_info().hits == hits


def test_stability_survives_a_rare_level(rng):
    source, target = (
        frame.assign(site=["rare"] + ["north", "south"] * 149 + ["north"]) for frame in hospitals(rng, 300)
    )
    found = cp.discover(
        source, "pc", test="shift_crt", target=target.assign(site=source.site.shift(fill_value="rare")), progress=False
    )
    always = found.stability(10).query("share == 1")
    assert {"by"} <= {"".join(sorted(pair)) for pair in zip(always.source, always.target)} <= {"by", "ac"}


def test_bad_input(rng):
    source, target = hospitals(rng, 50)
    for weights, words in (
        (-np.ones(50), "negative"),
        (np.full(50, np.nan), "NaN"),
        (np.ones(49), "length"),
        (lambda f: f["a"], "negative"),
    ):
        with pytest.raises(DataError, match=words):
            cp.ShiftCorrectedCRT(source, target, weights=weights)
    with pytest.raises(DataError, match="no shared column"):
        cp.ShiftCorrectedCRT(source, target.add_prefix("other "))
    with pytest.raises(DataError, match="'A' where the table has 'a'"):
        cp.ShiftCorrectedCRT(source, target.rename(columns={"a": "A"}))
    with pytest.raises(DataError, match="'site' has the level 'west' only in the target"):
        cp.ShiftCorrectedCRT(source.assign(site=["north", "south"] * 25), target.assign(site=["north", "west"] * 25))
