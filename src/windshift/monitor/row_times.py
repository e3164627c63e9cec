"""The times of one key's rows, by which an onset is dated."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, within
from windshift.core.jit import state
from windshift.core.layout import Capacity

EXACT_ROWS = 32_768
SAMPLES = 256


@state
class RowTimes(NamedTuple):
    latest: Floats  # a ring; empty where rows have no time
    doublings: Ints  # one number: every 2 ** doublings rows, from the first, one is sampled
    samples: Floats

    def add(self, row: int, time: float) -> None:
        self.latest[row & len(self.latest) - 1] = time
        if row & (1 << self.doublings[0]) - 1 == 0:
            if row >> self.doublings[0] >= SAMPLES:
                self.doublings[0] += 1
                for at in range(SAMPLES):
                    self.samples[at] = self.samples[2 * at] if 2 * at < SAMPLES else math.nan
            self.samples[row >> self.doublings[0] & SAMPLES - 1] = time

    def of(self, row: int, rows: int) -> float:
        """Exact for the latest of the `rows` so far, else interpolated. For Python callers only."""
        oldest = max(rows - len(self.latest), 0)
        if not len(self.latest) or not 0 <= row < rows:
            return math.nan
        if row >= oldest:
            return float(self.latest[row % len(self.latest)])
        sampled = np.arange(0, oldest, 1 << int(self.doublings[0]))[:SAMPLES]
        times = [*self.samples[: len(sampled)], self.of(oldest, rows)]
        return float(np.interp(row, [*sampled, oldest], times))

    def all_valid(self) -> bool:
        return within(self.doublings, 0, 50)


def new_row_times(capacity: Capacity, timed: bool) -> RowTimes:
    sizes = (min(EXACT_ROWS, capacity.rows), SAMPLES) if timed else (0, 0)
    return RowTimes(np.full(sizes[0], np.nan), np.zeros(1, np.int64), np.full(sizes[1], np.nan))
