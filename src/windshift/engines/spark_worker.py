"""What a Spark executor does with one key's rows. It needs no PySpark."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import require
from windshift.events import Event
from windshift.monitor.monitor import Monitor

EVENTS = pa.schema(
    {
        "id": pa.string(),
        "kind": pa.string(),
        "row": pa.int64(),
        "onset": pa.int64(),
        "method": pa.string(),
        "key": pa.string(),
        "time": pa.string(),
        "summary": pa.string(),
        "measure": pa.string(),
        "before": pa.float64(),
        "after": pa.float64(),
        "direction": pa.string(),
        "features": pa.list_(pa.string()),
        "disagreement_rose": pa.bool_(),
        "status": pa.string(),
        "segment": pa.string(),  # JSON
        "incident": pa.string(),
        "onset_time": pa.string(),
    }
)
_KEYS_A_MONITOR = 100  # of a batch job: they share its set-up, and it keeps their state


@dataclass
class Worker:
    names: list[str]  # of the columns, which arrive unnamed; then comes the order
    roles: dict[str, str]  # arguments of `Monitor.run`
    time_type: pa.DataType | None  # where the time arrives as microseconds
    settings: dict[str, Any]
    max_key_bytes: int
    _monitor: Monitor | None = field(default=None, repr=False)
    _keys: int = 0

    def whole_key(self, key: Any, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if self._monitor is None or self._keys % _KEYS_A_MONITOR == 0:
            self._monitor = Monitor(**self.settings)
        self._keys += 1
        rows, _ = self._gathered(key, batches)
        if events := self._run(self._monitor, rows):
            yield pa.RecordBatch.from_pylist(events, EVENTS)

    def more_of_key(
        self, key: Any, batches: Iterable[pa.RecordBatch], saved: bytes | None
    ) -> tuple[list[dict[str, Any]], bytes]:
        monitor = Monitor(**self.settings) if saved is None else Monitor.load(saved)
        settings = repr(sorted({**self.settings, **self.roles}.items()))
        same = monitor.bookmark.setdefault("settings", settings) == settings
        require(same, "the checkpoint was made with other settings: use a new checkpoint folder")
        rows, order = self._gathered(key, batches)
        last, late = monitor.bookmark.get("last"), 0
        if last is not None and order[0].as_py() < last:
            late = pc.less(order, last).true_count
        events = [_late_rows(key, monitor, late)] if late else []
        if late < len(order):
            events += self._run(monitor, rows.slice(late))
            monitor.bookmark["last"] = order[-1].as_py()
        return events, monitor.to_bytes()

    def _gathered(self, key: Any, batches: Iterable[pa.RecordBatch]) -> tuple[pa.Table, pa.Array]:
        """A key's rows come unsorted and in pieces."""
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
        require(not table.columns[-1].null_count, f"a row of key {key!r} has no order")
        *columns, order = table.take(pc.sort_indices(table.columns[-1])).columns
        if self.time_type:
            at = self.names.index(self.roles["time"])
            columns[at] = columns[at].cast(pa.int64()).cast(self.time_type)
        return pa.Table.from_arrays(columns, self.names), order.combine_chunks()

    def _run(self, monitor: Monitor, rows: pa.Table) -> list[dict[str, Any]]:
        return [_record(event) for event in monitor.run(rows, **self.roles).events]


def _record(event: Event) -> dict[str, Any]:
    record = event.to_dict() | {"segment": event.segment and json.dumps(event.segment)}
    return record | {n: str(record[n]) for n in ("time", "onset_time") if record[n] is not None}


def _late_rows(key: Any, monitor: Monitor, late: int) -> dict[str, Any]:
    before = monitor.bookmark.get("late", 0)
    after = monitor.bookmark["late"] = before + late
    return dict.fromkeys(EVENTS.names) | {
        "id": hashlib.sha256(repr((key, "late", after)).encode()).hexdigest()[:16],
        "kind": "late",
        "row": monitor.totals().rows - 1,
        "onset": monitor.totals().rows - 1,
        "method": monitor.settings.method,
        "key": key,
        "summary": f"{late:,} rows came after newer rows of their key, and were left out.",
        "measure": "late rows",
        "before": float(before),
        "after": float(after),
        "features": [],
    }
