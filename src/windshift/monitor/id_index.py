"""Which key and row each id belongs to, and the labels that came before their rows."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints, Scalars, scalars
from windshift.core.box import Box
from windshift.core.jit import bind, entry, inlined, state
from windshift.core.random import scramble
from windshift.monitor.encoded_batch import EARLY
from windshift.monitor.label_queue import AT_ONCE
from windshift.monitor.late_labels import ANY_KEY, OneLabel

MAX_EARLY_LABELS = 20_000_000  # an unmatched label is forgotten after this many later ones
MOST_FOR_AN_ID = 8  # early labels; a further one takes the place of the last

ROW_ENTRY = np.dtype([("id", "i8"), ("row", "i8"), ("key", "i8")])
# Its label is NaN once its row has taken it.
LABEL_ENTRY = np.dtype([("id", "i8"), ("arrival", "i8"), ("time", "f8"), ("label", "f8")])


class RowIds(NamedTuple):
    ids: Ints  # tokens; 0 where a row has none
    numbers: Ints  # of their keys
    rows: Ints


@state
class IdTables(NamedTuple):
    """Two hash tables with linear probing, in which id 0 is a free place.

    An id leads to its newest row. An older row of another key, or an early label that names its
    key, is filed under a mix of the id and the key.
    """

    counters: Scalars
    rows: np.ndarray
    labels: np.ndarray

    def row_entry(self, id: int) -> Any:
        """The id's entry, or the free one that it would have."""
        place = id & len(self.rows) - 1
        while self.rows[place].id != id and self.rows[place].id != 0:
            place = place + 1 & len(self.rows) - 1
        return self.rows[place]

    def put_row(self, id: int, key: int, row: int) -> None:
        found = self.row_entry(id)
        self.counters[0].rows += found.id == 0
        found.id, found.key, found.row = id, key, row

    def put_label(self, id: int, label: float, time: float, arrival: int) -> None:
        counters, place, alike, last = self.counters[0], id & len(self.labels) - 1, 0, 0
        while self.labels[place].id != 0:
            if self.labels[place].id == id and not math.isnan(self.labels[place].label):
                alike, last = alike + 1, place
            place = place + 1 & len(self.labels) - 1
        is_extra = alike >= MOST_FOR_AN_ID
        counters.duplicate += is_extra
        counters.labels += not is_extra
        counters.unknown += not is_extra
        new = self.labels[last if is_extra else place]
        if not is_extra or time >= new.time:
            new.id, new.label, new.time, new.arrival = id, label, time, arrival

    def is_crowded(self) -> bool:
        counters = self.counters[0]
        rows, labels = len(self.rows), len(self.labels)
        return 4 * counters.rows >= 3 * rows or 4 * counters.labels >= 3 * labels


class IdIndex:
    """Ids are kept for twice as long as their rows may wait, so that an expired one is known."""

    def __init__(self, max_pending: int) -> None:
        self.max_pending = max_pending
        self._counts = counters = _new_counters()
        self._unknown, self._received = counters["unknown"].data, counters["received"].data

    @cached_property
    def box(self) -> Box:
        return _new_box(self._counts)

    @property
    def counters(self) -> Any:
        return self._counts[0]

    @property
    def next_untimed(self) -> float:
        """When the next label is due if it has no time: at once, but after earlier ones."""
        return AT_ONCE + self._received[0]

    @property
    def is_used(self) -> bool:
        return self.has_had_labels or self._counts["rows"].item() > 0

    @property
    def has_early_labels(self) -> bool:
        return self._unknown[0] > 0

    @property
    def has_had_labels(self) -> bool:
        return self._received[0] > 0

    def holds(self, ids: Ints) -> Flags:
        """Which ids belong to a row, or to an early label that names no key."""
        found = np.empty(len(ids), bool)
        _holds(self.box, ids, found)
        return found

    def reserve(self, rows: int) -> None:
        """Grow once for so many more rows, and not step by step."""
        if (rows := min(rows, self.max_pending)) > len(self.box.state.rows):
            self.hold(self.held_rows(), None, rows)

    def enter_rows(self, entries: Box) -> None:
        """Some `RowIds`."""
        done = 0
        while (done := _KERNELS.enter_rows(self.box, done, entries)) >= 0:
            self._make_room(len(entries.state.ids) - done)

    def enter_labels(self, late: Box) -> None:
        """Some `LateLabels`."""
        done = 0
        while (done := _KERNELS.enter_labels(self.box, done, late)) >= 0:
            self._make_room(len(late.state.ids) - done)

    def take_early_labels(self, ids: Ints, key_tokens: Ints) -> tuple[np.ndarray, Ints]:
        """Those that came before these rows, in their order, and each row's span of them."""
        most = min(self._unknown[0], 2 * MOST_FOR_AN_ID * len(ids))
        found = np.empty(most, (np.record, EARLY))
        spans = np.empty((len(ids), 2), np.int64)
        _KERNELS.take_early_labels(self.box, ids, key_tokens, found, spans)
        return found[: spans[-1, 1]], spans

    def renumber(self, numbers: Floats) -> None:
        """An early label of class c becomes `numbers[c]`."""
        labels = self.box.state.labels
        waiting = (labels["id"] != 0) & ~np.isnan(labels["label"])
        labels["label"][waiting] = numbers[labels["label"][waiting].astype(int)]

    def held_rows(self) -> np.ndarray:
        rows = self.box.state.rows
        rows = rows.compress(rows["id"] != 0)
        newest = np.zeros(rows["key"].max(initial=0) + 1, np.int64)
        np.maximum.at(newest, rows["key"], rows["row"])
        return rows.compress(newest[rows["key"]] - rows["row"] < 2 * self.max_pending)

    def held_labels(self) -> np.ndarray:
        """Those of one id are in the order of their arrival, as a probe meets them."""
        labels = self.box.state.labels
        recent = self.counters.received - labels["arrival"] < MAX_EARLY_LABELS
        places = np.flatnonzero((labels["id"] != 0) & ~np.isnan(labels["label"]) & recent)
        wrapped = np.searchsorted(places, np.argmax(labels["id"] == 0))
        return labels.take(np.roll(places, -wrapped))

    def hold(self, rows: np.ndarray | None, labels: np.ndarray | None, more: int = 0) -> None:
        """Make a table afresh with these entries and room for `more`, or for None leave it."""
        tables, counters = self.box.state, self.counters
        unknown = counters.unknown
        if rows is not None:
            tables, counters.rows = tables._replace(rows=_table(ROW_ENTRY, len(rows), more)), 0
        if labels is not None:
            tables, counters.labels = (
                tables._replace(labels=_table(LABEL_ENTRY, len(labels), more)),
                0,
            )
        self.box = Box(tables)
        _fill(
            self.box,
            tables.rows[:0] if rows is None else rows,
            tables.labels[:0] if labels is None else labels,
        )
        counters.unknown = unknown

    def _make_room(self, more: int) -> None:
        if 4 * self.counters.rows >= 3 * len(self.box.state.rows):
            self.hold(self.held_rows(), None, more)
        else:
            self.hold(None, self.held_labels(), more)


class _Kernels:
    """Bound to the types of their arguments, which Numba would take microseconds to look up."""

    def __init__(self) -> None:
        self._box, self._ints = _new_box(_new_counters()), np.empty(0, np.int64)

    @cached_property
    def enter_rows(self) -> Any:
        return bind(_enter_rows, self._box, 0, Box(RowIds(*[self._ints] * 3)))

    @cached_property
    def enter_labels(self) -> Any:
        return bind(_enter_labels, self._box, 0, OneLabel().box)

    @cached_property
    def take_early_labels(self) -> Any:
        found = np.empty(0, (np.record, EARLY))
        return bind(
            _take_early_labels, self._box, self._ints, self._ints, found, self._ints.reshape(0, 2)
        )


def _new_counters() -> Scalars:
    counts = ["rows", "labels", "received", "keyless", "unknown", "duplicate", "repeated", "shared"]
    return scalars(**dict.fromkeys(counts, 0), latest=AT_ONCE)


def _new_box(counters: Scalars) -> Box:
    return Box(IdTables(counters, _table(ROW_ENTRY), _table(LABEL_ENTRY)))


def _table(kind: np.dtype, entries: int = 0, more: int = 0) -> np.ndarray:
    least = max(2 * entries, 4 * (entries + more) // 3, 255)
    return np.zeros(1 << least.bit_length(), (np.record, kind))


_KERNELS = _Kernels()


@inlined
def _mixed(id: int, key: int) -> int:
    return np.int64(scramble(np.uint64(id) ^ scramble(np.uint64(key + 1))) >> np.uint64(2)) + 1  # type: ignore[return-value]


@entry
def _holds(box: Box, ids: Ints, found: Flags) -> None:
    labels = box.state.labels
    for i in range(len(ids)):
        place = ids[i] & len(labels) - 1
        while labels[place].id != ids[i] and labels[place].id != 0:
            place = place + 1 & len(labels) - 1
        found[i] = labels[place].id != 0 or box.state.row_entry(ids[i]).id != 0


@entry
def _enter_rows(box: Box, start: int, entries: Box) -> int:
    """Gives -1, or where to start again once there is more room. So does `_enter_labels`."""
    ids, keys, rows = entries.state.ids, entries.state.numbers, entries.state.rows
    tables, counters = box.state, box.state.counters[0]
    for i in range(start, len(ids)):
        if tables.is_crowded():
            return i
        if ids[i] != 0:
            older = tables.row_entry(ids[i])
            if older.id != 0 and older.key != keys[i]:
                counters.shared += 1
                tables.put_row(_mixed(ids[i], older.key), older.key, older.row)
            else:
                counters.repeated += older.id != 0
            tables.put_row(ids[i], keys[i], rows[i])
    return -1


@entry
def _enter_labels(box: Box, start: int, late_box: Box) -> int:
    late = late_box.state
    ids, labels, times, keys, rows = late.ids, late.labels, late.times, late.numbers, late.rows
    tables, counters = box.state, box.state.counters[0]
    for i in range(start, len(ids)):
        if tables.is_crowded():
            return i
        rows[i], keyless = -1, keys[i] == ANY_KEY
        if math.isnan(labels[i]):
            continue
        counters.received += 1
        counters.keyless += keyless
        counters.latest = max(counters.latest, times[i])
        if ids[i] == 0:
            counters.unknown += 1
            continue
        found = tables.row_entry(ids[i])
        if found.id != 0 and not keyless and found.key != keys[i]:
            found = tables.row_entry(_mixed(ids[i], keys[i]))
        if found.id != 0:
            keys[i], rows[i] = found.key, found.row
        else:
            id = ids[i] if keyless else _mixed(ids[i], late.key_tokens[i])
            tables.put_label(id, labels[i], times[i], counters.received)
    return -1


@entry
def _take_early_labels(
    box: Box, ids: Ints, key_tokens: Ints, found: np.ndarray, spans: Ints
) -> None:
    labels, counters, count = box.state.labels, box.state.counters[0], 0
    for i in range(len(ids)):
        spans[i, 0] = count
        for with_key in range(2 if counters.keyless < counters.received else 1):
            id = _mixed(ids[i], key_tokens[i]) if with_key else ids[i]
            place = id & len(labels) - 1
            while ids[i] != 0 and labels[place].id != 0 and count < len(found):
                early, taken = labels[place], found[count]
                if early.id == id and not math.isnan(early.label):
                    taken.label, taken.time = early.label, early.time
                    early.label, count = math.nan, count + 1
                place = place + 1 & len(labels) - 1
        spans[i, 1] = count
    counters.unknown -= count


@entry
def _fill(box: Box, rows: np.ndarray, labels: np.ndarray) -> None:
    for row in rows:
        box.state.put_row(row.id, row.key, row.row)
    for label in labels:
        box.state.put_label(label.id, label.label, label.time, label.arrival)
