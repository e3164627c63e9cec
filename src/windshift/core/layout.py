"""The shape of a coded row.

A row is a float64 array with one value a feature, and NaN for a missing one. A numeric value is
finite and at most `LARGEST` in size. A categorical value is a slot: the position of that
(feature, category) pair in a one-hot vector over all features. Slots and class codes follow first
appearance. A feature counts as numeric until its first category appears.
"""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Ints, Scalars, scalars, within

LARGEST = 1e30
OWN_CATEGORIES = 96  # of each feature; later ones are hashed into the shared slots
SHARED_CATEGORIES = 32


class Capacity(NamedTuple):
    """What a state must be able to hold.

    When a stream outgrows it, each part is made afresh in a larger capacity and its old arrays are
    laid over the leading corner of the new ones. So give classes and slots axes of their own, and
    size a ring as `min(cap, capacity.rows)`: it then reaches its cap before it wraps.
    """

    features: int
    classes: int = 2
    slots: int = 0
    rows: int = 1024


class Layout(NamedTuple):
    """What a stream has seen so far. Learners and methods only read it."""

    seen: Scalars  # classes, slots
    categories: Ints  # by feature: how many it has, so 0 if numeric
    owner: Ints  # by slot: its feature
    rank: Ints  # by slot: its place among that feature's categories

    def all_valid(self) -> bool:
        used, (_, features), (_, room) = self.seen["slots"], self.categories.shape, self.owner.shape
        keys, slots = np.nonzero(np.arange(room) < used)
        owners = self.owner[keys, slots]
        if not (within(used, 0, room + 1) and within(owners, 0, features)):
            return False
        counts = np.bincount(keys * features + owners, minlength=self.categories.size)
        counted = np.array_equal(counts, self.categories.ravel())
        return counted and within(self.rank[keys, slots], 0, self.categories[keys, owners])


def new_layout(capacity: Capacity) -> Layout:
    return Layout(
        seen=scalars(classes=0, slots=0),
        categories=np.zeros(capacity.features, np.int32),
        owner=np.zeros(capacity.slots, np.int32),
        rank=np.zeros(capacity.slots, np.int32),
    )


def numeric_layout(capacity: Capacity) -> Layout:
    """The layout of rows that are all numbers, with every class known from the start."""
    layout = new_layout(capacity)
    layout.seen[0].classes = capacity.classes
    return layout
