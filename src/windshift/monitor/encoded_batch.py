"""A batch of encoded rows, with space for what the loop says of each."""

from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints


class EncodedBatch(NamedTuple):
    """Classes are numbers common to all keys, and -1 is none. A column not given is empty."""

    order: Ints  # the rows, grouped by key
    raw: Floats  # feature j of row i is at i * strides[0] + j * strides[1]
    strides: Ints
    is_text: Flags
    text: Ints  # the UTF-8 bytes of all free text,
    text_spans: Ints  # and by row and feature, a start and stop in them; of width 0 without any
    label: Ints
    time: Floats
    logged: Ints  # a log's predictions,
    score: Floats  # and its scores
    id: Ints  # tokens; 0 where a row has none
    early_label: Ints  # one that was received before its row,
    early_time: Floats  # and when it counts from

    row: Ints  # within its key
    prediction: Ints
    probability: Floats
    wanted: Flags
    used: Flags


def new_batch(rows: int, is_text: Flags, **given: Any) -> EncodedBatch:
    no_classes, no_floats = np.empty(0, np.int32), np.empty(0)
    blank = EncodedBatch(
        order=np.arange(rows),
        raw=no_floats,
        strides=np.array([len(is_text), 1]),
        is_text=is_text,
        text=np.empty(0, np.uint8),
        text_spans=np.empty((rows, 0, 2), np.int64),
        label=no_classes,
        time=no_floats,
        logged=no_classes,
        score=no_floats,
        id=np.empty(0, np.int64),
        early_label=no_classes,
        early_time=no_floats,
        row=np.empty(rows, np.int64),
        prediction=np.empty(rows, np.int32),
        probability=np.empty(rows),
        wanted=np.empty(rows, bool),
        used=np.empty(rows, bool),
    )
    # Other types or flags would compile the loop again.
    return blank._replace(
        **{
            name: np.require(values, getattr(blank, name).dtype, ["C", "W", "A"])
            for name, values in given.items()
        }
    )
