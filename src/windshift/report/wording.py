"""Names and numbers as the page shows them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from windshift.auto.wording import numbers, percentages
from windshift.events import Event
from windshift.metrics.catalog import OF_CLASSES, OF_NUMBERS, shown

KINDS = {
    "concept": "Concept drift",
    "estimate": "Expected fall",
    "input": "Input shift",
    "better": "Recovery",
}
LATE_LABELS = {
    "received": "received",
    "expired": "came too late to use",
    "duplicate": "duplicate",
    "unknown": "with an unknown id",
    "not_yet_due": "not yet due",
    "assumed": "assumed",
    "corrected": "corrected an earlier one",
    "rows_waiting": "rows still without one",
    "rows_expired": "rows gave up waiting",
}


def tone(event: Event) -> str:
    return "better" if event.direction == "better" else event.kind


def clipped(value: Any, length: int = 60) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    text = str(value)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return "–"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}".replace(".0%", "%")


def figures(values: Iterable[float | None], measure: str | None, are_rates: bool) -> list[str]:
    """Figures of one measure, told apart. `are_rates` where they judge a classifier."""
    values, measure = [*values], measure or ""
    known = [value for value in values if value is not None]
    is_share = (are_rates or measure.startswith("share")) and all(0 <= each <= 1 for each in known)
    if measure in OF_CLASSES + OF_NUMBERS or measure.startswith("mean absolute error"):
        texts = [shown(measure, value) for value in known]
        is_share = any("%" in text for text in texts)
    else:
        texts = [percent(value) for value in known] if is_share else []
    if len(set(texts)) < len(set(known)):
        texts = (percentages if is_share else numbers)(*known)
    text_of: dict[float | None, str] = {
        value: f"{value:.2g}" if text == "0" else text
        for value, text in zip(known, texts, strict=True)
    }
    return [text_of.get(value, "–") for value in values]


def change(amount: float | None, metric: str) -> str:
    """A change in a metric, with its sign unless it rounds to nothing."""
    if amount is None:
        return "–"
    size = shown(metric, abs(amount)).replace("%", " points")
    return size if not size.strip("0. points") else f"{'+' if amount > 0 else '−'}{size}"


def moment(time: str | float) -> str:
    """To the minute. A day alone is read as its midnight, and shown as it was given."""
    if not isinstance(time, str):
        return f"time {time:.15g}"
    text = time[:16].replace("T", " ")
    return text[:10] if time.endswith("T00:00:00") else text + " UTC" * time.endswith("Z")


def place(row: int, time: str | float | None) -> str:
    return f"row {row:,}" if time is None else f"{moment(time)} (row {row:,})"


def setting(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {each}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return f"{value:,.12g}" if type(value) in (int, float) and value < 1e12 else str(value)
