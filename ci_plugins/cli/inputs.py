"""Turn a command's words and files into the tables and keywords that the library takes."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ci_plugins.errors import DataError, OptionError, check_share, check_whole, listing
from ci_plugins.search.plan import KEYWORDS
from ci_plugins.table import Kind, Names, Table
from ci_plugins.table.diagnosis import respelt_levels
from ci_plugins.table.files import Dialect, Sheet, as_frames
from ci_plugins.table.kinds import parse_kind


def check_numbers(arguments: Namespace) -> None:
    """The library checks these too, but under its own names, and `fdr` only after the search."""
    given = {f"--{name.replace('_', '-')}": value for name, value in vars(arguments).items() if value is not None}
    for option in ("--alpha", "--fdr", "--level"):
        if option in given:
            check_share(option, given[option])
    for option in ("--max-depth", "--seed", "--skip"):
        if option in given:
            check_whole(option, given[option], 0)
    if given.get("--n-jobs") == 0:
        raise OptionError("--jobs must be a number of workers, or -1 for all cores, not 0.")


@dataclass(frozen=True)
class Inputs:
    """A command's table, as a frame and with its columns typed, and the target population's if there is one."""

    arguments: Namespace
    frame: pd.DataFrame
    table: Table
    types: dict[str, Kind]
    target: pd.DataFrame | None

    @classmethod
    def read(cls, arguments: Namespace, query: Sequence[str] = ()) -> Inputs:
        """With a `query` and no target, only its columns are read, so the others need not be usable."""
        dialect = _dialect(arguments)
        sheets = [Sheet.read(path, dialect) for path in (arguments.table, arguments.target) if path]
        columns = list(sheets[0].cells.columns)
        unused = set(_known_names(arguments.drop, columns))
        if query and not arguments.target:
            unused |= set(columns) - set(_known_names(query, columns))
        types = {name: kind for name, kind in _declared_types(arguments.types, columns).items() if name not in unused}
        frames = as_frames([sheet.without(unused) for sheet in sheets], types)
        table = Table.of(frames[0], types)
        _refuse_respelt_labels(table, declared=types)
        return cls(arguments, frames[0], table, types, target=frames[1] if arguments.target else None)

    def keywords(self) -> dict[str, Any]:
        """Those of the search and the test that were given. Each option is stored under its keyword's name."""
        given = {name: value for name, value in vars(self.arguments).items() if value not in (None, [])}
        keywords = {name: given[name] for name in (*KEYWORDS, "learner") if name in given}
        for name in keywords.keys() & {"tiers", "required", "forbidden"}:
            keywords[name] = [self.names([group]) for group in given[name]]
        if self.target is not None:
            keywords = {"test": "shift_crt", "target": self.target} | keywords
        return keywords | {"types": self.types, "progress": not given.get("quiet") and sys.stderr.isatty()}

    def names(self, words: Sequence[str]) -> list[str]:
        return _known_names(words, self.frame.columns)

    def level(self, name: str, text: str) -> Any:
        """The level of a column that the user means. Text that names none is left for the library to refuse."""
        levels = self.table[name].levels
        if text in levels:
            return text
        value = {"true": 1, "false": 0}.get(text.lower())
        if value is None:
            value = pd.to_numeric(text.replace(_dialect(self.arguments).notation.decimal, "."), errors="coerce")
        return next((level for level in levels if level == value or str(level) == text), text)


def _dialect(arguments: Namespace) -> Dialect:
    return Dialect(
        missing=arguments.missing,
        sep="\t" if arguments.sep == r"\t" else arguments.sep,
        decimal=arguments.decimal,
        thousands=arguments.thousands,
        encoding=arguments.encoding,
        skip=arguments.skip,
    )


def _known_names(words: Sequence[str], columns: Collection[str]) -> list[str]:
    """Names joined by commas. A name that itself holds a comma is kept whole, and an unknown one is refused."""
    names = []
    for word in words:
        names += [word] if word in columns else [part.strip() for part in word.split(",") if part.strip()]
    Names(columns).positions(names)
    return names


def _declared_types(words: Sequence[str], columns: Collection[str]) -> dict[str, Kind]:
    types, known = {}, Names(columns)
    for word in words:
        declarations = word.split(",") if word.count("=") > 1 else [word]
        for declaration in declarations:
            name, equals, kind = declaration.rpartition("=")
            if not equals:
                raise OptionError(f"--types takes NAME=TYPE, such as visits=count, not {declaration!r}.")
            known.position(name)  # refuses an unknown name
            types[name] = parse_kind(name, kind)
    return types


def _refuse_respelt_labels(table: Table, declared: Collection[str]) -> None:
    for column in table.columns:
        if column.name not in declared and (respelt := respelt_levels(column)):
            raise DataError(
                f"Column {column.name!r} has the labels {listing(respelt)}, which differ only in case or typing. "
                f"Spell them alike, or pass --types {column.name}=categorical if they do differ."
            )
