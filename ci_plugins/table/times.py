"""Dates, times of day and durations, however they are spelt."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd
from dateutil.parser import parse

_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period)
# The parser also takes ranges, lists and grouped numbers, such as 10-19, 1,2,4 and 1,500. Those lack all of these:
# a word beside a digit, a year of four digits, three parts, and a clock's colon.
_DATE_LIKE = re.compile(r"(?=.*\d).*[A-Za-z]{3}.*|[^,]*(\b(1[6-9]|2\d)\d\d\b|\d[-/.]\d\d?[-/.]\d\d)[^,]*|.*\d:\d\d.*")
_DEFAULTS = datetime.datetime(2000, 1, 1, 1, 1), datetime.datetime(2004, 3, 3, 3, 3)


def is_time(value: object) -> bool:
    """Text is one if it fixes a month or an hour and its minute, so that the parser's defaults do not show."""
    if not (isinstance(value, str) and _DATE_LIKE.fullmatch(value.strip())):
        return isinstance(value, _TIMES)
    try:
        first, second = (parse(value, default=default, ignoretz=True) for default in _DEFAULTS)
    except ValueError, ArithmeticError:
        return False
    return first.month == second.month or (":" in value and first.hour == second.hour)


def as_seconds(values: list[Any]) -> list[float] | None:
    """If all are durations. Text such as 12:30:00 is one only where the others show that it is no time of day."""
    is_clocked = (isinstance(value, str) and re.search(r"\d:\d\d:\d\d", value) for value in values)
    if all(isinstance(value, datetime.timedelta) for value in values) or (
        all(is_clocked) and not all(map(is_time, values))
    ):
        durations = pd.to_timedelta(values, errors="coerce")
        return None if durations.hasnans else durations.total_seconds().tolist()
    return None
