"""A classifier's incidents, where an alarm that the labels' order may have raised must be borne out
by their rows."""

import numpy as np

from windshift.auto import outcomes
from windshift.auto.evidence import SUSPICIOUS, restart
from windshift.auto.incidents import Incidents, furthest
from windshift.auto.outcomes import Change, is_of_labels_alone, is_recall
from windshift.auto.performance import (
    CLOSING,
    COUNT,
    FIRST_STRETCH,
    OPENING,
    OVERALL,
    SEGMENT,
    WARM_UP,
)
from windshift.events import Finding
from windshift.metrics.delays import MOST_ROWS

RISES = slice(3)  # the bets of a recall's signal that are on more errors
ROWS_A_LABEL = 1000  # that a look passes over, at most, for each label since the last


class LateIncidents(Incidents):
    def answer(self) -> Finding | None:
        scalars, labels = self.scalars, self.performance.reference[OVERALL, COUNT]
        if self.history.incident is not None and not scalars.first_harm:  # from before an upgrade
            scalars.first_harm = self.history.since + 1
        is_whole = scalars.reference_is_by_row and labels >= FIRST_STRETCH
        if scalars.is_late and (scalars.labels >= scalars.retake_at or not is_whole):
            self._retake_reference()
        return super().answer()

    def _record_harm(self, change: Change, against_reference: bool = False) -> Finding | None:
        if not self.scalars.first_harm:
            self.scalars.first_harm = change.onset + 1
            self._retake_reference()  # without the labels that raised the alarm
        return super()._record_harm(change, against_reference)

    def _retake_reference(self) -> None:
        scalars, history, reference = self.scalars, self.history, self.performance.reference
        if scalars.labels >= scalars.retake_at:
            scalars.retake_at = 3 * scalars.labels // 2
        taken = self.late.first_stretch()
        if taken is None or (scalars.first_harm and taken[:, COUNT].max() < WARM_UP):
            return
        known = is_of_labels_alone(np.arange(len(taken)))
        was = reference[:, COUNT] if scalars.reference_is_by_row else -1
        doubled = known & (taken[:, COUNT] > 2 * was)
        scalars.reference_is_by_row, reference[known] = True, taken[known]
        if history.incident is None:
            doubled[OPENING] = doubled[OVERALL]
            restart(self.bank, doubled, *taken[doubled].T)
        elif known[history.lead] and taken[history.lead, COUNT] >= WARM_UP:
            scalars.target = history.target = self._target(history.lead)

    def _worsen(self, change: Change, against_reference: bool = False) -> Finding | None:
        signal, late = change.signal, self.late
        if self._waits(signal):
            return None
        if not late.may_mislead(signal) or late.is_steady(signal, change.onset):
            return super()._worsen(change, against_reference)
        if found := self._rise(signal):
            return super()._worsen(found, against_reference and found.signal == OVERALL)
        self._dismiss()
        return None

    def _waits(self, signal: int) -> bool:
        """Put off a doubtful alarm for a few labels, by when a batch would show."""
        scalars = self.scalars
        if scalars.labels == scalars.quiet_until or not self.late.may_mislead(signal):
            return False
        if scalars.labels > scalars.quiet_until:
            scalars.quiet_until = scalars.labels + WARM_UP
        return True

    def _rise(self, alarmed: int) -> Change | None:
        """In the one class that is to blame, or else in the alarm's signal or the error rate."""
        history, rising = self.history, self.bank.progress()[:, RISES].max(axis=1) > SUSPICIOUS
        recalls = np.flatnonzero(rising & is_recall(np.arange(len(rising)))).tolist()
        for signal in dict.fromkeys([*recalls * (len(recalls) == 1), alarmed, OVERALL]):
            level = self._target(signal)
            if history.incident is not None and signal == history.lead:
                level = min(max(level, history.worst), 0.99)
            is_known = self.performance.reference[signal, COUNT] >= WARM_UP or signal == SEGMENT
            if is_known and (change := self.late.rise(signal, history.last_change, level)):
                return change
        return None

    def _improve(self, change: Change) -> Finding | None:
        if not self.late.may_mislead(change.signal):
            return super()._improve(change)
        falls = self.bank.bets[OVERALL:]  # which each batch of right answers would win again
        falls[falls["slope"] < 0] = 0
        return None

    def _close(self, change: Change) -> Finding | None:
        history, scalars, age = self.history, self.scalars, self.late.age(change.signal)
        if not age:
            return super()._close(change)
        if not is_of_labels_alone(change.signal):  # it must hold until the slow labels are in
            began = self.performance.observed[change.signal] - self.bank.bets["age"][CLOSING, 0]
            if began != scalars.recovery_began:
                scalars.recovery_began, scalars.recovery_shown = began, self.row
            if self.row - scalars.recovery_shown > age:
                return super()._close(change)
            self._put_off()
            return None
        if found := self.late.recovery(change, history.last_change, history.target):
            return super()._close(found)
        self._dismiss()
        return None

    def _give_up_lead(self) -> Finding | None:
        """Its labels may only be waiting behind a batch of others."""
        latest = self.late.fair(self.history.lead, 0)[-int(self.scalars.patience) :]
        if not (self.late.age(OVERALL) and len(outcomes.seen_by(latest, self.history.lead)[0])):
            return super()._give_up_lead()
        self._dismiss()
        return None

    def _dismiss(self) -> None:
        """The alarm came of the labels' order, or their rows have yet to bear it out."""
        progress = self.bank.progress()
        signal, _ = furthest(progress)  # the others have yet to be heard
        self.bank.bets["evidence"][signal, progress[signal] > 1] = 0
        self.scalars.review_at = self.scalars.labels + self.scalars.patience
        self._put_off()

    def _put_off(self) -> None:
        labels = self.scalars.labels
        self.scalars.quiet_until = labels + WARM_UP + min(labels, MOST_ROWS) // ROWS_A_LABEL
