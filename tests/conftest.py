import gc
import os

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from benchmarks.designs import mixed_table

matplotlib.use("Agg")
threadpool_limits(1)
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for the workers, and libraries that load later
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


NEED_MANY_LOOPS = "test_recorded", "test_docs"
NEED_FEW_LOOPS = "test_oracle", "test_equal_variance", "test_architecture", "test_compiled", "tests/table/"


def pytest_collection_modifyitems(items):
    """Each of two workers starts on a half. The first compiles the loops, while the second has no need of them yet."""

    def rank(item):
        return next(
            (k for k, names in enumerate((NEED_MANY_LOOPS, NEED_FEW_LOOPS)) if any(n in item.nodeid for n in names)), 2
        )

    first, light, rest = ([item for item in items if rank(item) == k] for k in range(3))
    middle = max(len(items) // 2 - len(first), 0)
    items[:] = first + rest[:middle] + light + rest[middle:]
    gc.freeze()  # the collector need not go through all the imported libraries again and again


@pytest.fixture(autouse=True)
def no_figure_stays_open():
    yield
    plt.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def mixed():
    return mixed_table(8, 600, seed=0)[0]
