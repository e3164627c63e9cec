"""Which key and row each id belongs to, and the labels that came before their rows."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.box import Box
from windshift.core.jit import bind, entry, state

AT_ONCE = -(2.0**52)  # the time of a label that came with none
MAX_EARLY_LABELS = 20_000_000  # an unmatched label is forgotten after this many later ones

# A row's entry has its key's number. A waiting label's has key -1 - label, and in place of a row
# how many labels came before it.
_ENTRY = np.dtype([("id", "i8"), ("row", "i8"), ("time", "f8"), ("key", "i4")], align=True)


@state
class IdTable(NamedTuple):
    counters: Scalars
    entries: np.ndarray  # open addressing; id 0 is free

    def claim(self, token: int) -> tuple[int, bool]:
        """An id's place, and whether it is new."""
        mask = len(self.entries) - 1
        place = token & mask
        while self.entries[place].id != token:
            if self.entries[place].id == 0:
                self.entries[place].id = token
                self.counters[0].used += 1
                return place, True
            place = (place + 1) & mask
        return place, False

    def is_crowded(self) -> bool:
        return 4 * self.counters[0].used >= 3 * len(self.entries)

    def is_valid(self) -> bool:
        size, used = len(self.entries), np.count_nonzero(self.entries["id"])
        return size > 0 and size & (size - 1) == 0 and used == self.counters[0].used < size


def new_table(size: int) -> IdTable:
    counters = scalars(used=0, received=0, unknown=0, duplicate=0, repeated=0, latest=AT_ONCE)
    return IdTable(counters, np.zeros(size, (np.record, _ENTRY)))


class IdIndex:
    """Ids are kept for twice as long as their rows may wait, so that an expired one is known."""

    def __init__(self, max_pending: int) -> None:
        self.max_pending = max_pending
        self.box = Box(new_table(1024))
        ints, classes, times = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)
        self._types = (self.box, 0, ints, ints, ints, classes, times)
        self._enter_rows: Any = None
        self._enter_labels: Any = None

    @property
    def counters(self) -> Any:
        return self.box.state.counters[0]

    def enter_rows(self, ids: Ints, keys: Ints, rows: Ints, labels: Ints, times: Floats) -> None:
        """Note where rows went. Fills `labels` and `times` with what had come for them."""
        self._enter_rows = self._enter_rows or bind(_enter_rows, *self._types)
        done = 0
        while (done := self._enter_rows(self.box, done, ids, keys, rows, labels, times)) < len(ids):
            self._rebuild()

    def enter_labels(self, ids: Ints, labels: Ints, times: Floats) -> tuple[Ints, Ints]:
        """Each label's key and row; key -1 where its row is not known, and it is kept."""
        self._enter_labels = self._enter_labels or bind(_enter_labels, *self._types)
        keys, rows, done = np.empty(len(ids), np.int64), np.empty(len(ids), np.int64), 0
        while (done := self._enter_labels(self.box, done, ids, keys, rows, labels, times)) < len(
            ids
        ):
            self._rebuild()
        return keys, rows

    def renumber(self, numbers: Ints) -> None:
        """A waiting label of class c becomes one of class `numbers[c]`."""
        keys = self.box.state.entries["key"]
        keys[keys < 0] = -1 - numbers[-1 - keys[keys < 0]]

    def _rebuild(self) -> None:
        old = self.box.state
        entries = old.entries[old.entries["id"] != 0]
        keys = np.maximum(entries["key"], -1) + 1
        newest = np.zeros(keys.max() + 1, np.int64)
        np.maximum.at(newest, keys, entries["row"])
        lifetime = np.where(keys > 0, 2 * self.max_pending, MAX_EARLY_LABELS)
        kept = entries[newest[keys] - entries["row"] < lifetime]
        table = new_table(max(1024, 1 << (2 * len(kept)).bit_length()))
        table.counters[:] = old.counters
        table.counters[0].used = 0
        self.box = Box(table)
        _refill(self.box, kept)


@entry
def _enter_rows(
    box: Box, start: int, ids: Ints, keys: Ints, rows: Ints, labels: Ints, times: Floats
) -> int:
    table = box.state
    for i in range(start, len(ids)):
        if table.is_crowded():
            return i
        labels[i] = -1
        if ids[i] != 0:
            place, new = table.claim(ids[i])
            found = table.entries[place]
            if found.key < 0:
                labels[i], times[i] = -1 - found.key, found.time
                table.counters[0].unknown -= 1
            elif not new:
                table.counters[0].repeated += 1
            found.key, found.row = keys[i], rows[i]
    return len(ids)


@entry
def _enter_labels(
    box: Box, start: int, ids: Ints, keys: Ints, rows: Ints, labels: Ints, times: Floats
) -> int:
    table, counters = box.state, box.state.counters[0]
    for i in range(start, len(ids)):
        if table.is_crowded():
            return i
        keys[i] = -1
        if labels[i] < 0:
            continue
        counters.received += 1
        counters.latest = max(counters.latest, times[i])
        if ids[i] == 0:
            counters.unknown += 1
            continue
        place, new = table.claim(ids[i])
        found = table.entries[place]
        if new or found.key < 0:
            counters.unknown += new
            counters.duplicate += not new
            if new or times[i] < found.time:
                found.key, found.row, found.time = -1 - labels[i], counters.received, times[i]
        else:
            keys[i], rows[i] = found.key, found.row
    return len(ids)


@entry
def _refill(box: Box, entries: np.ndarray) -> None:
    for i in range(len(entries)):
        box.state.entries[box.state.claim(entries[i].id)[0]] = entries[i]
