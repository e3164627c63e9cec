"""The metrics of a classifier's scores, over labels that are known or only probable.

`right` has a line for each scenario, with each row's probability of having been predicted rightly.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.metrics.catalog import LOSSES, OF_SCORES
from windshift.metrics.rows import Rows, Task
from windshift.metrics.sums import BATCH, mean_known, window_sums

_TINY = np.finfo(float).eps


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


def score_losses(task: Task, metric: str, labelled: Rows) -> Floats:
    """Each row's log loss or Brier score; NaN if it has no score."""
    if not len(scores := task.scores(labelled)):
        return np.full(len(labelled), np.nan)
    truth = _truth(task, labelled, scores, None)(slice(None))
    return _score_loss(task, metric, scores, truth)[0].sum(0)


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
