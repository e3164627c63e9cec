"""What a monitor can say of its streams, in bounded size, for summaries and reports."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from windshift.events import Event, Level
from windshift.status import Status

KEPT_EVENTS = 2000
HEADLINE_KEYS = 20
LEVELS: tuple[Level, ...] = ("degraded", "unknown", "ok")  # worst first


@dataclass(frozen=True)
class Totals:
    rows: int = 0
    labels: int = 0
    scored: int = 0  # labels whose row had a prediction
    errors: int = 0
    concept_events: int = 0
    input_events: int = 0
    recoveries: int = 0
    estimate_events: int = 0


@dataclass(frozen=True)
class Advice:
    """Whether a deployed model should be retrained, judged on its latest labels."""

    action: Literal["retrain", "move-threshold", "keep", "none"]  # none: there is no telling
    sentence: str
    metric: str | None = None
    deployed: float | None = None
    relearned: float | None = None
    threshold: float | None = None  # to move to


@dataclass(frozen=True)
class Headline:
    """The headline metric over a key's latest rows. A figure that is undefined is None."""

    metric: str
    sentence: str  # with what the estimate assumes
    rows: int
    labels: int
    realized: float | None
    estimate: float | None
    low: float | None
    high: float | None
    reference: float | None


@dataclass(frozen=True)
class Why:
    """A metric's change from the reference to the recent rows, split by cause."""

    metric: str
    sentence: str
    reference: float
    mix: float  # what the reference's labels lead one to expect of the recent inputs
    meaning: float | None  # the rest; None if too few recent rows have labels
    effects: dict[str, float]  # of each moved feature on the metric, the largest first
    harmless: bool  # whether the features' moves look so


@dataclass(frozen=True)
class KeyOverview:
    """One key. Each array has a count for every `bin_rows` rows; the last bin may be short."""

    key: Any  # None in a run without keys
    rows: int
    bin_rows: int
    labels: np.ndarray  # labels used, counted at their rows
    scored: np.ndarray  # those of them whose row had a prediction
    errors: np.ndarray
    compared: np.ndarray  # rows that a pair of classifiers both predicted
    disagreed: np.ndarray
    concept_events: int  # recoveries apart
    input_events: int
    recoveries: int
    advice: Advice | None
    status: Status
    reference_rows: int = 0
    has_reference_errors: bool = False  # enough of those had a label and a prediction
    estimate_events: int = 0
    headline: Headline | None = None  # of the HEADLINE_KEYS worst keys only
    absolute_errors: np.ndarray | None = None  # a regressor's, summed. Its `errors` are all 0
    why: Why | None = None  # of those with a headline and an event, given a labelled reference
    time_of: Callable[[int], str | float | None] = lambda row: None  # as an event's `time`

    @property
    def name(self) -> str:
        return "(blank)" if self.key is None or not str(self.key).strip() else str(self.key)

    @property
    def events(self) -> int:
        return self.concept_events + self.input_events + self.estimate_events + self.recoveries

    @property
    def severity(self) -> tuple[int, float]:
        """Higher is worse: by status, and then by how far the figure is from its reference."""
        current, reference = self.status.current, self.status.reference
        gap = 0.0 if current is None or reference is None else current - reference
        level = self.status.status
        return -LEVELS.index(level), abs(gap) if level == "degraded" else 0.0


@dataclass(frozen=True)
class Overview:
    settings: dict[str, Any]
    keyed: bool
    keys: list[KeyOverview]
    events: list[Event]  # the latest KEPT_EVENTS, oldest first
    late_labels: dict[str, int]  # received, expired, duplicate, unknown, ...; empty if none came
    notes: list[str]  # sentences
    metrics: Callable[..., Any] | None = None  # `Monitor.metrics`
    compare_features: Callable[..., Any] | None = None  # `Monitor.compare_features`
    sources: dict[str, list[str]] = field(default_factory=dict)  # of rows, labels and reference

    def total(self, count: str) -> int:
        """The sum over all keys of a field of `KeyOverview`."""
        counts = [getattr(each, count) for each in self.keys]
        return int(np.sum(counts if isinstance(counts[0], int) else np.concatenate(counts)))

    @property
    def is_regression(self) -> bool:
        return self.settings.get("task") == "regression"

    @property
    def mae(self) -> float | None:
        """A regressor's, on the rows whose labels were used."""
        sums = [
            each.absolute_errors.sum() for each in self.keys if each.absolute_errors is not None
        ]
        return float(sum(sums)) / self.total("scored") if sums and self.total("scored") else None

    @property
    def accuracy(self) -> float | None:
        """On the rows whose labels were used."""
        scored = self.total("scored")
        return 1 - self.total("errors") / scored if scored and not self.is_regression else None

    @property
    def statuses(self) -> dict[Any, Status]:
        return {each.key: each.status for each in self.keys}

    @property
    def verdict(self) -> str:
        """How the model is doing now, then what happened, then what it was compared with."""
        return " ".join(filter(None, [self.headline, self.standing, self.findings, self.basis]))

    @property
    def headline(self) -> str:
        if self.keyed:
            levels = Counter(each.status.status for each in self.keys)
            counts = [f"{levels[level]:,} {level}" for level in LEVELS if levels[level]]
            return f"Of {counted(len(self.keys), 'key')}, {_listed(counts)}."
        status = self.keys[0].status
        is_dated = status.status == "degraded" and status.since is not None
        return f"Status: {status.status}{f' since row {status.since:,}' if is_dated else ''}."

    @property
    def worst(self) -> KeyOverview:
        return max(self.keys, key=lambda each: each.severity)

    @property
    def standing(self) -> str:
        """The status sentence of the worst key, unless many keys are all well."""
        worst = self.worst
        if not self.keyed:
            return worst.status.summary
        if worst.status.status == "ok" and len(self.keys) > 1:
            return ""
        return f"The worst is {worst.name}: {worst.status.summary}"

    @property
    def basis(self) -> str:
        if not self.total("reference_rows"):
            return "With no reference given, the stream's own first stretch served as one."
        if any(each.scored.any() and not each.has_reference_errors for each in self.keys):
            return (
                "The reference has too few labelled predictions, "
                "so for errors the stream's own first stretch served."
            )
        return ""

    @property
    def findings(self) -> str:
        counts = [
            counted(self.total("concept_events"), "concept drift"),
            counted(self.total("input_events"), "input shift"),
            counted(self.total("estimate_events"), "expected fall"),
            counted(self.total("recoveries"), "recovery", "recoveries"),
        ]
        found = [each for each in counts if not each.startswith("0 ")]
        all_well = all(each.status.status == "ok" for each in self.keys)
        listed = _listed(found) or ("No drift" if all_well else "No event")
        where = counted(self.total("rows"), "row")
        if self.keyed:
            hit = sum(
                each.concept_events + each.input_events + each.estimate_events > 0
                for each in self.keys
            )
            where += f", under {f'{hit:,} of ' if hit else ''}{counted(len(self.keys), 'key')}"
        return f"{listed} in {where}."


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
