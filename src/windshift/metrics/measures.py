"""The metrics' formulas, for many windows at once, over labels that are known or only probable.

`sizes` cuts the rows into windows, none of them empty. `right` has a line for each scenario, with
each row's probability of having been predicted rightly. A metric is NaN where it is undefined.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.metrics.catalog import LOSSES, OF_CLASSES, OF_NUMBERS, OF_PREDICTIONS, OF_SCORES
from windshift.metrics.rows import Rows, Task

BATCH = 12_000  # numbers that are worked on together, so that they stay in the processor's cache
_TINY = np.finfo(float).eps


def names_of(task: Task) -> tuple[str, ...]:
    return OF_CLASSES if task.classes else OF_NUMBERS


def realized(task: Task, labelled: Rows) -> Floats:
    """In the order of `names_of`."""
    if not len(labelled):
        return np.full(len(names_of(task)), np.nan)
    return by_window(task, labelled, np.array([len(labelled)]))[:, 0]


def value(task: Task, metric: str, labelled: Rows) -> float:
    """One metric of a classifier."""
    if metric in OF_PREDICTIONS:
        return float(Counts.of(task, labelled).metric(metric))
    return float(of_scores(task, labelled, np.array([len(labelled)]), [metric])[0, 0, 0])


def by_window(task: Task, labelled: Rows, sizes: Ints) -> Floats:
    """By metric and window."""
    if not task.classes:
        return from_mean_losses(window_means(regression_losses(labelled), sizes))
    counts = Counts.of(task, labelled, sizes)
    return np.array([*map(counts.metric, OF_PREDICTIONS), *of_scores(task, labelled, sizes)[:, 0]])


def window_sums(values: np.ndarray, sizes: Ints) -> np.ndarray:
    return np.add.reduceat(values, sizes.cumsum() - sizes, -1)


@np.errstate(invalid="ignore")
def window_means(values: Floats, sizes: Ints) -> Floats:
    """Of the values that are not NaN."""
    known = ~np.isnan(values)
    return window_sums(np.where(known, values, 0), sizes) / window_sums(known, sizes)


def mean_known(values: Floats) -> Floats:
    return window_means(values, np.array(values.shape[-1:]))[..., 0]


def regression_losses(rows: Rows) -> Floats:
    """By metric and row. A label of 0 has no relative error."""
    error, label = rows.prediction - rows.label, np.abs(rows.label)
    label[label == 0] = np.nan
    size = np.abs(error)
    return np.array([size, error * error, size / label, error])


def from_mean_losses(means: Floats) -> Floats:
    return np.array([means[0], np.sqrt(means[1]), means[2], means[3]])


def row_losses(task: Task, metric: str, labelled: Rows) -> Floats:
    """What a loss is the mean of, over the rows that have one. For rmse, the squares."""
    if not task.classes:
        losses = regression_losses(labelled)[OF_NUMBERS.index(metric)]
    elif len(scores := task.scores(labelled)):
        truth = _truth(task, labelled, scores, None)(slice(None))
        losses = _score_loss(task, metric, scores, truth)[0].sum(0)
    else:
        return np.empty(0)
    return losses[np.isfinite(losses)]


class Counts(NamedTuple):
    """Rows by class, which is the last axis."""

    task: Task
    hits: np.ndarray
    predicted: np.ndarray
    actual: np.ndarray

    @classmethod
    def of(cls, task: Task, labelled: Rows, sizes: Ints | None = None) -> "Counts":
        predictions, labels = labelled.prediction.astype(np.intp), labelled.label.astype(np.intp)
        cells, shape = task.classes, (-1,) if sizes is None else (-1, task.classes)
        if sizes is not None:
            cells *= len(sizes)
            offsets = np.arange(0, cells, task.classes).repeat(sizes)
            predictions += offsets
            labels += offsets
        outcomes = np.bincount(2 * predictions + (predictions == labels), None, 2 * cells)
        hits, actual = outcomes[1::2], np.bincount(labels, None, cells)
        return cls(task, *[each.reshape(shape) for each in (hits, hits + outcomes[::2], actual)])

    @np.errstate(invalid="ignore", divide="ignore")
    def metric(self, name: str) -> Floats:
        """In a macro average, a class that is barely expected barely counts."""
        task, hits, predicted, actual = self
        if name == "accuracy":
            return hits.sum(-1) / predicted.sum(-1)
        if name == "balanced-accuracy":
            return (hits / np.maximum(actual, 1)).sum(-1) / np.minimum(actual, 1).sum(-1)
        if name == "f1":
            ratio = 2 * hits / (predicted + actual)
        else:
            ratio = hits / (predicted if name == "precision" else actual)
        if task.classes == 2:
            return ratio[..., task.positive]
        present = np.minimum(actual + predicted, 1)
        return np.nansum(ratio * present, -1) / present.sum(-1)


@np.errstate(invalid="ignore", divide="ignore")
def of_scores(
    task: Task,
    rows: Rows,
    sizes: Ints,
    wanted: Sequence[str] = OF_SCORES,
    right: Floats | None = None,
) -> Floats:
    """By wanted metric, scenario and window. With no `right`, the labels are the one scenario."""
    found = np.full((len(wanted), 1 if right is None else len(right), len(sizes)), np.nan)
    scores = np.ascontiguousarray(task.scores(rows))
    if not scores.size:
        return found
    scored = ~np.isnan(scores.sum(0))
    if not scored.all():
        counts = window_sums(scored, sizes)
        kept, right = counts > 0, right if right is None else right[:, scored]
        found[..., kept] = of_scores(task, rows.where(scored), counts[kept], wanted, right)
        return found
    truth_of, step = _truth(task, rows, scores, right), BATCH // len(rows) + 1
    by_class = []
    for start in range(0, len(scores), step):
        some = slice(start, start + step)
        by_class.append(_of_classes(task, wanted, scores[some], truth_of(some), sizes))
    if len(scores) == 1:
        return by_class[0][:, :, 0]
    figures = np.concatenate(by_class, 2).swapaxes(2, 3)
    is_loss = np.array([name in LOSSES for name in wanted])
    return np.where(is_loss[:, None, None], figures.sum(-1), mean_known(figures))


def _of_classes(
    task: Task, wanted: Sequence[str], scores: Floats, truth: Floats | Flags, sizes: Ints
) -> Floats:
    """By metric, scenario, class and window."""
    found = {} if set(wanted) <= set(LOSSES) else _ranking(scores, truth, sizes)
    for name in set(wanted) - set(found):
        found[name] = window_sums(_score_loss(task, name, scores, truth), sizes) / sizes
    return np.array([found[name] for name in wanted])


def _truth(
    task: Task, rows: Rows, scores: Floats, right: Floats | None
) -> Callable[[slice], Floats | Flags]:
    """For some scored classes, by scenario, class and row: the probability that it is the label."""
    codes = np.array([task.positive] if task.classes == 2 else range(len(scores)), float)[:, None]
    if right is None:
        return lambda some: (rows.label == codes[some])[None]
    is_predicted, right = rows.prediction == codes, right[:, None]
    if task.classes == 2:
        return lambda _: np.where(is_predicted, right, 1 - right)
    others = np.where(np.isnan(rows.label), scores + _TINY, rows.label == codes)
    others *= ~is_predicted
    others /= np.maximum(others.sum(0), _TINY)
    return lambda some: np.where(is_predicted[some], right, others[some] * (1 - right))


def _score_loss(task: Task, name: str, scores: Floats, truth: np.ndarray) -> Floats:
    """Each class's part of the log loss or the Brier score, shaped as `truth`."""
    if name == "brier":
        return truth * (1 - 2 * scores) + scores * scores
    if_true = -np.log(np.maximum(scores, _TINY))
    if task.classes > 2:
        return truth * if_true
    if_false = -np.log(np.maximum(1 - scores, _TINY))
    return truth * (if_true - if_false) + if_false


def _ranking(scores: Floats, truth: Floats | Flags, sizes: Ints) -> dict[str, Floats]:
    """ROC AUC and average precision. Tied scores are one step of a curve."""
    stops, falling = sizes.cumsum(), -scores
    starts, windows = stops - sizes, pairwise([0, *stops.tolist()])
    # Each class's windows are sorted one by one, and laid end to end.
    order = np.concatenate([falling[:, start:stop].argsort() for start, stop in windows], 1)
    firsts = starts + np.arange(0, scores.size, stops[-1])[:, None]
    offsets = firsts.repeat(sizes, 1)
    order += offsets
    ranked, is_edge = falling.take(order.ravel()), np.empty(scores.size + 1, bool)
    np.not_equal(ranked[1:], ranked[:-1], out=is_edge[1:-1])
    is_edge[firsts] = is_edge[-1] = True
    # By row, the first place of the scores that tie with it, and the last.
    edges, step = is_edge.nonzero()[0], is_edge[:-1].cumsum().reshape(order.shape)
    first, last = edges.take(step - 1), edges.take(step) - 1
    truth = truth.reshape(len(truth), -1).take(order, 1)
    found = truth.cumsum(2)
    before = found.take(starts, 2) - truth.take(starts, 2)
    positives = found.take(stops - 1, 2) - before
    found = found.reshape(len(truth), -1).take(last, 1) - before.repeat(sizes, 2)
    ranks = window_sums(truth * (first + last - 2 * offsets), sizes) / 2
    lead = positives * (sizes - 1) / 2 - ranks  # of the positives, over the middle rank
    # A row that may be positive is certainly so where its own precision counts.
    precisions = window_sums(truth * (found - truth + 1) / (last - offsets + 1.0), sizes)
    return {
        "roc-auc": 0.5 + lead / (positives * (sizes - positives)),
        "average-precision": precisions / positives,
    }
