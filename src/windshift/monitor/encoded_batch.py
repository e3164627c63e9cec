"""A batch of encoded rows, with space for what the loop says of each."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints

EARLY = np.dtype([("label", "f8"), ("time", "f8")])
OUTPUTS = ("row", "prediction", "probability", "wanted", "used")
_BY_ROW = ["text_spans", "label", "time", "clock", "logged", "score", "class_scores", "version"]
_BY_ROW += ["id", "early_spans"]


class EncodedBatch(NamedTuple):
    """Labels and predictions are as `Targets` encodes them. A column not given is empty."""

    order: Ints  # the rows, grouped by key
    raw: Floats  # feature j of row i is at i * strides[0] + j * strides[1]
    strides: Ints
    is_text: Flags
    text: Ints  # the UTF-8 bytes of all free text,
    text_spans: Ints  # and by row and feature, a start and stop in them; of width 0 without any
    label: Floats
    time: Floats
    clock: Floats  # labels timed before it are due; where it is empty, `time` serves
    logged: Floats  # a log's predictions,
    score: Floats  # and its scores
    class_scores: Floats  # by row and class; of width 0 without any
    version: Floats  # of the model, as a number
    id: Ints  # tokens; 0 where a row has none
    early: np.ndarray  # labels that came before their rows,
    early_spans: Ints  # and by row, a start and stop in them

    row: Ints  # within its key
    prediction: Floats
    probability: Floats
    wanted: Flags
    used: Flags

    def features(self) -> Floats:
        """By row and feature."""
        shape, strides = (len(self.order), len(self.is_text)), self.strides * self.raw.itemsize
        return np.lib.stride_tricks.as_strided(self.raw, shape, strides.tolist())

    def in_order(self) -> "EncodedBatch":
        """A copy whose rows lie in their `order`. Its `OUTPUTS` are its own."""
        order = self.order
        given = {name: getattr(self, name) for name in _BY_ROW if len(getattr(self, name))}
        taken = {name: column.take(order, axis=0) for name, column in given.items()}
        raw = self.features()[order].ravel()
        return new_batch(
            len(order), self.is_text, raw=raw, text=self.text, early=self.early, **taken
        )

    def with_features(self, is_text: Flags) -> "EncodedBatch":
        """The same rows, cut or padded with missing values to another number of features."""
        rows, width, kept = len(self.order), len(is_text), min(len(is_text), len(self.is_text))
        raw = np.full((rows, width), np.nan)
        raw[:, :kept] = self.features()[:, :kept]
        spans = np.zeros((rows, width if self.text_spans.shape[1] else 0, 2), np.int64)
        spans[:, : self.text_spans.shape[1]] = self.text_spans[:, :width]
        strides = np.array([width, 1])
        return self._replace(raw=raw.ravel(), strides=strides, is_text=is_text, text_spans=spans)


def new_batch(rows: int, is_text: Flags, **given: Any) -> EncodedBatch:
    no_floats = np.empty(0)
    blank = EncodedBatch(
        order=np.arange(rows),
        raw=no_floats,
        strides=np.array([len(is_text), 1]),
        is_text=is_text,
        text=np.empty(0, np.uint8),
        text_spans=np.empty((rows, 0, 2), np.int64),
        label=no_floats,
        time=no_floats,
        logged=no_floats,
        score=no_floats,
        class_scores=np.empty((rows, 0)),
        version=no_floats,
        id=np.empty(0, np.int64),
        early=np.empty(0, (np.record, EARLY)),
        early_spans=np.empty((0, 2), np.int64),
        clock=no_floats,
        row=np.empty(rows, np.int64),
        prediction=np.empty(rows),
        probability=np.empty(rows),
        wanted=np.empty(rows, bool),
        used=np.empty(rows, bool),
    )
    # Other types or flags would compile the loop again.
    for name, values in given.items():
        values = np.ascontiguousarray(values, getattr(blank, name).dtype)
        given[name] = values if values.flags.carray else values.copy()
    return blank._replace(**given)
