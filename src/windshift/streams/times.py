"""Times as seconds since 1970. Plain numbers stay as they are.

A stream's first time gives it a style: "number", a "local" date, a date in "utc", or an epoch time
in "s", "ms", "us" or "ns".
"""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.errors import InputError
from windshift.streams.missing import is_missing
from windshift.streams.tables import distinct

_EPOCH = datetime(1970, 1, 1)
_DATES = (date, np.datetime64)
_TICKS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# A number is an epoch time if some unit puts it between 1980 and 2100.
_EARLIEST, _LATEST = 315_532_800, 4_102_444_800
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def seconds(column: pa.Array) -> Floats:
    """A column of numbers or times as floats, with NaN for null."""
    if column.type == pa.float64():
        return column.to_numpy(zero_copy_only=False)
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        return seconds(column.cast(pa.int64())) / _TICKS[column.type.unit]
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def column_seconds(column: pa.Array, style: str = "") -> Floats:
    """`time_seconds` of a column, by default in the style of its own first value."""
    style = style or column_style(column)
    if pa.types.is_dictionary(column.type) or "string" in str(column.type):
        values, indices = distinct(column)
        found = [time_seconds(value, style) for value in values.to_pylist()]
        return np.array([*found, math.nan])[indices]
    numbers = seconds(column)
    if style == "number" or pa.types.is_temporal(column.type):
        return numbers
    ticks = np.full(len(numbers), _TICKS.get(style, 1.0))
    for each in _TICKS.values():
        ticks[_is_epoch(numbers, each)] = each
    return numbers / ticks


def time_seconds(value: Any, style: str = "") -> float:
    """A row's or a label's time. In a dated stream each epoch time may have its own unit."""
    if type(value) in (float, int) and (style == "number" or _EARLIEST <= value < _LATEST):
        return float(value)
    value = parsed(value) if isinstance(value, str) else value
    number = seconds_of(value)
    if style == "number" or isinstance(value, _DATES):
        return number
    return number / _TICKS.get(_epoch_unit(number) or style, 1.0)


def seconds_of(value: Any) -> float:
    if type(value) is datetime:
        return value.timestamp() if value.tzinfo else (value - _EPOCH).total_seconds()
    if is_missing(value):
        return math.nan
    if isinstance(value, str):
        value = parsed(value)
    if isinstance(value, timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return float(value)


def parsed(text: str) -> datetime | float:
    number = None
    with suppress(ValueError):
        number = float(text)
    if number is None or not _epoch_unit(number):  # some epoch times pass for compact dates
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if number is None:
        raise InputError(f"the time {text!r} is not a number or an ISO 8601 date")
    return number


def style_of(value: Any) -> str:
    if isinstance(value, str):
        value = parsed(value)
    if not isinstance(value, date | np.datetime64):
        is_span = isinstance(value, timedelta | np.timedelta64)
        return "number" if is_span else _epoch_unit(seconds_of(value)) or "number"
    return "utc" if getattr(value, "tzinfo", None) else "local"


def column_style(column: pa.Array) -> str:
    """The style of the first time; empty if there is none."""
    first = column.drop_null()[:1].to_pylist()
    return style_of(first[0]) if first else ""


def is_dated(style: str) -> bool:
    return style in ("local", "utc", *_TICKS)


def seconds_per_unit(style: str) -> float:
    """What a wait of 1, with no unit, stands for."""
    return 1 / _TICKS.get(style, 1.0)


def written(moment: float, style: str) -> str | float | None:
    """A time as its stream spells it."""
    if not math.isfinite(moment):
        return None
    if style in ("local", "utc"):
        return (_EPOCH + timedelta(seconds=moment)).isoformat() + ("Z" if style == "utc" else "")
    if style == "ns":  # as seconds, a float holds no more than microseconds
        return round(moment * 1e6) * 1000
    if style in _TICKS:
        moment = round(moment * 1e6) / (1e6 / _TICKS[style])
    return int(moment) if moment.is_integer() else moment


def duration(span: float | str | timedelta) -> float:
    """A wait such as 30d, 12h, 15m, 90s or 2w in seconds, or a plain number as it is."""
    if isinstance(span, timedelta):
        return span.total_seconds()
    match = re.fullmatch(r"(\d+\.?\d*) *([smhdw]?)", str(span).strip().lower())
    if not match:
        raise InputError(f"the wait {span!r} is not a number or a span such as 30d, 12h or 90s")
    return float(match[1]) * _UNITS[match[2]]


def has_unit(span: float | str | timedelta) -> bool:
    return isinstance(span, timedelta) or str(span).strip()[-1:].isalpha()


def _is_epoch(numbers: Any, ticks: float) -> Any:
    return (numbers >= _EARLIEST * ticks) & (numbers < _LATEST * ticks)


def _epoch_unit(number: float) -> str | None:
    for unit, ticks in _TICKS.items():
        if _is_epoch(number, ticks):
            return unit
    return None
