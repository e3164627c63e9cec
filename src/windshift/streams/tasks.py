"""Whether labels and predictions are classes or amounts, as far as their values show."""

from typing import Literal

import numpy as np

from windshift.core.arrays import Floats
from windshift.errors import InputError
from windshift.streams.classes import MAX_CLASSES, MAX_FRACTIONS

TaskName = Literal["classification", "regression"]
TASKS: tuple[TaskName, ...] = ("classification", "regression")
FEW_CLASSES = 20  # so many whole numbers are taken for classes without question
FEWEST_PAIRS = 50
ASK = "say which with task='regression' or 'classification' (--task)"


def task_of(labels: Floats, predictions: Floats) -> TaskName | None:
    """From the same rows, with NaN for none. None is classes, unless later rows show otherwise."""
    paired = ~np.isnan(labels + predictions)
    pairs = labels[paired], predictions[paired]
    labels, predictions = labels[~np.isnan(labels)], predictions[~np.isnan(predictions)]
    values = np.unique(np.append(labels, predictions))
    if _are_measured(values, predictions, pairs):
        if _within_one(predictions) and np.isin(labels, (-1, 0, 1)).all():
            raise InputError(
                "the predictions look continuous, from 0 to 1: give probabilities as the score "
                "(--score), or if they are amounts say task='regression' (--task)"
            )
        return "regression"
    if len(values) > MAX_CLASSES:
        return "regression"
    if len(values) <= FEW_CLASSES or not len(predictions):
        return None
    if paired.sum() >= FEWEST_PAIRS:
        task = _task_of_pairs(*pairs)
    elif len(predictions) < 4 * len(values):  # too few to have shown a gap
        return None
    else:  # codes are counted off from 0 or 1
        is_run = values[0] in (0, 1) and values[-1] - values[0] + 1 == len(values)
        task = "classification" if is_run else None
    if task is None:
        raise InputError(
            f"the labels and predictions hold {len(values):,} different numbers, "
            f"which could be amounts or classes: {ASK}"
        )
    return task


def _within_one(values: Floats) -> bool:
    return bool(len(values) and values.min() >= 0 and values.max() <= 1)


def _are_measured(values: Floats, predictions: Floats, pairs: tuple[Floats, Floats]) -> bool:
    """A few fractions may be classes, as half stars are. But those repeat, and are got right."""
    if np.count_nonzero(values % 1) > MAX_FRACTIONS:
        return True
    if not (predictions % 0.5).any() or (pairs[0] == pairs[1]).any():
        return False
    is_long = (predictions.round(2) != predictions).any()
    return bool(is_long or 2 * len(np.unique(predictions)) > len(predictions))


def _task_of_pairs(labels: Floats, predictions: Floats) -> TaskName | None:
    """A classifier is often exactly right; a regressor seldom is, but is near when it is not."""
    values, counts = np.unique(labels, return_counts=True)
    wrong = labels != predictions
    right = np.mean(~wrong[labels != values[counts.argmax()]]) if len(values) > 1 else 0.0
    if right >= 0.5:
        return "classification"
    missed = np.abs(labels - predictions)[wrong]
    by_chance = np.abs(labels[wrong] - np.random.default_rng(0).permutation(predictions[wrong]))
    if missed.sum() < 0.75 * by_chance.sum():
        return "regression"
    return "classification" if right >= 0.25 else None
