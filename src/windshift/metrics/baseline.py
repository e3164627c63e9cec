"""The reference rows, and what is worked out from them once. Keys may share one."""

from functools import cached_property

import numpy as np

from windshift.core.arrays import Floats
from windshift.metrics import measures
from windshift.metrics.calibration import Calibration
from windshift.metrics.evidence import Sample, expected_losses
from windshift.metrics.regression import ErrorProfile
from windshift.metrics.rows import Rows, Task

FEWEST_LABELS = 50
_BINS = 10


class Baseline:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._fitted: dict[Task, Calibration | ErrorProfile] = {}
        self._realized: dict[Task, Floats] = {}
        self._expected: dict[Task, Sample] = {}

    @cached_property
    def labelled(self) -> Rows:
        return self.rows.labelled()

    @property
    def has_labels(self) -> bool:
        return len(self.labelled) >= FEWEST_LABELS

    def fitted(self, task: Task) -> Calibration | ErrorProfile:
        if task not in self._fitted:
            self._fitted[task] = fit(task, self.labelled, None)
        return self._fitted[task]

    def realized(self, task: Task) -> Floats:
        if task not in self._realized:
            self._realized[task] = measures.realized(task, self.labelled)
        return self._realized[task]

    def expected(self, task: Task) -> Sample:
        """The losses that its own calibration expects of it."""
        if task not in self._expected:
            self._expected[task] = Sample.of(expected_losses(self.fitted(task), self.labelled))
        return self._expected[task]

    def trust(self, rows: Rows) -> float:
        """1, falling towards 0 once under half of the rows are like the reference's.

        That is judged by their features' ranges, and by the effective size of the reference when it
        is reweighted to their scores.
        """
        if len(self.rows) < FEWEST_LABELS or len(rows) < 2:
            return 1.0
        by_score, edges, shares = self._bins
        outputs = rows.score if by_score else rows.prediction
        counts = np.bincount(np.searchsorted(edges, outputs), minlength=len(shares))
        crowding = (counts * (counts - 1) / shares).sum() / (len(rows) * (len(rows) - 1))
        return float(min(1, 2 / max(crowding, 1), 2 * (1 - rows.outside.mean())))

    @cached_property
    def _bins(self) -> tuple[bool, Floats, Floats]:
        by_score = not np.isnan(self.rows.score).all()
        outputs = np.sort(self.rows.score if by_score else self.rows.prediction)
        edges = np.unique(outputs[np.arange(1, _BINS) * len(outputs) // _BINS])
        counts = np.bincount(np.searchsorted(edges, outputs), minlength=len(edges) + 1)
        return by_score, edges, (counts + 1) / len(outputs)


def fit(task: Task, labelled: Rows, unlabelled: Rows | None) -> Calibration | ErrorProfile:
    return Calibration(task, labelled, unlabelled) if task.classes else ErrorProfile(labelled)
