"""Cuts a key's history into windows, and gives each its figures."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.metrics import classification, delays, measures, regression
from windshift.metrics.baseline import FEWEST_LABELS, Baseline, fit
from windshift.metrics.calibration import Calibration
from windshift.metrics.catalog import MAX_WINDOW, OF_PREDICTIONS
from windshift.metrics.history import FIRST_STRETCH, History
from windshift.metrics.rows import Rows, Task
from windshift.metrics.tracking import STEP, steps_of

# A window's line has these, and then each metric's figures.
PLACE = ("start_row", "end_row", "start_time", "end_time", "labels")
FIGURES = ("realized", "estimate", "low", "high")

EARLIER_LABELS = 1024  # that inform a window
RECENT = 1000  # rows that stand for now
_DAY, _WEEK = 86_400, 7 * 86_400
_IMBALANCE = 0.4  # of an even share: a rarer class makes accuracy a poor headline


@dataclass
class Windows:
    """A view of a history as it is now."""

    history: History
    given: Task
    size: float
    by_time: bool  # the size is in seconds, and not in rows
    deployed: bool
    first_version: float = math.nan  # which the reference is taken to be of
    label_budget: float = 1.0

    @cached_property
    def task(self) -> Task:
        return self.given.oriented(self.history.baseline.rows.latest(RECENT) + self.recent)

    @cached_property
    def recent(self) -> Rows:
        return self.history.open.latest(RECENT)

    @cached_property
    def fair_age(self) -> float:
        return delays.fair_age(
            self.history.open, self.history.baseline.labelled, self.given.classes
        )

    @cached_property
    def standard(self) -> Baseline:
        """The reference if it has labels, or else the stream's first stretch."""
        history = self.history
        if history.baseline.has_labels:
            return history.baseline
        rows, later = history.first, history.open
        if len(rows) < FIRST_STRETCH and len(later):
            wanted = delays.is_fair(later, later.row[-1], self.fair_age) & ~np.isnan(
                later.prediction
            )
            wanted &= later.row > rows.row.max(initial=-1)
            rows += later[np.flatnonzero(wanted)[: FIRST_STRETCH - len(rows)]]
        return Baseline(rows)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The metrics that the columns allow."""
        task, rows = self.task, self.recent + self.history.baseline.rows.latest(1)
        has_scores = not task.classes or not np.isnan(task.scores(rows)).all()
        return measures.names_of(task) if has_scores else OF_PREDICTIONS

    @property
    def headline(self) -> str:
        if not self.task.classes:
            return "mae"
        rows = self.standard.labelled
        classes = rows.label if len(rows) >= FEWEST_LABELS else self.recent.predicted().prediction
        counts = np.bincount(classes.astype(np.intp), minlength=self.task.classes)
        return "accuracy" if counts.min() >= _IMBALANCE * counts.mean() else "balanced-accuracy"

    def lines(self, latest: int | None = None) -> Floats:
        """Of every window that is kept, or of the latest few."""
        bounds = self.bounds() if latest is None else self.bounds()[-latest - 1 :]
        lines = self.history.with_closed(self._lines(bounds[:-1], bounds[1:]))
        return lines if latest is None else lines[-latest:]

    def close(self, reachable: Ints, kept_labels: int) -> None:
        """Close the past windows that have none of these rows. The view is of no use afterwards."""
        rows, bounds = self.history.open, self.bounds()
        starts, stops = bounds[:-1], bounds[1:]
        before, until = np.searchsorted(reachable, [rows.row[starts], rows.row[stops - 1] + 1])
        if (done := (before == until) & (stops <= len(rows) - RECENT)).any():
            first = self.history.first if self.history.baseline.has_labels else self.standard.rows
            lines = self._lines(starts[done], stops[done])
            self.history.close(np.repeat(done, stops - starts), lines, first, kept_labels)

    def bounds(self) -> Ints:
        """Among the open rows. Each run of those starts a window."""
        rows, starts, most = self.history.open, self.history.runs, int(self.size)
        if self.by_time and len(rows):
            # One stray time from the future must not swallow the rows after it.
            following = np.nan_to_num(np.append(rows.time[1:], np.nan), nan=np.inf)
            monday = 4 * _DAY if self.size % _WEEK == 0 else 0
            periods = np.fmax.accumulate((np.minimum(rows.time, following) - monday) // self.size)
            starts = np.union1d(starts, np.flatnonzero(periods[1:] > periods[:-1]) + 1)
            most = MAX_WINDOW
        runs = pairwise([*starts.tolist(), len(rows)])
        return np.array([*(start for run in runs for start in range(*run, most)), len(rows)])

    def fair(self, rows: Rows) -> Rows:
        """Without the labels that may be a biased sample."""
        return rows.with_labels(delays.is_fair(rows, self.history.open.row[-1], self.fair_age))

    def labels_before(self, stop: int, now: float, most: int) -> Rows:
        """The latest fair labels, as of row `now`, of the rows before open row `stop`."""
        rows, found, span = self.history.open, self.history.open[:0], 2 * most
        before = rows.row[stop] if stop < len(rows) else math.inf
        stop = min(stop, -(-self.history.labelled_stop() // STEP) * STEP)
        while stop > 0 and len(found) < most:
            part = rows[max(stop - span, 0) : stop]
            is_fair = delays.is_fair(part, now, self.fair_age)
            found = part.where(is_fair).labelled().latest(most - len(found)) + found
            stop, span = stop - span, 2 * span
        earlier = self.history.earlier
        if not len(earlier) or (len(found) == most and earlier.row[-1] < found.row[0]):
            return found
        is_fair = delays.is_fair(earlier, now, self.fair_age) & (earlier.row < before)
        return earlier.where(is_fair).merged(found, most)

    def latest_labels(self, most: int) -> Rows:
        rows = self.history.open
        return self.labels_before(len(rows), rows.row[-1], most) if len(rows) else rows

    def is_calibrated(self, rows: Rows) -> bool:
        """Whether the reference speaks for the model that predicted the last of these rows."""
        is_other = abs(rows.version[-1] - self.first_version) > 0
        return self.deployed and self.history.baseline.has_labels and not is_other

    def figures(self, start: int, stop: int) -> tuple[int, Floats]:
        """Of these open rows: how many have labels, and by metric, the FIGURES."""
        whole, task = self.history.open[start:stop], self.task
        rows = whole.predicted()
        labelled = rows.labelled()
        found = np.repeat(measures.realized(task, labelled)[:, None], len(FIGURES), axis=1)
        if len(labelled) < len(rows):
            rows = self.fair(whole).predicted()
            earlier = self.labels_before(start, whole.row[-1], EARLIER_LABELS)
            earlier = earlier.where(~(np.abs(earlier.version - rows.version[-1]) > 0))
            if self.is_calibrated(rows):
                fitted, trust = (
                    self.history.baseline.fitted(task),
                    self.history.baseline.trust(rows),
                )
            else:
                fitted, trust = fit(task, earlier + rows.labelled(), rows), 1.0
            steps = steps_of(earlier, rows, self.label_budget)
            if isinstance(fitted, Calibration):
                found[:, 1:] = classification.estimated(fitted, rows, earlier, steps, trust)
            else:
                found[:, 1:] = regression.estimated(fitted, rows, earlier, steps, trust)
        return len(labelled), found

    def recent_loss(self) -> float:
        """The error rate or the mean absolute error of the recent rows, as estimated."""
        stop = len(self.history.open)
        estimate = self.figures(stop - len(self.recent), stop)[1][0, FIGURES.index("estimate")]
        return float(1 - estimate if self.task.classes else estimate)

    def _lines(self, starts: Ints, stops: Ints) -> Floats:
        rows = self.history.open
        width = len(PLACE) + len(FIGURES) * len(measures.names_of(self.given))
        lines = np.empty((len(starts), width))
        firsts, lasts = rows[starts], rows[stops - 1]
        lines[:, :4] = np.array([firsts.row, lasts.row, firsts.time, lasts.time]).T
        for line, start, stop in zip(lines, starts.tolist(), stops.tolist(), strict=True):
            line[4], figures = self.figures(start, stop)
            line[5:] = figures.ravel()
        return lines
