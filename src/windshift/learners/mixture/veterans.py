"""The trees from before a reset, which vote for as long as they help.

A drift often leaves the old boundaries in place and changes what lies between them, and some
resets are mistaken. So the veterans' classes are translated through a table learned afresh.
"""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity
from windshift.learners.mixture.chances import likeliest
from windshift.learners.mixture.trees import Trees, new_trees

LEAST_SAY = 0.1  # with a smaller share of the vote they are dropped


@state
class Veterans(NamedTuple):
    scalars: (
        Scalars  # `left`: labels until they are dropped; `say`: their share of the forest's vote
    )
    trees: Trees
    table: Floats  # by the class that they chose and the true class: the labels' weight
    old: Floats  # scratch, by class: their vote
    new: Floats  # scratch, by class: their vote, translated

    def take_over(self, trees: Trees, experience: int) -> None:
        """Take over trees that learned from so many labels, unless those kept learned far more."""
        s = self.scalars[0]
        if 2 * experience > s.left:
            self.trees.copy(trees)
            s.experience = experience
        s.left, s.say = s.experience, s.first_say
        for old in range(len(self.table)):
            for new in range(len(self.table)):
                self.table[old, new] = 1.5 * (old == new)

    def mix_in(self, x: Floats, classes: int, votes: Floats) -> None:
        """Mix their vote into the young trees' `votes`."""
        self.trees.vote(x, classes, self.old)
        for label in range(classes):
            self.new[label] = 0
        for old in range(classes):
            if self.old[old] > 0.01:
                total = 1e-9
                for new in range(classes):
                    total += self.translation(old, new)
                share = self.old[old] / total
                for new in range(classes):
                    self.new[new] += share * self.translation(old, new)
        for label in range(classes):
            votes[label] += self.scalars[0].say * (self.new[label] - votes[label])

    def translation(self, old: int, new: int) -> float:
        """A high power nearly picks the commonest translation, which keeps the vote sharp."""
        square = float(np.float64(self.table[old, new]) ** 2)
        return square * square

    def learn(self, y: int, classes: int, votes: Floats) -> None:
        s = self.scalars[0]
        # Later labels weigh more, since in a gradual drift the first still follow the old concept.
        self.table[likeliest(self.old, classes), y] += (1 + (s.experience - s.left) / 10) ** 3
        credit = s.say * (self.new[y] + 0.02) / (votes[y] + 0.02)
        s.say = min(s.say + 0.03 * (credit - s.say), 0.95)
        s.left = s.left - 1 if s.say > LEAST_SAY else 0


def new_veterans(capacity: Capacity) -> Veterans:
    return Veterans(
        scalars=scalars(experience=0, left=0, say=0.0, first_say=0.8),
        trees=new_trees(capacity),
        table=np.zeros((capacity.classes, capacity.classes), np.float32),
        old=np.zeros(capacity.classes, np.float32),
        new=np.zeros(capacity.classes, np.float32),
    )
