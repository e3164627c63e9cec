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

    @property
    def has_prediction(self) -> Flags:
        return ~np.isnan(self.values[:, PREDICTION])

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
        """A view if those are consecutive."""
        if (count := np.count_nonzero(kept)) == len(kept):
            return self
        first = kept.argmax()
        if np.count_nonzero(kept[first : first + count]) == count:
            return self[first : first + count]
        return Rows(self.values.compress(kept, axis=0))

    def latest(self, count: int) -> "Rows":
        return Rows(self.values[max(len(self.values) - count, 0) :])

    def predicted(self) -> "Rows":
        return self.where(self.has_prediction)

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

    def oriented(self, *parts: Rows) -> "Task":
        """A single score may be either class's probability, or that of the predicted class."""
        if self.classes != 2 or self.columns:
            return self
        predictions = np.concatenate([rows.prediction for rows in parts])
        scores = np.concatenate([rows.score for rows in parts])
        negative = scores.compress(predictions == 1 - self.positive)
        positive = scores.compress(predictions == self.positive)
        lowest = np.fmin.reduce(negative, initial=np.nan)
        if lowest > np.fmax.reduce(positive, initial=np.nan):
            swapped = self._replace(positive=1 - self.positive)
            return self._replace(flipped=(True, True)) if self.is_named else swapped
        if not lowest >= 0.5 or np.fmax.reduce(negative) < np.fmin.reduce(positive, initial=np.nan):
            return self
        return self._replace(flipped=(self.positive == 1, self.positive == 0))

    def scores(self, rows: Rows) -> Floats:
        """A line of probabilities for the positive class, for every class, or for none."""
        if self.columns:
            columns = [self.columns[self.positive]] if self.classes == 2 else list(self.columns)
            return rows.values.T[CLASS_SCORES:][columns]
        if self.classes != 2:
            return np.empty((0, len(rows)))
        if not any(self.flipped):
            return rows.score[None]
        # Where only one prediction's scores are flipped, it is the negative's.
        flipped = all(self.flipped) or rows.prediction != self.positive
        return np.abs(flipped - rows.score)[None]

    def losses(self, rows: Rows) -> Floats:
        """Of labelled rows: whether each was wrong, or by how much."""
        error = np.abs(rows.prediction - rows.label)
        return np.minimum(error, 1) if self.classes else error
