"""Numbers that stand for text, so that compiled code can compare categories and ids."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.core.arrays import Flags, Ints
from windshift.core.jit import bind, entry, inlined
from windshift.core.random import scramble
from windshift.streams.missing import is_missing

_WHOLE = re.compile(r"^(-?[0-9]+)\.0+$")  # how pandas writes integers once a column has had a gap

Waiting = Callable[[Ints], Flags]  # which id tokens a row or a label has already


def as_text(value: Any) -> str | None:
    """A value's spelling, the same for 1 and 1.0; None if it is missing."""
    if isinstance(value, str):
        return value or None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if is_missing(value):
        return None
    if isinstance(value, float | np.floating):
        return str(int(value) if value.is_integer() else float(value))
    return str(value)


def identifier(value: Any) -> str | None:
    """The one spelling of an id or a key: 12, 12.0 and "12.0" are the same."""
    text = str(value) if type(value) is int else as_text(value)
    whole = text and "." in text and _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def token(text: str) -> int:
    """A 63-bit hash, never 0."""
    return _bound_token()(text.encode())


def tokens(texts: pa.Array) -> Ints:
    """`token` of each string, and 0 for a missing one."""
    found = np.zeros(len(texts), np.int64)
    _tokens(*utf8(texts), found)
    return found


def utf8(texts: pa.Array) -> tuple[Ints, Ints]:
    """The strings' bytes, and the offsets that bound each. A missing string is empty."""
    texts = texts.cast(pa.large_string())
    texts = texts.fill_null("") if texts.null_count else texts
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset).copy()
    return np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8), ends


def as_texts(values: pa.Array) -> pa.Array:
    """`as_text` of each value."""
    if pa.types.is_integer(values.type) or is_string(values.type):
        return values.cast(pa.large_string())
    return pa.array([as_text(value) for value in values.to_pylist()], pa.large_string())


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def id_token(id: Any, waiting: Waiting | None = None) -> int:
    """0 for no id. Release 0.1 hashed "12.0" as written, so such a token stands while `waiting`."""
    if type(id) is int:
        return _bound_token()(b"%d" % id)
    if type(id) is str and id and "." not in id:
        return _bound_token()(id.encode())
    text = identifier(id)
    if text is None:
        return 0
    if waiting and (written := as_text(id) or "") != text:
        return token(written if waiting(np.array([token(written)]))[0] else text)
    return token(text)


def id_tokens(ids: pa.Array, waiting: Waiting | None = None) -> Ints:
    """`id_token` of each."""
    texts = as_texts(ids)
    (data, ends), written = utf8(texts), tokens(texts)
    if not (data[ends[0] : ends[-1]] == ord(".")).any():
        return written
    found = tokens(pc.replace_substring_regex(texts, _WHOLE.pattern, r"\1"))
    return np.where(waiting(written), written, found) if waiting else found


@inlined
def bytes_token(data: Ints | bytes) -> int:
    bits = np.uint64(0xCBF29CE484222325)  # FNV-1a
    for i in range(len(data)):
        bits = (bits ^ np.uint64(data[i])) * np.uint64(0x100000001B3)
    return np.int64(scramble(bits) >> np.uint64(2)) + (1 << 62)  # type: ignore[return-value]


@cache
def _bound_token() -> Callable[[bytes], int]:
    return bind(_token, b"")


@entry
def _token(data: bytes) -> int:
    return bytes_token(data)


@entry
def _tokens(data: Ints, ends: Ints, found: Ints) -> None:
    for i in range(len(found)):
        if ends[i + 1] > ends[i]:
            found[i] = bytes_token(data[ends[i] : ends[i + 1]])
