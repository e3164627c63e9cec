"""KSWIN."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.core.random import generator, uniform
from windshift.detectors.base import DRIFT, NUMBERS, STABLE, Detector
from windshift.detectors.parameters import count, probability
from windshift.errors import require


@dataclass(frozen=True)
class KSWIN(Detector):
    """Kolmogorov-Smirnov Windowing: the newest values against a sample of the rest of a window.

    At each value, as many older values as `recent` are drawn without replacement. Drift when the
    widest gap between the two empirical distribution functions has an exact two-sided P-value of
    at most alpha. After a drift only the recent values are kept.

    Raab, Heusinger and Schleif, "Reactive Soft Prototype Computing for Concept Drift Streams",
    Neurocomputing 416, 2020.

    >>> KSWIN().scan([20.0] * 500 + [25.0] * 500).tolist().index(2)  # the first drift
    513
    """

    domain = NUMBERS
    two_sided = True  # a fall alarms too

    window: int = count(100, least=2, most=10_000)
    recent: int = count(30, least=1)
    alpha: float = probability(0.005)
    seed: int = count(0, least=-(2**63), most=2**64 - 1)

    def check(self) -> None:
        require(2 * self.recent <= self.window, "window must be at least twice recent")
        reachable = _critical_gap(self.recent, self.alpha) <= self.recent
        require(reachable, "no stream could raise an alarm: raise recent or alpha")

    def start(self) -> "KSWINState":
        return KSWINState(
            scalars(recent=self.recent, critical=_critical_gap(self.recent, self.alpha), held=0),
            np.zeros(self.window),
            np.zeros(self.window, np.int16),
            generator(self.seed),
        )


@lru_cache(maxsize=8)
def _critical_gap(size: int, alpha: float) -> int:
    """The least gap, in values, between two samples of this size that has P ≤ alpha."""
    # shares[k] = C(2·size, size − k)/C(2·size, size), and P = 2·Σ (−1)^(j+1)·shares[j·gap].
    steps = np.arange(size)
    shares = np.cumprod([1.0, *((size - steps) / (size + steps + 1))])
    for gap in range(1, size + 1):
        if 2 * (math.fsum(shares[gap :: 2 * gap]) - math.fsum(shares[2 * gap :: 2 * gap])) <= alpha:
            return gap
    return size + 1


@state
class KSWINState(NamedTuple):
    scalars: Scalars
    values: Floats  # in rising order
    ages: Ints  # of each: how many values came after it
    rng: Ints

    def step(self, x: float) -> int:
        s = self.scalars[0]
        self.insert(x)
        if s.held < len(self.values):
            return STABLE
        drifted = self.widest_gap() >= s.critical
        self.keep_newest(s.recent if drifted else s.held - 1)
        return DRIFT if drifted else STABLE

    def insert(self, x: float) -> None:
        s, values, ages = self.scalars[0], self.values, self.ages
        for at in range(s.held):
            ages[at] += 1
        at = s.held
        while at > 0 and values[at - 1] > x:
            values[at], ages[at] = values[at - 1], ages[at - 1]
            at -= 1
        values[at], ages[at] = x, 0
        s.held += 1

    def widest_gap(self) -> int:
        """Walk up the values, drawing each older one with chance (still wanted)/(still left)."""
        values, recent = self.values, self.scalars[0].recent
        wanted, left = recent, len(values) - recent
        gap = widest = 0
        for at in range(len(values) - 1):
            older = self.ages[at] >= recent
            drawn = older & (int(uniform(self.rng) * left) < wanted)
            wanted -= drawn
            left -= older
            gap += 1 - older - drawn
            widest = max(widest, abs(gap) * (values[at] != values[at + 1]))
        return widest

    def keep_newest(self, how_many: int) -> None:
        s, values, ages = self.scalars[0], self.values, self.ages
        kept = 0
        for at in range(s.held):
            age = ages[at]
            values[kept], ages[kept] = values[at], age
            kept += age < how_many
        s.held = kept

    def is_valid(self) -> bool:
        s = self.scalars[0]
        counted = 0 <= s.held < len(self.values) and 0 < s.recent < len(self.values)
        return counted and np.array_equal(np.sort(self.ages[: s.held]), np.arange(s.held))
