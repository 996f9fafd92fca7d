"""Turn a command's words and files into the tables and keywords that the library takes."""

import re
from argparse import Namespace
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from ci_plugins.cli.words import parse_levels, parse_missing, parse_tiers, parse_types, split_names
from ci_plugins.errors import DataError, OptionError, check_share, check_whole
from ci_plugins.search.plan import KEYWORDS
from ci_plugins.table import Column, Kind, Names
from ci_plugins.table.files import as_frames, by_column, declared_types, matching, read_sheet
from ci_plugins.table.formats.dialect import Dialect
from ci_plugins.table.formats.sheet import Sheet
from ci_plugins.table.kinds import typed_column
from ci_plugins.table.refusals import Refusals


def check_numbers(arguments: Namespace) -> None:
    """The library checks these too, but under its own names, and `fdr` only after the search."""
    given = {f"--{name.replace('_', '-')}": value for name, value in vars(arguments).items() if value is not None}
    for option in ("--alpha", "--fdr", "--level"):
        if option in given:
            check_share(option, given[option])
    for option in ("--max-depth", "--seed"):
        if option in given:
            check_whole(option, given[option], 0)
    if given.get("--n-jobs") == 0:
        raise OptionError("--jobs must be a number of workers, or -1 for all cores, not 0.")


@dataclass(frozen=True)
class Inputs:
    """A command's table, and the target population's if there is one.

    `columns` holds the typed columns: all of the frame's, except those that give the rows' clusters and weights.
    """

    arguments: Namespace
    frame: pd.DataFrame
    columns: dict[str, Column]
    types: dict[str, Kind]
    target: pd.DataFrame | None

    @classmethod
    def read(cls, arguments: Namespace, query: Sequence[str] = (), is_typed: bool = True) -> Inputs:
        """With a `query` and no target, only its columns are read, so the others need not be usable.

        Unless it `is_typed`, the library judges the columns, since only it knows which of them count.
        """
        sheets = _sheets(arguments)
        names = list(sheets[0].cells.columns)
        roles = ((arguments.cluster, Kind.CATEGORICAL), (arguments.sample_weight, Kind.CONTINUOUS))
        of_rows = {names[Names(names).position(key)]: kind for key, kind in roles if key}  # 01 and 1 are two clusters
        unused = set(matching(split_names(arguments.drop, names), names))
        if query and not arguments.target:
            unused |= set(names) - set(matching(split_names(query, names), names))
        untyped = unused.union(of_rows)
        declared = declared_types(parse_types(arguments.types), names)
        types = {name: kind for name, kind in declared.items() if name not in untyped}
        levels = by_column("--levels", parse_levels(arguments.levels, names), names)

        columns, refusals = {}, Refusals()
        used = [sheet.without(unused.difference(of_rows)) for sheet in sheets]
        frames = as_frames(used, types | of_rows, levels, refusals)
        for name, cells in frames[0].items():
            if name not in untyped:
                with refusals.noted(), nullcontext() if is_typed else suppress(DataError):
                    columns[name] = typed_column(name, cells, types.get(name))
        refusals.raise_any()
        return cls(arguments, frames[0], columns, types, target=frames[1] if arguments.target else None)

    def keywords(self) -> dict[str, Any]:
        """Those of the search and the test that were given. Each option is stored under its keyword's name.

        The library checks the names in the knowledge, and expands its patterns.
        """
        given = {name: value for name, value in vars(self.arguments).items() if value not in (None, [])}
        keywords = {name: given[name] for name in (*KEYWORDS, "learner") if name in given}
        for name in keywords.keys() & {"required", "forbidden"}:
            keywords[name] = [split_names([pair], self.columns) for pair in given[name]]
        for name in keywords.keys() & {"roots", "sinks"}:
            keywords[name] = split_names(given[name], self.columns)
        if "tiers" in keywords:
            keywords["tiers"] = parse_tiers(given["tiers"], self.columns)
        if self.target is not None:
            keywords = {"test": "shift_crt", "target": self.target} | keywords
        if "quiet" in self.arguments:
            keywords["progress"] = not self.arguments.quiet
        return keywords | {"types": self.types}

    def names(self, words: Sequence[str], besides: Collection[str] = ()) -> list[str]:
        """The columns that the words stand for. A pattern passes over those in `besides`."""
        keys = split_names(words, self.columns)
        return [name for name in matching(keys, list(self.columns)) if name in keys or name not in besides]

    def level(self, name: str, text: str) -> Any:
        """The level of a column that the user means. Text that names none is left for the library to refuse."""
        Names(self.columns).position(name)  # refuses an unknown name
        levels = self.columns[name].levels
        if text in levels:
            return text
        value = {"true": 1, "false": 0}.get(text.lower())
        if value is None:
            value = pd.to_numeric(text.replace(self.arguments.decimal or ",", "."), errors="coerce")
        return next((level for level in levels if level == value or str(level) == text), text)


def _sheets(arguments: Namespace) -> list[Sheet]:
    given: dict[str, Any] = {option.name: getattr(arguments, option.name, None) for option in fields(Dialect)}
    given["missing"], given["missing_in"] = parse_missing(arguments.missing)
    given["levels"] = parse_levels([word for word in arguments.levels if "=" in word], ())
    dialect = Dialect(**given)
    sheets = [read_sheet(arguments.table, dialect)]
    matching(list(dialect.missing_in), list(sheets[0].cells.columns))  # refuses an unknown name
    if arguments.target:
        own = {"sheet": arguments.target_sheet, "skip_footer": arguments.target_skip_footer, "format": None}
        try:
            sheets.append(read_sheet(arguments.target, replace(dialect, **own)))
        except DataError as error:  # its advice must name the target's options
            raise DataError(re.sub("--(?=sheet|skip-footer)", "--target-", str(error))) from None
    elif arguments.target_sheet or arguments.target_skip_footer is not None:
        raise OptionError("--target-sheet and --target-skip-footer need --target, with the file that they are about.")
    return sheets
