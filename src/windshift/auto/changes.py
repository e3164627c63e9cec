"""Where a performance signal changed, its rate on each side, and the event that says so."""

import math
from typing import Literal

from windshift.auto import outcomes
from windshift.auto.history import History
from windshift.auto.late_labels import LateLabels
from windshift.auto.outcomes import Change
from windshift.auto.performance import (
    CLOSING,
    FEW_LABELS,
    OPENING,
    OVERALL,
    Performance,
)
from windshift.auto.wording import moved, percentages
from windshift.core.arrays import Floats
from windshift.events import Finding
from windshift.method import StreamView


class Changes:
    """Of one key, as it is at an alarm. It decides nothing, and changes nothing."""

    def __init__(self, stream: StreamView, history: History) -> None:
        self.stream, self.history, self.row = stream, history, int(stream.now.row)
        self.performance: Performance = stream.watcher.performance
        self.scalars, self.bank = self.performance.scalars[0], self.performance.bank
        self.late = LateLabels(stream)

    def _locate(self, alarmed: int, bet: int) -> Change:
        signal = {OPENING: OVERALL, CLOSING: int(self.scalars.lead)}.get(alarmed, alarmed)
        age, evidence, cost, slope = (
            self.bank.bets[field][alarmed, bet] for field in ("age", "evidence", "cost", "slope")
        )
        age = int(age)
        # The bet's evidence is a linear function of the hits since its onset.
        hits = min(max(round((evidence + cost * age) / slope), 0), age)
        before = self._level(signal, hits, age)
        if alarmed == OPENING:
            before = min(before, self.performance.usual(OVERALL))
        elif alarmed == CLOSING:
            before = max(before, self.history.worst)
        kept = outcomes.kept(self.performance, self.scalars.since)
        onset = outcomes.onset_of(kept, signal, before, age)
        is_uneven = self.late.age(signal) > 0
        if onset is not None and not is_uneven:
            return self._since(signal, onset)
        # It began before the remembered labels, or those are no fair sample of their rows.
        rows_a_label = (self.row + 1) / self.scalars.live_labels
        labels = age * self.scalars.labels / self.performance.observed[signal]
        onset = self.row - round(labels * rows_a_label) - (is_uneven and self.late.lag(signal))
        return Change(signal, max(onset, int(self.scalars.since)), before, hits / age, age)

    def _since(self, signal: int, onset: int) -> Change:
        hits = self._hits(signal, onset)
        total, labels = float(hits.sum()), len(hits)
        before = self._level(signal, total, labels)
        return Change(signal, onset, before, total / labels if labels else before, labels)

    def _hits(self, signal: int, since: int = 0) -> Floats:
        return outcomes.seen_by(self.late.fair(signal, since), signal)[1]

    def _counts(self, since: int) -> tuple[Floats, Floats]:
        return outcomes.counts(self.late.fair(OVERALL, since), len(self.bank.signals))

    def _labels(self, since: int) -> int:
        return len(outcomes.places(self.performance, since))

    def _baseline_labels(self) -> float:
        return float(self.bank.signals["counts"][OVERALL].sum())

    def _level(self, signal: int, later_hits: float, later: float) -> float:
        """A signal's baseline, less the observations since an onset."""
        misses, hits = self.bank.signals["counts"][signal, :2].tolist()
        if misses + hits - later < 1:
            return self.performance.usual(signal)
        return _rate(hits - later_hits, misses + hits - later)

    def _rate_while_open(self, recovery: Change) -> float:
        since, scalars = self.history.since, self.scalars
        rows, hits = outcomes.seen_by(self.late.fair(recovery.signal, since), recovery.signal)
        hits = hits[rows < recovery.onset]
        if len(hits) >= FEW_LABELS or (len(hits) and rows[0] == since):
            return float(hits.mean())
        if recovery.signal == self.history.lead and scalars.count > recovery.labels:
            later_hits = recovery.after * recovery.labels
            return _rate(scalars.hits - later_hits, scalars.count - recovery.labels)
        return recovery.before

    def _finding(self, change: Change, direction: Literal["worse", "better"]) -> Finding:
        measure, is_open = outcomes.measure_of(change.signal, self.stream), self.history.incident
        before, after = measure.of(change.before), measure.of(change.after)
        summary = f"{measure.subject} {moved(before, after)} since about row {change.onset:,}"
        if (change.after > change.before) != (direction == "worse") or before == after:
            before = math.nan
            summary = f"{measure.subject} is {percentages(after)[0]} since row {change.onset:,}"
        if change.labels < FEW_LABELS:
            summary += f", judging by {change.labels} labels"
        if direction == "better":
            usual = percentages(measure.of(self.performance.usual(change.signal)))[0]
            summary += f"; {'it is not yet shown to be' if is_open else 'that is'} back near its "
            summary += f"reference, {usual}"
        later = outcomes.kept(self.performance, change.onset)
        return Finding(
            kind="concept",
            onset=change.onset,
            summary=summary + ".",
            measure=measure.name,
            before=before,
            after=after,
            direction=direction,
            shifts=[outcomes.errors_by_class(self.performance.reference, later, self.stream)],
            status="degraded" if is_open else "ok",
            incident=self.history.incident,
        )


def _rate(hits: float, observations: float) -> float:
    return min(max(float(hits / observations), 0.0), 1.0)
