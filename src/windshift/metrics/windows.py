"""Cuts a key's history into windows, and gives each its figures."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.metrics import classification, delays, measures, regression
from windshift.metrics.baseline import FEWEST_LABELS, Baseline, fit
from windshift.metrics.calibration import Calibration
from windshift.metrics.catalog import MAX_WINDOW, OF_PREDICTIONS
from windshift.metrics.history import FIRST_STRETCH, History, joined
from windshift.metrics.rows import Rows, Task
from windshift.metrics.sums import BATCH, window_sums
from windshift.metrics.tracking import STEP, Steps, steps_of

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
    # It is handed the function that measures `fair_age`, and may give an earlier result instead.
    remembered: Callable[[Callable[[], float]], float] = operator.call

    @cached_property
    def task(self) -> Task:
        return self.given.oriented(self.history.baseline.rows.latest(RECENT), self.recent)

    def task_for(self, metric: str) -> Task:
        """As good as `task` for this metric, and often quicker."""
        return self.given if self.given.is_named and metric in OF_PREDICTIONS else self.task

    @cached_property
    def recent(self) -> Rows:
        return self.history.open.latest(RECENT)

    @cached_property
    def fair_age(self) -> float:
        rows, reference = self.history.open, self.history.baseline.labelled
        return self.remembered(partial(delays.fair_age, rows, reference, self.given.classes))

    @cached_property
    def standard(self) -> Baseline:
        """The reference if it has labels, or else the stream's first stretch."""
        history = self.history
        if history.baseline.has_labels:
            return history.baseline
        rows, later = history.first, history.open
        if len(rows) < FIRST_STRETCH and len(later):
            wanted = delays.is_fair(later, later.row[-1], self.fair_age)
            wanted &= later.has_prediction & (later.row > rows.row.max(initial=-1))
            rows += Rows(later.values.take(wanted.nonzero()[0][: FIRST_STRETCH - len(rows)], 0))
        return Baseline(rows)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The metrics that the columns allow."""
        task, parts = self.task, (self.recent, self.history.baseline.rows.latest(1))
        if task.classes and all(np.isnan(task.scores(each)).all() for each in parts):
            return OF_PREDICTIONS
        return measures.names_of(task)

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
        lines = joined([self.history.closed, self._lines(bounds[:-1], bounds[1:])])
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
        if not self.fair_age:
            return rows
        return rows.with_labels(delays.is_fair(rows, self.history.open.row[-1], self.fair_age))

    def labels_before(self, stop: int, now: float, most: int) -> Rows:
        """The latest fair labels, as of row `now`, of the rows before open row `stop`."""
        rows, earlier, span = self.history.open, self.history.earlier, 2 * most
        found, before = rows[:0], rows.row[stop] if stop < len(rows) else math.inf
        stop = min(stop, -(-self.history.labelled_stop() // STEP) * STEP)
        while stop > 0 and (wanted := most - len(found)):
            part = rows[max(stop - span, 0) : stop]
            part = part.where(delays.is_fair(part, now, self.fair_age) & part.has_prediction)
            found = part.latest(wanted) + found if len(found) else part.latest(wanted)
            stop, span = stop - span, 2 * span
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
        labels, figures = self._figures(start, np.array([stop - start]))
        return int(labels[0]), figures[0]

    def recent_loss(self) -> float:
        """The error rate or the mean absolute error of the recent rows, as estimated."""
        stop = len(self.history.open)
        estimate = self.figures(stop - len(self.recent), stop)[1][0, FIGURES.index("estimate")]
        return float(1 - estimate if self.task.classes else estimate)

    def _lines(self, starts: Ints, stops: Ints) -> Floats:
        rows, sizes = self.history.open, stops - starts
        width = len(PLACE) + len(FIGURES) * len(measures.names_of(self.given))
        lines = np.empty((len(starts), width))
        firsts, lasts = rows[starts], rows[stops - 1]
        lines[:, :4] = np.array([firsts.row, lasts.row, firsts.time, lasts.time]).T
        # Windows that adjoin are measured together, up to a batch of rows and classes.
        batch = (sizes + self.given.classes).cumsum() // BATCH
        breaks = ((starts[1:] != stops[:-1]) | (batch[1:] != batch[:-1])).nonzero()[0] + 1
        for first, last in pairwise([0, *breaks.tolist(), len(lines)] if len(lines) else []):
            lines[first:last, 4], figures = self._figures(starts[first], sizes[first:last])
            lines[first:last, 5:] = figures.reshape(last - first, -1)
        return lines

    def _figures(self, start: int, sizes: Ints) -> tuple[Ints, Floats]:
        """As `figures`, by window, of those that follow one another from an open row."""
        stops = start + sizes.cumsum()
        rows = self.history.open[start : stops[-1]]
        predicted = rows.has_prediction
        labelled = predicted & ~np.isnan(rows.label)
        labels = window_sums(labelled, sizes)
        found = np.full((len(sizes), len(measures.names_of(self.given)), len(FIGURES)), np.nan)
        if len(filled := labels.nonzero()[0]):
            realized = measures.by_window(self.task, rows.where(labelled), labels[filled])
            found[filled] = realized.T[..., None]
        for at in (labels < window_sums(predicted, sizes)).nonzero()[0]:
            found[at, :, 1:] = self._estimated(stops[at] - sizes[at], stops[at])
        return labels, found

    def _estimated(self, start: int, stop: int) -> Floats:
        whole, task, baseline = self.history.open[start:stop], self.task, self.history.baseline
        rows = self.fair(whole).predicted()
        earlier = self.labels_before(start, whole.row[-1], EARLIER_LABELS)
        earlier = earlier.where(~(np.abs(earlier.version - rows.version[-1]) > 0))
        if self.is_calibrated(rows):
            fitted, trust = baseline.fitted(task), baseline.trust(rows)
        else:
            fitted, trust = fit(task, earlier + rows.labelled(), rows), 1.0
        estimated: Callable[[Steps], Floats]
        if isinstance(fitted, Calibration):
            estimated = partial(classification.estimated, fitted, rows, earlier, trust=trust)
        else:
            estimated = partial(regression.estimated, fitted, rows, earlier, trust=trust)
        steps = steps_of(earlier, rows, self.label_budget)
        found, has_labels = estimated(steps), len(rows.labelled()) > 0
        if has_labels or not len(earlier) or earlier.arrival.max() >= rows.row[0]:
            return found
        # Labels have stopped, and silence is no sign that a fault has mended.
        held = estimated(steps.without_silence())
        if (held[0, 0] < found[0, 0]) != bool(task.classes):
            return found
        return np.column_stack([held[:, 0], np.fmin(held, found)[:, 1], np.fmax(held, found)[:, 2]])
