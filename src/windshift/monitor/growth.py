"""A stream's state made larger, or made over for other features or settings."""

from typing import Any

import numpy as np

from windshift.core.arrays import differences, fits, flattened, mapped, overlay, walk
from windshift.core.blocks import Block, Template, arrays_in
from windshift.core.layout import Capacity
from windshift.core.window import Window
from windshift.monitor.bookkeeping import MORE_CLASSES, MORE_ROWS, MORE_SLOTS
from windshift.monitor.label_queue import new_label_queue
from windshift.monitor.pending import new_pending, roomy

# These have sizes of their own, which no capacity gives, so they lie outside a stream's block.
PENDING, LABEL_QUEUE = "bookkeeping.pending", "bookkeeping.label_queue"
# These trade places by lying outside it too.
MODEL, SPARE = "model", "watcher.spare"


def waiting_parts(box: Block) -> dict[str, Any]:
    return {path: box.outside[path] for path in (PENDING, LABEL_QUEUE) if path in box.outside}


def memory_of(box: Block) -> np.ndarray:
    """With the model and its spare in their own places."""
    if MODEL not in box.outside:
        return box.memory
    ordered = box.template.block(box.memory.copy(), {})
    for path in (MODEL, SPARE):
        mapped(np.copyto, ordered.part(path), box.outside[path])
    return ordered.memory


def with_models_swapped(box: Block) -> Block:
    if MODEL in box.outside:
        return box.template.block(box.memory, waiting_parts(box))
    return box.replacing({MODEL: box.part(SPARE), SPARE: box.part(MODEL)})


def larger_capacity(capacity: Capacity, reason: int) -> Capacity:
    features, classes, slots, rows = capacity
    return Capacity(
        features,
        classes + max(2, classes // 2) if reason == MORE_CLASSES else classes,
        max(32, 2 * slots, features) if reason == MORE_SLOTS else slots,
        4 * rows if reason == MORE_ROWS else rows,
    )


def holding(capacity: Capacity, rows: int, classes: int = 0, slots: int = 0) -> Capacity:
    """As it would have grown by the time that it had had so many."""
    while capacity.rows < rows:
        capacity = larger_capacity(capacity, MORE_ROWS)
    while capacity.classes < classes:
        capacity = larger_capacity(capacity, MORE_CLASSES)
    while capacity.slots < slots:
        capacity = larger_capacity(capacity, MORE_SLOTS)
    return capacity


def enlarged(box: Block, template: Template) -> Block:
    larger = template.block(template.grown(box.memory, box.template), waiting_parts(box))
    return with_models_swapped(larger) if MODEL in box.outside else larger


def with_more_pending(box: Block, most: int) -> Block:
    rows, raw = box.part(PENDING).held()
    return box.replacing({PENDING: new_pending(rows, raw, most)})


def with_longer_queue(box: Block, more: int) -> Block:
    queued = box.part(LABEL_QUEUE).held()
    spare = roomy(len(queued) + more) - len(queued)
    return box.replacing({LABEL_QUEUE: new_label_queue(queued, spare)})


def made_over(box: Block, template: Template) -> tuple[Block, set[str]]:
    """The state as if it had begun from another template, which may have more features.

    Also gives the parts that could not be carried over, and so are blank.
    """
    old, was = arrays_in(memory_of(box), box.template.places), box.template.state()
    new, lost = template.block(template.blank(), waiting_parts(box)), set()
    parts = arrays_in(new.memory, template.places)
    for name, part, before, after in zip(old._fields, old, was, parts, strict=True):
        changed = differences(flattened(part), flattened(before))
        if fits(after, changed, larger=True):
            overlay(after, changed)
        else:
            lost.add(name)
    width = len(old.bookkeeping.raw)
    for _, part in walk(parts):
        if isinstance(part, Window):
            part.x[:, width:] = np.nan
    rows, raw = box.part(PENDING).held()
    raw = np.pad(raw, [(0, 0), (0, len(parts.bookkeeping.raw) - width)], constant_values=np.nan)
    return new.replacing({PENDING: new_pending(rows, raw)}), lost
