"""The test-then-train loop of one key.

A row has two halves: it is predicted, and its label is learned. A late label is the second half
alone. The loop stops whenever Python is needed, and goes on from the same half when called again.
"""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from windshift.core.box import Box
from windshift.core.jit import bind, entry
from windshift.learners.base import Model, NoModel
from windshift.method import GivenRow, Watcher
from windshift.monitor.bookkeeping import (
    MORE_CLASSES,
    MORE_SLOTS,
    NOTHING,
    Bookkeeping,
    encode_rows,
)
from windshift.monitor.encoded_batch import new_batch

# The loop returns DONE, or half << REASON_BITS | reason: one of these, or what must grow.
DONE, REACT, TEACH, RECORD = -1, 8, 9, 10
REASON_BITS, REASON = 4, 15
RELEARN = -2  # in place of a half


class StreamState(NamedTuple):
    bookkeeping: Bookkeeping
    model: Model
    watcher: Watcher


_COMPILED: dict[Any, Callable[..., int]] = {}


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is advance:
            logging.getLogger("windshift").warning(
                "Compiling for this machine. It takes up to half a minute, the first time only."
            )

    def on_end(self, ended: Any) -> None:
        pass


def compiled_for(stream: Box) -> Callable[..., int]:
    """`advance` for this method and learner. What relearning needs is compiled with it."""
    if stream.type not in _COMPILED:
        batch = Box(new_batch(0, np.zeros(0, bool)))
        with event.install_listener("numba:compile", _Announcer()):
            _COMPILED[stream.type] = bind(advance, stream, batch, 0, 0, 0.0)
        bookkeeping, model, _ = stream.state
        if not isinstance(model, NoModel):
            no_rows = np.empty((0, 0))
            bind(encode_rows, Box(bookkeeping.codebook), no_rows, batch.state.is_text, no_rows)
    return _COMPILED[stream.type]


@entry(nogil=True)
def advance(stream_box: Box, batch_box: Box, half: int, stop: int, until: float) -> int:
    """Take `batch.order[half // 2 : stop]`, each row after the labels due by then.

    Then take the labels due before `until`. With RELEARN, only reset the model and teach it the
    batch's coded rows and labels: as an entry of its own, that would compile the learner twice.
    """
    stream, batch = stream_box.state, batch_box.state
    bookkeeping, model, watcher = stream.bookkeeping, stream.model, stream.watcher
    layout, x, now = bookkeeping.codebook.layout, bookkeeping.x, bookkeeping.now[0]
    counters, clocks = bookkeeping.counters[0], batch.clock if len(batch.clock) else batch.time
    if half == RELEARN:
        model.reset()
        for i in range(stop):
            coded = batch.raw[i * len(x) : (i + 1) * len(x)]
            model.predict(layout, coded)
            model.learn(layout, coded, int(batch.label[i]))
        return DONE
    while True:
        finished, resumed = half >> 1 == stop, half & 1 == 1
        if not resumed and bookkeeping.journal.is_due(now.row):
            return half << REASON_BITS | RECORD
        i = counters.at = 0 if finished else batch.order[half >> 1]
        clock = until if finished else (clocks[i] if len(clocks) else now.row + 1.0)
        late = not resumed and bookkeeping.label_queue.is_due(clock)
        if late and not bookkeeping.load_due_row():
            continue
        if not late:
            if finished:
                return DONE
            reason = NOTHING if resumed else bookkeeping.growth_needed(batch, i)
            if reason != NOTHING:
                return half << REASON_BITS | reason
            bookkeeping.load_row(batch, i)
        if not bookkeeping.codebook.encode(bookkeeping.raw, batch.is_text, x):
            return half << REASON_BITS | MORE_SLOTS
        prediction, confidence = model.predict(layout, x)

        if not late and not resumed:
            bookkeeping.begin_row(batch, i, prediction, confidence)
            asked = watcher.see_row(
                layout, x, now, GivenRow(bookkeeping.raw, batch.text, batch.text_spans[i])
            )
            bookkeeping.end_row(batch, i)
            if bookkeeping.may_wait(batch, i):
                model.await_label(now.row)
            half += 1
            if asked:
                return half << REASON_BITS | REACT
        if not late and not batch.used[i]:
            half += 1
            continue

        label = bookkeeping.label_queue.heap[0].label if late else batch.label[i]
        y = bookkeeping.code(label)
        if y < 0:
            return half << REASON_BITS | MORE_CLASSES
        if late:
            row = bookkeeping.take_due_label(y)
        else:
            row = bookkeeping.take_own_label(batch, i, y)
            half += 1
        bookkeeping.begin_label(row, y, label)
        asked = watcher.see_label(layout, x, now)
        if now.corrected_label < 0:
            model.grade(row, now.row - row, y)
            model.learn(layout, x, y)
        if asked or bookkeeping.history.pushed[0] >= counters.teach_at:
            return half << REASON_BITS | (REACT if asked else TEACH)
