"""CUSUM."""

from dataclasses import dataclass

from windshift.detectors.base import NUMBERS, Detector
from windshift.detectors.page_hinkley import PageHinkley, PageHinkleyState
from windshift.detectors.parameters import count, non_negative, positive


@dataclass(frozen=True)
class CUSUM(Detector):
    """A cumulative sum of how far the values lie above their mean. It finds rises only.

    g ← max(0, g + x − mean − delta), and drift when g > threshold. A drift starts it afresh.
    With `min_instances=0` this is the classical Page-Hinkley test.

    Page, "Continuous Inspection Schemes", Biometrika 41, 1954.

    >>> CUSUM().scan([20.0] * 500 + [25.0] * 500).tolist().index(2)  # the first drift
    510
    """

    domain = NUMBERS

    delta: float = non_negative(0.005)
    threshold: float = positive(50.0)
    min_instances: int = count(30)

    def start(self) -> PageHinkleyState:
        return PageHinkley(
            self.delta, self.threshold, alpha=1.0, min_instances=self.min_instances, floored=True
        ).start_one_side()
