"""What one Python value means: a number or a category."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from windshift.core.layout import OWN_CATEGORIES
from windshift.streams.missing import has_value
from windshift.streams.times import seconds_of

NUMBER, TEXT, VECTOR = "number", "text", "vector"
TRUTHS = {"true": "1", "True": "1", "TRUE": "1", "false": "0", "False": "0", "FALSE": "0"}

_NUMERAL = re.compile(r"\s*[-+]?(?=\.?\d)\d*(?:\.(\d*))?(?:e[-+]?\d+)?\s*", re.IGNORECASE)
_SPANS = (timedelta, np.timedelta64)
_NUMBERS = (Real, np.bool_, Decimal, date, np.datetime64, *_SPANS)
_READERS: dict[str, Any] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "timedelta": lambda seconds: timedelta(seconds=seconds),
    "decimal": Decimal,
}


def number_of(value: Any) -> float | None:
    """A time or a span is its seconds, and a Boolean 0 or 1. None if it is no kind of number."""
    if isinstance(value, timedelta):
        return value / timedelta(seconds=1)
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, date | np.datetime64):
        return seconds_of(value)
    try:
        return float(TRUTHS.get(value, value) if isinstance(value, str) else value)
    except (ValueError, TypeError, OverflowError):
        return None


def kind_of(values: Sequence[Any], counts: Sequence[int]) -> str:
    """The kind of a column that starts with so many of these values; "" if they do not show it."""
    said = [pair for pair in zip(values, counts, strict=True) if has_value(pair[0])]
    if not said or isinstance(said[0][0], bool | np.bool_):
        return TEXT if said else ""
    total, numbers, words, numerals = sum(count for _, count in said), 0, 0, []
    for value, count in said:
        if isinstance(value, str) and (numeral := _NUMERAL.fullmatch(value)):
            numerals.append(numeral)
        elif isinstance(value, _NUMBERS):
            numbers += count
        elif (words := words + count) > max(1, total // 10) or 2 * words >= total:
            return TEXT
    # Numerals alone may be codes or versions, so they need a sign of being measurements.
    decimals = max((len((numeral[1] or "").rstrip("0")) for numeral in numerals), default=0)
    many = len({numeral[0] for numeral in numerals}) > OWN_CATEGORIES
    has_stray = len(numerals) < len(values)
    return NUMBER if numbers or decimals > 2 or (many and (decimals or has_stray)) else TEXT


def to_json(value: Any) -> Any:
    """A value that JSON lacks is a pair that `from_json` reads, or failing that its text."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, date):
        return ["datetime" if isinstance(value, datetime) else "date", value.isoformat()]
    if isinstance(value, _SPANS):
        return ["timedelta", number_of(value)]
    if isinstance(value, Decimal):
        return ["decimal", str(value)]
    return plain(value)


def from_json(saved: Any) -> Any:
    return _READERS[saved[0]](saved[1]) if isinstance(saved, list) else saved


def plain(value: Any) -> Any:
    """A label or key as a value that JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else str(value)
