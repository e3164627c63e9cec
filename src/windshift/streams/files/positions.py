"""Which bytes of which files have been read, so that no row is counted twice.

A file is known by its content: the bytes of a text file, or a hash of each row of a Parquet file.
An entry holds the length and checksum of the part that was read. Entries are replaced, never
changed, so a position that was handed out stays true.
"""

import math
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from zlib import crc32

import numpy as np

from windshift.streams.files.locations import Location

Entry = dict[str, Any]
Hashed = tuple[str, ...]  # the columns behind a Parquet file's row hashes; none for text
Content = Callable[[Hashed], Iterator[bytes]]  # empty if the file has no such content
HEAD_BYTES = 4096
MARK_BYTES = 1024
SETTLE_SECONDS = 2
_SAMPLE_BYTES = 1 << 20
CHANCE_BITS = 10  # files may be taken for copies by chance in one stream of 2 ** 10


class FilePositions:
    def __init__(self, position: Mapping[str, Any], recording: bool) -> None:
        # Format 1 hashed all of the stream's columns, and did not list them in the entry.
        hashed = {"columns": position.get("names", [])}
        self.entries: list[Entry] = [
            entry if "last_byte" in entry or "rows" in entry else hashed | entry
            for entry in position.get("files", [])
        ]
        self.entry: Entry = {}
        self.is_edited = False  # the open file holds rows that were read, but not as its start
        self.lookalike: Entry | None = None  # it starts like this one, which proves nothing
        self.origin: str | None = None  # the path under which its start was read
        self._recording, self._slot = recording, 0
        self._by_path: dict[str, int] = {}
        self._by_head: dict[Hashed, dict[int, dict[int, set[int]]]] = defaultdict(dict)
        for slot in range(len(self.entries)):
            self._index(slot)

    def is_untouched(self, file: Location) -> bool:
        """Whether it was read to its end, and has not changed since."""
        slot, stamp = self._by_path.get(file.path or ""), _stamp(file)
        entry = {} if slot is None else self.entries[slot]
        return bool(stamp and entry.get("whole") and entry["stamp"] == stamp)

    def open(self, file: Location, content: Content) -> None:
        """Make `entry` the progress through a file, or through a pipe, which is always new."""
        path = file.path
        if self.entry and self._slot < len(self.entries):
            self._index(self._slot)
        self._slot, self.is_edited = len(self.entries), False
        self.lookalike = self.origin = None
        self.entry = {"path": path, "bytes": 0, "crc": 0, "lines": 0, "rows": 0, "marks": []}
        if path is None:
            return
        slot, stamp = self._by_path.get(path), _stamp(file)
        own = None if slot is None else self.entries[slot]
        known = own
        if not (own and stamp and own["stamp"] == stamp):
            known = self._longest_prefix(content, own, file)
            if own and own["marks"] and (known["bytes"] if known else 0) < own["bytes"]:
                self.is_edited = _holds_mark(own["marks"], content(_hashed(own)))
            known = known and {**known, "whole": False}
        if slot is not None and own and (not own["marks"] or (known and _same(known, own))):
            self._slot = slot
        if known and known["marks"] and not self.is_edited:
            self.origin = path if self._slot == slot else known["path"]
            self.entry = {**known, "rows": row_count(known)}
        self.entry = {**self.entry, "path": path, "stamp": stamp, "inode": _inode(file)}
        self.entry.pop("compacted", None)
        self.entry.pop("deleted", None)
        if file.in_folder:
            self.entry["partition"] = file.partition

    def advance(self, passed: bytes, lines: int, rows: int, has_rows: bool) -> None:
        """`has_rows` counts those that were set aside too."""
        entry = self.entry
        marks = entry["marks"]
        size, crc = entry.get("head", (0, 0))
        if not marks:  # past the header, which files share
            head = passed[:HEAD_BYTES] if has_rows else passed
            size, crc = size + len(head), crc32(head, crc)
        if has_rows:
            marks = [*marks, _mark(passed, first=True), _mark(passed, first=False)]
            # A row or two could recur by chance in a long file.
            least = min(MARK_BYTES // 8, (entry["bytes"] + len(passed)) // 32)
            marks = [mark for mark in marks if mark[0] >= least] or marks
            marks = [marks[0], marks[-1]]
        self.note(
            bytes=entry["bytes"] + len(passed),
            crc=crc32(passed, entry["crc"]),
            head=[size, crc],
            lines=entry["lines"] + lines,
            rows=entry["rows"] + rows,
            marks=marks,
            unfinished=None,
        )

    def note(self, **facts: object) -> None:
        entry = self.entry = {**self.entry, **facts}
        is_done = "partition" in entry and entry.get("whole")  # even with no rows
        is_kept = entry["marks"] or entry.get("unfinished") or is_done
        if self._recording and entry["path"] and is_kept:
            self.entries[self._slot : self._slot + 1] = [entry]

    def _index(self, slot: int) -> None:
        entry = self.entries[slot]
        self._by_path[entry["path"]] = slot
        if entry["marks"]:
            size, crc = entry["head"]
            self._by_head[_hashed(entry)].setdefault(size, {}).setdefault(crc, set()).add(slot)

    def _longest_prefix(self, content: Content, own: Entry | None, file: Location) -> Entry | None:
        """The entry that covers the most rows at the start of this content, and not by chance."""
        proven = []
        needed = CHANCE_BITS + 2 * math.log2(len(self.entries) or 1)  # any pair could match
        for hashed, heads in self._by_head.items():
            pieces, start = content(hashed), b""
            enough = max(_SAMPLE_BYTES, max(heads))
            while len(start) < enough and (more := next(pieces, None)) is not None:
                start += more
            alike = [self.entries[slot] for slot in _with_head(heads, start)]
            if file.in_folder:  # the same cells in another partition are other rows
                alike = [e for e in alike if e.get("partition", file.partition) == file.partition]
            for entry in _prefixes(alike, start, pieces):
                is_same_file = (own and _same(entry, own)) or entry.get("inode") == _inode(file)
                if is_same_file or _surprise(entry, start) >= needed:
                    proven.append(entry)
                else:
                    self.lookalike = entry
        return max(proven, key=row_count, default=None)


def row_count(entry: Entry) -> int:
    """Format 1 counted only lines, of which a text file's first is usually its header."""
    return entry.get("rows", max(1, entry["lines"] - ("last_byte" in entry)))


def left_unfinished(position: Mapping[str, Any], named: list[Location]) -> list[str]:
    """Files whose last line was left for this run, which are not named in it and have not grown."""
    latest = {entry["path"]: entry.get("unfinished") for entry in position.get("files", [])}
    for file in named:
        latest.pop(file.path, None)
    return [
        path
        for path, left in latest.items()
        if left and os.path.isfile(path) and size_and_time(os.stat(path)) == left
    ]


def size_and_time(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def _hashed(entry: Entry) -> Hashed:
    return tuple(entry.get("columns", ()))


def _same(one: Entry, other: Entry) -> bool:
    return (one["bytes"], one["crc"]) == (other["bytes"], other["crc"])


def _inode(file: Location) -> list[Any]:
    return [file.path if file.inode is None else file.inode, file.modified_ns]


def _stamp(file: Location) -> list[int] | None:
    """What shows a file to be untouched. A fresh one could change again within a clock tick."""
    settled = time.time() - max(file.changed_ns, file.modified_ns) / 1e9 > SETTLE_SECONDS
    return [file.size, file.modified_ns, file.changed_ns] if settled else None


def _with_head(heads: dict[int, dict[int, set[int]]], start: bytes) -> Iterator[int]:
    offset = crc = 0
    for size in sorted(heads):
        offset, crc = size, crc32(start[offset:size], crc)
        yield from sorted(heads[size].get(crc, ()))


def _prefixes(entries: list[Entry], piece: bytes, pieces: Iterator[bytes]) -> Iterator[Entry]:
    """The entries that cover a start of this content, shortest first."""
    offset = crc = 0
    for entry in sorted(entries, key=lambda each: each["bytes"]):
        while offset + len(piece) < entry["bytes"]:
            offset, crc = offset + len(piece), crc32(piece, crc)
            if (more := next(pieces, None)) is None:
                return
            piece = more
        if crc32(piece[: entry["bytes"] - offset], crc) == entry["crc"]:
            yield entry


def _surprise(entry: Entry, start: bytes) -> float:
    """How unlikely it is, in bits, that another file of such rows starts with these same ones."""
    lines = start[: min(entry["bytes"], _SAMPLE_BYTES)].splitlines()[-row_count(entry) :]
    return sum(count * math.log2(len(lines) / count) for count in Counter(lines).values())


def _mark(rows: bytes, first: bool) -> list[int]:
    """The length and checksum of a few whole lines at one end of `rows`."""
    size = min(MARK_BYTES, len(rows) // 4)
    if first:
        lines = rows[: rows.find(b"\n", size) + 1 or MARK_BYTES]
    else:
        lines = rows[rows.rfind(b"\n", 0, len(rows) - size - 1) + 1 :]
    lines = lines.replace(b"\r", b"").strip(b"\n")
    return [len(lines), crc32(lines)]


def _holds_mark(marks: list[list[int]], pieces: Iterator[bytes]) -> bool:
    """Whether marked lines stand anywhere in this content: an edited file, not a new one."""
    longest = max(size for size, _ in marks)
    window = b"\n"
    for piece in pieces:
        window = window[-longest - 1 :] + piece.replace(b"\r", b"")
        is_end = np.frombuffer(window + b"\n", np.uint8) == 10
        for size, crc in marks:
            starts = np.flatnonzero(is_end[: -size - 1] & is_end[size + 1 :]) + 1
            if size and any(crc32(window[i : i + size]) == crc for i in starts.tolist()):
                return True
    return False
