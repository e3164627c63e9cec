"""Evidence that a model is worse than it should be.

It is in nats: where nothing is wrong, a value of x or more comes with probability under exp(-x).
"""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats
from windshift.metrics import measures
from windshift.metrics.calibration import Calibration
from windshift.metrics.catalog import LOSSES, Requirement
from windshift.metrics.regression import ErrorProfile
from windshift.metrics.rows import Rows, Task

FEWEST_LOSSES = 30  # for their mean to be near normal
_BATCHES = 10


def breach(task: Task, labelled: Rows, requirement: Requirement) -> tuple[float, float]:
    """The metric, and the evidence that it is past the bound: negative where it is within."""
    metric, at_least, bound = requirement
    value = measures.realized(task, labelled, [metric])[measures.names_of(task).index(metric)]
    if math.isnan(value):
        return value, 0.0
    if metric in LOSSES:
        losses = measures.row_losses(task, labelled, metric)
        gap = losses.mean() - (bound**2 if metric == "rmse" else bound)
        # As Student's t, since the spread is measured too.
        evidence = (len(losses) - 1) / 2 * math.log1p(gap**2 / max(losses.var(), 1e-300))
    else:
        evidence = _trials(task, labelled, metric) * _divergence(value, bound)
    return float(value), float(evidence if (value < bound) == at_least else -evidence)


def _trials(task: Task, labelled: Rows, metric: str) -> float:
    """A number of coin tosses whose share varies at least as much as the metric does."""
    actual, predicted = (
        np.bincount(each.astype(np.intp), minlength=task.classes)
        for each in (labelled.label, labelled.prediction)
    )
    if metric == "accuracy":
        return len(labelled)
    counts = {"precision": predicted, "f1": (actual + predicted) / 4}.get(metric, actual)
    if task.classes == 2 and metric != "balanced-accuracy":
        return float(counts.min() if metric == "roc-auc" else counts[task.positive])
    counts = counts[counts > 0]
    return float(len(counts) ** 2 / (1 / counts).sum())


def _divergence(share: float, bound: float) -> float:
    bound = min(max(bound, 1e-9), 1 - 1e-9)
    return sum(p * math.log(p / q) for p, q in ((share, bound), (1 - share, 1 - bound)) if p > 0)


class Sample(NamedTuple):
    """Some losses, in their stream's order."""

    size: int
    mean: float
    variance: float
    inflation: float  # of the variance of their mean, by dependence

    @classmethod
    def of(cls, losses: Floats) -> "Sample":
        if not len(losses):
            return cls(0, 0.0, 0.0, 1.0)
        size, variance, inflation = len(losses) // _BATCHES, float(losses.var()), 1.0
        if size and variance:
            means = losses[-size * _BATCHES :].reshape(_BATCHES, size).mean(1)
            inflation = max(float(size * means.var(ddof=1)) / variance, 1.0)
        return cls(len(losses), float(losses.mean()), variance, inflation)

    def rise_from(self, earlier: "Sample") -> float:
        """The evidence that the mean is higher than the earlier one; negative where it is lower."""
        if min(self.size, earlier.size) < FEWEST_LOSSES:
            return 0.0
        gap, variance = self.mean - earlier.mean, max(self.variance, earlier.variance, 1e-300)
        error = variance * earlier.inflation * (1 / self.size + 1 / earlier.size)
        return min(gap * gap / error / 2, 1e6) * (1 if gap > 0 else -1)


def expected_losses(fitted: Calibration | ErrorProfile, rows: Rows) -> Floats:
    """With no regard to their labels."""
    return fitted.wrong(rows) if isinstance(fitted, Calibration) else fitted.expected(rows)[0]
