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
    MOST_BETS,
    MOVES,
    STRIDES,
    STUCK,
    UNSEEN,
)
from windshift.core.arrays import Ints, within
from windshift.core.jit import entry, inlined, rare, state

CELLS = 16
LONGEST_MEMORY = 100_000.0  # observations in a baseline; past it, the older ones count half
YOUNG = 1024  # observations
RECORD_MARGIN = 1.5  # times the most evidence that a bet on dependent rows has had
SUSPICIOUS = 0.25  # of its limit; by chance a bet is above it a few percent of the time

SIGNAL = np.dtype(
    [
        ("total", "f4"),  # of the scores in the present stride,
        ("held", "i4"),  # their number,
        ("offset", "f4"),  # and how much more than the mean their seasons lead one to expect
        ("due", "i4"),  # observations until the bets are placed again
        ("mean", "f4"),
        ("variance", "f4"),  # 0 until the baseline has a mean to speak of
        ("kind", "u1"),
        ("is_idle", "?"),  # it is a rate whose bets can gain, or lose, only by a hit
        ("offsets", "f4"),  # summed over the baseline
        ("own_allowance", "f4"),  # for dependence, as measured,
        ("allowance", "f4"),  # and as used
        ("counts", "f4", CELLS),
        ("scores", "f4", CELLS),
        *dependence.FIELDS,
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
        every,
        warm_up,
        repeats,
        least_allowance,
        math.inf,
        dependence.SCALES,
        math.inf,
        0.0,
        1.0,
        LONGEST_MEMORY,
    )


@state
class Bank(NamedTuple):
    signals: Any
    bets: Any  # by signal

    def add(self, at: int, cell: int) -> None:
        signal = self.signals[at]
        signal.counts[cell] += 1
        signal.total += signal.scores[cell]
        signal.held += 1

    def add_hits(self, at: int, hits: int, observations: int, offset: float) -> None:
        signal = self.signals[at]
        signal.counts[0] += observations - hits
        signal.counts[1] += hits
        signal.total += hits
        signal.held += observations
        signal.offset += offset

    def bounded(self, at: int, offset: float) -> float:
        """A season's estimate is not trusted to make a hit, or a miss, over ten times rarer."""
        mean = self.signals[at].mean
        return min(max(offset, -0.9 * mean), 0.9 * (1 - mean))

    def settle(self, at: int, live: bool) -> bool:
        """End a stride. True is an alarm; unless `live`, a bet that wins is only started again."""
        signal = self.signals[at]
        total, held, offset = signal.total, signal.held, signal.offset
        if signal.variance > 0:
            dependence.study(signal, total - offset - signal.mean * held, held)
        alarm = False
        idle = total == 0 and signal.is_idle
        signal.is_idle = IS_RATE[signal.kind]
        for index in range(0 if idle else BETS[signal.kind]):
            bet = self.bets[at, index]
            gain = bet.slope * total - bet.cost * np.float32(held)
            if offset != 0:
                gain -= _seasonal_cost(bet.gradient, offset, held)
            bet.age = bet.age * np.float32(bet.evidence > 0) + np.float32(1)
            bet.evidence = max(bet.evidence + gain, np.float32(0))
            signal.is_idle &= (bet.evidence == 0) & (bet.slope >= 0)
            bet.record = max(bet.record, bet.evidence)
            if bet.evidence > bet.limit:
                alarm = live
                if not live:
                    bet.evidence, signal.due = 0.0, 0
        signal.due -= held
        signal.offsets += offset
        signal.total, signal.held, signal.offset = 0.0, 0, 0.0
        return alarm

    def is_due(self, at: int) -> bool:
        return self.signals[at].due < 0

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
        return within(self.signals["kind"], 0, len(KINDS))


def new_bank(kinds: Any) -> Bank:
    signals = np.zeros(len(kinds), (np.record, SIGNAL))
    signals["kind"] = kinds
    signals["scores"][:, 1] = 1
    return Bank(signals, np.zeros((len(kinds), MOST_BETS), (np.record, BET)))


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
    for index in range(MOST_BETS):
        withdraw(bets[index])


@inlined
def _seasonal_cost(gradient: float, offset: float, held: int) -> np.float32:
    return np.float32(held * math.log(max(1 + gradient * offset / held, 0.01)))


@inlined
def rate_of(hits: float, observations: float) -> float:
    return min(max((hits + 0.5) / (observations + 1), RAREST), 1 - RAREST)


@rare
def _moments(signal: Any) -> tuple[float, float, float, float, float]:
    """The baseline's size, mean, variance, skew and kurtosis."""
    size = mean = second = third = fourth = 0.0
    for cell in range(CELLS):
        size += signal.counts[cell]
        mean += signal.counts[cell] * signal.scores[cell]
    mean /= max(size, 1e-9)
    for cell in range(CELLS):
        gap, share = signal.scores[cell] - mean, signal.counts[cell] / max(size, 1e-9)
        second, third = second + share * gap**2, third + share * gap**3
        fourth += share * gap**4
    second = max(second, 1e-9)
    return size, mean, second, third / (second * math.sqrt(second)), fourth / second**2


@rare
def _fit(signal: Any, bets: Any, terms: Terms) -> None:
    """Place a signal's bets on its baseline as it now is."""
    size, mean, variance, skew, kurtosis = _moments(signal)
    if size > terms.memory:
        for cell in range(CELLS):
            signal.counts[cell] /= 2
        size, signal.offsets = size / 2, signal.offsets / 2
    kind, hits = signal.kind, mean * size - signal.offsets
    rate = rate_of(hits, size)
    if IS_RATE[kind]:
        variance = rate * (1 - rate)
        kurtosis = 1 / variance - 3
    signal.mean, signal.variance = hits / max(size, 1e-9), variance * (size >= 16)
    fade = 1 - min(size / 8, 4096) / LONGEST_MEMORY
    signal.due = min(max(size / 8, 4 * STRIDES[kind]), 4096)
    # Breakage that lasts is a fault, not dependence.
    scales = 1 if BLANK <= kind <= UNSEEN else terms.scales
    signal.own_allowance = dependence.allowance(signal, STRIDES[kind], kurtosis, scales)
    allowance = max(min(signal.own_allowance, terms.most_allowance), terms.least_allowance)
    if STRIDES[kind] > 1 or min(hits, size - hits) < 10 * terms.repeats:
        allowance = max(allowance, terms.repeats)
    if kind == STUCK:  # neighbouring pairs share a value
        allowance = max(allowance, 1 + math.sqrt(rate))
    # An input's dependence may show only after its first bets were placed.
    growth = allowance / max(signal.allowance, 1) if kind < ERROR and size < YOUNG else 1.0
    signal.allowance, signal.is_idle = allowance, False
    for index in range(BETS[kind]):
        bet, move, share = bets[index], MOVES[kind, index, 0], MOVES[kind, index, 1]
        # A change looks like a new baseline, or like dependence: so a winning bet keeps its terms.
        if share == 0 or bet.evidence > SUSPICIOUS * bet.limit:
            bet.limit *= max(growth, 1.0)
            continue
        gains = 0.0, 0.0, 0.0
        bet.record *= fade
        if size >= terms.warm_up and (terms.falls > 0 or move > 0):
            if IS_RATE[kind]:
                start = rate_of(hits + (DOUBT - 0.5) * (move > 0), size + DOUBT - 0.5)
                start = max(start, terms.floor) if move > 0 else start
                gains = tilt_rate(bet, start, moved_rate(start, move))
            elif variance > 1e-6:
                gains = tilt_scores(
                    bet, signal.counts, signal.scores, math.sqrt(variance), skew, move
                )
        if gains[0] < FAINTEST:
            withdraw(bet)
            continue
        limit = allowance * nats(gains, STRIDES[kind], terms.every / (share * allowance))
        limit *= terms.falls if move < 0 else 1.0
        # The baseline's own error adds to a sum's variance as the sum's length does to its size.
        bet.limit = limit * (1 + limit / gains[0] / size)
        if bet.limit > 4 * limit:
            withdraw(bet)
        elif allowance > dependence.SLIGHT:  # bursts have longer tails than their variance tells
            bet.limit = max(bet.limit, min(RECORD_MARGIN * bet.record, terms.most_record * limit))
