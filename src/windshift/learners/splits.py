"""Finding the test that best divides the rows of a leaf, by information gain."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.jit import inlined, state
from windshift.core.layout import Capacity, Layout
from windshift.learners.profiles import COUNT, HIGH, LOW, MEAN, PRECISION, Profiles
from windshift.learners.vectors import normal_below, quick_log

# The kinds of test: above a threshold; other than one category; a branch for each category.
THRESHOLD, CATEGORY, MULTIWAY = range(3)
THRESHOLDS = 10  # tried for each number, evenly spaced over its range
LEAST_SHARE = 0.01  # two branches must each get more than this share of the rows


# What the search keeps for each feature. LEFT is the entropy left by the best test, in nats times
# rows, or infinity if there is none; VALUE is its threshold or category.
LEFT, VALUE, KIND, LOWEST, HIGHEST, CUT, UNDER, OVER, NATS = range(9)


@state
class Splitter(NamedTuple):
    """Scratch space. `members` holds the profiles of the leaf's classes, in its first places."""

    members: Ints
    search: Floats  # by the names above, and feature
    under: Floats  # by member and feature: the rows at or below the cut
    weights: Floats  # by branch and member: the rows that `divide` sent there
    totals: Floats  # by branch
    first: Ints  # by feature: where its categories start in `slots`
    slots: Ints  # ordered by feature, then rank

    def try_thresholds(self, profiles: Profiles, members: int, rows: float) -> None:
        """Find each feature's best threshold, taking all the features abreast."""
        search, features = self.search, self.search.shape[1]
        for f in range(features):
            search[LEFT, f], search[KIND, f] = math.inf, THRESHOLD
            search[LOWEST, f], search[HIGHEST, f] = math.inf, -math.inf
        for m in range(members):
            table = profiles.table[self.members[m]]
            for f in range(features):
                search[LOWEST, f] = min(search[LOWEST, f], table[LOW, f])
                search[HIGHEST, f] = max(search[HIGHEST, f], table[HIGH, f])
        for i in range(1, THRESHOLDS + 1):
            for f in range(features):
                step = (search[HIGHEST, f] - search[LOWEST, f]) / (THRESHOLDS + 1)
                search[CUT, f] = search[LOWEST, f] + i * step
                search[UNDER, f] = search[OVER, f] = search[NATS, f] = 0.0
            for m in range(members):
                table = profiles.table[self.members[m]]
                for f in range(features):
                    self.under[m, f] = under = _rows_under(table, f, search[CUT, f])
                    search[OVER, f] += table[COUNT, f] - under
                    search[UNDER, f] += under
            for m in range(members):
                table, own = profiles.table[self.members[m]], profiles.rows[self.members[m]]
                for f in range(features):
                    lacking = own - table[COUNT, f]  # they take the heavier branch
                    under = self.under[m, f] + lacking * (search[UNDER, f] >= search[OVER, f])
                    search[NATS, f] -= _nats(under) + _nats(own - under)
            for f in range(features):
                lighter = min(search[UNDER, f], search[OVER, f])
                left = search[NATS, f] + _nats(lighter) + _nats(rows - lighter)
                if lighter > LEAST_SHARE * rows and left < search[LEFT, f]:
                    search[LEFT, f], search[VALUE, f] = left, search[CUT, f]

    def try_categories(self, layout: Layout, profiles: Profiles, members: int, rows: float) -> None:
        """Find the best test of each categorical feature, in place of its threshold."""
        search, start = self.search, 0
        for f in range(len(self.first)):
            self.first[f] = start
            start += layout.categories[f]
        for slot in range(layout.seen[0].slots):
            self.slots[self.first[layout.owner[slot]] + layout.rank[slot]] = slot
        for f in range(len(self.first)):
            if not layout.categories[f]:
                continue
            search[KIND, f] = MULTIWAY
            while True:
                branches, heaviest = self.divide(layout, profiles, members, f)
                left, sizeable = 0.0, 0
                for b in range(branches):
                    sizeable += self.totals[b] > LEAST_SHARE * rows
                    left += _nats(self.totals[b])
                    for m in range(members):
                        left -= _nats(self.weights[b, m])
                search[LEFT, f] = left if sizeable >= 2 else math.inf
                if sizeable >= 2 or search[KIND, f] == CATEGORY:
                    break
                # One category against the rest never gains more than a branch for each. So it
                # wins only where that is ruled out, as all categories but one are too rare.
                search[KIND, f], search[VALUE, f] = CATEGORY, self.slots[self.first[f] + heaviest]

    def divide(self, layout: Layout, profiles: Profiles, members: int, f: int) -> tuple[int, int]:
        """Share the rows among the branches of a feature's test. Gives their count and heaviest.

        Rows that lack the feature take the heaviest branch. A multiway test has a last, empty
        branch for categories yet to come.
        """
        kind, value = self.search[KIND, f], self.search[VALUE, f]
        branches, heaviest = layout.categories[f] + 1 if kind == MULTIWAY else 2, 0
        for b in range(branches):
            self.totals[b] = 0.0
            for m in range(members):
                p = self.members[m]
                if b == branches - 1:
                    weight = (
                        0.0
                        if kind == MULTIWAY
                        else profiles.table[p, COUNT, f] - self.weights[0, m]
                    )
                elif kind == THRESHOLD:
                    weight = _rows_under(profiles.table[p], f, value)
                else:
                    slot = self.slots[self.first[f] + b] if kind == MULTIWAY else np.uint32(value)
                    weight = profiles.slot_counts[p, slot]
                self.weights[b, m] = weight
                self.totals[b] += weight
            if self.totals[b] > self.totals[heaviest]:
                heaviest = b
        for m in range(members):
            p = self.members[m]
            lacking = profiles.rows[p] - profiles.table[p, COUNT, f]
            self.weights[heaviest, m] += lacking
            self.totals[heaviest] += lacking
        return branches, heaviest


def new_splitter(capacity: Capacity) -> Splitter:
    return Splitter(
        members=np.zeros(capacity.classes, np.uint32),
        search=np.zeros((NATS + 1, capacity.features)),
        under=np.zeros((capacity.classes, capacity.features)),
        weights=np.zeros((capacity.slots + 2, capacity.classes)),
        totals=np.zeros(capacity.slots + 2),
        first=np.zeros(capacity.features, np.int32),
        slots=np.zeros(capacity.slots, np.uint32),
    )


@inlined
def _rows_under(table: Floats, f: int, cut: float) -> float:
    """How many of a profile's rows are at or below the cut, going by its bell curve and range."""
    share = normal_below((cut - table[MEAN, f]) * math.sqrt(table[PRECISION, f]))
    share = min(share, 1.0 if cut >= table[LOW, f] else 0.0)
    return table[COUNT, f] * max(1.0 if cut >= table[HIGH, f] else 0.0, share)


@inlined
def _nats(weight: float) -> float:
    """A branch's entropy times its rows is this of its total, less this of each class."""
    return weight * quick_log(abs(weight))
