"""EDDM."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from windshift.core.arrays import Scalars, scalars
from windshift.core.jit import state
from windshift.detectors.base import DRIFT, STABLE, WARNING, Detector
from windshift.detectors.parameters import count, probability
from windshift.errors import require


@dataclass(frozen=True)
class EDDM(Detector):
    """Early Drift Detection Method: the gaps between errors against the widest they have been.

    With h the gaps' mean plus twice their standard deviation: drift when h falls below
    drift_ratio of its peak, and a warning likewise. A warning stands until the next error.
    A drift starts it afresh. A few early gaps often set the peak, so false alarms are common.

    Baena-García, del Campo-Ávila, Fidalgo, Bifet, Gavaldà and Morales-Bueno, "Early Drift
    Detection Method", Workshop on Knowledge Discovery from Data Streams, 2006.

    >>> EDDM().scan([0, 0, 0, 0, 1] * 100 + [1] * 500).tolist().index(2)  # the first drift
    627
    """

    min_instances: int = count(30)
    min_errors: int = count(30)
    warning_ratio: float = probability(0.95)
    drift_ratio: float = probability(0.9)

    def check(self) -> None:
        require(self.drift_ratio <= self.warning_ratio, "drift_ratio must not exceed warning_ratio")

    def start(self) -> "EDDMState":
        return EDDMState(
            scalars(
                **self.parameters,
                n=0,
                last_error=0,
                errors=0,
                mean_gap=0.0,
                squares=0.0,
                peak=0.0,
                standing=STABLE,
            )
        )


@state
class EDDMState(NamedTuple):
    scalars: Scalars

    def step(self, x: float) -> int:
        s = self.scalars[0]
        s.n += 1
        if x == 0.0:
            return s.standing
        gap = s.n - s.last_error
        s.last_error = s.n
        s.errors += 1
        surprise = gap - s.mean_gap
        s.mean_gap += surprise / s.errors
        s.squares += surprise * (gap - s.mean_gap)
        reach = s.mean_gap + 2.0 * math.sqrt(s.squares / s.errors)
        s.standing = STABLE
        if s.n < s.min_instances:
            return STABLE
        if reach > s.peak:
            s.peak = reach
        elif s.errors > s.min_errors:
            ratio = reach / s.peak
            if ratio < s.drift_ratio:
                s.n = s.last_error = s.errors = 0
                s.mean_gap = s.squares = s.peak = 0.0
                return DRIFT
            if ratio < s.warning_ratio:
                s.standing = WARNING
        return s.standing

    def is_valid(self) -> bool:
        return self.scalars[0].standing in (STABLE, WARNING)
