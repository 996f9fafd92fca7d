"""Dates, times of day and durations, however they are spelt."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd
from dateutil.parser import parse, parserinfo

_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period)
# The parser also takes ranges, lists and grouped numbers, such as 10-19, 1,2,4 and 1,500. Those lack all of these:
# a year of four digits, three parts, a clock's colon, and a month's name beside a digit.
_DATE_LIKE = re.compile(r"[^,]*(\b(1[6-9]|2\d)\d\d\b|\d[-/.]\d\d?[-/.]\d\d)[^,]*|.*\d:\d\d.*")
_WORDS = parserinfo()
_MOST_MISTYPED = 0.2  # of the values that are written like the dates among them
_DEFAULTS = datetime.datetime(2000, 1, 1, 1, 1), datetime.datetime(2004, 3, 3, 3, 3)


def is_time(value: object) -> bool:
    """Text is one if it fixes a month or an hour and its minute, so that the parser's defaults do not show."""
    if not isinstance(value, str):
        return isinstance(value, _TIMES)
    names_a_month = re.search(r"\d", value) and any(map(_WORDS.month, re.findall(r"[A-Za-z]+", value)))
    if not (names_a_month or _DATE_LIKE.fullmatch(value.strip())):
        return False
    try:
        first, second = (parse(value, default=default, ignoretz=True) for default in _DEFAULTS)
    except ValueError, ArithmeticError:
        return False
    return first.month == second.month or (":" in value and first.hour == second.hour)


def times_among(values: list[Any]) -> list[Any]:
    """No value is one where many of the same form are not: 1:80 beside 1:40, or the season 2013-14 beside 2011-12."""
    times = list(filter(is_time, values))
    forms = set(map(_form, times))
    n_alike = sum(_form(value) in forms for value in values)
    return times if n_alike - len(times) < _MOST_MISTYPED * n_alike else []


def _form(value: object) -> str:
    return re.sub(r"\d+", "0", str(value))


def as_seconds(values: list[Any]) -> list[float] | None:
    """If all are durations. Text such as 12:30:00 is one only where the others show that it is no time of day."""
    is_clocked = (isinstance(value, str) and re.search(r"\d:\d\d:\d\d", value) for value in values)
    if all(isinstance(value, datetime.timedelta) for value in values) or (
        all(is_clocked) and not all(map(is_time, values))
    ):
        durations = pd.to_timedelta(values, errors="coerce")
        return None if durations.hasnans else durations.total_seconds().tolist()
    return None
