"""Late labels from a second source, handed over no sooner than they are needed."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from windshift.errors import require
from windshift.job.roles import ColumnRoles
from windshift.job.sources import Position, ReadAhead, Source
from windshift.streams.source import Chunk
from windshift.streams.times import column_seconds, column_style, is_dated


class LabelFeed:
    """A live source's labels count as they arrive; a file's count from their times."""

    def __init__(self, source: Source, names: ColumnRoles, position: Position | None) -> None:
        columns = names.of_labels(timed=not source.live)
        self.time = columns.time
        self._read_to = -math.inf
        self._style = ""
        self._chunks = ReadAhead(source.read(columns, position))

    @property
    def ended(self) -> bool:
        return self._chunks.ended

    def latest_time(self, chunk: Chunk | None) -> float:
        if chunk is None or self.time is None or not chunk.rows.num_rows:
            return -math.inf
        times = chunk.rows[self.time]
        style = column_style(times)
        self._style = self._style or style
        if style and is_dated(style) != is_dated(self._style):
            require(
                not (pa.types.is_temporal(times.type) or self._style in ("local", "utc")),
                f"column {self.time!r} must be dates, or numbers, in both rows and labels",
            )
        return np.fmax.reduce(column_seconds(times, self._style), initial=-math.inf)

    def due(self, until: float) -> Iterator[Chunk]:
        """The chunks that have arrived, or that may hold a label timed up to `until`."""
        while not (self.time and self._read_to > until):
            chunk = self._chunks.take(timeout=None if self.time else 0)
            if chunk is None:
                return
            self._read_to = max(self._read_to, self.latest_time(chunk))
            yield chunk
