"""The default method's settings, and what it does when its watcher asks for Python."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from windshift.auto import (
    baselines,
    calendar,
    residual_incidents,
    residual_reference,
    segment_incidents,
    segments,
)
from windshift.auto.columns import SCORE
from windshift.auto.evidence import Bank, restart
from windshift.auto.history import History
from windshift.auto.incidents import Incidents
from windshift.auto.input_alarms import BREAKAGE, alarms, column_of, restart_feature, restart_shares
from windshift.auto.input_changes import InputChange
from windshift.auto.late_incidents import LateIncidents
from windshift.auto.pair import has_risen
from windshift.auto.performance import COUNT, HITS, OVERALL, WARM_UP, Performance
from windshift.auto.watcher import AutoWatcher, new_watcher
from windshift.auto.wording import moved
from windshift.core.arrays import walk
from windshift.core.layout import Capacity
from windshift.errors import require
from windshift.events import Finding
from windshift.method import Method, StreamKind, StreamView
from windshift.status import Status


@dataclass(frozen=True)
class Auto(Method):
    """Watches the errors and the inputs, with at most one false alarm in so many rows."""

    false_alarm_every: float = 500_000
    label_budget: float | None = None  # the share of the labels that it may ask for

    version: ClassVar[int] = 2
    needs_classes: ClassVar[bool] = False
    relearns: ClassVar[bool] = True

    def __post_init__(self) -> None:
        every, budget = self.false_alarm_every, self.label_budget
        require(
            isinstance(every, Real) and 100 <= every <= 1e15,
            f"false_alarm_every must be a number of rows from 100 to 10^15, not {every!r}",
        )
        require(
            budget is None or (isinstance(budget, Real) and 0 < budget <= 1),
            f"label_budget must be above 0 and at most 1, not {budget!r}",
        )

    def start(self, capacity: Capacity, seed: int, kind: StreamKind) -> AutoWatcher:
        every = float(self.false_alarm_every)
        watcher = new_watcher(capacity, seed, kind, every, self.label_budget)
        restart(watcher.performance.bank, [])  # compiled now, and not at the first drift
        return watcher

    def react(self, stream: StreamView) -> list[Finding]:
        watcher: AutoWatcher = stream.watcher
        history = History.of(stream)
        if watcher.scalars[0].wants_seasons:
            calendar.fit_seasons(watcher, float(stream.now.time))
            calendar.retarget(stream, history)
        for at in range(len(watcher.embedded)):
            if watcher.embeddings.wants_fit(at):
                watcher.embeddings.fit_directions(at)
        last_alarm = history.last_alarm
        findings = [_incidents(stream, history).answer()]
        if history.last_alarm != last_alarm and (stream.deployed or history.incident):
            _after_concept_change(stream)
        while found := alarms(stream):
            findings.append(_answer(InputChange(stream, found), history))
        history.keep(stream)
        return [each for each in findings if each]

    def status(self, stream: StreamView) -> Status:
        return (residual_incidents if stream.kind.regression else segment_incidents).status(stream)

    def end_reference(self, stream: StreamView) -> None:
        watcher: AutoWatcher = stream.watcher
        calendar.fit_seasons(watcher, float(stream.now.time), ends_reference=True)
        performance = watcher.performance
        if stream.kind.regression:
            residual_reference.end_reference(watcher.residuals, performance)
        _keep_reference(performance)
        for bank in _banks(watcher):
            bank.signals["due"], bank.bets["evidence"] = -1, 0.0
        segments.end_reference(watcher.segments, performance)
        # A reference need not have all that production has.
        for column in np.flatnonzero(np.isnan(watcher.columns.columns["previous"])).tolist():
            restart_feature(stream, column, 0, list(BREAKAGE))

    def columns_changed(self, stream: StreamView, features: list[int]) -> None:
        for feature in set(features) & set(stream.watcher.features.tolist()):
            restart_feature(stream, column_of(stream.watcher, feature), 0, list(BREAKAGE))

    def reconfigure(self, stream: StreamView) -> None:
        for bank in _banks(stream.watcher):
            bank.signals["due"] = -1

    def baselines(self, watcher: AutoWatcher) -> dict[str, np.ndarray]:
        return baselines.saved(watcher)

    def restore(self, stream: StreamView, saved: Mapping[str, np.ndarray]) -> None:
        baselines.restore(stream, saved)


def _keep_reference(performance: Performance) -> None:
    """Take a deployed model's baselines, less their seasons, as how it does when it is good."""
    scalars, signals = performance.scalars[0], performance.bank.signals
    counts = signals["counts"][OVERALL:].sum(axis=1)
    if counts[0] >= WARM_UP and scalars.deployed:
        hits = signals["counts"][OVERALL:, 1] - signals["offsets"][OVERALL:]
        performance.reference[OVERALL:, HITS] = np.clip(hits, 0, counts)
        performance.reference[OVERALL:, COUNT] = counts
        scalars.has_reference = True


def _banks(watcher: AutoWatcher) -> list[Bank]:
    return [part for _, part in walk(watcher) if isinstance(part, Bank)]


def _incidents(stream: StreamView, history: History) -> Incidents:
    if stream.kind.regression:
        return residual_incidents.ResidualIncidents(stream, history)
    if len(stream.watcher.segments.edges):
        return segment_incidents.SegmentIncidents(stream, history)
    return LateIncidents(stream, history)


def _after_concept_change(stream: StreamView) -> None:
    """The labels' and predictions' new shares are part of it, and need no event of their own."""
    watcher: AutoWatcher = stream.watcher
    for shares in (watcher.predictions, watcher.labels):
        restart_shares(shares)
    restart_feature(stream, SCORE, 0, [])
    watcher.budget.ask_for_training()
    if not stream.deployed:
        watcher.pair.retrain()


def _answer(change: InputChange, history: History) -> Finding | None:
    stream, main = change.stream, change.main
    is_news = change.is_news() and change.figure.is_telling
    finding = change.finding() if is_news else None
    code = change.moved_class if main.source == "labels" and stream.deployed else None
    change.adopt(is_news)
    stream.watcher.budget.ask_for_check()
    if code is not None and (missed := Incidents(stream, history).new_class(code, change.onset)):
        return missed
    if finding is None:
        return None
    number, rates = history.number_for(change.onset, change.row), stream.watcher.pair.rates()
    rose, summary = rates and has_risen(*rates), finding.summary
    if rates and rose:
        summary = f"{summary[:-1]}; disagreement with a second classifier {moved(*rates)}."
    return dataclasses.replace(finding, incident=number, disagreement_rose=rose, summary=summary)
