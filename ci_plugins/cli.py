"""What the command line does. Its arguments are in `ci_plugins_command`."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import ci_plugins as cp
from ci_plugins.errors import DataError, OptionError, listing
from ci_plugins.search.plan import Plan
from ci_plugins.table import Names, Table
from ci_plugins.table.diagnosis import respelt_levels
from ci_plugins.table.files import Dialect, read_table

_ENDINGS = {"out": (".csv", ".tsv", ".dot", ".graphml"), "plot": (".png", ".pdf", ".svg")}


def run(arguments: Namespace) -> int:
    def tell(level: str, message: object) -> None:
        print(f"ci-plugins: {level}: {' '.join(str(message).split())}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell("warning", message)
        try:
            _check_outputs(arguments)
            {"discover": _discover, "test": _test, "effect": _effect}[arguments.command](arguments)
        except (cp.CIPluginsError, OSError) as error:
            tell("error", error)
            return 1
    return 0


def _discover(arguments: Namespace) -> None:
    frame, options = _load(arguments)
    found = cp.discover(frame, **options, **_search_options(arguments, frame))
    print(found)
    edges = found.edges
    if arguments.fdr is not None:
        standing = found.select(arguments.fdr)
        print(f"\nAt a false discovery rate of {arguments.fdr:g}:\n{_text(standing)}")
        edges["selected"] = edges.merge(standing, how="left", indicator=True)["_merge"].eq("both")
    if arguments.stability:
        shares = found.stability()
        print(f"\nIn random halves of the rows:\n{_text(shares[(shares.kind != '') | (shares.share >= 0.2)])}")
        edges = edges.merge(shares, how="left")
    if arguments.out:
        _save(found, edges, arguments.out)
    if arguments.plot:
        found.plot(arguments.plot)


def _test(arguments: Namespace) -> None:
    frame, options = _load(arguments, only=[arguments.x, arguments.y, *arguments.given])
    plan = Plan(frame, **options)
    table, test = plan.table, plan.test
    given = _split(arguments.given, frame.columns)
    x, y, *z = table.positions([arguments.x, arguments.y, *given])
    result = test.runner.result([x, y, *z])
    print(f"{arguments.x} against {arguments.y}, given {', '.join(given) or 'nothing'}\n{result}")
    print("types: " + ", ".join(f"{table.names[j]} is {table.columns[j].kind}" for j in (x, y, *z)))


def _effect(arguments: Namespace) -> None:
    frame, options = _load(arguments)

    def level(name: str, text: str) -> Any:
        is_number = name in frame and frame[name].dtype.kind == "f"
        return pd.to_numeric(text, errors="coerce") if is_number else text

    if arguments.contrast:
        options["contrast"] = tuple(level(arguments.cause, text) for text in arguments.contrast)
    if arguments.outcome_level:
        options["outcome_level"] = level(arguments.effect, arguments.outcome_level)
    options |= _search_options(arguments, frame)
    effect = cp.effect_confidence_set(
        frame, arguments.cause, arguments.effect, arguments.method, arguments.level, **options
    )
    print(effect)
    if arguments.plot:
        effect.plot(arguments.plot)


def _load(arguments: Namespace, only: Sequence[str] = ()) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table, and the keywords that build the test on it."""
    arguments.sep = arguments.sep and arguments.sep.replace(r"\t", "\t")
    dialect = Dialect(*(getattr(arguments, field) for field in Dialect.__dataclass_fields__))
    frame = read_table(arguments.table, dialect)
    names = Names(frame.columns)
    dropped = [names.names[j] for j in names.positions(_split(arguments.drop, frame.columns))]
    types = {}
    for word in arguments.types:
        for declaration in word.split(",") if word.count("=") > 1 else [word]:
            name, equals, kind = declaration.rpartition("=")
            if not equals:
                raise OptionError(f"--types takes NAME=TYPE, such as visits=count, not {declaration!r}.")
            types[names.names[names.position(name)]] = kind
    options = {"test": arguments.test or "regression_ci", "cache_path": arguments.cache, "seed": arguments.seed}
    if arguments.learner:
        options["learner"] = arguments.learner
    if arguments.target:
        target = read_table(arguments.target, dialect).drop(columns=dropped, errors="ignore")
        options |= {"test": arguments.test or "shift_crt", "target": target}
    elif only:  # a column outside the query need not be usable
        frame = frame.iloc[:, sorted(set(names.positions(_split(only, frame.columns))))]
    frame = frame.drop(columns=dropped, errors="ignore")
    types = {name: kind for name, kind in types.items() if name in frame}
    for column in Table.of(frame, types).columns:
        if column.name not in types and (respelt := respelt_levels(column)):
            raise DataError(
                f"Column {column.name!r} has the labels {listing(respelt)}, which differ only in case or typing. "
                f"Spell them alike, or pass --types {column.name}=categorical if they do differ."
            )
    return frame, options | {"types": types}


def _search_options(arguments: Namespace, frame: pd.DataFrame) -> dict[str, Any]:
    groups = {
        option: [_split([word], frame.columns) for word in getattr(arguments, option)]
        for option in ("tiers", "required", "forbidden")
    }
    plain = {option: getattr(arguments, option) for option in ("algorithm", "alpha", "max_depth")}
    return groups | plain | {"n_jobs": arguments.jobs, "progress": not arguments.quiet and sys.stderr.isatty()}


def _split(words: Sequence[str], names: Collection[str]) -> list[str]:
    """Names joined by commas. A name that itself holds a comma is kept whole."""
    return [part.strip() for word in words for part in ([word] if word in names else word.split(",")) if part.strip()]


def _check_outputs(arguments: Namespace) -> None:
    """Before the work, so that none is lost."""
    inputs = [path.resolve() for path in (arguments.table, arguments.target, arguments.cache) if path]
    for option, endings in _ENDINGS.items():
        if (path := getattr(arguments, option, None)) is None:
            continue
        if path.suffix.lower() not in endings:
            raise OptionError(f"--{option} {path} must end in one of {', '.join(endings)}.")
        if not path.absolute().parent.is_dir():
            raise OptionError(f"--{option} {path} is in a folder that does not exist.")
        if path.resolve() in inputs:
            raise OptionError(f"--{option} {path} would overwrite an input. Choose another name.")


def _save(found: cp.Discovery, edges: pd.DataFrame, path: Path) -> None:
    ending = path.suffix.lower()
    if ending in (".dot", ".graphml"):
        (found.to_dot if ending == ".dot" else found.to_graphml)(path)
        return
    for end in ("source", "target"):  # a spreadsheet would run such a name as a formula
        edges[end] = edges[end].astype(str).str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    edges.to_csv(path, sep="\t" if ending == ".tsv" else ",", index=False)


def _text(frame: pd.DataFrame) -> str:
    return frame.to_string(index=False, float_format="{:.2g}".format) if len(frame) else "no edges"
