"""Whether the labels of errors or of some class come sooner, and so the young ones are biased."""

import math

import numpy as np

from windshift.core.arrays import Flags, Ints
from windshift.metrics.rows import Rows
from windshift.metrics.tracking import STEP

_CLEAR = 2.0  # Kolmogorov's statistic, which chance passes once in 1,500
_TOLERANCE = 0.03  # between the shares of two classes' labels that have come
_COMPARED_CLASSES = 10  # the commonest
_MOST_ROWS = 1 << 18


def fair_age(rows: Rows, labelled_reference: Rows, classes: int) -> float:
    """The age in rows from which all rows are labelled alike; infinite until that shows."""
    numbers = np.ascontiguousarray(rows.row)
    delays = rows.arrival - numbers
    longest = np.fmax.reduce(delays, initial=-1)
    if not classes or longest < 0:
        return 0
    # Rows that have all had the same time to be labelled.
    horizon = min(longest, (numbers[-1] - numbers[0]) // 2)
    stop = int(numbers.searchsorted(numbers[-1] - horizon, "right"))
    older = slice(max(stop - _MOST_ROWS, 0), stop)
    arrived = delays[older] <= horizon
    labels = rows.label[older][arrived].astype(np.intp)
    counts = np.bincount(labels, minlength=classes)
    if not counts.all() and _lacks_a_class(counts, rows[older].predicted(), labelled_reference):
        return math.inf
    if not horizon:
        return 0
    age, (ages, which) = 0.0, np.unique(delays[older][arrived], return_inverse=True)
    of_all = np.bincount(which).cumsum()
    commonest = np.argsort(-counts, kind="stable")[: _COMPARED_CLASSES if classes > 2 else 1]
    for group in (*(labels == commonest[:, None]), labels != rows.prediction[older][arrived]):
        if (mine := np.count_nonzero(group)) and (others := len(labels) - mine):
            of_mine = np.bincount(which.compress(group), minlength=len(ages)).cumsum()
            gaps = np.abs(of_mine / mine - (of_all - of_mine) / others)
            if gaps.max() > _TOLERANCE + _CLEAR * math.sqrt(1 / mine + 1 / others):
                age = max(age, ages[np.flatnonzero(gaps > _TOLERANCE)[-1] + 1] + 1)
    return math.inf if 2 * age > horizon and longest > horizon else age


def is_fair(rows: Rows, now: float, age: float) -> Flags:
    """Which labels had come by row `now`, and were old enough or among rows that all had one."""
    arrived = rows.arrival <= now
    if not age or not len(rows):
        return arrived
    step = ((rows.row - rows.row[0]) // STEP).astype(np.intp)
    sizes = np.minimum(STEP, rows.row[-1] - rows.row[0] + 1 - STEP * np.arange(step[-1] + 1))
    complete = np.bincount(step, arrived) >= sizes
    return arrived & (complete[step] | (now - rows.row >= age))


def _lacks_a_class(counts: Ints, rows: Rows, reference: Rows) -> bool:
    """Whether a class that is both predicted and usual has had no label, beyond all chance."""
    shares = [
        np.bincount(each.astype(np.intp), minlength=len(counts)) / len(each)
        for each in (rows.prediction, reference.label)
        if len(each)
    ]
    absent = (1 - np.min(shares, axis=0, initial=1)) ** counts.sum() * len(counts) < 1e-3
    return bool((absent & (counts == 0)).any())
