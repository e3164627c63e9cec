"""Signals from the labels: the errors overall, by class and by score, and the ranking."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto import signals as kinds
from windshift.auto.bets import moved_rate, nats, tilt_rate, withdraw
from windshift.auto.dependence import SCALES
from windshift.auto.evidence import LONGEST_MEMORY, Bank, Terms, new_bank, rate_of
from windshift.auto.seasons import Seasons, new_seasons
from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import inlined, rare, state
from windshift.core.layout import Capacity

# The signals. Each class then has two: errors among its labels, and among its predictions.
OPENING, CLOSING, OVERALL, RANKING, SEGMENT, FIRST_BAND = range(6)
BAND_EDGES = (0.75, 0.95)  # where bands of confidence start; two classes each have their own
FIRST_CLASS = FIRST_BAND + 2 * len(BAND_EDGES)
# A regressor's take the places, and so the false alarms and the policy, of the error rate, the
# recall of two classes and the ranking.
RESIDUAL_SIGNALS = (OVERALL, FIRST_CLASS, FIRST_CLASS + 2, RANKING)
# Shares of the labels' false alarms: those, then the recalls and precisions together. The bets
# overlap, and so use about half of what they are given. A deployed model's false alarm is two
# events, as it also closes.
DEPLOYED = (0.01, 0.7, 0.18, 0.03, 0.02, 0.06, 0.3, 0.01)
LEARNING = (0.02, 1.0, 1.05, 0.0, 0.0, 0.07, 0.22, 0.0)

HARM = 0.1  # the rise in an error rate that the status tells from none
GUARANTEES = ((500, 0.3), (3000, 0.1))  # so many labels, so far over the reference, are `degraded`
FIRST_STRETCH = 2000  # observations in a signal's own reference: its error is then about a point
LEARNER_MEMORY = 2000  # a learner improves, so its older errors say little
LEAST_RECOVERY = 3.0  # nats: odds of twenty to one
SMALLEST_MOVE = 0.15  # standard deviations
RARER = 10  # a lead that is observed so many times less often than it was is given up
FEWEST_ERRORS = 0.003  # so that it takes three errors to pass a usual limit, even in a rare scope
FEW_LABELS = 100  # leave a rate unsure by up to half of HARM
WARM_UP = 16
KEPT = 2048  # labels, for onsets and figures
# Dependence in errors is mostly real bad spells, which the owner should hear of. So the allowance
# for it is capped, and a habit of bursts raises the limit further only while the model is well.
# Both were chosen on real logs.
MOST_ALLOWANCE, MOST_RECORD = 2.1, 2.0
SETTLED = 500  # labels that a learner takes to learn most of a concept
HITS, COUNT = 0, 1
UNPLACED, OUTSIDE, INSIDE = range(3)  # a label, as to the segment of the open incident

OUTCOME = np.dtype(
    [
        ("row", "i8"),
        ("label", "i2"),
        ("prediction", "i2"),
        ("band", "i1"),
        ("misranked", "i1"),
        ("side", "i1"),
        ("hits", "u1"),  # a regressor's: a bit for each of RESIDUAL_SIGNALS, and one that is set
    ]
)


@state
class Performance(NamedTuple):
    scalars: Scalars
    bank: Bank
    seasons: Seasons
    reference: Floats  # by signal: hits and observations when the model was good
    earlier: Floats  # the same, for the baseline before an incident's last rise
    observed: Ints  # by signal, over the stream's life
    unpaired: Floats  # by class, for two: the score of a label that has not yet been ranked
    outcomes: Any  # a ring; `band` and `misranked` are -1 where they do not apply

    def see(self, now: Any, classes: int, hour: int, terms: Terms, side: int) -> bool:
        """Score a label. `terms.every` is in rows. True is an alarm."""
        s, wrong = self.scalars[0], now.prediction != now.label
        outcome = self.keep(now)
        outcome.side = side
        s.is_late |= now.labelled_row < now.row
        if self.is_outdated(outcome):
            return False
        if not math.isnan(now.confidence):
            for edge in BAND_EDGES:
                outcome.band += now.confidence >= edge
            if outcome.band >= 0 and classes <= 2:
                outcome.band += now.prediction * len(BAND_EDGES)
            outcome.misranked = self.rank(now) if classes == 2 and s.deployed else -1
        s.classes = classes
        signals = (
            OVERALL,
            FIRST_CLASS + 2 * now.label,
            FIRST_CLASS + 2 * now.prediction + 1 if s.deployed else -1,
            FIRST_BAND + outcome.band if outcome.band >= 0 else -1,
            RANKING if outcome.misranked >= 0 else -1,
            SEGMENT if outcome.side == INSIDE else -1,
        )
        alarm, offset = False, 0.0
        for signal in signals:
            if signal < 0:
                continue
            hit = 1 * (outcome.misranked == 1 if signal == RANKING else wrong)
            asked, seasonal = self.score(signal, hit, hour, now, terms)
            alarm, offset = alarm or asked, seasonal if signal == OVERALL else offset
        alarm |= self.observe(OPENING, 1 * wrong, offset, now)
        is_due = s.is_late and not s.has_reference and s.labels >= s.retake_at
        return alarm or is_due or self.needs_review()

    def keep(self, now: Any) -> Any:
        """Count a label, and give its record in the ring."""
        s = self.scalars[0]
        s.labels += 1
        s.first_heard = s.first_heard if s.live_labels else now.row
        s.live_labels += not now.in_reference
        for place in range(len(self.outcomes) if now.corrected_label >= 0 else 0):
            if self.outcomes[place].row == now.labelled_row:
                self.outcomes[place].row = -1  # no longer a label of any row
        outcome = self.outcomes[(s.labels - 1) % len(self.outcomes)]
        outcome.row = -1 if now.in_reference else now.labelled_row
        outcome.label, outcome.prediction = now.label, now.prediction
        outcome.band = outcome.misranked = -1
        return outcome

    def is_outdated(self, outcome: Any) -> bool:
        """Whether a label tells of the time before the last change."""
        return 0 <= outcome.row < self.scalars[0].since

    def score(self, signal: int, hit: int, hour: int, now: Any, terms: Terms) -> tuple[bool, float]:
        """Whether it raised an alarm, and what its season adds to the rate."""
        s = self.scalars[0]
        seasonal = self.bank.bounded(signal, self.seasons.add(signal, hour, hit, 1))
        alarm = self.observe(signal, hit, seasonal, now)
        self.observed[signal] += 1
        if self.bank.is_due(signal):
            _fit(self, signal, now, terms)
        if signal == s.lead:
            alarm |= self.observe(CLOSING, hit, seasonal, now)
            s.hits, s.count = s.hits + hit, s.count + 1
            s.review_at += RARER * s.labels // self.observed[signal]
            s.review_at = min(s.review_at, s.labels + s.patience)
            closing = self.bank.bets[CLOSING, 0]
            # A short burst is over once the whole incident looks more well than harmed.
            if closing.slope * s.hits > closing.cost * s.count:
                closing.limit = min(closing.limit, LEAST_RECOVERY)
        return alarm, seasonal

    def may_ask(self, alarm: bool) -> bool:
        """An alarm that was put off is asked about when its time comes."""
        s = self.scalars[0]
        return s.labels == s.quiet_until or (alarm and s.labels > s.quiet_until)

    def needs_review(self) -> bool:
        return self.scalars[0].lead >= 0 and self.scalars[0].labels > self.scalars[0].review_at

    def labelled(self, now: Any) -> float:
        """The share of the rows."""
        s = self.scalars[0]
        # Too low a share would lower the limits, so it starts at 1.
        labels, rows = s.live_labels + 2 * FEW_LABELS, now.row - s.first_heard + 2 * FEW_LABELS
        return 1.0 if now.in_reference else min(labels / rows, 1.0)

    def observe(self, signal: int, hit: int, offset: float, now: Any) -> bool:
        self.bank.add_hits(signal, hit, 1, offset)
        return self.bank.settle(signal, not now.in_reference)

    def usual(self, signal: int) -> float:
        return rate_of(self.reference[signal, HITS], self.reference[signal, COUNT])

    def guessing_errors(self) -> float:
        return 1 - 1 / max(int(self.scalars[0].classes), 2)

    def rank(self, now: Any) -> int:
        """Pair a label with the last unpaired one of the other class: 1 - AUC of pairs go wrong."""
        s, score = self.scalars[0], now.score
        # Scores under a half show that they are one class's probability, and not a confidence.
        if score < s.lowest_score:
            s.lowest_score, s.negative = score, now.prediction
        if s.lowest_score >= 0.5:
            score = score if now.prediction == 1 else 1 - score
        elif s.negative == 1:
            score = 1 - score
        other = self.unpaired[1 - now.label]
        if math.isnan(other):
            self.unpaired[now.label] = score
            return -1
        self.unpaired[1 - now.label] = math.nan
        return s.labels & 1 if score == other else int((score < other) == (now.label == 1))

    def all_valid(self) -> bool:
        s, signals = self.scalars, self.observed.shape[1]
        codes = np.concatenate([self.outcomes["label"], self.outcomes["prediction"]])
        counted = within(s["labels"], 0, math.inf) and within(s["lead"], -math.inf, signals)
        return counted and within(codes, 0, (signals - FIRST_CLASS) // 2)


@inlined
def observations_between_alarms(state: Performance, signal: int, now: Any, every: float) -> float:
    s = state.scalars[0]
    group = (
        min(signal, FIRST_BAND)
        if signal < FIRST_CLASS
        else FIRST_BAND + 1 + (signal - FIRST_CLASS) % 2
    )
    members = 1 if signal < FIRST_BAND else FIRST_CLASS - FIRST_BAND
    share = (DEPLOYED if s.deployed else LEARNING)[group]
    share /= s.classes if signal >= FIRST_CLASS else members
    observed = state.observed[signal] / s.labels if signal >= OVERALL else 1.0
    return every * state.labelled(now) * observed / share


@rare
def _fit(state: Performance, signal: int, now: Any, terms: Terms) -> None:
    """Bring a signal's reference, its bets and the status's bets up to date."""
    s, bank = state.scalars[0], state.bank
    if s.lead < 0 and not (bank.is_suspicious(signal) or bank.is_suspicious(OPENING)):
        _update_reference(state, signal, terms.repeats)
    bank.fit(signal, _terms_of(state, signal, now, terms))
    bank.signals[OPENING].is_idle = bank.signals[CLOSING].is_idle = False
    if signal == OVERALL and not bank.is_suspicious(OPENING):
        _bet_on_harm(state, observations_between_alarms(state, OPENING, now, terms.every))
    if signal == s.lead and not bank.is_suspicious(CLOSING):
        _bet_on_recovery(state, observations_between_alarms(state, CLOSING, now, terms.every))


@inlined
def _update_reference(state: Performance, signal: int, repeats: float) -> None:
    """The first labels stand in for a reference that is missing or too small."""
    s, record, reference = state.scalars[0], state.bank.signals[signal], state.reference[signal]
    count = record.counts[0] + record.counts[1]
    hits = min(max(record.counts[1] - record.offsets, 0), count)  # less what the seasons added
    enough = FEW_LABELS if s.has_reference else FIRST_STRETCH * repeats
    # A learner should do as well as it once has, but its best spell was lucky by a standard error.
    if not s.deployed and signal == OVERALL:
        hits += math.sqrt(hits * (1 - hits / max(count, 1)))
    improved = not s.deployed and count >= SETTLED and hits / count < state.usual(signal)
    enough = 0 if s.reference_is_by_row else enough if s.deployed else SETTLED
    if improved or reference[COUNT] < min(count, enough):
        reference[HITS], reference[COUNT] = hits, count


@inlined
def _terms_of(state: Performance, signal: int, now: Any, terms: Terms) -> Terms:
    s, signals = state.scalars[0], state.bank.signals
    known = state.reference[signal, COUNT] >= WARM_UP and s.deployed
    least, most = terms.least_allowance, max(MOST_ALLOWANCE, 2 * terms.repeats - 1)
    if signal != OVERALL:
        least = max(least, signals[OVERALL].allowance)
        # A rare class's labels lie far apart, and what looks like dependence there is a change.
        most = 1 + (most - 1) * min(2 * state.observed[signal] / max(s.labels, 1), 1.0)
    # Over long spans a learner's progress would pass for dependence. But in one class the spans are
    # needed, as it favours now this class and now that.
    is_learning = not s.deployed and signal == OVERALL
    follows = signal == s.lead or signal == s.culprit or signal == OVERALL
    falls = 1.0 * (s.deployed and s.lead >= 0 and follows)
    if s.deployed and s.lead < 0 and signal == OVERALL and not s.has_reference:
        falls = 2.0  # the first stretch may itself have been a bad spell
    return Terms(
        every=observations_between_alarms(state, signal, now, terms.every),
        warm_up=float(WARM_UP),
        repeats=terms.repeats,
        least_allowance=least,
        most_allowance=math.inf if is_learning else most,
        scales=1 if is_learning else SCALES,
        most_record=MOST_RECORD if s.lead < 0 else 1.0,
        floor=max(state.usual(signal) * known, FEWEST_ERRORS),
        falls=falls * max(signals[signal].allowance, 1.0),  # good news can wait
        memory=float(LONGEST_MEMORY if s.deployed else LEARNER_MEMORY),
    )


@inlined
def _bet_on_recovery(state: Performance, every: float) -> None:
    """The incident's lead at its reference, against that lead still harmed."""
    s, bet = state.scalars[0], state.bank.bets[CLOSING, 0]
    usual, allowance = min(s.target, 1 - 2 * FEWEST_ERRORS), state.bank.signals[s.lead].allowance
    harm = s.hits / max(s.count, 1.0) - usual
    # A class may be rare, so there it is enough to be nearer the reference than the low point.
    gap = min(harm, HARM) if s.lead == OVERALL or harm < 2 * HARM else harm / 2
    if s.lead == SEGMENT:  # rarer still, so with little dependence; and its ranges watch it too
        gap, allowance = 0.75 * harm, 1.0
    harmed = max(usual + gap, moved_rate(usual, SMALLEST_MOVE))
    gains = tilt_rate(bet, min(harmed, 1 - FEWEST_ERRORS), usual)
    every *= state.observed[s.lead] / s.labels / allowance
    bet.limit = min(allowance * nats(gains, 1, every), FIRST_STRETCH / 2 * gains[0])


@inlined
def _bet_on_harm(state: Performance, every: float) -> None:
    """The error rate against its reference. Dependence raises the limit only so far."""
    s, bet, reference = state.scalars[0], state.bank.bets[OPENING, 0], state.reference[OVERALL]
    usual, allowance = state.usual(OVERALL), state.bank.signals[OVERALL].allowance
    if s.deployed and not s.has_reference:  # a first stretch vouches for nothing worse than chance
        usual = min(usual, state.guessing_errors())
    if s.lead >= 0 or reference[COUNT] < WARM_UP or usual + HARM >= 1:
        withdraw(bet)
        return
    gains = tilt_rate(bet, usual, usual + HARM)
    limit = allowance * nats(gains, 1, every / allowance)
    bet.limit = limit * (1 + limit / gains[0] / reference[COUNT])
    if reference[COUNT] < FEW_LABELS * allowance and not s.has_reference:
        return  # there is no reference to speak of yet
    for labels, excess in GUARANTEES:  # less a fifth, for the chance in so many labels
        bet.limit = min(bet.limit, 0.8 * labels * (bet.slope * (usual + excess) - bet.cost))


def new_performance(capacity: Capacity, deployed: bool, dated: bool) -> Performance:
    overall = kinds.ERROR if deployed else kinds.LEARNER_ERROR
    scoped = kinds.SCOPED_ERROR if deployed else kinds.LEARNER_SCOPED_ERROR
    band = kinds.CALIBRATION if deployed else kinds.LEARNER_CALIBRATION
    signals = [kinds.STATUS, kinds.STATUS, overall, kinds.ERROR, scoped]
    signals += [band] * (FIRST_CLASS - FIRST_BAND) + [scoped] * 2 * capacity.classes
    return Performance(
        scalars(
            deployed=deployed,
            has_reference=False,  # one that was given
            labels=0,
            live_labels=0,  # those since the reference
            first_heard=0,  # the row at which the first of them came
            classes=0,
            since=0,  # the row at which the baselines begin
            is_late=False,  # whether any label has been; see `LateLabels`
            reference_is_by_row=False,
            first_harm=0,  # one past the first incident's onset
            retake_at=FIRST_STRETCH,  # the count of labels at which that is next looked into,
            quiet_until=0,  # and before which an alarm waits, as each look takes a pass over rows
            recovery_began=0,  # of one that is put off: the lead's observations before it,
            recovery_shown=0,  # and the row of its first alarm
            lowest_score=1.0,
            negative=0,  # the class predicted for that score
            lead=-1,  # in an incident, the signal that must recover,
            target=0.0,  # to this rate
            hits=0.0,  # of the lead since the incident's onset,
            count=0.0,  # and its observations
            review_at=0,  # the count of labels at which a lead that is seldom observed is given up,
            patience=0,  # which each observation puts off, but no further than this
            culprit=-1,  # the signal that raised the incident's last alarm
        ),
        new_bank(signals),
        new_seasons(len(signals), dated and deployed),
        np.zeros((len(signals), 2)),
        np.zeros((len(signals), 2)),
        np.zeros(len(signals), np.int64),
        np.full(2, np.nan),
        np.zeros(min(KEPT, capacity.rows), (np.record, OUTCOME)),
    )
