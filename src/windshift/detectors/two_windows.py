"""What STEPD and the Fisher detectors share: the latest errors, set against all before them."""

from dataclasses import dataclass
from typing import NamedTuple

from windshift.core.arrays import Scalars, scalars
from windshift.core.jit import state
from windshift.detectors.base import Detector
from windshift.detectors.error_ring import ErrorRing, new_error_ring
from windshift.detectors.parameters import LONGEST_WINDOW, count, probability
from windshift.errors import require


@dataclass(frozen=True)
class TwoWindowTest(Detector):
    """Drift when a test's P-value is below drift_alpha, and a warning likewise.

    Testing begins once there are as many older values as recent ones. A drift starts it afresh.
    """

    window: int = count(30, least=2, most=LONGEST_WINDOW)
    warning_alpha: float = probability(0.05)
    drift_alpha: float = probability(0.003)

    def check(self) -> None:
        require(self.drift_alpha <= self.warning_alpha, "drift_alpha must not exceed warning_alpha")

    def _windows(self) -> "TwoWindows":
        return TwoWindows(scalars(n=-self.window, errors=0), new_error_ring(self.window))


@state
class TwoWindows(NamedTuple):
    older: Scalars  # n starts below 0, while the recent window fills
    recent: ErrorRing

    def add(self, x: float) -> bool:
        """Take a value, and say whether there are enough to test."""
        older = self.older[0]
        older.errors += self.recent.push(int(x))
        older.n += 1
        return older.n >= self.recent.scalars[0].length

    def clear(self) -> None:
        older = self.older[0]
        older.n = -self.recent.scalars[0].length
        older.errors = 0
        self.recent.clear()

    def is_valid(self) -> bool:
        older, recent = self.older[0], self.recent.scalars[0]
        counted = 0 <= older.errors <= max(older.n, 0) and -recent.length <= older.n < 2**53
        # The bits that leave while the window fills must be the zeros that it began with.
        unfilled = range(recent.length + min(older.n, 0) + 1, recent.length + 1)
        return counted and self.recent.is_valid() and not any(map(self.recent.ago, unfilled))
