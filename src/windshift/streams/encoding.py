"""A table's features as raw floats, a part at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats
from windshift.streams.columns import Column
from windshift.streams.features import AnyColumn, Features
from windshift.streams.free_text import FreeText, joined
from windshift.streams.tables import Table
from windshift.streams.values import NUMBER, TEXT, VECTOR
from windshift.streams.vectors import VectorColumn

_PART_VALUES = 1 << 22
_PART_ROWS = 8192  # where the rows may become Python objects


class Part(NamedTuple):
    rows: slice
    raw: Floats  # by feature and row, in either memory order; it may have a spare row
    text: FreeText | None


def encoded(features: Features, table: Table, names: list[str]) -> Iterator[Part]:
    """The columns `names`. All are checked now, and nothing changes until a part is asked for."""
    arrivals: dict[int, dict[str, Any]] = {}  # by the row at which they need a place
    for name in names:
        column = features.columns.get(name)
        if column is None or (not column.kind and table.matrix is None):
            row, value = table.first_value(name)
            if features.is_new(name, value):
                arrivals.setdefault(row, {})[name] = value
    new = {name: value for values in arrivals.values() for name, value in values.items()}
    columns = features.columns | features.new_columns(new)[0]
    for name in names if table.matrix is None else []:
        if name in columns:
            columns[name].check(table.column(name))
    return _parts(features, table, set(names), arrivals)


def _parts(
    features: Features, table: Table, present: set[str], arrivals: dict[int, dict[str, Any]]
) -> Iterator[Part]:
    """A part starts wherever a column does, as it would if the rows came singly."""
    dropped, start = features.follow(present, whole=table.library != "records"), 0
    while start < table.rows:
        if dropped or start in arrivals:
            features.change(arrivals.pop(start, {}), dropped)
            dropped = []
        size = max(1024, _PART_VALUES // (len(features.names) + 16))
        size = min(size, _PART_ROWS) if features.held else size
        rows = slice(start, start := min(start + size, table.rows, *arrivals))
        columns = [column for column in features.watched if column.name in present]
        if _is_matrix(features, table, columns):
            yield Part(rows, _matrix_part(table, rows, columns, len(features.names)), None)
        else:
            yield _part(features, table, rows, columns)


def _is_matrix(features: Features, table: Table, columns: list[AnyColumn]) -> bool:
    if table.matrix is None or any(column.kind in (TEXT, VECTOR) for column in columns):
        return False
    # Only a column at a time keeps what is needed to hand integers back.
    floats = table.library == "numpy" and table.matrix.dtype.kind == "f"
    return floats or table.library == "scipy" or not features.held


def _part(features: Features, table: Table, rows: slice, columns: list[AnyColumn]) -> Part:
    count, width = rows.stop - rows.start, len(features.names)
    has_vectors = any(column.kind == VECTOR for column in columns)
    raw = np.empty((count, width)).T if has_vectors else _by_feature(width, count)
    if sum(column.width for column in columns) < width:
        raw[:] = np.nan
    texts = {}
    for column in columns:
        j, values = column.start, table.column(column.name)[rows]
        if isinstance(column, VectorColumn):
            column.encode(values, raw[j : j + column.width].T)
        else:
            if text := column.encode(values, raw[j, :count]):
                texts[j] = text
            features.is_text[j] = column.kind == TEXT
    return Part(rows, raw, joined(texts, count, width) if texts else None)


def _matrix_part(table: Table, rows: slice, columns: list[AnyColumn], width: int) -> Floats:
    """A matrix of numbers is read where it lies, which saves converting each column."""
    block = table.matrix[rows].toarray() if table.library == "scipy" else table.matrix[rows]
    sources = [table.places[column.name] for column in columns]
    targets = [column.start for column in columns]
    whole, leading_nan = block.dtype.kind != "f", np.isnan(block[0]).tolist()
    for j, column in zip(sources, columns, strict=True):
        assert isinstance(column, Column)
        column.whole |= whole
        if not column.kind and not (leading_nan[j] and np.isnan(block[:, j]).all()):
            column.kind = NUMBER
    if block.strides[0] < block.strides[1]:  # as pandas has it
        raw = _by_feature(width, len(block))
        raw[np.delete(np.arange(width), targets)] = np.nan
        for source, target in zip(sources, targets, strict=True):
            raw[target, : len(block)] = block[:, source]
        return raw
    if sources == targets and block.shape[1] == width == len(columns):
        return np.ascontiguousarray(block, np.float64).T
    raw = np.full((len(block), width), np.nan)
    raw[:, targets] = block[:, sources]
    return raw.T


def _by_feature(features: int, rows: int) -> Floats:
    # An odd length keeps a row's values out of one another's way in the processor's cache.
    return np.empty((features, rows | 1))
