"""What is kept of each row, and how its columns are to be read."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats

# Classes are the key's own codes, and NaN is none. `arrival` is the newest row when the label came.
# `outside` is 1 where a feature lay far outside the reference. Each class's score follows.
FIELDS = ("row", "prediction", "label", "arrival", "score", "time", "version", "outside")
ROW, PREDICTION, LABEL, ARRIVAL, SCORE, TIME, VERSION, OUTSIDE = range(len(FIELDS))
CLASS_SCORES = len(FIELDS)


def _column(at: int) -> Any:
    return property(lambda rows: rows.values[:, at])


class Rows:
    """Rows in their stream's order."""

    row, prediction, label, arrival, score, time, version, outside = map(
        _column, range(len(FIELDS))
    )

    def __init__(self, values: Floats) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: slice | np.ndarray) -> "Rows":
        return Rows(self.values[which])

    def __add__(self, later: "Rows") -> "Rows":
        return Rows(np.concatenate([self.values, later.values]))

    def merged(self, other: "Rows", most: int) -> "Rows":
        """The latest of both."""
        if not len(self) or not len(other) or self.row[-1] < other.row[0]:
            return self.latest(max(most - len(other), 0)) + other.latest(most)
        both = self + other
        return both[np.argsort(both.row, kind="stable")[-most:]]

    def where(self, kept: Flags) -> "Rows":
        return self if kept.all() else Rows(self.values.compress(kept, axis=0))

    def latest(self, count: int) -> "Rows":
        return self[max(len(self) - count, 0) :]

    def predicted(self) -> "Rows":
        return self.where(~np.isnan(self.prediction))

    def labelled(self) -> "Rows":
        """Those with both a prediction and a label."""
        return self.where(~np.isnan(self.prediction + self.label))

    def with_labels(self, kept: Flags) -> "Rows":
        values = self.values.copy()
        values[~kept, LABEL] = np.nan
        return Rows(values)


class Task(NamedTuple):
    classes: int  # 0 for regression, and otherwise at least 2
    positive: int = 1  # of two classes
    columns: tuple[int, ...] = ()  # by class, which of the class scores is its own
    flipped: tuple[bool, bool] = (False, False)  # by predicted class: its score is the negative's
    is_named: bool = True  # else `positive` is a guess, which the scores may overrule

    def oriented(self, rows: Rows) -> "Task":
        """A single score may be either class's probability, or that of the predicted class."""
        if self.classes != 2 or self.columns:
            return self
        scored = ~np.isnan(rows.score)
        negative, positive = (
            rows.score[scored & (rows.prediction == code)]
            for code in (1 - self.positive, self.positive)
        )
        if not len(negative):
            return self
        if len(positive) and negative.min() > positive.max():
            swapped = self._replace(positive=1 - self.positive)
            return self._replace(flipped=(True, True)) if self.is_named else swapped
        is_cut = len(positive) and negative.max() < positive.min()
        is_confidence = bool(negative.min() >= 0.5 and not is_cut)
        return self._replace(
            flipped=(is_confidence and self.positive == 1, is_confidence and self.positive == 0)
        )

    def scores(self, rows: Rows) -> Floats:
        """By row: the positive class's probability, every class's, or none."""
        if self.columns:
            columns = [self.columns[self.positive]] if self.classes == 2 else list(self.columns)
            return rows.values[:, CLASS_SCORES:][:, columns]
        if self.classes != 2:
            return np.empty((len(rows), 0))
        if not any(self.flipped):
            return rows.score[:, None]
        flipped = np.where(rows.prediction == 1, self.flipped[1], self.flipped[0])
        return np.where(flipped, 1 - rows.score, rows.score)[:, None]

    def losses(self, rows: Rows) -> Floats:
        """Of labelled rows: whether each was wrong, or by how much."""
        error = np.abs(rows.prediction - rows.label)
        return np.minimum(error, 1) if self.classes else error
