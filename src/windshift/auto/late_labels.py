"""Judges late labels by their rows, where the order in which they come would mislead.

If some labels come sooner than others, those that arrive together are a biased sample: at a
stream's start, at its end, and with each batch. An alarm is then only a reason to look. Two things
still hold: the labels of rows that are old enough, and the errors that have come for each row.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from windshift.auto import outcomes
from windshift.auto.bets import moved_rate
from windshift.auto.history import History
from windshift.auto.outcomes import Change, is_of_labels_alone, is_recall
from windshift.auto.performance import (
    COUNT,
    FEW_LABELS,
    FIRST_CLASS,
    FIRST_STRETCH,
    HARM,
    OUTCOME,
    OVERALL,
    RANKING,
    WARM_UP,
    Performance,
)
from windshift.core.arrays import Floats
from windshift.method import StreamView
from windshift.metrics import delays
from windshift.metrics.rows import Rows
from windshift.metrics.windows import Windows

RISES = (1.0, 0.25)  # standard deviations: the moves that are looked for


class LateLabels:
    """One key's, as they are now."""

    def __init__(self, stream: StreamView) -> None:
        self.stream, self.row = stream, int(stream.now.row)
        self.performance: Performance = stream.watcher.performance
        self.scalars = self.performance.scalars[0]

    def age(self, signal: int) -> float:
        """From which the rows are a fair sample for a signal."""
        if not self.scalars.is_late:
            return 0
        age = self._windows.fair_age
        return self._age_by_class if age and (signal == RANKING or is_recall(signal)) else age

    def may_mislead(self, signal: int) -> bool:
        return self.age(signal) > 0 or self._is_too_early(signal)

    def is_steady(self, signal: int, onset: int) -> bool:
        """Whether each kind of label has flowed as the rows did, so that their mix is fair."""
        age, labels = self.age(signal), self._labels_of(signal)
        if not 0 < age < onset - self.scalars.since:  # labels from before then do not count
            return False
        rows = min(2 * age, self.row)
        return not any(_batches(labels.where(labels.arrival > self.row - rows), rows))

    def lag(self, signal: int) -> int:
        """The rows by which most of its errors are late, at least."""
        labels = self._labels_of(signal)
        waits = (labels.arrival - labels.row)[labels.label != labels.prediction]
        return int(np.quantile(waits, 0.25)) if len(waits) else 0

    def fair(self, signal: int, since: int) -> Any:
        """As `outcomes.kept`, without the labels that are too young."""
        if not (age := self.age(signal)) or not is_of_labels_alone(signal):
            return outcomes.kept(self.performance, since)
        return self._of_age(age, since, math.inf)

    def first_stretch(self) -> Floats | None:
        """A reference from the first rows' labels, where those that came first would be biased."""
        scalars = self.scalars
        is_final = scalars.has_reference or (scalars.since and not scalars.deployed)
        if is_final or self.row >= delays.MOST_ROWS or not self.age(OVERALL):
            return None
        is_known = self.performance.reference[OVERALL, COUNT] >= FEW_LABELS
        if is_known and self._windows.history.open.row[0] > 0:  # the first rows are no longer held
            return None
        since, until = self._first_rows()
        fair = self._of_age(self.age(OVERALL), since, until)
        stretches = outcomes.errors(fair)[: len(fair) // FIRST_STRETCH * FIRST_STRETCH]
        rates = stretches.reshape(-1, FIRST_STRETCH).mean(axis=1)
        if (is_better := rates < rates[:1] - 2 * HARM).any():  # as `Incidents._outgrow`
            fair = fair[is_better.argmax() * FIRST_STRETCH :]
            since = fair["row"][0]
        reference, by_class = (
            np.column_stack(outcomes.counts(each, len(self.performance.reference)))
            for each in (fair, self._of_age(self._age_by_class, since, until))
        )
        reference[FIRST_CLASS::2] = by_class[FIRST_CLASS::2]  # a recall need not wait for others
        first = outcomes.errors(fair[:FIRST_STRETCH])
        reference[OVERALL] = first.sum(), len(first)
        return reference

    def rise(self, signal: int, since: int, level: float) -> Change | None:
        """The stretch of rows with clearly more of a signal's hits than a rate of `level` gives.

        The labels that are still due count as right.
        """
        is_vouched_for = self.scalars.has_reference or self.scalars.reference_is_by_row
        if not is_vouched_for and self.age(OVERALL):
            return None
        rows = self._rows.where(self._rows.row >= since)
        # Only the latest labels show the other signals, which can only leave hits out.
        labels = outcomes.kept(self.performance, since)
        labels = _outcomes(rows.labelled()) if is_of_labels_alone(signal) else labels
        seen, wrong = outcomes.seen_by(labels, signal)
        places = rows.row.searchsorted(seen).clip(max=len(rows) - 1)
        observed, hits = (np.bincount(places, each, len(rows)) for each in (None, wrong))
        age = self.age(signal) or self.age(OVERALL) or math.inf
        due = self._share(signal) * self._labelled_share(age)
        past = int(rows.row.searchsorted(self.row - 2 * age))  # what ended then is no news
        for size in RISES:
            ratio = moved_rate(level, size) / level
            gain, cost = math.log(ratio), (ratio - 1) * level  # as of Poisson counts
            stretch = _best_stretch(gain * hits - cost * due, past)
            total = hits[stretch].sum()
            count = max(due * (stretch.stop - stretch.start), observed[stretch].sum())
            if gain * total - cost * count > self._limit(signal, cost * count, level):
                onset = int(rows.row[stretch.start])
                # Else the first stretch may only lack errors that are still to come for it too.
                if is_vouched_for or onset > self.row - onset:
                    return Change(signal, onset, level, total / count, round(count))
        return None

    def recovery(self, change: Change, since: int, target: float) -> Change | None:
        """That of an incident's lead, as far as the rows bear it out."""
        signal = change.signal
        rows, hits = outcomes.seen_by(self.fair(signal, since), signal)
        harmed = max(change.before, moved_rate(target, RISES[-1]))
        harmed = min(harmed, target + HARM, (1 + target) / 2)
        gains = np.log(np.where(hits, target / harmed, (1 - target) / (1 - harmed)))
        evidence = gains[::-1].cumsum()
        if evidence.max(initial=0) < math.log(FIRST_STRETCH):
            return None
        count = int(evidence.argmax()) + 1
        onset = int(rows[-count])
        if self.rise(signal, onset, target):
            return None
        return Change(signal, onset, change.before, float(hits[-count:].mean()), count)

    def _first_rows(self) -> tuple[int, float]:
        """Those before the first incident; or if that began at once, those after it."""
        history, onset = History.of(self.stream), self.scalars.first_harm - 1
        if onset < 0:
            return 0, math.inf
        if onset < FEW_LABELS and history.incident is None:
            return history.since, math.inf
        return 0, onset

    def _of_age(self, age: float, since: int, until: float) -> Any:
        rows = self._rows
        is_within = (rows.row >= since) & (rows.row < until)
        return _outcomes(rows.where(delays.is_fair(rows, self.row, age) & is_within))

    def _limit(self, signal: int, cost: float, level: float) -> float:
        """As a bet's, it is longer by what the reference's own error could add."""
        hits = level * self.performance.reference[signal, COUNT]
        allowance = max(float(self.performance.bank.signals["allowance"][OVERALL]), 1.0)
        every = self.stream.watcher.scalars[0].every
        return allowance * math.log(every) + 2 * cost / math.sqrt(hits + 1)

    def _share(self, signal: int) -> float:
        """Of the labels, that a signal observes."""
        counts = self.performance.reference[:, COUNT]
        if is_recall(signal):
            return float(counts[signal] / counts[FIRST_CLASS::2].sum())
        return float(self.performance.observed[signal] / self.scalars.labels)

    def _labelled_share(self, age: float) -> float:
        """Of the rows, in the end; all of them until that shows."""
        old = self._rows.where(self.row - self._rows.row >= age)
        return (len(old.labelled()) + FEW_LABELS) / (len(old) + FEW_LABELS)

    def _is_too_early(self, signal: int) -> bool:
        """Whether the labels may yet prove to come at different speeds."""
        if not self.scalars.is_late:  # errors alone, of some rows, may be complaints
            is_partial = self.scalars.live_labels <= self.row and not self.stream.kind.regression
            return bool(is_partial and outcomes.errors(outcomes.kept(self.performance)).all())
        labels = self._labels_of(signal)
        waits, wrong = labels.arrival - labels.row, labels.label != labels.prediction
        if len(set(_batches(labels, self.row + 1))) > 1:
            return True
        groups = [waits[wrong], waits[~wrong]]
        if not self.scalars.has_reference:  # a bias since the first label is no rise
            return min(map(len, groups)) < WARM_UP
        if not is_recall(signal):
            is_usual = labels.label == np.bincount(self._rows.prediction.astype(int)).argmax()
            groups += [waits[is_usual], waits[~is_usual]]
        soonest = waits.min(initial=self.row)
        return any(delays.is_still_coming(each - soonest, self.row - soonest) for each in groups)

    def _labels_of(self, signal: int) -> Rows:
        rows = self._rows.labelled()
        return rows.where(rows.label == (signal - FIRST_CLASS) // 2) if is_recall(signal) else rows

    @cached_property
    def _windows(self) -> Windows:
        return self.stream.windows()

    @cached_property
    def _rows(self) -> Rows:
        return self._windows.history.open.latest(delays.MOST_ROWS).predicted()

    @cached_property
    def _age_by_class(self) -> float:
        history, classes = self._windows.history, self._windows.given.classes
        return delays.fair_age(history.open, history.baseline.labelled, classes, by_class=True)


def _batches(labels: Rows, rows: float) -> list[bool]:
    """Whether the errors came in any batch, and whether the right answers did."""
    wrong = labels.label != labels.prediction
    return [delays.has_batch(labels.arrival[each], rows) for each in (wrong, ~wrong)]


def _outcomes(labelled: Rows) -> Any:
    found = np.zeros(len(labelled), OUTCOME)
    for name in ("row", "label", "prediction"):
        found[name] = getattr(labelled, name)
    found["band"] = found["misranked"] = -1
    return found


def _best_stretch(gains: Floats, first_stop: int) -> slice:
    totals = np.append(0, gains.cumsum())
    stop = first_stop + int((totals - np.minimum.accumulate(totals))[first_stop:].argmax())
    return slice(stop - int(totals[stop::-1].argmin()), stop)
