"""The votes behind predictions whose labels have yet to come.

By the time of a late label the members have learned the labels just before it, which they lacked
when the row was predicted. Only the votes of that time show how far each can be trusted.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity
from windshift.learners.mixture.blend import MEMBERS

ROWS = 4096
_STEPS = 255  # a vote's square root is kept in one byte
_DELAYS_AVERAGED = 64
_PREDICTION = np.dtype(
    [
        ("row", "i8"),  # -1 in a free place
        ("chance", "f4"),  # before any discount
        ("sure_of", "i4"),  # the forest's class, or -1 if it was unsure
        ("blended", "?"),
    ],
    align=True,
)


@state
class Served(NamedTuple):
    """Row r has place r % size. Where more rows wait than fit, those that came first are kept."""

    scalars: Scalars
    predictions: np.ndarray  # by place
    roots: Ints  # by place, member and class
    votes: Floats  # scratch, by member and class

    def keep(self, row: int, made: Any, votes: Floats) -> None:
        """`made` is the model's scalars, which describe its last prediction."""
        place = row % len(self.predictions)
        self.scalars[0].newest = row
        kept = self.predictions[place]
        if kept.row >= 0 and row - kept.row < 2 * self.scalars[0].delay:
            return  # its label is still expected
        kept.row, kept.chance = row, made.chance
        kept.sure_of, kept.blended = made.choice if made.sure else -1, not made.settled
        for member in range(MEMBERS if kept.blended else 0):
            for label in range(made.classes):
                self.roots[place, member, label] = math.sqrt(votes[member, label]) * _STEPS + 0.5

    def take(self, row: int, delay: int, classes: int) -> int:
        """The place of a late label's prediction, or -1. Any votes are then in `votes`."""
        s, place = self.scalars[0], row % len(self.predictions)
        s.late = delay > 0
        s.delay += (delay + 1e-9 - s.delay) / _DELAYS_AVERAGED
        kept = self.predictions[place]
        if kept.row != row:
            return -1
        kept.row = -1
        for member in range(MEMBERS if kept.blended else 0):
            for label in range(classes):
                root = self.roots[place, member, label] / _STEPS
                self.votes[member, label] = root * root
        return place if delay > 0 else -1

    def reset(self) -> None:
        self.scalars[0].reset_at = self.scalars[0].newest + 1


def new_served(capacity: Capacity) -> Served:
    predictions = np.zeros(min(ROWS, capacity.rows), (np.record, _PREDICTION))
    predictions["row"] = -1
    return Served(
        scalars=scalars(
            delay=0.0,  # the labels' recent mean, in rows
            late=False,  # whether the latest label was
            newest=-1,  # the last row that waited
            reset_at=0,  # the first row predicted since the model was reset
        ),
        predictions=predictions,
        roots=np.zeros((len(predictions), MEMBERS, capacity.classes), np.uint8),
        votes=np.zeros((MEMBERS, capacity.classes), np.float32),
    )
