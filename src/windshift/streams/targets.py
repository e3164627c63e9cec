"""Labels and predictions as floats: a class's number, or a regression's amount. NaN is none."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.core.layout import LARGEST
from windshift.errors import InputError, require
from windshift.streams.classes import Classes, canonical
from windshift.streams.missing import is_blank, is_missing
from windshift.streams.tables import distinct
from windshift.streams.tasks import ASK, FEW_CLASSES, FEWEST_PAIRS, TaskName, task_of
from windshift.streams.values import number_of

SAMPLE = 8192  # rows from which the task is inferred


class Targets:
    """Until a task is given or shown, values are classes."""

    label: Callable[[Any], float]
    prediction: Callable[[Any], float]

    def __init__(self, task: TaskName | None) -> None:
        self.classes = Classes()
        self._latest: list[tuple[float, float]] = []  # labels and predictions, while in doubt
        self.settle(task)

    def settle(self, task: TaskName | None) -> None:
        self.task, self.is_regression = task, task == "regression"
        self.label, self.prediction = self.classes.number, self.classes.predicted
        if self.is_regression:
            self.classes.restore(Classes().saved())
            self.label, self.prediction = (partial(amount, n) for n in ("label", "prediction"))

    def encode(self, column: pa.Array, predicted: bool = False) -> Floats:
        if self.is_regression:
            return amounts("prediction" if predicted else "label", column)
        return self.classes.encode(column, predicted)

    def values(self, encoded: Floats) -> list[Any]:
        """As they were spelled. None of them may be NaN."""
        if self.is_regression:
            return encoded.tolist()
        return [self.classes.values[number] for number in encoded.astype(int).tolist()]

    def are_valid(self, encoded: Floats) -> bool:
        known = encoded[~np.isnan(encoded)]
        return self.is_regression or bool(np.isin(known, range(len(self.classes.values))).all())

    @property
    def is_in_doubt(self) -> bool:
        return self.task is None and len(self.classes.values) > FEW_CLASSES

    def check_classes(self, labels: Any, predictions: Any) -> None:
        """Take in encoded rows while in doubt, and refuse them if they turn out to be amounts."""
        before, more = len(self._latest), zip(labels[:SAMPLE], predictions[:SAMPLE], strict=True)
        if before % FEWEST_PAIRS + len(labels) < FEWEST_PAIRS:
            self._latest += more
        else:
            latest = [*self._latest, *more]
            numbers = np.append(_numerals(self.classes.values), math.nan)
            rows = numbers[np.nan_to_num(np.array(latest), nan=-1).astype(int)]
            are_words = np.isnan(numbers[:-1]).mean() > 0.5
            task = "classification" if are_words else task_of(*rows.T)
            require(
                task != "regression",
                "the first rows were taken for classes, but the predictions now look like "
                f"amounts: start again, and {ASK}",
            )
            self.task = task or ("classification" if len(latest) >= SAMPLE else None)
            self._latest = latest if self.task is None else []


def shown_by(labels: pa.Array | None, predictions: pa.Array | None) -> TaskName | None:
    """The task that the first labels, predictions or both show."""
    rows, columns = max(len(each) for each in (labels, predictions) if each is not None), []
    for column in (labels, predictions):
        values, indices = distinct((pa.nulls(rows) if column is None else column)[:SAMPLE])
        said = values.tolist()
        numbers = np.append(_numerals(said), math.nan)
        words = sum(_has_value(said[at]) for at in np.flatnonzero(np.isnan(numbers[:-1])))
        if 2 * words > len(said):
            return "classification"
        columns.append(numbers[indices])
    return task_of(*columns)


def amount(role: str, value: Any) -> float:
    number = value if type(value) is float else number_of(value)
    if number is None and _has_value(value) and (number := number_of(canonical(value))) is None:
        hint = "; --task regression reads it as the file's other numbers" * ("," in str(value))
        raise InputError(f"a {role} must be a number, not {value!r}{hint * (role != 'score')}")
    if number is not None and abs(number) > LARGEST:
        raise InputError(f"a {role} must be a number of at most {LARGEST:g}, not {number:g}")
    return math.nan if number is None else number


def amounts(role: str, column: pa.Array) -> Floats:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        amount(role, np.fmax.reduce(np.abs(numbers), initial=0.0))
        return numbers
    require(not pa.types.is_nested(column.type), f"a {role} must be a number, not {column.type}")
    values, indices = distinct(column)
    return np.array([*(amount(role, value) for value in values.tolist()), math.nan])[indices]


def _has_value(value: Any) -> bool:
    return not (value is None or is_blank(value) or (value.__hash__ and is_missing(value)))


def _numerals(values: list[Any]) -> Floats:
    """NaN for a word."""
    numbers = [value if type(value) is float else _numeral(value) for value in values]
    return np.clip(numbers, -LARGEST, LARGEST)


def _numeral(value: Any) -> float:
    try:
        return float(canonical(value) or "nan")
    except ValueError:
        return math.nan
