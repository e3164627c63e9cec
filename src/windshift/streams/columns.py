"""A column of single values as raw floats: a number as it is, a category as its token.

A word where there should be a number is missing, but a user's model must get it back. So it is a
NaN that carries the word's token in its spare bits.
"""

import math
import struct
from collections.abc import Callable, Iterable
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.core.arrays import Flags, Floats, Ints
from windshift.errors import InputError
from windshift.streams.free_text import FreeText, free_bytes, free_text
from windshift.streams.missing import BLANK_WORDS, has_value, is_blank, is_missing, is_vector
from windshift.streams.tables import Values, contiguous, distinct, is_list
from windshift.streams.times import seconds
from windshift.streams.tokens import as_text, id_tokens, identifier, is_string, token
from windshift.streams.values import NUMBER, TEXT, TRUTHS, kind_of, number_of, plain
from windshift.streams.vocabulary import FIRST_VALUES, Vocabulary

_SPARE_BITS = 11  # dropped from a token so that a float holds it exactly
_NAN, _PAYLOAD = 0x7FF8 << 48, (1 << 51) - 1
EXACT = 2**53  # a float holds every integer up to here
_MANY_BLANKS = 10  # leading ones, after which making "NA" a category would look like drift
_SAMPLE = 1000  # values that settle a column's kind

Held = Callable[[int], Floats]


class Column:
    """Numeric or text, as declared or as its first values show."""

    width = 1
    _SAVED = ("kind", "whole", "blanks", "strays", "stray", "aliases")

    def __init__(self, name: str, start: int, kind: str = "") -> None:
        self.name, self.start, self.kind = name, start, kind
        self.declared = kind == TEXT
        self.held: Held | None = None  # set if its values will be asked for again
        self.whole = False  # its numbers came as integers
        self.blanks = 0  # words for a missing value that came before its kind was known
        self.strays, self.stray = 0, ""  # words among its numbers: how many, and one of them
        self.aliases: dict[str, float] = {}  # tokens that release 0.1 spelled otherwise
        self.known: dict[Any, float] = {}  # categories by exact value, which saves spelling them
        self.phrases: dict[str, tuple[float, bytes]] = {}  # likewise, those that are free text
        self.vocabulary = Vocabulary(self._held_keys)

    @property
    def names(self) -> list[str]:
        return [self.name]

    def check(self, values: Values) -> None:
        """Refuse values that no column of this kind can take."""
        if isinstance(values, np.ndarray):
            self._refuse_nested(any(_is_nested(each) and has_value(each) for each in values))
        elif pa.types.is_nested(values.type):
            self._refuse_nested(any(has_value(each.as_py()) for each in values.drop_null()))

    def encode_value(self, value: Any) -> tuple[float, bytes]:
        """The raw value, and its bytes if it is free text."""
        if type(value) is not str:
            if _is_nested(value):
                self._refuse_nested(not is_vector(value) or len(value) > 0)
                return math.nan, b""
            if (type(value), value) in self.known:
                return self.known[type(value), value], b""
            if is_missing(value):
                return math.nan, b""
        elif value in self.phrases:
            return self.phrases[value]
        if not self.kind:
            self.kind = kind_of([value], [1])
            self.blanks += not self.kind
        raw, kept = self._raw(value)
        if not kept:
            self.vocabulary.add(_key(raw), value)
        if raw != raw:
            self.strays += self._is_stray(value, raw)
        free = self.kind == TEXT and not self.declared and isinstance(value, str)
        return raw, free_bytes(value) if free and value not in self.known else b""

    def encode(self, values: Values, raw: Floats) -> FreeText | None:
        """Fill `raw` from checked values."""
        if _is_numeric(values) and self.kind != TEXT:
            start = 0
            for chunk in getattr(values, "chunks", [values]):
                self._put_numbers(chunk, raw[start : (start := start + len(chunk))])
            return None
        if is_list(values):  # of nothing yet
            raw[:] = np.nan
            return None
        values = contiguous(values)
        found, indices = distinct(values)
        start = 0 if self.kind else self._settle(values, found, indices, raw)
        if start == len(raw):
            return None
        codes, kept = self._codes(found)
        np.append(codes, np.nan).take(indices[start:], out=raw[start:], mode="wrap")
        if not kept:
            rows = start + np.flatnonzero(indices[start:] >= 0)
            self.vocabulary.add_rows(_keys(raw[rows]), found.take(indices[rows]))
        if self.kind == NUMBER:
            stray = [*map(self._is_stray, found.tolist(), codes.tolist()), False]
            self.strays += int(np.take(stray, indices).sum())
        if self.kind == NUMBER or self.declared:
            return None
        if isinstance(found, np.ndarray):
            found = pa.array([each if isinstance(each, str) else "" for each in found], pa.string())
        return free_text(found, indices) if is_string(found.type) else None

    def value(self, row: list[float]) -> Any:
        """Its value in a raw row, as it was given."""
        raw = row[self.start]
        given = self.vocabulary.get(_key(raw))
        if given is not None or raw != raw or self.kind != NUMBER:
            return given
        return int(raw) if self.whole and raw.is_integer() else raw

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._SAVED} | self.vocabulary.saved()

    def restore(self, saved: dict[str, Any]) -> None:
        vars(self).update({name: saved[name] for name in self._SAVED})
        self.vocabulary.restore(saved)

    def restore_spellings(self, spellings: dict[str, float]) -> None:
        """From release 0.1, which took a token from the text as written."""
        self.vocabulary.first = {raw: text for text, raw in spellings.items()}
        respelled = {_category(text) for text in spellings if _category(text) != text}
        for text, raw in spellings.items():
            if _category(text) in respelled:
                self.aliases[text] = raw
                self.aliases.setdefault(_category(text), raw)

    def _settle(self, values: Values, found: Values, indices: Ints, raw: Floats) -> int:
        """Take the rows before the first that shows the kind, as they would be taken singly."""
        firsts = found[:_SAMPLE].tolist()
        said = next((index for index, value in enumerate(firsts) if has_value(value)), None)
        start = len(raw) if said is None else int(np.argmax(indices == said))
        raw[:start] = np.nan
        for row in np.flatnonzero(indices[:start] >= 0).tolist():
            raw[row] = self.encode_value(firsts[indices[row]])[0]
        if said is None:
            return start
        is_coded = isinstance(values, pa.Array) and pa.types.is_dictionary(values.type)
        self.kind = TEXT if is_coded else _kind_of_rows(found, indices[start:])
        return start

    def _codes(self, found: Values) -> tuple[Floats, bool]:
        """The raw form of distinct values, and whether they need no remembering."""
        codes, singly = np.empty(len(found)), np.arange(len(found))
        if self.kind == TEXT and isinstance(found, pa.Array) and is_string(found.type):
            room = max(self.vocabulary.room, _SAMPLE)
            if len(found) > room:  # like an id, so not a value at a time
                codes[:] = id_tokens(found) >> _SPARE_BITS
                special = _among(found, [*TRUTHS, *BLANK_WORDS, *self.aliases])
                singly = np.flatnonzero(special | (singly < self.vocabulary.room))
        all_kept = len(singly) == len(found)
        taken = found if all_kept else found.take(singly)
        for index, value in zip(singly.tolist(), taken.tolist(), strict=True):
            codes[index], kept = self._raw(value)
            all_kept &= kept
        return codes, all_kept

    def _raw(self, value: Any) -> tuple[float, bool]:
        """The raw form, and whether the value needs no remembering."""
        if type(value) is str and value in self.known:
            return self.known[value], True
        if type(value) is str and value in self.phrases:
            return self.phrases[value][0], True
        if type(value) is not str and (is_vector(value) or is_missing(value)):
            return math.nan, True
        if self.kind == NUMBER:
            number = number_of(value)
            if number is None or number != number:
                return _blank(value), not self.held
            is_int = isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64)
            self.whole |= is_int
            exact = isinstance(value, float | np.floating) or (is_int and abs(number) < EXACT)
            return number, exact or not self.held
        text = value if type(value) is str else _text(value)
        if not (text and self.kind) or (self.blanks >= _MANY_BLANKS and text in BLANK_WORDS):
            return _blank(value), not self.held
        name = _category(text)
        raw = self.aliases.get(text) or self.aliases.get(name) or float(token(name) >> _SPARE_BITS)
        kept = self.vocabulary.keep(raw, value)
        if kept and len(self.known) + len(self.phrases) < FIRST_VALUES:
            if not isinstance(value, str):
                self.known[type(value), value] = raw
            elif not self.declared and (free := free_bytes(value)):
                self.phrases[value] = raw, free
            else:
                self.known[value] = raw
        return raw, kept

    def _put_numbers(self, values: pa.Array, raw: Floats) -> None:
        raw[:] = seconds(values)
        if not self.kind and not np.isnan(raw).all():
            self.kind = NUMBER
        is_int = pa.types.is_integer(values.type)
        self.whole |= is_int
        if self.held and not pa.types.is_floating(values.type):
            rows = np.flatnonzero(np.abs(raw) >= (EXACT if is_int else 0))
            self.vocabulary.add_rows(raw[rows], values.take(rows))

    def _is_stray(self, value: Any, raw: float) -> bool:
        if raw == raw or self.kind != NUMBER or is_blank(value) or is_missing(value):
            return False
        self.stray = self.stray or str(value)[:60]
        return True

    def _held_keys(self) -> Floats:
        return _keys(self.held(self.start)) if self.held else np.empty(0)

    def _refuse_nested(self, nested: bool) -> None:
        if nested:
            raise InputError(
                f"column {self.name!r} holds records, or lists among single values: ignore it"
            )


def _kind_of_rows(found: Values, indices: Ints) -> str:
    used, counts = np.unique(indices[indices >= 0][:_SAMPLE], return_counts=True)
    sample = found.take(used).tolist()
    if isinstance(found, pa.Array) and is_string(found.type):
        sample += found.filter(_among(found, BLANK_WORDS)).tolist()
    return kind_of(sample, [*counts.tolist(), *[1] * (len(sample) - len(used))])


def _is_nested(value: Any) -> bool:
    return is_vector(value) or value.__hash__ is None


def _is_numeric(values: Values) -> bool:
    return not isinstance(values, np.ndarray) and _is_numeric_type(values.type)


@lru_cache(maxsize=100)
def _is_numeric_type(kind: pa.DataType) -> bool:
    tests = ("integer", "floating", "decimal", "timestamp", "date", "duration")
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)


def _among(texts: pa.Array, words: Iterable[str]) -> Flags:
    return pc.is_in(texts, pa.array(list(words), texts.type)).to_numpy(zero_copy_only=False)


def _text(value: Any) -> str | None:
    if hasattr(value, "closed_left"):  # an interval, which saved tokens spell as Arrow does
        return str({"left": plain(value.left), "right": plain(value.right)})
    return as_text(value)


def _category(text: str) -> str:
    """One spelling for True and 1, and for 2 and 2.0."""
    return TRUTHS.get(text) or identifier(text) or ""


def _blank(word: Any) -> float:
    return struct.unpack("d", struct.pack("q", _NAN | token(str(word)) & _PAYLOAD))[0]


def _key(raw: float) -> float:
    """What the vocabulary knows a raw value by."""
    return raw if raw == raw else float(_keys(np.array([raw]))[0])


def _keys(raw: Floats) -> Floats:
    return np.where(np.isnan(raw), raw.view(np.int64) & _PAYLOAD | 1 << 52, raw)
