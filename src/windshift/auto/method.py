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
    input_changes,
    residual_incidents,
    residual_reference,
    segment_incidents,
    segments,
)
from windshift.auto.columns import SCORE
from windshift.auto.evidence import Bank, restart
from windshift.auto.history import History
from windshift.auto.incidents import Incidents
from windshift.auto.input_changes import BREAKAGE, InputChange, column_of, restart_feature
from windshift.auto.pair import has_risen
from windshift.auto.performance import COUNT, HITS, OVERALL, WARM_UP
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

    version: ClassVar[int] = 3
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
        if watcher.scalars[0].wants_seasons:
            calendar.fit_seasons(watcher, float(stream.now.time))
        for at in range(len(watcher.embedded)):
            if watcher.embeddings.wants_fit(at):
                watcher.embeddings.fit_directions(at)
        history, findings = History.of(stream), []
        alarmed = history.last_alarm
        policy = residual_incidents.ResidualIncidents if stream.kind.regression else Incidents
        policy = segment_incidents.SegmentIncidents if len(watcher.segments.edges) else policy
        findings.append(policy(stream, history).answer())
        if watcher.residuals.scalars[0].wants_fit:
            residual_reference.refit(watcher.residuals, watcher.performance)
        if history.last_alarm != alarmed and (stream.deployed or history.incident):
            _after_concept_change(stream)
        while alarms := input_changes.alarms(stream):
            findings.append(_answer(InputChange(stream, alarms), history))
        history.keep(stream)
        return [each for each in findings if each]

    def status(self, stream: StreamView) -> Status:
        return (residual_incidents if stream.kind.regression else segment_incidents).status(stream)

    def end_reference(self, stream: StreamView) -> None:
        watcher: AutoWatcher = stream.watcher
        calendar.fit_seasons(watcher, float(stream.now.time))
        performance = watcher.performance
        if stream.kind.regression:
            residual_reference.end_reference(watcher.residuals, performance)
        s, counts = performance.scalars[0], performance.bank.signals["counts"][OVERALL:]
        if counts[0].sum() >= WARM_UP and s.deployed:
            s.has_reference = True
            hits = counts[:, 1] - performance.bank.signals["offsets"][OVERALL:]
            performance.reference[OVERALL:, COUNT] = counts.sum(axis=1)
            performance.reference[OVERALL:, HITS] = np.clip(hits, 0, counts.sum(axis=1))
            s.most_errors = performance.usual(OVERALL)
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


def _banks(watcher: AutoWatcher) -> list[Bank]:
    return [part for _, part in walk(watcher) if isinstance(part, Bank)]


def _after_concept_change(stream: StreamView) -> None:
    """New labels and predictions are part of it, and need no event of their own."""
    watcher: AutoWatcher = stream.watcher
    for shares in (watcher.predictions, watcher.labels):
        input_changes.restart_shares(shares)
    restart_feature(stream, SCORE, 0, [])
    watcher.budget.ask_for_training()
    if not stream.deployed:
        watcher.pair.retrain()


def _answer(change: InputChange, history: History) -> Finding | None:
    stream, is_news = change.stream, change.is_news() and change.figure.is_telling
    change.adopt(is_news)
    stream.watcher.budget.ask_for_check()
    if change.first.source == "labels" and stream.deployed:
        found = Incidents(stream, history).new_class(change.first.signal, change.onset)
        if found:
            return found
    if not is_news:
        return None
    finding, rates = change.finding(), stream.watcher.pair.rates()
    number = history.number_for(change.onset, change.row)
    rose, summary = rates and has_risen(*rates), finding.summary
    if rates and rose:
        summary = f"{summary[:-1]}; disagreement with a second classifier {moved(*rates)}."
    return dataclasses.replace(finding, incident=number, disagreement_rose=rose, summary=summary)
