"""Compile a loop with numba when it is first called, so that importing the package stays cheap."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any


class Kernel:
    """A numeric loop, compiled on first use and kept in numba's cache on disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function
        self.compiled: Any = None

    def compile(self) -> Any:
        import numba

        if self.compiled is None:
            # numba resolves a call to another kernel through the module's globals.
            scope = self.function.__globals__
            for name in self.function.__code__.co_names:
                if isinstance(scope.get(name), Kernel):
                    scope[name] = scope[name].compile()
            # Reordering sums lets them use vector instructions. NaN and infinity keep their meaning.
            self.compiled = numba.njit(
                self.function, cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}
            )
        return self.compiled

    def __call__(self, *arguments: Any) -> Any:
        return (self.compiled or self.compile())(*arguments)
