import copy

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT_Base

import ci_plugins as cp
from ci_plugins.independence.base import REGISTERED

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


@pytest.fixture
def chain(rng):
    a = rng.normal(size=800)
    b = np.where(1.5 * a + rng.logistic(size=800) > 0, "high", "low")
    return pd.DataFrame({"a": a, "b": b, "c": 1.5 * (b == "high") + rng.normal(size=800)})


def adjacent(graph):
    return {tuple(pair) for pair in np.argwhere(np.triu(graph.graph != 0)).tolist()}


@pytest.mark.parametrize("name", sorted(set(REGISTERED) - {"shift_crt"}))
def test_pc_and_fci_take_an_object_array(name, chain):
    assert adjacent(pc(chain.to_numpy(), 0.01, name, show_progress=False).G) == {(0, 1), (1, 2)}
    assert adjacent(fci(chain.to_numpy(), name, 0.01, show_progress=False)[0]) == {(0, 1), (1, 2)}


def test_a_constant_gets_no_edge_and_a_copy_erases_none(chain):
    data = chain.assign(flat=1, rescaled=1e9 * chain.a + 3, renamed=chain.b.str.upper()).to_numpy()
    edges = adjacent(pc(data, 0.01, "regression_ci", show_progress=False).G)
    assert {(0, 1), (1, 2)} <= edges
    assert not any(3 in edge for edge in edges)


def test_wrong_keywords(chain):
    with pytest.raises(TypeError, match="max_k in causal-learn's pc"):
        pc(chain.to_numpy(), 0.01, "regression_ci", depth=1)
    with pytest.raises(TypeError, match="Did you mean 'cache_path'"):
        pc(chain.to_numpy(), 0.01, "regression_ci", cache="x")


def test_the_host_s_calling_conventions(chain):
    test = cp.RegressionCI(chain)
    assert isinstance(test, CIT_Base)
    assert copy.deepcopy(test) is test
    assert test(np.int64(2), np.int64(0), {np.int64(1)}) == test(0, 2, (1,)) == test("a", "c", "b")
    assert test.cache_info() == (2, 1)
