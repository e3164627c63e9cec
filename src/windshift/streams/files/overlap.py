"""Finds the rows that an export shares with those read before it."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.core.arrays import Flags, Floats, Ints
from windshift.streams.source import DOUBTFUL, Columns
from windshift.streams.times import seconds
from windshift.streams.tokens import id_tokens

REMEMBERED_ROWS = 250_000
_BLOCK_ROWS = 4096  # smaller blocks are joined, so that there are few
PROOF_ROWS = 20  # different rows that must match in a run, where there are no ids
_LABELLED = np.uint64(1)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class _Block(NamedTuple):
    first: float
    last: float
    hashes: np.ndarray
    labels: np.ndarray  # a short hash of each; 0 for none, or for one that was not kept
    saved: list[Any]

    @classmethod
    def of(cls, first: float, last: float, hashes: np.ndarray, labels: np.ndarray) -> "_Block":
        arrays = [hashes.astype("<u8"), labels.astype("<u2")][: 1 + int(labels.any())]
        texts = [b64encode(each.data).decode() for each in arrays]
        return cls(first, last, hashes, labels, [first, last, *texts])

    @classmethod
    def restored(cls, saved: list[Any]) -> "_Block":
        first, last, text, *more = saved
        hashes = np.frombuffer(b64decode(text), "<u8")
        labels = np.frombuffer(b64decode(more[0]) if more else bytes(2 * len(hashes)), "<u2")
        return cls(first, last, hashes, labels, saved)


class Overlap(NamedTuple):
    repeats: Flags
    labelled: Flags  # the repeats that have gained a label since, or another
    doubtful: Flags  # those that may be repeats or new, for all that their cells show


class RecentRows:
    """A hash of each of the latest rows, and the span of time of those before them."""

    def __init__(self, columns: Columns, saved: Mapping[str, Any]) -> None:
        self._identity = columns.identity if columns.time else ()  # an id alone may recur
        self._time, self._label = columns.time, columns.label
        self._blocks = [*map(_Block.restored, saved.get("blocks", []))]
        self._forgotten: list[float] = saved.get("forgotten", [])

    def saved(self) -> dict[str, Any]:
        return {"blocks": [block.saved for block in self._blocks], "forgotten": self._forgotten}

    @property
    def latest(self) -> float:
        return max((block.last for block in self._blocks), default=-np.inf)

    @property
    def forgotten_until(self) -> float:
        return max(self._forgotten, default=-np.inf)

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        known = [np.empty(0, np.uint64), *(block.hashes for block in self._blocks)]
        return matched(hashes, np.concatenate(known))

    def hashes(self, rows: pa.RecordBatch, times: Floats) -> np.ndarray:
        """The same in any format and column order. With no ids, every cell counts.

        The lowest bit says whether the row has a label.
        """
        names = [n for n in rows.schema.names if n in self._identity or not self._identity]
        total = row_hashes(rows.select([name for name in names if name != self._time]), times)
        total &= ~_LABELLED
        if self._label in rows.schema.names:
            total |= _is_label(rows[self._label])
        return total

    def labels(self, rows: pa.RecordBatch) -> np.ndarray:
        """A short hash of each row's label, by which a change shows."""
        if self._label not in rows.schema.names:
            return np.zeros(len(rows), np.uint16)
        return (_mixed(_bits(rows[self._label])) >> np.uint64(48)).astype(np.uint16)

    def add(self, hashes: np.ndarray, labels: np.ndarray, times: Floats) -> None:
        if not len(times):
            return
        first, last, blocks = float(times.min()), float(times.max()), self._blocks
        if blocks and len(blocks[-1].hashes) < _BLOCK_ROWS:
            small = blocks.pop()
            first, last = min(first, small.first), max(last, small.last)
            hashes, labels = np.append(small.hashes, hashes), np.append(small.labels, labels)
        blocks.append(_Block.of(first, last, hashes, labels))
        while True:
            oldest = min(range(len(blocks)), key=lambda index: blocks[index].last)
            if sum(len(b.hashes) for b in blocks) - len(blocks[oldest].hashes) < REMEMBERED_ROWS:
                return
            span = [*self._forgotten, *blocks.pop(oldest)[:2]]
            self._forgotten = [min(span), max(span)]

    def overlap(
        self, batches: list[pa.RecordBatch], hashes: np.ndarray, times: Floats, own: Floats
    ) -> Overlap:
        """Of one file's rows, in its order, with those that were read from other files.

        A row with no time of its `own` has a neighbour's, which may differ from file to file.
        """
        timed, none = np.isfinite(own), np.zeros(len(hashes), bool)
        first, last = (own.min(), own.max()) if timed.all() else (-np.inf, np.inf)
        near = [b for b in self._blocks if b.last >= first and b.first <= last]
        if not near:
            return Overlap(none, none, none)
        known, rows = np.concatenate([b.hashes for b in near]), hashes | _LABELLED
        is_here = pc.is_in(known | _LABELLED, pa.array(rows)).to_numpy(zero_copy_only=False)
        if not len(known := known[is_here]):
            return Overlap(none, none, none)
        start, stop = self._forgotten or (np.inf, np.inf)
        forgotten = (times >= start) & (times <= stop) & (times < self.latest)
        if self._identity:
            found = np.isin(rows, known | _LABELLED)
            had = known + (np.concatenate([b.labels for b in near])[is_here] * np.uint64(2))
            had = had[_is_last(known)]  # a label may change back
            has = hashes + np.concatenate([*map(self.labels, batches)]) * np.uint64(2)
            labelled = found & (hashes == rows) & ~np.isin(has, had) & ~np.isin(hashes, had)
            if labelled.any():
                labelled &= _is_last(hashes)
            return Overlap(found | forgotten, labelled, none)
        timed &= own != 0  # which is hashed as no time is
        found = matched(hashes, known)
        span = own[found & timed]
        within = (own > span.min(initial=np.inf)) & (own < span.max(initial=-np.inf))
        gaps = within & timed & ~found & ~forgotten  # rows that came late, or were edited
        is_long = len(pc.unique(hashes[found & timed])) >= PROOF_ROWS
        cells = np.concatenate([self.hashes(each, np.zeros(len(each))) for each in batches])
        if are_varied(len(pc.unique(cells)), len(cells)):
            if is_long or _longest_run(found) >= PROOF_ROWS:
                return Overlap(found | forgotten, none, gaps)
        elif is_long and not gaps.any():  # such rows match by chance, but not all of a span's
            blanks = ~timed & ~forgotten & _may_repeat(found & timed, timed)
            found[~timed] = False
            found[blanks] = matched(hashes[blanks], known)
            return Overlap(found | forgotten, none, found & blanks)
        return Overlap(none, none, found if is_long else none)


def are_varied(different: int, rows: int) -> bool:
    """Whether rows differ so much that one which equals an earlier one is that row."""
    return different >= max(PROOF_ROWS, 0.99 * rows)


def _is_last(hashes: np.ndarray) -> Flags:
    return _occurrences(hashes[::-1])[::-1] == 0


def _longest_run(flags: Flags) -> int:
    return int(np.diff(np.flatnonzero(~np.pad(flags, 1))).max()) - 1


def _may_repeat(repeats: Flags, timed: Flags) -> Flags:
    """Where a row with no time may be a repeat: among or next to those, if not all stand apart."""
    before = np.cumsum(timed)  # how many timed rows
    first, last = before[repeats][[0, -1]]
    stand_apart = np.isin(before[~timed], [0, before[-1]]).all()  # as SQL sorts nulls
    return ((before >= first - 1) & (before <= last)) | stand_apart


def row_hashes(rows: pa.RecordBatch, times: Floats) -> np.ndarray:
    """Of each row's time and cells, lists apart. A missing cell adds nothing."""
    total = _mixed(np.nan_to_num(times).view(np.uint64))
    for name, column in zip(rows.schema.names, rows.columns, strict=True):
        if column.null_count < len(column) and not pa.types.is_nested(column.type):
            total += _mixed(_bits(column) * np.uint64(2 * crc32(name.encode()) + 1))
    return total


def unlabelled(hashes: np.ndarray) -> np.ndarray:
    return hashes & ~_LABELLED


def matched(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Rows may be alike, so each one that is known accounts for only one here."""
    return np.isin(hashes + _occurrences(hashes), known + _occurrences(known))


def _is_label(column: pa.Array) -> np.ndarray:
    if not pa.types.is_dictionary(column.type):  # amounts
        return column.is_valid().to_numpy(zero_copy_only=False)
    is_sure = pc.invert(pc.starts_with(column.dictionary, DOUBTFUL)).take(column.indices)
    return is_sure.fill_null(False).to_numpy(zero_copy_only=False)


def _bits(column: pa.Array) -> np.ndarray:
    """0 for a missing value, so that an empty column counts as none."""
    if pa.types.is_dictionary(column.type):
        indices = column.indices.fill_null(-1).to_numpy()
        return np.append(_bits(column.dictionary), np.uint64(0)).take(indices)
    if column.type == pa.string():
        return id_tokens(column).view(np.uint64)
    return np.nan_to_num(seconds(column)).view(np.uint64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(32))) * _ODD
    return bits ^ (bits >> np.uint64(29))


def _occurrences(hashes: np.ndarray) -> Ints:
    """How many equal ones come before each."""
    order = np.argsort(hashes, kind="stable")
    ranked, counts = hashes[order], np.empty_like(hashes)
    counts[order] = np.arange(len(hashes)) - np.searchsorted(ranked, ranked)
    return counts
