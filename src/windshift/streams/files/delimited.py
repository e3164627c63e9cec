"""CSV and TSV: where the table starts, and its cells."""

import csv
import os
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from windshift.errors import InputError, require
from windshift.streams.files.annotations import is_units, totals_word
from windshift.streams.files.layout import (
    MAX_ROW_LINES,
    Layout,
    Parsed,
    arrow_cells,
    spaced_quote,
    transposed,
    wrong_width,
)
from windshift.streams.files.lines import Lines, count_lines
from windshift.streams.files.schema import Schema, folded
from windshift.streams.files.spellings import looks_like_a_value
from windshift.streams.source import MAX_COLUMNS, MAX_LINE_BYTES

DELIMITERS = "\t;,|"  # in order of preference: a comma is likeliest to be there for other reasons
HEADER_LINES = 100


class Delimited(Layout):
    def __init__(self, source: Lines, schema: Schema, delimiter: str | None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
        self.schema, options = schema, schema.options
        self.delimiter = delimiter or ","
        self._given = delimiter
        self._rereads_left = 3_000_000  # lines that stray quotes may make us read again
        has_header = options.header and not options.names
        block = source.peek(1 << 18)
        while not (top := self._top(block, has_header, final=False)):
            longer = source.peek_past(block)
            if longer == block or count_lines(block) > HEADER_LINES or len(block) > MAX_LINE_BYTES:
                top = self._top(block, has_header, final=True)
                break
            block = longer
        if not top:
            require(count_lines(block) < HEADER_LINES, f"starts with {HEADER_LINES} blank lines")
            raise EOFError
        self.preamble, header, first = top
        if has_header:
            width = max(_filled_width(header), _filled_width(first[: len(header)]))
            names = [schema.decoded(name.encode("latin-1")) for name in header[:width]]
        else:
            names = _given_names(options.names)
            require(len(names) <= len(first), f"has {len(first)} columns, fewer than --names gives")
            names += [""] * (len(first) - len(names))
        self.names = schema.spelled(names)
        self._spare = max(0, len(first) - len(names))  # empty cells at the end of every row
        hint = " (if those are not its names, see --no-header, --names, --delimiter)"
        schema.adopt(self.names, hint if has_header else "")
        schema.expects_decimal_comma = self.delimiter == ";"
        # Files that were joined repeat their header. One name, or numbers, could be a row.
        self._header = b""
        if len(header) > 1 and not all(map(looks_like_a_value, header)):
            self._header = self.preamble.removeprefix(BOM_UTF8).splitlines()[-1]
        if has_header:
            self._pass_units(block[len(self.preamble) :])

    def totals_start(self, block: bytes, before: bytes) -> int | None:
        rows = block.rstrip(b" \r\n" + self.delimiter.encode())
        start = max(rows.rfind(b"\n"), rows.rfind(b"\r")) + 1
        cells = next(self._records([rows[start:]]))[0]
        word = totals_word([cell.encode("latin-1").decode(errors="replace") for cell in cells])
        # A word that earlier rows have is just a category.
        return start if word and word.encode() not in before + block[:start] else None

    def _pass_units(self, block: bytes) -> None:
        lines = block[: 1 << 20].splitlines(keepends=True)[:20]
        (units, length), *records = self._records(lines)
        below = [row for row, _ in records if len(row) >= len(self.names) and not _is_blank(row)]
        named = (*self.schema.columns.exact, *self.schema.columns.text)
        roles = {column for column, name in enumerate(self.names) if name in named}
        if len(below) > 1 and is_units(units, below, roles):
            line = count_lines(self.preamble) + 1
            self.schema.warn(f"has units on line {line}, which is passed over.")
            self.preamble += b"".join(lines[:length])

    def quick(self, block: bytes, line_count: int) -> dict[str, pa.Array] | None:
        if self._header and self._header in block:
            return None
        quoted = b'"' in block
        if quoted:
            last = block[block.rfind(b"\n", 0, -1) + 1 :].splitlines(keepends=True)[-1:]
            if spaced_quote(block, self.delimiter, '"') or next(self._records(last))[1] > 1:
                return None
        cells = arrow_cells(block, self.schema, self.names, self.delimiter, '"', self._spare)
        if not cells or (quoted and len(next(iter(cells.values()))) != line_count):
            return None
        may_be_blank = self.schema.columns.only  # which then says nothing of the whole row
        return cells if may_be_blank or any(map(_never_blank, cells.values())) else None

    def parse(self, block: bytes, bounds: np.ndarray, final: bool) -> Parsed:
        lines, width = block.splitlines(keepends=True), len(self.names)
        parsed, rows, starts, stops = Parsed(), [], [], []
        read = [i for i, name in enumerate(self.names) if not self.schema.columns.skips(name)]
        start, records = 0, self._records(lines)
        while start < len(lines):
            row, length = next(records)
            span = range(start, start + length)
            if span.stop > len(lines) and (start or not final):
                parsed.unfinished = start
                break
            fits = len(row) >= width and _is_blank(row[width:]) and length <= MAX_ROW_LINES
            if length > 1 and not (fits and self._well_quoted(lines[start : span.stop])):
                # Blame this line alone, so that a stray quote does not take good rows with it.
                parsed.faults[start] = "a quote is opened and not properly closed"
                start, records = start + 1, self._records(lines, start + 1)
                self._rereads_left -= length
                require(self._rereads_left > 0, "has too many quotes that are never closed")
                continue
            is_header = lines[start].removeprefix(BOM_UTF8).rstrip(b"\r\n") == self._header
            if fits and not is_header and any(row[i].strip(" \t") for i in read):
                rows.append(row)
                starts.append(start)
                stops.append(span.stop)
            elif not fits and not _is_blank(row):
                parsed.faults[start] = wrong_width(len(row), self.names)
            start = span.stop
        self._rereads_left += 100 * len(rows)
        parsed.cells, parsed.starts, parsed.stops = transposed(rows, self.names), starts, stops
        return parsed

    def _records(self, lines: Sequence[bytes], first: int = 0) -> Iterator[tuple[list[str], int]]:
        """Each row, with the number of lines it takes: one too many if it never ends.

        Latin-1 stands for bytes here. Only the cells that are used get decoded.
        """
        text = chain((lines[i].decode("latin-1") for i in range(first, len(lines))), [""])
        reader, start = csv.reader(text, delimiter=self.delimiter, skipinitialspace=True), 0
        for row in reader:
            yield row, reader.line_num - start
            start = reader.line_num

    def _well_quoted(self, lines: list[bytes]) -> bool:
        cell = rf'(?: *+"(?:[^"]++|"")*+" *+|(?! *")[^{re.escape(self.delimiter)}\r\n]*+)'
        row = rf"{cell}(?:{re.escape(self.delimiter)}{cell})*+[\r\n]*"
        return bool(re.fullmatch(row.encode(), b"".join(lines)))

    def _top(
        self, block: bytes, has_header: bool, final: bool
    ) -> tuple[bytes, list[str], list[str]] | None:
        """What precedes the rows, the header's cells and the first row's; None if too few lines.

        The header is the first line with the columns that the options name. Failing that, it is
        the first that is as wide as most lines below it, and is not mostly empty.
        """
        bom = BOM_UTF8 if block.startswith(BOM_UTF8) else b""
        lines = block[len(bom) :].splitlines(keepends=True)[: 2 * HEADER_LINES]
        wanted = set(map(folded, self.schema.columns.required))
        likely = None
        for start, line in enumerate(lines[:HEADER_LINES]):
            self.delimiter = self._given or _delimiter(line, has_header)
            require(
                line.count(self.delimiter.encode()) <= 20 * MAX_COLUMNS,
                f"has more than the limit of {MAX_COLUMNS:,} columns",
            )
            records = self._records(lines, start)
            row, length = next(records)
            if _is_blank(row):
                continue
            if not has_header:
                return bom + b"".join(lines[:start]), [], row
            below = list(islice((cells for cells, _ in records if not _is_blank(cells)), 20))
            top = bom + b"".join(lines[: start + length]), row, below[0] if below else []
            raw = [cell.encode("latin-1") for cell in row]
            cells = {folded(c.decode(e, "replace")) for c in raw for e in ("utf-8", "cp1252")}
            fits = _heads(row, below, self.delimiter)
            if wanted and wanted <= cells and (fits or len(wanted) > 1 or len(cells) > 2):
                return top if below or final else None
            if not likely or (fits and not likely[0]):
                likely = fits, top, self.delimiter
                if fits and not wanted:
                    break
        if not likely or not (final or (likely[0] and (not wanted or len(lines) > 20))):
            return None
        _, top, self.delimiter = likely
        require(
            wanted or not _looks_like_data(top[1]),
            "starts with numbers where column names should be; give --no-header or --names",
        )
        return top


def _never_blank(cells: pa.Array) -> bool:
    if cells.type == pa.float64():
        return not cells.null_count
    values = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
    lengths = pc.binary_length(pc.ascii_trim(values.view(pa.string()), " \t"))
    return bool(pc.min(lengths).as_py())


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(" \t")


def _filled_width(row: list[str]) -> int:
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip(" \t")), 0)


def _delimiter(line: bytes, is_header: bool) -> str:
    sniffer = csv.Sniffer()
    unquoted = re.sub('"[^"]*"?|\'', "", line[: 1 << 16].decode("latin-1")).rstrip("\r\n")
    # In a row of data, decimal commas may outnumber the delimiter.
    sniffer.preferred = sorted(DELIMITERS, key=lambda mark: -unquoted.count(mark) * is_header)
    try:
        return sniffer.sniff(unquoted, DELIMITERS).delimiter
    except csv.Error:
        return ","


def _heads(row: list[str], below: list[list[str]], delimiter: str) -> bool:
    """Whether `row` could be the header of the rows below it, rather than a title."""
    if not below:
        return False
    width = Counter(map(len, reversed(below))).most_common(1)[0][0]
    used = max(_filled_width(cells[:width]) for cells in below)
    if width == 1 and any(mark in below[-1][0] for mark in DELIMITERS.replace(delimiter, "")):
        return False
    named = sum(bool(cell.strip()) for cell in row)
    return used <= len(row) and _filled_width(row) <= width and 2 * named > used


def _looks_like_data(header: list[str]) -> bool:
    """Numbers that name columns rise from left to right, and are not alone."""
    numbers = [float(cell) for cell in header if re.fullmatch(r"-?\d+(\.\d+)?", cell, re.ASCII)]
    rising = numbers == sorted(set(numbers))
    return 2 * len(numbers) >= len(header) and not (rising and all(n % 1 == 0 for n in numbers))


def _given_names(names: str | Sequence[str] | None) -> list[str]:
    if not isinstance(names, str):
        return list(names or ())
    if "," in names and not os.path.exists(names):
        return names.split(",")
    try:
        lines = Path(names).read_text("utf-8-sig").strip().splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot take --names from {names}: {error}") from None
    rows = [row for row in csv.reader(lines) if row]
    return rows[0] if len(rows) == 1 else [row[0] for row in rows]
