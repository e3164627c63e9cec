"""The k nearest neighbours among the latest labelled rows."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.errors import require
from windshift.learners.base import Learner
from windshift.learners.scales import LIMIT, Scales, new_scales

MISMATCH = 2.0  # the squared gap between two categories, or a value and a missing one


@state
class KNNModel(NamedTuple):
    scalars: Scalars
    scales: Scales
    columns: Floats  # by feature and place in the ring
    labels: Ints  # by place
    distances: Floats  # scratch, by place
    nearest: Ints  # scratch: places, nearest first
    votes: Ints  # scratch, by class

    def predict(self, layout: Layout, x: Floats) -> tuple[int, float]:
        size = min(self.scalars[0].pushed, len(self.labels))
        if size == 0:
            return -1, math.nan
        self.measure(layout, x, size)
        found = self.select(size)
        for label in range(len(self.votes)):
            self.votes[label] = 0
        for rank in range(found):
            self.votes[self.labels[self.nearest[rank]]] += 1
        best = self.labels[self.nearest[0]]
        for rank in range(found):  # a tie goes to the class with the nearest row
            label = self.labels[self.nearest[rank]]
            best = label if self.votes[label] > self.votes[best] else best
        return int(np.int64(best)), (self.votes[best] + 0.5) / (found + 1)

    def measure(self, layout: Layout, x: Floats, size: int) -> None:
        for place in range(size):
            self.distances[place] = 0
        for feature in range(len(x)):
            value, spread = x[feature], self.scales.spread[feature]
            if math.isnan(value):
                continue
            if layout.categories[feature]:
                scale, cap = 2.0, MISMATCH  # two slots differ by 1 or more
            elif self.scalars[0].scaled:
                scale, cap = 1 / max(spread, 1e-100), LIMIT**2
            else:
                scale, cap = 1.0, math.inf
            for place in range(size):
                gap = (value - self.columns[feature, place]) * scale
                self.distances[place] += MISMATCH if math.isnan(gap) else min(gap * gap, cap)

    def select(self, size: int) -> int:
        """Fill `nearest`, preferring the newer of two equally near rows, and return how many."""
        place, found, worst = self.scalars[0].pushed % size, 0, math.inf
        for _ in range(size):
            place = (place if place else size) - 1
            distance = self.distances[place]
            if distance < worst:
                found = min(found + 1, len(self.nearest))
                rank = found - 1
                while rank > 0 and self.distances[self.nearest[rank - 1]] > distance:
                    self.nearest[rank] = self.nearest[rank - 1]
                    rank -= 1
                self.nearest[rank] = place
                if found == len(self.nearest):
                    worst = self.distances[self.nearest[found - 1]]
        return found

    def learn(self, layout: Layout, x: Floats, y: int) -> None:
        s = self.scalars[0]
        place = s.pushed % len(self.labels)
        self.labels[place] = y
        for feature in range(len(x)):
            self.columns[feature, place] = x[feature]
        s.pushed += 1
        if s.scaled and s.pushed >= s.due:
            s.due = s.pushed + min(s.pushed, 128)
            for feature in range(len(x)):
                self.scales.refit(feature, self.columns[feature, : s.pushed])

    def await_label(self, row: int) -> None:
        pass

    def grade(self, row: int, delay: int, y: int) -> None:
        pass

    def reset(self) -> None:
        self.scalars[0].pushed = self.scalars[0].due = 0

    def is_valid(self) -> bool:
        return self.scalars[0].pushed >= 0 and within(self.labels, 0, len(self.votes))


@dataclass(frozen=True)
class KNN(Learner):
    """A majority vote of the `k` nearest of the last `window` labelled rows.

    The distance is Euclidean, with each number in units of its feature's robust spread, or in
    its own units if `scaled` is false.
    """

    k: int = 10
    window: int = 1000
    scaled: bool = True

    def __post_init__(self) -> None:
        for name, value in (("k", self.k), ("window", self.window)):
            require(
                isinstance(value, Integral) and value >= 1, f"{name} must be a whole number above 0"
            )
        require(self.k <= self.window, "k must not be larger than window")

    def start(self, capacity: Capacity, seed: int) -> KNNModel:
        size = min(self.window, capacity.rows)
        return KNNModel(
            scalars=scalars(pushed=0, due=0, scaled=bool(self.scaled)),
            scales=new_scales(capacity),
            columns=np.zeros((capacity.features, size)),
            labels=np.zeros(size, np.int32),
            distances=np.zeros(size),
            nearest=np.zeros(min(self.k, size), np.int64),
            votes=np.zeros(capacity.classes, np.int64),
        )
