"""How to judge late labels, when some come sooner than others.

Where one class is labelled sooner than another, the error rate of the labels that have come says
little. Each class's recall still holds, and so does the number of errors for each row. Where a
class's errors are labelled sooner or later than its right answers, the labels of any recent rows
are a biased sample, but those that arrive together are not.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state

MEMORY = 64  # labels in a class's mean delay,
FEWEST = 8  # and before it is believed
LONG_MEMORY = 4096  # of the delays of errors: a change in their rate must not move it
DOUBT = 4.0  # in a log delay: three standard deviations, if delays are exponential
UNEVEN = 2.0  # the ratio between two typical delays


@state
class Delays(NamedTuple):
    scalars: Scalars
    means: Floats  # by class, in rows
    labels: Floats
    logs: Floats  # by class, for right answers and for errors: the mean log of the delay,
    logged: Floats  # and the labels in it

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

    def row_of(self, now: Any, wrong: bool) -> int:
        """A label's own row; or if errors come sooner or later, that of the errors now arriving."""
        logs, logged, at = self.logs[now.label], self.logged[now.label], 1 * wrong
        if now.in_reference or self.scalars[0].longest == 0:
            return now.labelled_row
        logged[at] = min(logged[at] + 1, LONG_MEMORY)
        logs[at] += (math.log1p(now.row - now.labelled_row) - logs[at]) / logged[at]
        gap, fewest = abs(logs[1] - logs[0]), min(logged[0], logged[1])
        if gap <= math.log(UNEVEN) or gap * math.sqrt(fewest) <= DOUBT:
            return now.labelled_row
        return max(now.row - int(math.expm1(logs[1])), 0)

    def is_fair(self) -> bool:
        return self.scalars[0].even or self.scalars[0].longest == 0


def new_delays(classes: int) -> Delays:
    counts = scalars(longest=0, seen=0, row=0, hidden=float(FEWEST), even=False)
    pairs = (classes, 2)
    return Delays(counts, np.zeros(classes), np.zeros(classes), np.zeros(pairs), np.zeros(pairs))
