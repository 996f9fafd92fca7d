"""Say in words why an edge is absent, or there and so marked."""

from collections.abc import Callable, Sequence

from ci_plugins.graphs.export import edge_kind
from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL
from ci_plugins.independence.missing import WEIGHTED
from ci_plugins.independence.result import CIResult, format_log
from ci_plugins.search.record import SearchRecord, ordered
from ci_plugins.search.run import Search

_MARKS = {ARROW: "arrowhead", TAIL: "tail", CIRCLE: "circle"}


def explain(search: Search, record: SearchRecord, result_of: Callable[[list[int]], CIResult], a: int, b: int) -> str:
    """`result_of` gives the result of a query (x, y, *z)."""
    names, graph, knowledge, pair = search.names, record.graph, search.knowledge, ordered(a, b)

    def outcome(query: Sequence[int]) -> str:
        listed = ", ".join(sorted(str(names[j]) for j in query[2:])) or "nothing"
        result = result_of(list(query))
        if result.status != "ok":
            return f"given {listed}, where it has {result.calibration}"
        weighted = f", {WEIGHTED}" if result.calibration == WEIGHTED else ""
        return f"given {listed} (p = {format_log(result.log_pvalue)}, on {result.n_used:,} rows{weighted})"

    if b not in graph.marks[a]:
        opening, query = f"No edge between {names[a]} and {names[b]}:", [a, b, *record.separator(a, b)]
        if knowledge.barred[a, b] and knowledge.barred[b, a] and not graph.is_pag:
            return f"{opening} your knowledge makes both directions forbidden."
        result = result_of(query)
        if pair in record.untested:
            return f"{opening} they could not be tested, on {result.n_used:,} rows ({result.calibration})."
        if result.status == "constant":
            return f"{opening} one of them is constant."
        if not result.pvalue > search.alpha:
            return (
                f"{opening} the score did not propose one, {outcome(query)}. Among so many pairs, the test alone "
                "adds an edge only at alpha over their number."
                if result.status == "ok"
                else f"{opening} the score did not propose one, and the test has {result.calibration}."
            )
        removed = " Without that correction they look dependent." if result.calibration == WEIGHTED else ""
        return f"{opening} they are separated {outcome(query)}, at alpha = {search.alpha:g}.{removed}"

    why = "the edge is required" if knowledge.required[a, b] or knowledge.required[b, a] else "no set separated them"
    nearest = outcome([a, b, *record.nearest[pair].given])
    lines = [f"{names[a]} {edge_kind(graph, a, b)} {names[b]}: {why}. The test came nearest {nearest}."]
    if pair in record.overruled:
        lines[0] = lines[0].replace("no set separated them", "their other parents do not separate them")
        lines.append(
            f"They seem independent {outcome([a, b, *record.overruled[pair].given])}, but no sparser graph fits."
        )
    n_opening = len(lines)
    for start, end in ((a, b), (b, a)):
        if reason := graph.reasons.get((start, end)):
            sentence = reason.sentence.format(*(names[j] for j in reason.nodes))
            tested = f", tested {outcome(reason.query)}" if reason.query else ""
            lines.append(f"The {_MARKS[graph.marks[start][end]]} at {names[end]}: {sentence}{tested}.")
        elif graph.marks[start][end] == CIRCLE:
            lines.append(f"The circle at {names[end]}: nothing settles whether it causes {names[start]}.")
    if len(lines) == n_opening:
        lines.append("It is undirected: no collider, rule or knowledge settles its direction.")
    return "\n".join(lines)
