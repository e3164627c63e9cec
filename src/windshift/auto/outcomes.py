"""The latest labels as each performance signal saw them, and what those signals are called."""

from typing import Any, NamedTuple

import numpy as np

from windshift.auto.onsets import changed_rows
from windshift.auto.performance import (
    BAND_EDGES,
    FIRST_BAND,
    FIRST_CLASS,
    INSIDE,
    OVERALL,
    RANKING,
    RESIDUAL_SIGNALS,
    SEGMENT,
    Performance,
)
from windshift.core.arrays import Floats, Ints
from windshift.events import Shift, described
from windshift.method import StreamView

SHOWN_CLASSES = 12
_RESIDUALS = ("large errors", "clear under-predictions", "clear over-predictions", "outliers")


class Measure(NamedTuple):
    name: str
    is_error: bool  # else it is one minus the signal's rate

    def of(self, rate: float) -> float:
        return rate if self.is_error else 1 - rate


def measure_of(signal: int, stream: StreamView) -> Measure:
    if stream.kind.regression:
        return Measure(f"share of {_RESIDUALS[RESIDUAL_SIGNALS.index(signal)]}", True)
    if signal == OVERALL:
        return Measure("error rate", True)
    if signal == SEGMENT:
        return Measure(f"error rate where {described(stream.memory['segment'])}", True)
    if signal == RANKING:
        return Measure("ROC AUC", False)
    if signal >= FIRST_CLASS:
        code, is_precision = divmod(signal - FIRST_CLASS, 2)
        name = "precision" if is_precision else "recall"
        return Measure(f"{name} of '{stream.class_name(code)}'", False)
    code, band = divmod(signal - FIRST_BAND, len(BAND_EDGES))
    sure = ("fairly sure", "very sure")[band]
    of_class = f" of '{stream.class_name(code)}'" if stream.layout.seen[0].classes <= 2 else ""
    return Measure(f"error rate of {sure} predictions{of_class}", True)


def kept(performance: Performance, since: int = 0) -> Any:
    """The remembered labels of rows `since` onward, in the order of their rows."""
    return performance.outcomes[places(performance, since)]


def places(performance: Performance, since: int) -> Ints:
    labels, rows = int(performance.scalars[0].labels), performance.outcomes["row"]
    used = np.arange(max(labels - len(rows), 0), labels) % len(rows)
    used = used[rows[used] >= since]
    return used[np.argsort(rows[used], kind="stable")]


def counts(outcomes: Any, signals: int) -> tuple[Any, Any]:
    """Hits and observations, by signal."""
    scopes, hits = _observations(outcomes)
    used = scopes >= 0
    return np.bincount(scopes[used], hits[used], signals), np.bincount(scopes[used], None, signals)


def seen_by(outcomes: Any, signal: int) -> tuple[Ints, Floats]:
    """The rows that a signal observed, and its hits."""
    scopes, hits = _observations(outcomes)
    places, kinds = np.nonzero(scopes == signal)
    return outcomes["row"][places], hits[places, kinds]


def onset_of(outcomes: Any, signal: int, before: float, guess: int) -> int | None:
    """None if the change seems to have begun before the remembered labels."""
    rows, hits = seen_by(outcomes, signal)
    return int(rows[-changed_rows(hits, before, guess)]) if guess <= len(rows) else None


def errors_by_class(before: Any, after: Any, stream: StreamView) -> Shift:
    """How often each class is missed, for those that add the most errors."""
    classes = int(stream.layout.seen[0].classes)
    recalls = slice(FIRST_CLASS, None, 2)
    hits, labels = (each[recalls] for each in counts(after, FIRST_CLASS + 2 * classes))
    was = before[recalls][:classes, 0] / np.maximum(before[recalls][:classes, 1], 1)
    shown = np.argsort(-abs(hits - was * labels), kind="stable")[:SHOWN_CLASSES]
    shown = shown[labels[shown] > 0]
    names = [stream.class_name(int(code)) for code in shown]
    now = hits[shown] / labels[shown]
    sizes = [int(before[recalls][:classes, 1].sum()), int(labels.sum())]
    return Shift("share of each true class missed", names, was[shown].tolist(), now.tolist(), sizes)


def _observations(outcomes: Any) -> tuple[Ints, Floats]:
    if outcomes["hits"].any():
        hits = outcomes["hits"][:, None] >> np.arange(len(RESIDUAL_SIGNALS)) & 1
        return np.broadcast_to(RESIDUAL_SIGNALS, hits.shape), hits * 1.0
    label, prediction, band, misranked = (
        outcomes[name].astype(int) for name in ("label", "prediction", "band", "misranked")
    )
    scopes = [
        np.full(len(outcomes), OVERALL),
        FIRST_CLASS + 2 * label,
        FIRST_CLASS + 2 * prediction + 1,
        np.where(band >= 0, FIRST_BAND + band, -1),
        np.where(outcomes["side"] == INSIDE, SEGMENT, -1),
        np.where(misranked >= 0, RANKING, -1),
    ]
    return np.column_stack(scopes), np.column_stack([label != prediction] * 5 + [misranked]) * 1.0
