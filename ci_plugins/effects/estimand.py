"""Which effect is meant."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ci_plugins.errors import DataError, OptionError, check_choice, listing, suggestion
from ci_plugins.table import Column, Kind, Table
from ci_plugins.table.column import are_numbers

POPULATIONS = ("all", "treated", "overlap")
SCALES = ("difference", "ratio")


@dataclass(frozen=True)
class Estimand:
    """`contrast` and `outcome_level` are level codes, where the columns are labels."""

    table: Table
    cause: int
    effect: int
    contrast: tuple[int, int] | None
    outcome_level: int | None
    population: str = "all"
    scale: str = "difference"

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

    def within(self, population: str, scale: str) -> Estimand:
        check_choice("population", population, POPULATIONS)
        check_choice("scale", scale, SCALES)
        x, y = self.table.columns[self.cause], self.table.columns[self.effect]
        if self.contrast is None and (population, scale) != ("all", "difference"):
            raise OptionError(
                f"population and scale are for a cause with levels, and {x.name!r} is {x.kind}: its effect is a "
                f"slope. {_if_codes(x)} If they are amounts, leave out both, or split the column into groups."
            )
        if scale == "ratio" and self.outcome_level is None and np.nanmin(y.numbers()) < 0:
            raise OptionError(
                f"Column {y.name!r} has negative values, so a ratio of means says nothing. Leave out scale."
            )
        return replace(self, population=population, scale=scale)

    @property
    def null(self) -> float:
        """The value that stands for no effect."""
        return float(self.scale == "ratio")

    @property
    def arms(self) -> tuple[Any, ...]:
        """The two levels that are compared, if the cause has levels."""
        return tuple(self.table.columns[self.cause].levels[code] for code in self.contrast or ())

    def describe(self) -> str:
        x, y = self.table.columns[self.cause], self.table.columns[self.effect]
        outcome = (
            f"the mean of {y.name}"
            if self.outcome_level is None
            else f"the probability that {y.name} is {y.levels[self.outcome_level]!r}"
        )
        if self.contrast is None:
            return f"the change in {outcome} for each unit of {x.name}; a weighted average slope, if that is not linear"
        first, second = self.arms
        change = f"the factor by which {outcome} changes" if self.scale == "ratio" else f"the change in {outcome}"
        return f"{change} when {x.name} is set to {second!r} instead of {first!r}"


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
        otherwise = "the change for each unit" if option == "contrast" else "the change in its mean"
        raise OptionError(
            f"{option} is for a column with levels, and {column.name!r} is {column.kind}. {_if_codes(column)} "
            f"If they are amounts, leave out {option}: the effect is then {otherwise}."
        )
    if level not in column.levels:
        raise OptionError(
            f"{option}: column {column.name!r} has no level {level!r}. {suggestion(level, column.levels)}"
        )
    return column.levels.index(level)


def _if_codes(column: Column) -> str:
    return (
        f"If its numbers are codes, declare types={{{column.name!r}: 'categorical'}} "
        f"(command line: --types {column.name}=categorical)."
    )


def _refuse_guess(column: Column, may_guess: bool, option: str) -> None:
    if len(column.levels) > 2 and not may_guess:
        raise OptionError(
            f"Column {column.name!r} has the levels {listing(column.ordered_levels)}. Choose with {option}, "
            "or declare it 'continuous' if it is a scale."
        )
