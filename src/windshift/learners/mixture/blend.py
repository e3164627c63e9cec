"""Turning the members' votes into one calibrated probability."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity
from windshift.learners.mixture.chances import softmax

MEMBERS = 6
FOREST, NEIGHBOURS, STEADY, QUICK, LAST, RECENT = range(MEMBERS)
# Wander is the variance by which a member's worth may move with each label.
LEAST_WANDER, MOST_WANDER = 1e-5, 2e-2
LATE_WANDER = 5e-5  # over the delay, since a passing change would be over before it could be used


@state
class Blend(NamedTuple):
    """A class scores the sum of trust * sqrt(vote). A Kalman filter tracks the trust."""

    scalars: Scalars
    trust: Floats  # by member
    trend: Floats  # by member: a fading sum of the changes to its trust
    doubt: Floats  # the covariance of `trust`
    votes: Floats  # by member and class
    slope: Floats  # scratch, by member
    gain: Floats  # scratch, by member
    chances: Floats  # scratch, by class: the result

    def predict(self, votes: Floats, classes: int) -> None:
        top = np.float32(-math.inf)
        for label in range(classes):
            score = np.float32(0)
            for member in range(MEMBERS):
                score += self.trust[member] * math.sqrt(votes[member, label])
            self.chances[label], top = score, max(top, score)
        softmax(self.chances, classes, top)

    def learn(self, votes: Floats, classes: int, y: int, delay: int, weight: float) -> None:
        """Learn from the votes last given to `predict`, whose label came `delay` rows late."""
        miss = 1.0 - self.chances[y]
        if miss < 0.002:
            return
        for member in range(MEMBERS):
            self.slope[member] = 0
        for label in range(classes):  # the true class against the mean of its rivals
            share = 1.0 if label == y else -self.chances[label] / miss
            if abs(share) > 0.01:
                for member in range(MEMBERS):
                    self.slope[member] += share * math.sqrt(votes[member, label])
        spread = agreement = 0.0
        for member in range(MEMBERS):
            gain = 0.0
            for other in range(MEMBERS):
                gain += self.doubt[member, other] * self.slope[other]
            self.gain[member] = gain
            spread += gain * self.slope[member]
            agreement += miss * self.slope[member] * self.trend[member]
        curve = weight * max(1 - miss, 0.1) * miss  # the floor limits the pull of a wrong label
        wander = LATE_WANDER / (1 + delay) if delay else self.adapt(agreement)
        shrink = 1 / (1 + curve * spread)
        for member in range(MEMBERS):
            step = self.gain[member] * miss * shrink * weight
            self.trust[member] += step
            self.trend[member] = 0.95 * self.trend[member] + step
            for other in range(MEMBERS):
                self.doubt[member, other] -= self.gain[member] * self.gain[other] * (curve * shrink)
            doubt = self.doubt[member, member]
            self.doubt[member, member] += wander * (0 < doubt < 1)

    def adapt(self, agreement: float) -> float:
        """Raise the wander if a label moves the trust on along its trend, and lower it if back."""
        s = self.scalars[0]
        s.usual += 0.01 * (abs(agreement) + 1e-12 - s.usual)
        s.wander = min(max(s.wander * (1 + 0.005 * agreement / s.usual), LEAST_WANDER), MOST_WANDER)
        return s.wander

    def see_label(self, y: int, classes: int) -> None:
        """Update the two members that see labels only: the last one, and about the last ten."""
        for label in range(classes):
            self.votes[LAST, label] = label == y
            self.votes[RECENT, label] += 0.1 * ((label == y) + 1e-9 - self.votes[RECENT, label])


def new_blend(capacity: Capacity) -> Blend:
    return Blend(
        scalars=scalars(wander=1e-3, usual=0.0),  # `usual`: the size of an agreement
        trust=np.array([1.5, 1, 1, 0.5, 0, 0], np.float32),
        trend=np.zeros(MEMBERS),
        doubt=np.eye(MEMBERS) / 2,
        votes=np.zeros((MEMBERS, capacity.classes), np.float32),
        slope=np.zeros(MEMBERS),
        gain=np.zeros(MEMBERS),
        chances=np.zeros(capacity.classes, np.float32),
    )
