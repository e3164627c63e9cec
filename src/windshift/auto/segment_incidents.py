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
from windshift.auto.incidents import CLEAR, furthest
from windshift.auto.late_incidents import LateIncidents
from windshift.auto.late_labels import LateLabels
from windshift.auto.onsets import changed_rows, standard_errors
from windshift.auto.outcomes import Change
from windshift.auto.performance import (
    FEW_LABELS,
    HARM,
    INSIDE,
    KEPT,
    OUTSIDE,
    OVERALL,
    SEGMENT,
    UNPLACED,
)
from windshift.auto.segment_search import Search, holds, rise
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


class SegmentIncidents(LateIncidents):
    def __init__(self, stream: StreamView, history: History) -> None:
        super().__init__(stream, history)
        self.segments: Segments = stream.watcher.segments
        self.segment_state = self.segments.scalars[0]

    def answer(self) -> Finding | None:
        finding = super().answer()
        if self.history.incident is not None:
            if self.scalars.labels >= self.segment_state.refine_at:
                self._refine()
            return finding
        if self.segment_state.conditions:
            if finding and self.history.lead == SEGMENT:
                finding = _with_segment(finding, self.stream.memory["segment"])
            self.segment_state.conditions, self.segment_state.must_recover = 0, False
            sides = self.performance.outcomes["side"]
            sides[sides == INSIDE] = OUTSIDE
            del self.stream.memory["segment"]
        finding = finding or self._answer_range()
        if self.scalars.labels >= self.segment_state.fit_at and self.history.incident is None:
            self._fit_ranges()
        return finding

    def _fit_ranges(self) -> None:
        """Take the remembered labels as the usual ones, unless they may hold a change."""
        state, labels = self.segment_state, self.scalars.labels
        state.fit_at = labels + FIRST_FIT
        if state.usual and self.scalars.since:
            state.fit_at = NEVER
        elif not (state.usual and self.segments.bank.progress().max() > 2 * SUSPICIOUS):
            keep_usual(self.segments, self.performance)
            fit_ranges(self.segments)
            more = min(max(3 * state.usual, FIRST_FIT), KEPT - state.usual)
            state.fit_at = NEVER if state.usual > KEPT // 2 else labels + more

    def _answer_range(self) -> Finding | None:
        bank = self.segments.bank
        while (progress := bank.progress()).max() > 1:
            if self._waits(SEGMENT):
                return None
            signal, bet = furthest(progress)
            if found := self._cause_of(signal, int(bank.bets["age"][signal, bet])):
                change = self._set_segment(*found)
                finding = super()._worsen(change)
                self._clear_ranges()
                self.segment_state.must_recover = self.scalars.lead == SEGMENT
                return finding and self._with_its_segment(finding)
            bank.bets["evidence"][signal], bank.signals["due"][signal] = 0, -1
        return None

    def _cause_of(self, signal: int, strides: int) -> tuple[Any, int] | None:
        """The conditions and the onset of a range's alarm, unless the other rows rose with it."""
        column, cell = divmod(signal, RANGES)
        placed = _places(self.stream, int(self.scalars.since))
        edges, guess = self.segments.edges[column], strides * int(STRIDES[RANGE_ERROR])
        places = placed[cells_of(self.segments.latest[placed, column], edges) == cell]
        if not len(places):
            return None
        onset = self._onset(places, self.segments.bank.signals["mean"][signal], guess)
        search = _search(self.stream, onset)
        if search.gain_over_bursts(cells_of(search.x[:, column], edges) == cell) < MARGIN:
            return None
        if (conditions := search.best(0.0, suspect=column)) is None:
            return None
        errors, labels, _, later = counts = search.split_by(conditions).inside
        places = placed[holds(conditions, self.segments.latest)[placed]]
        onset = self._onset(places, errors / labels, int(later))
        return (conditions, onset) if rise(counts) >= HARM else None

    def _worsen(self, change: Change, against_reference: bool = False) -> Finding | None:
        was_open = self.history.incident is not None
        finding = super()._worsen(change, against_reference)
        if not was_open and self.history.incident is not None:
            self._clear_ranges()
        if finding is None:
            return None
        self.segment_state.refine_at = self.scalars.labels + FEW_LABELS
        if self._is_of_segment(finding):
            return self._with_its_segment(finding)
        if (conditions := self._explaining(change.onset)) is None:
            return finding
        if self.scalars.lead != SEGMENT:
            self._adopt(conditions, change.onset)
        segment = self._described(conditions)
        summary = f"{finding.summary[:-1]}; the added errors are mostly where {described(segment)}."
        return _with_segment(replace(finding, summary=summary), segment)

    def _still_harmed(self, onset: int) -> Change | None:
        """The error rate can look well while a small segment is not."""
        if self.segment_state.must_recover and self.scalars.lead != SEGMENT:
            change, usual = self._since(SEGMENT, onset), self.performance.usual(SEGMENT)
            is_clear = standard_errors(change.after, usual, change.labels) > CLEAR
            if is_clear and change.after > usual + HARM:
                return change
        return super()._still_harmed(onset)

    def _clear_ranges(self) -> None:
        """The ranges' baselines must not keep the incident's first errors."""
        bank = self.segments.bank
        risen = np.flatnonzero(bank.progress().max(axis=1) > SUSPICIOUS)
        start_from_usual(self.segments, risen)
        forget_dependence(bank, risen)
        bank.bets["evidence"] = 0
        self.segment_state.refine_at = self.scalars.labels + FEW_LABELS

    def _refine(self) -> None:
        """Search again, each time that the labels since the last change have tripled."""
        onset = self.history.last_change
        waited = (self.row - onset) * self.performance.labelled(self.stream.now)
        self.segment_state.refine_at = self.scalars.labels + max(int(2 * waited), FEW_LABELS)
        conditions = self._explaining(onset)
        known = self.stream.memory.get("segment")
        if conditions is not None and self._described(conditions) != known:
            self._adopt(conditions, onset)

    def _explaining(self, onset: int) -> Any:
        """Conditions that hold most of the errors added since an onset, or None."""
        search = _search(self.stream, onset)
        if not 0 < search.usual < len(search.x):
            return None
        if (conditions := search.best(MARGIN)) is None:
            return None
        split = search.split_by(conditions)
        return conditions if split.share_of_errors > 0.5 and rise(split.inside) >= HARM else None

    def _adopt(self, conditions: Any, onset: int) -> None:
        change = self._set_segment(conditions, onset)
        restart(self.bank, SEGMENT, change.after * change.labels / 2, change.labels / 2)
        if self.scalars.lead == SEGMENT:
            self.scalars.lead = -1
            self._follow(change)

    def _set_segment(self, conditions: Any, onset: int) -> Change:
        """Make them the incident's segment."""
        split = _search(self.stream, onset).split_by(conditions)
        sides = self.performance.outcomes["side"]
        self.segments.conditions[: len(conditions)] = conditions
        self.segment_state.conditions = len(conditions)
        self.stream.memory["segment"] = self._described(conditions)
        placed = sides != UNPLACED
        sides[placed] = np.where(holds(conditions, self.segments.latest)[placed], INSIDE, OUTSIDE)
        errors, labels, later_errors, later = split.inside
        self.performance.reference[SEGMENT] = errors, labels
        self.performance.observed[SEGMENT] = max(split.share_of_rows * self.scalars.labels, 1)
        return Change(SEGMENT, onset, errors / labels, later_errors / max(later, 1), int(later))

    def _is_of_segment(self, finding: Finding) -> bool:
        """Whether its figures are the segment's own."""
        has_one = self.segment_state.conditions > 0
        return has_one and finding.measure == outcomes.measure_of(SEGMENT, self.stream).name

    def _with_its_segment(self, finding: Finding) -> Finding:
        segment = self.stream.memory["segment"]
        if not self._is_of_segment(finding):
            where = f"; the errors rose most where {described(segment)}."
            finding = replace(finding, summary=finding.summary[:-1] + where)
        return _with_segment(finding, segment)

    def _described(self, conditions: Any) -> Segment:
        found: Segment = {}
        for column, above, up_to in sorted(conditions, key=lambda each: each["column"]):
            feature = int(self.stream.watcher.features[column])
            name, ends = self.stream.feature_name(feature), {"above": above, "up_to": up_to}
            if math.isnan(above):
                found[name] = None
            elif self.stream.layout.categories[feature]:
                found[name] = self.stream.category_name(int(up_to))
            else:
                # Through text, so that single precision's 0.1 stays 0.1.
                found[name] = {end: float(str(at)) for end, at in ends.items() if np.isfinite(at)}
        return found

    def _onset(self, places: Ints, before: float, guess: int) -> int:
        labels = self.performance.outcomes.take(places)
        return int(labels["row"][-changed_rows(1.0 * outcomes.errors(labels), before, guess)])


def status(stream: StreamView) -> Status:
    plain, history = plain_status(stream), History.of(stream)
    segments: Segments = stream.watcher.segments
    if history.incident is None or not (count := segments.scalars[0].conditions):
        return plain
    split = _search(stream, history.last_change).split_by(segments.conditions[:count])
    segment, rows, errors = stream.memory["segment"], split.share_of_rows, split.share_of_errors
    if history.lead != SEGMENT and errors <= 0.5:
        return plain
    which = "Those" if history.lead == SEGMENT else f"The rows where {described(segment)}"
    summary = f"{plain.summary} {which} are {percentages(rows)[0]} of the labelled rows, "
    summary += f"and hold {errors:.0%} of the added errors."
    return replace(
        plain, summary=summary, segment=segment, segment_rows=rows, segment_errors=errors
    )


def _with_segment(finding: Finding, segment: Segment) -> Finding:
    return replace(finding, segment=segment, features=list(segment))


def _places(stream: StreamView, since: int) -> Ints:
    performance = stream.watcher.performance
    places = outcomes.places(performance, max(since, 0))
    return places[performance.outcomes["side"][places] != UNPLACED]


def _search(stream: StreamView, onset: int) -> Search:
    watcher, places = stream.watcher, _places(stream, onset)
    ring = watcher.performance.outcomes
    if LateLabels(stream).age(OVERALL) and (errors := outcomes.errors(ring[places])).any():
        # The newest rows have only their quick labels, so take all that came beside their errors.
        ages = (watcher.performance.scalars[0].labels - 1 - np.arange(len(ring))) % len(ring)
        placed = _places(stream, 0)
        places = placed[ages[placed] <= ages[places[errors]].max()]
    segments, usual = watcher.segments, int(watcher.segments.scalars[0].usual)
    x = np.concatenate([segments.usual[:usual], segments.latest.take(places, axis=0)])
    later_errors = outcomes.errors(ring)[places]
    wrong = np.concatenate([segments.usual_errors[:usual], later_errors])
    return Search(x, wrong, usual, segments.edges, stream.layout.categories[watcher.features] > 0)
