"""What labelled rows say of a classifier's chance of being wrong, given its output."""

import numpy as np

from windshift.core.arrays import Floats
from windshift.metrics.rows import Rows, Task

LEAST = 1e-4  # no prediction is taken to be surer than this
_SCORE_WEIGHT = 30  # labels that the scores' own word is worth, where they are asked to fill in


def logit(chance: Floats) -> Floats:
    chance = chance.clip(1e-15, 1 - 1e-15)
    return np.log(chance / (1 - chance))


def expit(odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-odds))


class Calibration:
    """Isotonic regression on the score, or else each predicted class's error rate.

    `unlabelled` rows lend their scores, at face value, to where labels are few.
    """

    def __init__(self, task: Task, labelled: Rows, unlabelled: Rows | None = None) -> None:
        self.task, self.labels = task, len(labelled)
        predictions, wrong = labelled.prediction.astype(np.intp), task.losses(labelled)
        self.predicted = np.bincount(predictions, minlength=task.classes)
        self.overall = overall = (wrong.sum() + 0.5) / (len(wrong) + 1) if len(wrong) else np.nan
        errors = np.bincount(predictions, wrong, task.classes)
        self._rates = (errors + overall) / (self.predicted + 1)
        self._mistakes = labelled.where(wrong > 0)
        score = self._score(labelled)
        truth = labelled.label == task.positive if task.classes == 2 else 1 - wrong
        weight = np.ones(len(score))
        if unlabelled is not None:
            lent = self._score(unlabelled)
            score, truth = np.append(score, lent), np.append(truth, lent)
            weight = np.append(weight, np.full(len(lent), _SCORE_WEIGHT / len(lent)))
        known = ~np.isnan(score)
        self._curve = _isotonic(score[known], truth[known], weight[known]) if known.any() else None

    def wrong(self, rows: Rows) -> Floats:
        """NaN where there is neither a label nor a score to go by."""
        if self._curve is None or not len(rows):
            return self._by_prediction(rows)
        odds = np.interp(logit(score := self._score(rows)), *self._curve)
        is_of_prediction = self.task.classes > 2 or rows.prediction == self.task.positive
        chance = np.abs(is_of_prediction - expit(odds)).clip(LEAST, 1 - LEAST)
        unscored = np.isnan(score)
        return np.where(unscored, self._by_prediction(rows), chance) if unscored.any() else chance

    def confusion(self, recent: Rows) -> Floats:
        """By predicted class: how its mistakes are shared among the true ones."""
        classes = self.task.classes
        mistakes = self._mistakes + recent.where(recent.prediction != recent.label)
        cells = (mistakes.prediction * classes + mistakes.label).astype(np.intp)
        counts = np.bincount(cells, minlength=classes**2).reshape(classes, classes) * 1.0
        counts += (counts.sum(0) + 1) / (counts.sum() + classes)
        np.fill_diagonal(counts, 0)
        return counts / counts.sum(1, keepdims=True)

    def _by_prediction(self, rows: Rows) -> Floats:
        return self._rates.take(rows.prediction.astype(np.intp)).clip(LEAST, 1 - LEAST)

    def _score(self, rows: Rows) -> Floats:
        return self.task.scores(rows)[0] if self.task.classes == 2 else rows.score


def _isotonic(score: Floats, truth: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Knots in log-odds, by pooling adjacent violators."""
    distinct, which = np.unique(score, return_inverse=True)
    weights = np.bincount(which, weight)
    pools = np.array([weights, np.bincount(which, truth * weight), weights * logit(distinct)])
    while not (rises := np.diff(pools[1] / pools[0]) > 0).all():
        pools = np.add.reduceat(pools, np.flatnonzero(np.append(True, rises)), axis=1)
    odds = pools[2] / pools[0]
    # One more label, as the score has it, keeps a small pool from being certain.
    return odds, logit(np.clip((pools[1] + expit(odds)) / (pools[0] + 1), LEAST, 1 - LEAST))
