"""Parquet: batches of declared columns, and the bytes by which a position knows their rows."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from windshift.errors import InputError
from windshift.streams.files.arrow_types import cells_of, declare_types
from windshift.streams.files.cells import NUMBERS, without_rows
from windshift.streams.files.progress import CHUNK_CELLS, Progress
from windshift.streams.files.schema import Schema
from windshift.streams.files.spellings import TIMESTAMP
from windshift.streams.source import BadRow, Chunk

ROW_BYTES = 9  # of a row's fingerprint: a hash and a line end


def parquet_chunks(file: BinaryIO, progress: Progress) -> Iterator[Chunk]:
    schema, files = progress.schema, progress.files
    try:
        schema.start_file({})
        with progress.naming_the_file():
            table = _Table(file, schema)
        size = max(1, min(progress.chunk_rows(), CHUNK_CELLS // table.values_in_a_row))
        if not progress.has_unread_rows(lambda hashed: table.fingerprints(hashed, size)):
            return
        # The columns that tell its rows apart stay the same, whatever is ignored later.
        hashed = files.entry.get("columns") or schema.stored
        files.note(columns=hashed)
        for cells in table.batches([*schema.stored, *hashed], files.entry["lines"], size):
            rows, faults = schema.convert(cells)
            first = files.entry["lines"] + 1
            stop = len(rows) if progress.options.set_aside else min(faults, default=len(rows))
            bad = [
                BadRow(progress.name, first + i, why, ",".join(str(c[i]) for c in cells.values()))
                for i, why in sorted(faults.items())
                if i <= stop
            ]
            if faults:
                rows = without_rows(rows, [*faults, *range(stop, len(rows))])
            passed = _fingerprints([cells[name] for name in hashed])[: ROW_BYTES * stop]
            files.advance(passed, stop, len(rows), has_rows=stop > 0)
            yield from progress.outcome(rows, bad, (first + stop - 1) / table.row_count, "row")
        files.note(whole=progress.location.in_folder)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{progress.name} cannot be read as Parquet: {cause!r}") from None


class _Table:
    def __init__(self, file: BinaryIO, schema: Schema) -> None:
        self.schema = schema
        metadata = pq.read_metadata(file)
        self.row_count: int = metadata.num_rows
        stored = metadata.schema.to_arrow_schema()
        fields = [field for field in stored if not field.name.startswith("__index_level_")]
        names = schema.spelled([field.name for field in fields])
        schema.adopt(names)
        self._fields = dict(zip(names, fields, strict=True))
        read = {name: self._fields[name] for name in schema.stored}
        kinds = declare_types(schema, read)
        words = [f.name for n, f in read.items() if kinds[n] and n not in schema.columns.exact]
        self._file = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=words,
            buffer_size=1 << 18,
            pre_buffer=isinstance(file, pa.NativeFile),  # in a store, each read is a request
            coerce_int96_timestamp_unit="us",  # as nanoseconds, years past 2262 wrap round
        )
        self.values_in_a_row = 1
        if metadata.num_row_groups and (group := metadata.row_group(0)).num_rows:
            longest = max(group.column(i).num_values for i in range(group.num_columns))
            self.values_in_a_row = max(1, longest // group.num_rows)

    def fingerprints(self, names: Sequence[str], size: int) -> Iterator[bytes]:
        if names and all(name in self._fields for name in names):
            for cells in self.batches(names, 0, size):
                yield _fingerprints([cells[name] for name in names])

    def batches(self, names: Sequence[str], start: int, size: int) -> Iterator[dict[str, pa.Array]]:
        """The cells from row `start` on."""
        stored = {name: self._fields[name].name for name in names}
        for group in range(self._file.num_row_groups):
            if start >= (rows := self._file.metadata.row_group(group).num_rows):
                start -= rows
                continue
            for batch in self._file.iter_batches(
                size, [group], [*stored.values()], use_threads=False
            ):
                batch, start = batch[start:], max(0, start - len(batch))
                if len(batch):
                    yield {n: cells_of(self.schema, n, batch[field]) for n, field in stored.items()}


def _fingerprints(columns: list[pa.Array]) -> bytes:
    """A short line for each row, which does not depend on how the file groups or packs rows."""
    rows = np.zeros(len(columns[0]), [("hash", "<u8"), ("end", "u1")])
    total = np.zeros(len(rows), np.uint64)
    for column in columns:
        total += _hashes(column)
        total *= np.uint64(0x9E3779B97F4A7C15)
    rows["hash"], rows["end"] = total, 10
    return rows.tobytes()


def _hashes(column: pa.Array) -> np.ndarray:
    if column.null_count:
        hashes = np.zeros(len(column), np.uint64)
        hashes[column.is_valid().to_numpy(zero_copy_only=False)] = _hashes(column.drop_null())
        return hashes
    if not len(column):
        return np.zeros(0, np.uint64)
    if pa.types.is_dictionary(column.type):
        return _hashes(column.dictionary).take(column.indices.to_numpy())
    if column.type == NUMBERS:
        return _hashes(pc.list_element(column, 0))
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.cast(pa.uint64(), safe=False).to_numpy()
    if column.type in (pa.float64(), TIMESTAMP):
        return column.view(pa.uint64()).to_numpy().byteswap()  # a float's low bits are often 0
    text = column.cast(pa.large_binary())
    ends = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
    codes = np.frombuffer(text.buffers()[2], np.uint8)[ends[0] : ends[-1]]
    ends = ends - ends[0]
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(codes, dtype=np.uint64)])
    return np.diff(sums[ends]) << np.uint64(16) | np.diff(ends).astype(np.uint64)
