"""STUDD: student-teacher unsupervised drift detection."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from windshift.core.arrays import Floats, Scalars, scalars
from windshift.core.jit import state
from windshift.core.layout import Capacity, Layout
from windshift.detectors.base import STABLE
from windshift.detectors.disagreement import Disagreement, new_disagreement
from windshift.detectors.page_hinkley import PageHinkley, PageHinkleyState
from windshift.detectors.parameters import choice, count, non_negative, positive
from windshift.detectors.rows import NO_ROOM, RowDetector, Verdict
from windshift.learners import LEARNERS


@dataclass(frozen=True)
class STUDD(RowDetector):
    """A student learns to mimic a fixed model, the teacher, and drift shows as their parting ways.

    The `student` learns the teacher's predictions on `window` rows and is then frozen. Whether the
    two disagree goes to a Page-Hinkley test floored at 0. After a drift a new student is trained.

    Cerqueira, Gomes, Bifet and Torgo, "STUDD: a student-teacher method for unsupervised concept
    drift detection", Machine Learning, 2022.

    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal(size=(3000, 2))
    >>> rows[2000:, 0] += 6
    >>> predictions = np.sin(rows[:, 0] * 0.75) > 0
    >>> STUDD().scan(rows, predictions).argmax().item()
    2052
    """

    inputs = ("row", "prediction")

    student: str = choice("perceptron", "hoeffding-tree", "naive-bayes")
    window: int = count(1000, 1)
    delta: float = non_negative(0.001)
    threshold: float = positive(50.0)

    def start(self, capacity: Capacity = NO_ROOM, seed: int = 0) -> Any:
        return STUDDState(
            scalars(window=self.window, lessons=0),
            LEARNERS[self.student]().start(capacity, seed),
            PageHinkley(self.delta, self.threshold, floored=True).start_one_side(),
            new_disagreement(),
        )

    def decide(self, state: "STUDDState", layout: Layout) -> Verdict:
        state.scalars[0].lessons = 0
        return state.disagreement.verdict()


@state
class STUDDState(NamedTuple):
    scalars: Scalars
    student: Any
    test: PageHinkleyState
    disagreement: Disagreement

    def step(self, layout: Layout, x: Floats, row: int, label: int, prediction: int) -> int:
        s = self.scalars[0]
        if s.lessons == 0:
            self.student.reset()
        guess, _ = self.student.predict(layout, x)
        if s.lessons < s.window:
            s.lessons += 1
            self.student.learn(layout, x, prediction)
            return STABLE
        self.disagreement.add(guess != prediction, row, self.test)
        return self.test.step(1.0 * (guess != prediction))
