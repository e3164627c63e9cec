"""One sigmoid unit a class, trained by gradient steps on the squared error.

Bifet, Holmes, Pfahringer and Frank, "Fast Perceptron Decision Tree Learning from Evolving Data
Streams", PAKDD 2010. Unlike theirs, this one starts from zero weights, gives each category a weight
of its own, and centres and scales numbers as they come, so that no unit of measure can stall it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.errors import require
from windshift.learners.base import Learner
from windshift.learners.vectors import dot, larger, quick_exp

MEMORY = 1000.0  # values that the centre and spread of a feature average over
OUTLIER = 100.0  # spreads; a value further out moves the centre and spread as if it were here
REACH = 1.5  # the largest scaled value
FULL_STEP = 4.0  # rows whose squared length exceeds this take a shorter step


@state
class Scaler(NamedTuple):
    """Maps a feature that is uniform on any range to about [-0.5, 0.5]."""

    seen: Floats  # values, up to MEMORY
    centre: Floats
    spread: Floats  # the mean absolute deviation
    scaled: Floats  # the last row; 0 where missing or categorical

    def scale(self, layout: Layout, x: Floats) -> None:
        for f in range(len(x)):
            value = (x[f] - self.centre[f]) / (4.0 * self.spread[f])
            usable = (abs(value) < math.inf) & (layout.categories[f] == 0)
            self.scaled[f] = max(-REACH, min(REACH, value)) if usable else 0.0

    def learn(self, x: Floats) -> None:
        for f in range(len(x)):
            count, spread, gap = self.seen[f], self.spread[f], x[f] - self.centre[f]
            present = gap == gap
            limit = OUTLIER * spread if spread > 0.0 else math.inf
            gap = max(-limit, min(limit, gap)) if present else 0.0
            rate = 1.0 / (count + 1.0) if present else 0.0
            spread += rate * (abs(gap) - spread)
            self.centre[f] += rate * gap
            self.spread[f] = spread if (count > 0.0) & (spread > 1e-100) else 0.0
            self.seen[f] = min(count + present, MEMORY)


@state
class PerceptronModel(NamedTuple):
    scalars: Scalars
    scaler: Scaler
    weights: Floats  # by class and feature
    slot_weights: Floats  # by slot and class
    bias: Floats
    output: Floats  # by class, for the last row

    def predict(self, layout: Layout, x: Floats) -> tuple[int, float]:
        classes = self.scalars[0].classes
        self.scaler.scale(layout, x)
        for c in range(classes):
            self.output[c] = self.bias[c] + dot(self.weights[c], self.scaler.scaled)
        if layout.seen[0].slots:
            for f in range(len(x)):
                if layout.categories[f] and x[f] == x[f]:
                    for c in range(classes):
                        self.output[c] += self.slot_weights[int(x[f]), c]
        best, most, total = -1, 0.0, 0.0
        for c in range(classes):
            output = 1.0 / (1.0 + quick_exp(-self.output[c]))
            self.output[c] = output
            total += output
            best, most = larger(best, most, c, output)
        return best, most / total if classes else math.nan

    def learn(self, layout: Layout, x: Floats, y: int) -> None:
        s, scaled = self.scalars[0], self.scaler.scaled
        for c in range(s.classes, y + 1):
            self.output[c] = 0.5
        s.classes = max(s.classes, y + 1)
        length = dot(scaled, scaled)
        if layout.seen[0].slots:
            for f in range(len(x)):
                length += layout.categories[f] > 0
        rate = s.learning_rate * FULL_STEP / max(length, FULL_STEP)
        steps = self.output
        for c in range(s.classes):
            output = self.output[c]
            steps[c] = step = rate * ((c == y) - output) * output * (1.0 - output)
            self.bias[c] += step
            for f in range(len(x)):
                self.weights[c, f] += step * scaled[f]
        if layout.seen[0].slots:
            for f in range(len(x)):
                if layout.categories[f] and x[f] == x[f]:
                    for c in range(s.classes):
                        self.slot_weights[int(x[f]), c] += steps[c]
        self.scaler.learn(x)

    def await_label(self, row: int) -> None:
        pass

    def grade(self, row: int, delay: int, y: int) -> None:
        pass

    def reset(self) -> None:
        self.scalars[0].classes = 0
        for weights in (self.weights, self.slot_weights):
            weights.fill(0.0)
        for values in (self.bias, self.scaler.seen, self.scaler.centre, self.scaler.spread):
            values.fill(0.0)

    def is_valid(self) -> bool:
        return 0 <= self.scalars[0].classes <= len(self.bias)


@dataclass(frozen=True)
class Perceptron(Learner):
    """A linear classifier: cheap, and quick to follow a boundary that moves."""

    learning_rate: float = 1.0

    def __post_init__(self) -> None:
        require(0 < self.learning_rate < math.inf, "learning_rate must be a positive number")

    def start(self, capacity: Capacity, seed: int) -> PerceptronModel:
        return PerceptronModel(
            scalars=scalars(classes=0, learning_rate=float(self.learning_rate)),
            scaler=Scaler(*(np.zeros(capacity.features) for _ in Scaler._fields)),
            weights=np.zeros((capacity.classes, capacity.features)),
            slot_weights=np.zeros((capacity.slots, capacity.classes)),
            bias=np.zeros(capacity.classes),
            output=np.zeros(capacity.classes),
        )
