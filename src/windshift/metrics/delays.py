"""Whether the labels of errors or of some class come sooner, and so the young ones are biased."""

import math
from collections.abc import Iterator

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints
from windshift.metrics.rows import Rows
from windshift.metrics.tracking import STEP

MOST_ROWS = 1 << 18
_CLEAR = 2.0  # Kolmogorov's statistic, which chance passes once in 1,500
_TOLERANCE = 0.03  # between the shares of two groups' labels that have come
_COMPARED_CLASSES = 10  # the commonest
_STILL_COMING = 0.9  # of the longest delay that could show: an age past it may be longer still


def fair_age(rows: Rows, reference: Rows, classes: int, by_class: bool = False) -> float:
    """The age in rows from which all rows are labelled alike; infinite until that shows.

    `reference` is labelled. With `by_class`, it is enough that each class's rows are.
    """
    numbers = np.ascontiguousarray(rows.row)
    delays = rows.arrival - numbers
    longest = np.fmax.reduce(delays, initial=-1)
    if not classes or longest < 0:
        return 0
    # Rows that have all had this long to be labelled. Any longer delay counts as just over it.
    horizon = min(longest, (numbers[-1] - numbers[0]) // 2)
    stop = int(numbers.searchsorted(numbers[-1] - horizon, "right"))
    older = rows[:stop].latest(MOST_ROWS).predicted()
    labelled = older.labelled()
    in_time = labelled.where(labelled.arrival - labelled.row <= horizon)
    if _lacks_a_group(older, in_time, reference, classes, by_class, horizon > 0):
        return math.inf
    if not horizon:
        return 0
    age, delays = 0.0, np.minimum(labelled.arrival - labelled.row, horizon + 1)
    ages, which = np.unique(delays, return_inverse=True)
    for groups in _rivals(labelled, classes, by_class):
        one, other = (np.bincount(which.compress(each), None, len(ages)) for each in groups)
        if (ones := one.sum()) and (others := other.sum()):
            gaps = np.abs(one.cumsum() / ones - other.cumsum() / others)
            if gaps.max() > _TOLERANCE + _CLEAR * math.sqrt(1 / ones + 1 / others):
                age = max(age, ages[np.flatnonzero(gaps > _TOLERANCE)[-1] + 1] + 1)
    if age > _STILL_COMING * horizon and longest > horizon:
        return math.inf
    return min(age / _STILL_COMING, longest + 1)  # a batch's last few percent are of the same rows


def is_fair(rows: Rows, now: float, age: float) -> Flags:
    """Which labels had come by row `now`, and were old enough or among rows that all had one."""
    arrived = rows.arrival <= now
    if not age or not len(rows):
        return arrived
    step, is_old = ((rows.row - rows.row[0]) // STEP).astype(np.intp), now - rows.row >= age
    # Past the first step that waits, the others are complete only for want of a slow label.
    waits = np.bincount(step, ~(arrived | is_old)).cumsum() > 0
    return arrived & (is_old | ~waits[step])


def is_still_coming(delays: Floats, rows: float) -> bool:
    """Whether labels may not have begun to thin out with their delay, in a stream of so many rows.

    Until they do, their mean delay is a third of its age, give or take a quarter of it each.
    """
    return not len(delays) or delays.mean() > rows * (1 / 4 - 0.5 / math.sqrt(len(delays)))


def has_batch(arrivals: Floats, rows: float) -> bool:
    """Whether more labels came at once than would by chance, if they came evenly over `rows`.

    Rows come at random times too, so the labels between two of them have a geometric law.
    """
    most = np.unique(arrivals, return_counts=True)[1].max(initial=0)
    return bool(most and most * math.log1p(rows / len(arrivals)) > math.log(1000 * rows))


def _rivals(labelled: Rows, classes: int, by_class: bool) -> Iterator[tuple[Flags, Flags]]:
    """The pairs of groups whose delays are compared."""
    labels, wrong = labelled.label.astype(np.intp), labelled.label != labelled.prediction
    commonest = np.argsort(-np.bincount(labels, None, classes), kind="stable")[:_COMPARED_CLASSES]
    for code in commonest[: 1 if classes == 2 else None] if not by_class else ():
        yield labels == code, labels != code
    for scope in labels == commonest[:, None] if classes == 2 else [np.True_]:
        yield scope & wrong, scope & ~wrong


def _lacks_a_group(
    rows: Rows, labelled: Rows, reference: Rows, classes: int, by_class: bool, is_late: bool
) -> bool:
    """Whether a class has had no label, beyond all chance, though it is both predicted and usual;
    or of late labels, whether its errors or its right answers have had none."""
    if not len(rows):
        return False
    counts = _by_class_and_error(labelled, classes)
    predicted = np.bincount(rows.prediction.astype(np.intp), None, classes) / len(rows)
    usual = _by_class_and_error(reference, classes) / max(len(reference), 1)
    shares = np.minimum(predicted, usual.sum(1)) if len(reference) else predicted
    expected = np.where(counts.any(1) | by_class, 0, shares * counts.sum())
    if is_late and len(reference):
        shares = np.minimum(usual, np.column_stack([predicted, 1 - predicted]))
        sizes = counts.sum(1, keepdims=True) / np.maximum(usual.sum(1, keepdims=True), 1e-9)
        expected = np.append(expected, np.where(counts, 0, shares * sizes))
    return bool(expected.max() > math.log(1000 * classes))


def _by_class_and_error(labelled: Rows, classes: int) -> Ints:
    cells = 2 * labelled.label.astype(np.intp) + (labelled.label != labelled.prediction)
    return np.bincount(cells, None, 2 * classes).reshape(-1, 2)
