"""The streams of all keys: hands each its rows and its labels, and gathers their events."""

import copy
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box
from windshift.errors import require
from windshift.events import Event
from windshift.method import Method
from windshift.monitor.column_changes import finding_of
from windshift.monitor.encoded_batch import OUTPUTS, EncodedBatch, new_batch
from windshift.monitor.growth import memory_of
from windshift.monitor.id_index import IdIndex, RowIds
from windshift.monitor.intake import OneRow
from windshift.monitor.label_clock import Schedule, clocks
from windshift.monitor.label_queue import AT_ONCE
from windshift.monitor.late_labels import LateLabels, OneLabel
from windshift.monitor.loop import DONE
from windshift.monitor.stream import RaisedEvent, Stream
from windshift.monitor.stream_spec import StreamSpec
from windshift.monitor.user_models import Given
from windshift.overview import KEPT_EVENTS
from windshift.streams.features import ColumnChange
from windshift.streams.tokens import identifier
from windshift.streams.values import plain

MAX_KEYS = 100_000
_FEW_KEYS = 8  # whose rows lie close enough as they are
NEVER = -math.inf  # as `until`: take no label ahead of its time
_UNTIMED = AT_ONCE / 2  # as `until`: take only the labels that have no time

Span = tuple[Stream, int, int]


class Router:
    def __init__(
        self, spec: StreamSpec, id_index: IdIndex, notify: Callable[[RaisedEvent], None] | None
    ) -> None:
        self.spec, self.id_index, self.notify = spec, id_index, notify
        self.streams: list[Stream] = []
        self.by_key: dict[str | None, Stream] = {}
        self.pooled: Stream | None = None  # new keys start as copies of it
        self.newest: Stream | None = None  # the one that had the latest row
        self.schedule, self._has_clock = Schedule(), spec.roles.key and bool(spec.roles.time)
        self._column_changes: list[ColumnChange] = []  # to report at the next row
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)

    @cached_property
    def _no_rows(self) -> Box:
        return Box(new_batch(0, self.spec.features.is_text))

    def stream(self, key: Any, rows: int = 0) -> Stream:
        """With room for `rows` that are about to come."""
        text = identifier(key)
        if text not in self.by_key:
            self.admit([key])
            self.add(self.new_stream(None if text is None else plain(key), rows))
        self.by_key[text].reserve(rows)
        return self.by_key[text]

    def new_stream(self, key: Any, rows: int = 0) -> Stream:
        number, spec, pooled = len(self.streams), self.spec, self.pooled
        if not pooled:
            template = spec.template(capacity := spec.capacity_for(spec.first_capacity, rows))
            return Stream(spec, key, number, capacity, template.block(template.blank(), {}))
        box = pooled.template.block(memory_of(pooled.box).copy(), {})
        stream = Stream(spec, key, number, pooled.capacity, box)
        stream.memory, stream.baseline = copy.deepcopy(pooled.memory), pooled.baseline
        return stream

    @property
    def started(self) -> list[Stream]:
        """Without the keys that only the reference has had."""
        return [stream for stream in self.streams if stream.rows]

    def add(self, stream: Stream) -> None:
        self.streams.append(stream)
        self.by_key[identifier(stream.key)] = stream

    def admit(self, keys: Sequence[Any]) -> None:
        """Refuse keys that there would be no memory for, before making any."""
        if len(self.streams) + len(keys) <= 1:
            return
        limit = self.spec.settings.max_memory
        size = self.pooled.template.size if self.pooled else self.spec.first_size
        most = min(MAX_KEYS, limit // size)
        if len(self.streams) + len(keys) <= most:
            return
        new = len(set(map(identifier, keys)) - self.by_key.keys())
        total = len(self.streams) + new
        require(
            not new or total <= MAX_KEYS,
            f"there are more than {MAX_KEYS:,} keys, which is the limit: is the key an id?",
        )
        require(
            not new or total <= most,
            f"{total:,} keys would need {total * size / 1e6:,.0f} MB, more than the "
            f"{limit / 1e6:,.0f} MB allowed: is the key an id? If not, raise max_memory",
        )

    @property
    def all_streams(self) -> list[Stream]:
        return [*self.streams, *filter(None, [self.pooled])]

    def follow_columns(self, change: ColumnChange) -> None:
        """Make room in every stream for the features that there now are."""
        self.respecify(self.spec.method)
        if change.added or change.dropped:
            self._column_changes.append(change)
            self.tell_method([*change.added, *change.dropped])

    def respecify(self, method: Method) -> None:
        self.spec.renew(method)
        for stream in self.all_streams:
            stream.follow_spec()
        vars(self).pop("_no_rows", None)

    def tell_method(self, changed_columns: list[str]) -> None:
        columns = [self.spec.features.columns[name] for name in changed_columns]
        features = [j for each in columns for j in range(each.start, each.start + each.width)]
        for stream in self.all_streams if features else []:
            self.spec.method.columns_changed(stream, features)

    def feed(
        self, box: Box, stream_of: Callable[[int], Stream], which: Ints | None, rows: Given
    ) -> list[Event]:
        """Run a batch whose row i is of `stream_of(which[i])`. `rows` is for a Python model."""
        batch, user_model = box.state, self.spec.user_model
        spans = [
            (stream_of(index), start, stop) for index, start, stop in grouped(batch.order, which)
        ]
        numbers, sizes = np.empty_like(batch.order), [stop - start for _, start, stop in spans]
        numbers[batch.order] = np.repeat([stream.number for stream, _, _ in spans], sizes)
        raised = self._column_events(self.streams[numbers[0]], batch.time)
        box = self._with_early_labels(box, spans)
        until = None
        if self._shares_a_clock:
            by_row, until = clocks(batch.time, numbers, len(self.streams))
            box = Box(box.state._replace(clock=by_row))

        unentered, notified = batch.id.copy(), 0
        if user_model and (user_model.learns or self.notify):
            for span in spans:
                for done in self._turns(box, span, rows, raised):
                    if self.notify and notified < len(raised):
                        self._enter_ids(unentered, numbers, batch.row, batch.order[:done])
                        while notified < len(raised):
                            self.notify(raised[notified])
                            notified += 1
        else:
            if user_model:
                batch.logged[:], batch.score[:] = user_model.predict(
                    None, rows, np.arange(len(batch.order))
                )
            raised += _advance_all(box, spans)
        self._enter_ids(unentered, numbers, batch.row, slice(None))
        self.newest = self.streams[numbers[-1]]
        if until is not None:
            ends = {span[0].number: until[span[0].number] for span in spans}
            self._catch_up([span[0] for span in spans], np.fmax.reduce(batch.time), ends, raised)
            raised = [self._placed(each, batch, numbers) for each in raised]
        return self._published(raised, notified)

    def feed_one(self, one: OneRow, key: Any, row: dict[str, Any]) -> list[Event]:
        """`feed` for a batch of one row, which has nothing to sort."""
        box, index = one.box, self.id_index
        if self.spec.user_model or self._column_changes:
            return self._feed_key(box, key, row)
        stream = self.newest = self.by_key.get(key) or self.stream(key)
        if one.has_id and index.has_early_labels:
            box = self._with_early_labels(box, [(stream, 0, 1)])
        raised: list[RaisedEvent] = []
        half = 0
        while (outcome := stream.kernel(stream.box, box, half, 1, NEVER)) != DONE:
            half = stream.attend(outcome, raised)
        if one.has_id:
            one.number[0] = stream.number
            index.enter_rows(one.row_ids)
        if self._has_clock and self._shares_a_clock:
            self._catch_up([stream], one.time[0], {}, raised)
        return self._published(raised) if raised else []

    def _feed_key(self, box: Box, key: Any, rows: Given) -> list[Event]:
        """Apart from `feed_one`, whose every call a closure would slow."""
        return self.feed(box, lambda _: self.stream(key), None, rows)

    def take_labels(self, late: LateLabels, timed: bool) -> list[Event]:
        """Those that the id index has just been given."""
        (matched,) = (late.rows >= 0).nonzero()
        order = np.arange(len(matched))
        clock = self.newest.time if timed and self.newest else _UNTIMED
        raised: list[RaisedEvent] = []
        whose = late.numbers[matched] if self.spec.roles.key else None
        spans = grouped(order, whose)
        box = Box(LateLabels._make(column[matched[order]] for column in late))
        for number, start, stop in spans:
            self.streams[number].enqueue(box, start, stop)
            self._take_due(self.streams[number], clock, raised)
        return self._published(raised)

    def take_label(self, one: OneLabel, timed: bool) -> list[Event]:
        """`take_labels` for one, which has nothing to sort."""
        raised: list[RaisedEvent] = []
        if one.row[0] >= 0:
            stream = self.streams[one.number[0]]
            stream.enqueue(one.box, 0, 1)
            self._take_due(stream, self.newest.time if timed and self.newest else _UNTIMED, raised)
        return self._published(raised) if raised else []

    def settle(self) -> list[Event]:
        raised: list[RaisedEvent] = []
        until = math.nextafter(self.id_index.counters.latest, math.inf)
        for stream in self.streams:
            if not stream.packed or stream.next_due < until:
                self._take_due(stream, until, raised)
        return self._published(raised)

    @property
    def _shares_a_clock(self) -> bool:
        """Whether one key's rows can make another's labels due."""
        waits = self.id_index.has_had_labels or self.spec.settings.assume_label is not None
        return waits and self._has_clock

    def _catch_up(
        self, fed: list[Stream], clock: float, until: dict[int, float], raised: list[RaisedEvent]
    ) -> None:
        """Take the labels due before `clock`, or for some streams before their own `until`."""
        for stream in fed:
            self.schedule.set(stream.number, stream.next_due)
        for number in self.schedule.pop(clock):
            self._take_due(self.streams[number], until.get(number, clock), raised)

    def _take_due(self, stream: Stream, until: float, raised: list[RaisedEvent]) -> None:
        while (outcome := stream.kernel(stream.box, self._no_rows, 0, 0, until)) != DONE:
            stream.attend(outcome, raised)
            stream.teach_user_model()
        if self._has_clock:
            self.schedule.set(stream.number, stream.next_due)

    def _placed(self, raised: RaisedEvent, batch: EncodedBatch, numbers: Ints) -> RaisedEvent:
        """A late label's event belongs at the first row, of any key, that made the label due."""
        if raised.label_time == math.inf:
            return raised
        number = self.by_key[identifier(raised.event.key)].number
        before = np.flatnonzero((numbers == number) & (batch.row == raised.event.row))
        start = before[0] + 1 if len(before) else 0
        return raised._replace(at=start + int(np.argmax(batch.time[start:] > raised.label_time)))

    def _column_events(self, stream: Stream, times: Floats) -> list[RaisedEvent]:
        changes, self._column_changes = self._column_changes, []
        time = times[0] if len(times) else math.nan
        return [stream.raise_event(finding_of(each, stream.rows), time) for each in changes]

    def _with_early_labels(self, box: Box, spans: list[Span]) -> Box:
        batch = box.state
        if not (self.id_index.has_early_labels and len(batch.id)):
            return box
        key_tokens = np.empty_like(batch.id)
        for stream, start, stop in spans:
            key_tokens[batch.order[start:stop]] = stream.key_token
        early, by_row = self.id_index.take_early_labels(batch.id, key_tokens)
        return Box(batch._replace(early=early, early_spans=by_row)) if len(early) else box

    def _enter_ids(self, ids: Ints, numbers: Ints, rows: Ints, positions: Any) -> None:
        """Only once rows are read, as a callback may slip others in. It clears their `ids`."""
        if len(ids):
            entries = RowIds(ids[positions], numbers[positions], rows[positions])
            self.id_index.enter_rows(Box(entries))
            ids[positions] = 0

    def _turns(self, box: Box, span: Span, rows: Given, raised: list[RaisedEvent]) -> Iterator[int]:
        """Predict some rows ahead, and again whenever training or a callback changes the model.

        Between rows it yields how much of the batch's order is done.
        """
        (stream, start, stop), spec = span, self.spec
        assert spec.user_model
        half = 2 * start
        while half < 2 * stop:
            if len(box.state.is_text) != len(spec.features.names):  # a callback added a column
                box = Box(box.state.with_features(spec.features.is_text))
            first, batch = (half + 1) // 2, box.state
            end = first if half % 2 else min(stop, first + spec.user_model.lookahead)
            if end > first:
                ahead = batch.order[first:end]
                batch.logged[ahead], batch.score[ahead] = spec.user_model.predict(
                    stream.key, rows, ahead
                )
            paused = stream.advance(box, half, end, NEVER, raised, pause=True)
            half = 2 * end if paused < 0 else paused
            if half % 2 == 0:
                yield half // 2

    def _published(self, raised: list[RaisedEvent], notified: int = 0) -> list[Event]:
        """The first `notified` of them have been to the callback."""
        events = [each.event for each in sorted(raised, key=self._order)]
        self.events += events
        if self.notify:
            for each in sorted(raised[notified:], key=self._order):
                self.notify(each)
        return events

    @staticmethod
    def _order(raised: RaisedEvent) -> tuple[int, float, str]:
        is_late = raised.label_time < math.inf
        return raised.at, raised.label_time, str(raised.event.key) if is_late else ""


def _advance_all(box: Box, spans: list[Span]) -> list[RaisedEvent]:
    """With the rows of each key put together, as the loop would wait on memory for each."""
    batch = box.state
    ordered = Box(batch.in_order()) if len(spans) > _FEW_KEYS else box
    raised: list[RaisedEvent] = []
    for stream, start, stop in spans:
        stream.advance(ordered, 2 * start, stop, NEVER, raised)
    if ordered is box:
        return raised
    for name in OUTPUTS:
        getattr(batch, name)[batch.order] = getattr(ordered.state, name)
    return [each._replace(at=int(batch.order.take(each.at, mode="clip"))) for each in raised]


def grouped(order: Ints, which: Ints | None) -> list[tuple[int, int, int]]:
    """Sort `order` by `which`, and give each value with its stretch. None is all 0."""
    if which is None or not len(order):
        return [(0, 0, len(order))] if len(order) else []
    counts = np.bincount(which)
    # A stable sort of 16-bit numbers is a radix sort.
    order[:] = np.argsort(which.astype(np.min_scalar_type(len(counts))), kind="stable")
    used = np.flatnonzero(counts)
    stops = np.cumsum(counts[used]).tolist()
    return list(zip(used.tolist(), [0, *stops], stops, strict=False))
