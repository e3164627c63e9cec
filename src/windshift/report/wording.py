"""Names and numbers as the page shows them."""

import math
from collections.abc import Mapping
from typing import Any

from windshift.events import Event

KINDS = {
    "concept": "Concept drift",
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


def figures(event: Event) -> list[str]:
    """Before and after, with enough digits to tell them apart."""
    values = [event.before, event.after]
    known = [value for value in values if value is not None and math.isfinite(value)]
    is_share = event.kind == "concept" or event.measure.startswith("share")
    if is_share and all(0 <= value <= 1 for value in known):
        return [percent(value) for value in values]
    digits = next((n for n in range(3, 17) if len({f"{v:.{n}g}" for v in known}) > 1), 3)
    return [f"{float(f'{value:.{digits}g}'):,.16g}" if value in known else "–" for value in values]


def moment(time: str | float) -> str:
    """An event's time, to the second."""
    if not isinstance(time, str):
        return f"time {time}"
    return time[:19].replace("T", " ") + (" UTC" if time.endswith("Z") else "")


def setting(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {each}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return f"{value:,.12g}" if type(value) in (int, float) and value < 1e12 else str(value)
