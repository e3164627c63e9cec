"""The latest labels as each performance signal saw them, and what those signals are called."""

import sys
from dataclasses import dataclass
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
from windshift.auto.wording import capitalised
from windshift.core.arrays import Flags, Floats, Ints
from windshift.events import Shift, described
from windshift.method import StreamView

SHOWN_CLASSES = 12
# The signals of each family, by its saved name. At most one in a family sees any label.
FAMILIES = {
    "errors": range(OVERALL, OVERALL + 1),
    "misranked pairs": range(RANKING, RANKING + 1),
    "errors in the segment": range(SEGMENT, SEGMENT + 1),
    "errors by confidence": range(FIRST_BAND, FIRST_CLASS),
    "errors by class": range(FIRST_CLASS, sys.maxsize, 2),
    "errors by prediction": range(FIRST_CLASS + 1, sys.maxsize, 2),
}
_RESIDUALS = ("large errors", "clear under-predictions", "clear over-predictions", "outliers")


@dataclass
class Change:
    """One signal's rate on each side of an onset."""

    signal: int
    onset: int
    before: float
    after: float
    labels: int


class Measure(NamedTuple):
    name: str
    is_error: bool  # else it is one minus the signal's rate

    def of(self, rate: float) -> float:
        return rate if self.is_error else 1 - rate

    @property
    def subject(self) -> str:
        """As a sentence begins."""
        return capitalised(f"the {self.name}" if self.is_error else self.name)


def signal_name(signal: int) -> list[Any]:
    """Its family, and its class or band."""
    name = next(name for name, signals in FAMILIES.items() if int(signal) in signals)
    return [name, FAMILIES[name].index(int(signal))]


def signal_named(family: str, member: int) -> int:
    return FAMILIES[family][member]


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
    return performance.outcomes.take(places(performance, since))


def places(performance: Performance, since: int) -> Ints:
    rows = performance.outcomes["row"][: performance.scalars["labels"][0]]
    used = (rows >= since).nonzero()[0]
    return used[rows[used].argsort(kind="stable")]


def counts(outcomes: Any, signals: int) -> tuple[Floats, Floats]:
    """Hits and observations, by signal."""
    table = np.zeros(2 * (signals + 1))  # misses and hits, after a pair for no signal
    firsts = RESIDUAL_SIGNALS if _are_residuals(outcomes) else [at[0] for at in FAMILIES.values()]
    for first in firsts:
        observers, hits = _observations(outcomes, first)
        table += np.bincount(2 * (observers + 1) + hits, None, len(table))[: len(table)]
    return table[3::2], table[2::2] + table[3::2]


def seen_by(outcomes: Any, signal: int) -> tuple[Ints, Floats]:
    """The rows that a signal observed, and its hits."""
    observers, hits = _observations(outcomes, signal)
    seen = observers == signal
    return outcomes["row"][seen], hits[seen].astype(float)


def onset_of(outcomes: Any, signal: int, before: float, guess: int) -> int | None:
    """None if the change seems to have begun before the remembered labels."""
    rows, hits = seen_by(outcomes, signal)
    return int(rows[-changed_rows(hits, before, guess)]) if guess <= len(rows) else None


def errors_by_class(reference: Floats, after: Any, stream: StreamView) -> Shift:
    """How often each class is missed, for those that add the most errors."""
    classes = int(stream.layout.seen[0].classes)
    hits, labels = (np.bincount(after["label"], each, classes) for each in (errors(after), None))
    usual_hits, usual_labels = reference[FIRST_CLASS::2][:classes].T
    was = usual_hits / np.maximum(usual_labels, 1)
    shown = np.argsort(-abs(hits - was * labels), kind="stable")[:SHOWN_CLASSES]
    shown = shown[labels[shown] > 0]
    names = [stream.class_name(int(code)) for code in shown]
    now = hits[shown] / labels[shown]
    sizes = [int(usual_labels.sum()), int(labels.sum())]
    return Shift("share of each true class missed", names, was[shown].tolist(), now.tolist(), sizes)


def is_recall(signal: Any) -> Any:
    return (signal >= FIRST_CLASS) & (signal % 2 == FIRST_CLASS % 2)


def is_of_labels_alone(signal: Any) -> Any:
    """Whether it needs no score and no feature."""
    return (signal == OVERALL) | (signal >= FIRST_CLASS)


def _are_residuals(outcomes: Any) -> bool:
    return len(outcomes) > 0 and outcomes["hits"][-1] > 0


def _observations(outcomes: Any, signal: int) -> tuple[Ints, Flags]:
    """By label: the signal of this one's family that saw it, or -1, and whether it was a hit."""
    if _are_residuals(outcomes):
        bit = 1 << RESIDUAL_SIGNALS.index(signal) if signal in RESIDUAL_SIGNALS else 0
        return np.full(len(outcomes), signal if bit else -1), outcomes["hits"] & bit > 0
    if signal == RANKING:
        return np.where(outcomes["misranked"] >= 0, RANKING, -1), outcomes["misranked"] > 0
    if signal == OVERALL:
        observers = np.full(len(outcomes), OVERALL)
    elif signal == SEGMENT:
        observers = np.where(outcomes["side"] == INSIDE, SEGMENT, -1)
    elif signal < FIRST_CLASS:
        observers = np.where(outcomes["band"] >= 0, FIRST_BAND + outcomes["band"], -1)
    elif is_recall(signal):
        observers = FIRST_CLASS + 2 * outcomes["label"].astype(int)
    else:
        observers = FIRST_CLASS + 1 + 2 * outcomes["prediction"].astype(int)
    return observers, errors(outcomes)


def errors(outcomes: Any) -> Flags:
    return outcomes["label"] != outcomes["prediction"]
