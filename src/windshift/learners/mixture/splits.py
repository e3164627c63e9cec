"""Choosing a split: the best of a few random cuts, judged on a sample of a leaf's rows."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, within
from windshift.core.jit import inlined, state
from windshift.core.layout import Capacity, Layout
from windshift.core.random import below, generator, uniform
from windshift.core.window import Window

SAMPLE = 63  # so that any subset of the sample is one integer, a bit a row
FAVOURITES = 64
LEAST_GAIN = 0.2
LUCKY_GAIN = 2.0  # about what the best of a few useless cuts gains


@state
class Splitter(NamedTuple):
    rng: Ints
    merit: Floats  # by feature: the fading sum of what its splits gained
    favourites: Ints  # features of recent good splits; half of the proposals use one
    sample: Ints  # scratch: places in the window
    members: Ints  # scratch, by class: its subset of the sample
    present: Ints  # scratch: the subsets that are not empty

    def choose(
        self, layout: Layout, window: Window, places: Ints, classes: int
    ) -> tuple[int, float, float]:
        """A feature and a range of it that separate the classes; the feature is -1 if none do."""
        size, kinds = self.draw(window, places, classes)
        features = len(self.merit)
        if kinds < 2 or features == 0:
            return -1, 0.0, 0.0
        unsplit = 0.0
        for kind in range(kinds):
            unsplit += _count(self.present[kind]) ** 2 / size
        best, chosen = unsplit + LEAST_GAIN, (-1, 0.0, 0.0)
        # A split of many rows is rare and matters most, so it gets a longer search.
        tries = int((1 + 1.5 * math.sqrt(features)) * (1 + min(len(places), 512) / 128))
        for _ in range(4 * tries):
            feature, low, high = self.propose(layout, window, size)
            if feature < 0:
                continue
            inside = 0
            for i in range(size):
                value = window.x[self.sample[i], np.uint64(feature)]
                inside |= int((low <= value) & (value <= high)) << i
            purity = self.purity(inside, size, kinds)
            if purity > best:
                best, chosen = purity, (feature, low, high)
            tries -= 1
            if tries == 0:
                break
        gain = best - unsplit - LUCKY_GAIN
        if gain > 0:
            self.merit[chosen[0]] += gain * len(places) / size
            if gain > LUCKY_GAIN:
                self.favourites[below(self.rng, FAVOURITES)] = chosen[0]
        return chosen

    def draw(self, window: Window, places: Ints, classes: int) -> tuple[int, int]:
        """Sample evenly, adding a row of each rare class. Returns how many rows and classes."""
        for label in range(classes):
            self.members[label] = 0
        size, due, stride = 0, 0, len(places) // (SAMPLE - 7) + 1
        for i in range(len(places)):
            y = np.uint32(window.y[places[i]])
            if size < SAMPLE and (i >= due or self.members[y] == 0):
                self.sample[size] = places[i]
                self.members[y] |= 1 << size
                size += 1
                due += stride
        kinds = 0
        for label in range(classes):
            self.present[kinds] = self.members[label]
            kinds += self.members[label] != 0
        return size, kinds

    def propose(self, layout: Layout, window: Window, size: int) -> tuple[int, float, float]:
        """A cut between two rows of different classes, so that it needs no scale."""
        bits = int(uniform(self.rng) * 2.0**48)  # a byte for each row and the cut, and the feature
        one = self.sample[(bits & 255) * size >> 8]
        others = ~self.members[window.y[one]] & ((1 << size) - 1)
        later = others & -(1 << ((bits >> 8 & 255) * size >> 8))
        others = later if later else others
        other = self.sample[_count((others & -others) - 1)]
        feature = (bits >> 24) * len(self.merit) >> 24
        if bits & 1:
            feature = self.favourites[(bits >> 24) % FAVOURITES]
        a, b = window.x[one, feature], window.x[other, feature]
        if math.isnan(a):
            a, b = b, a
        if a == b or math.isnan(a):
            return -1, 0.0, 0.0
        if layout.categories[feature]:
            return feature, a, a
        if math.isnan(b):
            return feature, -math.inf, math.inf
        cut = a + (b - a) * ((bits >> 16 & 255) + 128) / 512
        return feature, (-math.inf if a < b else cut), (cut if a < b else math.inf)

    def purity(self, inside: int, size: int, kinds: int) -> float:
        """The sample's size less the Gini impurity of its two sides, each weighted by its size."""
        squares_in = squares_out = 0
        for kind in range(kinds):
            squares_in += _count(self.present[kind] & inside) ** 2
            squares_out += _count(self.present[kind] & ~inside) ** 2
        size_in = _count(inside)
        return squares_in / max(size_in, 1) + squares_out / max(size - size_in, 1)

    def is_valid(self) -> bool:
        return within(self.favourites, 0, max(len(self.merit), 1))


@inlined
def _count(subset: int) -> int:
    """How many bits are set. LLVM knows this idiom, and emits one instruction."""
    bits = np.uint64(subset)
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + ((bits >> np.uint64(2)) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56)))


def new_splitter(capacity: Capacity, seed: int) -> Splitter:
    return Splitter(
        rng=generator(seed),
        merit=np.zeros(capacity.features),
        favourites=np.arange(FAVOURITES) * capacity.features // FAVOURITES,
        sample=np.zeros(SAMPLE, np.uint32),
        members=np.zeros(capacity.classes, np.int64),
        present=np.zeros(capacity.classes, np.int64),
    )
