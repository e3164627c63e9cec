"""How people write missing values, numbers and dates."""

import re
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

TIMESTAMP = pa.timestamp("us")
PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)$"  # as Arrow casts it

# Meant as a number, whether or not it can be read: (12.5), 12.5-, 12.5 kg, 1,23,456.5.
_NUMBER_LIKE = re.compile(
    r"\(?[-+−]?[$€£¥]? ?[-+−]?(\d+([,.'\s]\d{3})*([.,．]\d*)?|[.,]\d+)(e[-+]?\d+)?\s?[-)%$€£¥]?"
    r"|[-+]?inf(inity)?|-?[\d,]+[.,]\d+ ?([^\W\d_]|[°/]){1,5}",
    re.IGNORECASE,
)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{4}|\d\d?|[a-z]{3,9})([-/. ]) ?(\d\d?|[a-z]{3,9})(?:\2|[.,]) ?(\d{1,4})"
    r"(?:(?:t|,? +|:)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?",
    re.ASCII,
)
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(?=\d\d)")  # ISO 8601's basic format
_PROBE = 20  # values to try first, since a cast is slow to fail
_MONTHS = "january february march april may june july august september october november december"


def looks_like_a_value(cell: str) -> bool:
    """Whether it is meant as a number or a date."""
    return is_number(cell) or bool(_DATE.fullmatch(cell.lower()))


def is_number(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(date(cell, "dmy") or date(cell, "mdy"))


def plain_numbers(text: pa.Array) -> pa.Array | None:
    """None unless all are written as programs write them."""
    try:
        text[:_PROBE].cast(pa.float64())
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def decimal_mark(columns: list[pa.Array], comma_is_likely: bool) -> str | None:
    """The mark under which more of these numbers can be read; None if they do not show it."""
    floats = [column for column in columns if column.type == pa.float64()]
    if any(pc.not_equal(column, pc.floor(column)).true_count for column in floats):
        return "."
    cells = [column.cast(pa.string()) for column in columns if column.type != pa.float64()]
    text = pa.concat_arrays([pa.nulls(0, pa.string()), *cells])
    if not pc.match_substring(text, ",").true_count:
        return "." if pc.any(pc.match_substring_regex(text, r"\.\d")).as_py() else None
    text = text.filter(pc.match_substring_regex(text, r"[.,]\d"))
    point, comma = (numbers(text, mark).null_count for mark in ".,")
    if point != comma:
        return "." if point < comma else ","
    return "," if comma_is_likely and point < len(text) else None


def numbers(text: pa.Array, decimal: str) -> pa.Array:
    """Floats, with null for what is not a number under this decimal mark."""
    if decimal != ".":
        return _formatted_numbers(text, decimal)
    if (floats := plain_numbers(text)) is not None:
        return floats
    is_plain = pc.match_substring_regex(text, PLAIN_NUMBER).fill_null(True)
    floats, is_other = pc.if_else(is_plain, text, None).cast(pa.float64()), pc.invert(is_plain)
    return pc.replace_with_mask(floats, is_other, _formatted_numbers(text.filter(is_other), "."))


def _formatted_numbers(text: pa.Array, decimal: str) -> pa.Array:
    group = rf"[{'.' if decimal == ',' else ','}'\pZ]"
    text = pc.replace_substring_regex(text, r"^([-+−]?)[$€£¥] ?|\pZ?[%$€£¥]$", r"\1")
    text = pc.replace_substring(text, "−", "-")
    digits = rf"(\d+|[1-9]\d?\d?({group}\d\d\d)+)(\{decimal}\d*)?|\{decimal}\d+"
    valid = pc.match_substring_regex(text, rf"(?i)^[-+]?(({digits})(e[-+]?\d+)?|inf(inity)?)$")
    text = pc.replace_substring(pc.replace_substring_regex(text, group, ""), ",", ".")
    return pc.if_else(valid, text, pa.nulls(len(text), pa.string())).cast(pa.float64())


def iso_dates(text: pa.Array) -> pa.Array | None:
    for zone in (None, "UTC"):
        try:
            text[:_PROBE].cast(pa.timestamp("us", zone))
            return text.cast(pa.timestamp("us", zone)).cast(TIMESTAMP)
        except pa.ArrowInvalid:
            pass
    return None


def date(text: str, order: str) -> datetime | None:
    """The moment in UTC, or None. `order`, dmy or mdy, matters only to such as 01/02/2024."""
    text = _COMPACT.sub(r"\1-\2-\3T\4:\5:", text)
    if not (match := _DATE.fullmatch(text.lower())):
        return None
    day, separator, month, year, hour, minute, second, fraction, half, sign, *zone = match.groups()
    if day.isdigit() and len(day) == 4:
        day, year = year, day
    elif len(year) != 4 and (len(year) != 2 or (separator != "/" and (day + month).isdigit())):
        return None  # 1.2.10 is more often a version
    elif day.isalpha() or (order == "mdy" and month.isdigit() and separator != "."):
        day, month = month, day
    names = (i for i, name in enumerate(_MONTHS.split(), 1) if name.startswith(month))
    try:
        moment = datetime(
            int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900),
            int(month) if month.isdigit() else next(names, 0),
            int(day),
            int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0),
            int(minute or 0),
            int(second or 0),
            int((fraction or "").ljust(6, "0")[:6]),
        )
        offset = timedelta(hours=int(zone[0] or 0), minutes=int(zone[1] or 0))
        return moment + offset if sign == "-" else moment - offset
    except (ValueError, OverflowError):
        return None


def has_zone(text: str) -> bool:
    return bool(re.search(r"(?i)(:|\dt)\d\d.*(z|utc|gmt|[-+]\d\d:?(\d\d)?)$", text))


def formatted_date(text: str, pattern: str) -> datetime | None:
    try:
        moment = datetime.strptime(text, pattern)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError, re.error):
        return None
