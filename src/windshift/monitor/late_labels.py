"""Late labels as the id index and the streams take them."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box

ANY_KEY, UNSEEN_KEY = -1, -2  # as a label's key number


class LateLabels(NamedTuple):
    """The id index finds their `rows`, and makes `numbers` those of the rows' keys."""

    ids: Ints  # tokens
    labels: Floats
    times: Floats  # when each is due
    numbers: Ints  # of their keys
    key_tokens: Ints  # not read for `ANY_KEY`
    rows: Ints  # -1 where a label must wait for its row


class OneLabel:
    """One label, filled afresh for each. Memory views are the quickest way to it."""

    def __init__(self) -> None:
        ints, floats = np.zeros((4, 1), np.int64), np.zeros((2, 1))
        late = LateLabels(ints[0], floats[0], floats[1], ints[1], ints[2], ints[3])
        views: list[Any] = [column.data for column in late]
        self.id, self.label, self.time, self.number, self.key_token, self.row = views
        self.box = Box(late)
