"""A ring of the latest rows."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, within
from windshift.core.jit import state
from windshift.core.layout import Capacity


@state
class Window(NamedTuple):
    pushed: Ints  # one number: rows pushed since the window was last cleared
    x: Floats
    y: Ints  # class codes, -1 for none
    row: Ints  # positions in the stream

    def push(self, x: Floats, y: int, row: int) -> int:
        """Store a row over the oldest one, and return its place."""
        at = self.pushed[0] % len(self.y)
        for feature in range(self.x.shape[1]):
            self.x[at, feature] = x[feature]
        self.y[at] = y
        self.row[at] = row
        self.pushed[0] += 1
        return at

    def size(self) -> int:
        return min(self.pushed[0], len(self.y))

    def clear(self) -> None:
        self.pushed[0] = 0

    def order(self) -> Ints:
        """The places in use, oldest first. For Python callers only."""
        return np.arange(self.pushed[0] - self.size(), self.pushed[0]) % max(len(self.y), 1)

    def all_valid(self) -> bool:
        return within(self.pushed, 0, 2**62)


def new_window(capacity: Capacity, limit: int) -> Window:
    size = min(limit, capacity.rows)
    return Window(
        pushed=np.zeros(1, np.int64),
        x=np.zeros((size, capacity.features)),
        y=np.zeros(size, np.int32),
        row=np.zeros(size, np.int64),
    )
