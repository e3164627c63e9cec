"""What stands for no value."""

from typing import Any

import numpy as np

MISSING = (
    *("NA", "N/A", "n/a", "N/a", "NaN", "nan", "NAN", "NULL", "null", "Null", "?", "<NA>", "\\N"),
    *("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# Missing among numbers or dates, but a category among words. A lower-case `none` is always a word.
NOT_A_VALUE = (
    *MISSING,
    *("None", "NONE", "na", "Nan", "-nan", "-NaN", "NaT", "n.a.", "N.A.", "nil", "undefined"),
    *("missing", "Missing", "MISSING", "-", "--", "–", "—", "."),
)
BLANK_WORDS = frozenset(("", *NOT_A_VALUE))


def is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA answers a comparison with itself.
    differs = value != value
    return value is None or not isinstance(differs, bool | np.bool_) or bool(differs)


def is_blank(value: Any) -> bool:
    return isinstance(value, str) and value.strip() in BLANK_WORDS


def is_vector(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def has_value(value: Any) -> bool:
    return len(value) > 0 if is_vector(value) else not (is_missing(value) or is_blank(value))
