"""Report every bad column at once, so that one run shows all that needs mending."""

from collections.abc import Iterator
from contextlib import contextmanager

from ci_plugins.errors import DataError


class ColumnsError(DataError):
    """Several columns cannot be used. The message has a line for each."""


class Refusals:
    """Notes the errors of single columns, and raises them together."""

    def __init__(self) -> None:
        self._errors: list[DataError] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            self._errors.append(error)

    def note(self, message: str) -> None:
        self._errors.append(DataError(message))

    def raise_any(self) -> None:
        if len(self._errors) == 1:
            raise self._errors[0]
        if self._errors:
            heading = f"{len(self._errors)} columns cannot be used as they are."
            raise ColumnsError("\n".join([heading, *map(str, self._errors)]))
