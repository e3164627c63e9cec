"""FHDDM, and the weighted window that MDDM shares."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Scalars, scalars
from windshift.core.jit import state
from windshift.detectors.base import DRIFT, STABLE, Detector
from windshift.detectors.error_ring import ErrorRing, new_error_ring
from windshift.detectors.parameters import LONGEST_WINDOW, count, probability
from windshift.errors import require


@dataclass(frozen=True)
class FHDDM(Detector):
    """Fast Hoeffding Drift Detection Method: a window's error rate against the lowest it has been.

    Drift when it exceeds the lowest by more than √(ln(1/delta)/(2·window)), which is 0.57 by
    default: milder drifts need a longer window. A drift starts it afresh.

    Pesaranghader and Viktor, "Fast Hoeffding Drift Detection Method for Evolving Data Streams",
    ECML PKDD 2016.

    >>> FHDDM().scan([1, 0, 0, 0, 0] * 100 + [1] * 500).tolist().index(2)  # the first drift
    518
    """

    window: int = count(25, least=1, most=LONGEST_WINDOW)
    delta: float = probability(1e-7)

    def check(self) -> None:
        reachable = self._margin() < self._weights().sum()
        require(reachable, "no stream could raise an alarm: lengthen window or raise delta")

    def start(self) -> "FHDDMState":
        fading, slope = self._weighting()
        return FHDDMState(
            scalars(
                margin=self._margin(),
                fading=fading,
                faded_out=fading**self.window,
                slope=slope,
                n=0,
                faded=0.0,
                ranks=0,
                lowest=math.inf,
            ),
            new_error_ring(self.window),
        )

    def _weighting(self) -> tuple[float, float]:
        """(fading, slope): a value weighs fading^age + slope·rank, the oldest having rank 0."""
        return 1.0, 0.0

    def _weights(self) -> np.ndarray:
        fading, slope = self._weighting()
        ranks = np.arange(self.window)
        return fading ** ranks[::-1] + slope * ranks

    def _margin(self) -> float:
        """McDiarmid's bound on the weighted sum. With equal weights it is Hoeffding's."""
        return math.sqrt(np.square(self._weights()).sum() * -math.log(self.delta) / 2)


@state
class FHDDMState(NamedTuple):
    scalars: Scalars  # faded, ranks: the sums of fading^age and of rank over the window's errors
    recent: ErrorRing

    def step(self, x: float) -> int:
        s, window = self.scalars[0], self.recent.scalars[0]
        error = int(x)
        leaving = self.recent.push(error)
        s.faded = s.faded * s.fading + (x - leaving * s.faded_out)
        s.ranks += error * window.length - window.errors
        s.n += 1
        if s.n < window.length:
            return STABLE
        weighted = s.faded + s.slope * s.ranks
        s.lowest = min(s.lowest, weighted)
        if weighted - s.lowest <= s.margin:
            return STABLE
        self.recent.clear()
        s.n = s.ranks = 0
        s.faded = 0.0
        s.lowest = math.inf
        return DRIFT
