"""Whether a relearned model, or another threshold, would beat the deployed model."""

import math

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.metrics.catalog import LOSSES, OF_SCORES, shown
from windshift.metrics.measures import value
from windshift.metrics.rows import CLASS_SCORES, PREDICTION, SCORE, Rows, Task
from windshift.overview import Advice

FEWEST_LABELS = 60
_FEWEST_OF_A_CLASS = 10  # of two, among the labels that judge
_PARTS = 10  # of the jackknife
_CLEAR = 2.3  # its standard errors: Student's t at 97.5%
_NOTABLE = 0.01


def taught_count(labels: int) -> int:
    return 2 * labels // 3


def advised(task: Task, metric: str, rows: Rows, predictions: Ints, confidence: Floats) -> Advice:
    """`predictions` are a learner's: each made before it learned that row, up to `taught_count`.

    Thresholds are chosen on those rows, and everything is judged on the later ones.
    """
    taught = taught_count(len(rows))
    tested = len(rows) - taught
    deployed, relearned = _as_single_score(task, rows), Rows(rows.values[:, :CLASS_SCORES].copy())
    relearned.values[:, PREDICTION] = np.maximum(predictions, 0)
    score = np.where(predictions == task.positive, confidence, 1 - confidence)
    relearned.values[:, SCORE] = np.nan_to_num(score, nan=0.5)
    task, moved, threshold = Task(task.classes, task.positive), None, None
    if task.classes == 2:
        rarer = int(np.bincount(rows.label[taught:].astype(np.intp), minlength=2).min())
        if rarer < _FEWEST_OF_A_CLASS:
            return no_advice(f"the latest {tested:,} labels have only {rarer} of the rarer class")
    has_scores = task.classes == 2 and not np.isnan(deployed.score).any()
    if metric in OF_SCORES and not has_scores:
        metric = "balanced-accuracy"
    elif metric in ("precision", "recall"):
        metric = "f1"  # either alone can be had by moving the threshold
    if task.classes == 2:
        # The learner's first guesses say little of the scores that it ends with.
        later = relearned[taught // 2 : taught]
        relearned = _at(task, relearned, _best_threshold(task, metric, later))
        if has_scores and metric not in OF_SCORES:
            threshold = _best_threshold(task, metric, deployed[:taught])
            moved = _at(task, deployed, threshold)[taught:]
    deployed, relearned = deployed[taught:], relearned[taught:]
    now, new = (value(task, metric, each) for each in (deployed, relearned))
    basis = f"on the latest {tested:,} labels, against {shown(metric, now)} as deployed."
    if (
        moved
        and _beats(task, metric, moved, deployed)
        and not _beats(task, metric, relearned, moved)
    ):
        sentence = f"Moving the threshold is enough: at {threshold:.3g}, {metric} would be "
        sentence += f"{shown(metric, value(task, metric, moved))} {basis}"
        return Advice("move-threshold", sentence, metric, now, new, threshold)
    model = (
        f"a model relearned from {taught:,} recent labels has {metric} {shown(metric, new)} {basis}"
    )
    if _beats(task, metric, relearned, deployed):
        return Advice("retrain", f"Retraining would do better: {model}", metric, now, new)
    return Advice("keep", f"Retraining shows no safe gain: {model}", metric, now, new)


def no_advice(reason: str) -> Advice:
    return Advice("none", f"There is no telling whether retraining would help: {reason}.")


def _as_single_score(task: Task, rows: Rows) -> Rows:
    single = Rows(rows.values[:, :CLASS_SCORES].copy())
    single.values[:, SCORE] = task.scores(rows)[0] if task.classes == 2 else np.nan
    return single


def _at(task: Task, rows: Rows, threshold: float) -> Rows:
    moved = Rows(rows.values.copy())
    moved.values[:, PREDICTION] = np.where(
        rows.score >= threshold, task.positive, 1 - task.positive
    )
    return moved


def _best_threshold(task: Task, metric: str, rows: Rows) -> float:
    metric = "balanced-accuracy" if metric in OF_SCORES else metric
    candidates = np.unique(
        [0.5, *np.quantile(rows.score, np.sin(np.linspace(0, np.pi / 2, 40)) ** 2)]
    )
    values = [value(task, metric, _at(task, rows, each)) for each in candidates]
    return float(candidates[np.argmax(np.nan_to_num(values))])


def _beats(task: Task, metric: str, new: Rows, old: Rows) -> bool:
    """Clearly, and not by giving up on a rare class."""
    sign, part = -1 if metric in LOSSES else 1, np.arange(len(new)) * _PARTS // len(new)

    def gain(name: str, kept: Flags) -> float:
        return value(task, name, new.where(kept)) - value(task, name, old.where(kept))

    error = math.sqrt((_PARTS - 1) * np.var([gain(metric, part != each) for each in range(_PARTS)]))
    is_clear = sign * gain(metric, part >= 0) > max(_CLEAR * error, _NOTABLE)
    return is_clear and gain("balanced-accuracy", part >= 0) > -_NOTABLE
