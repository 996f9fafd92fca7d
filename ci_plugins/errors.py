"""The errors and the warning that the package raises."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import wraps
from numbers import Integral, Real
from typing import Any


class CIPluginsError(ValueError):
    """The base of every error that the package raises on purpose."""


class DataError(CIPluginsError):
    """The table cannot be used as it is."""


class OptionError(CIPluginsError):
    """An argument is unknown, out of range or contradictory."""


class KeywordError(OptionError, TypeError):
    """A keyword that the function does not take."""


class LawError(CIPluginsError):
    """A known law is malformed, or contradicts the table."""


class StorageError(CIPluginsError):
    """A cache or a saved monitor cannot be opened or written."""


class SearchTooLongError(CIPluginsError):
    """The search would not finish in any useful time."""


class CIPluginsWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""


def suggestion(word: object, known: Iterable[object]) -> str:
    """Name the nearest known word, or list the first few."""
    by_spelling = {str(option).casefold(): option for option in known}
    nearest = get_close_matches(str(word).casefold(), by_spelling, n=1)
    if nearest:
        return f"Did you mean {by_spelling[nearest[0]]!r}?"
    return f"Choose from {listing(by_spelling.values(), 12)}."


def listing(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def refuse_keywords(owner: str, unknown: Iterable[str], known: Iterable[str]) -> None:
    for keyword in unknown:
        raise KeywordError(f"{owner} has no keyword {keyword!r}. {suggestion(keyword, known)}")


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations may name a class that is still being defined, or that only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def checks_keywords[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Make an unknown keyword an error that suggests the nearest name."""
    known = [name for name in parameters_of(function) if name not in ("self", "cls")]

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> Result:
        refuse_keywords(function.__qualname__.removesuffix(".__init__"), sorted(keywords.keys() - set(known)), known)
        return function(*arguments, **keywords)

    return checked


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{option}={value!r} is unknown. {suggestion(value, choices)}")


def check_share(option: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise OptionError(f"{option} must be a number strictly between 0 and 1, not {value!r}.")


def check_whole(option: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{option} must be a whole number of at least {least}, not {value!r}.")
