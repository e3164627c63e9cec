"""Columns that come with Arrow types, from Parquet or a database, as a schema's cells."""

from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import InputError
from windshift.streams.files.cells import NUMBERS, without_nan
from windshift.streams.files.schema import DATE, NUMBER, TEXT, Schema
from windshift.streams.files.spellings import TIMESTAMP

_CODABLE = (pa.string(), pa.binary(), pa.bool_(), pa.int8(), pa.int32(), pa.int64(), pa.float64())


def declare_types(schema: Schema, fields: Mapping[str, pa.Field]) -> dict[str, str | None]:
    """Tell the schema these columns' kinds, and return them."""
    kinds = {name: _kind(name, field.type) for name, field in fields.items()}
    zoned = [n for n, field in fields.items() if getattr(field.type, "tz", None)]
    schema.zoned += [name for name in zoned if name not in schema.kinds]
    schema.declare({name: kind for name, kind in kinds.items() if kind}, missing=[])
    schema.decimal = schema.options.decimal or "."
    return kinds


def cells_of(schema: Schema, name: str, column: pa.Array) -> pa.Array:
    kind, is_id = schema.kinds.get(name), name in schema.columns.exact
    if _is_embedding(column.type):
        column = column.cast(NUMBERS, safe=False)
        filled = pc.greater(pc.list_value_length(column), 0)
        return pc.if_else(filled, column, None) if filled.false_count else column
    if pa.types.is_dictionary(column.type) and (
        kind != TEXT or is_id or len(column.dictionary) > len(column)
    ):
        column = column.dictionary_decode()
    if column.type == pa.uuid() or (is_id and "binary" in str(column.type)):
        return pa.array(map(id_text, column.to_pylist()), pa.string())
    if pa.types.is_fixed_size_binary(column.type):
        column = column.cast(pa.binary())
    if pa.types.is_floating(column.type):
        column = without_nan(column if kind == TEXT else column.cast(pa.float64()))
    if kind in (NUMBER, DATE) and kind == _kind(name, column.type):
        return column.cast(pa.float64() if kind == NUMBER else TIMESTAMP, safe=False)
    coded = pa.types.is_dictionary(column.type)
    return column if coded or column.type in _CODABLE else column.cast(pa.string())


def id_text(value: UUID | bytes | None) -> str | None:
    """As a text file would spell it."""
    if not isinstance(value, bytes):
        return None if value is None else str(value)
    with suppress(UnicodeError):
        if (text := value.decode()).isprintable():
            return text
    return str(UUID(bytes=value)) if len(value) == 16 else value.hex()


def _is_embedding(type: pa.DataType) -> bool:
    is_a = pa.types
    is_list = is_a.is_list(type) or is_a.is_large_list(type) or is_a.is_fixed_size_list(type)
    return is_list and (is_a.is_floating(type.value_type) or is_a.is_integer(type.value_type))


def _kind(name: str, type: pa.DataType) -> str | None:
    """None where the values must show it."""
    is_a = pa.types
    if _is_embedding(type):
        return None
    if is_a.is_dictionary(type):
        return TEXT
    if is_a.is_integer(type) or is_a.is_floating(type) or is_a.is_decimal(type):
        return NUMBER
    if is_a.is_timestamp(type) or is_a.is_date(type):
        return DATE
    if is_a.is_nested(type) or is_a.is_duration(type):
        raise InputError(f"has a column {name!r} of type {type}; flatten it, or --ignore it")
    return None if is_a.is_null(type) else TEXT
