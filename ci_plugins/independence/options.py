"""A test's options are the arguments that built it. Its cache keys and its copies derive from them."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from ci_plugins.errors import parameters_of
from ci_plugins.independence.identity import describe

_COMMON = ("types", "cache_path", "seed", "cluster", "sample_weight")  # the base class's own


class Options(NamedTuple):
    given: dict[str, Any]  # to the outermost constructor, apart from the table and the common ones
    described: tuple[tuple[str, str | None], ...]  # what each constructor on the way saw, its defaults included
    is_frozen: bool  # the outermost constructor has returned


def recording_options(constructor: Callable[..., None]) -> Callable[..., None]:
    """Make a constructor leave its arguments in `_built_with`."""
    signature = inspect.Signature(list(parameters_of(constructor).values()))
    named = list(signature.parameters.values())[2:]  # after self and the table

    def flat(arguments: dict[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for parameter in named:
            if parameter.name in arguments:
                value = arguments[parameter.name]
                is_rest = parameter.kind is parameter.VAR_KEYWORD
                found |= value if is_rest else {parameter.name: value}
        return {name: value for name, value in found.items() if name not in _COMMON}

    @wraps(constructor)
    def recorded(test: Any, /, *arguments: Any, **keywords: Any) -> None:
        is_outermost = "_built_with" not in vars(test)
        test._built_with = Options({}, (), is_frozen=False)
        constructor(test, *arguments, **keywords)
        bound = signature.bind(test, *arguments, **keywords)
        given = flat(bound.arguments)
        bound.apply_defaults()
        described = tuple((name, describe(value)) for name, value in sorted(flat(bound.arguments).items()))
        test._built_with = Options(given, test._built_with.described + described, is_outermost)

    recorded.records_options = True  # type: ignore[attr-defined]
    return recorded
