"""The small grammars of the options: lists of names, NAME=VALUE, tiers and graphs."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from ci_plugins.errors import OptionError


def split_names(words: Sequence[str], columns: Collection[str]) -> list[str]:
    """Names or patterns joined by commas. A column's name that itself holds a comma is kept whole."""
    names = []
    for word in words:
        names += [word] if word in columns else [part.strip() for part in word.split(",") if part.strip()]
    return names


def parse_types(words: Sequence[str]) -> dict[str, str]:
    types = {}
    for word in words:
        for declaration in word.split(",") if word.count("=") > 1 else [word]:
            name, equals, kind = declaration.rpartition("=")
            if not equals:
                raise OptionError(f"--types takes NAME=TYPE, such as visits=count, not {declaration!r}.")
            types[name] = kind
    return types


def parse_levels(words: Sequence[str], columns: Collection[str]) -> dict[str, list[str]]:
    """A level that holds a comma stands in double quotes. Both a name and a level, such as <=5, may hold a '='."""
    levels = {}
    for word in words:
        name = max((name for name in columns if word.startswith(f"{name}=")), key=len, default=word.partition("=")[0])
        if name == word:
            raise OptionError(f"--levels takes NAME=LOWEST,...,HIGHEST, such as pain=none,mild,severe, not {word!r}.")
        listed = next(csv.reader([word[len(name) + 1 :]], skipinitialspace=True))
        levels[name] = [level.strip() for level in listed]
    return levels


def parse_missing(words: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The marks for all columns, and those given as NAME=MARK,MARK. Signs such as <= name no column."""
    everywhere = []
    by_column: dict[str, list[str]] = defaultdict(list)
    for word in words:
        if re.match(r"[^=]*[\w*?][^=]*=", word):
            [(name, marks)] = parse_levels([word], ()).items()
            by_column[name] += marks
        else:
            everywhere.append(word)
    return everywhere, dict(by_column)


def parse_tiers(words: Sequence[str], columns: Collection[str]) -> list[list[str]] | dict[str, list[str]]:
    named = {}
    for word in words:
        name, equals, members = word.partition("=")
        if name and equals and "," not in name and not any(column.startswith(f"{name}=") for column in columns):
            named[name] = split_names([members], columns)
    if named and len(named) < len(words):
        raise OptionError("--tiers must give each tier a name of its own, as in before=age,sex after=death, or none.")
    return named or [split_names([word], columns) for word in words]


def graph_file(words: Sequence[str]) -> Path | None:
    """The file that --graph names, if it does not list pairs."""
    if len(words) == 1 and ("," not in words[0] or Path(words[0]).is_file()):
        return Path(words[0])
    return None
