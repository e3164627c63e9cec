"""One key's labels that wait for their time."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.box import Box
from windshift.core.jit import entry, state

AT_ONCE = -(2.0**52)  # a label that came with no time has this one, plus its place among all labels
ASSUMED = 2**62  # as a label's arrival: after any real one
QUEUED = np.dtype([("time", "f8"), ("row", "i8"), ("arrival", "i8"), ("label", "f8")])


@state
class LabelQueue(NamedTuple):
    """A binary heap: by time, then by row, then by arrival."""

    counts: Scalars
    heap: np.ndarray

    def is_due(self, clock: float) -> bool:
        return self.counts[0].size > 0 and self.heap[0].time < clock

    def push(self, time: float, row: int, label: float, assumed: bool) -> None:
        counts = self.counts[0]
        at, arrival = counts.size, ASSUMED if assumed else counts.arrivals
        counts.size += 1
        counts.arrivals += 1
        while at > 0 and not self.precedes((at - 1) // 2, time, row, arrival):
            self.heap[at] = self.heap[(at - 1) // 2]
            at = (at - 1) // 2
        new = self.heap[at]
        new.time, new.row, new.label, new.arrival = time, row, label, arrival

    def pop(self) -> None:
        self.counts[0].size -= 1
        count, at = self.counts[0].size, 0
        last = self.heap[count]
        while 2 * at + 1 < count:
            child = 2 * at + 1
            left = self.heap[child]
            if child + 1 < count and self.precedes(child + 1, left.time, left.row, left.arrival):
                child += 1
            if not self.precedes(child, last.time, last.row, last.arrival):
                break
            self.heap[at] = self.heap[child]
            at = child
        self.heap[at] = last

    def precedes(self, at: int, time: float, row: int, arrival: int) -> bool:
        this = self.heap[at]
        if this.time != time:
            return this.time < time
        return this.row < row or (this.row == row and this.arrival <= arrival)

    def held(self) -> Any:
        """For Python callers only."""
        return self.heap[: self.counts["size"][0]]


def new_label_queue(labels: np.ndarray, spare: int = 0) -> LabelQueue:
    """`labels` must be in the order of a heap, as sorted ones are."""
    arrivals = labels["arrival"][labels["arrival"] != ASSUMED].max(initial=-1) + 1
    heap = np.zeros(len(labels) + spare, (np.record, QUEUED))
    heap[: len(labels)] = labels
    return LabelQueue(scalars(size=len(labels), arrivals=int(arrivals)), heap)


@entry
def enqueue(queue_box: Box, rows: Ints, labels: Floats, times: Floats) -> None:
    for i in range(len(rows)):
        queue_box.state.push(times[i], rows[i], labels[i], False)
