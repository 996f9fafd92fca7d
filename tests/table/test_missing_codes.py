import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.errors import DataError


def table(ordinary, code, n_rows=30):
    return pd.DataFrame(
        {"age": np.append(ordinary, [code] * n_rows), "y": np.sin(np.arange(len(ordinary) + n_rows) ** 2)}
    )


@pytest.mark.parametrize(
    ("high", "code", "n_rows"),
    [(90, -999, 30), (90, -999, 1), (90, 999, 30), (90, -9, 30), (90, 9998, 5), (12, 99, 3), (10**6, -99, 30)],
)
def test_a_code_is_refused_unless_the_type_is_declared(high, code, n_rows, rng):
    frame = table(rng.integers(high, size=970), code, n_rows)
    for cells in (frame, frame.astype(str)):
        with pytest.raises(
            DataError, match=rf"'age' holds {code} \({n_rows} rows\).*--missing 'age={code}'.*'continuous'"
        ):
            cp.discover(cells)
    assert [finding.kind for finding in cp.RegressionCI.validate_data(frame)] == ["error"]
    assert cp.RegressionCI(frame, types={"age": "continuous"}).result("age", "y").n_used == len(frame)


@pytest.mark.parametrize(("code", "stray"), [(-999.9, 50), (9999.9, 50), (-32768, 50), (999, 1985), (-999, -1000)])
def test_other_codes_among_mistyped_cells(code, stray, rng):
    with pytest.raises(DataError, match=f"'age' holds {code} "):
        cp.discover(table(np.append(rng.integers(18, 90, 970), stray), code).astype("float32"))


def test_true_values_pass(rng):
    for ordinary, value, n_rows in (
        (rng.integers(1, 90, 500), 99, 30),  # hours in a week
        (rng.integers(42_000, size=500), 99_999, 30),  # an income, capped
        (rng.integers(15_000, size=500) * (rng.random(500) < 0.08), 99_999, 4),  # a gain that few have, capped
        (rng.integers(-6, 30, 500), -9, 3),  # a temperature
        (rng.integers(15, size=500), 88, 1),  # a count with a long tail
    ):
        assert cp.RegressionCI(table(ordinary, value, n_rows)).types["age"] == "continuous"


def test_codes_in_other_tables_and_in_streams(rng):
    frame = table(rng.integers(18, 90, 300), -999)
    clean = frame.head(300)
    with pytest.raises(DataError, match="'age' holds -999"):
        cp.ShiftCorrectedCRT(clean, frame[["age"]])
    with pytest.raises(DataError, match="'age' holds -999"):
        cp.ModelXCRT(clean, unlabeled=frame)
    with pytest.raises(DataError, match="'age' holds -999"):
        cp.SequentialTest("age", "y").update(clean).update({"age": -999, "y": 0.0})
    assert cp.SequentialTest("age", "y", types={"age": "continuous"}).update(frame).n == 330
    assert cp.ModelXCRT(clean, unlabeled=frame, types={"age": "continuous"})("age", "y") > 0


@pytest.mark.parametrize(
    ("draw", "fill", "centre"),
    [
        (lambda rng: rng.normal(50, 10, 800), np.nanmean, "mean"),
        (lambda rng: rng.normal(50, 10, 800), lambda x: np.nanmean(x[:700]), "mean"),
        (lambda rng: rng.normal(52, 10, 800).round(), lambda x: np.nanmean(x).round(), "(mean|median)"),
        (lambda rng: rng.lognormal(1, 1, 800).round(2), np.nanmedian, "median"),
        (lambda rng: rng.integers(1, 6, 800), lambda x: np.nanmean(x).round(2), "mean"),
        (lambda rng: rng.integers(2, size=800), np.nanmean, "mean"),
    ],
)
def test_filled_cells_are_refused_with_advice_that_works(draw, fill, centre, rng, load):
    gappy = pd.DataFrame({"m": np.where(rng.random(800) < 0.25, np.nan, draw(rng)), "y": rng.normal(size=800)})
    filled = gappy.fillna(value := float(fill(gappy.m.to_numpy())))
    filled.to_csv("t.csv", index=False)
    with pytest.raises(DataError, match=f"'m' holds .* the {centre} of .*--missing 'm={value!r}'"):
        load("t.csv")
    np.testing.assert_array_equal(load("t.csv", missing={"m": value}).m, gappy.m.mask(gappy.m == value))
    assert load("t.csv", types={"m": "continuous"}).m.notna().all()


def test_a_filled_mediator_gives_no_false_edge(rng):
    x = rng.normal(size=2000)
    frame = pd.DataFrame({"x": x, "m": (m := x + rng.normal(size=2000)), "y": m + rng.normal(size=2000)})
    frame.loc[:499, "m"] = frame.m[500:].mean()
    for table in (frame, (frame - frame.mean()) / frame.std(), frame.astype("float32")):
        with pytest.raises(DataError, match="'m' holds .* in 500 rows, the mean"):
            cp.discover(table)


def test_true_heaps_at_the_centre_pass(rng):
    for ordinary, value in (
        (rng.normal(40, 12, 600).round(), 40),  # hours in a week
        (rng.normal(12, 3, 600).round(), 12),  # years at school
        (rng.normal(0, 20, 600).round(2), 0),  # no change in a price
        (np.tile([1, 2], 20), 1.5),  # the centre points of a design
    ):
        assert cp.RegressionCI(table(ordinary, value, 400)).types["age"] == "continuous"


def test_a_value_of_the_largest_group_is_no_filling(rng):
    for _ in range(40):
        cp.RegressionCI(pd.DataFrame({"a": rng.normal(size=15).repeat([100, *[10] * 14]), "b": rng.normal(size=240)}))


def test_a_step_of_a_scale_may_be_its_mean(rng):
    sums = np.repeat([1, 3, 4, 5, 6, 7, 8, 9, 10], [1, 3, 7, 11, 14, 13, 8, 2, 1])
    assert sums.mean() == 6
    cp.RegressionCI(pd.DataFrame({"a": sums / 7, "b": rng.normal(size=len(sums))}))
