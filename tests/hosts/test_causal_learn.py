import copy

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.CDNOD import cdnod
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


@pytest.mark.parametrize("how", ["dict", "list", "text"])
def test_cdnod_with_twelve_domains(how, rng):
    """The domain is the appended last column. Its numbers are too many to be inferred as labels."""
    domain = rng.integers(12, size=(900, 1))
    data = np.tile([-1.0, 1.0], 6)[domain] + rng.normal(size=(900, 2))
    options = {"dict": {"types": {2: "categorical"}}, "list": {"types": [None, None, "categorical"]}, "text": {}}[how]
    if how == "text":
        domain = np.char.add("domain ", domain.astype(str)).astype(object)
    found = cdnod(data, domain, 0.01, "regression_ci", show_progress=False, **options)
    assert adjacent(found.G) == {(0, 2), (1, 2)}


def test_only_discover_limits_the_depth_of_every_stage_of_fci(rng, monkeypatch):
    """causal-learn's `depth` stops at the adjacency search, and its possible-d-separation stage has no limit."""
    data = rng.normal(size=(600, 6))
    for cause, effect in [(0, 1), (0, 2), (1, 3), (2, 3), (1, 4), (1, 5)]:  # the collider 3 puts 2 within reach of 1
        data[:, effect] += 0.7 * data[:, cause]
    sizes = []

    class Spy(cp.IndependenceTest):
        method = "spy"
        plain = cp.RegressionCI(data)

        def _answer(self, query):
            sizes.append(len(query.z))
            return self.plain.result(query.x, query.y, query.z)

    monkeypatch.setattr("causallearn.search.ConstraintBased.FCI.CIT", lambda table, method: Spy(table))
    fci(data, "spy", 0.01, depth=2, show_progress=False)
    assert max(sizes) > 2
    sizes.clear()
    cp.discover(data, algorithm="fci", test=Spy(data), max_depth=2, progress=False)
    assert max(sizes) == 2
