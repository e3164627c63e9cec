"""Whether late labels are a fair mix of the classes.

Where one class is labelled sooner than another, the error rate of the labels that have come says
little. Each class's recall still holds, and so does the number of errors for each row.
"""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state

MEMORY = 64  # labels in a class's mean delay,
FEWEST = 8  # and before it is believed
UNEVEN = 2.0  # the ratio between two classes' delays


@state
class Delays(NamedTuple):
    scalars: Scalars
    means: Floats  # by class, in rows
    labels: Floats

    def see(self, now: Any, classes: int, wrong: bool, most_errors: float) -> bool:
        """Whether this label may count in signals that mix the classes."""
        s, delay = self.scalars[0], now.row - now.labelled_row
        if now.in_reference:
            return True
        self.labels[now.label] = count = min(self.labels[now.label] + 1, MEMORY)
        self.means[now.label] += (delay - self.means[now.label]) / count
        s.longest = max(s.longest, delay)
        if s.longest == 0:
            return True
        s.seen += 1
        if count <= FEWEST or s.seen % classes == 0:
            known, soonest, latest = 0, np.inf, 0.0
            for label in range(classes):
                if self.labels[label] >= FEWEST:
                    known += 1
                    soonest, latest = (
                        min(soonest, self.means[label]),
                        max(latest, self.means[label]),
                    )
            s.even = known >= 2 and latest + 1 <= UNEVEN * (soonest + 1)
        # No order of arrival can bring more errors than the rows held.
        s.hidden += most_errors * (now.row - s.row)
        s.hidden, s.row = min(s.hidden, most_errors * s.longest + FEWEST), now.row
        s.hidden = max(s.hidden - wrong, -FEWEST)
        return s.even or s.hidden < 0

    def is_fair(self) -> bool:
        return self.scalars[0].even or self.scalars[0].longest == 0


def new_delays(classes: int) -> Delays:
    counts = scalars(longest=0, seen=0, row=0, hidden=float(FEWEST), even=False)
    return Delays(counts, np.zeros(classes), np.zeros(classes))
