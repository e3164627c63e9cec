"""Advice on retraining, given what a relearned model predicted."""

import numpy as np
import pytest

from tests.metrics.model_logs import binary
from windshift.metrics.advice import advised
from windshift.metrics.rows import FIELDS, LABEL, PREDICTION, SCORE, Rows, Task


def advice(y, score, threshold, relearned, metric="balanced-accuracy"):
    values = np.full((len(y), len(FIELDS)), np.nan)
    values[:, [LABEL, PREDICTION, SCORE]] = np.column_stack([y, score >= threshold, score])
    confidence = np.maximum(relearned, 1 - relearned)
    return advised(Task(2), metric, Rows(values), 1 * (relearned >= 0.5), confidence)


LOG = binary(4000, centre=-4.5, spread=2)
Y, TRUE = LOG["y"], LOG["score"]
NOISE = np.random.default_rng(5).random(4000)


@pytest.mark.parametrize(
    "metric", ["accuracy", "balanced-accuracy", "recall", "precision", "brier"]
)
def test_a_model_that_catches_nothing_is_never_advised(metric):
    assert advice(Y, TRUE, 0.02, NOISE / 10, metric).action != "retrain"


def test_a_better_ranking_is_advised_though_its_scores_are_all_low():
    assert advice(Y, NOISE, 0.5, TRUE / 3).action == "retrain"


def test_it_says_when_moving_the_threshold_is_enough():
    found = advice(Y, TRUE, 0.7, TRUE)
    assert found.action == "move-threshold" and 0.01 < found.threshold < 0.15


def test_where_there_is_no_advice_it_says_why():
    found = advice(Y[:300], TRUE[:300], 0.5, TRUE[:300])
    assert found.action == "none" and "of the rarer class" in found.sentence
