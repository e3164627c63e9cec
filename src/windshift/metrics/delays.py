"""Whether some classes' labels come sooner, which makes the young labels a biased sample."""

import math

import numpy as np

from windshift.core.arrays import Flags
from windshift.metrics.rows import Rows
from windshift.metrics.tracking import STEP

_CLEAR = 2.0  # Kolmogorov's statistic, which chance passes once in 1,500
_TOLERANCE = 0.03  # between the shares of two classes' labels that have come
_COMPARED_CLASSES = 10  # the commonest
_MOST_ROWS = 1 << 18


def fair_age(rows: Rows, reference: Rows, classes: int) -> float:
    """The age in rows from which all classes are labelled alike; infinite until that shows."""
    delays = rows.arrival - rows.row
    longest = np.fmax.reduce(delays, initial=-1)
    if not classes or longest < 0:
        return 0
    # Rows that have all had the same time to be labelled.
    horizon = min(longest, (rows.row[-1] - rows.row[0]) // 2)
    older = rows[: np.count_nonzero(rows.row <= rows.row[-1] - horizon)].latest(_MOST_ROWS)
    arrived = older.where(older.arrival - older.row <= horizon)
    counts = np.bincount(arrived.label.astype(np.intp), minlength=classes)
    if _lacks_a_class(counts, older.predicted(), reference):
        return math.inf
    age, delays = 0.0, arrived.arrival - arrived.row
    for code in np.argsort(-counts, kind="stable")[: _COMPARED_CLASSES if horizon else 0]:
        mine, others = (
            np.sort(delays[arrived.label == code]),
            np.sort(delays[arrived.label != code]),
        )
        if len(mine) and len(others):
            ages = np.unique(delays)
            shares = [np.searchsorted(each, ages, "right") / len(each) for each in (mine, others)]
            gaps = np.abs(shares[0] - shares[1])
            if gaps.max() > _TOLERANCE + _CLEAR * math.sqrt(1 / len(mine) + 1 / len(others)):
                age = max(age, ages[np.flatnonzero(gaps > _TOLERANCE)[-1] + 1] + 1)
    return math.inf if 2 * age > horizon and longest > horizon else age


def is_fair(rows: Rows, now: float, age: float) -> Flags:
    """Which labels had come by row `now`, and were old enough or among rows that all had one."""
    arrived = rows.arrival <= now
    if not age or not len(rows):
        return arrived
    step = ((rows.row - rows.row[0]) // STEP).astype(np.intp)
    complete = np.bincount(step, arrived) >= np.minimum(
        STEP, rows.row[-1] - rows.row[0] + 1 - STEP * np.arange(step[-1] + 1)
    )
    return arrived & (complete[step] | (now - rows.row >= age))


def _lacks_a_class(counts: np.ndarray, rows: Rows, reference: Rows) -> bool:
    """Whether a class that is both predicted and usual has had no label, beyond all chance."""
    shares = [
        np.bincount(each.astype(np.intp), minlength=len(counts)) / len(each)
        for each in (rows.prediction, reference.labelled().label)
        if len(each)
    ]
    absent = (1 - np.min(shares, axis=0, initial=1)) ** counts.sum() * len(counts) < 1e-3
    return bool((absent & (counts == 0)).any())
