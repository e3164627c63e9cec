"""One key's rows that wait for a label, and its labels that wait for their time."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.jit import state

_WAITING = np.dtype(
    [("row", "i8"), ("probability", "f8"), ("time", "f8"), ("prediction", "i4"), ("wanted", "?")],
    align=True,
)
_QUEUED = np.dtype([("time", "f8"), ("row", "i8"), ("label", "i4"), ("assumed", "?")], align=True)


@state
class Pending(NamedTuple):
    """Row r waits in place r % size; a free place has row -1."""

    rows: np.ndarray
    raw: Floats

    def place(self, row: int) -> int:
        return row % len(self.rows)

    def holds(self, row: int) -> bool:
        return len(self.rows) > 0 and self.rows[self.place(row)].row == row

    def is_free(self, row: int) -> bool:
        return len(self.rows) > 0 and self.rows[self.place(row)].row < 0


def new_pending(features: int, size: int) -> Pending:
    rows = np.zeros(size, (np.record, _WAITING))
    rows["row"] = -1
    return Pending(rows, np.zeros((size, features)))


def enlarged(pending: Pending, size: int) -> Pending:
    larger = new_pending(pending.raw.shape[1], size)
    used = np.flatnonzero(pending.rows["row"] >= 0)
    used = used[np.argsort(pending.rows["row"][used])]  # where two meet, the newer stays
    places = pending.rows["row"][used] % size
    larger.rows[places], larger.raw[places] = pending.rows[used], pending.raw[used]
    return larger


@state
class LabelQueue(NamedTuple):
    """A binary heap of labels, earliest first."""

    size: Ints  # one number
    heap: np.ndarray

    def is_due(self, clock: float) -> bool:
        return self.size[0] > 0 and self.heap[0].time < clock

    def push(self, time: float, row: int, label: int, assumed: bool) -> None:
        at = self.size[0]
        self.size[0] += 1
        while at > 0 and not self.precedes((at - 1) // 2, time, row, assumed):
            self.heap[at] = self.heap[(at - 1) // 2]
            at = (at - 1) // 2
        new = self.heap[at]
        new.time, new.row, new.label, new.assumed = time, row, label, assumed

    def pop(self) -> None:
        self.size[0] -= 1
        count, at = self.size[0], 0
        last = self.heap[count]
        while 2 * at + 1 < count:
            child = 2 * at + 1
            left = self.heap[child]
            if child + 1 < count and self.precedes(child + 1, left.time, left.row, left.assumed):
                child += 1
            if not self.precedes(child, last.time, last.row, last.assumed):
                break
            self.heap[at] = self.heap[child]
            at = child
        self.heap[at] = last

    def precedes(self, at: int, time: float, row: int, assumed: bool) -> bool:
        this = self.heap[at]
        if this.time != time:
            return this.time < time
        return 2 * this.row + this.assumed <= 2 * row + assumed

    def is_valid(self) -> bool:
        return 0 <= self.size[0] <= len(self.heap)


def new_label_queue(size: int) -> LabelQueue:
    return LabelQueue(np.zeros(1, np.int64), np.zeros(size, (np.record, _QUEUED)))
