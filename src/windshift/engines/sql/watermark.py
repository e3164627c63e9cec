"""Which rows of a table were read: all before a time, and a hash of each one since."""

import math
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Flags, Floats
from windshift.streams.files.overlap import matched, row_hashes
from windshift.streams.source import Columns
from windshift.streams.times import (
    column_style,
    duration,
    has_unit,
    is_dated,
    seconds,
    seconds_per_unit,
)

_DAY = 86_400
_EARLIEST, _LATEST = -1e300, 1e300  # JSON has no infinity


class _Block(NamedTuple):
    first: float
    last: float
    hashes: np.ndarray  # two for each row: of the row, and of its label, or 0 for none
    text: str  # the hashes as they are saved

    @classmethod
    def of(cls, first: float, last: float, hashes: np.ndarray) -> "_Block":
        return cls(first, last, hashes, b64encode(hashes.astype("<u8").tobytes()).decode())


class Watermark:
    """Times are in the column's own unit, or in seconds for dates. No time counts as the latest."""

    def __init__(self, columns: Columns, lag: str, saved: Mapping[str, Any]) -> None:
        self._columns, self._lag = columns, lag
        roles = (*columns.classes, *columns.numeric)  # the label leads, as a class or an amount
        self._label = columns.label if columns.identity else next(iter(roles), None)
        self._hashed: list[str] | None = saved.get("hashed")
        self.start: float = saved.get("start", _EARLIEST)  # of this reading
        self._next_start = self.start
        self._earlier = [  # rows of earlier readings that this one has not met yet
            _Block(first, last, np.frombuffer(b64decode(text), "<u8").reshape(-1, 2), text)
            for first, last, text in saved.get("blocks", [])
        ]
        self._met: list[_Block] = []

    @property
    def has_start(self) -> bool:
        return self.start > _EARLIEST

    def saved(self) -> dict[str, Any]:
        blocks = [[b.first, b.last, b.text] for b in (*self._met, *self._earlier)]
        return {"start": self._next_start, "hashed": self._hashed, "blocks": blocks}

    def adopt(self, names: list[str]) -> bool:
        """Choose the columns that tell rows apart. False if some of the earlier ones have gone."""
        identity, others = self._columns.identity, (self._columns.time, self._label)
        wanted = [n for n in names if n not in others and (n in identity or not identity)]
        is_whole = set(self._hashed or ()) <= set(names)
        if not is_whole:
            ends = [block.last for block in self._earlier if block.last < _LATEST]
            self.start = self._next_start = math.nextafter(max([self.start, *ends]), math.inf)
        if self._hashed is None or not is_whole:
            self._hashed = wanted
        return is_whole

    def advance(self, rows: pa.RecordBatch) -> tuple[Flags, Flags]:
        """Which of the next rows in time order are new, and which have another label by now."""
        column = rows[self._columns.time]
        times = np.nan_to_num(seconds(column), nan=_LATEST, posinf=_LATEST, neginf=_LATEST)
        is_new, relabelled = times >= self.start, np.zeros(len(times), bool)
        first, last = times.min(), times.max()
        near = [i for i, b in enumerate(self._earlier) if b.last >= first and b.first <= last]
        self._move(times, column_style(column))
        kept = times >= self._next_start
        if near:
            hashes = self._hashes(rows, times)
            same, relabelled = self._meet(hashes, near)
            is_new, hashes = is_new & ~same & ~relabelled, hashes[kept]
        else:
            hashes = self._hashes(rows.filter(kept), times[kept])
        # Rows with no time never leave, so they have a block of their own.
        for part in (times[kept] < _LATEST, times[kept] == _LATEST):
            if len(span := times[kept][part]):
                self._met.append(_Block.of(float(span.min()), float(span.max()), hashes[part]))
        for blocks in (self._met, self._earlier):
            blocks[:] = [b for b in blocks if b.last >= self._next_start and len(b.hashes)]
        return is_new, relabelled

    def _move(self, times: Floats, style: str) -> None:
        unit = seconds_per_unit(style)
        # One row dated in the future must not hide all that come before then.
        past = times[times < (time.time() / unit if is_dated(style) else _LATEST)]
        if len(past):
            start = past.max() - duration(self._lag) / (unit if has_unit(self._lag) else 1)
            if is_dated(style) and not (past % (_DAY / unit)).any():  # days, with no time of day
                start -= start % (_DAY / unit)
            self._next_start = max(self._next_start, float(start))

    def _hashes(self, rows: pa.RecordBatch, times: Floats) -> np.ndarray:
        label = rows.select([self._label] if self._label in rows.schema.names else [])
        of_rows = row_hashes(rows.select(self._hashed), times)
        return np.column_stack([of_rows, row_hashes(label, np.zeros(len(times)))])

    def _meet(self, hashes: np.ndarray, near: list[int]) -> tuple[Flags, Flags]:
        """Pair rows off with earlier ones: first those that are the same, then by all but label."""
        blocks = [self._earlier[index] for index in near]
        earlier = np.concatenate([block.hashes for block in blocks])
        same, met = _paired(hashes.sum(axis=1), earlier.sum(axis=1))
        # With no ids, a row that differs in its label may well be another row.
        unmet = ~met & ((earlier[:, 1] == 0) | bool(self._columns.identity))
        relabelled = np.zeros(len(hashes), bool)
        relabelled[~same], met[unmet] = _paired(hashes[~same, 0], earlier[unmet, 0])
        ends = np.cumsum([len(block.hashes) for block in blocks])
        for index, block, gone in zip(near, blocks, np.split(met, ends[:-1]), strict=True):
            self._earlier[index] = _Block.of(block.first, block.last, block.hashes[~gone])
        return same, relabelled


def _paired(ours: np.ndarray, theirs: np.ndarray) -> tuple[Flags, Flags]:
    """Which of each have an equal in the other."""
    return matched(ours, theirs), matched(theirs, ours)
