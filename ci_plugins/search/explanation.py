"""Say in words why an edge is absent, or there and so marked."""

from collections.abc import Sequence

from ci_plugins.errors import OptionError
from ci_plugins.graphs.export import edge_kind
from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph
from ci_plugins.independence.result import format_log
from ci_plugins.search.evidence import EdgeEvidence
from ci_plugins.search.run import Search
from ci_plugins.table import Key

_MARKS = {ARROW: "arrowhead", TAIL: "tail", CIRCLE: "circle"}


def explain(search: Search, graph: MarkedGraph, evidence: EdgeEvidence, first: Key, second: Key) -> str:
    names, (a, b) = search.names.names, search.names.positions([first, second])
    if a == b:
        raise OptionError(f"Name two different columns, not {names[a]!r} twice.")

    def outcome(x: int, y: int, given: Sequence[int]) -> str:
        listed = ", ".join(sorted(str(names[j]) for j in given)) or "nothing"
        return f"given {listed} (p = {format_log(evidence.test.result(x, y, given).log_pvalue)})"

    if b not in graph.marks[a]:
        opening = f"No edge between {names[a]} and {names[b]}:"
        if (given := evidence.separator(a, b)) is None:
            return f"{opening} your knowledge makes both directions forbidden."
        if evidence.test.result(a, b, given).status == "constant":
            return f"{opening} one of them is constant."
        return f"{opening} they are separated {outcome(a, b, given)}, at alpha = {search.alpha:g}."

    required = search.knowledge.required[a, b] or search.knowledge.required[b, a]
    why = "the edge is required" if required else "no set separated them"
    nearest = outcome(a, b, evidence.nearest([(a, b)])[0].given)
    lines = [f"{names[a]} {edge_kind(graph, a, b)} {names[b]}: {why}. The test came nearest {nearest}."]
    for start, end in ((a, b), (b, a)):
        if reason := graph.reasons.get((start, end)):
            sentence = reason.sentence.format(*(names[j] for j in reason.nodes))
            tested = f", tested {outcome(reason.query[0], reason.query[1], reason.query[2:])}" if reason.query else ""
            lines.append(f"The {_MARKS[graph.marks[start][end]]} at {names[end]}: {sentence}{tested}.")
        elif graph.marks[start][end] == CIRCLE:
            lines.append(f"The circle at {names[end]}: nothing settles whether it causes {names[start]}.")
    if len(lines) == 1:
        lines.append("It is undirected: no collider, rule or knowledge settles its direction.")
    return "\n".join(lines)
