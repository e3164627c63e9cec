"""The mixture's parts, and the order in which they vote and learn."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.learners.base import Learner
from windshift.learners.mixture.blend import FOREST
from windshift.learners.mixture.chances import likeliest
from windshift.learners.mixture.forest import Forest, new_forest
from windshift.learners.mixture.late_errors import LateErrors, new_late_errors
from windshift.learners.mixture.panel import Panel, new_panel
from windshift.learners.mixture.served import Served, new_served
from windshift.learners.mixture.veterans import Veterans, new_veterans

SURE = 0.95  # a share of the forest's vote


@state
class MixtureModel(NamedTuple):
    """The forest settles a row alone if it is sure, and has seldom been wrong when it was sure."""

    scalars: Scalars
    forest: Forest
    veterans: Veterans
    panel: Panel
    served: Served
    late_errors: LateErrors

    def predict(self, layout: Layout, x: Floats) -> tuple[int, float]:
        s, votes = self.scalars[0], self.panel.blend.votes[FOREST]
        classes, learned = s.classes, self.forest.window.pushed[0]
        self.forest.trees.vote(x, classes, votes)
        if self.veterans.scalars[0].left:
            self.veterans.mix_in(x, classes, votes)
        s.choice = best = likeliest(votes, classes)
        s.sure = votes[best] > SURE
        s.settled = s.sure and s.slip_rate < s.tolerance
        if s.settled:
            dissent = max(1.0 - votes[best], 0.0) / (1 - SURE)
            chance = 1 - (s.slip_rate + 1e-4) * (0.5 + dissent)
        else:
            self.panel.predict(layout, x, classes)
            best = likeliest(self.panel.blend.chances, classes)
            chance = min(float(self.panel.blend.chances[best]), 1 - 1 / (learned + 2))
        s.best, s.chance = best, chance
        if learned == 0:  # only now, since `learn` needs the work above
            return -1, math.nan
        if self.served.scalars[0].delay < 1:
            return best, chance
        return best, self.late_errors.discounted(chance, classes)

    def learn(self, layout: Layout, x: Floats, y: int) -> None:
        s, served, blend = self.scalars[0], self.served.scalars[0], self.panel.blend
        s.classes = classes = max(s.classes, y + 1)
        if not served.late:  # else these votes are better than any that were served
            if s.sure:
                self.count_sure(s.choice != y)
            if not s.settled and self.panel.window.pushed[0] > 0:
                blend.learn(blend.votes, classes, y, 0, 1.0)
            if served.delay >= 1:  # other labels are late
                self.late_errors.add(s.chance, s.best == y, classes, served.delay)
        if self.veterans.scalars[0].left:
            self.veterans.learn(y, classes, blend.votes[FOREST])
        if not s.settled:
            self.panel.learn(layout, x, y, classes, self.forest.splitter.merit)
        blend.see_label(y, classes)
        self.forest.learn(layout, x, y, classes, s.choice != y)

    def await_label(self, row: int) -> None:
        if self.forest.window.pushed[0] > 0:
            self.served.keep(row, self.scalars[0], self.panel.blend.votes)

    def grade(self, row: int, delay: int, y: int) -> None:
        blend, classes = self.panel.blend, max(self.scalars[0].classes, y + 1)
        place = self.served.take(row, delay, classes)
        if place < 0:
            return
        kept, served = self.served.predictions[place], self.served.scalars[0]
        best, chance = int(np.int64(kept.sure_of)), np.float64(kept.chance)
        if best >= 0 and row >= served.reset_at:
            self.count_sure(best != y)
        if kept.blended:  # afresh, or an error that the trust has since mended would count twice
            blend.predict(self.served.votes, classes)
            best = likeliest(blend.chances, classes)
            chance = np.float64(blend.chances[best])
        self.late_errors.add(float(chance), best == y, classes, served.delay)
        if kept.blended:
            blend.learn(self.served.votes, classes, y, delay, self.late_errors.independence())

    def count_sure(self, wrong: bool) -> None:
        """Count a row that the forest was sure of."""
        s = self.scalars[0]
        s.trials = min(s.trials + 1, 1000)
        s.slip_rate += (wrong + 1e-12 - s.slip_rate) / s.trials

    def reset(self) -> None:
        """Start again, keeping the scales, the trust in each member, and the trees as veterans."""
        s = self.scalars[0]
        s.slip_rate, s.trials = 1.0, 1
        self.veterans.take_over(self.forest.trees, self.forest.window.size())
        self.forest.reset()
        self.panel.reset()
        self.served.reset()

    def is_valid(self) -> bool:
        classes_fit = 1 <= self.scalars[0].classes <= len(self.panel.blend.chances)
        return classes_fit and self.veterans.trees.walkable(len(self.panel.values))


@dataclass(frozen=True)
class Mixture(Learner):
    """A forest, nearest neighbours, softmax regression and the recent labels, blended."""

    def start(self, capacity: Capacity, seed: int) -> MixtureModel:
        return MixtureModel(
            scalars=scalars(
                classes=1,
                best=0,  # for the row last predicted: its class,
                chance=0.0,  # the probability of that before any discount,
                choice=0,  # and the forest's class
                sure=False,
                settled=False,
                slip_rate=1.0,  # the forest's error rate when sure, at first one in one trial
                trials=1,
                tolerance=0.01,  # for that rate
            ),
            forest=new_forest(capacity, seed),
            veterans=new_veterans(capacity),
            panel=new_panel(capacity),
            served=new_served(capacity),
            late_errors=new_late_errors(),
        )
