"""The time that the rows of all keys tell, by which a quiet key's labels fall due.

A label is used once a later row of any key is timed after it. That is not the latest time ever
seen, so a log that is sorted by key gives what each key gives alone.
"""

import heapq
import math

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.jit import entry


class Schedule:
    """When each stream's earliest label is due."""

    def __init__(self) -> None:
        self._due: dict[int, float] = {}
        self._heap: list[tuple[float, int]] = []  # an entry that `_due` lacks is out of date

    def set(self, number: int, due: float) -> None:
        if due < self._due.get(number, math.inf):
            self._due[number] = due
            heapq.heappush(self._heap, (due, number))

    def pop(self, clock: float) -> list[int]:
        """The streams that may have a label due before then. Each must be `set` again."""
        numbers = []
        while self._heap and self._heap[0][0] < clock:
            due, number = heapq.heappop(self._heap)
            if self._due.get(number) == due:
                del self._due[number]
                numbers.append(number)
        return numbers


def clocks(times: Floats, numbers: Ints, streams: int) -> tuple[Floats, Floats]:
    """The latest time since its stream's last row: by row, itself included; then by stream."""
    by_row, by_stream = np.empty(len(times)), np.empty(streams)
    _clocks(times, numbers, np.full(streams, -1), np.empty_like(numbers), by_row, by_stream)
    return by_row, by_stream


@entry
def _clocks(
    times: Floats, numbers: Ints, last: Ints, peaks: Ints, by_row: Floats, by_stream: Floats
) -> None:
    count = 0  # of `peaks`: the rows timed after every row that follows them
    for i in range(len(times) + len(last)):
        is_row = i < len(times)
        if is_row and not math.isnan(times[i]):
            while count and times[peaks[count - 1]] <= times[i]:
                count -= 1
            peaks[count] = i
            count += 1
        number = numbers[i] if is_row else i - len(times)
        first = np.searchsorted(peaks[:count], last[number] + 1)
        clock = times[peaks[first]] if first < count else -math.inf
        if is_row:
            by_row[i], last[number] = clock, i
        else:
            by_stream[number] = clock
