"""The latest right and wrong answers, for finding an onset once an alarm has fired."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Ints
from windshift.core.jit import state
from windshift.core.layout import Capacity

CAPACITY = 1024
LONGEST_RUN = 255
ROW_MASK = 2**32 - 1


class Outcomes(NamedTuple):
    """Runs of labels, in the order of their rows."""

    row: Ints  # the first of each run
    label: Ints
    labels: Ints
    errors: Ints


@state
class OutcomeRing(NamedTuple):
    """A run of right answers on one class takes one place, so a rare class is remembered long."""

    pushed: Ints  # one number
    row: Ints  # the low 32 bits
    label: Ints
    right: Ints  # the length of the run; 0 stands for one error

    def push(self, row: int, label: int, wrong: bool) -> None:
        at = (self.pushed[0] - 1) & (len(self.row) - 1)
        if not wrong and self.label[at] == label and 0 < self.right[at] < LONGEST_RUN:
            self.right[at] += 1
            return
        at = self.pushed[0] & (len(self.row) - 1)
        self.row[at], self.label[at], self.right[at] = row & ROW_MASK, label, not wrong
        self.pushed[0] += 1

    def since(self, first: int, newest: int) -> Outcomes:
        """What is remembered of the rows from `first` to `newest`. For Python callers only."""
        places = np.arange(max(self.pushed[0] - len(self.row), 0), self.pushed[0]) % len(self.row)
        rows = newest - ((newest - self.row[places].astype(np.int64)) & ROW_MASK)
        order = np.argsort(rows, kind="stable")
        order = order[rows[order] >= first]
        label, right = (each[places[order]].astype(np.int64) for each in (self.label, self.right))
        return Outcomes(rows[order], label, np.maximum(right, 1), (right == 0).astype(np.int64))

    def is_valid(self) -> bool:
        return self.pushed[0] >= 0


def new_outcomes(capacity: Capacity) -> OutcomeRing:
    size = min(CAPACITY, 1 << (capacity.rows - 1).bit_length())  # a power of two, to wrap by a mask
    return OutcomeRing(
        pushed=np.zeros(1, np.int64),
        row=np.zeros(size, np.uint32),
        label=np.zeros(size, np.int16),
        right=np.zeros(size, np.uint8),
    )
