"""One key's rows for as long as a label may reach them, and then only their windows' figures."""

import math
from collections.abc import Mapping

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.errors import require
from windshift.metrics.baseline import Baseline
from windshift.metrics.rows import ARRIVAL, LABEL, ROW, Rows

REFERENCE_ROWS = 32_768  # the latest
FIRST_STRETCH = 1000  # labels that stand in for a reference
KEPT_WINDOWS = 10_000


class History:
    def __init__(self, width: int, baseline: Baseline | None = None) -> None:
        none = Rows(np.empty((0, width)))
        self.baseline = baseline or Baseline(none)
        self.first = none  # the first labelled rows, up to the last closed window,
        self.earlier = none  # and the latest of those that were closed
        self.closed: Floats = np.empty((0, 0))  # a line for each window
        self._buffer, self._size = none.values, 0
        self.runs: Ints = np.zeros(1, np.intp)  # where each run of consecutive open rows starts
        self._labelled = self._searched = 0  # of the open rows, see `labelled_stop`

    @property
    def open(self) -> Rows:
        """The rows of the windows that are not closed."""
        return Rows(self._buffer[: self._size])

    def labelled_stop(self) -> int:
        """One past the last open row that has a label."""
        found = np.flatnonzero(~np.isnan(self.open.label[self._searched :]))
        self._labelled = self._searched + int(found[-1]) + 1 if len(found) else self._labelled
        self._searched = self._size
        return self._labelled

    def add(self, rows: Floats, late: Floats) -> None:
        """Take rows, and then labels for earlier ones."""
        size = self._size + len(rows)
        if size > len(self._buffer):
            self._hold(self.open.values, size)
        self._buffer[self._size : size], self._size = rows, size
        if len(late) and size:
            firsts = self._buffer[self.runs, ROW]
            run = np.searchsorted(firsts, late[:, ROW], "right") - 1
            places = np.where(run < 0, -1, self.runs[run] + late[:, ROW] - firsts[run]).astype(
                np.intp
            )
            held = places >= 0  # a state from release 0.1 has waiting rows from before its metrics
            self._labelled = max(self._labelled, int(places.max()) + 1)
            for column in (LABEL, ARRIVAL):  # of two labels for one row, the later stays
                self._buffer[places[held], column] = late[held, column]

    def keep_reference(self) -> None:
        """Let go of reference rows that will not be used."""
        rows = self.open.predicted()
        labelled = Baseline(rows)
        self._hold(
            (labelled.labelled if labelled.has_labels else rows).latest(REFERENCE_ROWS).values
        )

    def end_reference(self) -> None:
        self.keep_reference()
        self.baseline = Baseline(Rows(self.open.values.copy()))
        self._hold(self._buffer[:0])

    def close(self, closing: Flags, windows: Floats, first: Rows, kept_labels: int) -> None:
        """Put the figures of their windows in place of some open rows."""
        rows = self.open.where(closing)
        self.first = first.where(first.row <= max([rows.row[-1], *self.first.row[-1:]]))
        self.earlier = self.earlier.merged(rows.labelled().latest(kept_labels), kept_labels)
        self.closed = self.with_closed(windows)[-KEPT_WINDOWS:]
        self._hold(self.open.where(~closing).values)

    def with_closed(self, windows: Floats) -> Floats:
        """In order of their first rows."""
        lines = np.concatenate([self.closed.reshape(-1, windows.shape[1]), windows])
        return lines if (np.diff(lines[:, 0]) > 0).all() else lines[np.argsort(lines[:, 0])]

    def saved(self) -> dict[str, Floats]:
        """By part. The baseline is apart, as keys share it."""
        rows = {"open": self.open, "first": self.first, "earlier": self.earlier}
        return {name: each.values for name, each in rows.items()} | {"closed": self.closed}

    def restore(self, saved: Mapping[str, Floats]) -> None:
        rows = saved["open"]
        require((np.diff(rows[:, ROW]) >= 1).all(), "the saved metrics' rows are out of order")
        self.first, self.earlier = Rows(saved["first"]), Rows(saved["earlier"])
        self.closed = saved["closed"]
        self._hold(rows)

    def _hold(self, rows: Floats, room: int = 0) -> None:
        self._buffer = np.empty((max(math.ceil(1.5 * room), len(rows)), rows.shape[1]))
        self._buffer[: len(rows)], self._size = rows, len(rows)
        self.runs = np.append(0, np.flatnonzero(np.diff(rows[:, ROW]) > 1) + 1)
        self._labelled = self._searched = 0
