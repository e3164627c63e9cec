"""Small operations on columns of cells, and the record of the rows that are malformed."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Faults = dict[int, str]  # why each malformed row is so, by its index
NUMBERS = pa.list_(pa.float64())


def without_rows(rows: pa.RecordBatch, unwanted: Iterable[int]) -> pa.RecordBatch:
    """The other rows, with no trace of these in a dictionary."""
    kept = np.ones(len(rows), bool)
    kept[np.fromiter(unwanted, int)] = False
    columns = rows.filter(kept).columns
    for place, column in enumerate(columns):
        if pa.types.is_dictionary(column.type):
            used = column.indices.dictionary_encode()
            words = column.dictionary.take(used.dictionary)
            columns[place] = pa.DictionaryArray.from_arrays(used.indices, words, safe=False)
    return pa.RecordBatch.from_arrays(columns, rows.schema.names)


def bytes_of(cells: pa.Array) -> bytes:
    """All that an array of bytes holds, which for a slice is more than its own cells."""
    return bytes(cells.buffers()[2] or b"")


def lists_of(name: str, column: pa.Array, length: int, faults: Faults) -> pa.Array:
    lists = pa.nulls(len(column), NUMBERS)
    if column.type == NUMBERS:
        fits = pc.equal(pc.list_value_length(column), length)
        lists = column if not fits.false_count else pc.if_else(fits, column, lists)
    record_faults(faults, name, column, lists, f"is not a list of {length:,} numbers; see --ignore")
    return lists


def respelled(coded: pa.Array, spelling: pa.Array) -> pa.Array:
    """`coded` with a new spelling for each word. Some may now be equal, or null."""
    words = spelling.dictionary_encode()
    same = len(words.dictionary) == len(spelling)
    indices = coded.indices if same else words.indices.take(coded.indices)
    return pa.DictionaryArray.from_arrays(indices, words.dictionary, safe=False)


def nulled(values: pa.Array, unwanted: pa.Array) -> pa.Array:
    found = pc.is_in(values, unwanted)
    if not found.true_count:
        return values
    return pc.if_else(found, pa.nulls(len(values), values.type), values)


def without_nan(floats: pa.Array) -> pa.Array:
    is_nan = pc.is_nan(floats)
    return pc.if_else(is_nan, None, floats) if is_nan.true_count else floats


def record_faults(faults: Faults, name: str, cells: pa.Array, read: pa.Array, why: str) -> None:
    """Record the rows that have a cell from which nothing was read."""
    if read.null_count > cells.null_count:
        rows = pc.indices_nonzero(pc.and_(cells.is_valid(), read.is_null()))
        for row, cell in zip(rows.to_pylist(), cells.take(rows).to_pylist(), strict=True):
            faults.setdefault(row, f"column {name!r}: {str(cell)[:60]!r} {why}")
