"""What a monitor reports."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal

Level = Literal["ok", "degraded", "unknown"]
# By feature: a category, None for a blank, or a range as {"above": ..., "up_to": ...}.
Segment = dict[str, Any]


@dataclass(frozen=True)
class Shift:
    """The shares of a feature's values, or of the classes, before and after an onset."""

    name: str
    bins: list[str]
    before: list[float]
    after: list[float]
    sizes: list[int] = field(default_factory=list)  # of the two samples, where known


@dataclass(frozen=True, kw_only=True)
class Change:
    """What a finding and an event have in common."""

    kind: Literal["concept", "input", "estimate"]
    onset: int  # the estimated first changed row
    summary: str  # one plain sentence
    measure: str  # what `before` and `after` are figures of, such as "error rate"
    before: float | None
    after: float | None
    direction: Literal["worse", "better", "changed"] = "worse"
    features: list[str] = field(default_factory=list)  # most changed first
    disagreement_rose: bool | None = None  # null where no pair of classifiers was watched
    shifts: list[Shift] = field(default_factory=list, repr=False)  # drawn in the report
    status: Level | None = None  # the key's, after it; left out, the method is asked
    segment: Segment | None = None  # the rows that hold the added errors, unless they are all over

    def __post_init__(self) -> None:
        for name in ("before", "after"):  # JSON has no NaN
            figure = getattr(self, name)
            known = figure is not None and math.isfinite(figure)
            object.__setattr__(self, name, float(figure) if known else None)


@dataclass(frozen=True, kw_only=True)
class Finding(Change):
    """What a method says of a change."""

    incident: int | str | None = None  # the method's own count within the key, or a review's name


@dataclass(frozen=True, kw_only=True)
class Event(Change):
    """A finding, placed in its stream."""

    id: str  # the same on every replay
    row: int  # the newest row read when it fired, counted from 0 within its key
    method: str
    key: str | None
    time: str | float | None
    incident: str | None = None  # shared by the events of one incident
    onset_time: str | float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The event as it is written to JSON Lines."""
        leading = ["id", "kind", "row", "onset", "method", "key", "time"]
        names = leading + [each.name for each in fields(self) if each.name != "shifts"]
        return {name: getattr(self, name) for name in names}


def described(segment: Segment) -> str:
    def words(condition: Any) -> str:
        if not isinstance(condition, dict):
            return "blank" if condition is None else f"'{condition}'"
        ends = (f"{end.replace('_', ' ')} {value:.9g}" for end, value in condition.items())
        return " and ".join(ends)

    return " and ".join(f"'{feature}' is {words(each)}" for feature, each in segment.items())
