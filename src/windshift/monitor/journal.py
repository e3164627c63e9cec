"""Rows and labels as the loop takes them, a block at a time, for the metrics."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.metrics.rows import (
    ARRIVAL,
    CLASS_SCORES,
    LABEL,
    OUTSIDE,
    PREDICTION,
    ROW,
    SCORE,
    TIME,
    VERSION,
)

NEVER = 2**62
_MARGIN = 0.25  # of a feature's range in the reference: a value further out is far outside it


@state
class Journal(NamedTuple):
    counts: Scalars
    entries: Floats  # rows from the start, and labels of earlier rows from the end
    least: Floats  # by feature, in the reference
    most: Floats

    def is_due(self, row: int) -> bool:
        counts = self.counts[0]
        is_full = counts.rows + counts.late + 2 > len(self.entries)
        return is_full or row + 1 >= counts.review_rows or counts.labels >= counts.review_labels

    def add_row(
        self, now: Any, prediction: float, score: float, version: float, class_scores: Floats
    ) -> None:
        at = self.counts[0].rows
        self.counts[0].rows += 1
        self.entries[at, ROW], self.entries[at, TIME] = now.row, now.time
        self.entries[at, PREDICTION], self.entries[at, SCORE] = prediction, score
        self.entries[at, LABEL] = self.entries[at, ARRIVAL] = math.nan
        self.entries[at, VERSION] = version
        for j in range(self.entries.shape[1] - CLASS_SCORES):
            given = class_scores[j] if j < len(class_scores) else math.nan
            self.entries[at, CLASS_SCORES + j] = given

    def add_features(self, x: Floats, categories: Ints, in_reference: bool) -> None:
        outside = False
        if in_reference:
            self.counts[0].has_ranges = True
            for j in range(len(x)):
                if categories[j] == 0 and not math.isnan(x[j]):
                    self.least[j], self.most[j] = min(self.least[j], x[j]), max(self.most[j], x[j])
        elif self.counts[0].has_ranges:
            for j in range(len(x)):
                margin = _MARGIN * (self.most[j] - self.least[j])
                is_far = (x[j] < self.least[j] - margin) | (x[j] > self.most[j] + margin)
                outside |= is_far & (margin >= 0)
        self.entries[self.counts[0].rows - 1, OUTSIDE] = outside

    def add_label(self, row: int, label: float, newest_row: int) -> None:
        counts = self.counts[0]
        counts.labels += 1
        at = counts.rows - 1 - (newest_row - row)
        if at < 0:
            counts.late += 1
            at = len(self.entries) - counts.late
        self.entries[at, ROW], self.entries[at, LABEL] = row, label
        self.entries[at, ARRIVAL] = newest_row

    def taken(self) -> tuple[Floats, Floats]:
        """The rows and the late labels, good until the loop goes on. For Python callers only."""
        rows, late = self.counts.item()[:2]
        self.counts["rows"] = self.counts["late"] = 0
        return self.entries[:rows], self.entries[: -late - 1 : -1]

    def all_valid(self) -> bool:
        """It is emptied before it is saved."""
        return not np.count_nonzero(self.counts["rows"] | self.counts["late"])


def new_journal(size: int, features: int, width: int, rows: int, labels: int) -> Journal:
    """The first review is after so many `rows` or `labels`."""
    counts = scalars(
        rows=0, late=0, labels=0, review_rows=rows, review_labels=labels, has_ranges=False
    )
    entries = np.zeros((size, width))
    return Journal(counts, entries, np.full(features, np.inf), np.full(features, -np.inf))
