"""Finds the members of many JSON objects or lists, and leaves their text as it was written.

PyArrow's reader rounds long ids, and refuses a whole block for one bad line or one value of
another type. With the text in hand, JSON is typed by the same rules as CSV.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Flags, Ints
from windshift.core.jit import entry, inlined
from windshift.streams.tokens import bytes_token

MAX_DEPTH = 60  # the open brackets are the bits of one integer
OBJECT, LIST, NULL, EMPTY = b"{[n\0"  # kinds of value: any other is its first byte too
INVALID, BLANK = -1, -2
_MANY = 1 << 18  # members
_QUOTE, _BACKSLASH, _COMMA, _COLON, _POINT, _PLUS, _MINUS, _ZERO, _E, _U = b'"\\,:.+-0eu'
_WORDS = np.frombuffer(b"null true false NaN Infinity -Infinity ", np.uint8)
_ESCAPES, _HEX = np.full((2, 256), INVALID)  # what each byte stands for
_ESCAPES[[*b'"\\/bfnrt']] = [*b'"\\/\b\f\n\r\t']
_HEX[[*b"0123456789abcdefABCDEF"]] = [*range(16), *range(10, 16)]


class Members:
    """Of the objects, or the lists, that lie between `starts` and `stops` in `data`."""

    def __init__(self, data: bytes | Ints, starts: Ints, stops: Ints, kind: int) -> None:
        self._data, self._is_object = np.frombuffer(data, np.uint8), kind == OBJECT
        most = int((stops - starts).sum()) // 2 + 1
        if most > _MANY:  # then a closer bound is worth a pass
            most = int(np.count_nonzero(self._data == _COMMA)) + len(starts)
        # Where each member's key and its value start and stop. A `null` stops at INVALID.
        self._keys, self._values = (np.empty((most, 2), np.int64) for _ in range(2))
        kinds = np.empty(most, np.uint8)
        self.counts = np.empty(len(starts), np.int64)  # for each text, or INVALID or BLANK
        found = self._keys, self._values, kinds
        self.kinds = kinds[: _split(self._data, starts, stops, kind, self.counts, *found)]

    def by_key(self) -> Iterator[tuple[bytes, Ints, Ints]]:
        """Each key or list index, its members, and which of the valid texts each is in."""
        counts = self.counts[self.counts >= 0]
        owners = np.repeat(np.arange(len(counts)), counts)
        if self._is_object:
            hashes = np.empty(len(owners), np.int64)
            _hash(self._data, self._keys, hashes)
            codes = pa.array(hashes).dictionary_encode().indices.to_numpy()
        else:
            codes = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        sizes = np.bincount(codes)
        order = codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
        starts = sizes.cumsum() - sizes
        keys = self._texts(self._keys, order[starts]) if self._is_object else None
        for code, (start, size) in enumerate(zip(starts, sizes, strict=True)):
            which = order[start : start + size]
            yield b"%d" % code if keys is None else keys[code].as_py(), which, owners[which]

    def values(self, members: Ints) -> pa.Array:
        """As bytes, with strings unquoted and unescaped. Null for `null`, and for member -1."""
        return self._texts(self._values, members)

    def start(self, member: int) -> int:
        return self._values[member, 0]

    def inside(self, members: Ints, kind: int) -> "Members":
        return Members(self._data, self._values[members, 0], self._values[members, 1], kind)

    def _texts(self, spans: Ints, members: Ints) -> pa.Array:
        count = len(members)
        offsets, is_valid = np.zeros(count + 1, np.int64), np.empty(count, bool)
        text = np.empty(len(self._data), np.uint8)
        _copy(self._data, spans, members, text, offsets, is_valid)
        parts = np.packbits(is_valid, bitorder="little"), offsets, text[: offsets[-1]].tobytes()
        return pa.Array.from_buffers(pa.large_binary(), count, [*map(pa.py_buffer, parts)])


@entry(nogil=True)
def _hash(data: Ints, spans: Ints, hashes: Ints) -> None:
    for i in range(len(hashes)):
        hashes[i] = bytes_token(data[spans[i, 0] : spans[i, 1]])


@entry(nogil=True)
def _copy(
    data: Ints, spans: Ints, members: Ints, text: Ints, offsets: Ints, is_valid: Flags
) -> None:
    end = 0
    for i in range(len(members)):
        member = members[i]
        is_valid[i] = member >= 0 and spans[member, 1] != INVALID
        at, stop = (spans[member, 0], spans[member, 1]) if is_valid[i] else (0, 0)
        while at < stop:
            byte = data[np.uint64(at)]
            if byte == _BACKSLASH:
                code, at = _escaped(data, at, stop)
                end = _put_utf_8(code, text, end)
            else:
                text[np.uint64(end)] = byte
                at, end = at + 1, end + 1
        offsets[i + 1] = end


@entry(nogil=True)
def _split(
    data: Ints,
    starts: Ints,
    stops: Ints,
    kind: int,
    counts: Ints,
    keys: Ints,
    values: Ints,
    kinds: Ints,
) -> int:
    total = 0
    for i in range(len(starts)):
        at, stop = starts[i], stops[i]
        if stop - at >= 3 and (data[at], data[at + 1], data[at + 2]) == (0xEF, 0xBB, 0xBF):
            at += 3  # a byte order mark, which joined files have on any line
        at = _past_spaces(data, at, stop)
        counts[i] = BLANK if at == stop else INVALID
        if _byte(data, at, stop) == kind:
            end = _add_members(data, at, stop, keys, values, kinds, total)
            if end != INVALID:
                counts[i], total = end - total, end
    return total


@inlined
def _add_members(
    data: Ints, at: int, stop: int, keys: Ints, values: Ints, kinds: Ints, total: int
) -> int:
    """Check the whole of one object or list, and record its outermost members after `total`."""
    depth, objects = 0, 0  # a bit for each open bracket, set if it is an object's
    while True:
        key = key_end = at
        if objects & 1:
            key, key_end = at + 1, _closing_quote(data, at, stop)
            if key_end == INVALID:
                return INVALID
            at = _past_spaces(data, key_end + 1, stop)
            if _byte(data, at, stop) != _COLON:
                return INVALID
            at = _past_spaces(data, at + 1, stop)
        first = _byte(data, at, stop)
        quoted = int(first == _QUOTE)
        if depth == 1:
            keys[total, 0], keys[total, 1] = key, key_end
            values[total, 0], kinds[total] = at + quoted, first
        if first == OBJECT or first == LIST:  # noqa: SIM109
            at = _past_spaces(data, at + 1, stop)
            if _byte(data, at, stop) != first + 2:  # its closing bracket
                depth, objects = depth + 1, 2 * objects + int(first == OBJECT)
                if depth > MAX_DEPTH:
                    return INVALID
                continue
            at += 1
            if depth == 1:
                kinds[total] = EMPTY
        else:
            at = _closing_quote(data, at, stop) if quoted else _scalar_end(data, at, stop)
            if at == INVALID:
                return INVALID
            at += quoted
        while True:  # a value has ended, and so may the brackets round it
            if depth == 1:
                values[total, 1] = INVALID if kinds[total] == NULL else at - quoted
                total += 1
            at, quoted = _past_spaces(data, at, stop), 0
            if depth == 0:
                return total if at == stop else INVALID
            mark, at = _byte(data, at, stop), at + 1
            if mark == _COMMA:
                break
            if mark != (OBJECT if objects & 1 else LIST) + 2:
                return INVALID
            depth, objects = depth - 1, objects >> 1
        at = _past_spaces(data, at, stop)


@inlined
def _byte(data: Ints, at: int, stop: int) -> int:
    return np.int64(data[np.uint64(at)]) if at < stop else 0  # type: ignore[return-value]


@inlined
def _past_spaces(data: Ints, at: int, stop: int) -> int:
    while True:
        byte = _byte(data, at, stop)
        if byte != 32 and not 9 <= byte <= 13:
            return at
        at += 1


@inlined
def _past_digits(data: Ints, at: int, stop: int) -> int:
    """INVALID if there are none."""
    start = at
    while 0 <= _byte(data, at, stop) - _ZERO <= 9:
        at += 1
    return at if at > start else INVALID


@inlined
def _closing_quote(data: Ints, at: int, stop: int) -> int:
    if _byte(data, at, stop) != _QUOTE:
        return INVALID
    at += 1
    while True:
        byte = _byte(data, at, stop)
        if byte == _QUOTE:
            return at
        byte, at = _escaped(data, at, stop) if byte == _BACKSLASH else (byte - 32, at + 1)
        if byte < 0:  # a wrong escape, a control character or the end
            return INVALID


@inlined
def _escaped(data: Ints, at: int, stop: int) -> tuple[int, int]:
    """The character that a backslash starts, or a negative number, and where it ends."""
    code = _utf_16_unit(data, at, stop)
    if code < 0:
        return _ESCAPES[_byte(data, at + 1, stop)], at + 2
    if 0xD800 <= code < 0xDC00:
        low = _utf_16_unit(data, at + 6, stop) - 0xDC00
        if 0 <= low < 0x400:
            return 0x10000 + ((code - 0xD800) << 10) + low, at + 12
    return code, at + 6


@inlined
def _utf_16_unit(data: Ints, at: int, stop: int) -> int:
    if _byte(data, at, stop) != _BACKSLASH or _byte(data, at + 1, stop) != _U:
        return INVALID
    code = 0
    for place in range(at + 2, at + 6):
        code = code << 4 | _HEX[_byte(data, place, stop)]  # once negative, it stays so
    return code


@inlined
def _put_utf_8(code: int, text: Ints, end: int) -> int:
    more = int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
    text[end] = (0xFF80 >> more) & 0xFF | code >> 6 * more if more else code
    for place in range(1, more + 1):
        text[end + place] = 0x80 | (code >> 6 * (more - place)) & 0x3F
    return end + more + 1


@inlined
def _scalar_end(data: Ints, start: int, stop: int) -> int:
    at = start + int(_byte(data, start, stop) == _MINUS)
    at = at + 1 if _byte(data, at, stop) == _ZERO else _past_digits(data, at, stop)
    if at == INVALID:
        return _word_end(data, start, stop)
    if _byte(data, at, stop) == _POINT:
        at = _past_digits(data, at + 1, stop)
    if at != INVALID and _byte(data, at, stop) | 32 == _E:
        sign = _byte(data, at + 1, stop)
        at = _past_digits(data, at + 1 + int(sign == _PLUS) + int(sign == _MINUS), stop)
    return at


@inlined
def _word_end(data: Ints, start: int, stop: int) -> int:
    at, matches = start, True
    for place in range(len(_WORDS)):
        if _WORDS[place] != 32:
            at, matches = at + 1, matches and _byte(data, at, stop) == _WORDS[place]
        elif matches:
            return at
        else:
            at, matches = start, True
    return INVALID
