"""A bank of signals. Each has a baseline, a histogram of its score, and bets against that."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.auto import dependence
from windshift.auto.bets import (
    BET,
    DOUBT,
    FAINTEST,
    RAREST,
    moved_rate,
    nats,
    tilt_rate,
    tilt_scores,
    withdraw,
)
from windshift.auto.signals import (
    BETS,
    BLANK,
    ERROR,
    IS_RATE,
    KINDS,
    MOVES,
    STRIDES,
    STUCK,
    UNSEEN,
)
from windshift.core.arrays import Ints, within
from windshift.core.jit import entry, inlined, rare, state
from windshift.learners.vectors import quick_log

CELLS = 16
LONGEST_MEMORY = 100_000.0  # observations in a baseline; past it, the older ones count half
YOUNG = 1024  # observations
LONGEST_INTERVAL = 4096  # observations between two fits
RECORD_MARGIN = 1.5  # times the most evidence that a bet on dependent rows has had
SUSPICIOUS = 0.25  # of its limit; by chance a bet is above it a few percent of the time

SIGNAL = np.dtype(
    [
        ("total", "f4"),  # of the scores in the present stride,
        ("held", "f4"),  # their number,
        ("offset", "f4"),  # and how much more than the mean their seasons lead one to expect
        ("due", "f4"),  # observations until the bets are placed again
        ("mean", "f4"),
        ("variance", "f4"),  # 0 until the baseline has a mean to speak of
        ("kind", "u1"),
        ("placed", "u1"),  # bets; any after them are withdrawn
        ("is_idle", "?"),  # it is a rate whose bets can gain, or lose, only by a hit
        ("offsets", "f4"),  # summed over the baseline
        ("own_allowance", "f4"),  # for dependence, as measured,
        ("allowance", "f4"),  # and as used
        *dependence.FIELDS,
        ("counts", "f4", CELLS),
        ("scores", "f4", CELLS),
    ],
    align=True,
)


class Terms(NamedTuple):
    """What a signal's bets are placed on, besides its baseline."""

    every: float  # observations between false alarms, before each bet takes its share
    warm_up: float  # observations in a baseline before it is bet against
    repeats: float  # the copies that a row comes in: the allowance, until errors show their own
    least_allowance: float
    most_allowance: float
    scales: int  # over which dependence is measured
    most_record: float  # how many times its limit a bet's record may raise it
    floor: float  # rises are measured from at least this rate
    falls: float  # what their limits are multiplied by; 0 for no bets on them
    memory: float


@inlined
def plain_terms(every: float, warm_up: float, repeats: float, least_allowance: float) -> Terms:
    return Terms(
        every=every,
        warm_up=warm_up,
        repeats=repeats,
        least_allowance=least_allowance,
        most_allowance=math.inf,
        scales=dependence.SCALES,
        most_record=math.inf,
        floor=0.0,
        falls=1.0,
        memory=LONGEST_MEMORY,
    )


@state
class Bank(NamedTuple):
    signals: Any
    bets: Any  # by signal

    def add(self, at: int, cell: int) -> None:
        signal = self.signals[np.uint64(at)]
        signal.counts[np.uint64(cell)] += np.float32(1)
        signal.total += signal.scores[np.uint64(cell)]
        signal.held += np.float32(1)

    def add_hits(self, at: int, hits: int, observations: int, offset: float) -> None:
        signal = self.signals[np.uint64(at)]
        signal.counts[0] += np.float32(observations - hits)
        signal.counts[1] += np.float32(hits)
        signal.total += np.float32(hits)
        signal.held += np.float32(observations)
        signal.offset += np.float32(offset)

    def bounded(self, at: int, offset: float) -> float:
        """A season's estimate is not trusted to make a hit, or a miss, over ten times rarer."""
        mean = self.signals[at].mean
        return min(max(offset, -0.9 * mean), 0.9 * (1 - mean))

    def settle(self, at: int, live: bool) -> bool:
        """End a stride. True is an alarm; unless `live`, a bet that wins is only started again."""
        signal, alarm = self.signals[np.uint64(at)], False
        total, held, offset = signal.total, signal.held, signal.offset
        signal.total = signal.held = signal.offset = 0.0
        signal.due -= held
        signal.offsets += offset
        if signal.variance > 0:
            dependence.study(signal, total - offset - signal.mean * held, held)
        if total == 0 and signal.is_idle:
            return False
        is_idle = IS_RATE[signal.kind]
        for index in range(signal.placed):
            bet = self.bets[np.uint64(at), index]
            gain = bet.slope * total - bet.cost * held
            if offset != 0:
                gain -= held * np.float32(quick_log(max(1 + bet.gradient * offset / held, 0.01)))
            evidence = max(bet.evidence + gain, np.float32(0))
            bet.age = bet.age * np.float32(bet.evidence > 0) + np.float32(1)
            bet.evidence, bet.record = evidence, max(bet.record, evidence)
            is_idle &= (evidence == 0) & (bet.slope >= 0)
            if evidence > bet.limit:
                alarm = live
                if not live:
                    bet.evidence, signal.due = 0.0, -held
        signal.is_idle = is_idle
        return alarm

    def is_due(self, at: int) -> bool:
        return self.signals[np.uint64(at)].due < 0

    def forget(self, at: int) -> None:
        """Clear a signal's baseline and evidence. What is known of its dependence stays."""
        _forget(self.signals[at], self.bets[at])

    def fit(self, at: int, terms: Terms) -> None:
        _fit(self.signals[at], self.bets[at], terms)

    def is_suspicious(self, at: int) -> bool:
        return self.has_passed(at, SUSPICIOUS)

    def has_passed(self, at: int, share: float) -> bool:
        """Whether a bet's evidence is above that share of its limit."""
        found = False
        for index in range(BETS[self.signals[at].kind]):
            found |= self.bets[at, index].evidence > share * self.bets[at, index].limit
        return found

    def progress(self) -> np.ndarray:
        """Each bet's evidence over its limit: above 1 is an alarm. For Python callers only."""
        return self.bets["evidence"] / np.maximum(self.bets["limit"], 1)

    def all_valid(self) -> bool:
        kinds, most_bets = self.signals["kind"], self.bets.shape[-1]
        return (
            within(kinds, 0, len(KINDS))
            and within(BETS[kinds], 0, most_bets + 1)
            and within(self.signals["placed"], 0, most_bets + 1)
        )


def new_bank(kinds: Any) -> Bank:
    signals = np.zeros(len(kinds), (np.record, SIGNAL))
    signals["kind"], signals["placed"] = kinds, 1
    signals["scores"][:, 1] = 1
    most_bets = BETS[signals["kind"]].max(initial=1)
    return Bank(signals, np.zeros((len(kinds), most_bets), (np.record, BET)))


def restart(bank: Bank, at: Any, hits: Any = 0.0, observations: Any = 0.0) -> None:
    """`Bank.forget` some signals from Python. A rate may start again from given counts."""
    _forget_all(bank.signals, bank.bets, np.atleast_1d(np.arange(len(bank.signals))[at]))
    bank.signals["counts"][at, 0], bank.signals["counts"][at, 1] = observations - hits, hits


def forget_dependence(bank: Bank, at: Ints) -> None:
    bank.bets["record"][at] = 0
    for name, *_ in dependence.FIELDS:
        bank.signals[name][at] = 0


@entry
def _forget_all(signals: Any, bets: Any, chosen: Ints) -> None:
    for at in chosen:
        _forget(signals[at], bets[at])


@rare
def _forget(signal: Any, bets: Any) -> None:
    signal.total = signal.offset = signal.offsets = signal.variance = 0.0
    signal.held, signal.due = 0, -1
    for cell in range(CELLS):
        signal.counts[cell] = 0.0
    for index in range(len(bets)):
        withdraw(bets[index])


@inlined
def rate_of(hits: float, observations: float) -> float:
    return min(max((hits + 0.5) / (observations + 1), RAREST), 1 - RAREST)


class Baseline(NamedTuple):
    size: float
    hits: float  # the sum of the scores, less what their seasons added
    variance: float
    skew: float
    kurtosis: float


@inlined
def _baseline(signal: Any, memory: float) -> Baseline:
    """Of the histogram, which is first halved if it holds more than `memory`."""
    cells = 2 if IS_RATE[signal.kind] else CELLS
    size = total = second = third = fourth = 0.0
    for cell in range(cells):
        size, total = size + signal.counts[cell], total + signal.counts[cell] * signal.scores[cell]
    if size > memory:
        for cell in range(cells):
            signal.counts[cell] /= 2
        size, total, signal.offsets = size / 2, total / 2, signal.offsets / 2
    hits, weight = total - signal.offsets, 1 / max(size, 1e-9)
    if IS_RATE[signal.kind]:
        rate = rate_of(hits, size)
        return Baseline(size, hits, rate * (1 - rate), 0.0, 1 / (rate * (1 - rate)) - 3)
    for cell in range(CELLS):
        gap = signal.scores[cell] - total * weight
        square = signal.counts[cell] * weight * gap * gap
        second, third, fourth = second + square, third + square * gap, fourth + square * gap * gap
    second = max(second, 1e-9)
    skew, kurtosis = third / (second * math.sqrt(second)), fourth / (second * second)
    return Baseline(size, hits, second, skew, kurtosis)


@rare
def _fit(signal: Any, bets: Any, terms: Terms) -> None:
    """Place a signal's bets on its baseline as it now is."""
    baseline, kind = _baseline(signal, terms.memory), signal.kind
    signal.mean = baseline.hits / max(baseline.size, 1e-9)
    signal.variance = baseline.variance * (baseline.size >= 16)
    interval = min(baseline.size / 8, LONGEST_INTERVAL)
    signal.due = int(max(interval, 4 * STRIDES[kind]))
    allowance = _allowance(signal, baseline, terms)
    # An input's dependence may show only after its first bets were placed.
    is_young_input = kind < ERROR and baseline.size < YOUNG
    growth = max(allowance / max(signal.allowance, 1), 1.0) if is_young_input else 1.0
    signal.allowance, signal.is_idle, signal.placed = allowance, False, 1
    for index in range(BETS[kind]):
        bet, move, share = bets[index], MOVES[kind, index, 0], MOVES[kind, index, 1]
        # A change looks like a new baseline, or like dependence: so a winning bet keeps its terms.
        if share == 0 or bet.evidence > SUSPICIOUS * bet.limit:
            bet.limit *= growth
        else:
            bet.record *= 1 - interval / LONGEST_MEMORY
            _place(bet, move, share, signal, baseline, terms)
        signal.placed = index + 1 if bet.limit > 0 else signal.placed


@inlined
def _allowance(signal: Any, baseline: Baseline, terms: Terms) -> float:
    """For dependence: as measured, within the terms' bounds."""
    kind, stride = signal.kind, STRIDES[signal.kind]
    # Breakage that lasts is a fault, not dependence.
    scales = 1 if BLANK <= kind <= UNSEEN else terms.scales
    signal.own_allowance = dependence.allowance(signal, stride, baseline.kurtosis, scales)
    allowance = max(min(signal.own_allowance, terms.most_allowance), terms.least_allowance)
    if stride > 1 or min(baseline.hits, baseline.size - baseline.hits) < 10 * terms.repeats:
        allowance = max(allowance, terms.repeats)
    if kind == STUCK:  # neighbouring pairs share a value
        allowance = max(allowance, 1 + math.sqrt(rate_of(baseline.hits, baseline.size)))
    return allowance


@inlined
def _place(
    bet: Any, move: float, share: float, signal: Any, baseline: Baseline, terms: Terms
) -> None:
    """Bet on a move, with its share of the false alarms, unless the baseline could not show it."""
    gains, size, allowance = (0.0, 0.0, 0.0), baseline.size, signal.allowance
    if size >= terms.warm_up and (terms.falls > 0 or move > 0):
        if IS_RATE[signal.kind]:
            start = rate_of(baseline.hits + (DOUBT - 0.5) * (move > 0), size + DOUBT - 0.5)
            start = max(start, terms.floor) if move > 0 else start
            gains = tilt_rate(bet, start, moved_rate(start, move))
        elif baseline.variance > 1e-6:
            deviation = math.sqrt(baseline.variance)
            gains = tilt_scores(bet, signal.counts, signal.scores, deviation, baseline.skew, move)
    if gains[0] < FAINTEST:
        withdraw(bet)
        return
    limit = allowance * nats(gains, STRIDES[signal.kind], terms.every / (share * allowance))
    limit *= terms.falls if move < 0 else 1.0
    # The baseline's own error adds to a sum's variance as the sum's length does to its size.
    bet.limit = limit * (1 + limit / gains[0] / size)
    if bet.limit > 4 * limit:
        withdraw(bet)
    elif allowance > dependence.SLIGHT:  # bursts have longer tails than their variance tells
        bet.limit = max(bet.limit, min(RECORD_MARGIN * bet.record, terms.most_record * limit))
