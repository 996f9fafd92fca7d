"""What each plausible structure says of an effect: the user's own, those that tiers settle, or those of a search."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.resampled.graphs import PlausibleGraphs
from ci_plugins.errors import OptionError
from ci_plugins.graphs.adjustment import UNIDENTIFIED, UNTESTED, ZERO, Sets, Verdict, local_orientations, verdict
from ci_plugins.graphs.given import verdict_of
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.regression.features import standardised
from ci_plugins.table import Table

_MOST_TIER_MATES = 5
_ROWS_PER_FEATURE = 4


class Structures(NamedTuple):
    """`runs` holds each graph's verdicts, the best graph's first. `source` says where they come from."""

    runs: list[list[Verdict]]
    source: str
    is_searched: bool = False

    def shares(self) -> dict[frozenset[int] | str, float]:
        """For each adjustment set, and each other verdict, the share of the graphs that have it."""
        counts: Counter[frozenset[int] | str] = Counter()
        for run in self.runs:
            counts.update({part for own in run for part in (own[:2] if isinstance(own, Sets) else [own])})
        return {part: count / len(self.runs) if self.is_searched else np.nan for part, count in counts.items()}


def from_columns(estimand: Estimand, adjust: object) -> Structures:
    given = frozenset(estimand.table.positions(adjust))
    for j in given & {estimand.cause, estimand.effect}:
        raise OptionError(f"adjust holds {estimand.table.names[j]!r}, which is the cause or the effect. Leave it out.")
    for j in (j for j in given if not len(estimand.table.columns[j].present)):
        raise OptionError(f"adjust holds {estimand.table.names[j]!r}, which is empty, so nothing can adjust for it.")
    return Structures([[Sets(given, given)]], "your columns remove all confounding, and the cause affects none of them")


def from_graph(estimand: Estimand, dag: nx.DiGraph) -> Structures:
    for j in {estimand.cause, estimand.effect} - set(dag):
        raise OptionError(f"graph has no node {estimand.table.names[j]!r}. Add it, with its edges.")
    empty = {j: -len(dag) - 1 - j for j in dag if j >= 0 and not len(estimand.table.columns[j].present)}
    dag = nx.relabel_nodes(dag, {j: empty[j] for j in empty.keys() - {estimand.cause, estimand.effect}})  # as if latent
    return Structures([[verdict_of(dag, estimand.cause, estimand.effect)]], "your graph is right")


def from_tiers(estimand: Estimand, knowledge: Knowledge, allows_hidden_causes: bool) -> Structures | None:
    """With every column in a tier: all earlier tiers, plus each part of the cause's own that may precede it."""
    table, cause, effect = estimand.table, estimand.cause, estimand.effect
    if knowledge.never_causes[cause, effect]:
        stated = "tiers" if knowledge.later[cause, effect] else "roots and sinks"
        return Structures([[ZERO]], f"your {stated} are right")
    if allows_hidden_causes or np.isnan(knowledge.tier).any() or not knowledge.later[effect, cause]:
        return None
    varies = np.array([not column.is_constant for column in table.columns])
    in_tier = (knowledge.tier == knowledge.tier[cause]) & varies & ~knowledge.required[cause]
    earlier = np.flatnonzero((knowledge.later[cause] & varies) | knowledge.required[:, cause]).tolist()
    earlier += [j for j in sorted(knowledge.roots) if in_tier[j] and j != cause and j not in earlier]
    may_precede = in_tier & ~knowledge.never_causes[:, cause]
    mates = [j for j in np.flatnonzero(may_precede).tolist() if j != cause and j not in earlier]
    if len(mates) > _MOST_TIER_MATES or _width(table, earlier + mates) > _room(estimand):
        return None
    sets = [frozenset([*earlier, *some]) for size in range(len(mates) + 1) for some in combinations(mates, size)]
    source = "your tiers are right, and no cause of both is hidden. They settle the adjustment, so no search was needed"
    return Structures([[Sets(given, given) for given in sets]], source)


class Searched:
    def __init__(self, graphs: PlausibleGraphs) -> None:
        self.graphs, self.search = graphs, graphs.plan.search
        self._cause, self._oriented = -1, list[list[MarkedGraph]]()

    def structures(self, estimand: Estimand) -> Structures:
        """It stops at a graph that identifies nothing, since no other can then narrow the set."""
        if self._cause != estimand.cause:
            self._cause, self._oriented = estimand.cause, []
        runs: list[list[Verdict]] = []
        for k, graph in enumerate(self.graphs):
            if k == len(self._oriented):
                self._oriented.append(local_orientations(graph, self.search.knowledge, estimand.cause))
            firm = self.graphs.is_firm if k else None
            verdicts = (verdict(own, estimand.cause, estimand.effect, firm) for own in self._oriented[k])
            runs.append([self._usable(own, estimand) for own in verdicts])
            if not k and {UNIDENTIFIED, UNTESTED}.intersection(runs[-1]):
                break
        hidden = (
            "hidden causes are allowed" if self.search.allows_hidden_causes else "no cause of two columns is hidden"
        )
        source = f"{hidden}, there is no feedback, dependences do not cancel, and any knowledge you gave is right"
        return Structures(runs, source, is_searched=True)

    def _usable(self, found: Verdict, estimand: Estimand) -> Verdict:
        """Knowledge narrows the wide set, and adds what surely comes before the cause. So does a lack of rows."""
        if not isinstance(found, Sets) or self.search.allows_hidden_causes:
            return found
        table, later = estimand.table, self.search.knowledge.later
        earlier = frozenset(np.flatnonzero(later[estimand.cause]).tolist())
        wide = {j for j in found.wide | earlier if not later[j, estimand.cause] and not table.columns[j].is_constant}
        wide -= {j for j in wide - found.narrow if table.recodings[j, [estimand.cause, estimand.effect]].any()}
        narrow = found.narrow | (earlier & wide)
        if _width(table, wide) > (room := _room(estimand)):
            spare = sorted(wide - found.narrow, key=lambda j: _closeness(estimand, j))
            while spare and _width(table, wide) > room:
                wide.remove(spare.pop(0))
        return Sets(narrow & wide, frozenset(wide))


def _width(table: Table, given: set[int] | list[int]) -> int:
    return sum(max(len(table.columns[j].levels) - 1, 1) for j in given)


def _room(estimand: Estimand) -> float:
    x, y = (estimand.table.columns[j].values for j in (estimand.cause, estimand.effect))
    return np.sum(~np.isnan(x) & ~np.isnan(y)) / _ROWS_PER_FEATURE


def _closeness(estimand: Estimand, j: int) -> tuple[float, int]:
    """The sum of a column's squared correlations with the two ends."""
    columns = (estimand.table.columns[k] for k in (j, estimand.cause, estimand.effect))
    own, *ends = standardised(np.nan_to_num([column.encoded for column in columns]))
    return round(float(np.sum((ends @ own) ** 2)) / len(own), 6), estimand.table.columns[j].essence
