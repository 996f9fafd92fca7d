"""One run of PC or FCI."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from ci_plugins.errors import check_choice, check_share, check_whole
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.graphs.meek import orient_pc
from ci_plugins.graphs.zhang import orient_fci
from ci_plugins.search.inquiry import Inquiry, SearchTest
from ci_plugins.search.possible_separators import possible_separators
from ci_plugins.search.skeleton import Skeleton
from ci_plugins.search.triples import Triples
from ci_plugins.table import Names, Table


@dataclass(frozen=True)
class Search:
    """The settings of a search, apart from its test and its table."""

    names: Names
    order: list[int]  # the table's content order
    knowledge: Knowledge
    algorithm: str = "pc"
    alpha: float = 0.01
    max_depth: int | None = None

    @classmethod
    def on(cls, table: Table, knowledge: Knowledge, algorithm: str, alpha: float, max_depth: int | None) -> "Search":
        return cls(Names(table.names), table.content_order, knowledge, algorithm, alpha, max_depth)

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ("pc", "fci"))
        check_share("alpha", self.alpha)
        if self.max_depth is not None:
            check_whole("max_depth", self.max_depth, 0)

    def run(self, test: SearchTest, progress: bool = False) -> tuple[MarkedGraph, Skeleton]:
        """The graph, by the table's positions, and the skeleton's record, in content order."""
        order = self.order
        inquiry = Inquiry(test, order, self.names.names, self.alpha, progress_bar(unit=" tests") if progress else None)
        skeleton = Skeleton(inquiry, self.knowledge.reordered(np.array(order)), self.max_depth)
        try:
            with one_blas_thread():
                skeleton.prune_by_neighbours()
                if self.algorithm == "pc":
                    graph = orient_pc(Triples(skeleton))
                else:
                    pools = possible_separators(skeleton)
                    skeleton.prune("Hidden causes", lambda: pools, 1)
                    graph = orient_fci(Triples(skeleton, trust_skeleton=True))
        finally:
            if inquiry.bar is not None:
                inquiry.bar.close()
                inquiry.bar = None
        return graph.renumbered(order), skeleton


def progress_bar(*arguments: Any, **options: Any) -> tqdm:
    return tqdm(*arguments, leave=False, unit_scale=True, **options)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """The matrices of a search are so small that BLAS threads only cost time."""
    return _thread_pools().limit(limits=1, user_api="blas")
