"""One key's bookkeeping round the model and the method: rows, codes, counts and waiting labels."""

import math
from typing import NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints, Scalars, within
from windshift.core.box import Box
from windshift.core.jit import entry, state
from windshift.core.random import uniform
from windshift.core.window import Window
from windshift.monitor.codebook import Codebook
from windshift.monitor.column_checks import ColumnChecks
from windshift.monitor.encoded_batch import EncodedBatch
from windshift.monitor.pending import LabelQueue, Pending
from windshift.monitor.recent_errors import RecentErrors
from windshift.monitor.row_times import RowTimes
from windshift.monitor.timeline import Timeline

# What must grow before the loop can go on.
NOTHING, MORE_ROWS, MORE_CLASSES, MORE_SLOTS, MORE_PENDING, MORE_LABELS = range(6)


@state
class Bookkeeping(NamedTuple):
    options: Scalars  # fixed by the settings
    counters: Scalars
    now: Scalars
    codebook: Codebook
    column_checks: ColumnChecks
    timeline: Timeline
    recent_errors: RecentErrors
    times: RowTimes
    history: Window  # the latest labelled rows, raw,
    history_predictions: Ints  # and what was predicted for them
    pending: Pending
    label_queue: LabelQueue
    rng: Ints
    raw: Floats
    x: Floats

    def growth_needed(self, batch: EncodedBatch, i: int) -> int:
        """NOTHING, or what must grow before row `i` is taken."""
        options, row = self.options[0], self.now[0].row + 1
        if row + self.counters[0].reference_rows == self.counters[0].row_capacity:
            return MORE_ROWS
        if self.may_wait(batch, i):
            if len(self.pending.rows) < options.max_pending and not self.pending.is_free(row):
                return MORE_PENDING
            if self.label_queue.size[0] + 2 > len(self.label_queue.heap):
                return MORE_LABELS
        if len(batch.logged) and batch.logged[i] >= 0 and self.codebook.code(batch.logged[i]) < 0:
            return MORE_CLASSES
        return NOTHING

    def may_wait(self, batch: EncodedBatch, i: int) -> bool:
        if self.now[0].in_reference or (len(batch.label) and batch.label[i] >= 0):
            return False
        return self.options[0].assumed_label >= 0 or (len(batch.id) > 0 and batch.id[i] != 0)

    def load_row(self, batch: EncodedBatch, i: int) -> None:
        start, step = i * batch.strides[0], batch.strides[1]
        for j in range(len(self.raw)):
            self.raw[j] = batch.raw[np.uint64(start + j * step)]

    def begin_row(self, batch: EncodedBatch, i: int, prediction: int, probability: float) -> None:
        counters, now = self.counters[0], self.now[0]
        if len(batch.logged):
            prediction = self.codebook.code(batch.logged[i]) if batch.logged[i] >= 0 else -1
            probability = batch.score[i] if len(batch.score) else math.nan
        now.row += 1
        counters.time = batch.time[i] if len(batch.time) else math.nan
        self.recall(prediction, probability, counters.time)
        now.disagreement, now.wants_label = -1, True
        if not now.in_reference:
            self.column_checks.see(self.codebook.layout, self.raw, self.x, now.row)
            if len(self.times.latest):
                self.times.add(now.row, counters.time)
        batch.prediction[i] = self.codebook.classes[prediction] if prediction >= 0 else -1
        batch.row[i], batch.probability[i] = now.row, probability

    def recall(self, prediction: int, probability: float, time: float) -> None:
        """Put the facts of a row in `now`."""
        options, now = self.options[0], self.now[0]
        now.prediction, now.confidence, now.time = prediction, probability, time
        now.score = probability if options.scored else math.nan
        if options.scored and self.codebook.layout.seen[0].classes <= 2:
            side = 1.0 if probability >= options.threshold else 0.0
            span = side - options.threshold
            now.confidence = 1 - 0.5 * (side - probability) / span if span else probability

    def end_row(self, batch: EncodedBatch, i: int) -> None:
        """Once the method has seen the row, and said whether it wants its label."""
        options, now = self.options[0], self.now[0]
        if not now.in_reference:
            self.timeline.add_row(now.row, now.disagreement)
        shown = (
            options.keep_labels >= 1 or now.in_reference or uniform(self.rng) < options.keep_labels
        )
        shown &= now.wants_label
        batch.wanted[i] = now.wants_label
        batch.used[i] = shown and len(batch.label) > 0 and batch.label[i] >= 0
        if self.may_wait(batch, i):
            self.wait(batch, i, shown)

    def wait(self, batch: EncodedBatch, i: int, wanted: bool) -> None:
        options, counters, now, row = (
            self.options[0],
            self.counters[0],
            self.now[0],
            self.now[0].row,
        )
        place = self.pending.place(row)
        waiting = self.pending.rows[place]
        counters.dropped += waiting.row >= 0
        waiting.row, waiting.wanted = row, wanted
        waiting.prediction, waiting.probability = now.prediction, batch.probability[i]
        waiting.time = now.time
        for j in range(len(self.raw)):
            self.pending.raw[place, j] = self.raw[j]
        if len(batch.id) and batch.early_label[i] >= 0:
            self.label_queue.push(batch.early_time[i], row, batch.early_label[i], False)
        deadline = (counters.time if len(batch.time) else row) + options.assume_after
        if options.assumed_label >= 0 and not math.isnan(deadline):
            self.label_queue.push(deadline, row, options.assumed_label, True)

    def load_due_row(self) -> bool:
        """Fetch the earliest label's row, or drop and count the label if no row can use it."""
        counters, due = self.counters[0], self.label_queue.heap[0]
        if self.now[0].row - due.row >= self.options[0].max_pending:
            counters.expired += not due.assumed
        elif not self.pending.holds(due.row):
            counters.duplicate += not due.assumed
        elif self.pending.rows[self.pending.place(due.row)].wanted:
            for j in range(len(self.raw)):
                self.raw[j] = self.pending.raw[self.pending.place(due.row), j]
            return True
        else:
            self.pending.rows[self.pending.place(due.row)].row = -1
        self.label_queue.pop()
        return False

    def take_due_label(self) -> int:
        """Release the earliest label's row, and return it."""
        due = self.label_queue.heap[0]
        row, waiting = due.row, self.pending.rows[self.pending.place(due.row)]
        self.counters[0].assumed += due.assumed
        waiting.row = -1
        self.label_queue.pop()
        self.recall(waiting.prediction, waiting.probability, waiting.time)
        return row

    def begin_label(self, row: int, y: int) -> None:
        counters, now = self.counters[0], self.now[0]
        prediction = now.prediction
        if not now.in_reference:
            self.timeline.add_label(row, prediction, y)
        if prediction >= 0 and now.in_reference:
            self.recent_errors.add_reference(prediction != y)
        elif prediction >= 0:
            self.recent_errors.add(row, prediction != y, now.row)
        if len(self.history_predictions):
            self.history_predictions[self.history.push(self.raw, y, row)] = prediction
        now.label, now.labelled_row = y, row
        now.prediction = prediction if row >= counters.model_since else -1

    def is_valid(self) -> bool:
        rows, classes = self.now[0].row + 1, self.codebook.layout.seen[0].classes
        queued = self.label_queue.heap[: self.label_queue.size[0]]
        waiting = self.pending.rows[self.pending.rows["row"] >= 0]
        remembered = self.history.size()
        return (
            self.timeline.holds(rows)
            and rows + self.counters[0].reference_rows <= self.counters[0].row_capacity
            and within(queued["row"], 0, rows)
            and within(waiting["row"], 0, rows)
            and within(waiting["prediction"], -1, classes)
            and within(self.history.y[:remembered], 0, classes)
        )


@entry
def enqueue(queue_box: Box, rows: Ints, labels: Ints, times: Floats) -> None:
    for i in range(len(rows)):
        queue_box.state.push(times[i], rows[i], labels[i], False)


@entry
def encode_rows(codebook_box: Box, raw: Floats, is_text: Flags, coded: Floats) -> None:
    for i in range(len(raw)):
        codebook_box.state.encode(raw[i], is_text, coded[i])
