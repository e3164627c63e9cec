"""One key's rows for as long as a label may reach them, and then only their windows' figures."""

from collections.abc import Mapping

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.metrics.baseline import Baseline
from windshift.metrics.rows import ARRIVAL, LABEL, ROW, Rows

REFERENCE_ROWS = 32_768  # the latest
FIRST_STRETCH = 1000  # labels that stand in for a reference
KEPT_WINDOWS = 10_000
CLOSING_ROWS = 8192  # between closings of windows, at least


class History:
    def __init__(self, width: int, baseline: Baseline | None = None) -> None:
        none = Rows(np.empty((0, width)))
        self.baseline = baseline or Baseline(none)
        self.first = none  # the first stretch, as far as the last closed window
        self.earlier = none  # the latest labelled rows of the closed windows
        self._closed: list[Floats] = []  # tables with a line for each window, yet to be joined
        self._buffer, self._size = none.values, 0
        self.runs: Ints = np.zeros(1, np.intp)  # where each run of consecutive open rows starts
        self._labelled = self._searched = 0  # of the open rows, see `labelled_stop`

    @property
    def open(self) -> Rows:
        """The rows of the windows that are not closed."""
        return Rows(self._buffer[: self._size])

    @property
    def closed(self) -> Floats:
        """A line for each window that is kept."""
        self._join_closed()
        return self._closed[0] if self._closed else np.empty((0, 0))

    def labelled_stop(self) -> int:
        """One past the last open row that has a label."""
        found = (~np.isnan(self._buffer[self._searched : self._size, LABEL])).nonzero()[0]
        if len(found):
            self._labelled = max(self._labelled, self._searched + int(found[-1]) + 1)
        self._searched = self._size
        return self._labelled

    def add(self, rows: Floats, late: Floats) -> None:
        """Take rows, and then labels for earlier ones."""
        size = self._size + len(rows)
        if size > len(self._buffer):
            self._move(self.open.values, _room_for(size) if self._size else size)
        self._buffer[self._size : size], self._size = rows, size
        if len(late) and size:
            firsts = self._buffer[self.runs, ROW]
            # A state from release 0.1 has waiting rows from before its metrics.
            late = Rows(late).where(late[:, ROW] >= firsts[0]).values
            run = firsts[1:].searchsorted(late[:, ROW], "right")
            places = (late[:, ROW] - (firsts - self.runs).take(run)).astype(np.intp)
            self._labelled = max(self._labelled, int(places.max(initial=-1)) + 1)
            for column in (LABEL, ARRIVAL):  # of two labels for one row, the later stays
                self._buffer[:, column][places] = late[:, column]

    def keep_reference(self) -> None:
        """Let go of reference rows that will not be used."""
        rows = self.open.predicted()
        reference = Baseline(rows)
        rows = reference.labelled if reference.has_labels else rows
        self._hold(rows.latest(REFERENCE_ROWS).values)

    def end_reference(self) -> None:
        self.keep_reference()
        self.baseline = Baseline(Rows(self.open.values.copy()))
        self._buffer = np.empty_like(self._buffer[:0])  # a key may never have as many rows again
        self._hold(self._buffer)

    def close(self, closing: Flags, windows: Floats, first: Rows, kept_labels: int) -> None:
        """Put the figures of their windows in place of some open rows."""
        rows = self.open.where(closing)
        self.first = first.where(first.row <= max([rows.row[-1], *self.first.row[-1:]]))
        self.earlier = self.earlier.merged(rows.labelled().latest(kept_labels), kept_labels)
        self._closed.append(windows[-KEPT_WINDOWS:])
        if 8 * sum(map(len, self._closed[1:])) > len(self._closed[0]):  # it copies them all
            self._join_closed()
        self._hold(self.open.where(~closing).values)

    def saved(self) -> dict[str, Floats]:
        """By part. The baseline is apart, as keys share it."""
        rows = {"open": self.open, "first": self.first, "earlier": self.earlier}
        return {name: each.values for name, each in rows.items()} | {"closed": self.closed}

    def restore(self, saved: Mapping[str, Floats]) -> None:
        rows = saved["open"]
        self.first, self.earlier = Rows(saved["first"]), Rows(saved["earlier"])
        self._closed = [saved["closed"]] if len(saved["closed"]) else []
        self._hold(rows)

    def _join_closed(self) -> None:
        if len(self._closed) > 1:
            self._closed = [joined(self._closed)[-KEPT_WINDOWS:]]

    def _hold(self, rows: Floats) -> None:
        """In place of the open rows, of which they may be a view."""
        if len(rows) <= len(self._buffer) <= 4 * (len(rows) + CLOSING_ROWS):
            self._buffer[: len(rows)] = rows
        else:
            self._move(rows, len(rows))
        self._size, self._labelled, self._searched = len(rows), 0, 0
        numbers = self.open.row
        self.runs = np.concatenate([[True], numbers[1:] - numbers[:-1] > 1]).nonzero()[0]

    def _move(self, rows: Floats, room: int) -> None:
        self._buffer = np.empty((room, rows.shape[1]))
        self._buffer[: len(rows)] = rows


def _room_for(rows: int) -> int:
    """It grows quickly up to what is held between closings, as fresh memory is slow."""
    return rows + max(rows // 2, min(4 * rows, CLOSING_ROWS))


def joined(tables: list[Floats]) -> Floats:
    """Windows' lines, in order of their first rows."""
    lines = np.concatenate([each for each in tables if len(each)] or tables[-1:])
    return lines if (lines[1:, 0] > lines[:-1, 0]).all() else lines[np.argsort(lines[:, 0])]
