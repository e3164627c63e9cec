"""JSON objects as rows, from the lines of a file or the messages of a topic."""

import json
import logging
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import InputError, require
from windshift.streams.files import spellings
from windshift.streams.files.cells import NUMBERS, Faults, bytes_of, record_faults, without_rows
from windshift.streams.files.json_members import (
    EMPTY,
    INVALID,
    LIST,
    MAX_DEPTH,
    NULL,
    OBJECT,
    Members,
)
from windshift.streams.files.layout import Layout, Parsed
from windshift.streams.files.progress import CHUNK_CELLS
from windshift.streams.files.schema import TOO_WIDE, Schema, folded, listed
from windshift.streams.source import MAX_COLUMNS, Columns, ReadOptions

FEW_ROWS = 100  # too few to show that a named column does not exist, if more may come
_LONG_LIST = 16  # a shorter list of whole numbers is more likely ids than an embedding
_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")  # as UTF-8 would have it
_HALF_A_PAIR = "holds half of a surrogate pair, which is no character"
log = logging.getLogger("windshift")


class _Field(NamedTuple):
    """A column's values in some rows. There may be several, as from `a.b` and `b` inside `a`."""

    members: Members
    which: np.ndarray
    rows: np.ndarray
    is_embedding: bool = False

    def where(self, wanted: np.ndarray) -> "_Field":
        return self._replace(which=self.which[wanted], rows=self.rows[wanted])


class JsonLines(Layout):
    """A key stays a column once it has been seen, and is null in the rows that lack it."""

    rows_end_themselves = True

    def __init__(self, schema: Schema, live: bool) -> None:
        self.schema, self._live = schema, live
        self._awaited: set[str] = set()
        schema.decimal = schema.options.decimal or "."

    def parse(self, block: bytes, bounds: np.ndarray, final: bool) -> Parsed:
        return self.parse_lines(block, bounds, may_stop=True)

    def parse_lines(self, data: bytes, bounds: np.ndarray, may_stop: bool) -> Parsed:
        """`may_stop` lets it leave the later lines for another call."""
        members = Members(data, bounds[:-1], bounds[1:], OBJECT)
        lines = np.flatnonzero(members.counts >= 0)
        parsed = Parsed(starts=lines, stops=lines + 1)
        for line in np.flatnonzero(members.counts == INVALID).tolist():
            parsed.faults[line] = _why_invalid(data[bounds[line] : bounds[line + 1]])
        if not len(lines):
            return parsed
        found = defaultdict(list)
        for key, field in self._fields(members, np.arange(len(lines)), "", parsed.wrong):
            found[key].append(field)
            require(len(found) <= MAX_COLUMNS, TOO_WIDE)
        firsts = {
            key: min((each.rows[0], each.members.start(each.which[0])) for each in fields)
            for key, fields in found.items()
        }
        most = max(FEW_ROWS, 2 * CHUNK_CELLS // max(len(found), 1))  # new keys may be very many
        if not self.schema.names:  # so that a key that comes late counts as an added column
            most = min([most, *(row for row, _ in firsts.values() if row >= FEW_ROWS)])
        if may_stop and most < len(lines):
            stop = int(lines[most])
            parsed = self.parse_lines(data, bounds[: stop + 1], may_stop=False)
            parsed.unfinished = stop
            return parsed
        keys = sorted(found, key=firsts.__getitem__)
        names = self.schema.spelled(keys)
        if not self.schema.names:
            self._adopt(names, patient=self._live and len(lines) < FEW_ROWS)
        self.schema.include(names)
        self._awaited.difference_update(names)
        key_of = dict(zip(names, keys, strict=True))
        for name in self.schema.names:
            fields = found.get(key_of.get(name, name), [])
            parsed.cells[name] = _cells(name, fields, len(lines), parsed.wrong)
        return parsed

    def finish(self) -> None:
        if self._awaited:
            others = listed(name for name in self.schema.names if name not in self._awaited)
            raise InputError(f"has no column {min(self._awaited)!r}; it has {others}")

    def _adopt(self, names: list[str], patient: bool) -> None:
        columns = self.schema.columns
        if patient:
            self._awaited = set(columns.needed) - {*names, *columns.optional}
            for name in sorted(self._awaited):
                log.warning("The first rows have no %r.", name)
        later = sorted({*self._awaited, *columns.optional} - {*names})
        self.schema.adopt([*names, *later, *columns.ignore])

    def _fields(
        self, members: Members, rows: np.ndarray, prefix: str, wrong: Faults
    ) -> Iterator[tuple[str, _Field]]:
        """Nested values become columns such as `user.age` and `tags.0`."""
        for key, which, owners in members.by_key():
            field, kinds = _Field(members, which, rows[owners]), members.kinds[which]
            if _SURROGATE.search(key):
                wrong.update(dict.fromkeys(field.rows.tolist(), f"a key {_HALF_A_PAIR}"))
                continue
            name = prefix + self.schema.decoded(key)
            nests = {
                kind: kinds == kind for kind in (OBJECT, LIST, EMPTY) if kind in kinds.tobytes()
            }
            is_skipped = bool(nests) and self._skips_nested(name)
            if not is_skipped and self._is_embedding(name, members, which[nests.get(LIST, [])]):
                field = field._replace(is_embedding=True)
                nests.pop(LIST, None)
            flat = field.where(~np.any([*nests.values()], axis=0)) if nests else field
            if len(flat.rows):
                yield name, flat
            for kind, is_nest in nests.items():
                if kind != EMPTY and not is_skipped:
                    inside = members.inside(which[is_nest], kind)
                    yield from self._fields(inside, field.rows[is_nest], f"{name}.", wrong)

    def _skips_nested(self, key: str) -> bool:
        columns = self.schema.columns
        if columns.only:
            return not any(f"{folded(n)}.".startswith(f"{folded(key)}.") for n in columns.needed)
        return key in columns.ignore

    def _is_embedding(self, key: str, members: Members, lists: np.ndarray) -> bool:
        schema, columns = self.schema, self.schema.columns
        if key in schema.kinds or not len(lists):
            return schema.list_length(key) > 0
        named = (*schema.names, *schema.kinds, *columns.needed, *columns.ignore)
        if any(name.startswith(f"{key}.") for name in named):  # its items are used one by one
            return False
        sample = _number_lists(members, lists[:FEW_ROWS])
        lengths, values = pc.list_value_length(sample).unique().to_pylist(), sample.flatten()
        has_fractions = pc.not_equal(values, pc.floor(values)).true_count
        return len(lengths) == 1 and lengths[0] >= (2 if has_fractions else _LONG_LIST)


class JsonRows:
    """Types raw JSON messages by the rules of a JSON Lines file. Keep `saved()` to resume."""

    def __init__(
        self, columns: Columns, options: ReadOptions, saved: Mapping[str, Any] | None = None
    ) -> None:
        self._schema = Schema(columns, options, saved or {}, partial(log.warning, "A message %s"))
        self._layout = JsonLines(self._schema, live=True)

    def saved(self) -> dict[str, Any]:
        return self._schema.saved()

    def convert(self, messages: Sequence[bytes]) -> tuple[pa.RecordBatch, Faults]:
        """A row for each sound message, in order, and the fault in each other one, by index."""
        bounds = np.append(0, np.fromiter(map(len, messages), np.int64).cumsum())
        try:
            parsed = self._layout.parse_lines(b"".join(messages), bounds, may_stop=False)
        except InputError as error:
            raise InputError(f"the stream {error}") from None
        others = np.delete(np.arange(len(messages)), parsed.starts).tolist()
        faults = dict.fromkeys(others, "the message is empty") | parsed.faults
        if not len(parsed.starts):
            return self._schema.no_rows(), faults
        rows, wrong = self._schema.convert(parsed.cells)
        wrong |= parsed.wrong
        faults |= {parsed.span(row).start: why for row, why in wrong.items()}
        return without_rows(rows, wrong) if wrong else rows, faults


def _why_invalid(line: bytes) -> str:
    if line.removeprefix(BOM_UTF8).strip()[:2] in (b"[", b"[{"):
        return "the line starts a JSON array, where JSON Lines has one object a line"
    too_deep = f"the line is nested deeper than the limit of {MAX_DEPTH}"
    try:
        value = json.loads(line.removeprefix(BOM_UTF8).decode(errors="replace"), parse_int=str)
    except json.JSONDecodeError as error:
        return f"character {error.pos + 1}: not JSON Lines ({error.msg})"
    except RecursionError:
        return too_deep
    return too_deep if isinstance(value, dict) else "the line is not one JSON object"


def _cells(name: str, fields: list[_Field], count: int, wrong: Faults) -> pa.Array:
    columns = []
    for members, which, rows, is_embedding in fields:
        by_row = np.full(count, -1)
        by_row[rows] = which  # of a key that is repeated, the last
        if is_embedding:
            return _number_lists(members, by_row)
        columns.append(members.values(by_row).cast(pa.binary()))
    cells = reduce(pc.coalesce, columns) if columns else pa.nulls(count, pa.binary())
    if b"\xed" in bytes_of(cells):
        is_broken = pc.match_substring_regex(cells, _SURROGATE.pattern)
        whole = pc.if_else(is_broken, None, cells)
        record_faults(wrong, name, cells, whole, _HALF_A_PAIR)
        return whole
    return cells


def _number_lists(members: Members, which: np.ndarray) -> pa.Array:
    """Null for member -1. An empty list stands for what is not a list of numbers."""
    kinds = np.where(which < 0, NULL, members.kinds[which])
    is_list = kinds == LIST
    items = members.inside(which[is_list], LIST)
    text = items.values(np.arange(len(items.kinds)))
    lengths = np.zeros(len(which), np.int64)
    lengths[is_list] = items.counts
    if (numbers := spellings.plain_numbers(text)) is None:
        is_word = pc.invert(pc.match_substring_regex(text, spellings.PLAIN_NUMBER)).fill_null(False)
        owners = np.repeat(np.arange(len(which)), lengths)
        lengths[owners[is_word.to_numpy(zero_copy_only=False)]] = 0
        numbers = text.filter(lengths[owners] > 0).cast(pa.float64())
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    is_null = pa.array(kinds == NULL)
    return pa.ListArray.from_arrays(offsets, numbers, NUMBERS, mask=is_null)
