"""The metrics' formulas, over labels that are known or only probable.

`right` has a line for each scenario, with each row's probability of having been predicted rightly.
Every metric then has a value for each scenario, which is NaN where it is undefined.
"""

from collections.abc import Collection

import numpy as np

from windshift.core.arrays import Floats
from windshift.metrics.catalog import OF_CLASSES, OF_NUMBERS, OF_SCORES
from windshift.metrics.rows import Rows, Task

_TINY = np.finfo(float).eps


def names_of(task: Task) -> tuple[str, ...]:
    return OF_CLASSES if task.classes else OF_NUMBERS


def realized(task: Task, rows: Rows, wanted: Collection[str] = OF_CLASSES) -> Floats:
    """Of labelled rows, in the order of `names_of`."""
    if not len(rows):
        return np.full(len(names_of(task)), np.nan)
    if not task.classes:
        return from_mean_losses(mean_known(regression_losses(rows)))
    right = (rows.prediction == rows.label).astype(float)[None]
    return classification(task, rows, right, None, wanted)[:, 0]


def regression_losses(rows: Rows) -> Floats:
    """By metric and row. A label of 0 has no relative error."""
    error = rows.prediction - rows.label
    size = np.where(rows.label == 0, np.nan, np.abs(rows.label))
    return np.array([np.abs(error), error**2, np.abs(error) / size, error])


def from_mean_losses(means: Floats) -> Floats:
    return np.array([means[0], np.sqrt(means[1]), means[2], means[3]])


@np.errstate(invalid="ignore")
def mean_known(values: Floats) -> Floats:
    return np.nansum(values, -1) / np.isfinite(values).sum(-1)


@np.errstate(invalid="ignore", divide="ignore")
def classification(
    task: Task,
    rows: Rows,
    right: Floats,
    confusion: Floats | None,
    wanted: Collection[str] = OF_CLASSES,
) -> Floats:
    """By metric and scenario. `confusion[p, c]` is the share of wrong predictions p that are c."""
    found = np.full((len(OF_CLASSES), len(right)), np.nan)
    found[:5] = _of_predictions(task, rows, right, confusion)
    scores = task.scores(rows)
    scored = ~np.isnan(scores.sum(1))
    if scores.size and scored.any() and any(name in wanted for name in OF_SCORES):
        if not scored.all():
            rows, scores, right = rows[scored], scores[scored], right[:, scored]
        truth = _truth(task, rows, right, scores)
        ranking = np.array([_ranking(*each) for each in zip(scores.T, truth, strict=True)])
        found[5:7] = ranking[0] if len(ranking) == 1 else mean_known(ranking.transpose(1, 2, 0))
        found[7:] = [losses.sum(-1) / len(rows) for losses in _score_losses(scores, truth)]
    return found


def row_losses(task: Task, rows: Rows, metric: str) -> Floats:
    """What a loss is the mean of, over the labelled rows that have one. For rmse, the squares."""
    if task.classes:
        scores, right = task.scores(rows), (rows.prediction == rows.label).astype(float)[None]
        with np.errstate(invalid="ignore"):
            losses = _score_losses(scores, _truth(task, rows, right, scores))[metric == "brier"][0]
        return losses[np.isfinite(losses) & bool(scores.size)]
    losses = regression_losses(rows)[OF_NUMBERS.index(metric)]
    return losses[np.isfinite(losses)]


def _of_predictions(
    task: Task, rows: Rows, right: Floats, confusion: Floats | None
) -> list[Floats]:
    classes, predictions = task.classes, rows.prediction.astype(np.intp)
    predicted = np.bincount(predictions, minlength=classes)
    hits = np.array([np.bincount(predictions, each, classes) for each in right])
    accuracy = hits.sum(1) / len(rows)
    if classes == 2:
        actual = hits + (predicted - hits)[:, ::-1]
    else:
        known = ~np.isnan(rows.label)
        actual = hits + np.bincount(rows.label[known].astype(np.intp), 1 - right[0, known], classes)
        if confusion is not None:
            missed = [np.bincount(predictions, (1 - each) * ~known, classes) for each in right]
            actual += np.array(missed) @ confusion
    present = np.minimum(actual, 1)  # a class that is barely expected barely counts
    balanced = (hits / np.maximum(actual, 1)).sum(1) / present.sum(1)
    ratios = hits / predicted, hits / actual, 2 * hits / (predicted + actual)
    if classes == 2:
        return [accuracy, balanced, *(each[:, task.positive] for each in ratios)]
    present = np.minimum(actual + predicted, 1)
    return [accuracy, balanced, *(np.nansum(each * present, 1) / present.sum(1) for each in ratios)]


def _truth(task: Task, rows: Rows, right: Floats, scores: Floats) -> Floats:
    """By scored class, scenario and row: the probability that it is the row's label."""
    if task.classes == 2:
        return np.where(rows.prediction == task.positive, right, 1 - right)[None]
    codes = np.arange(scores.shape[1])[:, None]
    others = np.where(np.isnan(rows.label), scores.T + _TINY, rows.label == codes)
    others *= rows.prediction != codes
    others /= np.maximum(others.sum(0), _TINY)
    return (rows.prediction == codes)[:, None] * right + others[:, None] * (1 - right)


def _ranking(score: Floats, truth: Floats) -> tuple[Floats, Floats]:
    """ROC AUC and average precision. Tied scores are one step of the curve."""
    order = np.argsort(-score)
    score, truth = score[order], truth.take(order, axis=1)
    last = np.append(np.flatnonzero(score[1:] != score[:-1]), len(score) - 1)
    # A row that may be positive is certainly so where its own precision counts.
    found, doubt = np.cumsum([truth, truth - truth * truth], axis=2).take(last, axis=2)
    gained, own = found.copy(), doubt.copy()
    gained[:, 1:] -= found[:, :-1]
    own[:, 1:] -= doubt[:, :-1]
    passed = last + 1.0
    tied = passed.copy()
    tied[1:] -= passed[:-1]
    positives = found[:, -1]
    pairs = ((tied - gained) * (found - gained / 2)).sum(1)
    return (
        pairs / (positives * (len(score) - positives)),
        ((gained * found + own) / passed).sum(1) / positives,
    )


def _score_losses(scores: Floats, truth: Floats) -> tuple[Floats, Floats]:
    """Log loss and Brier score, by scenario and row."""
    chance = scores.T[:, None]
    log_loss = truth * np.log(np.maximum(chance, _TINY))
    if len(chance) == 1:
        log_loss += (1 - truth) * np.log(np.maximum(1 - chance, _TINY))
    return -log_loss.sum(0), (truth * (1 - 2 * chance) + chance * chance).sum(0)
