"""Robust centres and spreads, which put numeric features on one footing."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats
from windshift.core.jit import inlined, state
from windshift.core.layout import Capacity

SAMPLE = 48
LIMIT = 4.0  # no scaled value is larger


@state
class Scales(NamedTuple):
    centre: Floats
    spread: Floats  # 0 until the feature has moved
    sample: Floats  # scratch

    def scaled(self, feature: int, value: float) -> float:
        return _squashed(value - self.centre[feature], self.spread[feature])

    def relative_to(self, feature: int, centre: float, spread: float) -> tuple[float, float]:
        """The line that takes its scaled values to those of another scale, one spread each way."""
        shift, reach = self.centre[feature] - centre, self.spread[feature]
        low, high = _squashed(shift - reach, spread), _squashed(shift + reach, spread)
        return (low + high) / 2, (high - low) / (2 * _squashed(1.0, 1.0))

    def refit(self, feature: int, values: Floats) -> bool:
        """Measure a feature on a sample of its values, and say whether its scale changed.

        Once there are enough to sample from, a small difference is ignored as noise.
        """
        sample, size = self.sample, 0
        stride = (len(values) + SAMPLE - 1) // SAMPLE | 1  # odd, to be out of step with cycles
        for i in range(0, len(values), stride):
            value = values[i]
            if not math.isnan(value):
                _insert(sample, size, value)
                size += 1
        if size == 0:
            return False
        centre, moved = sample[size // 2], 0
        for i in range(size):
            deviation = abs(sample[i] - centre)
            if deviation > 0:  # a column that is mostly one value takes its scale from the rest
                _insert(sample, moved, deviation)
                moved += 1
        old = self.spread[feature]
        spread = sample[moved * 2 // 3] if moved else old
        is_like = old / 2 <= spread <= old * 2 and abs(centre - self.centre[feature]) <= 1.5 * old
        if is_like and len(values) > 4 * SAMPLE:
            return False
        self.centre[feature], self.spread[feature] = centre, spread
        return True


@inlined
def _squashed(offset: float, spread: float) -> float:
    """Nearly linear close to the centre, and squashed in the tails. Missing is the centre."""
    squashed = offset / (spread + abs(offset) * (1 / LIMIT) + 1e-300)
    return 0.0 if math.isnan(squashed) else squashed


@inlined
def _insert(ordered: Floats, size: int, value: float) -> None:
    while size > 0 and ordered[size - 1] > value:
        ordered[size] = ordered[size - 1]
        size -= 1
    ordered[size] = value


def new_scales(capacity: Capacity) -> Scales:
    return Scales(np.zeros(capacity.features), np.zeros(capacity.features), np.zeros(SAMPLE))
