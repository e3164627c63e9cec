"""ADWIN."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state
from windshift.detectors.base import DRIFT, STABLE, UNIT_INTERVAL, Detector
from windshift.detectors.cut import cut_test
from windshift.detectors.parameters import count, probability

_BUCKETS = 5  # of each size
_SHORTEST_SIDE = 7.0
_DISCOUNT = 4.0
_TOTAL, _SQUARES = 0, 1


@dataclass(frozen=True)
class ADWIN(Detector):
    """Adaptive Windowing: a window that sheds its oldest values while two parts of it differ.

    Values are summed in buckets of 1, 2, 4, ... values, up to five of each of `levels` sizes.
    Every `clock` values, each boundary between buckets is tested: with n₀ and n₁ values on its
    sides, h = 1/(n₀ − 4) + 1/(n₁ − 4) and L = ln(2·ln(n₀ + n₁)/delta), the means differ if by more
    than √(2hσ²L) + ⅔hL. Dropping a bucket for that is a drift; without `two_sided`, only if the
    window's mean rose. The rest of the window is kept, so one change can alarm at several tests.

    Bifet and Gavaldà, "Learning from Time-Changing Data with Adaptive Windowing", SDM 2007.

    >>> ADWIN().scan([1, 0, 0, 0, 0] * 100 + [1] * 500).tolist().index(2)  # the first drift
    543
    """

    domain = UNIT_INTERVAL

    delta: float = probability(0.002)
    clock: int = count(32, least=1)
    levels: int = count(28, least=3, most=48)
    two_sided: bool = True

    def start(self) -> "ADWINState":
        return ADWINState(
            scalars(**self.parameters, untested=0, n=0.0, total=0.0, squares=0.0),
            np.zeros(self.levels, np.int8),
            np.zeros((self.levels, _BUCKETS, 2)),
        )


@state
class ADWINState(NamedTuple):
    scalars: Scalars
    filled: Ints  # by level: how many buckets of 2^level values there are
    buckets: Floats  # by level, oldest first: the sum of the values and of their squares

    def step(self, x: float) -> int:
        s = self.scalars[0]
        earlier_n, earlier_total = s.n, s.total
        self.insert(x)
        s.untested += 1
        if s.untested < s.clock:
            return STABLE
        s.untested = 0
        shrank = False
        while self.splits():
            self.drop_oldest()
            shrank = True
        rose = s.total * earlier_n > earlier_total * s.n
        return DRIFT if shrank and (rose or s.two_sided) else STABLE

    def insert(self, x: float) -> None:
        s, buckets = self.scalars[0], self.buckets
        total, squares = x, x * x
        s.n += 1.0
        s.total += total
        s.squares += squares
        for level in range(len(self.filled)):
            filled = self.filled[level]
            if filled < _BUCKETS:
                self.put(level, filled, total, squares)
                return
            fused_total = buckets[level, 0, _TOTAL] + buckets[level, 1, _TOTAL]
            fused_squares = buckets[level, 0, _SQUARES] + buckets[level, 1, _SQUARES]
            self.shift(level, 2)
            self.put(level, _BUCKETS - 2, total, squares)
            total, squares = fused_total, fused_squares
        self.deduct(len(self.filled), total, squares)  # too old for any level

    def splits(self) -> bool:
        s = self.scalars[0]
        if s.n < 2 * _SHORTEST_SIDE:
            return False
        test = cut_test(s.n, s.total, s.squares / s.n - (s.total / s.n) ** 2, s.delta)
        newer_n, newer_total, size = 0.0, 0.0, 1.0
        for level in range(len(self.filled)):
            for place in range(self.filled[level] - 1, -1, -1):
                newer_n += size
                newer_total += self.buckets[level, place, _TOTAL]
                if s.n - newer_n < _SHORTEST_SIDE:
                    return False
                if newer_n >= _SHORTEST_SIDE and test.splits(newer_n, newer_total, _DISCOUNT):
                    return True
            size *= 2.0
        return False

    def drop_oldest(self) -> None:
        level = len(self.filled) - 1
        while self.filled[level] == 0:
            level -= 1
        self.deduct(level, self.buckets[level, 0, _TOTAL], self.buckets[level, 0, _SQUARES])
        self.shift(level, 1)
        self.filled[level] -= 1

    def put(self, level: int, place: int, total: float, squares: float) -> None:
        """Make this the level's newest bucket."""
        self.buckets[level, place, _TOTAL] = total
        self.buckets[level, place, _SQUARES] = squares
        self.filled[level] = place + 1

    def shift(self, level: int, by: int) -> None:
        for place in range(_BUCKETS - by):
            self.buckets[level, place, _TOTAL] = self.buckets[level, place + by, _TOTAL]
            self.buckets[level, place, _SQUARES] = self.buckets[level, place + by, _SQUARES]

    def deduct(self, level: int, total: float, squares: float) -> None:
        s = self.scalars[0]
        s.n -= 1 << level
        s.total -= total
        s.squares -= squares

    def is_valid(self) -> bool:
        return within(self.filled, 0, _BUCKETS + 1)
