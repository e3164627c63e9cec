"""The vote of the nearest recent rows, in 16-bit integers so that many are compared at once."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.jit import inlined, state
from windshift.core.layout import Capacity, Layout
from windshift.core.window import Window

MEMORY = 512  # a power of two
LANES = 64
VOTERS = 16
FEATURES = 16  # only the most useful are compared
UNIT = 32  # steps to one spread
HEAVIEST = 8  # keeps a distance within 16 bits
VACANT = 2**15 - 1


@inlined
def code_of(scaled: float) -> np.int32:
    return np.int32(np.float32(scaled) * np.float32(UNIT))


@state
class Neighbours(NamedTuple):
    """Rows are dealt to 16 groups in turn, and the nearest of each votes, so nothing is sorted."""

    codes: Ints  # by feature and place in the window
    weights: Ints  # by feature
    countdown: Ints  # a slice of it gives each place's age
    query: Ints  # scratch, by feature: the codes of the row last predicted
    distances: Ints  # scratch, by place
    nearest: Ints  # scratch, by lane: a distance, and in the low 16 bits an age

    def vote(self, layout: Layout, window: Window, classes: int, votes: Floats) -> None:
        size, newest = window.size(), (window.pushed[0] - 1) & (MEMORY - 1)
        self.measure(layout, size)
        ages = self.countdown[MEMORY - 1 - newest :]
        for lane in range(len(self.nearest)):  # with a constant length it would not be vectorised
            key = np.int32(2**31 - 1)
            for block in range(0, MEMORY, LANES):
                key = min(key, np.int32(self.distances[block + lane] << 16 | ages[block + lane]))
            self.nearest[lane] = key
        for label in range(classes):
            votes[label] = 0
        total = np.float32(1e-35)
        for voter in range(min(VOTERS, size)):
            key = self.nearest[voter]
            for lane in range(VOTERS, LANES, VOTERS):
                key = min(key, self.nearest[voter + lane])
            distance, age = np.float32((key >> 16) + 8), key & 0xFFFF
            square = distance * distance
            say = np.float32(1) / (square * square * distance * np.float32(30 + age))
            votes[np.uint32(window.y[(newest - age) & (MEMORY - 1)])] += say
            total += say
        for label in range(classes):
            votes[label] /= total

    def measure(self, layout: Layout, size: int) -> None:
        """Sum the weighted gaps: up to three spreads for a number, and one for a category."""
        distances = self.distances
        for place in range(len(distances)):
            distances[place] = 0
        for feature in range(len(self.query)):
            weight, cap = self.weights[feature], np.int16(3 * UNIT)
            if weight == 0:
                continue
            if layout.categories[feature]:
                weight, cap = np.int16(weight * UNIT), np.int16(1)
            code = self.query[feature]
            for place in range(len(distances)):
                gap = np.int16(code - self.codes[feature, place])
                distances[place] += min(max(gap, np.int16(-gap)), cap) * weight
        for place in range(size, MEMORY):
            distances[np.uint64(place)] = VACANT

    def store(self, place: int) -> None:
        for feature in range(len(self.query)):
            self.codes[feature, place] = self.query[feature]

    def weigh(self, merit: Floats) -> None:
        """Weight the best features by what the trees gain from them."""
        for feature in range(len(merit)):
            self.weights[feature] = 0
        most = 0.0
        for _ in range(min(FEATURES, len(merit))):
            best, highest = 0, -1.0
            for feature in range(len(merit)):
                if self.weights[feature] == 0 and merit[feature] > highest:
                    best, highest = feature, merit[feature]
            most = max(most, highest)
            self.weights[best] = int(HEAVIEST * (highest + 3) / (most + 3) + 0.5)

    def is_valid(self) -> bool:
        return np.array_equal(self.countdown, _countdown())


def _countdown() -> Ints:
    return np.arange(2 * MEMORY, dtype=np.int32)[::-1] % MEMORY


def new_neighbours(capacity: Capacity) -> Neighbours:
    return Neighbours(
        codes=np.zeros((capacity.features, MEMORY), np.int16),
        weights=np.zeros(capacity.features, np.int16),
        countdown=_countdown(),
        query=np.zeros(capacity.features, np.int16),
        distances=np.zeros(MEMORY, np.int16),
        nearest=np.zeros(LANES, np.int32),
    )
