"""Kafka topics as a job's rows, labels and events. docs/kafka-and-spark.md states the promises."""

import json
import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from windshift.engines.kafka_partitions import Message, Partition, Recreated, merged
from windshift.engines.kafka_registry import Registry
from windshift.engines.kafka_settings import Properties, broker_settings, own_group, without_secrets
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
_ALLOW = "set auto.offset.reset=earliest in --kafka-config"


class _Client:
    def __init__(self, url: str, properties: Properties) -> None:
        address = re.fullmatch(r"kafka://([^/@]+)/([\w.-]+)", url)
        if not address:
            raise InputError("a topic is kafka://host:port/topic; credentials go in --kafka-config")
        self.name, (self.servers, self.topic) = url, address.groups()
        self._properties, self._trouble, self._told = properties, "", -1e9

    def _connect(self, kind: Any, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
        ours = {"bootstrap.servers": self.servers, "error_cb": self._note, "log_level": 0}
        try:
            return kind(defaults | broker_settings(self._properties) | fixed | ours)
        except kafka.KafkaException as error:
            reason = self._reason(error.args[0])
            raise InputError(f"librdkafka refused the settings: {reason}") from None

    def _partition_numbers(self, client: Any, timeout: float) -> list[int]:
        try:
            topic = client.list_topics(self.topic, timeout=timeout).topics[self.topic]
        except kafka.KafkaException as error:
            self._told = time.monotonic()
            client.poll(0)
            cause = self._trouble or self._reason(error.args[0])
            raise InputError(f"cannot reach Kafka at {self.servers} ({cause})") from None
        if topic.error:
            raise InputError(f"cannot use {self.name}: {topic.error.str()}")
        return sorted(topic.partitions)

    def _note(self, error: Any) -> None:
        if error.code() != kafka.KafkaError._ALL_BROKERS_DOWN:
            self._trouble = self._reason(error)
        if time.monotonic() > self._told + 30:
            self._told = time.monotonic()
            log.warning("Kafka at %s: %s. Retrying.", self.servers, self._reason(error))

    def _reason(self, error: Any) -> str:
        return without_secrets(error.str(), self._properties)


class Topic(_Client):
    """Reads every partition itself and joins no group, since a monitor cannot be shared out."""

    live = True

    def __init__(
        self,
        url: str,
        properties: Properties,
        options: ReadOptions,
        catch_up: bool,
        registry: str | None = None,
    ) -> None:
        super().__init__(url, properties)
        self._registry = Registry(registry, properties, self.topic)
        self.options, self.catch_up, self.lag = options, catch_up, 0
        reset = properties.get("auto.offset.reset", "").lower()
        self._from_end = reset in ("latest", "largest", "end")
        self._may_skip = reset in ("earliest", "smallest", "beginning")
        known = self._from_end or self._may_skip or reset in ("", "error")
        require(known, "auto.offset.reset must be earliest, latest or error")
        self._group, self._commit_refused = own_group(properties), False
        defaults = {
            "fetch.wait.max.ms": 25,
            "session.timeout.ms": 6000,  # how long closing waits for a commit in an outage
        }
        fixed = {
            "group.id": self._group,
            "auto.offset.reset": "error",  # or librdkafka would skip rows unannounced
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "on_commit": self._committed,
        }
        self._consumer = self._connect(kafka.Consumer, defaults, fixed)
        self._lock, self._closed = threading.Lock(), False
        self._partitions: dict[int, Partition] = {}
        self._paused: set[int] = set()
        self._must_rewind = True
        self._to_commit: deque[list[Any]] = deque()

    def read(self, columns: Columns, position: Position | None) -> Iterator[Chunk]:
        topics, taken = (dict((position or {}).get(name, {})) for name in ("topics", "taken"))
        typed = JsonRows(columns, self.options, position)
        self._registry.has_known_schemas = (position or {}).get("framed", False)
        with self._lock:
            self._start(topics.get(self.topic, {}), taken.get(self.topic, {}))
        refreshed = time.monotonic()
        while not (self.catch_up and self._is_caught_up()):
            with self._lock:
                if self._closed:
                    return
                if not self.catch_up and time.monotonic() > refreshed + _REFRESH_SECONDS:
                    self._find_new_partitions()
                    refreshed = time.monotonic()
                self._commit()
                try:
                    self._fetch()
                except Recreated:
                    self._start_again()
                messages, self.lag = merged(self._partitions), self._lag()
            parts = {str(number): each for number, each in self._partitions.items()}
            reached = {n: each.position for n, each in parts.items() if each.position is not None}
            # A start at the end is worth saving too.
            if messages or reached != topics.get(self.topic, {}):
                rows, bad = self._rows(typed, messages)
                topics = topics | {self.topic: reached}
                taken = taken | {self.topic: {n: each.taken for n, each in parts.items()}}
                place = {
                    "topics": topics,
                    "taken": taken,
                    "framed": self._registry.has_known_schemas,
                }
                yield Chunk(rows, typed.saved() | place, None, bad)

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

    def _committed(self, error: Any, places: Any = None) -> None:
        if error and not self._commit_refused:
            self._commit_refused = True
            log.warning(
                "Kafka did not take the offsets of the group %s: %s. Only lag monitors need them.",
                self._group,
                self._reason(error),
            )

    def _start(self, offsets: dict[str, int], taken: dict[str, Any]) -> None:
        numbers = self._partition_numbers(self._consumer, _CONNECT_SECONDS)
        if not set(map(int, offsets)) <= set(numbers):  # a topic never loses a partition
            return self._start_again()
        self._partitions = {n: Partition(offsets.get(str(n)), taken.get(str(n))) for n in numbers}
        for number, partition in self._partitions.items():
            if self.catch_up:
                partition.stop = self._held_offsets(number).stop
            if self._from_end and not offsets:  # as a number, so that a restart begins there too
                partition.fetched = int(min(partition.stop, self._held_offsets(number).stop))
        self._must_rewind = True

    def _start_again(self) -> None:
        what = f"{self.name} is not the topic that was read before: it was recreated or cut short"
        require(self._may_skip, f"{what}. To read it from its beginning, {_ALLOW}")
        log.warning("%s. Reading it from its beginning.", what)
        self._start({}, {})

    def _find_new_partitions(self) -> None:
        with suppress(InputError):  # an outage; `_note` has told of it
            for number in self._partition_numbers(self._consumer, 0.5):
                if number not in self._partitions:
                    self._partitions[number], self._must_rewind = Partition(), True

    def _note(self, error: Any) -> None:
        if error.code() == kafka.KafkaError.GROUP_AUTHORIZATION_FAILED:
            return self._committed(error)
        self._must_rewind = True  # the topic may be another when the trouble is over
        super()._note(error)

    def _fetch(self) -> None:
        if self._must_rewind:
            self._rewind()
        for message in self._consumer.consume(20_000, timeout=0.02):
            number, error = message.partition(), message.error()
            if error is not None and error.code() != kafka.KafkaError._PARTITION_EOF:
                self._recover(number, error)
            elif self._must_rewind:
                continue  # it will be fetched again
            elif error is None:
                stamp = message.timestamp()[1]
                self._partitions[number].add((stamp, number, message.offset(), message.value()))
            else:
                self._partitions[number].end(message.offset())
        self._pause({number for number, each in self._partitions.items() if not each.needs_more})

    def _rewind(self) -> None:
        self._must_rewind = False
        self._pause(set())
        starts = {number: each.rewind() for number, each in self._partitions.items()}
        self._consumer.assign(
            [
                kafka.TopicPartition(self.topic, n, kafka.OFFSET_BEGINNING if at is None else at)
                for n, at in starts.items()
            ]
        )

    def _pause(self, numbers: set[int]) -> None:
        for number in numbers ^ self._paused:
            switch = self._consumer.pause if number in numbers else self._consumer.resume
            switch([kafka.TopicPartition(self.topic, number)])
        self._paused = numbers

    def _recover(self, number: int, error: Any) -> None:
        if error.code() == kafka.KafkaError._AUTO_OFFSET_RESET:
            self._must_rewind = True
            with suppress(ConnectionError):  # an outage; the same error will come again
                self._skip_deleted(number, self._held_offsets(number))
        elif error.fatal() or error.code() == kafka.KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise InputError(f"cannot read {self.name}: {self._reason(error)}")
        else:
            self._note(error)

    def _skip_deleted(self, number: int, held: range) -> None:
        partition = self._partitions[number]
        partition.lowest, wanted = held.start, partition.fetched
        if wanted is not None and wanted > held.stop:
            raise Recreated
        if wanted is not None and wanted < held.start:
            what = (
                f"{self.name} no longer holds the next row of partition {number}: up to "
                f"{held.start - wanted:,} rows, from offset {wanted}, were deleted unread"
            )
            require(self._may_skip, f"{what}. To skip them, {_ALLOW}")
            log.warning("%s. Skipping them.", what)
            partition.fetched, partition.stop = held.start, max(partition.stop, held.start)

    def _held_offsets(self, number: int) -> range:
        place = kafka.TopicPartition(self.topic, number)
        try:
            return range(*self._consumer.get_watermark_offsets(place, _CONNECT_SECONDS))
        except kafka.KafkaException as error:
            reason = self._reason(error.args[0])
            raise ConnectionError(f"cannot find the end of {self.name}: {reason}") from None

    def _rows(self, typed: JsonRows, messages: list[Message]) -> tuple[Any, list[BadRow]]:
        kept = [message for message in messages if message[3] is not None]  # not tombstones
        values, unread = self._registry.as_json([value or b"" for *_, value in kept])
        rows, faults = typed.convert(values)
        bad = []
        for index, reason in sorted((faults | unread).items()):
            _, part, offset, value = kept[index]
            text = (value or b"").decode(errors="backslashreplace")
            bad.append(BadRow(f"{self.topic}, partition {part}", offset, reason, text))
        if bad:
            first = f"{bad[0].source}, offset {bad[0].line}: {bad[0].reason}"
            log.warning("Skipped %d bad message(s). The first is %s", len(bad), first)
        return rows, bad

    def _lag(self) -> int:
        lag = 0
        for number, partition in self._partitions.items():
            if partition.held or not partition.at_end:
                place = kafka.TopicPartition(self.topic, number)
                low, high = self._consumer.get_watermark_offsets(place, cached=True)
                lag += max(0, high - (partition.position or max(low, 0)))
        return lag

    def _is_caught_up(self) -> bool:
        return all(each.at_end and not each.held for each in self._partitions.values())


class EventTopic(_Client, Output):
    rewinds = False

    def __init__(self, url: str, properties: Properties) -> None:
        super().__init__(url, properties)
        self._producer = self._connect(kafka.Producer, {"enable.idempotence": True}, {})
        self._partition_numbers(self._producer, _CONNECT_SECONDS)
        self._failure: Any = None

    def open(self, append: bool, mark: int | None) -> None:
        pass

    def write(self, content: list[dict[str, Any]]) -> None:
        for event in content:
            key, value = str(event["key"] or ""), json.dumps(event)
            place = {} if key else {"partition": 0}  # else they scatter, and lose their order
            self._producer.produce(self.topic, value, key, on_delivery=self._delivered, **place)
        self.mark()

    def mark(self) -> int:
        while self._producer.flush(0.2):  # in steps, so that signals are handled
            pass
        if self._failure:
            raise OSError(f"cannot deliver an event to {self.name}: {self._reason(self._failure)}")
        return 0

    def close(self) -> None:
        pass

    def _delivered(self, error: Any, message: Any) -> None:
        self._failure = self._failure or error
