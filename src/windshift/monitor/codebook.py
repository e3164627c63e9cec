"""One key's codes for classes and categories, given out in order of first appearance."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints, within
from windshift.core.jit import state
from windshift.core.layout import (
    LARGEST,
    OWN_CATEGORIES,
    SHARED_CATEGORIES,
    Capacity,
    Layout,
    new_layout,
)

_PLACES = 2 * (OWN_CATEGORIES + SHARED_CATEGORIES)  # a power of two, at most half used


@state
class Codebook(NamedTuple):
    layout: Layout
    classes: Ints  # by code: the class's number among all keys
    tokens: Floats  # by slot; a shared slot's token is its bucket
    places: Ints  # by feature, a hash table of slot + 1

    def encode(self, raw: Floats, is_text: Flags, x: Floats) -> bool:
        """Code a raw row into `x`. False means that there is no room for a new category."""
        any_text = False
        for j in range(len(x)):
            value = raw[j]
            any_text |= is_text[j]
            x[j] = min(max(value, -LARGEST), LARGEST) if abs(value) < math.inf else math.nan
        for j in range(len(x) if any_text else 0):
            if is_text[j] and not math.isnan(raw[j]):
                slot = self.places[j, self.place(j, int(raw[j]))] - 1
                x[j] = slot if slot >= 0 else self.slot(j, int(raw[j]))
                if x[j] < 0:
                    return False
        return True

    def slot(self, feature: int, token: int) -> int:
        layout = self.layout
        place = self.place(feature, token)
        if self.places[feature, place] == 0 and layout.categories[feature] >= OWN_CATEGORIES:
            token %= SHARED_CATEGORIES
            place = self.place(feature, token)
        if self.places[feature, place] == 0:
            slot = layout.seen[0].slots
            if slot == len(self.tokens):
                return -1
            self.tokens[slot] = token
            layout.owner[slot], layout.rank[slot] = feature, layout.categories[feature]
            layout.categories[feature] += 1
            layout.seen[0].slots = self.places[feature, place] = slot + 1
        return self.places[feature, place] - 1

    def place(self, feature: int, token: int) -> int:
        place = token & _PLACES - 1
        while True:
            held = self.places[feature, place]
            if held == 0 or self.tokens[np.uint32(held - 1)] == token:
                return place
            place = place + 1 & _PLACES - 1

    def code(self, number: int) -> int:
        """A class's code, or -1 if there is no room for a new one."""
        seen = self.layout.seen[0]
        found = -1
        for code in range(seen.classes):
            found = code if self.classes[code] == number else found
        if found < 0 and seen.classes < len(self.classes):
            found = seen.classes
            self.classes[found] = number
            seen.classes += 1
        return found

    def all_valid(self) -> bool:
        seen, categories = self.layout.seen, self.layout.categories
        return (
            within(seen["classes"], 0, self.classes.shape[1] + 1)
            and within(self.places, 0, seen["slots"][..., None] + 1)
            and np.array_equal((self.places > 0).sum(axis=2), categories)
            and within(categories, 0, _PLACES // 2 + 1)
        )


def new_codebook(capacity: Capacity) -> Codebook:
    return Codebook(
        layout=new_layout(capacity),
        classes=np.zeros(capacity.classes, np.int32),
        tokens=np.zeros(capacity.slots),
        places=np.zeros((capacity.features, _PLACES), np.int32),
    )
