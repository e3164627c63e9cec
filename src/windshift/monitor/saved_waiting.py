"""The waiting rows and labels of all keys as a few plain arrays, and back."""

from typing import Any

import numpy as np

from windshift.core.arrays import Arrays, Ints, records, split, within
from windshift.errors import require
from windshift.monitor.growth import LABEL_QUEUE, PENDING
from windshift.monitor.label_queue import QUEUED, new_label_queue
from windshift.monitor.pending import CLOSED, ROW, needs_features, new_pending
from windshift.monitor.stream import Stream
from windshift.monitor.stream_spec import StreamSpec


def contents(streams: list[Stream]) -> Arrays:
    """Those of one key after another, with the `counts` of each; nothing if nothing waits."""
    counts = np.zeros((2, len(streams)), int)
    rows, features, labels = [], [np.empty((0, streams[0].capacity.features))], []
    for number, stream in enumerate(streams):
        if pending := stream.waiting(PENDING):
            held, raw = pending.held()
            counts[0, number] = len(held)
            rows.append(held)
            features.append(raw)
        if queue := stream.waiting(LABEL_QUEUE):
            labels.append(queue.held())
            counts[1, number] = len(labels[-1])
    if not np.count_nonzero(counts):
        return {}
    return {  # through bytes, since NumPy is slow to join records
        "rows": np.frombuffer(b"".join(rows), ROW),
        "features": np.concatenate(features),
        "labels": np.frombuffer(b"".join(labels), QUEUED),
        "counts": counts,
    }


def restored(saved: Arrays, spec: StreamSpec, seen: Ints, classes: Ints) -> list[dict[str, Any]]:
    """By stream, the parts that lie outside its block. Each has `seen` rows of some `classes`."""
    found: list[dict[str, Any]] = [{} for _ in seen]
    if not saved:
        return found
    rows, labels = records(ROW, "rows", saved), records(QUEUED, "labels", saved)
    features, (row_counts, label_counts) = saved["features"], saved["counts"]
    waits = np.append(0, np.cumsum(needs_features(rows["label"])))
    fits = features.shape == (waits[-1], len(spec.features.names))
    require(fits, "the saved waiting rows lack their features")
    require(
        within(rows["row"], 0, seen.repeat(row_counts))
        and within(rows["label"], CLOSED, classes.repeat(row_counts))
        and within(rows["prediction"], -1, classes.repeat(row_counts))
        and within(labels["row"], 0, seen.repeat(label_counts))
        and spec.targets.are_valid(labels["label"]),
        "a saved waiting row or label is out of range",
    )
    raws = split(features, np.diff(waits[np.cumsum(row_counts)], prepend=0))
    for parts, held, raw, queued in zip(
        found, split(rows, row_counts), raws, split(labels, label_counts), strict=True
    ):
        parts |= {PENDING: new_pending(held, raw)} if len(held) else {}
        parts |= {LABEL_QUEUE: new_label_queue(queued)} if len(queued) else {}
    return found
