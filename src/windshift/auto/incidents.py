"""When a model's incident opens, worsens, improves and closes.

One signal leads an incident. It closes when that signal is back near its reference, and no other
is clearly off its own.
"""

import math
from dataclasses import replace

import numpy as np

from windshift.auto import outcomes
from windshift.auto.bets import RAREST
from windshift.auto.changes import Changes
from windshift.auto.dependence import SLIGHT
from windshift.auto.evidence import forget_dependence, restart
from windshift.auto.history import SUSTAINED, History
from windshift.auto.onsets import standard_errors
from windshift.auto.outcomes import Change, is_recall
from windshift.auto.performance import (
    CLOSING,
    COUNT,
    FEW_LABELS,
    FIRST_CLASS,
    GUARANTEES,
    HARM,
    HITS,
    KEPT,
    OPENING,
    OVERALL,
    RANKING,
    RARER,
    SEGMENT,
    WARM_UP,
    Performance,
)
from windshift.auto.signals import MOVES
from windshift.core.arrays import Floats
from windshift.events import Finding

NOTABLE = HARM / 2  # a move in a rate that is worth an event during an incident
CLEAR = 3.0  # standard errors
LIKELY = 2.0  # standard errors
BURST = 300  # labels; a shorter spell of errors is one


class Incidents(Changes):
    """Answers the alarms of one key's performance signals."""

    def answer(self) -> Finding | None:
        progress = self.bank.progress()
        signal, bet = furthest(progress)
        if progress[signal, bet] <= 1:
            return self._give_up_lead() if self.performance.needs_review() else None
        change = self._locate(signal, bet)
        if signal == CLOSING:
            return self._close(change)
        if MOVES[self.bank.signals["kind"][signal], bet, 0] < 0:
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
        self.scalars.culprit = signal
        finding = self._record_harm(Change(signal, onset, usual, 1.0, len(rows)))
        name = self.stream.class_name(code)
        summary = f"The class '{name}' appeared at about row {onset:,}, and the model has missed "
        summary += f"all {len(rows):,} of its rows."
        return finding and replace(finding, summary=summary, before=None)

    def _worsen(self, change: Change, against_reference: bool = False) -> Finding | None:
        overall = self._since(OVERALL, change.onset)
        if not (against_reference or self._adds_errors(change, overall)):
            self._rebase(change.onset, change.signal)
            return None
        self.scalars.culprit = change.signal
        if change.signal != OVERALL and self._shows(overall):
            change = overall
        return self._record_harm(change, against_reference)

    def _record_harm(self, change: Change, against_reference: bool = False) -> Finding | None:
        """Open an incident, or add to the open one."""
        history = self.history
        is_news = history.incident is None or self._is_news(change)
        if history.incident is None:
            history.incident = history.number_for(change.onset, self.row)
            history.since = change.onset
            self._note_relapse(change)
            self._follow(change)
        elif change.signal in (OVERALL, history.lead):
            if change.signal != history.lead:
                history.waiting = history.lead, history.worst
            self._follow(change)
        if against_reference:  # the baseline may have followed a slow climb
            change.before = min(change.before, history.target)
        finding = self._finding(change, "worse") if is_news else None
        if finding and against_reference and history.target < self.performance.usual(OVERALL):
            summary = f"The error rate is {change.after:.0%}, which is worse than guessing."
            finding = replace(finding, summary=summary, before=None, onset=0)
        if self.scalars.deployed:
            if is_news:
                self._keep_earlier(change.onset)
            self._rebase(change.onset, None if is_news else change.signal)
        else:
            self._relearn(change.onset)
        return finding

    def _target(self, signal: int) -> float:
        usual = self.performance.usual(signal)
        if signal == OVERALL and self.scalars.deployed and not self.scalars.has_reference:
            return min(usual, self.performance.guessing_errors())
        return usual

    def _shows(self, overall: Change) -> bool:
        """Whether the error rate shows a change well enough to speak for another signal."""
        is_likely = standard_errors(overall.after, overall.before, overall.labels) > LIKELY
        is_notable = overall.after - overall.before >= NOTABLE
        return bool(is_likely and is_notable and not self.late.may_mislead(OVERALL))

    def _relearn(self, onset: int) -> None:
        self.stream.relearn(onset)
        self._rebase(self.row + 1)
        # Where errors had long been independent, what looks like dependence is the change itself.
        signals = self.bank.signals
        calm = (signals["allowance"] < SLIGHT) & (signals["studied"] > 2 * FEW_LABELS)
        forget_dependence(self.bank, np.flatnonzero(calm))

    def _adds_errors(self, change: Change, overall: Change) -> bool:
        """Precision also falls when a class grows rare, and a learner trades recall for recall."""
        on_its_own = change.signal in (RANKING, SEGMENT) or (
            self.scalars.deployed and is_recall(change.signal)
        )
        usual = max(overall.before, self.performance.usual(OVERALL) * self.scalars.deployed)
        errors = standard_errors(overall.after, usual, overall.labels)
        return bool(on_its_own or change.signal == OVERALL or errors > LIKELY)

    def _is_news(self, change: Change) -> bool:
        """Whether an alarm during an incident says more than its events have."""
        history = self.history
        if not self.scalars.deployed:  # a gradual drift has a learner start again several times
            relearned = self._baseline_labels() - change.labels > 2 * FEW_LABELS
            return relearned and change.onset - history.last_alarm > 3 * (self.row - change.onset)
        if change.after - change.before < NOTABLE:
            return False
        if change.signal in (OVERALL, history.lead):
            return True
        was_well = change.before < self.performance.usual(change.signal) + HARM
        return is_recall(change.signal) and was_well and history.lead != OVERALL

    def _keep_earlier(self, onset: int) -> None:
        """Note the baselines before a rise, to go back to if it turns out to be a burst."""
        (later_hits, later), counts = self._counts(onset), self.bank.signals["counts"]
        earlier = self.performance.earlier
        earlier[:, COUNT] = np.maximum(counts.sum(axis=1) - later, 0)
        earlier[:, HITS] = np.clip(counts[:, 1] - later_hits, 0, earlier[:, COUNT])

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
        finding = None
        if is_news and not self._is_lull(change, undone):
            finding = self._finding(change, "better")
        self._rebase(change.onset, None if is_news else change.signal)
        if is_news and undone:
            restart(self.bank, slice(OVERALL, None), *earlier[OVERALL:].T)
        if is_news:
            earlier[:] = 0
        return finding

    def _is_lull(self, change: Change, undone: bool) -> bool:
        """The end of a burst, or a lull in dependent errors, is news only after an outage."""
        errors, outage = self._hits(OVERALL)[-SUSTAINED:], GUARANTEES[0][1]
        if len(errors) and errors.mean() > self.performance.usual(OVERALL) + outage:
            return False
        was_burst = undone and self._baseline_labels() - self._labels(change.onset) < BURST
        return bool(was_burst or self.bank.signals["allowance"][OVERALL] > SLIGHT)

    def _close(self, change: Change) -> Finding | None:
        history, scalars = self.history, self.scalars
        if not self._may_close(change):  # have the watcher ask again after some more evidence
            self.bank.bets["evidence"][CLOSING] *= 0.9
            scalars.hits = max(scalars.hits, scalars.count * min(history.target + HARM, 1))
            scalars.review_at = scalars.labels + scalars.patience
            return None
        if other := self._still_waiting(change.onset) or self._still_harmed(change.onset):
            self._follow(other)
            return None
        change.before = self._rate_while_open(change)
        history.incident, number = None, history.incident
        history.since = history.last_change = change.onset
        history.recovered_at = int(scalars.labels) - self._labels(change.onset)
        history.last_alarm, history.newest = self.row, 0
        self.scalars.lead = -1
        restart(self.bank, CLOSING)
        if not self.scalars.deployed:  # that a learner has learned is no event
            self.bank.signals["due"] = -1
            return None
        self.scalars.since = change.onset
        restart(self.bank, slice(None), *self.performance.reference.T)
        return replace(self._finding(change, "better"), incident=number)

    def _give_up_lead(self) -> Finding | None:
        """The lead has stopped being observed, so the other errors decide."""
        latest = self.late.fair(OVERALL, 0)[-int(self.scalars.patience) :]
        onset = max([*latest["row"][:1].tolist(), self.history.last_change])
        self.history.worst = 0.0
        return self._close(self._since(OVERALL, onset))

    def _still_waiting(self, onset: int) -> Change | None:
        """A rare class's fall hardly shows in the error rate, and neither does its recovery."""
        waiting, self.history.waiting = self.history.waiting, None
        if waiting is None or not self.scalars.deployed:
            return None
        signal, worst = waiting
        since, usual = self._since(signal, onset), self.performance.usual(signal)
        recovered = standard_errors(since.after, (usual + worst) / 2, since.labels) < -LIKELY
        return None if recovered else Change(signal, onset, usual, worst, WARM_UP)

    def _still_harmed(self, onset: int) -> Change | None:
        """The error rate or a recall that is clearly off its reference. The lead is if doubled."""
        if not self.scalars.deployed:
            return None
        (hits, count), (usual_hits, usual_count) = self._counts(onset), self.performance.reference.T
        rate, usual = hits / np.maximum(count, 1), (usual_hits + 0.5) / (usual_count + 1)
        scores = standard_errors(rate, usual, count * usual_count / (count + usual_count + 1e-9))
        signals = np.arange(len(rate))
        is_judged = (signals == OVERALL) | is_recall(signals)
        least = np.where(signals == self.scalars.lead, np.minimum(usual, HARM), HARM)
        scores[~is_judged | (rate < usual + least)] = 0
        signal = OVERALL
        if scores[OVERALL] <= CLEAR:
            signal = int(scores.argmax())
            largest_by_chance = math.sqrt(2 * math.log(max(self.scalars.classes, 2)))
            if scores[signal] <= CLEAR + largest_by_chance - 1:
                return None
        return Change(signal, onset, usual[signal], rate[signal], int(count[signal]))

    def _note_relapse(self, change: Change) -> None:
        history = self.history
        lasted = self.scalars.labels - self._labels(change.onset)
        history.last_recovery = int(lasted - history.recovered_at) if history.recovered_at else 0

    def _may_close(self, change: Change) -> bool:
        """Errors that come in bursts must not pass for recoveries: this keeps the guarantee."""
        hits = self._hits(OVERALL)[-KEPT:]
        excess, labels = hits - self.performance.usual(OVERALL), GUARANTEES[0][0]
        if len(hits) >= labels and excess[-labels:].mean() >= HARM:
            return False
        # While the kept labels show harm, a recovery must last twice as long as one that failed.
        failed = self.history.last_recovery if self.history.last_recovery <= SUSTAINED else 0
        lasted = self._labels(change.onset)
        return excess.sum() < NOTABLE * len(hits) or lasted >= max(labels, 2 * failed)

    def _follow(self, change: Change) -> None:
        """Have a signal lead the incident."""
        history, signal = self.history, change.signal if self.scalars.deployed else OVERALL
        known = self.performance.reference[signal, COUNT] >= WARM_UP
        if signal != self.scalars.lead:
            history.lead, history.worst = signal, 0.0
            self.scalars.hits, self.scalars.count = change.after * change.labels, change.labels
            history.target = self._target(signal) if known else max(float(change.before), RAREST)
        history.worst = max(history.worst, float(change.after))
        resume(self.performance, history)

    def _rebase(self, onset: int, only: int | None = None) -> None:
        """Start baselines from the labels since an onset: at half weight, as they overstate it."""
        hits, count = self._counts(onset)
        signals = slice(OVERALL, None) if only is None else only
        restart(self.bank, signals, hits[signals] / 2, count[signals] / 2)
        if only is None:
            self.scalars.since = self.history.last_change = onset
            self.history.last_alarm = self.row


def furthest(progress: Floats) -> tuple[int, int]:
    """The signal and the bet that have come furthest."""
    return divmod(int(progress.argmax()), progress.shape[1])


def resume(performance: Performance, history: History) -> None:
    """Have the compiled half wait for an open incident's end."""
    scalars = performance.scalars[0]
    scalars.lead, scalars.target = history.lead, history.target
    observed = max(performance.observed[history.lead], 1)
    scalars.patience = max(SUSTAINED, 5 * RARER * scalars.labels // observed)
    scalars.review_at = scalars.labels + scalars.patience
    restart(performance.bank, [OPENING, CLOSING])
    performance.bank.signals["due"][[OVERALL, history.lead]] = -1
