"""Drives a monitor over a source."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import InputError, require
from windshift.events import Event
from windshift.job.checkpoint import Checkpoints, Unreported, locked, resumed
from windshift.job.late_labels import LabelFeed
from windshift.job.missing_labels import MissingLabels
from windshift.job.outputs import Output
from windshift.job.roles import ColumnRoles
from windshift.job.skipped import SkippedRows
from windshift.job.sources import Files, NamedSource, Position, ReadAhead, Source
from windshift.monitor.monitor import Monitor
from windshift.monitor.results import Result
from windshift.streams.source import Chunk
from windshift.streams.tokens import as_text

_POLL = 0.05  # seconds between looks at the labels, the clock and `stop` while a source is quiet
CORRECTABLE_ROWS = 500_000  # more than the exports' rows that are remembered
log = logging.getLogger("windshift")


@dataclass
class Job:
    monitor: Monitor
    names: ColumnRoles
    source: Source
    labels: Source | None = None
    reference: NamedSource | None = None
    events: Output | None = None
    predictions: Output | None = None
    bad_rows: Output | None = None
    state: Path | None = None
    guesses_missing: bool = True  # as --missing was not given
    observers: list[Callable[["Job", list[Event]], None]] = field(default_factory=list)
    # Called when the reading is over, before the last save.
    finishers: list[Callable[["Job"], None]] = field(default_factory=list)
    stop: threading.Event = field(default_factory=threading.Event)

    rows: int = 0  # read in this run
    rows_set_aside: int = 0
    done: float | None = None  # the share of the source read
    unsaved: bool = False  # whether anything has changed since the last checkpoint
    drifted: bool = False  # in this run, or in an earlier one that did not live to report it

    def __post_init__(self) -> None:
        if self.labels:
            require(self.names.label and self.names.id, "--labels needs --label and --id")
            require(self.names.time or self.labels.live, "--labels needs --time, to replay a file")

    def run(self) -> None:
        """Until the source ends or `stop` is set. Bad input raises once all before it is safe."""
        with ExitStack() as stack:
            for source in filter(None, [self.source, self.labels]):
                stack.callback(source.close)
            if self.state:
                stack.enter_context(locked(self.state))
            self._start()
            stack.callback(self._close)
            self._take_reference()  # all of it, or nothing is saved
            try:
                self._read_sources()
            except InputError:
                if self._checkpoints.is_open:
                    self._call_finishers()
                    self._save()
                raise
            self._call_finishers()
            self._save(last=True)

    def reported(self) -> None:
        """Call this last, once nothing can keep `drifted` from reaching whoever ran the job."""
        self._unreported.clear()

    def _call_finishers(self) -> None:
        for finisher in self.finishers:
            finisher(self)

    def _start(self) -> None:
        columns = self.names.saved() | {"labels": self.labels is not None}
        resuming = self.state is not None and self.state.exists()
        self._unreported = Unreported(self.state)
        if self.state and resuming:
            self.monitor = resumed(self.state, self.monitor, columns, self.names.ignore)
        else:
            self._unreported.clear()
        bookmark = self.monitor.bookmark
        bookmark["columns"] = columns
        # Rows that were read before are known again only if they are read the same way.
        regression = bookmark.setdefault("reads_amounts", self.names.regression)
        self.names = replace(self.names, regression=regression)
        self.drifted = bookmark.get("drifted", False) or self._unreported.is_set()
        self.missing_labels = MissingLabels(self.monitor, self.guesses_missing)
        self.skipped = SkippedRows(bookmark)
        outputs = [each for each in (self.events, self.predictions, self.bad_rows) if each]
        self._checkpoints = Checkpoints(self.state, self.monitor, outputs)
        if resuming:
            self._checkpoints.open_outputs(resuming=True)
            if self.events and (unsent := self.monitor.bookmark.pop("unsent", None)):
                self.events.write(unsent)
            self._save()  # so that a crash from here on winds these outputs back

    def _take_reference(self) -> None:
        if not self.reference:
            return
        bookmark, names, paths = self.monitor.bookmark, self.names, list(self.reference.paths)
        if self.monitor.has_reference:
            if bookmark.get("reference") != paths:
                log.warning("The state keeps its first reference: %s is not read.", paths[0])
            return
        require(
            not self.monitor.totals().rows,
            f"the state {self.state} was begun with no reference: start a new one to give it one",
        )
        for chunk in self.reference.read(names.of_reference(), None):
            for name in (names.label, names.prediction):
                self.missing_labels.learn(chunk.rows, name)
            if chunk.rows.num_rows:
                rows = self.missing_labels.resolved(chunk.rows, names.label, names.prediction)
                self.monitor.set_reference(**names.arguments(rows))
                bookmark["codes"] = sorted({*bookmark.get("codes", ()), *_with_codes(rows)})
            self._set_aside(chunk, "reference rows")
        require(not self.skipped.failure, self.skipped.failure or "")
        bookmark["reference"] = paths

    def _read_sources(self) -> None:
        bookmark, names = self.monitor.bookmark, self.names
        columns = names.of_rows(label_optional=self.labels is not None)
        columns = replace(columns, codes=tuple(bookmark.get("codes", ())))
        start: Position | None = {} if self.state else None
        chunks = ReadAhead(self.source.read(columns, bookmark.get("rows", start)))
        self._feed = self.labels and LabelFeed(self.labels, names, bookmark.get("labels", start))
        while not (chunks.ended or self.stop.is_set()):
            chunk = chunks.take(timeout=_POLL)
            if chunk:
                self.missing_labels.learn(chunk.rows, names.prediction)
            self._take_labels(self._feed.latest_time(chunk) if self._feed else 0)
            if chunk:
                self._take_rows(chunk)
            else:
                self._publish([])  # observers hear from a quiet job too
            self._save_if_due()
        while self._feed and not (
            self._feed.ended or self.stop.wait(0 if self._feed.time else _POLL)
        ):
            self._take_labels(math.inf)
            self._save_if_due()
        # With a state, rows that come before the remaining labels may yet follow.
        if chunks.ended and not self.state:
            self._publish(self.monitor.settle())

    def _take_labels(self, until: float) -> None:
        for chunk in self._feed.due(until) if self._feed else []:
            events = self._label(chunk.rows, self._feed.time if self._feed else None)
            self._finish(chunk, "labels", events)

    def _label(self, labels: pa.RecordBatch, time: str | None) -> list[Event]:
        if not labels.num_rows:
            return []
        names = self.names
        table = self.missing_labels.resolved(labels, names.label, None)
        times = table[time] if time else None
        return self.monitor.labels(
            table[names.id], table[names.label], times, key=names.keys(table)
        )

    def _take_rows(self, chunk: Chunk) -> None:
        names, events = self.names, []
        for labels in chunk.labelled_since:  # of earlier rows, so they count first
            events += self._label(labels, None)
        if chunk.rows.num_rows:
            table = self.missing_labels.resolved(chunk.rows, names.label, names.prediction)
            arguments = names.arguments(table) | {"score": names.score}
            result = self.monitor.run(**arguments, id=self._awaiting_labels(table, chunk))
            events += result.events
            if names.key and not self.labels:  # `max_pending` bounds only each key
                self.monitor._limit_corrections(CORRECTABLE_ROWS)
            self._open()
            if self.predictions:
                ids = table[names.id] if names.id else None
                self.predictions.write(_predictions(result, ids, arguments["key"]))
        self.rows, self.done = self.rows + chunk.rows.num_rows, chunk.done
        self._finish(chunk, "rows", events)

    def _awaiting_labels(self, rows: pa.Table, chunk: Chunk) -> pa.ChunkedArray | None:
        """The ids of the rows whose labels may yet come or change. Each takes memory."""
        names, source = self.names, self.source
        if self.labels:
            return rows[names.id]
        may_recur = chunk.may_recur or (
            self.state and (isinstance(source, Files) or not source.live)
        )
        return rows[names.id] if may_recur and names.id and names.time and names.label else None

    def _set_aside(self, chunk: Chunk, source: str) -> None:
        if chunk.bad and self.bad_rows:
            self._open()
            self.bad_rows.write(pa.Table.from_pylist([vars(row) for row in chunk.bad]))
        self.rows_set_aside += len(chunk.bad)
        self.skipped.count(source, chunk.rows.num_rows + chunk.repeats, len(chunk.bad))

    def _finish(self, chunk: Chunk, source: str, events: list[Event]) -> None:
        self._set_aside(chunk, source)
        self.monitor.bookmark[source] = chunk.position
        self.unsaved = True
        self._publish(events)

    def _publish(self, events: list[Event]) -> None:
        self.drifted |= any(event.direction != "better" for event in events)
        for observer in self.observers:  # before any save, which must hold what they keep
            observer(self, events)
        if events and self.events:
            self._open()
            records = [event.to_dict() for event in events]
            if self.state and not self.events.rewinds:
                # Saved first, so that after a crash the very same events are sent again.
                self.monitor.bookmark["unsent"] = records
                self._save()
            self.events.write(records)
            self.monitor.bookmark["unsent"] = []

    def _open(self) -> None:
        """Not before there is something to write, so that a mistyped option overwrites nothing."""
        if not self._checkpoints.is_open:
            self._checkpoints.open_outputs(resuming=False)

    def _save_if_due(self) -> None:
        if self.unsaved and self._checkpoints.is_due:
            self._save()

    def _save(self, last: bool = False) -> None:
        self._open()
        bookmark = self.monitor.bookmark
        is_handed_over = last and not self.stop.is_set()
        if self.drifted and is_handed_over:
            self._unreported.set()
        bookmark["drifted"] = self.drifted and not is_handed_over
        self._checkpoints.save(last)
        self.unsaved = False
        for name, source in (("rows", self.source), ("labels", self.labels)):
            if source and name in bookmark:
                source.saved(bookmark[name])

    def _close(self) -> None:
        for output in self._checkpoints.outputs if self._checkpoints.is_open else []:
            output.close()


def _with_codes(rows: pa.Table) -> Iterator[str]:
    """The columns of categories such as 01234, which a CSV file would give as numbers."""
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            words = column.chunk(0).dictionary
            if pc.match_substring_regex(words, r"^0\d+$").true_count:
                yield name


def _predictions(result: Result, ids: Any, keys: Any) -> pa.Table:
    classes = pa.array([as_text(value) for value in result.classes], pa.string())
    predicted = pa.array(result.encoded, from_pandas=True)
    if not result.is_regression:
        predicted = pa.DictionaryArray.from_arrays(predicted.cast(pa.int32()), classes)
    columns = {
        "row": result.rows,
        "prediction": predicted,
        "probability": pa.array(result.probabilities, from_pandas=True),
        "label_used": result.label_used,
    }
    for role, values in (("id", ids), ("key", keys)):
        columns[role] = (pa.nulls(len(predicted)) if values is None else values).cast(pa.string())
    return pa.table(columns)
