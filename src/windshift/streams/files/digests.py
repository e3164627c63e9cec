"""What is kept of the rows of a folder's files, to know them again after a compaction."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Flags, Floats
from windshift.streams.files.overlap import RecentRows
from windshift.streams.files.schema import Schema
from windshift.streams.files.time_column import UNTIMED, TimeColumn
from windshift.streams.source import Columns

FIRST_ROWS = 4
WORD = 1 << 64  # sums of hashes wrap round
_BASE = 0xD6E8FEB86659FD93


class Digest(NamedTuple):
    """Of one file's rows, however they are stored."""

    rows: int = 0
    total: int = 0  # of their hashes, which is the same in any order
    ordered: int = 0  # of hash i times `powers` i
    latest: float = UNTIMED
    first: tuple[int, ...] = ()  # hashes

    def extended(self, hashes: np.ndarray, times: Floats) -> "Digest":
        total, ordered = int(hashes.sum()), int((hashes * powers(len(hashes))).sum())
        latest, first = float(np.fmax.reduce(times, initial=UNTIMED)), hashes[:FIRST_ROWS].tolist()
        return self.joined(Digest(len(hashes), total, ordered, latest, first))

    def joined(self, later: "Digest") -> "Digest":
        return Digest(
            self.rows + later.rows,
            (self.total + later.total) % WORD,
            (self.ordered + later.ordered * pow(_BASE, self.rows, WORD)) % WORD,
            max(self.latest, later.latest),
            (*self.first, *later.first)[:FIRST_ROWS],
        )


def powers(count: int) -> np.ndarray:
    factors = np.full(count, _BASE, np.uint64)
    factors[:1] = 1
    return np.cumprod(factors)


class FolderRows:
    """Hashes rows, and holds the flags of those that a compacted file repeats."""

    def __init__(self, columns: Columns, position: Mapping[str, Any]) -> None:
        self.time = TimeColumn(columns.time, position.get("time_style", ""))
        self.recent = RecentRows(columns, position.get("recent", {}))
        self._packed: dict[str, str] = dict(position.get("compacted", {}))
        self._repeats = {path: _unpacked(text) for path, text in self._packed.items()}

    def saved(self) -> dict[str, Any]:
        recent = {} if self.time.name else {"recent": self.recent.saved()}
        return {"compacted": dict(self._packed), **recent}

    def hashed(self, rows: pa.RecordBatch) -> tuple[np.ndarray, Floats]:
        times = self.time.seconds(rows)
        return self.recent.hashes(rows, times), times

    def stored_hashes(
        self, rows: pa.RecordBatch, times: Floats, schema: Schema
    ) -> np.ndarray | None:
        """Without the columns that only the folders' names give; None if that changes nothing."""
        if schema.stored == schema.names or (self.time.name and schema.columns.identity):
            return None
        return self.recent.hashes(rows.select(schema.stored), times)

    def remember(self, hashes: np.ndarray) -> None:
        if not self.time.name:  # else `TimeOrder` does
            order = np.full(len(hashes), max(self.recent.latest, 0) + 1)
            self.recent.add(hashes, np.zeros(len(hashes), np.uint16), order)

    def has_repeats(self, path: str | None) -> bool:
        return path in self._repeats

    def repeats(self, path: str, start: int, count: int) -> Flags:
        known = self._repeats.get(path, np.zeros(0, bool))[start : start + count]
        return np.pad(known, (0, count - len(known)))

    def add_repeats(self, path: str, flags: Flags) -> None:
        self._repeats[path] = flags = flags | self.repeats(path, 0, len(flags))
        self._packed[path] = b64encode(zlib.compress(np.packbits(flags).tobytes())).decode()

    def finish(self, path: str) -> None:
        self._packed.pop(path, None)
        self._repeats.pop(path, None)


def _unpacked(text: str) -> Flags:
    return np.unpackbits(np.frombuffer(zlib.decompress(b64decode(text)), np.uint8)).view(bool)
