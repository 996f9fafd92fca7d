"""Replay the distinct queries of a PC run, through RegressionCI and through its peers."""

import warnings

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT
from tigramite.independence_tests.regressionCI import RegressionCI as TigramiteRegressionCI

import ci_plugins as cp
from benchmarks.designs import mixed_table
from benchmarks.timing import best_time, duration, header, row

PEER_SAMPLE = 400  # tigramite shares nothing between queries, so a random sample gives its mean


def pc_queries(data):
    return list(pc(data, 0.01, "regression_ci", show_progress=False).test.runner.cache.results)


def replay(make_test, queries):
    test = make_test()
    return [test(x, y, z) for x, y, *z in queries]


def tigramite_test(frame):
    data = frame.to_numpy(float)
    discrete = np.tile([dtype.kind == "i" for dtype in frame.dtypes], (len(frame), 1)).astype(int)
    peer = TigramiteRegressionCI()

    def test(x, y, z):
        types = {"x_type": discrete[:, [x]], "y_type": discrete[:, [y]], "z_type": discrete[:, z] if z else None}
        return peer.run_test_raw(data[:, [x]], data[:, [y]], data[:, z] if z else None, **types)[1]

    return test


def compare(n_columns, n_rows, label_share):
    frame, _ = mixed_table(n_columns, n_rows, seed=n_columns, label_share=label_share)
    data = frame.to_numpy(float)
    queries = sample = pc_queries(data)
    ours = best_time(lambda: replay(lambda: cp.RegressionCI(data), queries))[0] / len(queries)
    if label_share:
        sample = [queries[i] for i in np.random.default_rng(0).permutation(len(queries))[:PEER_SAMPLE]]
        peer, make_peer = "tigramite", lambda: tigramite_test(frame)
    else:
        peer, make_peer = "Fisher z", lambda: CIT(data, "fisherz")
    theirs = best_time(lambda: replay(make_peer, sample))[0] / len(sample)
    table = f"{'mixed' if label_share else 'continuous'}, {n_columns} × {n_rows:,}"
    row(table, f"{len(queries):,}", duration(ours), f"{peer}, {duration(theirs)}", f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Table", "Queries", "RegressionCI, per query", "Peer, per query", "Ratio")
    for share in (0.5, 0.0):
        compare(20, 2000, share)
        compare(50, 5000, share)
