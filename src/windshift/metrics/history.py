"""One key's rows for as long as a label may reach them, and then only their windows' figures."""

import math
from collections.abc import Mapping

import numpy as np

from windshift.core.arrays import Floats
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
        self.first = none  # the first labelled rows that were closed,
        self.earlier = none  # and the latest
        self.closed: Floats = np.empty((0, 0))  # a line for each window
        self._buffer, self._size = none.values, 0
        self._labelled = self._searched = 0  # of the open rows, see `labelled_stop`

    @property
    def open(self) -> Rows:
        """Every row since the last closed window."""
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
            places = (late[:, ROW] - self._buffer[0, ROW]).astype(np.intp)
            held = places >= 0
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

    def close(self, rows: int, windows: Floats, kept_labels: int) -> None:
        """Put the figures of their windows in place of the oldest open rows."""
        labelled = self.open[:rows].labelled()
        if len(self.first) < FIRST_STRETCH:
            self.first += labelled[: FIRST_STRETCH - len(self.first)]
        labelled = labelled.latest(kept_labels)
        self.earlier = self.earlier.latest(kept_labels - len(labelled)) + labelled
        kept = self.closed.reshape(-1, windows.shape[1])
        self.closed = np.concatenate([kept, windows])[-KEPT_WINDOWS:]
        self._hold(self.open.values[rows:])

    def saved(self) -> dict[str, Floats]:
        """By part. The baseline is apart, as keys share it."""
        rows = {"open": self.open, "first": self.first, "earlier": self.earlier}
        return {name: each.values for name, each in rows.items()} | {"closed": self.closed}

    def restore(self, saved: Mapping[str, Floats]) -> None:
        rows = saved["open"]
        require((np.diff(rows[:, ROW]) == 1).all(), "the saved metrics lack some of their rows")
        self.first, self.earlier = Rows(saved["first"]), Rows(saved["earlier"])
        self.closed = saved["closed"]
        self._hold(rows)

    def _hold(self, rows: Floats, room: int = 0) -> None:
        self._buffer, self._size = (
            np.empty((max(math.ceil(1.5 * room), len(rows)), rows.shape[1])),
            len(rows),
        )
        self._buffer[: len(rows)] = rows
        self._labelled = self._searched = 0
