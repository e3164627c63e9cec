"""Kafka topics as a job's rows, labels and events. docs/kafka-and-spark.md states the promises."""

import configparser
import heapq
import json
import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from windshift.errors import InputError, require
from windshift.extras import needed
from windshift.job.outputs import Output
from windshift.job.sources import Position
from windshift.streams.files.jsonl import JsonRows
from windshift.streams.source import BadRow, Chunk, Columns, ReadOptions

kafka = needed("confluent_kafka", "kafka")
log = logging.getLogger("windshift")

_CONNECT_SECONDS = 10
_REFRESH_SECONDS = 10  # between looks for new partitions
_MOST_BUFFERED = 50_000  # messages of one partition that wait for the other partitions

Message = tuple[int, int, int, bytes | None]  # timestamp, partition, offset, value


def read_properties(path: Path | None) -> dict[str, str]:
    """librdkafka settings. They hold secrets, so no message repeats a value."""
    parser = configparser.ConfigParser(interpolation=None, comment_prefixes="#!", strict=False)
    try:
        parser.read_string("[kafka]\n" + (path.read_text("utf-8-sig") if path else ""))
    except (configparser.Error, UnicodeError):
        raise InputError(f"{path} must have one name=value on each line, in UTF-8") from None
    return dict(parser["kafka"])


class _Client:
    def __init__(self, url: str, properties: dict[str, str]) -> None:
        address = re.fullmatch(r"kafka://([^/@]+)/([\w.-]+)", url)
        if not address:
            raise InputError("a topic is kafka://host:port/topic; credentials go in --kafka-config")
        self.name, (self.servers, self.topic) = url, address.groups()
        self._properties, self._trouble, self._told = properties, "", -1e9

    def _connect(self, kind: Any, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
        ours = {"bootstrap.servers": self.servers, "error_cb": self._note, "log_level": 0}
        try:
            return kind(defaults | self._properties | fixed | ours)
        except kafka.KafkaException as error:
            words = re.findall(r"[\w.]*\w", error.args[0].str())
            named = ", ".join(name for name in self._properties if name in words)
            raise InputError(f"librdkafka refused the settings {named}".strip()) from None

    def _partitions(self, client: Any, timeout: float) -> list[int]:
        try:
            topic = client.list_topics(self.topic, timeout=timeout).topics[self.topic]
        except kafka.KafkaException as error:
            self._told = time.monotonic()
            client.poll(0)
            cause = self._trouble or error.args[0].name()
            raise InputError(f"cannot reach Kafka at {self.servers} ({cause})") from None
        if topic.error:
            raise InputError(f"cannot use {self.name}: {topic.error.str()}")
        return sorted(topic.partitions)

    def _note(self, error: Any) -> None:
        if error.code() != kafka.KafkaError._ALL_BROKERS_DOWN:
            self._trouble = error.name()
        if time.monotonic() > self._told + 30:
            self._told = time.monotonic()
            log.warning("Kafka at %s: %s. Retrying.", self.servers, error.name())


class Topic(_Client):
    """Reads every partition itself and joins no group, since a monitor cannot be shared out."""

    live = True

    def __init__(
        self, url: str, properties: dict[str, str], options: ReadOptions, catch_up: bool
    ) -> None:
        super().__init__(url, properties)
        self.options, self.catch_up, self.lag = options, catch_up, 0
        defaults = {
            "group.id": "windshift",
            "auto.offset.reset": "error",
            "fetch.wait.max.ms": 25,
            "session.timeout.ms": 6000,  # how long closing waits for a commit in an outage
        }
        fixed: dict[str, Any] = {"enable.auto.commit": False, "enable.partition.eof": True}
        self._from_end = properties.get("auto.offset.reset") in ("latest", "largest", "end")
        if self._from_end:  # only at the first start: later it would skip rows unannounced
            fixed["auto.offset.reset"] = "error"
        self._consumer = self._connect(kafka.Consumer, defaults, fixed)
        self._lock, self._closed = threading.Lock(), False
        self._buffers: dict[int, deque[Message]] = {}
        self._at_end: set[int] = set()
        self._paused: set[int] = set()
        self._to_commit: deque[list[Any]] = deque()

    def read(self, columns: Columns, position: Position | None) -> Iterator[Chunk]:
        topics = dict((position or {}).get("topics", {}))
        offsets = {int(part): offset for part, offset in topics.get(self.topic, {}).items()}
        typed = JsonRows(columns, self.options, position)
        self._assign(offsets, _CONNECT_SECONDS)
        refreshed = time.monotonic()
        while not (self.catch_up and self._is_caught_up()):
            with self._lock:
                if self._closed:
                    return
                if time.monotonic() > refreshed + _REFRESH_SECONDS:
                    with suppress(InputError):  # an outage; `_note` has told of it
                        self._assign(offsets, 0.5)
                    refreshed = time.monotonic()
                self._commit()
                self._fetch()
                messages = self._merged()
                offsets |= {partition: offset + 1 for _, partition, offset, _ in messages}
                self.lag = self._lag(offsets)
            reached = {str(part): at for part, at in offsets.items()}
            if reached != topics.get(self.topic, {}):  # a start at the end is worth saving too
                rows, bad = self._rows(typed, messages)
                topics = topics | {self.topic: reached}
                yield Chunk(rows, typed.saved() | {"topics": topics}, None, bad)

    def saved(self, position: Position) -> None:
        """Only so that lag monitors see it: the state decides where a restart begins."""
        offsets = position.get("topics", {}).get(self.topic, {})
        places = [kafka.TopicPartition(self.topic, int(part), at) for part, at in offsets.items()]
        self._to_commit.append(places)

    def close(self) -> None:
        self._closed = True  # first, or the reading thread may keep winning the lock
        with self._lock:
            self._commit()
            self._consumer.close()

    def _commit(self) -> None:
        """Only under the lock: a call from a second thread can wait on `consume` for ever."""
        while self._to_commit:
            if places := self._to_commit.popleft():
                self._consumer.commit(offsets=places, asynchronous=True)

    def _assign(self, offsets: dict[int, int], timeout: float) -> None:
        from_end = self._from_end and not offsets
        for part in self._partitions(self._consumer, timeout):
            if part not in self._buffers:
                place = kafka.TopicPartition(self.topic, part)
                if from_end:  # as a number, so that a restart begins there too
                    offsets[part] = self._consumer.get_watermark_offsets(place, timeout)[1]
                self._buffers[part] = deque()
                place.offset = offsets.get(part, kafka.OFFSET_BEGINNING)
                self._consumer.incremental_assign([place])

    def _fetch(self) -> None:
        for message in self._consumer.consume(20_000, timeout=0.02):
            part, error = message.partition(), message.error()
            if error is None:
                stamp = message.timestamp()[1]
                self._buffers[part].append((stamp, part, message.offset(), message.value()))
                self._at_end.discard(part)
            elif error.code() == kafka.KafkaError._PARTITION_EOF:
                self._at_end.add(part)
            else:
                require(
                    error.code() != kafka.KafkaError._AUTO_OFFSET_RESET,
                    f"{self.name} no longer holds the next row of partition {part}: "
                    "to skip what is gone, set auto.offset.reset=earliest in --kafka-config",
                )
                refused = error.fatal() or "AUTHORIZATION" in error.name()
                require(not refused, f"cannot read {self.name}: {error.name()}")
                self._note(error)
        full = {part for part, buffer in self._buffers.items() if len(buffer) > _MOST_BUFFERED}
        for part in full ^ self._paused:
            switch = self._consumer.pause if part in full else self._consumer.resume
            switch([kafka.TopicPartition(self.topic, part)])
        self._paused = full

    def _merged(self) -> list[Message]:
        """Messages by timestamp, as far as no partition that is behind could precede them."""
        merged: list[Message] = []
        if any(not buffer and part not in self._at_end for part, buffer in self._buffers.items()):
            return merged
        heads = [buffer[0] for buffer in self._buffers.values() if buffer]
        heapq.heapify(heads)
        while heads:
            part = heapq.heappop(heads)[1]
            merged.append(self._buffers[part].popleft())
            if self._buffers[part]:
                heapq.heappush(heads, self._buffers[part][0])
            elif part not in self._at_end:
                break
        return merged

    def _rows(self, typed: JsonRows, messages: list[Message]) -> tuple[Any, list[BadRow]]:
        kept = [message for message in messages if message[3] is not None]  # not tombstones
        rows, faults = typed.convert([value or b"" for *_, value in kept])
        bad = []
        for index, reason in sorted(faults.items()):
            _, part, offset, value = kept[index]
            text = (value or b"").decode(errors="backslashreplace")
            bad.append(BadRow(f"{self.topic}, partition {part}", offset, reason, text))
        if bad:
            first = f"{bad[0].source}, offset {bad[0].line}: {bad[0].reason}"
            log.warning("Skipped %d bad message(s). The first is %s", len(bad), first)
        return rows, bad

    def _lag(self, offsets: dict[int, int]) -> int:
        lag = 0
        for part in self._buffers:
            if part not in self._at_end or self._buffers[part]:
                place = kafka.TopicPartition(self.topic, part)
                low, high = self._consumer.get_watermark_offsets(place, cached=True)
                lag += max(0, high - offsets.get(part, max(low, 0)))
        return lag

    def _is_caught_up(self) -> bool:
        return all(part in self._at_end and not held for part, held in self._buffers.items())


class EventTopic(_Client, Output):
    rewinds = False

    def __init__(self, url: str, properties: dict[str, str]) -> None:
        super().__init__(url, properties)
        self._producer = self._connect(kafka.Producer, {"enable.idempotence": True}, {})
        self._partitions(self._producer, _CONNECT_SECONDS)
        self._failure: Any = None

    def open(self, append: bool, mark: int | None) -> None:
        pass

    def write(self, content: list[dict[str, Any]]) -> None:
        for event in content:
            key, value = str(event["key"] or ""), json.dumps(event)
            self._producer.produce(self.topic, value, key, on_delivery=self._delivered)
        self.mark()

    def mark(self) -> int:
        while self._producer.flush(0.2):  # in steps, so that signals are handled
            pass
        if self._failure:
            raise OSError(f"cannot deliver an event to {self.name}: {self._failure.name()}")
        return 0

    def close(self) -> None:
        pass

    def _delivered(self, error: Any, message: Any) -> None:
        self._failure = self._failure or error
