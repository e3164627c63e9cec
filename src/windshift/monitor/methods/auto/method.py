"""The default method's settings, and how it makes one event of all the alarms of one incident."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar

from windshift.core.layout import Capacity
from windshift.errors import require
from windshift.events import Finding
from windshift.method import Method, StreamKind, StreamView
from windshift.monitor.methods.auto.incidents import loosen, moved, settle
from windshift.monitor.methods.auto.inputs import explain_inputs, restart_outputs
from windshift.monitor.methods.auto.pair import has_risen
from windshift.monitor.methods.auto.watcher import AutoWatcher, new_watcher

AFTERSHOCK = 1000  # rows


@dataclass(frozen=True)
class Auto(Method):
    """Watches the errors and the inputs, with at most one false alarm in so many rows."""

    false_alarm_every: float = 500_000
    label_budget: float | None = None  # the share of the labels that it may ask for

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
        return new_watcher(
            capacity, seed, float(self.false_alarm_every), self.label_budget, kind.deployed
        )

    def columns_changed(self, stream: StreamView, features: list[int]) -> None:
        stream.restart_watcher()

    def react(self, stream: StreamView) -> list[Finding]:
        watcher: AutoWatcher = stream.watcher
        s = watcher.scalars[0]
        concept = onset = None
        if s.errors_alarm:
            s.errors_alarm = False
            onset, concept = settle(watcher.errors, stream, int(s.shifted_at))
            if onset is None:
                return []
            watcher.budget.start_lesson()
            if not watcher.errors.scalars[0].deployed:
                watcher.pair.retrain()
                stream.relearn(onset)
        shift = _explain_shift(watcher, stream) if s.waiting_since >= 0 else None
        if onset is not None:
            restart_outputs(watcher.inputs)
            restart_outputs(watcher.shares.labels)
        if concept:
            return [_joined(concept, shift) if shift else concept]
        return [shift] if shift and not _follows_concept(watcher, shift, stream) else []


def _explain_shift(watcher: AutoWatcher, stream: StreamView) -> Finding | None:
    """Answer the waiting alarms from the inputs and the class shares."""
    s, row = watcher.scalars[0], int(stream.now.row)
    of_inputs = explain_inputs(watcher.inputs, stream) if s.inputs_alarm else None
    of_shares = watcher.shares.explain(stream) if s.shares_alarm else None
    found = _joined(of_shares, of_inputs) if of_shares and of_inputs else of_shares or of_inputs
    kinds = s.inputs_alarm + 2 * int(s.shares_alarm)
    if found and kinds != s.shifted_kinds and _began_by(found, s.shifted_at, row):
        found = None  # the other kind of evidence has told of it
    s.inputs_alarm = s.shares_alarm = False
    s.waiting_since, s.shifted_at, s.shifted_kinds = -1, row, kinds
    loosen(watcher.errors)
    rates = watcher.pair.rates()
    if found is None or rates is None:
        return found
    if has_risen(*rates):
        verdict = f"Disagreement between the model and a second classifier {moved(*rates)}."
        return replace(found, disagreement_rose=True, summary=_and(found.summary, verdict))
    verdict = "Disagreement between the model and a second classifier did not rise."
    return replace(found, disagreement_rose=False, summary=_and(found.summary, verdict))


def _follows_concept(watcher: AutoWatcher, shift: Finding, stream: StreamView) -> bool:
    alarm = watcher.errors.scalars[0].last_alarm
    if alarm >= 0 and not shift.features:  # new labels or outputs are what a concept drift brings
        alarm += AFTERSHOCK
    return _began_by(shift, alarm, int(stream.now.row))


def _began_by(found: Finding, alarm: int, row: int) -> bool:
    """Whether a change may have begun by an earlier alarm. A slow one's onset is the vaguer."""
    return alarm >= 0 and found.onset <= alarm + 0.75 * (row - found.onset)


def _joined(main: Finding, other: Finding) -> Finding:
    """One finding for two sides of one incident."""
    aside = f"The {other.measure} changed too."
    return replace(
        main,
        summary=_and(main.summary, aside),
        features=other.features,
        disagreement_rose=other.disagreement_rose,
        shifts=main.shifts + other.shifts,
    )


def _and(first: str, second: str) -> str:
    return f"{first.removesuffix('.')}; {second[0].lower()}{second[1:]}"
