"""A stream's state made larger, or made over for other features or settings."""

import numpy as np

from windshift.core.arrays import differences, fits, flattened, grown, mapped, overlay, walk
from windshift.core.layout import Capacity
from windshift.core.window import Window
from windshift.monitor.bookkeeping import (
    MORE_CLASSES,
    MORE_LABELS,
    MORE_PENDING,
    MORE_ROWS,
    MORE_SLOTS,
)
from windshift.monitor.label_queue import new_label_queue
from windshift.monitor.loop import StreamState
from windshift.monitor.pending import new_pending, roomy
from windshift.monitor.stream_spec import StreamSpec


def enlarged(
    spec: StreamSpec, capacity: Capacity, state: StreamState, reason: int
) -> tuple[Capacity, StreamState]:
    """With room for what the loop stopped for."""
    if reason == MORE_LABELS:
        room = len(state.bookkeeping.label_queue.heap) - len(state.bookkeeping.label_queue.held())
        return capacity, with_longer_queue(state, room + 1)
    if reason == MORE_PENDING:
        held = state.bookkeeping.pending.held()
        return capacity, state.keeping(pending=new_pending(*held, spec.settings.max_pending))
    larger = {
        MORE_ROWS: capacity._replace(rows=4 * capacity.rows),
        MORE_CLASSES: capacity._replace(classes=capacity.classes + max(2, capacity.classes // 2)),
        MORE_SLOTS: capacity._replace(slots=max(32, 2 * capacity.slots, capacity.features)),
    }[reason]
    state.bookkeeping.counters[0].row_capacity = larger.rows
    if reason == MORE_ROWS and spec.same_shapes(capacity, larger):
        return larger, state
    return larger, grown(state, spec.blank(larger).with_waiting_of(state))


def with_longer_queue(state: StreamState, more: int) -> StreamState:
    queued = state.bookkeeping.label_queue.held()
    return state.keeping(
        label_queue=new_label_queue(queued, roomy(len(queued) + more) - len(queued))
    )


def made_over(
    state: StreamState, was: StreamState, blank: StreamState
) -> tuple[StreamState, set[str]]:
    """A state that began as `was`, as if it had begun as `blank`, which may have more features.

    Also gives the parts that could not be carried over, and so are blank.
    """
    new, lost = mapped(np.copy, blank), set()
    width = len(state.bookkeeping.raw)
    for name, old, before, part in zip(
        state._fields, state.with_waiting_of(was), was, new, strict=True
    ):
        changed = differences(flattened(old), before)
        if fits(part, changed, larger=True):
            overlay(part, changed)
        else:
            lost.add(name)
    for _, part in walk(new):
        if isinstance(part, Window):
            part.x[:, width:] = np.nan
    rows, raw = state.bookkeeping.pending.held()
    raw = np.pad(raw, [(0, 0), (0, len(new.bookkeeping.raw) - width)], constant_values=np.nan)
    return new.with_waiting_of(state).keeping(pending=new_pending(rows, raw)), lost
