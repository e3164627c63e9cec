"""Rows that wait for earlier ones, and leave in time order."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats, Ints


@dataclass(frozen=True)
class TimedRows:
    """Rows are ordered by time, then by their file's number, then by their place in it."""

    rows: pa.RecordBatch
    times: Floats
    files: Ints
    places: Ints

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: Any) -> Self:
        """A slice, or rows by their numbers."""
        rows = self.rows[which] if isinstance(which, slice) else self.rows.take(which)
        return type(self)(rows, self.times[which], self.files[which], self.places[which])

    def where(self, wanted: np.ndarray) -> Self:
        return self if wanted.all() else self[np.flatnonzero(wanted)]

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.times.nbytes + self.files.nbytes + self.places.nbytes

    def order(self) -> Ints | None:
        """None if they are in order."""
        keys = self.places, self.files, self.times
        ordered = np.ones(max(len(self) - 1, 0), bool)
        for key in keys:
            ordered = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & ordered)
        return None if ordered.all() else np.lexsort(keys)


class SortBuffer:
    def __init__(self) -> None:
        self.nbytes = self.row_count = 0
        self.has_sorted = False  # whether any row changed places
        self._heap: list[tuple[float, int, int, TimedRows]] = []  # sorted runs, by first time
        self._numbers = count()

    def add(self, run: TimedRows) -> None:
        if (order := run.order()) is not None:
            run, self.has_sorted = run[order], True
        self._push(run)

    def release(self, until: float, size: int) -> Iterator[TimedRows]:
        """The rows timed up to `until`, at most `size` at a time."""
        due = []
        while self._heap and self._heap[0][0] <= until:
            *_, nbytes, run = heapq.heappop(self._heap)
            self.nbytes, self.row_count = self.nbytes - nbytes, self.row_count - len(run)
            stop = int(np.searchsorted(run.times, until, side="right"))
            due.append(run[:stop])
            self._push(run[stop:])
        if not due:
            return
        whole, order = due.pop(), None
        if due:
            whole = _joined([*due, whole])
            due.clear()
            order = whole.order()
            self.has_sorted |= order is not None
        for start in range(0, len(whole), size):
            part = slice(start, start + size)
            yield whole[part if order is None else order[part]]

    def _push(self, run: TimedRows) -> None:
        if len(run):
            nbytes = run.nbytes
            heapq.heappush(self._heap, (run.times[0], next(self._numbers), nbytes, run))
            self.nbytes, self.row_count = self.nbytes + nbytes, self.row_count + len(run)


def _joined(runs: list[TimedRows]) -> TimedRows:
    table = pa.concat_tables([pa.table(run.rows) for run in runs], promote_options="permissive")
    columns = [column.combine_chunks() for column in table.columns]
    return TimedRows(
        pa.record_batch(columns, table.column_names),
        np.concatenate([run.times for run in runs]),
        np.concatenate([run.files for run in runs]),
        np.concatenate([run.places for run in runs]),
    )
