"""A stream's counts in a fixed number of bins, which widen as it goes on."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, within
from windshift.core.jit import state

# The columns: labels used, those with a prediction to score, errors among them, rows on which a
# pair of classifiers was compared, and disagreements among those.
LABELS, SCORED, ERRORS, COMPARED, DISAGREED = range(5)


@state
class Timeline(NamedTuple):
    doublings: Ints  # one number: a bin is 2 ** doublings rows wide
    counts: Ints
    absolute_errors: Floats  # of a regressor, summed by bin

    def add_row(self, row: int, disagreement: int) -> None:
        bins = len(self.counts)
        if row >> self.doublings[0] == bins:
            self.doublings[0] += 1
            for at in range(bins):
                for column in range(5):
                    total = 0
                    if 2 * at < bins:
                        total = self.counts[2 * at, column] + self.counts[2 * at + 1, column]
                    self.counts[at, column] = total
            sums = self.absolute_errors
            for at in range(len(sums)):
                sums[at] = sums[2 * at] + sums[2 * at + 1] if 2 * at < bins else 0.0
        if disagreement >= 0:
            self.counts[row >> self.doublings[0], COMPARED] += 1
            self.counts[row >> self.doublings[0], DISAGREED] += disagreement

    def add_label(self, row: int, prediction: int, label: int) -> None:
        at = row >> self.doublings[0]
        self.counts[at, LABELS] += 1
        if prediction >= 0:
            self.counts[at, SCORED] += 1
            self.counts[at, ERRORS] += prediction != label

    def correct(self, row: int, more_errors: int) -> None:
        self.counts[row >> self.doublings[0], ERRORS] += more_errors

    def add_error(self, row: int, size: float) -> None:
        self.absolute_errors[row >> self.doublings[0]] += size

    def all_hold(self, rows: Ints) -> bool:
        """Of a stack of timelines, and the rows of each."""
        bins = self.counts.shape[1]
        return within(self.doublings, 0, 50) and within(rows, 0, (bins << self.doublings) + 1)


def new_timeline(bins: int, regression: bool) -> Timeline:
    counts = np.zeros((bins, 5), np.int64)
    return Timeline(np.full(1, 4, np.int64), counts, np.zeros(bins * regression))
