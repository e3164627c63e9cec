"""JSON objects as rows, from the lines of a file or the messages of a topic."""

import json
import logging
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import InputError
from windshift.streams.files.cells import NUMBERS, Faults, without_rows
from windshift.streams.files.layout import Layout, Parsed
from windshift.streams.files.schema import LIST, Schema, listed
from windshift.streams.source import MAX_COLUMNS, Columns, ReadOptions

# Numbers stay as written, so that a long id is exact and one typing rule serves every format.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
FEW_ROWS = 100  # too few to show that a named column does not exist, if more may come
_LONG_LIST = 16  # a shorter list of whole numbers is more likely ids than an embedding
log = logging.getLogger("windshift")


class JsonLines(Layout):
    """A key stays a column once it has been seen, and is null in the rows that lack it."""

    rows_end_themselves = True

    def __init__(self, schema: Schema, live: bool) -> None:
        self.schema, self._live = schema, live
        self._awaited: set[str] = set()
        self._has_lists = False
        schema.decimal = schema.options.decimal or "."

    def parse(self, lines: list[bytes], final: bool) -> Parsed:
        return self.parse_lines(lines, until_new_key=not self.schema.names)

    def parse_lines(self, lines: Sequence[bytes], until_new_key: bool) -> Parsed:
        """`until_new_key` stops where one comes late, so that it counts as an added column."""
        parsed, objects = Parsed(), {}
        for number, line in enumerate(lines):
            if line and not line.isspace():
                try:
                    objects[number] = self._object(line.removeprefix(BOM_UTF8))
                except json.JSONDecodeError as error:
                    parsed.faults[number] = (
                        f"character {error.pos + 1}: not JSON Lines ({error.msg})"
                    )
                except (ValueError, RecursionError) as error:
                    parsed.faults[number] = str(error)
        if not objects:
            return parsed
        lists = self._embeddings(objects) if self._has_lists else set()
        if until_new_key:
            early = set(chain.from_iterable(islice(objects.values(), FEW_ROWS)))
            late = (number for number, row in objects.items() if not row.keys() <= early)
            if stop := next(late, None):
                parsed = self.parse_lines(lines[:stop], until_new_key=False)
                parsed.unfinished = stop
                return parsed
        keys = list(dict.fromkeys(chain.from_iterable(objects.values())))
        names = self.schema.spelled(keys)
        if not self.schema.names:
            self._adopt(names, patient=self._live and len(objects) < FEW_ROWS)
        self.schema.include(names)
        self._awaited.difference_update(names)
        key_of = dict(zip(names, keys, strict=True))
        parsed.spans = [range(number, number + 1) for number in objects]
        for name in self.schema.names:
            key = key_of.get(name, name)
            values = [row.get(key) for row in objects.values()]
            parsed.cells[name] = _number_lists(values) if key in lists else _strings(values)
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

    def _object(self, line: bytes) -> dict[str, Any]:
        if not isinstance(row := _decode(self.schema.decoded(line)), dict):
            raise ValueError("the line is not one JSON object")
        if b"[" in line or line.count(b"{") > 1:
            row = dict(islice(self._flat(row, ""), MAX_COLUMNS + 1))
        if b"\\ud" in line or b"\\uD" in line:  # half of a surrogate pair raises here
            ignore = self.schema.columns.ignore
            "".join(f"{key}{value}" for key, value in row.items() if key not in ignore).encode()
        return row

    def _flat(self, nest: dict | list, prefix: str) -> Iterator[tuple[str, Any]]:
        """A list of numerals stays whole, until `_embeddings` has judged its column."""
        for key, value in nest.items() if isinstance(nest, dict) else enumerate(nest):
            name = f"{prefix}{key}"
            if not isinstance(value, dict | list):
                yield name, value
            elif name in self.schema.columns.ignore:
                continue
            elif isinstance(value, list) and value and set(map(type, value)) <= {str, NoneType}:
                self._has_lists = True
                yield name, value
            else:
                yield from self._flat(value, f"{name}.")

    def _embeddings(self, objects: dict[int, dict[str, Any]]) -> set[str]:
        """The keys whose lists are embeddings. Other lists become a column for each item."""
        found = defaultdict(list)
        for row in objects.values():
            for key in [key for key, value in row.items() if type(value) is list]:
                found[key].append(row)
        embeddings = {key for key, rows in found.items() if self._is_embedding(key, rows)}
        for key in [key for key in found if key not in embeddings]:
            for row in found[key]:
                items = enumerate(row.pop(key)[: MAX_COLUMNS + 1])
                row.update((f"{key}.{i}", item) for i, item in items)
        return embeddings

    def _is_embedding(self, key: str, rows: list[dict[str, Any]]) -> bool:
        schema, columns = self.schema, self.schema.columns
        if key in schema.kinds:
            return schema.kinds[key].startswith(LIST)
        named = (*schema.names, *schema.kinds, *columns.needed, *columns.ignore)
        if any(name.startswith(f"{key}.") for name in named):  # its items are used one by one
            return False
        lists = _number_lists([row[key] for row in rows[:FEW_ROWS]])
        lengths, values = pc.list_value_length(lists).unique().to_pylist(), lists.flatten()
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
        try:
            parsed = self._layout.parse_lines(messages, until_new_key=False)
        except InputError as error:
            raise InputError(f"the stream {error}") from None
        faults = {i: "the message is empty" for i, raw in enumerate(messages) if not raw.strip()}
        faults |= parsed.faults
        if not parsed.spans:
            return self._schema.no_rows(), faults
        rows, wrong = self._schema.convert(parsed.cells)
        faults |= {parsed.spans[row].start: why for row, why in wrong.items()}
        return without_rows(rows, wrong) if wrong else rows, faults


def _number_lists(values: list[Any]) -> pa.Array:
    """An empty list stands for what is not a list of numbers, and fits no embedding."""
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        if all(value is None or type(value) is list for value in values):
            return pa.array(values, pa.list_(pa.string())).cast(NUMBERS)
    if len(values) == 1:
        return pa.array([[]], NUMBERS)
    return pa.concat_arrays([_number_lists([value]) for value in values])


def _strings(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except pa.ArrowTypeError:
        return pa.array([json.dumps(v) if type(v) is bool else v for v in values], pa.string())
