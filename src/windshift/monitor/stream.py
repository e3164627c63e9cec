"""One key's stream: runs the loop, and does in Python whatever the loop stops for."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from windshift.auto.reviews import concerns, missing_predictions
from windshift.core.arrays import Floats, Ints, mapped
from windshift.core.blocks import Block
from windshift.core.box import Box
from windshift.core.layout import OWN_CATEGORIES, Capacity
from windshift.events import Event, Finding
from windshift.method import StreamKind
from windshift.metrics.baseline import Baseline
from windshift.metrics.history import History
from windshift.metrics.windows import Windows
from windshift.monitor import bookkeeping, growth, loop
from windshift.monitor.bookkeeping import MORE_LABELS, MORE_PENDING
from windshift.monitor.encoded_batch import new_batch
from windshift.monitor.loop import DONE
from windshift.monitor.scorecard import Scorecard
from windshift.monitor.stream_memory import Packed, StreamMemory
from windshift.monitor.stream_spec import NO_TRAINING, StreamSpec
from windshift.monitor.timeline import LABELS, SCORED
from windshift.status import ErrorRecord, Status
from windshift.streams.times import written
from windshift.streams.tokens import as_text, id_token


class RaisedEvent(NamedTuple):
    at: int  # the batch's row that was being worked on
    label_time: float  # of the late label that raised it; else infinite
    event: Event
    raw: Floats  # the labelled rows since the onset, where a callback wants them
    labels: Floats


class Stream(StreamMemory):
    """It is also the `StreamView` that a method reacts in."""

    def __init__(
        self, spec: StreamSpec, key: Any, number: int, capacity: Capacity, state: Block | Packed
    ) -> None:
        self.spec, self.key, self.number, self.capacity = spec, key, number, capacity
        self.deployed = spec.deployed
        self.memory: dict[str, Any] = {}
        self.baseline: Baseline | None = None  # the reference rows of its metrics
        self.saved_metrics: dict[str, Floats] | None = None  # as loaded, until they are needed
        super().__init__(state)

    @cached_property
    def kernel(self) -> Callable[..., int]:
        return loop.compiled_for(self.box)

    def advance(
        self,
        batch: Box,
        half: int,
        stop: int,
        until: float,
        raised: list[RaisedEvent],
        pause: bool = False,
    ) -> int:
        """Run `loop.advance` to its end, and give DONE.

        With `pause`, give the half to go on from as soon as a Python model may have changed.
        """
        while (outcome := self.kernel(self.box, batch, half, stop, until)) != DONE:
            events = len(raised)
            half = self.attend(outcome, raised)
            if pause and (self.teach_user_model() or len(raised) > events):
                return half
        return DONE

    def attend(self, outcome: int, raised: list[RaisedEvent]) -> int:
        """Do what the loop stopped for, and give the half to go on from."""
        reason = outcome & loop.REASON
        if reason == loop.REACT:
            findings = self.spec.method.react(self)
            if findings and not self.now.in_reference:
                raised += map(self.raise_event, filter(self._is_news, findings))
        elif reason == loop.RECORD:
            raised += map(self.raise_event, self.scorecard.attend())
        elif reason != loop.TEACH:
            self._grow(reason)
        return outcome >> loop.REASON_BITS

    def _grow(self, reason: int) -> None:
        if reason == MORE_PENDING:
            self._hold(growth.with_more_pending(self.box, self.spec.settings.max_pending))
        elif reason == MORE_LABELS:
            queue = self.bookkeeping.label_queue
            self._hold(growth.with_longer_queue(self.box, len(queue.heap) - len(queue.held()) + 1))
        else:
            self._enlarge(growth.larger_capacity(self.capacity, reason))

    def reserve(self, rows: int) -> None:
        """Grow once for so many more rows, and not step by step."""
        if self.capacity.rows < rows:
            self._enlarge(self.spec.capacity_for(self.capacity, self.rows + rows))

    def _enlarge(self, capacity: Capacity) -> None:
        self.scorecard.flush()  # the journal is filled from both ends
        self.capacity = capacity
        self._hold(growth.enlarged(self.box, self.spec.template(capacity)))
        self.counters["row_capacity"] = capacity.rows

    def begin_reference(self) -> None:
        self.now.in_reference, self.counters.teach_at = True, NO_TRAINING
        self.scorecard.begin_reference()

    def end_reference(self) -> None:
        self.spec.method.end_reference(self)
        self.scorecard.end_reference()
        counters = self.counters
        counters.reference_rows, counters.model_since = self.rows, 0
        counters.teach_at = self.spec.training_size
        self.bookkeeping.history.clear()
        self.now.row, self.now.labelled_row, self.now.in_reference = -1, -1, False

    def follow_spec(self) -> None:
        """Make the state over, if the settings or features would now start it otherwise."""
        capacity = self.capacity._replace(features=len(self.spec.features.names))
        if (template := self.spec.template(capacity)) is not self.template:
            baselines = self.spec.method.baselines(self.watcher)
            box, lost = growth.made_over(self.box, template)
            self.capacity = capacity
            self._hold(box)
            self.recover(lost, baselines)

    def recover(self, lost: Collection[str], baselines: Mapping[str, np.ndarray]) -> None:
        """Rebuild, as far as can be, the parts of the state that had to start afresh."""
        if "model" in lost and self.spec.learner:
            self.relearn(int(self.counters.concept_onset))
        if "watcher" in lost:
            self.spec.method.restore(self, baselines)

    def labelled_since(self, row: int) -> Ints:
        """Places in the history, in the order in which the labels came."""
        places = self.bookkeeping.history.order()
        return places[self.bookkeeping.history.row[places] >= row]

    def coded(self, places: Ints) -> Floats:
        raw = self.bookkeeping.history.x[places]
        rows = np.empty_like(raw)
        bookkeeping.encode_rows(
            Box(self.bookkeeping.codebook), raw, self.spec.features.is_text, rows
        )
        return rows

    @property
    def scorecard(self) -> Scorecard:
        return Scorecard(self)  # not kept: a cycle would leave the state to the garbage collector

    @cached_property
    def metrics_history(self) -> History:
        history = History(self.spec.row_width, self.baseline)
        if self.saved_metrics:
            history.restore(self.saved_metrics)
            self.saved_metrics = None
        return history

    @cached_property
    def key_token(self) -> int:
        return id_token(self.key)

    @property
    def kind(self) -> StreamKind:
        return self.spec.kind

    def status(self) -> Status:
        status = self.spec.method.status(self)
        if self.deployed:
            counts = self.bookkeeping.timeline.counts
            status = missing_predictions.status(counts[:, LABELS], counts[:, SCORED], status)
        if "reviews" in self.memory:
            status = concerns.status(self.memory["reviews"], status)
        if status.incident is None:
            return status
        return dataclasses.replace(status, incident=self._id("incident", status.incident))

    def windows(self) -> Windows:
        return self.scorecard.windows()

    def error_record(self) -> ErrorRecord:
        errors, counters = self.bookkeeping.recent_errors, self.counters
        outcomes, labels, wrong = errors.compared(learns=not self.deployed)
        guessing = 1 - 1 / max(int(self.layout.seen[0].classes), 2)
        return ErrorRecord(
            outcomes // 2,
            outcomes % 2,
            labels,
            wrong,
            None if errors.has_reference() else guessing,
            *errors.silence(self.rows - 1),
            int(counters.concept_onset) if counters.in_drift else None,
            int(counters.incident) or None,
        )

    def time_of(self, row: int) -> str | float | None:
        return written(self.bookkeeping.times.of(row, self.rows), self.spec.roles.time)

    def value_name(self, feature: int, token: float) -> str | None:
        return self.spec.features.value_name(feature, token)

    def held_values(self, feature: int) -> Floats:
        """A feature's raw values in the rows that may yet be learned or shown to a callback."""
        history, pending = self.bookkeeping.history, self.bookkeeping.pending
        return np.concatenate([history.x[:, feature], pending.raw[:, feature]])

    def feature_name(self, feature: int) -> str:
        return self.spec.features.names[feature]

    def category_name(self, slot: int) -> str:
        rank = self.layout.rank[slot]
        if rank >= OWN_CATEGORIES:
            return f"rarer values, group {rank - OWN_CATEGORIES + 1}"
        token = self.bookkeeping.codebook.tokens[slot]
        return self.value_name(self.layout.owner[slot], token) or "a rare value"

    def class_name(self, code: int) -> str:
        return as_text(self.spec.classes.values[self.bookkeeping.codebook.classes[code]]) or ""

    def relearn(self, since: int) -> None:
        if self.spec.learner:
            places = self.labelled_since(since)
            rows, labels = self.coded(places).ravel(), self.bookkeeping.history.y[places]
            batch = new_batch(len(places), self.spec.features.is_text, raw=rows, label=labels)
            self.kernel(self.box, Box(batch), loop.RELEARN, len(places), 0.0)
            self._score_from_next_row()
        self.relearn_user_model(since)

    def relearn_user_model(self, since: int) -> None:
        user_model = self.spec.user_model
        if user_model and user_model.learns and not self.now.in_reference:
            user_model.forget(self.key)
            self._teach(self.labelled_since(since))
            self._score_from_next_row()

    def restart_watcher(self) -> None:
        fresh = self.spec.method.start(self.capacity, self.spec.settings.seed, self.kind)
        mapped(np.copyto, self.watcher, fresh)

    def swap_models(self) -> None:
        if self.spec.learner:
            super().swap_models()
            self._score_from_next_row()

    def _score_from_next_row(self) -> None:
        self.counters.model_since = self.rows

    def teach_user_model(self) -> bool:
        """False if it is not yet due to be taught, or there is none that learns."""
        history = self.bookkeeping.history
        if history.pushed[0] < self.counters.teach_at:
            return False
        self._teach(np.arange(self.counters.taught, history.pushed[0]) % len(history.y))
        return True

    def _teach(self, places: Ints) -> None:
        user_model, history = self.spec.user_model, self.bookkeeping.history
        assert user_model
        rows, labels = self._examples(places)
        known = self.bookkeeping.codebook.classes[: self.layout.seen[0].classes]
        if not user_model.learn(self.key, rows, labels, known):
            user_model.forget(self.key)  # it cannot take a class that it was not started with
            user_model.learn(self.key, *self._examples(self.labelled_since(0)), known)
        self.counters.taught = history.pushed[0]
        self.counters.teach_at = history.pushed[0] + user_model.training_size

    def _examples(self, places: Ints) -> tuple[Floats, Any]:
        history = self.bookkeeping.history
        if self.spec.targets.is_regression:
            return history.x[places], self.bookkeeping.history_targets[places]
        return history.x[places], self.bookkeeping.codebook.classes[history.y[places]]

    def _is_news(self, finding: Finding) -> bool:
        """Not if it is only about columns that are dropped or ignored."""
        names = set(finding.features)
        return finding.kind != "input" or not names or not names <= self.spec.features.unwatched

    def raise_event(self, finding: Finding, next_time: float | None = None) -> RaisedEvent:
        """At the newest row, or with `next_time` at the one about to be read."""
        counters, is_ahead = self.counters, next_time is not None
        row, time = self.rows - 1 + is_ahead, counters.time if next_time is None else next_time
        when = written(float(time), self.spec.roles.time)
        counters["recoveries" if finding.direction == "better" else f"{finding.kind}_events"] += 1
        count = int(counters.concept_events + counters.input_events + counters.recoveries)
        count += int(counters.estimate_events)
        incident = -count  # an incident of its own
        if finding.kind == "concept" and not isinstance(finding.incident, str):
            counters.concept_onset, recovered = finding.onset, finding.direction == "better"
            if not (recovered and counters.in_drift):
                counters.incident = incident
            counters.in_drift, incident = not recovered, int(counters.incident)
        name = str(incident if finding.incident is None else finding.incident)
        finding, name = self.scorecard.amended(finding, name)
        placed: dict[str, Any] = {
            "id": self._id(finding.kind, row, count),
            "row": row,
            "method": self.spec.settings.method,
            "key": self.key,
            "time": when,
            "onset_time": when if is_ahead else self.time_of(finding.onset),
            "status": finding.status or self.status().status,
            "incident": self._id("incident", name),
        }
        event = Event(**vars(finding) | placed)
        since = finding.onset if self.spec.has_callback else self.rows
        place = (0, math.inf) if is_ahead else (int(counters.at), float(counters.label_time))
        return RaisedEvent(*place, event, *self._examples(self.labelled_since(since)))

    def _id(self, *parts: Any) -> str:
        identity = repr((as_text(self.key), self.spec.settings.method, *parts))
        return hashlib.sha256(identity.encode()).hexdigest()[:16]
