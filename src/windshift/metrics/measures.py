"""The metrics of labelled rows, for many windows at once. One that is undefined is NaN."""

from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.metrics.catalog import OF_CLASSES, OF_NUMBERS, OF_PREDICTIONS
from windshift.metrics.rows import Rows, Task
from windshift.metrics.scores import of_scores, score_losses
from windshift.metrics.sums import window_means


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
    """By metric and window. `sizes` are the windows' numbers of rows, none of them 0."""
    if not task.classes:
        return from_mean_losses(window_means(regression_losses(labelled), sizes))
    counts = Counts.of(task, labelled, sizes)
    return np.array([*map(counts.metric, OF_PREDICTIONS), *of_scores(task, labelled, sizes)[:, 0]])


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
    if task.classes:
        losses = score_losses(task, metric, labelled)
    else:
        losses = regression_losses(labelled)[OF_NUMBERS.index(metric)]
    return losses[np.isfinite(losses)]


class Counts(NamedTuple):
    """Numbers of rows, by class on the last axis, and by window or scenario before it."""

    task: Task
    hits: np.ndarray
    predicted: np.ndarray
    actual: np.ndarray

    @classmethod
    def of(cls, task: Task, labelled: Rows, sizes: Ints | None = None) -> "Counts":
        predictions, labels = labelled.prediction.astype(np.intp), labelled.label.astype(np.intp)
        cells, shape = task.classes, [task.classes]
        if sizes is not None:
            cells, shape = len(sizes) * task.classes, [len(sizes), task.classes]
            offsets = np.arange(0, cells, task.classes).repeat(sizes)
            predictions, labels = predictions + offsets, labels + offsets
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
