"""One key's rows that a late label may still reach."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.jit import state

# In place of a row's label. It waits for one; it has no id, so can only be assumed one; its label
# will not be used; or nothing more can happen to it.
WAITING, ANONYMOUS, UNWANTED, CLOSED = -1, -2, -3, -4
ROW = np.dtype(
    [
        ("row", "i8"),
        ("time", "f8"),
        ("output", "f8"),  # a classifier's probability, or a regressor's forecast
        ("target", "f8"),  # its label as it was encoded, once it has one
        ("label_time", "f8"),
        ("place", "i4"),  # of its features, while it waits; else -1
        ("prediction", "i2"),
        ("label", "i2"),
    ]
)


@state
class Pending(NamedTuple):
    """A labelled row stays, without its features, in case its label is corrected."""

    counts: Scalars
    rows: np.ndarray  # a ring, oldest first
    raw: Floats
    free: Ints  # a stack of places in `raw`

    def at(self, age: int) -> Any:
        place = self.counts[0].first + age
        return self.rows[place - len(self.rows) if place >= len(self.rows) else place]

    def find(self, row: int) -> int:
        """A row's position for `at`, or -1."""
        size = self.counts[0].size
        if size == 0:
            return -1
        low, high = max(size - 1 - (self.at(size - 1).row - row), 0), size
        if low < size and self.at(low).row == row:  # as where every row has an id
            return low
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.at(middle).row < row else (low, middle)
        return low if low < size and self.at(low).row == row else -1

    def is_full(self, waits: bool) -> bool:
        return self.counts[0].size == len(self.rows) or (waits and self.counts[0].free == 0)

    def append(self, row: int, label: int, raw: Floats) -> Any:
        counts = self.counts[0]
        new = self.at(counts.size)
        counts.size += 1
        new.row, new.label, new.place, new.label_time = row, label, -1, -np.inf
        if ANONYMOUS <= label <= WAITING:
            counts.free -= 1
            new.place = self.free[counts.free]
            for j in range(len(raw)):
                self.raw[new.place, j] = raw[j]
        return new

    def release(self, held: Any) -> None:
        if held.place >= 0:
            self.free[self.counts[0].free] = held.place
            self.counts[0].free += 1
            held.place = -1

    def expire(self, before: int) -> int:
        """Let go of earlier rows, and count those that never had a label."""
        counts, unlabelled = self.counts[0], 0
        while counts.size and (self.at(0).row < before or self.at(0).label == CLOSED):
            unlabelled += CLOSED < self.at(0).label < 0
            self.release(self.at(0))
            counts.first = counts.first + 1 if counts.first + 1 < len(self.rows) else 0
            counts.size -= 1
        return unlabelled

    def in_order(self) -> np.ndarray:
        """For Python callers only."""
        first, size, _ = self.counts.item()
        older = self.rows[first : first + size]
        if len(older) == size:
            return older
        newer = self.rows[: size - len(older)]
        return np.concatenate([older.view(np.uint8), newer.view(np.uint8)]).view(self.rows.dtype)

    def held(self) -> tuple[np.ndarray, Floats]:
        """The rows in order, and the features of those that wait. For Python callers only."""
        rows = self.in_order()
        return rows, self.raw[rows["place"][rows["place"] >= 0]]


def needs_features(labels: Ints) -> np.ndarray:
    return (labels == WAITING) | (labels == ANONYMOUS)


def roomy(size: int) -> int:
    """Enough that growing is rare. Room that is not yet used takes no memory."""
    return 4 * size + 16


def new_pending(rows: np.ndarray, raw: Floats, most: int = 0) -> Pending:
    """Hold `rows` and the features of those that wait, with room for more of each.

    `most` is the most rows that will ever be held.
    """
    size, places = (max(n, min(roomy(n), most)) for n in (len(rows), len(raw)))
    pending = Pending(
        scalars(first=0, size=len(rows), free=places - len(raw)),
        np.zeros(size, (np.record, ROW)),
        np.zeros((places, raw.shape[1])),
        np.arange(places, dtype=np.int32)[::-1].copy(),
    )
    pending.rows[: len(rows)].view(np.uint8)[:] = rows.view(np.uint8)  # quicker than by field
    pending.raw[: len(raw)] = raw
    waits = needs_features(rows["label"])
    pending.rows["place"][: len(rows)] = np.cumsum(waits, dtype=np.int32) * waits - 1
    return pending
