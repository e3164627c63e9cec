"""How far a reading has got, and the chunks that carry it."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from windshift.errors import InputError, require
from windshift.overview import counted
from windshift.streams.files.positions import Content, FilePositions, row_count
from windshift.streams.files.schema import Schema
from windshift.streams.source import BadRow, Chunk, Columns, ReadOptions

CHUNK_ROWS = 1 << 17
CHUNK_CELLS = 1 << 22
log = logging.getLogger("windshift")


class Progress:
    """`sizes` has None for a pipe. A `preview` reads ahead, and records and says nothing."""

    def __init__(
        self,
        columns: Columns,
        options: ReadOptions,
        position: dict[str, Any] | None,
        sizes: Mapping[str, int | None],
        preview: bool = False,
    ) -> None:
        self.options, self.sizes, self.resumable = options, sizes, position is not None
        self.preview = preview
        self.schema = Schema(columns, options, position or {}, self.warn)
        self.schema.more_files = len(sizes) > 1
        self.files = FilePositions(position or {}, recording=not preview)
        self.any_rows = bool(position)
        self.revisited: set[str] = set()  # files that are read only for a last line left unread
        self.finds_overlaps = False  # rows are compared too, so an edited file can be read
        self.rows_read_before = 0  # under the same names
        self.empty: list[str] = []  # the files that had no rows
        self.path = self.name = ""  # of the file being read
        self._before, self._said = 0, ("", "")
        self._total = None if None in sizes.values() else sum(filter(None, sizes.values()))

    def start(self, path: str) -> None:
        self._before += self.sizes.get(self.path) or 0
        self.path, self.name = path, "standard input" if path == "-" else path

    def has_unread_rows(self, content: Content) -> bool:
        """Find where earlier readings of this file's content stopped."""
        files = self.files
        path = None if self.sizes[self.path] is None else os.path.abspath(self.path)
        files.open(path, content)
        if not self.finds_overlaps:
            self.refuse_if_edited()
        rows = counted(files.entry["rows"], "row")
        if files.origin and files.origin == path:
            self.rows_read_before += files.entry["rows"]
        elif files.origin:
            self.warn(f"starts with the {rows} already read from {files.origin}: passed over.")
        elif files.lookalike and not files.is_edited:
            rows, other = counted(row_count(files.lookalike), "row"), files.lookalike["path"]
            self.warn(
                f"starts with the same {rows} as {other}. So short a match is no proof of a copy: "
                "no row is passed over for it."
            )
        return not files.entry.get("whole")

    def refuse_if_edited(self) -> None:
        require(
            not self.files.is_edited,
            f"{self.name} has changed in the part that was already read, so its rows would be "
            "counted twice; restore that part, or start again with a new --state",
        )

    def warn(self, predicate: str) -> None:
        """Say something of the file being read."""
        if not self.preview and (self.name, predicate) != self._said:
            self._said = self.name, predicate
            log.warning("%s %s", self.name, predicate)

    def outcome(
        self, rows: pa.RecordBatch, bad: list[BadRow], share: float, unit: str
    ) -> Iterator[Chunk]:
        aside = bad if self.options.set_aside else []
        if len(rows) or aside:
            yield self.chunk(rows, aside, share)
        if bad and not aside:
            where = f"{self.name}, {unit} {bad[0].line}"
            raise InputError(f"{where}, {bad[0].reason} (--bad-rows FILE sets such rows aside)")

    def chunk(self, rows: pa.RecordBatch, bad: list[BadRow], share: float) -> Chunk:
        self.any_rows = True
        position = {} if self.preview else self.position()
        if self._total is None:
            return Chunk(rows, position, None, bad)
        done = self._before + min(share, 1) * (self.sizes[self.path] or 0)
        return Chunk(rows, position, min(done / max(self._total, 1), 1), bad)

    def position(self) -> dict[str, Any]:
        return {**self.schema.saved(), "files": list(self.files.entries)}

    def chunk_rows(self) -> int:
        return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(self.schema.width(), 1)))

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        """A format says what is wrong, as in "has no @data line"; this says with which file."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name} {str(error).removeprefix(self.name + ' ')}") from None
