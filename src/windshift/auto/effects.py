"""What a move in each feature should do to a metric, judging by the reference's labels.

Each reference row's part in the metric is fitted as a sum of one step function a feature. So a
feature gets no credit for another that it is merely correlated with.
"""

import math

import numpy as np

from windshift.auto.figures import Sample
from windshift.auto.segments import CUTS, RANGES, cells_of, range_ends

PASSES = 3
DOUBT = 2.5  # standard deviations of chance that are taken off a feature's fit


def row_parts(metric: str, label: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Their mean is the metric, and to first order a weighted mean is that of the weighted rows."""
    if metric == "mae":
        return np.abs(prediction - label)
    right = 1.0 * (label == prediction)
    if metric == "accuracy":
        return right
    _, classes, counts = np.unique(label, return_inverse=True, return_counts=True)
    recalls = np.bincount(classes, right) / counts
    return recalls.mean() + (right - recalls[classes]) * counts.mean() / counts[classes]


def effects_of(samples: list[Sample], labelled: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """By feature. `parts` are of the `labelled` rows among those before."""
    cells = [_cells(each.all_before[labelled], each) for each in samples]
    left, steps = parts - parts.mean(), np.zeros((len(samples), RANGES))
    order = np.argsort([-_steps(before, left)[before].var() for before, _ in cells])
    for at in np.tile(order, PASSES):
        before = cells[at][0]
        left = left + steps[at, before]
        steps[at] = _steps(before, left)
        left = left - steps[at, before]
    return np.array(
        [
            step[after].mean() - step[before].mean()
            for step, (before, after) in zip(steps, cells, strict=True)
        ]
    )


def _cells(before: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    sides = [before, sample.all_after]
    if sample.name_of:  # the rare and the unseen categories share a cell
        tokens, counts = np.unique(before, return_counts=True)
        edges = np.sort(tokens[np.argsort(-counts, kind="stable")[: len(CUTS)]])
        sides = [np.where(np.isin(each, edges) | np.isnan(each), each, np.inf) for each in sides]
    else:
        edges = range_ends(before, CUTS)[:-1]
    return cells_of(sides[0], edges), cells_of(sides[1], edges)


def _steps(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each cell's mean, shrunk as James and Stein do: to 0 where the cells differ by chance."""
    counts = np.bincount(cells, None, RANGES)
    means = np.bincount(cells, values - values.mean(), RANGES) / np.maximum(counts, 1)
    freedom, explained = np.count_nonzero(counts) - 1, counts @ means**2
    chance = values.var() * (freedom + DOUBT * math.sqrt(2 * freedom))
    return means * (1 - chance / explained if freedom and explained > chance else 0.0)
