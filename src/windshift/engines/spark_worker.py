"""What a Spark executor does with one key's rows. It needs no PySpark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from windshift.engines import spark_results as results
from windshift.engines.spark_reference import SharedReference
from windshift.engines.spark_results import Record
from windshift.errors import require
from windshift.monitor.monitor import Monitor

_KEYS_A_MONITOR = 100  # of a batch job: they share its set-up, and it keeps their state


@dataclass
class Worker:
    """With an `id` role, late labels come among the rows, and a last column tells them apart."""

    names: list[str]  # of the columns, which arrive unnamed; then comes the order
    roles: dict[str, str]  # arguments of `Monitor.run`
    time_type: pa.DataType | None  # where the time arrives as microseconds
    settings: dict[str, Any]
    max_key_bytes: int
    output: str = "events"  # or "status" or "metrics"
    _monitor: Monitor | None = field(default=None, repr=False)
    _keys: int = 0

    def whole_key(
        self, key: Any, batches: Iterable[pa.RecordBatch], reference: SharedReference | None = None
    ) -> Iterator[pa.RecordBatch]:
        rows, _, labels = self._gathered(key, batches)
        is_alone = self.output != "events" or "id" in self.roles
        if is_alone or (reference and not reference.is_pooled(key)):
            monitor = self._new_monitor(key, reference)
        else:
            if self._monitor is None or self._keys % _KEYS_A_MONITOR == 0:
                self._monitor = self._new_monitor(key, reference)
            monitor, self._keys = self._monitor, self._keys + 1
        events = self._run(monitor, rows, labels, settles=bool(labels))
        if records := self._records(monitor, events):
            yield pa.RecordBatch.from_pylist(records, results.SCHEMAS[self.output])

    def more_of_key(
        self,
        key: Any,
        batches: Iterable[pa.RecordBatch],
        saved: bytes | None,
        reference: SharedReference | None = None,
    ) -> tuple[list[Record], bytes]:
        monitor = self._new_monitor(key, reference) if saved is None else Monitor.load(saved)
        settings = repr(sorted({**self.settings, **self.roles}.items()))
        same = monitor.bookmark.setdefault("settings", settings) == settings
        require(same, "the checkpoint was made with other settings: use a new checkpoint folder")
        require(
            monitor.has_reference or not reference,
            "the checkpoint was begun with no reference: use a new checkpoint folder",
        )
        rows, order, labels = self._gathered(key, batches)
        last, late = monitor.bookmark.get("last"), 0
        if last is not None and len(order) and order[0].as_py() < last:
            late = pc.sum(pc.less(order, last)).as_py()
        events = [results.late_record(key, monitor, late)] if late else []
        if late < len(order):
            monitor.bookmark["last"] = order[-1].as_py()
        given = results.metric_records(monitor) if self.output == "metrics" else []
        known = {tuple(record.values()) for record in given}
        # A label waits for a row of its key that is timed after it, unless the key is quiet.
        events += self._run(monitor, rows.slice(late), labels, settles=not len(rows))
        records = self._records(monitor, events)
        return [
            r for r in records if not known or tuple(r.values()) not in known
        ], monitor.to_bytes()

    def _new_monitor(self, key: Any, reference: SharedReference | None) -> Monitor:
        monitor = Monitor(**self.settings)
        if reference:
            reference.give(monitor, key)
        return monitor

    def _gathered(
        self, key: Any, batches: Iterable[pa.RecordBatch]
    ) -> tuple[pa.Table, pa.ChunkedArray, pa.Table | None]:
        """A key's rows, their order, and its labels. They come unsorted and in pieces."""
        pieces, size = [], 0
        for batch in batches:
            pieces.append(pa.Table.from_batches([batch]))
            size += batch.get_total_buffer_size()
            require(
                size <= self.max_key_bytes,
                f"key {key!r} has more than max_key_bytes ({self.max_key_bytes:,}) of rows to sort "
                "at once: raise it, or stream the rows in smaller batches",
            )
        table = pa.concat_tables(pieces, promote_options="permissive")
        labels, count = None, len(self.names)
        if "id" in self.roles:
            is_label = table.columns[-1]
            table, labels = table.filter(pc.invert(is_label)), table.filter(is_label)
            labels = self.named(_sorted(labels, self.names.index(self.roles["time"])), self.names)
        require(not table[count].null_count, f"a row of key {key!r} has no order")
        table = _sorted(table, count)
        return self.named(table, self.names), table[count], labels

    def named(self, table: pa.Table, names: list[str]) -> pa.Table:
        """Its first columns under these names, with the time in its own type."""
        columns = dict(zip(names, table.columns, strict=False))
        if self.time_type and (time := self.roles["time"]) in columns:
            columns[time] = columns[time].cast(pa.int64()).cast(self.time_type)
        return pa.table(columns)

    def _run(
        self, monitor: Monitor, rows: pa.Table, labels: pa.Table | None, settles: bool
    ) -> list[Record]:
        events = []
        if labels:
            ids, y, times, keys = (labels[self.roles[r]] for r in ("id", "y", "time", "key"))
            events += monitor.labels(ids, y, times, key=keys)
        if len(rows):
            events += monitor.run(rows, **self.roles).events
        return results.event_records(events + monitor.settle() if settles else events)

    def _records(self, monitor: Monitor, events: list[Record]) -> list[Record]:
        if self.output == "status":
            return results.status_records(monitor)
        return results.metric_records(monitor) if self.output == "metrics" else events


def from_pandas(frame: Any, schema: pa.Schema) -> pa.RecordBatch:
    """With the schema's types, as pandas makes floats of integers among nulls."""
    columns = [  # Arrow is slow to look over a series, or a whole frame
        pa.array(frame[each.name].values, each.type, from_pandas=True) for each in schema
    ]
    return pa.RecordBatch.from_arrays(columns, schema.names)


def _sorted(table: pa.Table, by: int) -> pa.Table:
    places = pc.sort_indices(table[by]).to_numpy()
    return table.take(places) if (places[1:] < places[:-1]).any() else table
