"""The print-out of a check of the user's graph."""

from collections.abc import Hashable, Iterator, Sequence
from textwrap import fill

from ci_plugins.errors import listing
from ci_plugins.independence.result import format_log
from ci_plugins.search.check import Implication
from ci_plugins.table import Finding

_MOST_SHOWN = 10


def check_text(
    implications: Sequence[Implication],
    test_name: str,
    alpha: float,
    left_out: Sequence[Hashable],
    findings: Sequence[Finding],
) -> str:
    answered = [own for own in implications if own.status == "ok"]
    unanswered = [own for own in implications if own.status != "ok"]
    failed = [own for own in answered if own.adjusted <= alpha]
    lines = [*_verdict(answered, failed, test_name, alpha)] if answered else [_nothing_tested(bool(unanswered))]
    if unanswered:
        lines.append(f"{len(unanswered)} of {len(implications)} could not be tested, and do not count as passing:")
        lines += _listed(unanswered, "untested")
    notes = [f"latent or not in the graph, and so not checked: {listing(left_out, 12)}."] if left_out else []
    notes += [str(finding) for finding in findings[:_MOST_SHOWN]]
    return "\n".join([*lines, *(fill(f"Note: {note}", 100, subsequent_indent="  ") for note in notes)])


def _verdict(answered: list[Implication], failed: list[Implication], test_name: str, alpha: float) -> Iterator[str]:
    pvalue = "p < 1e-300" if answered[0].adjusted < 1e-300 else f"p = {answered[0].adjusted:.2g}"
    yield f"The data {'contradict' if failed else 'do not contradict'} the graph: {pvalue}."
    yield (
        f"Implied independences that fail: {len(failed)} of {len(answered)} tested, by {test_name} at "
        f"alpha = {alpha:g} after Holm's correction."
    )
    if failed:
        yield from _listed(failed, "violations")
        yield "The graph may lack an edge or a hidden cause near these pairs, or have an edge reversed."
    else:
        yield f"  Nearest to failing: {_described(answered[0])}"
        yield "That does not prove the graph: others imply the same, and a weak dependence can go unseen."


def _nothing_tested(implies_any: bool) -> str:
    why = "no query had an answer" if implies_any else "it implies no independence among the columns"
    return f"The graph was not tested: {why}."


def _listed(implications: list[Implication], member: str) -> Iterator[str]:
    yield from (f"  {_described(own)}" for own in implications[:_MOST_SHOWN])
    if len(implications) > _MOST_SHOWN:
        yield f"  and {len(implications) - _MOST_SHOWN} more, in .{member}"


def _described(own: Implication) -> str:
    outcome = f"p = {format_log(own.log_pvalue)}" if own.status == "ok" else own.status.replace("_", " ")
    given = ", ".join(map(str, own.given)) or "nothing"
    return f"{own.source} and {own.target}, given {given} ({outcome}, on {own.n_used:,} rows)"
