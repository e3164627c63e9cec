"""A first pass over the files' time column, which shows how early a row is still to come."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from windshift.errors import InputError
from windshift.streams.files.formats import file_chunks
from windshift.streams.files.progress import Progress
from windshift.streams.files.schema import folded
from windshift.streams.files.time_column import UNTIMED, TimeColumn


@dataclass
class TimeIndex:
    """Of one file's unread rows, block by block."""

    path: str
    continues: bool = False  # an earlier reading
    resumes: bool = False  # one of this very file, and not of a copy
    is_reversed: bool = False
    has_faults: bool = False
    placed_from: float = 0  # lines, after which a row with no time follows an earlier one
    lines: list[int] = field(default_factory=list)  # read by the end of each block
    ordered: list[bool] = field(default_factory=list)
    earliest: list[float] = field(default_factory=list)  # in each block and those after it

    @property
    def first(self) -> float:
        return self.earliest[0] if self.earliest else UNTIMED

    def earliest_after(self, lines: int, last: float) -> float:
        """No row is earlier than this once `lines` are read, of which the last had this time."""
        block = bisect_right(self.lines, lines)
        if block == len(self.lines):
            return math.inf
        if self.is_reversed:  # rows of one time change places too
            return -math.inf
        if not self.ordered[block]:
            return self.earliest[block]
        return min([last, *self.earliest[block + 1 : block + 2]])


def indexed(
    paths: Sequence[str], progress: Progress, position: dict[str, Any] | None, time: TimeColumn
) -> list[TimeIndex]:
    """In the order of reading: the files that were begun, then the others by their first time."""
    columns = progress.schema.columns
    others = [name for name in columns.needed if name != columns.time]
    files = list(progress.locations.values())
    # If it is a partition's, some stored column is needed to count the rows.
    if folded(columns.time or "") not in {folded(name) for f in files for name in f.partition}:
        columns = replace(columns, only=True, ignore=tuple(others))
    options = replace(progress.options, set_aside=True)
    preview = Progress(columns, options, position, files, preview=True)
    preview.revisited, preview.finds_overlaps = progress.revisited, True
    indexes = [_index(path, preview, time) for path in paths]
    if preview.schema.date_order != progress.schema.date_order:  # a late date may have shown it
        progress.schema.date_order = preview.schema.date_order
        indexes = [_index(i.path, preview, time) if i.has_faults else i for i in indexes]
    return sorted(indexes, key=lambda index: -math.inf if index.continues else index.first)


def _index(path: str, preview: Progress, time: TimeColumn) -> TimeIndex:
    index, last = TimeIndex(path), np.empty(0)
    rises = has_blanks = ends_blank = False
    with suppress(InputError):  # the reading proper reports it, after the rows before it
        for chunk in file_chunks(path, preview):
            origin, file = preview.files.origin, preview.location
            index.resumes = origin == file.path
            index.continues = index.resumes if file.in_folder else origin is not None
            index.has_faults |= bool(chunk.bad)
            times = np.concatenate([last, time.seconds(chunk.rows)])
            has_blanks |= bool(np.isnan(times).any())
            ends_blank = bool(np.isnan(times[-1])) if len(chunk.rows) else ends_blank
            if len(times := times[np.isfinite(times)]):
                steps, last = np.diff(times), times[-1:]
                rises |= bool((steps > 0).any())
                index.lines.append(preview.files.entry["lines"])
                index.ordered.append(not (steps < 0).any())
                index.earliest.append(float(times.min()))
    index.earliest = list(accumulate(reversed(index.earliest), min))[::-1]
    index.is_reversed = not rises and not all(index.ordered)
    if has_blanks:
        index.placed_from = index.lines[0] if rises and not ends_blank else math.inf
    return index
