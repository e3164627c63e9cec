"""FTDD, and the table of verdicts that FPDD and FSDD share."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Ints, within
from windshift.core.jit import state
from windshift.detectors.base import DRIFT, STABLE, Status
from windshift.detectors.parameters import count
from windshift.detectors.two_windows import TwoWindows, TwoWindowTest
from windshift.errors import require


@dataclass(frozen=True)
class FTDD(TwoWindowTest):
    """Fisher Test Drift Detector: the recent errors against the older ones, in either direction.

    With w the window, a its errors, and b the older errors scaled to w values and rounded down,
    P = 2·C(w,a)·C(w,b)/C(2w,a+b). That is twice the chance of the one table seen, not a tail sum.

    Cabral and Barros, "Concept drift detection based on Fisher's Exact test", Information
    Sciences 442-443, 2018.

    >>> FTDD().scan([1, 0, 0, 0, 0] * 100 + [1] * 500).tolist().index(2)  # the first drift
    514
    """

    two_sided = True  # a fall alarms too

    window: int = count(30, least=2, most=500)  # the state holds window² verdicts

    def p_value(self, recent: int, older: int) -> float:
        """The P-value of these two counts of errors, each out of `window`."""
        w = self.window
        return 2 * _choose(w, recent) * _choose(w, older) / _choose(2 * w, recent + older)

    def check(self) -> None:
        super().check()
        reachable = DRIFT in _verdicts(self)
        require(reachable, "no stream could raise an alarm: lengthen window or raise drift_alpha")

    def start(self) -> "FisherState":
        return FisherState(_verdicts(self).copy(), self._windows())

    def _sparse(self, recent: int, older: int) -> bool:
        """Whether a cell of the 2×2 table is too small for an approximate test."""
        return min(recent, older, self.window - recent, self.window - older) < 5


_choose = lru_cache(maxsize=2048)(math.comb)


@lru_cache(maxsize=8)
def _verdicts(test: FTDD) -> Ints:
    counts = range(test.window + 1)
    p = np.array([[test.p_value(recent, older) for older in counts] for recent in counts])
    return (p < test.warning_alpha).astype(np.int8) + (p < test.drift_alpha)


@state
class FisherState(NamedTuple):
    verdicts: Ints  # a status for each count of recent errors and of scaled older ones
    windows: TwoWindows

    def step(self, x: float) -> int:
        if not self.windows.add(x):
            return STABLE
        older, recent = self.windows.older[0], self.windows.recent.scalars[0]
        status = self.verdicts[recent.errors, int(older.errors * float(recent.length) / older.n)]
        if status == DRIFT:
            self.windows.clear()
        return status

    def is_valid(self) -> bool:
        covers = self.windows.recent.scalars[0].length + 1 == len(self.verdicts)
        return covers and within(self.verdicts, 0, len(Status))
