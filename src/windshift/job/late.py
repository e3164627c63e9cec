"""Late labels from a second source, handed over no sooner than they are needed."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.core.arrays import Floats
from windshift.errors import require
from windshift.job.sources import Position, ReadAhead, Source
from windshift.monitor.id_index import MAX_EARLY_LABELS
from windshift.streams.source import Chunk, Columns
from windshift.streams.times import column_seconds


class LabelFeed:
    """A live source's labels count as they arrive; a file's count from their times."""

    def __init__(
        self, source: Source, id: str, label: str, time: str | None, position: Position | None
    ) -> None:
        self.time = None if source.live else time
        columns = Columns(text=(label,), exact=(id,), time=self.time, only=True, may_be_empty=True)
        self._read_to = -math.inf
        self._are_dates: set[bool] = set()
        # A file that is not in time order must be read whole before the first row.
        self._in_order = source.live or self._is_in_order(source.read(columns, position))
        self._chunks = ReadAhead(source.read(columns, position))

    @property
    def ended(self) -> bool:
        return self._chunks.ended

    def latest_time(self, rows: Chunk | None) -> float:
        if rows is None or self.time is None:
            return -math.inf
        return np.fmax.reduce(self._times(rows), initial=-math.inf)

    def due(self, until: float) -> Iterator[Chunk]:
        """The chunks that have arrived, or that may hold a label timed up to `until`."""
        while not (self.time and self._in_order and self._read_to > until):
            chunk = self._chunks.take(timeout=None if self.time else 0)
            if chunk is None:
                return
            if self.time:
                self._read_to = max(self._read_to, self.latest_time(chunk))
            yield chunk

    def _times(self, chunk: Chunk) -> Floats:
        if not chunk.rows.num_rows:
            return np.empty(0)  # and it may have no columns yet
        times = chunk.rows[self.time]
        if times.null_count < len(times):
            self._are_dates.add(pa.types.is_temporal(times.type))
        alike = len(self._are_dates) < 2
        require(alike, f"column {self.time!r} must be dates, or numbers, in both rows and labels")
        return column_seconds(times)

    def _is_in_order(self, chunks: Iterator[Chunk]) -> bool:
        latest, in_order, labels = -math.inf, True, 0
        for chunk in chunks:
            times = np.append(latest, self._times(chunk))
            times = times[~np.isnan(times)]
            in_order &= bool(np.all(times[1:] >= times[:-1]))
            latest, labels = times[-1], labels + chunk.rows.num_rows
            require(
                in_order or labels <= MAX_EARLY_LABELS,
                f"a file of more than {MAX_EARLY_LABELS:,} labels must be sorted by time",
            )
        return in_order


def joinable(ids: pa.Array) -> pa.Array:
    """12 for 12.0, which is how pandas writes ids once a column has had a gap."""
    if ids.type != pa.string() or not pc.any(pc.ends_with(ids, ".0")).as_py():
        return ids
    return pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
