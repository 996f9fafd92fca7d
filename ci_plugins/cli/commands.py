"""The commands. Whatever can be refused is refused before the search, so that no work is lost."""

import sys
import warnings
from argparse import Namespace
from contextlib import nullcontext

import pandas as pd

import ci_plugins as cp
from ci_plugins.cli.inputs import Inputs, check_numbers
from ci_plugins.cli.outputs import check_outputs, save_edges
from ci_plugins.cli.words import graph_file, split_names
from ci_plugins.numerics.compiled import before_compiling
from ci_plugins.search.plan import plan_for
from ci_plugins.table.refusals import ColumnsError

_LEAST_SHOWN_SHARE = 0.2  # of the halves, for an edge that the whole table's graph lacks
_COMPILING = "compiling the loops that this table needs. Later runs reuse them."


def run(arguments: Namespace) -> int:
    """Run a command, and give the exit status."""
    command = {"discover": _discover, "test": _test, "effect": _effect, "check": _check}[arguments.command]
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
        try:
            check_numbers(arguments)
            check_outputs(arguments)
            with nullcontext() if vars(arguments).get("quiet") else before_compiling(lambda: _tell("note", _COMPILING)):
                command(arguments)
        except (cp.CIPluginsError, OSError) as error:
            for line in str(error).splitlines() if isinstance(error, ColumnsError) else [str(error)]:
                _tell("error", line)
            return 1
    return 0


def _discover(arguments: Namespace) -> None:
    inputs = Inputs.read(arguments)
    found = cp.discover(inputs.frame, **inputs.keywords())
    print(found)
    edges = found.edges
    if arguments.fdr is not None:
        standing = found.select(arguments.fdr)
        print(f"\nAt a false discovery rate of {arguments.fdr:g}:\n{_as_text(standing)}")
        selected = set(zip(standing.source, standing.target))
        edges["selected"] = [pair in selected for pair in zip(edges.source, edges.target)]
    shares = found.stability() if arguments.stability else None
    if shares is not None:
        shown = shares[(shares.kind != "") | (shares.share >= _LEAST_SHOWN_SHARE)]
        print(f"\nIn random halves of the rows:\n{_as_text(shown)}")
        edges = edges.merge(shares, how="left")
    if arguments.out:
        save_edges(found, edges, arguments.out)
    if arguments.plot:
        found.plot(arguments.plot)
    if arguments.report:
        found.report(arguments.report, stability=shares)


def _test(arguments: Namespace) -> None:
    inputs = Inputs.read(arguments, query=[arguments.x, arguments.y, *arguments.given])
    test = plan_for("ci-plugins test", (), inputs.frame, "pc", **inputs.keywords()).test  # which folds no columns
    given = inputs.names(arguments.given, besides=(arguments.x, arguments.y))
    result = test.result(arguments.x, arguments.y, given)
    print(f"{arguments.x} against {arguments.y}, given {', '.join(given) or 'nothing'}\n{result}")
    print("types: " + ", ".join(f"{name} is {test.types[name]}" for name in (arguments.x, arguments.y, *given)))


def _effect(arguments: Namespace) -> None:
    inputs = Inputs.read(arguments)
    options = inputs.keywords()
    if arguments.contrast is not None:
        options["contrast"] = tuple(inputs.level(arguments.cause, text) for text in arguments.contrast)
    if arguments.outcome_level is not None:
        options["outcome_level"] = inputs.level(arguments.effect, arguments.outcome_level)
    options |= {name: value for name in ("population", "scale") if (value := getattr(arguments, name))}
    if arguments.adjust is not None:
        options["adjust"] = inputs.names(arguments.adjust, besides=(arguments.cause, arguments.effect))
    if arguments.graph is not None:
        options["graph"] = graph_file(arguments.graph) or [
            split_names([edge], inputs.columns) for edge in arguments.graph
        ]
    effect = cp.effect_confidence_set(
        inputs.frame, arguments.cause, arguments.effect, arguments.method, arguments.level, **options
    )
    print(effect)
    if arguments.plot:
        effect.plot(arguments.plot)
    if arguments.sensitivity:
        print(effect.sensitivity())
    if arguments.balance:
        effect.plot_balance(arguments.balance)


def _check(arguments: Namespace) -> None:
    inputs = Inputs.read(arguments, is_typed=False)
    print(cp.check_graph(inputs.frame, arguments.graph_file, **inputs.keywords()))


def _as_text(edges: pd.DataFrame) -> str:
    return edges.to_string(index=False, float_format="{:.2g}".format) if len(edges) else "no edges"


def _tell(severity: str, message: object) -> None:
    one_line = " ".join(str(message).split())
    print(f"ci-plugins: {severity}: {one_line}", file=sys.stderr)
