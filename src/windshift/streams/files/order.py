"""The rows of several files in time order, each once, holding back only what must wait.

While rows wait, the position stays where none did, and says for each file how far its rows have
been handed on. A resumed run reads from there again, and passes over those.
"""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.errors import require
from windshift.overview import counted
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.overlap import RecentRows
from windshift.streams.files.progress import Progress, log
from windshift.streams.files.sorting import SortBuffer, TimedRows
from windshift.streams.files.time_index import UNTIMED, TimeColumn, TimeIndex, indexed
from windshift.streams.source import BadRow, Chunk


class TimeOrder:
    def __init__(self, progress: Progress, position: dict[str, Any] | None) -> None:
        self.progress, self._start, saved = progress, position, position or {}
        progress.finds_overlaps = True
        columns = progress.schema.columns
        self._time = TimeColumn(columns.time, saved.get("time_style", ""))
        self._recent = RecentRows(columns, saved.get("recent", {}))
        self._remembers = progress.resumable or len(progress.sizes) > 1
        self._buffer = SortBuffer()
        self._bad: list[BadRow] = []
        self._labelled_since: list[pa.RecordBatch] = []
        self._paths: list[str] = []
        self._position = saved  # the latest at which no row waited
        # By path, the time and place of the last row handed on: by a stopped run, and by any.
        self._stopped_at: dict[str, list[float]] = dict(saved.get("handed_on", {}))
        self._handed_on = dict(self._stopped_at)
        self._latest_before = self._recent.latest
        self._rows_read = self._rows_late = 0
        self._share_read = 0.0

    def chunks(self, paths: Sequence[str]) -> Iterator[Chunk]:
        indexes = indexed(paths, self.progress, self._start, self._time)
        self._paths = [os.path.abspath(index.path) for index in indexes]
        firsts = [index.first if index.earliest else math.inf for index in indexes]
        later = list(accumulate(reversed([*firsts[1:], math.inf]), min))[::-1]
        for number, index in enumerate(indexes):
            yield from self._file(number, index, later[number])
        timed = [index.path for index in indexes if index.earliest]
        given = list(filter(set(timed).__contains__, paths))
        if self._buffer.has_sorted or timed != given:
            log.warning("The rows were not in order of %r, and were sorted.", self._time.name)
        if self._rows_late:
            rows = counted(self._rows_late, "row")
            log.warning("Took %s timed before the last row of an earlier run.", rows)

    def _file(self, number: int, index: TimeIndex, later: float) -> Iterator[Chunk]:
        """`later` is the earliest time in the files after this one."""
        progress, last = self.progress, index.first
        overlap_ends = -math.inf if index.continues else self._recent.latest
        runs: list[TimedRows] = []  # all that may overlap, which are judged together
        nbytes = 0
        for chunk in file_chunks(index.path, progress):
            entry, size = progress.files.entry, len(chunk.rows)
            times = _filled(self._time.seconds(chunk.rows), last)
            places = np.arange(entry["rows"] - size, entry["rows"])
            places = -places if index.is_reversed else places
            runs.append(TimedRows(chunk.rows, times, np.full(size, number, np.int32), places))
            last, nbytes = times[-1] if size else last, nbytes + runs[-1].nbytes
            self._bad += chunk.bad
            self._rows_read, self._share_read = self._rows_read + size, chunk.done or 0
            self._check_room(nbytes)
            earliest = index.earliest_after(entry["lines"], last)
            if earliest > overlap_ends:
                self._admit(runs, number, overlap_ends)
                runs, nbytes, overlap_ends = [], 0, -math.inf
                yield from self._release(min(earliest, later))
        self._admit(runs, number, overlap_ends)
        was_stopped_in = self._stopped_at.pop(self._paths[number], None)
        if self._buffer.row_count or self._bad or runs or was_stopped_in:
            yield from self._release(later)

    def _check_room(self, nbytes: int) -> None:
        limit = self.progress.options.max_memory
        require(
            2 * (self._buffer.nbytes + nbytes) <= limit,  # sorting copies them
            f"{self.progress.name} has rows that are out of time order, or that overlap another "
            f"file's, and sorting them needs more than {limit / 2**30:.3g} GB: sort them by "
            f"{self._time.name!r} first, or raise --max-memory",
        )

    def _admit(self, runs: list[TimedRows], number: int, overlap_ends: float) -> None:
        runs = [run for run in runs if len(run)]
        for run in self._without_repeats(runs, overlap_ends) if self._remembers else runs:
            if stopped_at := self._stopped_at.get(self._paths[number]):
                time, place = stopped_at
                is_new = (run.times > time) | ((run.times == time) & (run.places > place))
                self.progress.rows_read_before += len(run) - int(is_new.sum())
                run = run.where(is_new)
            self._rows_late += int(np.count_nonzero(run.times < self._latest_before))
            self._buffer.add(run)

    def _without_repeats(self, runs: list[TimedRows], overlap_ends: float) -> Iterator[TimedRows]:
        if not runs:
            return
        recent = self._recent
        hashes = np.concatenate([recent.hashes(run.rows, run.times) for run in runs])
        times = np.concatenate([run.times for run in runs])
        (repeats, labelled), timed = np.zeros((2, len(times)), bool), times > UNTIMED
        if (early := timed & (times <= overlap_ends)).any():
            repeats[early], labelled[early] = recent.repeats(hashes[early], times[early])
        if repeats.any():
            rows = counted(int(repeats.sum()), "row")
            gained = f", but for {counted(int(labelled.sum()), 'new label')}" * bool(labelled.any())
            self.progress.warn(f"overlaps what was read before: passed over {rows}{gained}.")
            self.progress.files.is_edited = False
        self.progress.refuse_if_edited()
        start = 0
        for run in runs:
            part = slice(start, start := start + len(run))
            is_news = (~repeats[part] | labelled[part]) & timed[part]
            recent.add(hashes[part][is_news], run.times[is_news])
            if labelled[part].any():
                self._labelled_since.append(run.where(labelled[part]).rows)
            yield run.where(~repeats[part])

    def _release(self, until: float) -> Iterator[Chunk]:
        waiting, rows = self._buffer.row_count, self.progress.schema.no_rows()
        for part in self._buffer.release(until, self.progress.chunk_rows()):
            if not (waiting := waiting - len(part)):
                rows = part.rows
                break
            files, lasts = np.unique(part.files[::-1], return_index=True)
            for file, row in zip(files.tolist(), (len(part) - 1 - lasts).tolist(), strict=True):
                self._handed_on[self._paths[file]] = [float(part.times[row]), int(part.places[row])]
            position = self._position | {"handed_on": dict(self._handed_on)}
            yield Chunk(part.rows, position, self._share_read * (1 - waiting / self._rows_read))
        if not waiting:
            self._handed_on = dict(self._stopped_at)
            self._position = self.progress.position() | {
                "time_style": self._time.style,
                "recent": self._recent.saved(),
                "handed_on": dict(self._handed_on),
            }
            yield Chunk(rows, self._position, self._share_read, self._bad, self._labelled_since)
            self._bad, self._labelled_since = [], []


def _filled(times: Floats, before: float) -> Floats:
    """A row with no time stays behind the row before it."""
    if (timed := np.isfinite(times)).all():
        return times
    source = np.maximum.accumulate(np.where(timed, np.arange(len(times)), -1))
    return np.append(times, before)[source]
