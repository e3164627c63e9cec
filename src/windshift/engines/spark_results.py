"""The tables that a Spark job gives: their columns, and a monitor's records for them."""

import hashlib
import json
from typing import Any

import pyarrow as pa

from windshift.events import Event
from windshift.monitor.monitor import Monitor

Record = dict[str, Any]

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
STATUS = pa.schema(
    {
        "key": pa.string(),
        "status": pa.string(),
        "summary": pa.string(),
        "since": pa.int64(),
        "incident": pa.string(),
        "measure": pa.string(),
        "current": pa.float64(),
        "reference": pa.float64(),
        "labels": pa.int64(),
        "segment": pa.string(),
        "segment_rows": pa.float64(),
        "segment_errors": pa.float64(),
        "since_time": pa.string(),
        "rows": pa.int64(),
    }
)
METRICS = pa.schema(
    {
        "key": pa.string(),
        "start_row": pa.int64(),
        "end_row": pa.int64(),
        "start_time": pa.string(),
        "end_time": pa.string(),
        "metric": pa.string(),
        "labels": pa.int64(),
        **dict.fromkeys(("realized", "estimate", "low", "high", "reference"), pa.float64()),
    }
)
SCHEMAS = {"events": EVENTS, "status": STATUS, "metrics": METRICS}


def event_records(events: list[Event]) -> list[Record]:
    return [_flat(event.to_dict()) for event in events]


def status_records(monitor: Monitor) -> list[Record]:
    return [_flat(each) for each in monitor.status().values()]


def metric_records(monitor: Monitor) -> list[Record]:
    return [_flat(each) for each in monitor.metrics().to_pylist()]


def _flat(record: Record) -> Record:
    times = (name for name in record if name.endswith("time") and record[name] is not None)
    segment = {"segment": json.dumps(record["segment"])} if record.get("segment") else {}
    return record | {name: str(record[name]) for name in times} | segment


def late_record(key: Any, monitor: Monitor, late: int) -> Record:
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
