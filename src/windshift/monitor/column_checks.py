"""Notices columns that the owner should hear of: ids, counters, blanks and infinities."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.jit import state
from windshift.core.layout import OWN_CATEGORIES, Capacity, Layout

_FIRST_ROWS = 2000  # enough to tell an id from a postcode
_LONG = 200  # rows of blanks worth a remark


@state
class ColumnChecks(NamedTuple):
    latest: Floats
    rises: Ints
    falls: Ints
    recognised: Ints  # rows whose category had a slot of its own
    blank_from: Ints
    blank_until: Ints  # one past the latest blank row
    infinities: Ints

    def see(self, layout: Layout, raw: Floats, x: Floats, row: int) -> None:
        blanks = 0
        for j in range(len(x)):
            blanks += math.isnan(x[j])
        if blanks == 0 and row >= _FIRST_ROWS:
            return
        for j in range(len(x)):
            if math.isnan(x[j]):
                self.infinities[j] += math.isinf(raw[j])
                if self.blank_until[j] != row:
                    self.blank_from[j] = row
                self.blank_until[j] = row + 1
            elif row < _FIRST_ROWS and layout.categories[j]:
                self.recognised[j] += layout.rank[int(x[j])] < OWN_CATEGORIES
            elif row < _FIRST_ROWS:
                self.rises[j] += x[j] > self.latest[j]
                self.falls[j] += x[j] < self.latest[j]
                self.latest[j] = x[j]


def new_column_checks(capacity: Capacity) -> ColumnChecks:
    counts = [np.zeros(capacity.features, np.int64) for _ in ColumnChecks._fields[1:]]
    return ColumnChecks(np.full(capacity.features, np.nan), *counts)


def remarks(checks: ColumnChecks, layout: Layout, rows: int) -> dict[tuple[int, str], str]:
    """What to say of each odd column, by (feature, topic)."""
    rising = (checks.rises >= 50) & (checks.falls <= checks.rises // 100)
    unique = (layout.categories > OWN_CATEGORIES) & (checks.recognised == OWN_CATEGORIES)
    blank = (checks.blank_until == rows) & (rows - checks.blank_from >= _LONG)
    found = {}
    for j in np.flatnonzero(rising | unique | blank | (checks.infinities > 0)).tolist():
        if rising[j]:
            found[j, "id"] = "only rises, like an id or a clock: you may want to ignore it"
        if unique[j] and rows >= _LONG:
            found[j, "id"] = "never repeats, like an id: you may want to ignore it"
        if blank[j]:
            found[j, "blank"] = f"has been blank since row {checks.blank_from[j]:,}"
        if checks.infinities[j]:
            found[j, "infinite"] = "holds infinities, which count as missing values"
    return found
