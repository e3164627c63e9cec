"""Evidence that a model is worse than it should be.

It is in nats: where nothing is wrong, a value of x or more comes with probability under exp(-x).
"""

import math
from typing import NamedTuple

from windshift.core.arrays import Floats
from windshift.metrics import measures
from windshift.metrics.calibration import Calibration
from windshift.metrics.catalog import LOSSES, OF_SCORES, Requirement
from windshift.metrics.regression import ErrorProfile
from windshift.metrics.rows import Rows, Task

FEWEST_LOSSES = 30  # for their mean to be near normal
_BATCHES = 10


def breach(task: Task, labelled: Rows, requirement: Requirement) -> tuple[float, float]:
    """The metric, and the evidence that it is past the bound: negative where it is within."""
    metric, at_least, bound = requirement
    if metric in LOSSES:
        if not len(losses := measures.row_losses(task, metric, labelled)):
            return math.nan, 0.0
        mean, variance = _mean_and_variance(losses)
        value, gap = (
            (math.sqrt(mean), mean - bound**2) if metric == "rmse" else (mean, mean - bound)
        )
        # As Student's t, since the spread is measured too.
        evidence = (len(losses) - 1) / 2 * math.log1p(gap * gap / max(variance, 1e-300))
    else:
        counts, by_score = measures.Counts.of(task, labelled), metric in OF_SCORES
        value = measures.value(task, metric, labelled) if by_score else float(counts.metric(metric))
        if math.isnan(value):
            return value, 0.0
        evidence = _trials(counts, metric) * _divergence(value, bound)
    return value, evidence if (value < bound) == at_least else -evidence


def _trials(rows: measures.Counts, metric: str) -> float:
    """A number of coin tosses whose share varies at least as much as the metric does."""
    task, _, predicted, counts = rows
    if metric == "accuracy":
        return float(counts.sum())
    if metric in ("precision", "f1"):
        counts = predicted if metric == "precision" else (counts + predicted) / 4
    if task.classes == 2 and metric != "balanced-accuracy":
        return float(counts.min() if metric == "roc-auc" else counts[task.positive])
    counts = counts[counts > 0]
    return float(len(counts) ** 2 / (1 / counts).sum())


def _divergence(share: float, bound: float) -> float:
    bound = min(max(bound, 1e-9), 1 - 1e-9)
    return sum(p * math.log(p / q) for p, q in ((share, bound), (1 - share, 1 - bound)) if p > 0)


def _mean_and_variance(values: Floats) -> tuple[float, float]:
    mean = float(values.sum()) / len(values)
    deviations = values - mean
    return mean, float((deviations * deviations).sum()) / len(values)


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
        (mean, variance), inflation = _mean_and_variance(losses), 1.0
        if (size := len(losses) // _BATCHES) and variance:
            sums = losses[-size * _BATCHES :].reshape(_BATCHES, size).sum(1)
            between = _mean_and_variance(sums)[1] * _BATCHES / (_BATCHES - 1)
            inflation = max(between / size / variance, 1.0)
        return cls(len(losses), mean, variance, inflation)

    def rise_from(self, earlier: "Sample") -> float:
        """The evidence that the mean is higher than the earlier one; negative where it is lower."""
        if min(self.size, earlier.size) < FEWEST_LOSSES:
            return 0.0
        gap, variance = self.mean - earlier.mean, max(self.variance, earlier.variance, 1e-300)
        error = variance * earlier.inflation * (1 / self.size + 1 / earlier.size)
        return min(gap * gap / error / 2, 1e6) * (1 if gap > 0 else -1)

    def rise_in_errors(self, earlier: "Sample") -> float:
        """The same for losses of 0 or 1, which can tell from a few."""
        both = (self.size * self.mean + earlier.size * earlier.mean) / (self.size + earlier.size)
        evidence = sum(each.size * _divergence(each.mean, both) for each in (self, earlier))
        return math.copysign(evidence / earlier.inflation, self.mean - earlier.mean)


def expected_losses(fitted: Calibration | ErrorProfile, rows: Rows) -> Floats:
    """With no regard to their labels."""
    return fitted.wrong(rows) if isinstance(fitted, Calibration) else fitted.expected(rows)[0]
