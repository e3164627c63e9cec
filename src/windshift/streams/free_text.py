"""Tells free text from a category's name, by the value alone, so that rows and batches agree."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Flags, Ints
from windshift.core.jit import entry, inlined
from windshift.streams.tokens import utf8

_WORDS = 3
_UNSPACED_LETTERS = 8  # about as many words, in a script that has no spaces


class FreeText(NamedTuple):
    """The free text of some rows."""

    data: Ints  # UTF-8
    spans: Ints  # start and stop in `data` on the last axis; equal where there is none


def free_bytes(text: str) -> bytes:
    """The text as UTF-8 if it is free text, and else nothing."""
    data = text.encode()
    return data if _is_free_text(data) else b""


def free_text(values: pa.Array, indices: Ints) -> FreeText | None:
    """Of a column whose row i is `values[indices[i]]`, or missing for -1."""
    (data, ends), free = utf8(values), np.zeros(len(values), bool)
    _mark(data, ends, free)
    if not free.any():
        return None
    spans = np.zeros((len(values) + 1, 2), np.int64)
    spans[:-1][free] = np.column_stack([ends[:-1], ends[1:]])[free]
    return FreeText(data, spans[indices])


def joined(columns: dict[int, FreeText], rows: int, features: int) -> FreeText:
    """The text of several features, with spans by row and feature."""
    spans, start = np.zeros((rows, features, 2), np.int64), 0
    for feature, column in columns.items():
        spans[:, feature] = column.spans + start
        start += len(column.data)
    return FreeText(np.concatenate([column.data for column in columns.values()]), spans)


@inlined
def _is_free(data: Ints | bytes) -> bool:
    words, letters, previous = 0, 0, 32
    for i in range(len(data)):
        byte = int(data[i])
        words += previous <= 32 and byte > 32
        pair = previous << 8 | byte
        letters += (
            0xE3 <= byte <= 0xE9  # Chinese and Japanese
            or 0xE0B8 <= pair <= 0xE0BF  # Thai, Lao and Tibetan
            or 0xE180 <= pair <= 0xE181  # Burmese
            or 0xE19E <= pair <= 0xE19F  # Khmer
        )
        if words >= _WORDS or letters >= _UNSPACED_LETTERS:
            return True
        previous = byte
    return False


@entry
def _is_free_text(data: bytes) -> bool:
    return _is_free(data)


@entry
def _mark(data: Ints, ends: Ints, free: Flags) -> None:
    for i in range(len(free)):
        free[i] = _is_free(data[ends[i] : ends[i + 1]])
