"""The rows of several files in time order, each once, holding back only what must wait.

While rows wait, the position stays where none did, and says for each file how far its rows have
been handed on. A resumed run reads from there again, and passes over those.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.errors import require
from windshift.overview import counted
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.overlap import Overlap, RecentRows
from windshift.streams.files.progress import Progress, log
from windshift.streams.files.sorting import SortBuffer, TimedRows
from windshift.streams.files.time_column import UNTIMED, TimeColumn
from windshift.streams.files.time_index import TimeIndex, indexed
from windshift.streams.source import BadRow, Chunk


class _HandedOn(NamedTuple):
    """A file's last row, and its last malformed line, that were handed on."""

    time: float = 2 * UNTIMED
    place: int = 0
    bad_line: int = 0


class TimeOrder:
    def __init__(self, progress: Progress, position: dict[str, Any] | None) -> None:
        self.progress, self._start, saved = progress, position, position or {}
        progress.finds_overlaps = True
        columns = progress.schema.columns
        self._time = TimeColumn(columns.time, saved.get("time_style", ""))
        self._recent = RecentRows(columns, saved.get("recent", {}))
        self._remembers = progress.resumable or len(progress.locations) > 1
        self._buffer, self._labelled_since = SortBuffer(), SortBuffer()
        self._paths: list[str] = []
        self._position = saved  # the latest at which no row waited
        # By path: how far a stopped run had got since that position, and how far any has.
        self._stopped_at = {p: _HandedOn(*each) for p, each in saved.get("handed_on", {}).items()}
        self._handed_on = dict(self._stopped_at)
        self._latest_before = self._recent.latest
        self._rows_read = self._rows_late = self._repeats = 0
        self._share_read = 0.0
        self._next_file_starts, self._relabelled_until = math.inf, -math.inf

    def chunks(self, paths: Sequence[str]) -> Iterator[Chunk]:
        indexes = indexed(paths, self.progress, self._start, self._time)
        self._paths = [str(self.progress.locations[index.path].path) for index in indexes]
        firsts = [index.first if index.earliest else math.inf for index in indexes]
        later = list(accumulate(reversed([*firsts[1:], math.inf]), min))[::-1]
        for number, index in enumerate(indexes):
            yield from self._file(number, index, later[number])
        timed = [index.path for index in indexes if index.earliest]
        given = list(filter(set(timed).__contains__, paths))
        is_listed = not any(file.in_folder for file in self.progress.locations.values())
        if is_listed and (self._buffer.has_sorted or timed != given):
            log.warning("The rows were not in order of %r, and were sorted.", self._time.name)
        if self._rows_late:
            rows = counted(self._rows_late, "row")
            has_ids = self.progress.schema.columns.identity
            caution = "" if has_ids else " With no --id, a row that was edited counts twice."
            log.warning("Took %s timed before the last row of an earlier run.%s", rows, caution)

    def _file(self, number: int, index: TimeIndex, later: float) -> Iterator[Chunk]:
        """`later` is the earliest time in the files after this one."""
        progress, self._next_file_starts = self.progress, later
        overlap_ends = -math.inf if index.resumes else self._recent.latest
        runs: list[TimedRows] = []  # all that may overlap, which are judged together
        nbytes = 0
        for chunk in file_chunks(index.path, progress):
            entry, size = progress.files.entry, len(chunk.rows)
            last = entry.get("last_time", index.first)
            times = _filled(self._time.seconds(chunk.rows), last)
            places = np.arange(entry["rows"] - size, entry["rows"])
            places = -places if index.is_reversed else places
            runs.append(TimedRows(chunk.rows, times, np.full(size, number, np.int32), places))
            last, nbytes = float(times[-1]) if size else last, nbytes + runs[-1].nbytes
            progress.files.note(last_time=last)
            self._rows_read, self._share_read = self._rows_read + size, chunk.done or 0
            self._repeats += chunk.repeats
            self._check_room(nbytes)
            yield from self._set_aside(chunk.bad, self._paths[number])
            earliest = index.earliest_after(entry["lines"], last)
            # Rows with no time may overlap too, where they start or end the file.
            is_placed = entry["lines"] >= index.placed_from and earliest < math.inf
            if earliest > overlap_ends and (is_placed or overlap_ends == -math.inf):
                self._admit(runs, number, overlap_ends)
                runs, nbytes, overlap_ends = [], 0, -math.inf
                yield from self._release(min(earliest, later))
        self._admit(runs, number, overlap_ends)
        was_stopped_in = self._stopped_at.pop(self._paths[number], None)
        if self._buffer.row_count or runs or was_stopped_in:
            yield from self._release(later)

    def _set_aside(self, bad: list[BadRow], path: str) -> Iterator[Chunk]:
        done = self._handed_on.get(path, _HandedOn())
        if bad := [row for row in bad if row.line > done.bad_line]:
            self._handed_on[path] = done._replace(bad_line=bad[-1].line)
            yield self._chunk(self.progress.schema.no_rows(), self._buffer.row_count, bad=bad)

    def _check_room(self, nbytes: int) -> None:
        limit = self.progress.options.max_memory
        require(
            2 * (self._buffer.nbytes + nbytes) <= limit,  # sorting copies them
            f"{self.progress.name} has rows that are out of time order, or that overlap another "
            f"file's, and sorting them needs more than {limit / 1e9:.3g} GB: sort them by "
            f"{self._time.name!r} first, or raise --max-memory",
        )

    def _admit(self, runs: list[TimedRows], number: int, overlap_ends: float) -> None:
        runs = [run for run in runs if len(run)]
        for run in self._without_repeats(runs, overlap_ends) if self._remembers else runs:
            if stopped_at := self._stopped_at.get(self._paths[number]):
                time, place, _ = stopped_at
                is_new = (run.times > time) | ((run.times == time) & (run.places > place))
                self.progress.rows_read_before += len(run) - int(is_new.sum())
                run = run.where(is_new)
            self._rows_late += int(np.count_nonzero(run.times < self._latest_before))
            self._buffer.add(run)

    def _without_repeats(self, runs: list[TimedRows], overlap_ends: float) -> Iterator[TimedRows]:
        if not runs:
            return
        recent = self._recent
        own_times = [self._time.seconds(run.rows) for run in runs]
        hashes = np.concatenate([*map(recent.hashes, (run.rows for run in runs), own_times)])
        times = np.concatenate([run.times for run in runs])
        overlap = Overlap(*np.zeros((3, len(times)), bool))
        if overlap_ends > -math.inf:
            batches = [run.rows for run in runs]
            overlap = recent.overlap(batches, hashes, times, np.concatenate(own_times))
        repeats, labelled, doubtful = overlap
        if repeats.any():
            self._repeats += int(repeats.sum())
            rows = counted(int(repeats.sum()), "row")
            gained = f", but for {counted(int(labelled.sum()), 'new label')}" * bool(labelled.any())
            self.progress.warn(f"overlaps what was read before: passed over {rows}{gained}.")
            self.progress.files.is_edited &= bool((doubtful & ~repeats).any())
        self.progress.refuse_if_edited()
        if doubtful.any():
            rows = counted(int(doubtful.sum()), "row")
            taken = "passed over" if repeats[doubtful].all() else "taken as new"
            self.progress.warn(f"has {rows} that only --id could show to be new or not: {taken}.")
        # A reference need have no time, and its ids may then start again in each file.
        is_timed = (
            bool(self._time.style) or self._time.name in self.progress.schema.columns.required
        )
        start = 0
        for run in runs:
            part = slice(start, start := start + len(run))
            kept = (~repeats[part] | labelled[part]) & is_timed
            recent.add(hashes[part][kept], recent.labels(run.rows)[kept], run.times[kept])
            if labelled[part].any():
                self._labelled_since.add(changed := run.where(labelled[part]))
                self._relabelled_until = max(self._relabelled_until, changed.times.max())
            yield run.where(~repeats[part])

    def _release(self, until: float) -> Iterator[Chunk]:
        waiting, rows = self._buffer.row_count, self.progress.schema.no_rows()
        may_recur = False
        for part in self._buffer.release(until, self.progress.chunk_rows()):
            # Rows wait for the files that start before them, but not for those that tie.
            may_recur = bool(
                part.times[0] <= self._relabelled_until or part.times[-1] >= self._next_file_starts
            )
            if not (waiting := waiting - len(part)):
                rows = part.rows
                break
            files, lasts = np.unique(part.files[::-1], return_index=True)
            for file, row in zip(files.tolist(), (len(part) - 1 - lasts).tolist(), strict=True):
                done = self._handed_on.get(path := self._paths[file], _HandedOn())
                time, place = float(part.times[row]), int(part.places[row])
                self._handed_on[path] = done._replace(time=time, place=place)
            yield replace(self._chunk(part.rows, waiting), may_recur=may_recur)
        if not waiting:
            recent = {"time_style": self._time.style, "recent": self._recent.saved()}
            self._position = self.progress.position() | recent
            self._handed_on = dict(self._stopped_at)
            yield replace(self._chunk(rows, 0), may_recur=may_recur)

    def _chunk(self, rows: pa.RecordBatch, waiting: int, bad: Sequence[BadRow] = ()) -> Chunk:
        position = self._position | {"handed_on": {p: [*at] for p, at in self._handed_on.items()}}
        done = self._share_read * (1 - waiting / max(self._rows_read, 1))
        labelled = self._labelled_since.release(math.inf, self.progress.chunk_rows())
        repeats, self._repeats = self._repeats, 0
        return Chunk(rows, position, done, [*bad], repeats, [each.rows for each in labelled])


def _filled(times: Floats, before: float) -> Floats:
    """A row with no time stays behind the row before it."""
    if (timed := np.isfinite(times)).all():
        return times
    source = np.maximum.accumulate(np.where(timed, np.arange(len(times)), -1))
    return np.append(times, before)[source]
