"""The second opinion, for rows that the forest is unsure of. It learns from those rows only."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars, within
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.core.window import Window, new_window
from windshift.learners.mixture.blend import NEIGHBOURS, QUICK, STEADY, Blend, new_blend
from windshift.learners.mixture.linear import Linear, new_linear
from windshift.learners.mixture.neighbours import MEMORY, Neighbours, code_of, new_neighbours
from windshift.learners.scales import Scales, new_scales
from windshift.learners.vectors import dot


@state
class Panel(NamedTuple):
    scalars: Scalars
    window: Window
    scales: Scales
    neighbours: Neighbours
    steady: Linear
    quick: Linear
    blend: Blend
    values: Floats  # scratch, by feature: the row's scaled numbers
    slots: Ints  # scratch: the row's categories

    def predict(self, layout: Layout, x: Floats, classes: int) -> None:
        """Fill the blend's chances. The other members' votes must be in place."""
        votes, query, size = self.blend.votes, self.neighbours.query, 0
        for feature in range(len(x)):
            self.values[feature] = self.scales.scaled(feature, x[feature])
        for feature in range(len(x)):
            query[feature] = code_of(self.values[feature])
        for feature in range(len(x) if layout.seen[0].slots else 0):
            if layout.categories[feature] and not math.isnan(x[feature]):
                self.slots[size] = slot = np.uint32(x[feature])
                self.values[feature], query[feature] = 0, layout.rank[slot] + 1
                size += 1
        self.scalars[0].slots = size
        self.neighbours.vote(layout, self.window, classes, votes[NEIGHBOURS])
        self.steady.vote(self.values, self.slots[:size], classes, votes[STEADY])
        self.quick.vote(self.values, self.slots[:size], classes, votes[QUICK])
        self.blend.predict(votes, classes)

    def learn(self, layout: Layout, x: Floats, y: int, classes: int, merit: Floats) -> None:
        s, votes, row = self.scalars[0], self.blend.votes, self.window.pushed[0]
        slots = self.slots[: s.slots]
        norm = 1.0 + len(slots) + dot(self.values, self.values)
        self.steady.learn(self.values, slots, classes, votes[STEADY], y, norm)
        self.quick.learn(self.values, slots, classes, votes[QUICK], y, norm)
        self.neighbours.store(self.window.push(x, y, row))
        if row >= s.due:
            s.due = row + min(row + 1, 1024)
            self.refit(layout, merit)

    def refit(self, layout: Layout, merit: Floats) -> None:
        """Refit the scales, recode the neighbours where one changed, and reweigh the features."""
        size = self.window.size()
        for feature in range(len(merit)):
            merit[feature] *= 0.8
            values = self.window.x[:size, feature]
            centre, spread = self.scales.centre[feature], self.scales.spread[feature]
            if not layout.categories[feature] and self.scales.refit(feature, values):
                shift, stretch = self.scales.relative_to(feature, centre, spread)
                self.steady.rescale(feature, shift, stretch)
                self.quick.rescale(feature, shift, stretch)
                for place in range(size):
                    scaled = self.scales.scaled(feature, values[place])
                    self.neighbours.codes[feature, place] = code_of(scaled)
        self.neighbours.weigh(merit)

    def reset(self) -> None:
        self.scalars[0].due = 32
        self.window.clear()
        self.steady.reset()
        self.quick.reset()

    def is_valid(self) -> bool:
        slots = self.slots[: self.scalars[0].slots]
        labels_fit = within(self.window.y, 0, len(self.blend.chances))
        return labels_fit and within(slots, 0, self.steady.by_slot.shape[1])


def new_panel(capacity: Capacity) -> Panel:
    return Panel(
        scalars=scalars(due=0, slots=0),
        window=new_window(capacity._replace(rows=MEMORY), MEMORY),
        scales=new_scales(capacity),
        neighbours=new_neighbours(capacity),
        steady=new_linear(capacity, fading=1.4, lasting=0.015),
        quick=new_linear(capacity, fading=0.0, lasting=2.0),
        blend=new_blend(capacity),
        values=np.zeros(capacity.features, np.float32),
        slots=np.zeros(capacity.features, np.uint32),
    )
