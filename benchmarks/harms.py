"""Ways in which a deployed model fails: each gives labels, predictions and scores."""

import numpy as np
from scipy.special import expit

ROWS, AT = 10_000, 5000
LATE = np.arange(ROWS) >= AT


def missed_class_grows(rng):
    y = rng.random(ROWS) < np.where(LATE, 0.5, 0.01)
    return y, rng.random(ROWS) < np.where(y, 0.02, 0.01), None


def risk_triples(rng):
    score = expit(rng.normal(-3.5, 1, ROWS))
    return rng.random(ROWS) < score * np.where(LATE, 3, 1), score >= 0.5, score


def ranking_is_lost(rng):
    y = rng.random(ROWS) < 0.1
    lifted = np.where(LATE, rng.random(ROWS) < 0.1, y)
    score = expit(rng.normal(-4, 1, ROWS) + 1.35 * lifted).clip(max=0.49)
    return y, np.zeros(ROWS, bool), score


def always_answers_0(rng):
    y = rng.random(ROWS) < 0.05
    return y, (rng.random(ROWS) < np.where(y, 0.8, 0.1)) & ~LATE, None


def with_errors(rates):
    def make(rng):
        y = rng.random(len(rates)) < 0.5
        return y, y ^ (rng.random(len(y)) < rates), None

    return make


HARMS = {
    "A badly caught class grows from 1% to 50%": missed_class_grows,
    "The true risk triples under the same scores": risk_triples,
    "ROC AUC falls from 0.83 to 0.5, all scores under the threshold": ranking_is_lost,
    "The model starts always answering 0": always_answers_0,
    "Errors climb from 10% to 55% over 5,000 rows": with_errors(
        0.1 + 0.45 * np.cumsum(LATE) / LATE.sum()
    ),
    "70% wrong from the first row, with no reference": with_errors(np.full(ROWS, 0.7)),
}
