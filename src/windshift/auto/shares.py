"""Signals for the share of each category, or of each class."""

import math
from typing import NamedTuple

import numpy as np

from windshift.auto.dependence import SLIGHT
from windshift.auto.evidence import Bank, Terms, new_bank, plain_terms
from windshift.auto.seasons import Seasons, new_seasons
from windshift.auto.signals import SHARE, STRIDES
from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state

KEPT = 1024
MOST_LENT = 64.0


@state
class Shares(NamedTuple):
    """A row only counts its own codes. All the others hear of it when the stride or hour ends."""

    scalars: Scalars
    hits: Ints  # by code, since then
    groups: Ints  # by code: its column
    bursts: Floats  # by column: its codes, and the sum of the squares of their own allowances
    codes: Ints  # a ring of the latest, where a row has one
    bank: Bank
    seasons: Seasons

    def see(self, code: int, hour: int, terms: Terms, live: bool) -> bool:
        """A row that has one code."""
        self.begin_row(hour)
        self.add(code, 0, self.scalars[0].rows)
        self.codes[self.scalars[0].rows % len(self.codes)] = code
        return self.end_row(terms, live)

    def begin_row(self, hour: int) -> None:
        s = self.scalars[0]
        if hour != s.hour:
            self.flush()
            s.hour = hour

    def add(self, code: int, group: int, rows_without: float) -> None:
        """`rows_without` is the baseline of a code that has not been seen before."""
        s = self.scalars[0]
        if code >= s.codes:
            for new in range(s.codes, code + 1):
                self.bank.signals[new].counts[0] = rows_without
                self.bank.signals[new].due = -1
            s.codes = code + 1
        self.hits[code] += 1
        self.groups[code] = group

    def end_row(self, terms: Terms, live: bool) -> bool:
        """`terms` are for all the codes together."""
        s = self.scalars[0]
        s.rows += 1
        s.held += 1
        if s.rows % STRIDES[SHARE]:
            return False
        self.flush()
        alarm = False
        for code in range(s.codes):
            if self.bank.is_due(code):
                self.fit(code, terms)
            alarm |= self.bank.settle(code, live)
        return alarm

    def fit(self, code: int, terms: Terms) -> None:
        """A rare code shows its dependence only with its first burst, so the others lend it."""
        signal, bursts = self.bank.signals[code], self.bursts[self.groups[code]]
        lent = math.sqrt(bursts[1] / bursts[0]) if bursts[1] > SLIGHT**2 * bursts[0] else 1.0
        every, was = terms.every * self.scalars[0].codes, signal.own_allowance
        self.bank.fit(code, plain_terms(every, terms.warm_up, terms.repeats, lent))
        bursts[0] += was == 0
        bursts[1] += min(signal.own_allowance, MOST_LENT) ** 2 - min(was, MOST_LENT) ** 2

    def flush(self) -> None:
        s = self.scalars[0]
        for code in range(s.codes if s.held else 0):
            offset = self.seasons.add(code, s.hour, self.hits[code], s.held)
            self.bank.add_hits(
                code, self.hits[code], s.held, s.held * self.bank.bounded(code, offset)
            )
            self.hits[code] = 0
        s.held = 0

    def latest(self, rows: int) -> Ints:
        """For Python callers only."""
        end = self.scalars[0].rows
        return self.codes[np.arange(end - min(rows, end, len(self.codes)), end) % len(self.codes)]

    def all_valid(self) -> bool:
        s, codes, profile = self.scalars, self.hits.shape[1], self.seasons.profile
        hours = profile.shape[2] if profile.shape[1] == codes else 0
        fits = within(self.groups, 0, self.bursts.shape[1])
        return fits and within(s["codes"], 0, codes + 1) and within(s["hour"], -1, hours)


def new_shares(codes: int, groups: int, dated: bool) -> Shares:
    return Shares(
        scalars(codes=0, rows=0, held=0, hour=-1),
        np.zeros(codes, np.int64),
        np.zeros(codes, np.int32),
        np.zeros((groups, 2)),
        np.zeros(KEPT, np.int16),
        new_bank(np.full(codes, SHARE)),
        new_seasons(codes, dated),
    )
