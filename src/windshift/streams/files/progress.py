"""How far a reading has got, and the chunks that carry it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa

from windshift.errors import InputError, require
from windshift.overview import counted
from windshift.streams.files.digests import Digest, FolderRows
from windshift.streams.files.locations import Location
from windshift.streams.files.positions import Content, FilePositions, row_count
from windshift.streams.files.schema import Schema
from windshift.streams.source import BadRow, Chunk, Columns, ReadOptions

CHUNK_ROWS = 1 << 17
CHUNK_CELLS = 1 << 22
log = logging.getLogger("windshift")


class Progress:
    """A `preview` reads ahead, and records and says nothing."""

    def __init__(
        self,
        columns: Columns,
        options: ReadOptions,
        position: dict[str, Any] | None,
        locations: Sequence[Location],
        preview: bool = False,
    ) -> None:
        self.options, self.resumable = options, position is not None
        self.preview = preview
        self.schema = Schema(columns, options, position or {}, self.warn)
        self.schema.more_files = len(locations) > 1
        self.schema.settle_partitions([file.partition for file in locations])
        self.locations = {file.name: file for file in locations}
        self.folder_rows: FolderRows | None = None
        if position is not None and not preview and any(file.in_folder for file in locations):
            self.folder_rows = FolderRows(columns, position)
        self.files = FilePositions(position or {}, recording=not preview)
        self.any_rows = bool(position)
        self.revisited: set[str] = set()  # files that are read only for a last line left unread
        self.finds_overlaps = False  # rows are compared too, so an edited file can be read
        self.rows_read_before = 0  # under the same names
        self.empty: list[str] = []  # the files that had no rows
        self.location, self.name = Location(""), ""  # of the file being read
        self.rows_compacted = 0  # passed over, as their old files had them
        self._before, self._said = 0, ("", "")

    @cached_property
    def total_size(self) -> int | None:
        """None with a pipe."""
        files = self.locations.values()
        return sum(file.size for file in files) if all(file.path for file in files) else None

    def pass_untouched(self) -> set[str]:
        """Leave out the files of folders that need not be opened, and give their paths."""
        old = [f for f in self.locations.values() if f.in_folder and self.files.is_untouched(f)]
        return {str(self.locations.pop(file.name).path) for file in old}

    def start(self, path: str) -> None:
        self._before += self.location.size
        self.location, self.name = self.locations[path], "standard input" if path == "-" else path
        self.schema.partition = self.location.partition

    def finish(self) -> None:
        entry = self.files.entry
        if self.folder_rows and entry.get("whole"):
            self.folder_rows.finish(entry["path"])
        if not (entry["marks"] or entry.get("unfinished") or self.location.in_folder):
            self.empty.append(self.name)

    def has_unread_rows(self, content: Content) -> bool:
        """Find where earlier readings of this file's content stopped."""
        files, path = self.files, self.location.path
        files.open(self.location, content)
        is_compacted = self.folder_rows and self.folder_rows.has_repeats(path)
        files.is_edited = files.is_edited and not is_compacted
        if not self.finds_overlaps:
            self.refuse_if_edited()
        rows = counted(files.entry["rows"], "row")
        if files.origin and files.origin == path:
            self.rows_read_before += files.entry["rows"]
        elif is_compacted:
            self.rows_compacted += files.entry["rows"]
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
        count = len(rows)
        if self.folder_rows and self.location.in_folder and count:
            rows = self._new_rows(rows, self.folder_rows)
        position, done = {} if self.preview else self.position(), None
        if self.total_size is not None:
            done = self._before + min(share, 1) * self.location.size
            done = min(done / max(self.total_size, 1), 1)
        return Chunk(rows, position, done, bad, repeats=count - len(rows))

    def _new_rows(self, rows: pa.RecordBatch, folder_rows: FolderRows) -> pa.RecordBatch:
        """Add the latest rows to the file's digest, and leave out those that were read before."""
        entry, (hashes, times) = self.files.entry, folder_rows.hashed(rows)
        self.files.note(digest=Digest(*entry.get("digest", ())).extended(hashes, times))
        if (stored := folder_rows.stored_hashes(rows, times, self.schema)) is not None:
            self.files.note(stored=Digest(*entry.get("stored", ())).extended(stored, times))
        repeats = folder_rows.repeats(entry["path"], entry["rows"] - len(rows), len(rows))
        folder_rows.remember(hashes[~repeats])
        self.rows_compacted += int(repeats.sum())
        return rows.filter(~repeats) if repeats.any() else rows

    def position(self) -> dict[str, Any]:
        folders = self.folder_rows.saved() if self.folder_rows else {}
        return {**self.schema.saved(), **folders, "files": list(self.files.entries)}

    def chunk_rows(self) -> int:
        return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(self.schema.width(), 1)))

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        """A format says what is wrong, as in "has no @data line"; this says with which file."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name} {str(error).removeprefix(self.name + ' ')}") from None
