"""The Page-Hinkley test, whose sum CUSUM shares."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from windshift.core.arrays import Scalars, scalars
from windshift.core.jit import state
from windshift.detectors.base import DRIFT, NUMBERS, STABLE, Detector
from windshift.detectors.parameters import count, fraction, non_negative, positive


@dataclass(frozen=True)
class PageHinkley(Detector):
    """A fading sum of how far the values lie above their mean. By default it finds rises only.

    g ← alpha·g + x − mean − delta, and drift when g > threshold. A drift starts it afresh.

    The defaults are MOA's form. `floored` keeps g from falling below 0, which is to measure the sum
    from its minimum: the classical test is `floored=True, alpha=1, min_instances=0`.
    `two_sided` keeps a second sum of how far they lie below it, and either sum may alarm.

    Page, "Continuous Inspection Schemes", Biometrika 41, 1954. Hinkley, Biometrika 58, 1971.

    >>> PageHinkley().scan([20.0] * 500 + [25.0] * 500).tolist().index(2)  # the first drift
    510
    >>> PageHinkley(two_sided=True).scan([20.0] * 500 + [15.0] * 500).tolist().index(2)
    510
    """

    domain = NUMBERS

    delta: float = non_negative(0.005)
    threshold: float = positive(50.0)
    alpha: float = fraction(0.9999)
    min_instances: int = count(30)
    floored: bool = False
    two_sided: bool = False

    def start(self) -> "PageHinkleyState | TwoSidedState":
        if self.two_sided:
            return TwoSidedState(self.start_one_side(), self.start_one_side())
        return self.start_one_side()

    def start_one_side(self) -> "PageHinkleyState":
        return PageHinkleyState(
            scalars(
                delta=self.delta,
                threshold=self.threshold,
                alpha=self.alpha,
                first_test=self.min_instances - 1.0,
                floor=0.0 if self.floored else -math.inf,
                n=0.0,
                average=0.0,
                excess=0.0,
            )
        )


@state
class PageHinkleyState(NamedTuple):
    scalars: Scalars

    def step(self, x: float) -> int:
        s = self.scalars[0]
        s.n += 1.0
        s.average += (x - s.average) * (1.0 / s.n)  # the next value need not wait for this division
        s.excess = max(s.floor, s.alpha * s.excess + (x - s.average - s.delta))
        if s.excess > s.threshold and s.n >= s.first_test:
            self.restart()
            return DRIFT
        return STABLE

    def restart(self) -> None:
        s = self.scalars[0]
        s.n = s.average = s.excess = 0.0


@state
class TwoSidedState(NamedTuple):
    rise: PageHinkleyState
    fall: PageHinkleyState

    def step(self, x: float) -> int:
        status = max(self.rise.step(x), self.fall.step(-x))
        if status == DRIFT:
            self.rise.restart()
            self.fall.restart()
        return status
