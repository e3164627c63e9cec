"""What the errors of predictions say when their labels come late.

Some predictions are stale: they were made after a drift whose labels had yet to come. No vote can
show that, and the reset that follows wipes the forest's record. So this record outlasts resets.
"""

from typing import NamedTuple

from windshift.core.arrays import Scalars, scalars
from windshift.core.jit import inlined, state

FEWEST_LABELS = 1000  # over which the stale share is measured,
DELAYS = 32  # and so many delays more, since the labels of one delay all meet the same drift
RECENT_LABELS = 300  # over which dependence is measured


@state
class LateErrors(NamedTuple):
    """A residual is the chance given to a prediction, less 1 if it was right."""

    scalars: Scalars

    def add(self, chance: float, right: bool, classes: int, delay: float) -> None:
        s, margin, residual = self.scalars[0], _margin(chance, classes), chance - right
        kept = 1 - 1 / (FEWEST_LABELS + DELAYS * delay)
        s.shortfall = kept * s.shortfall + margin * residual
        s.margins = kept * s.margins + margin * margin
        step, s.last = residual - s.last, residual
        s.squares += residual * residual - s.squares / RECENT_LABELS
        s.steps += step * step - s.steps / RECENT_LABELS

    def discounted(self, chance: float, classes: int) -> float:
        """A stale prediction counts as a guess. Their share is fitted by least squares."""
        s = self.scalars[0]
        stale = s.shortfall / (s.margins + 10)  # as if ten sure predictions had been right
        return chance - min(max(stale, 0.0), 1.0) * _margin(chance, classes)

    def independence(self) -> float:
        """What a label is worth, (1 − ρ)/(1 + ρ), where ρ is the residuals' autocorrelation."""
        s = self.scalars[0]
        unlike = min((s.steps + 0.2) / (2 * s.squares + 0.2), 1.0)  # 1 − ρ
        return unlike / (2 - unlike)


@inlined
def _margin(chance: float, classes: int) -> float:
    """Over the chance of a guess."""
    return max(chance - 1 / max(classes, 2), 0.0)


def new_late_errors() -> LateErrors:
    return LateErrors(
        scalars(
            shortfall=0.0,  # fading sums: of margin times residual,
            margins=0.0,  # of squared margins,
            squares=0.0,  # of squared residuals,
            steps=0.0,  # and of their squared differences
            last=0.0,  # residual
        )
    )
