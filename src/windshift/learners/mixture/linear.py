"""Softmax regression on scaled numbers and one-hot categories."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity
from windshift.learners.mixture.chances import softmax
from windshift.learners.vectors import dot


@state
class Linear(NamedTuple):
    """With two classes only the second has weights, since only the difference counts."""

    scalars: Scalars  # the step size: `fading` falls as errors add up, `lasting` does not
    bias: Floats  # by class
    by_feature: Floats  # by class and feature
    by_slot: Floats  # by class and slot
    effort: Floats  # by class: the sum of its squared errors

    def vote(self, values: Floats, slots: Ints, classes: int, votes: Floats) -> None:
        votes[0] = 0
        top = np.float32(0 if classes == 2 else -math.inf)
        for label in range(int(classes == 2), classes):
            score = self.bias[label] + np.float32(dot(self.by_feature[label], values))
            for slot in slots:
                score += self.by_slot[label, slot]
            votes[label], top = score, max(top, score)
        softmax(votes, classes, top)

    def learn(
        self, values: Floats, slots: Ints, classes: int, votes: Floats, y: int, norm: float
    ) -> None:
        s = self.scalars[0]
        for label in range(int(classes == 2), classes):
            error = (label == y) - votes[label]
            if abs(error) < 0.02:
                continue
            self.effort[label] += error * error
            rate = s.fading / math.sqrt(norm * (1 + self.effort[label])) + s.lasting / norm
            step = np.float32(error * rate)
            self.bias[label] += step
            for feature in range(len(values)):
                self.by_feature[label, feature] += step * values[feature]
            for slot in slots:
                self.by_slot[label, slot] += step

    def rescale(self, feature: int, shift: float, stretch: float) -> None:
        """Vote as before, where a feature's old value is `shift` + `stretch` times its new one."""
        for label in range(len(self.bias)):
            self.bias[label] += shift * self.by_feature[label, feature]
            self.by_feature[label, feature] *= stretch

    def reset(self) -> None:
        self.bias[:] = self.effort[:] = self.by_feature[:] = self.by_slot[:] = 0


def new_linear(capacity: Capacity, fading: float, lasting: float) -> Linear:
    return Linear(
        scalars=scalars(fading=fading, lasting=lasting),
        bias=np.zeros(capacity.classes, np.float32),
        by_feature=np.zeros((capacity.classes, capacity.features), np.float32),
        by_slot=np.zeros((capacity.classes, capacity.slots), np.float32),
        effort=np.zeros(capacity.classes),
    )
