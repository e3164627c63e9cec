"""The kinds of signal, and the moves that are bet on for each."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints


class Kind(NamedTuple):
    stride: int  # observations between two settlements of its bets
    is_rate: bool  # its score is 0 or 1
    # Each move, in standard deviations of the score, with its share of the false alarms. Sizes
    # double, so that any move is near one of them. For a rate of 10%, they lead to 19%, 30%, 54%
    # and 94%. A tenfold error in a share changes a delay by about a sixth.
    moves: dict[float, float]


def _both_ways(moves: dict[float, float]) -> dict[float, float]:
    return {sign * size: share / 2 for size, share in moves.items() for sign in (1, -1)}


_RISES = {0.25: 0.01, 0.5: 0.005, 1: 0.005, 2: 0.005}
_FALLS = {-0.25: 0.5, -0.5: 0.5, -1: 1.0}  # of errors: placed only during an incident

KINDS = (
    # A column's signals, by stride. Their shares add up to 1.
    Kind(2, False, _both_ways({1: 0.36, 2: 0.04})),
    Kind(2, True, {}),
    Kind(4, True, _both_ways({0.25: 0.01, 1: 0.01, 2: 0.01})),
    Kind(4, True, _RISES),
    Kind(4, True, {math.pi: 0.02}),
    Kind(4, True, _RISES),
    Kind(8, False, _both_ways({0.5: 0.03, 1: 0.05}) | {2: 0.02}),
    Kind(8, False, _both_ways({0.5: 0.01, 1: 0.01}) | {2: 0.01}),
    Kind(8, False, _both_ways({0.5: 0.01, 1: 0.01}) | {2: 0.01}),
    Kind(16, False, _both_ways({0.25: 0.12, 0.5: 0.12})),
    Kind(16, False, _both_ways({0.25: 0.05, 0.5: 0.01})),
    Kind(32, False, _both_ways({0.25: 0.01, 0.5: 0.01})),
    Kind(32, False, _both_ways({0.25: 0.01, 0.5: 0.01})),
    # Each of the others shares out a budget of its own.
    Kind(16, True, _both_ways({0.25: 0.5, 0.5: 0.3, 1: 0.2})),
    Kind(4, False, {0.25: 0.3, 0.5: 0.4, 1: 0.6}),
    Kind(1, True, {0.25: 0.45, 0.5: 0.2, 1: 0.3, 2: 0.05} | _FALLS),
    Kind(1, True, {0.5: 0.2, 1: 0.7, 2: 0.1} | {size: 2 * share for size, share in _FALLS.items()}),
    Kind(1, True, {0.15: 0.3, 0.25: 0.3, 0.5: 0.3, 1: 0.1} | _FALLS),
    Kind(1, True, {0.25: 0.07, 0.5: 0.07, 1: 0.08, 1.75: 0.78}),
    Kind(1, True, {1: 0.3, 1.75: 0.7}),
    Kind(1, True, {0.5: 0.5, 1: 0.5}),
    Kind(1, True, {}),
    Kind(1, False, {0.25: 0.1, 0.5: 0.2, 1: 0.6, 2: 0.1}),
    Kind(4, True, {0.5: 0.2, 1: 0.6, 2: 0.2}),
)
(
    LEVEL,  # the normal score of a value's rank
    JUMP,  # a smooth series took a step larger than any before, and stayed
    BLANK,
    FAR,  # outside the known range
    STUCK,  # equal to the value before
    UNSEEN,  # a value that has not been seen, or not for long
    SPREAD,  # the level, squared
    STEP_SPREAD,  # a smooth series' step from the row before, squared
    RELATION,  # the gap to the column that it is most correlated with, squared
    SLOW_LEVEL,
    STEP,
    PEAKEDNESS,  # a cosine of the level,
    SKEW,  # and a sine
    SHARE,  # of a category or a class
    NOVELTY,  # of an embedding or a text
    ERROR,  # of a deployed model,
    SCOPED_ERROR,  # within a class,
    CALIBRATION,  # and within a band of scores
    LEARNER_ERROR,
    LEARNER_SCOPED_ERROR,
    LEARNER_CALIBRATION,
    STATUS,  # one bet, between two given rates
    RESIDUAL_SIZE,  # of a regressor's error
    RANGE_ERROR,  # of a deployed classifier, within a range of a feature
) = range(len(KINDS))
COLUMN_SIGNALS = SHARE
MOST_BETS = max(len(kind.moves) for kind in KINDS)

# The same as arrays, which compiled code can read.
STRIDES: Ints = np.array([kind.stride for kind in KINDS])
IS_RATE: Flags = np.array([kind.is_rate for kind in KINDS])
BETS: Ints = np.array([max(len(kind.moves), 1) for kind in KINDS])
MOVES: Floats = np.array(
    [[*kind.moves.items(), *[(0, 0)] * MOST_BETS][:MOST_BETS] for kind in KINDS]
)
