"""When a model's incident opens, worsens, improves and closes.

One signal leads an incident. It closes when that signal is back near its reference, and no other
is clearly off its own.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from windshift.auto import outcomes
from windshift.auto.dependence import SLIGHT
from windshift.auto.evidence import SUSPICIOUS, forget_dependence, restart
from windshift.auto.history import SUSTAINED, History
from windshift.auto.onsets import standard_errors
from windshift.auto.performance import (
    CLOSING,
    COUNT,
    FEW_LABELS,
    FIRST_CLASS,
    GUARANTEES,
    HARM,
    HITS,
    OPENING,
    OVERALL,
    RANKING,
    RARER,
    SEGMENT,
    WARM_UP,
    Performance,
)
from windshift.auto.signals import MOVES
from windshift.auto.wording import capitalised, moved, percentages
from windshift.events import Finding
from windshift.method import StreamView

NOTABLE = HARM / 2  # a move in a rate that is worth an event during an incident
CLEAR = 3.0  # standard errors
BURST = 300  # labels


@dataclass
class Change:
    """One signal's rate on each side of an onset."""

    signal: int
    onset: int
    before: float
    after: float
    labels: int


class Incidents:
    """Answers the alarms of one key's performance signals."""

    def __init__(self, stream: StreamView, history: History) -> None:
        self.stream, self.history, self.row = stream, history, int(stream.now.row)
        self.performance: Performance = stream.watcher.performance
        self.s, self.bank = self.performance.scalars[0], self.performance.bank

    def answer(self) -> Finding | None:
        progress = self.bank.progress()
        signal, bet = np.unravel_index(progress.argmax(), progress.shape)
        if progress[signal, bet] <= 1:
            unobserved = self.s.lead >= 0 and self.s.labels > self.s.review_at
            return self._close(self._without_lead()) if unobserved else None
        if signal == OPENING and not self.performance.delays.is_fair():
            # The error rate of such labels would mislead, so speak of the class that is to blame.
            recalls = progress * is_recall(np.arange(len(progress)))[:, None]
            if recalls[:, :3].max() > SUSPICIOUS:
                signal, bet = np.unravel_index(recalls[:, :3].argmax(), (len(progress), 3))
        change = self._locate(int(signal), self.bank.bets[signal, bet])
        if signal == CLOSING:
            return self._close(change)
        if MOVES[self.bank.signals[signal].kind, bet, 0] < 0:
            return self._improve(change)
        return self._worsen(change, against_reference=signal == OPENING)

    def new_class(self, code: int, onset: int) -> Finding | None:
        """A class that has just appeared has no recall to fall from: the model's own serves."""
        signal = FIRST_CLASS + 2 * code
        rows, hits = outcomes.seen_by(outcomes.kept(self.performance, onset), signal)
        is_new = len(rows) > self.performance.observed[signal] - len(rows)
        usual = self.performance.usual(OVERALL)
        if not (is_new and hits.all() and standard_errors(1.0, usual, len(rows)) > CLEAR):
            return None
        self.performance.reference[signal] = usual * WARM_UP, WARM_UP
        finding = self._worsen(Change(signal, onset, usual, 1.0, len(rows)), False, lead=signal)
        name = self.stream.class_name(code)
        summary = f"The class '{name}' appeared at about row {onset:,}, and the model has missed "
        summary += f"all {len(rows):,} of its rows."
        return finding and replace(finding, summary=summary, before=None)

    def _locate(self, alarmed: int, bet: Any) -> Change:
        signal = {OPENING: OVERALL, CLOSING: int(self.s.lead)}.get(alarmed, alarmed)
        age = int(bet.age)
        # The bet's evidence is a linear function of the hits since its onset.
        hits = min(max(round((bet.evidence + bet.cost * age) / bet.slope), 0), age)
        before = self._level(signal, hits, age)
        if alarmed == OPENING:
            before = min(before, self.performance.usual(OVERALL))
        elif alarmed == CLOSING:
            before = max(before, self.history.worst)
        kept = outcomes.kept(self.performance, self.s.since)
        onset = outcomes.onset_of(kept, signal, before, age)
        if onset is not None:
            return self._since(signal, onset)
        spacing = (self.row + 1) / self.s.live_labels * self.s.labels
        onset = self.row - round(age * spacing / self.performance.observed[signal])
        return Change(signal, max(onset, int(self.s.since)), before, hits / age, age)

    def _since(self, signal: int, onset: int) -> Change:
        hits = outcomes.seen_by(outcomes.kept(self.performance, onset), signal)[1]
        before = self._level(signal, hits.sum(), len(hits))
        return Change(signal, onset, before, hits.mean() if len(hits) else before, len(hits))

    def _level(self, signal: int, later_hits: float, later: float) -> float:
        """A signal's baseline, less the observations since an onset."""
        misses, hits = self.bank.signals[signal].counts[:2]
        if misses + hits - later < 1:
            return self.performance.usual(signal)
        return float(np.clip((hits - later_hits) / (misses + hits - later), 0, 1))

    def _worsen(
        self, change: Change, against_reference: bool, lead: int | None = None
    ) -> Finding | None:
        history, overall = self.history, self._since(OVERALL, change.onset)
        if lead is None and not against_reference and not self._adds_errors(change, overall):
            self._rebase(change.onset, change.signal)
            return None
        self.s.culprit = change.signal
        clear = standard_errors(overall.after, overall.before, overall.labels) > CLEAR - 1
        clear &= self.performance.delays.is_fair()
        if lead is None and clear and overall.after - overall.before >= NOTABLE:
            change = overall if change.signal != OVERALL else change
        is_news = history.incident is None or self._is_news(change)
        if history.incident is None:
            history.incident, history.since = (
                history.number_for(change.onset, self.row),
                change.onset,
            )
            self._note_relapse(change)
            self._follow(change)
        elif change.signal in (OVERALL, history.lead):
            if change.signal != history.lead:
                history.waiting = [history.lead, history.worst]
            self._follow(change)
        if against_reference:  # the baseline may have followed a slow climb
            change.before = min(change.before, history.target)
        finding = self._finding(change, "worse") if is_news else None
        if finding and against_reference and history.target < self.performance.usual(OVERALL):
            summary = f"The error rate is {change.after:.0%}, which is worse than guessing."
            finding = replace(finding, summary=summary, before=None, onset=0)
        if self.s.deployed:
            if is_news:
                self._keep_earlier(change.onset)
            self._rebase(change.onset, None if is_news else change.signal)
        else:
            self.stream.relearn(change.onset)
            self._rebase(self.row + 1)
            # Errors that were long independent have shown only the change itself since.
            signals = self.bank.signals
            calm = (signals["allowance"] < SLIGHT) & (signals["studied"] > 2 * FEW_LABELS)
            forget_dependence(self.bank, np.flatnonzero(calm))
        return finding

    def _adds_errors(self, change: Change, overall: Change) -> bool:
        """Precision also falls when a class grows rare, and a learner trades recall for recall."""
        on_its_own = change.signal in (RANKING, SEGMENT) or (
            self.s.deployed and is_recall(change.signal)
        )
        usual = max(overall.before, self.performance.usual(OVERALL) * self.s.deployed)
        errors = standard_errors(overall.after, usual, overall.labels)
        return bool(on_its_own or change.signal == OVERALL or errors > CLEAR - 1)

    def _is_news(self, change: Change) -> bool:
        """Whether an alarm during an incident says more than its events have."""
        history = self.history
        if not self.s.deployed:  # a gradual drift has a learner start again several times
            relearned = self.bank.signals[OVERALL].counts.sum() - change.labels > 2 * FEW_LABELS
            return relearned and change.onset - history.last_alarm > 3 * (self.row - change.onset)
        if change.after - change.before < NOTABLE:
            return False
        if change.signal in (OVERALL, history.lead):
            return True
        was_well = change.before < self.performance.usual(change.signal) + HARM
        return is_recall(change.signal) and was_well and history.lead != OVERALL

    def _keep_earlier(self, onset: int) -> None:
        later = outcomes.counts(outcomes.kept(self.performance, onset), len(self.bank.signals))
        counts = self.bank.signals["counts"]
        count = np.maximum(counts.sum(axis=1) - later[1], 0)
        self.performance.earlier[:] = np.column_stack(
            [np.clip(counts[:, 1] - later[0], 0, count), count]
        )

    def _outgrow(self, change: Change) -> Finding | None:
        """A model that does far better than in its first stretch is held to that from now on."""
        if self.performance.usual(OVERALL) - change.after < 2 * HARM:
            self._rebase(change.onset, OVERALL)
            return None
        finding = self._finding(change, "better")
        self._rebase(change.onset)
        self.performance.reference[:] = 0
        summary = finding.summary.partition(";")[0] + "; that is its reference from now on."
        return replace(finding, summary=summary, incident=self.history.new_number())

    def _improve(self, change: Change) -> Finding | None:
        if self.history.incident is None:
            return self._outgrow(change)
        lead, earlier = self._since(self.history.lead, change.onset), self.performance.earlier
        is_news = change.before - change.after >= NOTABLE and lead.after < lead.before
        hits, count = earlier[change.signal]
        undone = count > 0 and change.after * count <= hits + NOTABLE * count
        # The end of a burst, or a lull in dependent errors, is news only after an outage.
        spell = self.bank.signals[OVERALL].counts.sum() - self._since(OVERALL, change.onset).labels
        hits = outcomes.seen_by(outcomes.kept(self.performance)[-SUSTAINED:], OVERALL)[1]
        ends_outage = (
            len(hits) > 0 and hits.mean() > self.performance.usual(OVERALL) + GUARANTEES[0][1]
        )
        is_swing = self.bank.signals[OVERALL].allowance > SLIGHT or (undone and spell < BURST)
        is_quiet = not is_news or (is_swing and not ends_outage)
        finding = None if is_quiet else self._finding(change, "better")
        self._rebase(change.onset, None if is_news else change.signal)
        if is_news and undone:
            restart(self.bank, slice(OVERALL, None), *earlier[OVERALL:].T)
        if is_news:
            earlier[:] = 0
        return finding

    def _close(self, change: Change) -> Finding | None:
        history = self.history
        if not self._may_close(change):
            self.bank.bets["evidence"][CLOSING] *= 0.9
            self.s.hits = max(self.s.hits, self.s.count * min(history.target + HARM, 1))
            self.s.review_at = self.s.labels + self.s.patience
            return None
        if other := self._still_waiting(change.onset) or self._still_harmed(change.onset):
            self._follow(other)
            return None
        rows, hits = outcomes.seen_by(outcomes.kept(self.performance, history.since), change.signal)
        if (rows < change.onset).sum() >= FEW_LABELS or (
            len(rows) and rows[0] == history.since < change.onset
        ):
            change.before = hits[rows < change.onset].mean()
        elif change.signal == history.lead and self.s.count > change.labels:
            earlier = self.s.hits - change.after * change.labels
            change.before = float(np.clip(earlier / (self.s.count - change.labels), 0, 1))
        history.incident, number = None, history.incident
        history.since = history.last_change = change.onset
        history.recovered_at = int(self.s.labels) - len(
            outcomes.kept(self.performance, change.onset)
        )
        history.last_alarm, history.newest = self.row, 0
        self.s.lead = -1
        restart(self.bank, CLOSING)
        if not self.s.deployed:  # that a learner has learned is no event
            self.bank.signals["due"] = -1
            return None
        self.s.since = change.onset
        restart(self.bank, slice(None), *self.performance.reference.T)
        return replace(self._finding(change, "better"), incident=number)

    def _without_lead(self) -> Change:
        """The lead has stopped being observed, so the other errors decide."""
        rows = outcomes.kept(self.performance)["row"][-int(self.s.patience) :]
        change = self._since(OVERALL, max(int(rows[0]), self.history.last_change))
        self.history.worst = 0.0
        return change

    def _still_waiting(self, onset: int) -> Change | None:
        """A rare class's fall hardly shows in the error rate, and neither does its recovery."""
        waiting, self.history.waiting = self.history.waiting, None
        if waiting is None or not self.s.deployed:
            return None
        signal, worst = waiting
        since, usual = self._since(signal, onset), self.performance.usual(signal)
        recovered = standard_errors(since.after, (usual + worst) / 2, since.labels) < 1 - CLEAR
        return None if recovered else Change(signal, onset, usual, worst, WARM_UP)

    def _still_harmed(self, onset: int) -> Change | None:
        reference = self.performance.reference
        hits, count = outcomes.counts(outcomes.kept(self.performance, onset), len(reference))
        rate, usual = (
            hits / np.maximum(count, 1),
            (reference[:, HITS] + 0.5) / (reference[:, COUNT] + 1),
        )
        errors = standard_errors(
            rate, usual, 1 / (1 / (count + 1e-9) + 1 / (reference[:, COUNT] + 1e-9))
        )
        signals = np.arange(len(rate))
        counts = (signals == OVERALL) | is_recall(signals)
        errors[(rate < usual + HARM) | (signals == self.s.lead) | ~counts] = 0
        signal = OVERALL if errors[OVERALL] > CLEAR else int(errors.argmax())
        many = math.sqrt(2 * math.log(max(self.s.classes, 2)))  # the largest of so many, by chance
        if errors[signal] <= CLEAR + (many - 1) * (signal != OVERALL) or not self.s.deployed:
            return None
        return Change(signal, onset, usual[signal], rate[signal], int(count[signal]))

    def _note_relapse(self, change: Change) -> None:
        history = self.history
        lasted = self.s.labels - len(outcomes.kept(self.performance, change.onset))
        history.last_recovery = int(lasted - history.recovered_at) if history.recovered_at else 0

    def _may_close(self, change: Change) -> bool:
        """Errors that come in bursts must not pass for recoveries: this keeps the guarantee."""
        hits = outcomes.seen_by(outcomes.kept(self.performance), OVERALL)[1]
        excess, labels = hits - self.performance.usual(OVERALL), GUARANTEES[0][0]
        if len(hits) >= labels and excess[-labels:].mean() >= HARM:
            return False
        # While the harm still shows, a recovery must last as long, or twice one that failed.
        failed = self.history.last_recovery
        lasted = len(outcomes.kept(self.performance, change.onset))
        return excess.mean() < NOTABLE or lasted >= max(labels, 2 * failed * (failed <= SUSTAINED))

    def _follow(self, change: Change) -> None:
        """Have a signal lead the incident."""
        history, signal = self.history, change.signal if self.s.deployed else OVERALL
        known = self.performance.reference[signal, COUNT] >= WARM_UP
        if signal != self.s.lead:
            history.lead, history.worst = signal, 0.0
            self.s.hits, self.s.count = change.after * change.labels, change.labels
            history.target = self.performance.usual(signal) if known else float(change.before)
            if signal == OVERALL and self.s.deployed and not self.s.has_reference:
                history.target = min(history.target, 1 - 1 / max(int(self.s.classes), 2))
        history.worst = max(history.worst, float(change.after))
        resume(self.performance, history)

    def _rebase(self, onset: int, only: int | None = None) -> None:
        """Start baselines from the labels since an onset: at half weight, as they overstate it."""
        hits, count = outcomes.counts(
            outcomes.kept(self.performance, onset), len(self.bank.signals)
        )
        signals = slice(OVERALL, None) if only is None else only
        restart(self.bank, signals, hits[signals] / 2, count[signals] / 2)
        if only is None:
            self.s.since = self.history.last_change = onset
            self.history.last_alarm = self.row

    def _finding(self, change: Change, direction: Literal["worse", "better"]) -> Finding:
        measure, is_open = outcomes.measure_of(change.signal, self.stream), self.history.incident
        before, after = measure.of(change.before), measure.of(change.after)
        name = capitalised("the " * measure.is_error + measure.name)
        summary = f"{name} {moved(before, after)} since about row {change.onset:,}"
        if (change.after > change.before) != (direction == "worse") or before == after:
            before, summary = (
                math.nan,
                f"{name} is {percentages(after)[0]} since row {change.onset:,}",
            )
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


def is_recall(signal: Any) -> Any:
    return (signal >= FIRST_CLASS) & (signal % 2 == FIRST_CLASS % 2)


def resume(performance: Performance, history: History) -> None:
    """Have the compiled half wait for an open incident's end."""
    s = performance.scalars[0]
    s.lead, s.target = history.lead, history.target
    s.patience = max(SUSTAINED, 5 * RARER * s.labels // max(performance.observed[history.lead], 1))
    s.review_at = s.labels + s.patience
    for signal in (OPENING, CLOSING):
        restart(performance.bank, signal)
    performance.bank.signals["due"][[OVERALL, history.lead]] = -1
