"""Compile a loop with numba when it is first called, so that importing the package stays cheap."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import update_wrapper
from typing import Any, Self

lazy import numba
lazy from numba.core import event


class Kernel:
    """A numeric loop, compiled on first use and kept in numba's cache on disk where that can be written."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        update_wrapper(self, function)
        self.function, self.options = function, options
        self.compiled: Any = None

    @classmethod
    def inner(cls, function: Callable[..., Any]) -> Self:
        """One that only other kernels call. It gets no way in from Python, which would take long to compile."""
        return cls(function, no_cpython_wrapper=True)

    def compile(self) -> Any:
        if self.compiled is None:
            # numba resolves a call to another kernel through the module's globals.
            scope = self.function.__globals__
            for name in self.function.__code__.co_names:
                if isinstance(scope.get(name), Kernel):
                    scope[name] = scope[name].compile()
            # Reordering sums lets them use vector instructions. NaN and infinity keep their meaning.
            options: Any = {"fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True, **self.options}
            compiled = numba.njit(self.function, nogil=True, error_model="numpy", **options)
            if compiled is not self.function:  # as it is under NUMBA_DISABLE_JIT
                _cache_if_possible(compiled)
            self.compiled = compiled
        return self.compiled

    def __call__(self, *arguments: Any) -> Any:
        return (self.compiled or self.compile())(*arguments)


@contextmanager
def before_compiling(action: Callable[[], None]) -> Iterator[None]:
    """Act once, if some loop is not in numba's cache."""

    class Listener(event.Listener):
        has_acted = False

        def on_start(self, _: Any) -> None:
            if not self.has_acted:
                self.has_acted = True
                action()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def _cache_if_possible(dispatcher: Any) -> None:
    """The cache only saves time, yet numba raises if it has no writable folder, or if the disk is full."""
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    save = dispatcher._cache.save_overload  # numba has no public way to make a failed save harmless

    def save_if_possible(signature: Any, code: Any) -> None:
        with suppress(OSError):
            save(signature, code)

    dispatcher._cache.save_overload = save_if_possible
