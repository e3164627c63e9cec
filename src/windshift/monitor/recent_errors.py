"""One key's latest errors, and those that serve as their reference."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Ints, Scalars, scalars, within
from windshift.core.jit import state
from windshift.status import FEWEST_LABELS

SPAN = 512  # labels: enough to know an error rate within about two points
# Labels have stopped after this many rows without one, and this many of their usual gaps.
_SILENT_ROWS, _SILENT_GAPS = 1000, 20


@state
class RecentErrors(NamedTuple):
    counts: Scalars
    first: Flags  # whether each of the stream's first scored labels was an error
    latest: Ints  # a ring of 2 * row + error

    def add(self, row: int, wrong: bool, newest_row: int) -> None:
        counts = self.counts[0]
        if counts.scored < SPAN:
            self.first[counts.scored] = wrong
        self.latest[counts.scored % SPAN] = 2 * row + wrong
        counts.scored += 1
        counts.last_heard = newest_row

    def add_reference(self, wrong: bool) -> None:
        self.counts[0].reference_labels += 1
        self.counts[0].reference_errors += wrong

    def correct(self, row: int, wrong: bool, newest_row: int) -> None:
        """A label that has left the ring comes back as news, since errors may show no other way."""
        scored = self.counts[0].scored
        for at in range(max(scored - SPAN, 0), scored):
            if self.latest[at % SPAN] >> 1 == row:
                self.latest[at % SPAN] = 2 * row + wrong
                if at < SPAN:
                    self.first[at] = wrong
                return
        self.add(row, wrong, newest_row)

    def has_reference(self) -> bool:
        return self.counts[0].reference_labels >= FEWEST_LABELS

    def compared(self, learns: bool) -> tuple[Ints, int, int]:
        """The latest outcomes, and the reference's labels and errors. For Python callers only."""
        scored, _, labels, errors = self.counts.item()
        start = 0
        if not self.has_reference():
            start = min(SPAN, scored // 2)
            stretch = self.first[start // 2 if learns else 0 : start]  # a learner begins badly
            labels, errors = len(stretch), np.count_nonzero(stretch)
        return self.latest[np.arange(max(start, scored - SPAN), scored) % SPAN], labels, errors

    def silence(self, newest_row: int) -> tuple[int, bool]:
        """The rows since a scored label, and whether they stopped. For Python callers only."""
        scored, last_heard, _, _ = self.counts.item()
        rows, usual_gap = newest_row - last_heard, (last_heard + 1) / max(scored, 1)
        return rows, rows > max(_SILENT_ROWS, _SILENT_GAPS * usual_gap)

    def all_valid(self) -> bool:
        return within(self.counts["scored"], 0, 2**62)


def new_recent_errors() -> RecentErrors:
    counts = scalars(scored=0, last_heard=-1, reference_labels=0, reference_errors=0)
    return RecentErrors(counts, np.zeros(SPAN, bool), np.zeros(SPAN, np.int64))
