import pandas as pd
import pytest


@pytest.fixture
def frame(rng):
    a, b = rng.normal(size=800), rng.choice(["p", "q", "r"], 800)
    c = a + 1.5 * (b == "q") + rng.normal(size=800)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": c + rng.normal(size=800)})
