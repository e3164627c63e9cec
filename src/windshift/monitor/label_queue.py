"""One key's labels that wait for their time."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Scalars, scalars
from windshift.core.box import Box
from windshift.core.jit import bind, entry, state
from windshift.monitor.late_labels import OneLabel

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
            if child + 1 < count:
                child += self.precedes(child + 1, left.time, left.row, left.arrival)
            if not self.precedes(child, last.time, last.row, last.arrival):
                break
            self.heap[at] = self.heap[child]
            at = child
        self.heap[at] = last

    def precedes(self, at: int, time: float, row: int, arrival: int) -> bool:
        this = self.heap[at]
        # With no branches, as the processor could not foresee them.
        is_earlier = (this.row < row) | ((this.row == row) & (this.arrival <= arrival))
        return (this.time < time) | ((this.time == time) & is_earlier)

    def held(self) -> Any:
        """For Python callers only."""
        return self.heap[: self.counts["size"][0]]


def new_label_queue(labels: np.ndarray, spare: int = 0) -> LabelQueue:
    """`labels` must be in the order of a heap, as sorted ones are."""
    arrivals = labels["arrival"][labels["arrival"] != ASSUMED].max(initial=-1) + 1
    heap = np.zeros(len(labels) + spare, (np.record, QUEUED))
    heap[: len(labels)] = labels
    return LabelQueue(scalars(size=len(labels), arrivals=int(arrivals)), heap)


class Inlet:
    """A queue as Python feeds it, in a fraction of a microsecond."""

    def __init__(self, queue: LabelQueue) -> None:
        self._box, self._size = Box(queue), queue.counts["size"].data
        self._times: Any = queue.heap["time"].data

    @property
    def next_due(self) -> float:
        return self._times[0] if self._size[0] else math.inf

    def push(self, late: Box, start: int, stop: int) -> bool:
        """Some `LateLabels`. False means that there is no room for them."""
        return _bound_push()(self._box, late, start, stop)


@cache
def _bound_push() -> Callable[..., bool]:
    return bind(_push, Box(new_label_queue(np.empty(0, QUEUED))), OneLabel().box, 0, 0)


@entry
def _push(queue_box: Box, late_box: Box, start: int, stop: int) -> bool:
    queue, late = queue_box.state, late_box.state
    if queue.counts[0].size + stop - start > len(queue.heap):
        return False
    for i in range(start, stop):
        queue.push(late.times[i], late.rows[i], late.labels[i], False)
    return True
