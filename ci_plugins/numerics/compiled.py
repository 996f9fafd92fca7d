"""Compile a loop with numba when it is first called, so that importing the package stays cheap."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, update_wrapper
from typing import Any, Self

lazy import numba
lazy from numba.core import event

_registering = threading.Lock()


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
            with _registering:  # two threads may come here at once
                _hold_interrupts_while_compiling()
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
        try:
            return (self.compiled or self.compile())(*arguments)
        except SystemError as error:
            # Ctrl-C in a loop is handled while numba builds the result in Python, and numba does not check for that.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if cause is None:
                raise
            raise cause from None


class _HeldInterrupt:
    """Keep Ctrl-C back while numba's compiler works, and pass it on before its next pass or at its end.

    Anywhere else it may strike in a callback from LLVM, where it is lost and leaves the code half built.
    """

    def __init__(self) -> None:
        self.depth = 0  # the compiler's lock is taken again for each loop within a loop
        self.handler: Any = None
        self.held: tuple[Any, ...] = ()

    def begin(self) -> None:
        if not self.depth and callable(handler := signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, self._hold)
            self.handler = handler
        self.depth += 1

    def end(self) -> None:
        self.depth -= 1
        if not self.depth and (handler := self.handler) is not None:
            self.handler = None
            signal.signal(signal.SIGINT, handler)
            self._pass_to(handler)

    def pass_on(self) -> None:
        self._pass_to(self.handler)

    def _hold(self, *arguments: Any) -> None:
        self.held = arguments

    def _pass_to(self, handler: Any) -> None:
        arguments, self.held = self.held, ()
        if arguments:
            handler(*arguments)


@cache
def _hold_interrupts_while_compiling() -> None:
    """For good: a call compiles whenever its types are new, and to guard every call would slow the short ones."""

    def in_main_thread(action: Callable[[], None]) -> Callable[[], None]:
        return lambda: action() if threading.current_thread() is threading.main_thread() else None

    interrupt = _HeldInterrupt()
    event.register("numba:compiler_lock", _listener(in_main_thread(interrupt.begin), in_main_thread(interrupt.end)))
    event.register("numba:run_pass", _listener(in_main_thread(interrupt.pass_on)))


@contextmanager
def before_compiling(action: Callable[[], None]) -> Iterator[None]:
    """Act once, if some loop is not in numba's cache."""
    with event.install_listener("numba:compile", _listener(cache(action))):
        yield


def _listener(at_start: Callable[[], None], at_end: Callable[[], None] = lambda: None) -> Any:
    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            at_start()

        def on_end(self, _: Any) -> None:
            at_end()

    return Listener()


def _cache_if_possible(dispatcher: Any) -> None:
    """The cache only saves time, yet numba raises if it has no writable folder, or if the disk is full."""
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    save = dispatcher._cache.save_overload  # numba has no public way to make a failed save harmless

    def save_if_possible(signature: Any, code: Any) -> None:
        with suppress(OSError):
            save(signature, code)

    dispatcher._cache.save_overload = save_if_possible
