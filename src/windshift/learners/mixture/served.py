"""The votes behind predictions whose labels have yet to come.

By the time of a late label the members have learned the labels just before it, which they lacked
when the row was predicted. Only the votes of that time show how far each can be trusted.
"""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity
from windshift.learners.mixture.blend import MEMBERS

ROWS = 4096
_STEPS = 255  # a vote's square root is kept in one byte
_DELAYS_AVERAGED = 64
_PREDICTION = np.dtype([("row", "i8"), ("sure_of", "i4"), ("blended", "?")], align=True)


@state
class Served(NamedTuple):
    """Row r has place r % size. Where more rows wait than fit, those that came first are kept."""

    scalars: Scalars  # `delay`: labels' recent mean, in rows; `late`: whether the latest was
    predictions: np.ndarray  # by place; a free one has row -1
    roots: Ints  # by place, member and class
    votes: Floats  # scratch, by member and class

    def keep(self, row: int, sure_of: int, blended: bool, votes: Floats, classes: int) -> None:
        """`sure_of` is the forest's class, or -1 if it was unsure."""
        place = row % len(self.predictions)
        kept = self.predictions[place]
        if kept.row >= 0 and row - kept.row < 2 * self.scalars[0].delay:
            return  # its label is still expected
        kept.row, kept.sure_of, kept.blended = row, sure_of, blended
        for member in range(MEMBERS if blended else 0):
            for label in range(classes):
                self.roots[place, member, label] = math.sqrt(votes[member, label]) * _STEPS + 0.5

    def take(self, row: int, delay: int, classes: int) -> tuple[int, bool]:
        """A labelled row's `sure_of`, and whether its votes are now in `votes`."""
        s, place = self.scalars[0], row % len(self.predictions)
        s.late = delay > 0
        s.delay += (delay + 1e-9 - s.delay) / _DELAYS_AVERAGED
        kept = self.predictions[place]
        if kept.row != row:
            return -1, False
        kept.row = -1
        for member in range(MEMBERS if kept.blended else 0):
            for label in range(classes):
                root = self.roots[place, member, label] / _STEPS
                self.votes[member, label] = root * root
        return kept.sure_of, kept.blended

    def forget_forest(self) -> None:
        """The votes stay: resets may come faster than labels, and the trust must still learn."""
        for place in range(len(self.predictions)):
            self.predictions[place].sure_of = -1


def new_served(capacity: Capacity) -> Served:
    predictions = np.zeros(min(ROWS, capacity.rows), (np.record, _PREDICTION))
    predictions["row"] = -1
    return Served(
        scalars=scalars(delay=0.0, late=False),
        predictions=predictions,
        roots=np.zeros((len(predictions), MEMBERS, capacity.classes), np.uint8),
        votes=np.zeros((MEMBERS, capacity.classes), np.float32),
    )
