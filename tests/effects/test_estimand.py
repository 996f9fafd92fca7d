"""Which effect is meant."""

import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.errors import OptionError


@pytest.fixture
def coded(rng):
    drug = rng.integers(1, 13, 1200)
    return pd.DataFrame({"drug": drug, "y": 2.0 * (drug == 2) + rng.normal(size=1200), "w": rng.normal(size=1200)})


@pytest.mark.parametrize(
    ("cause", "effect", "options"),
    [
        ("drug", "y", {"contrast": (1, 2)}),
        ("drug", "y", {"population": "treated"}),
        ("w", "drug", {"outcome_level": 2}),
    ],
)
def test_levels_of_a_number_get_the_advice_to_declare_it(cause, effect, options, coded):
    with pytest.raises(OptionError, match=r"codes, declare types=\{'drug': 'categorical'\} .*--types drug=categorical"):
        cp.effect_confidence_set(coded, cause, effect, adjust=[], **options)


def test_that_advice_gives_the_contrast(coded):
    found = cp.effect_confidence_set(coded, "drug", "y", adjust=[], contrast=(1, 2), types={"drug": "categorical"})
    means = coded.groupby("drug").y.mean()
    assert found.estimate == pytest.approx(means[2] - means[1])
