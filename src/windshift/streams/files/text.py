"""A text file, block by block: with each fault traced to its line."""

import os
import time
from bisect import bisect_left
from collections.abc import Iterator

from windshift.errors import require
from windshift.streams.files.arff import Arff
from windshift.streams.files.cells import Faults, without_rows
from windshift.streams.files.delimited import Delimited
from windshift.streams.files.jsonl import JsonLines
from windshift.streams.files.layout import MAX_ROW_LINES, Layout
from windshift.streams.files.lines import Lines, count_lines, line_bounds
from windshift.streams.files.positions import size_and_time
from windshift.streams.files.progress import Progress
from windshift.streams.files.unpacking import PIECE_BYTES
from windshift.streams.source import MAX_LINE_BYTES, BadRow, Chunk

_BYTES_A_COLUMN = 1 << 15  # of a block, so that its cells outweigh each column's fixed cost
MAX_BLANK_LINES = 2_000_000  # in a row; a spreadsheet can leave a million
MAX_BLANK_BYTES = 128 << 20
# For how long after a file was written to its last line, if it has no end, may yet be finished.
SOUND_LINE_SECONDS, MALFORMED_LINE_SECONDS = 600, 86_400


class TextFile:
    def __init__(self, source: Lines, progress: Progress) -> None:
        self.source, self.progress = source, progress
        self.schema, self.files = progress.schema, progress.files
        self.name, self.options = progress.name, progress.options
        self.last_row = self.files.entry  # the entry as it stood after the latest row
        self.last_block = b""

    def chunks(self, format: str) -> Iterator[Chunk]:
        try:
            with self.progress.naming_the_file():
                layout = self._layout(format)
        except EOFError:
            return
        self._skip_what_was_read(layout)
        size = PIECE_BYTES
        while block := self.source.peek(size):
            line_count = count_lines(block)
            if line_count > (most := self.progress.chunk_rows()):
                size = int(0.9 * len(block) * most / line_count)
                continue
            wanted = min(_BYTES_A_COLUMN * len(self.schema.names), MAX_LINE_BYTES)
            size = wanted if size < wanted and line_count * wanted < most * len(block) else size
            is_last = len(block) == len(self.source.buffer)
            if is_last and (totals := layout.totals_start(block, self.last_block)) is not None:
                block = block[:totals]
                line_count = count_lines(block)
            if not block:
                line = self.files.entry["lines"] + 1
                self.progress.warn(f"has totals on line {line}, which is passed over.")
                if not self.source.live:
                    break  # unread, as rows may take its place when the file grows
                self._pass(totals_row := bytes(self.source.buffer), count_lines(totals_row))
                continue
            cells = layout.quick(block, line_count) if line_count else None
            rows, faults = self.schema.convert(cells) if cells else (None, {})
            if rows is None or faults or layout.check(rows):
                before = self.source.offset
                yield from self._parsed(layout, block)
                if self.source.offset == before:
                    break
            else:
                self._pass(block, line_count, len(rows), has_rows=True)
                yield self.progress.chunk(rows, [], self._share())
            entry, last_row = self.files.entry, self.last_row
            require(
                entry["lines"] - last_row["lines"] <= MAX_BLANK_LINES
                and entry["bytes"] - last_row["bytes"] <= MAX_BLANK_BYTES,
                f"{self.name} has too many blank lines in a row, up to line {entry['lines']}",
            )
        with self.progress.naming_the_file():
            layout.finish()
        self.files.note(whole=not self.source.buffer)

    def _may_grow(self, seconds: float) -> bool:
        is_on_disk = self.progress.location.inode is not None  # a store's objects appear whole
        if not (self.progress.resumable and is_on_disk) or self.source.is_packed:
            return False
        return abs(time.time() - os.fstat(self.source.file.fileno()).st_mtime) < seconds

    def _leaves_last_row(self, layout: Layout, is_malformed: bool) -> bool:
        """Whether a row with no line end is left for a later run."""
        if self.progress.location.name in self.progress.revisited:  # its writer has moved on
            return is_malformed
        if is_malformed:
            return self._may_grow(MALFORMED_LINE_SECONDS)
        return not layout.rows_end_themselves and self._may_grow(SOUND_LINE_SECONDS)

    def _layout(self, format: str) -> Layout:
        if format == "arff":
            return Arff(self.source, self.schema)
        if format == "jsonl":
            return JsonLines(self.schema, self.source.live)
        delimiter = self.options.delimiter or ("\t" if self.options.format == "tsv" else None)
        return Delimited(self.source, self.schema, delimiter)

    def _skip_what_was_read(self, layout: Layout) -> None:
        entry = self.files.entry
        if not entry["bytes"]:
            self._pass(layout.preamble, count_lines(layout.preamble))
            return
        self.source.seek(entry["bytes"])
        if entry["last_byte"] == "\n" or not (block := self.source.peek(1)):
            return
        rest = block.splitlines(keepends=True)[0]
        if entry["last_byte"] == "\r":
            self._pass(rest if rest == b"\n" else b"", 0)
        else:
            self._pass(rest, count_lines(rest))
            if rest.strip():
                self.progress.warn(
                    f"had line {entry['lines'] + 1} read before its end was written; "
                    "it is not read again."
                )

    def _parsed(self, layout: Layout, block: bytes) -> Iterator[Chunk]:
        """Read a block in a way that can say where each fault is."""
        final = False
        while True:
            bounds = line_bounds(block)
            count = len(bounds) - 1
            with self.progress.naming_the_file():
                parsed = layout.parse(block, bounds, final)
            if parsed.unfinished != 0:
                break
            block, shorter = self.source.peek_past(block), block
            final = block == shorter or count > MAX_ROW_LINES or len(shorter) > MAX_LINE_BYTES
        faults = {range(line, line + 1): why for line, why in parsed.faults.items()}
        rows = self.schema.no_rows()
        wrong: Faults = {}
        if row_count := len(parsed.starts):
            rows, wrong = self.schema.convert(parsed.cells)
            wrong = layout.check(rows) | wrong | parsed.wrong
            faults |= {parsed.span(row): why for row, why in wrong.items()}
        stop, first_line = parsed.unfinished or count, self.files.entry["lines"] + 1
        spans = [*faults, parsed.span(-1)] if row_count else faults
        last = next((span for span in spans if span.stop == count), None)
        is_open = last and stop == count and not block.endswith((b"\n", b"\r"))
        left = last if is_open and self._leaves_last_row(layout, last in faults) else None
        stop, bad = left.start if left else stop, []
        for span in sorted(faults.keys() - {left}, key=lambda span: span.start):
            shown = self.schema.decoded(
                block[bounds[span.start] : bounds[span.stop]].rstrip(b"\r\n")
            )
            bad.append(BadRow(self.name, first_line + span.start, faults[span], shown))
            if not self.options.set_aside:
                stop = span.start
                break
        unwanted = [*wrong, *range(bisect_left(parsed.starts, stop), row_count)]
        rows = without_rows(rows, unwanted) if unwanted else rows
        passed = block[: bounds[stop]]
        has_rows = bool(len(rows) or (bad and self.options.set_aside))
        line_count = stop - (bool(passed) and not passed.endswith((b"\n", b"\r")))
        self._pass(passed, line_count, len(rows), has_rows)
        yield from self.progress.outcome(rows, bad, self._share(), "line")
        if left and not stop:
            line = self.files.entry["lines"] + 1
            self.progress.warn(f"has no end to line {line}, which is left for a later run.")
            status = os.fstat(self.source.file.fileno())
            self.files.note(unfinished=None if left in faults else size_and_time(status))
            yield self.progress.chunk(self.schema.no_rows(), [], self._share())

    def _pass(self, passed: bytes, line_count: int, rows: int = 0, has_rows: bool = False) -> None:
        if passed:
            self.source.drop(len(passed))
            self.files.advance(passed, line_count, rows, has_rows)
            self.source.line = self.files.entry["lines"] + 1
            self.files.note(last_byte=chr(passed[-1]), decimal=self.schema.decimal)
        if has_rows:
            self.last_row, self.last_block = self.files.entry, passed

    def _share(self) -> float:
        if self.source.live:
            return 0
        taken = self.source.offset / max(self.source.offset + len(self.source.buffer), 1)
        return taken * self.source.file.tell() / (self.progress.location.size or 1)
