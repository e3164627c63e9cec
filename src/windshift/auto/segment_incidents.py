"""A deployed classifier's incidents, with the segment that holds their added errors.

An incident follows at most one segment, whose errors are then the performance signal `SEGMENT`.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from windshift.auto import outcomes
from windshift.auto.evidence import SUSPICIOUS, forget_dependence, restart
from windshift.auto.history import History
from windshift.auto.incidents import CLEAR, Change, Incidents
from windshift.auto.onsets import changed_rows, standard_errors
from windshift.auto.performance import (
    FEW_LABELS,
    HARM,
    INSIDE,
    KEPT,
    OUTSIDE,
    SEGMENT,
    UNPLACED,
)
from windshift.auto.segment_search import Labelled, Search, holds, rise
from windshift.auto.segments import (
    FIRST_FIT,
    NEVER,
    RANGES,
    Segments,
    cells_of,
    fit_ranges,
    keep_usual,
    start_from_usual,
)
from windshift.auto.signals import RANGE_ERROR, STRIDES
from windshift.auto.status import plain_status
from windshift.auto.wording import percentages
from windshift.core.arrays import Ints
from windshift.events import Finding, Segment, described
from windshift.method import StreamView
from windshift.status import Status

MARGIN = 3.0  # nats over chance, to name a segment that raised no alarm of its own


class SegmentIncidents(Incidents):
    def __init__(self, stream: StreamView, history: History) -> None:
        super().__init__(stream, history)
        self.segments: Segments = stream.watcher.segments
        self.own = self.segments.scalars[0]

    def answer(self) -> Finding | None:
        finding = super().answer()
        if self.history.incident is not None:
            if self.s.labels >= self.own.refine_at:
                self._refine()
            return finding
        if self.own.conditions:
            if finding and self.history.lead == SEGMENT:
                finding = _with_segment(finding, self.stream.memory["segment"])
            self.own.conditions, self.own.must_recover = 0, False
            sides = self.performance.outcomes["side"]
            sides[sides == INSIDE] = OUTSIDE
            del self.stream.memory["segment"]
        finding = finding or self._answer_range()
        if self.s.labels >= self.own.fit_at and self.history.incident is None:
            self._fit()
        return finding

    def _fit(self) -> None:
        """Take the remembered labels as the usual ones, unless they may hold a change."""
        self.own.fit_at = self.s.labels + FIRST_FIT
        if self.own.usual and self.s.since:
            self.own.fit_at = NEVER
        elif not (self.own.usual and self.segments.bank.progress().max() > 2 * SUSPICIOUS):
            keep_usual(self.segments, self.performance)
            fit_ranges(self.segments)
            usual = int(self.own.usual)
            more = min(max(3 * usual, FIRST_FIT), KEPT - usual)
            self.own.fit_at = NEVER if usual > KEPT // 2 else self.s.labels + more

    def _answer_range(self) -> Finding | None:
        bank = self.segments.bank
        while (progress := bank.progress()).max() > 1:
            signal, bet = map(int, np.unravel_index(progress.argmax(), progress.shape))
            if found := self._behind(signal, int(bank.bets[signal, bet].age)):
                change = self._mark(*found)
                finding = super()._worsen(change, False)
                self._begin()
                self.own.must_recover = self.s.lead == SEGMENT
                return finding and self._named(finding)
            bank.bets["evidence"][signal], bank.signals["due"][signal] = 0, -1
        return None

    def _behind(self, signal: int, strides: int) -> tuple[Any, int] | None:
        """The conditions and the onset of a range's alarm, unless the other rows rose with it."""
        (column, cell), places = divmod(signal, RANGES), _places(self.stream, int(self.s.since))
        edges, guess = self.segments.edges[column], strides * int(STRIDES[RANGE_ERROR])
        places = places[cells_of(self.segments.latest[places, column], edges) == cell]
        if not len(places):
            return None
        onset = self._onset(places, self.segments.bank.signals["mean"][signal], guess)
        search = _search(self.stream, onset)
        inside = [cells_of(x[:, column], edges) == cell for x, _ in (search.before, search.after)]
        if search.gain_over_bursts(*inside) < MARGIN:
            return None
        if (conditions := search.best(0.0)) is None:
            return None
        errors, labels, _, later = counts = search.split_by(conditions).inside
        places = _places(self.stream, int(self.s.since))
        places = places[holds(conditions, self.segments.latest[places])]
        onset = self._onset(places, errors / labels, int(later))
        return (conditions, onset) if rise(*counts) >= HARM else None

    def _worsen(
        self, change: Change, against_reference: bool, lead: int | None = None
    ) -> Finding | None:
        was_open = self.history.incident is not None
        finding = super()._worsen(change, against_reference, lead)
        if not was_open and self.history.incident is not None:
            self._begin()
        if finding is None:
            return None
        self.own.refine_at = self.s.labels + FEW_LABELS
        if finding.measure == self._measure():
            return self._named(finding)
        if (conditions := self._explaining(change.onset)) is None:
            return finding
        if self.s.lead != SEGMENT:
            self._adopt(conditions, change.onset)
        segment = self._segment(conditions)
        summary = f"{finding.summary[:-1]}; the added errors are mostly where {described(segment)}."
        return _with_segment(replace(finding, summary=summary), segment)

    def _still_harmed(self, onset: int) -> Change | None:
        """The error rate can look well while a small segment is not."""
        if self.own.must_recover and self.s.lead != SEGMENT:
            change, usual = self._since(SEGMENT, onset), self.performance.usual(SEGMENT)
            is_clear = standard_errors(change.after, usual, change.labels) > CLEAR
            if is_clear and change.after > usual + HARM:
                return change
        return super()._still_harmed(onset)

    def _begin(self) -> None:
        """The ranges' baselines must not keep the incident's first errors."""
        bank = self.segments.bank
        risen = np.flatnonzero(bank.progress().max(axis=1) > SUSPICIOUS)
        start_from_usual(self.segments, risen)
        forget_dependence(bank, risen)
        bank.bets["evidence"] = 0
        self.own.refine_at = self.s.labels + FEW_LABELS

    def _refine(self) -> None:
        """Each time that the labels since the last change have tripled."""
        onset = self.history.last_change
        waited = (self.row - onset) * self.performance.labelled(self.stream.now)
        self.own.refine_at = self.s.labels + max(int(2 * waited), FEW_LABELS)
        conditions = self._explaining(onset)
        if conditions is not None and self._segment(conditions) != self.stream.memory.get(
            "segment"
        ):
            self._adopt(conditions, onset)

    def _explaining(self, onset: int) -> Any:
        """Conditions that hold most of the errors added since an onset, or None."""
        search = _search(self.stream, onset)
        if not (self.own.usual and len(search.after.x)):
            return None
        if (conditions := search.best(MARGIN)) is None:
            return None
        split = search.split_by(conditions)
        return conditions if split.share_of_errors > 0.5 and rise(*split.inside) >= HARM else None

    def _adopt(self, conditions: Any, onset: int) -> None:
        change = self._mark(conditions, onset)
        restart(self.bank, SEGMENT, change.after * change.labels / 2, change.labels / 2)
        if self.s.lead == SEGMENT:
            self.s.lead = -1
            self._follow(change)

    def _mark(self, conditions: Any, onset: int) -> Change:
        """Make them the incident's segment."""
        split, sides = (
            _search(self.stream, onset).split_by(conditions),
            self.performance.outcomes["side"],
        )
        self.segments.conditions[: len(conditions)] = conditions
        self.own.conditions = len(conditions)
        self.stream.memory["segment"] = self._segment(conditions)
        placed = sides != UNPLACED
        sides[placed] = np.where(holds(conditions, self.segments.latest[placed]), INSIDE, OUTSIDE)
        errors, labels, later_errors, later = split.inside
        self.performance.reference[SEGMENT] = errors, labels
        self.performance.observed[SEGMENT] = max(split.share_of_rows * self.s.labels, 1)
        return Change(SEGMENT, onset, errors / labels, later_errors / max(later, 1), int(later))

    def _measure(self) -> str | None:
        return outcomes.measure_of(SEGMENT, self.stream).name if self.own.conditions else None

    def _named(self, finding: Finding) -> Finding:
        segment = self.stream.memory["segment"]
        if finding.measure != self._measure():
            where = f"; the errors rose most where {described(segment)}."
            finding = replace(finding, summary=finding.summary[:-1] + where)
        return _with_segment(finding, segment)

    def _segment(self, conditions: Any) -> Segment:
        found: Segment = {}
        for column, above, up_to in np.sort(conditions, order="column"):
            feature = int(self.stream.watcher.features[column])
            name, ends = self.stream.feature_name(feature), {"above": above, "up_to": up_to}
            if math.isnan(above):
                found[name] = None
            elif self.stream.layout.categories[feature]:
                found[name] = self.stream.category_name(int(up_to))
            else:
                found[name] = {end: float(str(at)) for end, at in ends.items() if np.isfinite(at)}
        return found

    def _onset(self, places: Ints, before: float, guess: int) -> int:
        labels = self.performance.outcomes[places]
        wrong = 1.0 * (labels["label"] != labels["prediction"])
        return int(labels["row"][-changed_rows(wrong, before, guess)])


def status(stream: StreamView) -> Status:
    own, history = plain_status(stream), History.of(stream)
    segments: Segments = stream.watcher.segments
    if history.incident is None or not (count := segments.scalars[0].conditions):
        return own
    split = _search(stream, history.last_change).split_by(segments.conditions[:count])
    segment, rows, errors = stream.memory["segment"], split.share_of_rows, split.share_of_errors
    if history.lead != SEGMENT and errors <= 0.5:
        return own
    which = "Those" if history.lead == SEGMENT else f"The rows where {described(segment)}"
    summary = f"{own.summary} {which} are {percentages(rows)[0]} of the labelled rows, "
    summary += f"and hold {errors:.0%} of the added errors."
    return replace(own, summary=summary, segment=segment, segment_rows=rows, segment_errors=errors)


def _with_segment(finding: Finding, segment: Segment) -> Finding:
    return replace(finding, segment=segment, features=list(segment))


def _places(stream: StreamView, since: int) -> Ints:
    performance = stream.watcher.performance
    places = outcomes.places(performance, max(since, 0))
    return places[performance.outcomes["side"][places] != UNPLACED]


def _search(stream: StreamView, onset: int) -> Search:
    watcher, places = stream.watcher, _places(stream, onset)
    segments, labels = watcher.segments, watcher.performance.outcomes[places]
    usual = slice(segments.scalars[0].usual)
    return Search(
        Labelled(segments.usual[usual], segments.usual_errors[usual]),
        Labelled(segments.latest[places], labels["label"] != labels["prediction"]),
        stream.layout.categories[watcher.features] > 0,
    )
