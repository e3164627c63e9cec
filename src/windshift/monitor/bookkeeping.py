"""One key's bookkeeping round the model and the method: rows, codes, counts and waiting labels."""

import math
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Flags, Floats, Ints, Scalars, within
from windshift.core.box import Box
from windshift.core.jit import entry, inlined, state
from windshift.core.random import uniform
from windshift.core.window import Window
from windshift.monitor.codebook import Codebook
from windshift.monitor.column_checks import ColumnChecks
from windshift.monitor.encoded_batch import EncodedBatch
from windshift.monitor.journal import Journal
from windshift.monitor.label_queue import ASSUMED, AT_ONCE, LabelQueue
from windshift.monitor.pending import ANONYMOUS, CLOSED, UNWANTED, WAITING, Pending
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
    journal: Journal
    history: Window  # the latest labelled rows, raw,
    history_targets: Floats  # and for regression their labels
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
        if self.pending.counts[0].size:
            self.counters[0].dropped += self.pending.expire(row + 1 - options.max_pending)
        waits = self.may_wait(batch, i)
        if waits or _has_id(batch, i):
            if self.pending.is_full(waits):
                return MORE_PENDING
            first, stop = _early_labels(batch, i)
            if self.label_queue.counts[0].size + stop - first + waits > len(self.label_queue.heap):
                return MORE_LABELS
        if _has(batch.logged, i) and self.code(batch.logged[i]) < 0:
            return MORE_CLASSES
        return NOTHING

    def code(self, value: float) -> int:
        """A label's or a prediction's class in this key, or -1 if there is no room for it."""
        return self.codebook.code(0 if self.options[0].regression else int(value))

    def may_wait(self, batch: EncodedBatch, i: int) -> bool:
        if self.now[0].in_reference or _has(batch.label, i):
            return False
        return not math.isnan(self.options[0].assumed_label) or _has_id(batch, i)

    def load_row(self, batch: EncodedBatch, i: int) -> None:
        start, step = i * batch.strides[0], batch.strides[1]
        for j in range(len(self.raw)):
            self.raw[j] = batch.raw[np.uint64(start + j * step)]

    def begin_row(self, batch: EncodedBatch, i: int, prediction: int, probability: float) -> None:
        counters, now = self.counters[0], self.now[0]
        regression = self.options[0].regression
        if len(batch.logged):
            prediction = self.code(batch.logged[i]) if _has(batch.logged, i) else -1
            probability = batch.score[i] if len(batch.score) else math.nan
        now.row += 1
        counters.time = batch.time[i] if len(batch.time) else math.nan
        output = batch.logged[i] if regression and prediction >= 0 else probability
        self.recall(prediction, output, counters.time)
        now.disagreement, now.wants_label, now.corrected_label = -1, True, -1
        counters.label_time = math.inf
        if not now.in_reference:
            self.column_checks.see(self.codebook.layout, self.raw, self.x, now.row)
            if len(self.times.latest):
                self.times.add(now.row, counters.time)
        is_class = prediction >= 0 and not regression
        batch.prediction[i] = self.codebook.classes[prediction] if is_class else now.forecast
        batch.row[i], batch.probability[i] = now.row, probability
        self.journal.add_row(
            now,
            prediction if is_class else now.forecast,
            probability,
            batch.version[i] if len(batch.version) else math.nan,
            batch.class_scores[i],
        )
        self.journal.add_features(self.x, self.codebook.layout.categories, now.in_reference)

    def recall(self, prediction: int, output: float, time: float) -> None:
        """Put the facts of a row in `now`."""
        options, now = self.options[0], self.now[0]
        probability, now.forecast = (math.nan, output) if options.regression else (output, math.nan)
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
        batch.used[i] = shown and _has(batch.label, i)
        if self.may_wait(batch, i):
            self.hold(
                batch, i, (WAITING if _has_id(batch, i) else ANONYMOUS) if shown else UNWANTED
            )
            deadline = (now.time if len(batch.time) else now.row) + options.assume_after
            if not (math.isnan(options.assumed_label) or math.isnan(deadline)):
                self.label_queue.push(deadline, now.row, options.assumed_label, True)
        elif _has_id(batch, i):
            self.hold(batch, i, CLOSED)  # until its own label is taken

    def hold(self, batch: EncodedBatch, i: int, label: int) -> None:
        now = self.now[0]
        held = self.pending.append(now.row, label, self.raw)
        held.output = now.forecast if self.options[0].regression else batch.probability[i]
        held.prediction, held.time = now.prediction, now.time
        first, stop = _early_labels(batch, i)
        for early in batch.early[first:stop]:
            self.label_queue.push(early.time, now.row, early.label, False)

    def load_due_row(self) -> bool:
        """Fetch the earliest label's row, or drop and count the label if no row can use it."""
        counters, due = self.counters[0], self.label_queue.heap[0]
        position, is_real = self.pending.find(due.row), due.arrival != ASSUMED
        if self.now[0].row - due.row >= self.options[0].max_pending:
            counters.expired += is_real
        elif position < 0:
            counters.duplicate += is_real
        else:
            held = self.pending.at(position)
            if held.place >= 0 or (is_real and self.corrects(due, held)):
                for j in range(len(self.raw)):
                    self.raw[j] = self.pending.raw[held.place, j] if held.place >= 0 else math.nan
                return True
            counters.duplicate += is_real and held.label != UNWANTED
            if held.label == UNWANTED:
                held.label = CLOSED
            elif is_real:
                held.label_time = max(held.label_time, due.time)
        self.label_queue.pop()
        return False

    def corrects(self, due: Any, held: Any) -> bool:
        is_later = due.time >= held.label_time or due.time < AT_ONCE / 2
        return held.label >= 0 and is_later and held.target != due.label

    def take_due_label(self, y: int) -> int:
        """Give the earliest label, of class code `y`, to its row, and return that."""
        counters, due = self.counters[0], self.label_queue.heap[0]
        held = self.pending.at(self.pending.find(due.row))
        self.recall(held.prediction, held.output, held.time)
        self.now[0].target = held.target  # the earlier label, if this one corrects it
        self.now[0].corrected_label = max(held.label, -1)
        counters.label_time = due.time
        counters.assumed += due.arrival == ASSUMED
        if due.arrival != ASSUMED:
            held.label_time = due.time
        held.label = CLOSED if held.label == ANONYMOUS else y
        held.target = due.label
        self.pending.release(held)
        self.label_queue.pop()
        return held.row

    def take_own_label(self, batch: EncodedBatch, i: int, y: int) -> int:
        if _has_id(batch, i):
            held = self.pending.at(self.pending.counts[0].size - 1)
            held.label, held.target = y, batch.label[i]
        return self.now[0].row

    def begin_label(self, row: int, y: int, label: float) -> None:
        """`y` is the class code of the encoded `label`."""
        now, regression = self.now[0], self.options[0].regression
        if regression and now.prediction >= 0 and not now.in_reference:
            earlier = abs(now.forecast - now.target) if now.corrected_label >= 0 else 0.0
            self.timeline.add_error(row, abs(now.forecast - label) - earlier)
        now.target = label if regression else math.nan
        if now.corrected_label >= 0:
            self.correct(row, y)
        else:
            self.count_label(row, y)
        self.journal.add_label(row, label if regression else y, now.row)
        now.label, now.labelled_row = y, row
        now.prediction = now.prediction if row >= self.counters[0].model_since else -1

    def correct(self, row: int, y: int) -> None:
        now = self.now[0]
        self.counters[0].corrected += 1
        if now.prediction >= 0:
            wrong, was_wrong = now.prediction != y, now.prediction != now.corrected_label
            self.timeline.correct(row, int(wrong) - int(was_wrong))
            self.recent_errors.correct(row, wrong, now.row)
        for place in range(self.history.size()):
            if self.history.row[place] == row:
                self.relabel(place, y)

    def relabel(self, place: int, y: int) -> None:
        self.history.y[place] = y
        if len(self.history_targets):
            self.history_targets[place] = self.now[0].target

    def count_label(self, row: int, y: int) -> None:
        now, prediction = self.now[0], self.now[0].prediction
        if not now.in_reference:
            self.timeline.add_label(row, prediction, y)
        if prediction >= 0 and now.in_reference:
            self.recent_errors.add_reference(prediction != y)
        elif prediction >= 0:
            self.recent_errors.add(row, prediction != y, now.row)
        if len(self.history.y):
            self.relabel(self.history.push(self.raw, y, row), y)

    def all_valid(self) -> bool:
        """Waiting rows and labels are saved apart, so there must be none here."""
        rows, classes = self.now["row"] + 1, self.codebook.layout.seen["classes"]
        room = self.counters["row_capacity"] - self.counters["reference_rows"]
        waiting = self.pending.counts, self.label_queue.counts
        return (
            self.timeline.all_hold(rows)
            and within(rows, 0, room + 1)
            and within(self.history.y, 0, np.maximum(classes, 1))
            and not any(any(counts.tobytes()) for counts in waiting)
        )


@inlined
def _has(column: Floats, i: int) -> bool:
    return len(column) > 0 and not math.isnan(column[i])


@inlined
def _has_id(batch: EncodedBatch, i: int) -> bool:
    return len(batch.id) > 0 and batch.id[i] != 0


@inlined
def _early_labels(batch: EncodedBatch, i: int) -> tuple[int, int]:
    """Row i's stretch of `batch.early`."""
    return (batch.early_spans[i, 0], batch.early_spans[i, 1]) if len(batch.early) else (0, 0)


@entry
def encode_rows(codebook_box: Box, raw: Floats, is_text: Flags, coded: Floats) -> None:
    for i in range(len(raw)):
        codebook_box.state.encode(raw[i], is_text, coded[i])
