"""Naive Bayes, with normal densities for numbers and Laplace-smoothed counts for categories."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.learners.base import Learner
from windshift.learners.profiles import Profiles, new_profiles, share
from windshift.learners.vectors import larger


@state
class NaiveBayesModel(NamedTuple):
    scalars: Scalars
    profiles: Profiles  # one a class
    scores: Floats  # by class, for the last row

    def predict(self, layout: Layout, x: Floats) -> tuple[int, float]:
        classes = self.scalars[0].classes
        self.profiles.read(layout, x)
        best, highest = -1, -math.inf
        for c in range(classes):
            score = self.profiles.score(c, x) if self.profiles.rows[c] else -math.inf
            self.scores[c] = score
            best, highest = larger(best, highest, c, score)
        return best, share(self.scores, classes, best) if best >= 0 else math.nan

    def learn(self, layout: Layout, x: Floats, y: int) -> None:
        s = self.scalars[0]
        while s.classes <= y:
            self.profiles.clear(s.classes)
            s.classes += 1
        self.profiles.add(y, layout, x, self.profiles.rows[y] + 1.0)

    def await_label(self, row: int) -> None:
        pass

    def grade(self, row: int, delay: int, y: int) -> None:
        pass

    def reset(self) -> None:
        self.scalars[0].classes = 0

    def is_valid(self) -> bool:
        return 0 <= self.scalars[0].classes <= len(self.scores)


@dataclass(frozen=True)
class NaiveBayes(Learner):
    """Takes the features as independent within each class. It needs few rows."""

    def start(self, capacity: Capacity, seed: int) -> NaiveBayesModel:
        profiles = new_profiles(capacity, capacity.classes)
        return NaiveBayesModel(scalars(classes=0), profiles, np.zeros(capacity.classes))
