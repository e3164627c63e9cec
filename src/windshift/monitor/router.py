"""The streams of all keys: hands each its rows and its labels, and gathers their events."""

import copy
import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box, BoxTemplate
from windshift.errors import require
from windshift.events import Event
from windshift.monitor.encoded_batch import new_batch
from windshift.monitor.id_index import AT_ONCE, IdIndex
from windshift.monitor.loop import DONE
from windshift.monitor.stream import RaisedEvent, Stream
from windshift.monitor.stream_spec import StreamSpec
from windshift.monitor.user_models import Given
from windshift.overview import KEPT_EVENTS
from windshift.streams.tokens import identifier
from windshift.streams.values import plain

MAX_KEYS = 100_000
MAX_NEW_BYTES = 16 << 30  # of all keys' states as they start
_MANY_KEYS = 4  # from which a template pays
NEVER = -math.inf  # as `until`: take no label ahead of its time

Span = tuple[Stream, int, int]


class Router:
    def __init__(
        self, spec: StreamSpec, id_index: IdIndex, notify: Callable[[RaisedEvent], None] | None
    ) -> None:
        self.spec, self.id_index, self.notify = spec, id_index, notify
        self.streams: list[Stream] = []
        self.by_key: dict[str | None, Stream] = {}
        self.pooled: Stream | None = None  # new keys start as copies of it
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)

    @cached_property
    def _no_rows(self) -> Box:
        return Box(new_batch(0, self.spec.features.is_text))

    def stream(self, key: Any) -> Stream:
        text = identifier(key)
        if text not in self.by_key:
            self.admit([key])
            self.add(self.new_stream(None if text is None else plain(key)))
        return self.by_key[text]

    def new_stream(self, key: Any) -> Stream:
        number, spec, pooled = len(self.streams), self.spec, self.pooled
        capacity = pooled.capacity if pooled else spec.first_capacity
        few = number < _MANY_KEYS and not pooled
        box = Box(spec.blank(capacity)) if few else self._template.copy()
        stream = Stream(spec, key, number, capacity, box)
        if pooled:
            stream.memory = copy.deepcopy(pooled.memory)
        return stream

    @property
    def started(self) -> list[Stream]:
        """Without the keys that only the reference has had."""
        return [stream for stream in self.streams if stream.rows]

    @property
    def _template(self) -> BoxTemplate:
        return self.pooled.template if self.pooled else self.spec.template

    def add(self, stream: Stream) -> None:
        self.streams.append(stream)
        self.by_key[identifier(stream.key)] = stream

    def admit(self, keys: Sequence[Any]) -> None:
        """Refuse keys that there would be no memory for, before making any."""
        if len(self.streams) + len(keys) < _MANY_KEYS:
            return
        most = min(MAX_KEYS, MAX_NEW_BYTES // self._template.size)
        if len(self.streams) + len(keys) > most:
            new = len(set(map(identifier, keys)) - self.by_key.keys())
            require(
                len(self.streams) + new <= most,
                f"there are more than {most:,} keys, the limit for this method, learner and number "
                "of features: is the key an id?",
            )

    def feed(self, box: Box, keys: Sequence[Any], which: Ints | None, rows: Given) -> list[Event]:
        """Run a batch whose row i belongs to `keys[which[i]]`. `rows` is for a Python model."""
        batch, user_model = box.state, self.spec.user_model
        spans = self._grouped(batch.order, which, lambda index: self.stream(keys[index]))
        if len(batch.id):
            self._enter_ids(box, spans)
        raised: list[RaisedEvent] = []
        if user_model and (user_model.learns or self.notify):
            for span in spans:
                self._feed_in_turns(box, span, rows, raised)
            return self._published(raised, notified=True)
        if user_model:
            batch.logged[:], batch.score[:] = user_model.predict(
                None, rows, np.arange(len(batch.order))
            )
        for stream, start, stop in spans:
            stream.advance(box, 2 * start, stop, NEVER, raised)
        return self._published(raised) if raised else []

    def feed_one(self, box: Box, key: Any, row: dict[str, Any], with_id: bool) -> list[Event]:
        """`feed` for a batch of one row, which has nothing to sort."""
        if self.spec.user_model:
            return self.feed(box, [key], None, row)
        stream = self.by_key.get(key) or self.stream(key)
        if with_id:
            place, batch = np.array([stream.number, stream.rows]), box.state
            self.id_index.enter_rows(
                batch.id, place[:1], place[1:], batch.early_label, batch.early_time
            )
        outcome = stream.kernel(stream.box, box, 0, 1, NEVER)
        if outcome == DONE:
            return []
        raised: list[RaisedEvent] = []
        stream.advance(box, stream.attend(outcome, raised), 1, NEVER, raised)
        return self._published(raised)

    def take_labels(self, ids: Ints, labels: Ints, times: Floats | None) -> list[Event]:
        timed = times is not None
        if times is None:
            times = AT_ONCE + np.arange(len(ids))  # keeps their order
        numbers, rows = self.id_index.enter_labels(ids, labels, times)
        matched = np.flatnonzero(numbers >= 0)
        order = np.arange(len(matched))
        which = numbers[matched] if self.spec.roles.key else None
        raised: list[RaisedEvent] = []
        for stream, start, stop in self._grouped(order, which, self.streams.__getitem__):
            mine = matched[order[start:stop]]
            stream.enqueue(rows[mine], labels[mine], times[mine])
            if not timed:
                self._take_due(stream, AT_ONCE / 2, raised)
        return self._published(raised)

    def settle(self) -> list[Event]:
        raised: list[RaisedEvent] = []
        for stream in self.streams:
            self._take_due(stream, math.nextafter(self.id_index.counters.latest, math.inf), raised)
        return self._published(raised)

    def _take_due(self, stream: Stream, until: float, raised: list[RaisedEvent]) -> None:
        while stream.advance(self._no_rows, 0, 0, until, raised, bool(self.spec.user_model)) >= 0:
            pass

    def _grouped(
        self, order: Ints, which: Ints | None, find: Callable[[int], Stream]
    ) -> list[Span]:
        """Sort `order` by stream, and say which stretch of it is whose."""
        if which is None or not len(which):
            return [(find(0), 0, len(order))] if len(order) else []
        return [(find(index), start, stop) for index, start, stop in grouped(order, which)]

    def _enter_ids(self, box: Box, spans: list[Span]) -> None:
        batch = box.state
        numbers, rows = np.empty_like(batch.order), np.empty_like(batch.order)
        for stream, start, stop in spans:
            mine = batch.order[start:stop]
            numbers[mine], rows[mine] = stream.number, np.arange(stop - start) + stream.rows
        self.id_index.enter_rows(batch.id, numbers, rows, batch.early_label, batch.early_time)

    def _feed_in_turns(self, box: Box, span: Span, rows: Given, raised: list[RaisedEvent]) -> None:
        """Predict some rows ahead, and again whenever training or a callback changes the model."""
        (stream, start, stop), batch, user_model = span, box.state, self.spec.user_model
        assert user_model
        half = 2 * start
        while half < 2 * stop:
            first, events = (half + 1) // 2, len(raised)
            end = first if half % 2 else min(stop, first + user_model.lookahead)
            if end > first:
                ahead = batch.order[first:end]
                batch.logged[ahead], batch.score[ahead] = user_model.predict(
                    stream.key, rows, ahead
                )
            paused = stream.advance(box, half, end, NEVER, raised, pause=True)
            half = 2 * end if paused < 0 else paused
            for each in raised[events:] if self.notify else []:
                self.notify(each)  # type: ignore[misc]

    def _published(self, raised: list[RaisedEvent], notified: bool = False) -> list[Event]:
        raised.sort(key=lambda each: each.at)
        events = [each.event for each in raised]
        self.events += events
        if self.notify and not notified:
            for each in raised:
                self.notify(each)
        return events


def grouped(order: Ints, which: Ints) -> list[tuple[int, int, int]]:
    """Sort `order` by `which`, and give each value with its stretch."""
    counts = np.bincount(which)
    # A stable sort of 16-bit numbers is a radix sort.
    order[:] = np.argsort(which.astype(np.min_scalar_type(len(counts))), kind="stable")
    used = np.flatnonzero(counts)
    stops = np.cumsum(counts[used]).tolist()
    return list(zip(used.tolist(), [0, *stops], stops, strict=False))
