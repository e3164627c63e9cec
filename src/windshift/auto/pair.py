"""How often the stream's model and a second, simpler classifier disagree."""

import math
from typing import NamedTuple

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.learners.base import Model
from windshift.learners.perceptron import Perceptron

FAST, SLOW = 0.97, 0.9996  # fading factors, for about 33 and 2,500 rows
WARM_UP = 512  # rows that are all learned; after them, one in STRIDE
STRIDE = 16
CLEAR_RISE = 2.5  # standard errors


@state
class ClassifierPair(NamedTuple):
    """The second classifier imitates the first, so it needs no labels.

    They part where the rows move to ground that the imitation has not covered.
    """

    scalars: Scalars
    second: Model

    def compare(self, layout: Layout, x: Floats, prediction: int) -> int:
        """1 if they disagree on a row, 0 if they agree, and -1 if either has no opinion."""
        if prediction < 0 or len(x) == 0:
            return -1
        s = self.scalars[0]
        other = self.second.predict(layout, x)[0]
        s.rows += 1
        if s.rows < s.warm_until or s.rows % STRIDE == 0:
            self.second.learn(layout, x, prediction)
        if other < 0:
            return -1
        differ = 1 if other != prediction else 0
        # The small addend keeps a long agreement from fading into slow, denormal numbers.
        s.fast = FAST * s.fast + differ + 1e-30
        s.slow = SLOW * s.slow + differ + 1e-30
        return differ

    def retrain(self) -> None:
        """Imitate a model that has been replaced. For Python callers only."""
        s = self.scalars[0]
        self.second.reset()
        s.warm_until = s.rows + WARM_UP

    def rates(self) -> tuple[float, float] | None:
        """The usual rate of disagreement and the recent one. For Python callers only."""
        s = self.scalars[0]
        if s.rows < 2 / (1 - FAST):
            return None
        fast_rows, slow_rows = ((1 - fade ** (s.rows - 1)) / (1 - fade) for fade in (FAST, SLOW))
        return float((s.slow - s.fast) / (slow_rows - fast_rows)), float(s.fast / fast_rows)


def has_risen(usual: float, recent: float) -> bool:
    # On the scale of the arcsine, a rate's standard error does not depend on the rate.
    rise = math.asin(math.sqrt(min(recent, 1.0))) - math.asin(math.sqrt(min(max(usual, 0.0), 1.0)))
    return rise > CLEAR_RISE * 0.5 * math.sqrt((1 - FAST) / (1 + FAST))


def new_pair(capacity: Capacity, seed: int) -> ClassifierPair:
    counts = scalars(rows=0, warm_until=WARM_UP, fast=0.0, slow=0.0)
    return ClassifierPair(counts, Perceptron().start(capacity, seed))
