"""How often each edge comes up when the search is repeated on half of the rows."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from ci_plugins.errors import check_whole
from ci_plugins.graphs.export import listed_edges
from ci_plugins.graphs.marked import ARROW, MarkedGraph
from ci_plugins.independence.runner import Runner
from ci_plugins.search.plan import Plan
from ci_plugins.search.progress import progress_bar
from ci_plugins.search.run import Search
from ci_plugins.table import Sample


def stability(plan: Plan, graph: MarkedGraph, n_resamples: int, n_jobs: int | None, seed: int | None) -> pd.DataFrame:
    check_whole("n_resamples", n_resamples, 1)
    names, seeds = plan.table.names, np.random.SeedSequence(plan.seed_or(seed)).spawn(n_resamples)
    with (
        plan.workers(n_jobs) as workers,
        progress_bar(total=n_resamples, desc="Halves", disable=not plan.progress) as bar,
    ):
        halves = workers.each(partial(_search_half, plan.search), seeds, bar)
    edges = Counter(end for half in halves for end in half.ends())
    heads = Counter((a, b) for half in halves for a, b in half.ends() if half.marks[a][b] == ARROW)
    listed = listed_edges(names, graph)
    listed += [(a, b, "") for a, b in edges if b not in graph.marks[a] and (str(names[a]), a) < (str(names[b]), b)]
    listed.sort(key=lambda edge: (-edges[edge[:2]], str(names[edge[0]]), str(names[edge[1]])))
    rows = [
        (names[a], names[b], kind, *(count / n_resamples for count in (edges[a, b], heads[a, b], heads[b, a])))
        for a, b, kind in listed
    ]
    return pd.DataFrame(rows, columns=["source", "target", "kind", "share", "forward", "backward"])


def _search_half(search: Search, runner: Runner, seed: np.random.SeedSequence) -> MarkedGraph:
    rows = Sample(runner.table).half(np.random.default_rng(seed))
    half = runner.test.on_rows(rows)
    return search.graph(half.runner, half.table)
