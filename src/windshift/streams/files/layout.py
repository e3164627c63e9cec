"""What the text formats have in common."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.csv

from windshift.streams.files.cells import Faults
from windshift.streams.files.schema import NUMBER, TEXT, Schema

MAX_ROW_LINES = 10_000  # past this, a quote is taken never to close


@dataclass
class Parsed:
    """A block of lines, split into cells. Lines are counted from 0."""

    cells: dict[str, pa.Array] = field(default_factory=dict)
    starts: Sequence[int] | np.ndarray = ()  # the first line of each row of cells
    stops: Sequence[int] | np.ndarray = ()  # the line after each
    wrong: Faults = field(default_factory=dict)  # by row of cells
    faults: Faults = field(default_factory=dict)  # by line, for those that gave no row
    unfinished: int | None = None  # the first line of a row that is left for the next block

    def span(self, row: int) -> range:
        return range(self.starts[row], self.stops[row])


class Layout:
    """A text format. It is made from the top of a file, of which `preamble` holds no rows."""

    preamble = b""
    rows_end_themselves = False  # so that a last line that parses is whole, with no line end

    def totals_start(self, block: bytes, before: bytes) -> int | None:
        """Where a last row of totals starts. `before` is the rows before the block."""
        return None

    def quick(self, block: bytes, line_count: int) -> dict[str, pa.Array] | None:
        """The cells of a block with nothing odd in it, at Arrow's speed."""
        return None

    def parse(self, block: bytes, bounds: np.ndarray, final: bool) -> Parsed:
        """`bounds` are of its lines. `final`: no more can come to finish the first row."""
        raise NotImplementedError

    def check(self, rows: pa.RecordBatch) -> Faults:
        return {}

    def finish(self) -> None:
        """Called after the last row."""


def arrow_cells(
    block: bytes, schema: Schema, names: list[str], delimiter: str, quote: str, spare: int = 0
) -> dict[str, pa.Array] | None:
    """The stream's columns as floats or bytes, or None if Arrow cannot split or convert them."""
    types = {NUMBER: pa.float64(), TEXT: pa.dictionary(pa.int32(), pa.binary())}
    wanted = {name: types.get(schema.kinds.get(name, ""), pa.binary()) for name in schema.stored}
    wanted |= {name: pa.binary() for name in schema.columns.exact if name in wanted}
    empty = {f" {i}": pa.binary() for i in range(spare)}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                column_names=[*names, *empty], use_threads=False, block_size=len(block) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=quote),
            pyarrow.csv.ConvertOptions(
                column_types=wanted | empty,
                include_columns=[*wanted, *empty],
                null_values=schema.not_a_value,
                decimal_point=schema.decimal or ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not len(table) or any(table[name].unique().to_pylist() != [b""] for name in empty):
        return None
    return dict(zip(wanted, table.combine_chunks().to_batches()[0].columns, strict=False))


def spaced_quote(block: bytes, delimiter: str, quote: str) -> bool:
    """Whether a cell may have spaces before its opening quote, which Arrow would take as text."""
    codes = np.frombuffer(block, np.uint8)
    if b" " not in block or not ((codes[:-1] == ord(" ")) & (codes[1:] == ord(quote))).any():
        return False
    return bool(re.search(rf"[{re.escape(delimiter)}\r\n] +{quote}".encode(), b"\n" + block))


def transposed(rows: list[list[str]], names: list[str]) -> dict[str, pa.Array]:
    """Columns of bytes, from rows in which Latin-1 stands for bytes."""
    columns = zip(*rows, strict=False) if rows else [()] * len(names)
    return {
        name: pa.array(
            cells if "".join(cells).isascii() else [c.encode("latin-1") for c in cells], pa.binary()
        )
        for name, cells in zip(names, columns, strict=False)
    }


def wrong_width(count: int, names: list[str]) -> str:
    where = f"column {names[count]!r}" if count < len(names) else f"column {len(names) + 1}"
    return f"{where}: the row has {count} cells, not {len(names)}"
