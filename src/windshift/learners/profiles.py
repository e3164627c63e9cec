"""What naive Bayes knows of one class: a bell curve for each number, a count for each category."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state, summing
from windshift.core.layout import Capacity, Layout
from windshift.learners.vectors import log_product, quick_exp

# The rows of a profile's table. PEAK is the square of the constant factor in a feature's
# likelihood: 1 / (2π variance) for a number, and 1 / (count + categories)² for a category.
COUNT, MEAN, SQUARES, LOW, HIGH, PRECISION, PEAK = range(7)
FARTHEST = 1400.0  # squared deviations; no one feature can count for more against a class
NO_VARIANCE = 1e-100


@state
class Profiles(NamedTuple):
    """A pool of profiles. Call `read` on a row before `score` or `add`."""

    table: Floats  # by profile, statistic and feature
    slot_counts: Ints  # by profile and slot
    rows: Floats  # by profile
    offset: Floats  # by profile: the part of its score that is the same for every row
    last: Scalars  # how many of the last row's features were categories, and how many missing
    slots: Ints  # those categories
    missing: Ints  # those features
    factors: Floats  # scratch, by feature

    def read(self, layout: Layout, x: Floats) -> None:
        slots = missing = 0
        plain = not layout.seen[0].slots
        for f in range(len(x)):
            plain &= x[f] == x[f]
        for f in range(0 if plain else len(x)):
            if x[f] != x[f]:
                self.missing[missing] = f
                missing += 1
            elif layout.categories[f]:
                self.slots[slots] = int(x[f])
                slots += 1
        self.last[0].slots, self.last[0].missing = slots, missing

    def score(self, p: int, x: Floats) -> float:
        """The log of the class's weight times the row's likelihood."""
        slots, missing = self.last[0].slots, self.last[0].missing
        twice = 0.0
        if slots + missing < len(x):
            twice -= _distance(x, self.table[p, MEAN], self.table[p, PRECISION])
        if slots + missing:
            for i in range(slots):
                count = self.slot_counts[p, self.slots[i]] + 1.0
                self.factors[i] = count * count
            for i in range(missing):  # takes the feature back out of the offset
                self.factors[slots + i] = 1.0 / self.table[p, PEAK, self.missing[i]]
            twice += log_product(1.0, self.factors, slots + missing)
        return self.offset[p] + 0.5 * twice

    def add(self, p: int, layout: Layout, x: Floats, weight: float) -> None:
        """Count a row, after which the class has the given weight."""
        table = self.table[p]
        for i in range(self.last[0].slots):
            self.slot_counts[p, self.slots[i]] += 1
        for f in range(len(x)):  # it reads, chooses and then writes, so as to be vectorised
            value, mean, categories = x[f], table[MEAN, f], layout.categories[f]
            low, high = min(table[LOW, f], value), max(table[HIGH, f], value)
            count = table[COUNT, f] + (1.0 if value == value else 0.0)
            gap = value - mean if value == value else 0.0
            step = gap / max(count, 1.0)
            squares = table[SQUARES, f] + gap * (gap - step)
            cases = (count + categories) ** 2
            ratio = (1.0 if categories else count - 1.0) / (cases if categories else squares)
            precision = ratio if squares > NO_VARIANCE else 1.0 / NO_VARIANCE
            peak = ratio * (1.0 / math.tau) if squares > NO_VARIANCE else 1.0
            table[COUNT, f], table[MEAN, f], table[SQUARES, f] = count, mean + step, squares
            table[LOW, f], table[HIGH, f] = low, high
            table[PRECISION, f] = 0.0 if categories else precision
            table[PEAK, f] = ratio if categories else peak
        self.offset[p] = 0.5 * log_product(weight * weight, table[PEAK], len(x))
        self.rows[p] += 1.0

    def clear(self, p: int) -> None:
        """Ready a profile for its first row."""
        self.rows[p] = 0.0
        for f in range(self.table.shape[2]):
            self.table[p, COUNT, f] = self.table[p, MEAN, f] = self.table[p, SQUARES, f] = 0.0
            self.table[p, LOW, f], self.table[p, HIGH, f] = math.inf, -math.inf
        for slot in range(self.slot_counts.shape[1]):
            self.slot_counts[p, slot] = 0

    def is_valid(self) -> bool:
        slots, missing, features = self.last[0].slots, self.last[0].missing, len(self.slots)
        return (
            within(np.array([slots, missing]), 0, features + 1)
            and within(self.slots[:slots], 0, self.slot_counts.shape[1])
            and within(self.missing[:missing], 0, features)
        )


def new_profiles(capacity: Capacity, size: int) -> Profiles:
    table = np.zeros((size, PEAK + 1, capacity.features))
    table[:, LOW], table[:, HIGH], table[:, PEAK] = math.inf, -math.inf, 1.0  # for a late column
    return Profiles(
        table=table,
        slot_counts=np.zeros((size, capacity.slots), np.uint32),
        rows=np.zeros(size),
        offset=np.zeros(size),
        last=scalars(slots=0, missing=0),
        slots=np.zeros(capacity.features, np.uint32),
        missing=np.zeros(capacity.features, np.uint32),
        factors=np.zeros(capacity.features),
    )


@summing
def _distance(x: Floats, mean: Floats, precision: Floats) -> float:
    total = 0.0
    for f in range(len(x)):
        gap = x[f] - mean[f]
        total += min(FARTHEST, max(0.0, gap * gap * precision[f]))  # max turns NaN to 0
    return total


@summing
def share(scores: Floats, classes: int, best: int) -> float:
    """The probability of the class with the best log score."""
    total, highest = 0.0, scores[best]
    for c in range(classes):
        total += quick_exp(scores[c] - highest)
    return 1.0 / total
