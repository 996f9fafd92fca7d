"""Text that fixes what a test's code and options do, for the cache's keys. None means that nothing can."""

import inspect
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator


def describe(value: Any) -> str | None:
    """Plain values, arrays and scikit-learn's own objects have a description. The user's code has none."""
    if value is None or isinstance(value, str | int | float | np.number | np.bool_):
        return repr(value)
    if isinstance(value, list | tuple):
        return _joined(map(describe, value))
    if isinstance(value, Mapping):
        return describe(sorted(value.items(), key=lambda item: repr(item[0])))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype} {value.shape} {sha256(value.tobytes()).hexdigest()}"
    if type(value).__module__.startswith("sklearn.") and hasattr(value, "__dict__"):
        parameters = value.get_params(deep=False) if isinstance(value, BaseEstimator) else vars(value)
        return describe([sklearn.__version__, type(value).__module__, type(value).__name__, parameters])
    return None


def describe_class(test_class: type) -> str | None:
    """Our classes go by `method` and `arithmetic_version`. What a subclass adds goes by its source."""
    added = [own for own in test_class.__mro__ if own.__module__.partition(".")[0] not in _KNOWN_PACKAGES]
    members = [(name, member) for own in added for name, member in vars(own).items() if name not in _BOOKKEEPING]
    return _joined(_joined([name, _describe_member(member)]) for name, member in members)


_KNOWN_PACKAGES = ("ci_plugins", "causallearn", "builtins", "abc", "typing")
_BOOKKEEPING = {  # what Python itself writes into a class, which changes no answer
    *("__module__", "__doc__", "__dict__", "__weakref__"),
    *("__firstlineno__", "__slotnames__", "__static_attributes__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__"),
    *("__orig_bases__", "__parameters__", "__type_params__"),
    *("__abstractmethods__", "_abc_impl"),
}


def _describe_member(member: Any) -> str | None:
    function = inspect.unwrap(getattr(member, "fget", None) or getattr(member, "func", member))
    if not inspect.isfunction(function):
        return describe(member)
    try:
        source, reached = inspect.getsource(function), inspect.getclosurevars(function)
    except OSError, ValueError:  # typed at a prompt
        return None
    closure = {name: value for name, value in reached.nonlocals.items() if name != "__class__"}
    constants = {name: value for name, value in reached.globals.items() if describe(value) is not None}
    return describe([source, closure, constants, function.__defaults__, function.__kwdefaults__])


def _joined(parts: Iterable[str | None]) -> str | None:
    listed = list(parts)
    return None if None in listed else repr(listed)
