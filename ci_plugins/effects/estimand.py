"""Which effect is meant."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ci_plugins.errors import DataError, OptionError, listing, suggestion
from ci_plugins.table import Column, Kind, Table
from ci_plugins.table.column import are_numbers


@dataclass(frozen=True)
class Estimand:
    """`contrast` and `outcome_level` are level codes, where the columns are labels."""

    table: Table
    cause: int
    effect: int
    contrast: tuple[int, int] | None
    outcome_level: int | None

    @classmethod
    def of(
        cls, table: Table, cause: int, effect: int, contrast: Any, outcome_level: Any, may_guess: bool = False
    ) -> Estimand:
        """With `may_guess`, a label of several levels is represented by its commonest ones."""
        x, y = table.columns[cause], table.columns[effect]
        for column in (x, y):
            if column.is_constant and not may_guess:
                raise DataError(f"Column {column.name!r} is constant, so the table says nothing of this effect.")
        if contrast is not None:
            if not isinstance(contrast, tuple | list) or len(contrast) != 2 or contrast[0] == contrast[1]:
                raise OptionError(f"contrast must be two different levels of {x.name!r}, not {contrast!r}.")
            contrast = tuple(_code(x, level, "contrast") for level in contrast)
        elif len(x.levels) > 1:
            _refuse_guess(x, may_guess, "contrast=(a, b) (command line: --contrast)")
            contrast = _in_order(x) if len(x.levels) == 2 else tuple(np.argsort(-x.level_counts, kind="stable")[:2])
        if outcome_level is not None:
            outcome_level = _code(y, outcome_level, "outcome_level")
        elif y.levels and not (y.kind is Kind.ORDINAL and are_numbers(y.levels)):
            _refuse_guess(y, may_guess, "outcome_level= (command line: --outcome-level)")
            outcome_level = _in_order(y)[-1] if len(y.levels) == 2 else int(y.level_counts.argmax())
        return cls(table, cause, effect, contrast, outcome_level)

    def describe(self) -> str:
        x, y = self.table.columns[self.cause], self.table.columns[self.effect]
        outcome = (
            f"the mean of {y.name}"
            if self.outcome_level is None
            else f"the probability that {y.name} is {y.levels[self.outcome_level]!r}"
        )
        if self.contrast is None:
            return f"the change in {outcome} for each unit of {x.name}; a weighted average slope, if that is not linear"
        first, second = (x.levels[code] for code in self.contrast)
        return f"the change in {outcome} when {x.name} is set to {second!r} instead of {first!r}"


def indicator_contrast(label: Column, indicator: Any, contrast: Any) -> Any:
    """An indicator's 1 is its own level. Its 0 is the first of the others, as in a regression on indicators."""
    levels = next(level for level in label.ordered_levels if level != indicator), indicator
    if contrast is None:
        return levels
    is_of_indicator = isinstance(contrast, tuple | list) and all(level in (0, 1) for level in contrast)
    return tuple(levels[int(level)] for level in contrast) if is_of_indicator else contrast


def _in_order(column: Column) -> tuple[int, ...]:
    return tuple(map(column.levels.index, column.ordered_levels))


def _code(column: Column, level: Any, option: str) -> int:
    if not column.is_label:
        raise OptionError(f"{option} is for labels, and {column.name!r} is {column.kind}. Leave it out.")
    if level not in column.levels:
        raise OptionError(
            f"{option}: column {column.name!r} has no level {level!r}. {suggestion(level, column.levels)}"
        )
    return column.levels.index(level)


def _refuse_guess(column: Column, may_guess: bool, option: str) -> None:
    if len(column.levels) > 2 and not may_guess:
        raise OptionError(
            f"Column {column.name!r} has the levels {listing(column.ordered_levels)}. Choose with {option}, "
            "or declare it 'continuous' if it is a scale."
        )
