"""The public face of the loop."""

import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from functools import wraps
from math import trunc
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import pyarrow as pa

from windshift.core import archive
from windshift.detectors import DETECTORS
from windshift.errors import InputError, require
from windshift.events import Event
from windshift.learners import LEARNERS
from windshift.monitor import format1, saving
from windshift.monitor.comparison import Comparison
from windshift.monitor.components import Components, OnEvent
from windshift.monitor.corrections import limit_corrections
from windshift.monitor.intake import Batch, as_row
from windshift.monitor.label_intake import take_label, take_labels
from windshift.monitor.methods import METHODS
from windshift.monitor.metric_table import metric_table
from windshift.monitor.results import Result, Step
from windshift.monitor.settings import (
    FALSE_ALARM_EVERY,
    MAX_PENDING,
    OWN,
    Settings,
    byte_count,
    metric_names,
    named,
    requirements,
    window_size,
)
from windshift.monitor.summary import overview_of, statuses, totals
from windshift.overview import Overview, Totals
from windshift.streams.features import Outgrown
from windshift.streams.source import MAX_MEMORY
from windshift.streams.tables import as_column
from windshift.streams.times import (
    duration,
    has_unit,
)
from windshift.streams.tokens import identifier
from windshift.streams.values import plain

P = ParamSpec("P")
R = TypeVar("R")
_new_tuple = tuple.__new__  # twice as quick as calling a named tuple's class


def _locked(
    method: Callable[Concatenate["Monitor", P], R],
) -> Callable[Concatenate["Monitor", P], R]:
    @wraps(method)
    def locked(self: "Monitor", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self._lock:
            return method(self, *args, **kwargs)

    return locked


class Monitor:
    """Watches a stream of rows for drift, and keeps a model current.

    Threads may share one: their calls take turns. A callback may call the monitor too.

    Args:
        method: "auto", "dmddm-s", a detector's name, or a detector object.
        learner: A built-in learner's name or object, a scikit-learn or river classifier or
            regressor, or "none". The default is "mixture".
        params: The method's own parameters. Those of the learner start with "learner.".
        false_alarm_every: Rows between false alarms, all kinds together, for each key.
        label_budget: The share of labels that the monitor may ask for. It uses no others.
        keep_labels: The share of labels to use, chosen at random.
        seed: The same seed gives the same result.
        on_event: Called as `on_event(event, X, y)` with the labelled rows since the onset.
        categorical: Columns whose numbers are categories.
        ignore: Columns that are not features.
        embedding: Patterns such as "e_*", each for the columns of one embedding. A column of
            vectors is one without being named.
        positive: Of two classes, the one that scores, precision and recall are of.
        threshold: The score from which that class counts as predicted.
        assume_label: The label of a row that has had none for `assume_after`.
        assume_after: A span such as "30d"; a number is in units of `time`, or else in rows.
        max_pending: How many rows of its key a row may wait for its label.
        challenger: Compare a deployed model with a relearned one for every key.
        max_memory: Bytes, or a size such as "8GB". New keys are refused once the states of all
            keys, at their starting size, would need more.
        metric: The metrics of `metrics()`, of which the first is the headline. By default, all
            that the columns allow.
        require: Bounds such as "recall>=0.8". A key is degraded while one is breached.
        window: The rows in each window of `metrics()`, or a span such as "1d". The default is 1000.
        task: "classification" or "regression". By default the model or the first rows show it.

    >>> monitor = Monitor(method="ddm")
    >>> result = monitor.run(None, [1] * 200, prediction=[1, 1, 1, 0] * 25 + [0] * 100)
    >>> [(event.kind, event.onset) for event in result.events]
    [('concept', 99)]
    """

    def __init__(
        self,
        method: Any = "auto",
        learner: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        false_alarm_every: float = FALSE_ALARM_EVERY,
        label_budget: float | None = None,
        keep_labels: float = 1.0,
        seed: int = 0,
        on_event: OnEvent | None = None,
        categorical: Iterable[str] = (),
        ignore: Iterable[str] = (),
        embedding: Iterable[str] = (),
        positive: Any = None,
        threshold: float = 0.5,
        assume_label: Any = None,
        assume_after: float | str | timedelta | None = None,
        max_pending: int = MAX_PENDING,
        challenger: bool = False,
        max_memory: float | str = MAX_MEMORY,
        metric: str | Iterable[str] | None = None,
        require: str | Iterable[str] | None = None,
        window: float | str | timedelta | None = None,
        task: Any = None,
    ) -> None:
        method_name, method_params = named(method, DETECTORS | METHODS)
        learner_name, learner_params = named(learner, LEARNERS, "learner.")
        settings = Settings(
            method=method_name,
            learner=learner_name,
            params=method_params | learner_params | dict(params or {}),
            false_alarm_every=false_alarm_every,
            label_budget=label_budget,
            keep_labels=keep_labels,
            seed=plain(seed),
            categorical=_names(categorical),
            ignore=_names(ignore),
            embedding=_names(embedding),
            positive=None if positive is None else plain(positive),
            threshold=threshold,
            assume_label=None if assume_label is None else plain(assume_label),
            assume_after=None if assume_after is None else duration(assume_after),
            max_pending=max_pending,
            challenger=challenger,
            max_memory=byte_count(max_memory),
            metric=metric_names(metric),
            require=requirements(require),
            window=window_size(window),
            task=task,
        )
        self.bookmark: dict[str, Any] = {}
        """JSON that is saved and loaded with the state: the caller's place in its source."""
        self._given, self._on_event = (learner, method), on_event
        waits_by_clock = assume_after is not None and has_unit(assume_after)
        self._parts = Components(settings, method, learner, on_event, waits_by_clock)
        self._lock = threading.RLock()

    @_locked
    def set_reference(
        self,
        X: Any,
        y: Any = None,
        *,
        prediction: Any = None,
        score: Any = None,
        id: Any = None,
        time: Any = None,
        key: Any = None,
        model_version: Any = None,
    ) -> None:
        """Give rows from when the model was good, as to `run`, before the first production row.

        Features alone will do, and more calls add more rows. They raise no events and are not
        counted. A key with too few of them is compared with those of all keys together.
        """
        columns = {"prediction": prediction, "score": score, "id": id, "time": time, "key": key}
        columns["model_version"] = model_version
        self._parts.add_reference(Batch(X, self.settings.ignore, y=y, **columns))

    @_locked
    def reconfigure(
        self,
        *,
        ignore: Iterable[str] | None = None,
        false_alarm_every: float | None = None,
        max_memory: float | str | None = None,
        metric: str | Iterable[str] | None = None,
        require: str | Iterable[str] | None = None,
        window: float | str | timedelta | None = None,
        task: Any = None,
    ) -> None:
        """Change the settings that may change while a monitor is under way, as after `load`.

        Once rows have come, `task` may only confirm the one that they were taken for.
        """
        changes: dict[str, Any] = {
            "ignore": None if ignore is None else _names(ignore),
            "false_alarm_every": false_alarm_every,
            "max_memory": None if max_memory is None else byte_count(max_memory),
            "metric": None if metric is None else metric_names(metric),
            "require": None if require is None else requirements(require),
            "window": window_size(window),
            "task": task,
        }
        given = {name: value for name, value in changes.items() if value is not None}
        self._parts.reconfigure(dataclasses.replace(self.settings, **given))

    @_locked
    def run(
        self,
        X: Any,
        y: Any = None,
        *,
        prediction: Any = None,
        score: Any = None,
        id: Any = None,
        time: Any = None,
        key: Any = None,
        model_version: Any = None,
    ) -> Result:
        """Predict and then learn each row, carrying on from earlier calls.

        `X` is NumPy, SciPy sparse, pandas, Polars or Arrow, or None for a log with no features.
        Each other argument is a column of values, or the name of a column of `X`. None or NaN in
        `y` means unlabelled.
        """
        columns = {"prediction": prediction, "score": score, "id": id, "time": time, "key": key}
        columns["model_version"] = model_version
        batch = Batch(X, self.settings.ignore, y=y, **columns)
        outputs: dict[str, np.ndarray] = {
            "row": np.empty(batch.rows, np.int64),
            "prediction": np.empty(batch.rows),
            "probability": np.empty(batch.rows),
            "used": np.empty(batch.rows, bool),
            "wanted": np.empty(batch.rows, bool),
        }
        events = self._parts.feed(batch, outputs) if batch.rows else []
        return Result(
            events=events,
            rows=outputs["row"],
            probabilities=outputs["probability"],
            label_used=outputs["used"],
            wants_label=outputs["wanted"],
            classes=self.classes,
            encoded=outputs["prediction"],
            is_regression=self._parts.targets.is_regression,
            overview=self.overview,
        )

    def update(
        self,
        x: Any,
        y: Any = None,
        id: Any = None,
        *,
        prediction: Any = None,
        score: Any = None,
        time: Any = None,
        key: Any = None,
        model_version: Any = None,
    ) -> Step:
        """Predict and then learn one row, a dict or a sequence. With an id, its label can wait."""
        # Python is most of the cost here, so the usual call does as little as it can.
        alone = id is prediction is score is time is key is model_version is None
        form = alone or (
            id is None,
            prediction is None,
            score is None,
            time is None,
            key is None,
            model_version is None,
        )
        row, parts = {} if x is None else x, self._parts
        with self._lock:
            if type(row) is not dict:
                row = as_row(x, parts.features)
            while True:  # again if the row brings a new column
                if not (one := parts.one_rows.get(form)):
                    given = {"id": id, "prediction": prediction, "score": score, "time": time}
                    given |= {"key": key, "model_version": model_version}
                    one = parts.new_one_row(row, y, given)
                    parts.one_rows[form] = one
                try:
                    texts = one.encode(row, one.raw) if row or one.raw else None
                    break
                except Outgrown:
                    continue
            if texts or one.texts:
                one.put_text(texts)
            if row is not x and x is not None:
                one.spec.features.form.follow_row(x)
            one.label[0] = parts.targets.label(y)
            if one.has_others:
                one.put_others(id, prediction, score, time, model_version)
            events = parts.router.feed_one(one, key, row)  # type: ignore[union-attr]
            label, targets = one.prediction[0], parts.targets
            if label != label:
                label = None
            elif not targets.is_regression:
                label = targets.classes.values[trunc(label)]
            return _new_tuple(Step, (label, one.probability[0], events, one.wanted[0]))

    def label(self, id: Any, y: Any, time: Any = None, *, key: Any = None) -> list[Event]:
        """Give an earlier row its label, or correct the one that it has.

        With a `time`, it counts only for rows after then. With a `key`, only that key's row with
        the id can have it; without, the newest of any key.
        """
        with self._lock:
            return take_label(self._parts, id, y, time, key)

    @_locked
    def labels(self, ids: Any, y: Any, times: Any = None, *, key: Any = None) -> list[Event]:
        """`label` for whole columns."""
        times = None if times is None else as_column(times, "times")
        keys = None if key is None else as_column(key, "key")
        return take_labels(self._parts, as_column(ids, "ids"), as_column(y, "y"), times, keys)

    @_locked
    def settle(self) -> list[Event]:
        """End a replay: use the labels that are timed after the last row."""
        return self._parts.router.settle() if self._parts.router else []

    @_locked
    def _limit_corrections(self, most: int) -> None:
        if self._parts.router:
            limit_corrections(self._parts.router, most)

    @_locked
    def status(self) -> dict[Any, dict[str, Any]]:
        """How the model is doing now, for each key that has had a row (None without keys).

        Each has `status` ("ok", "degraded" or "unknown"), a `summary`, `since` (a row),
        `since_time`, `incident`, and the `current` and `reference` figures of a `measure`, with the
        `labels` behind the first; also its `key` and `rows`.
        """
        return statuses(self._parts.router.started) if self._parts.router else {}

    @_locked
    def metrics(self, keys: Iterable[Any] | None = None, latest: int | None = None) -> pa.Table:
        """A row for each key, window and metric; or only for some keys, or their latest windows.

        `realized` is over the window's `labels`. `estimate` and its 95% interval, `low` to `high`,
        are for all of its rows, from `start_row` to `end_row` inclusive.
        """
        require(latest is None or latest > 0, "latest is a number of windows, 1 or more")
        streams = self._parts.router.started if self._parts.router else []
        if keys is not None:
            wanted = set(map(identifier, [keys] if isinstance(keys, str) else keys))
            streams = [each for each in streams if identifier(each.key) in wanted]
        return metric_table(streams, latest)

    @_locked
    def overview(self) -> Overview:
        """The verdict, totals, timelines and notes on all that was seen so far."""
        if self._parts.router is None or not self._parts.router.started:
            raise InputError("the monitor has seen no rows yet")
        tables = {"metrics": self.metrics, "compare_features": self.compare_features}
        return overview_of(self._parts.router, self._parts.reference, **tables)

    @_locked
    def compare_features(self, key: Any = None) -> pa.Table:
        """A row for each feature: the reference beside a key's latest 1,024 rows.

        Those that `moved` come first, by their estimated `effect` on the `metric`. The table is
        empty without a reference, or with a method other than auto.
        """
        started = self._parts.router.started if self._parts.router else []
        found = [each for each in started if identifier(each.key) == identifier(key)]
        under = "" if key is None else f" under the key {key!r}"
        keyed = bool(started) and key is None
        require(bool(found), "name a key" if keyed else f"the monitor has seen no rows{under}")
        return Comparison(found[0], self._parts.reference).table()

    @_locked
    def totals(self) -> Totals:
        """Counts over all keys. Quicker than `overview`."""
        return totals(self._parts.router.streams if self._parts.router else [])

    @property
    def settings(self) -> Settings:
        return self._parts.settings

    @property
    def has_reference(self) -> bool:
        return self._parts.reference is not None

    @property
    def classes(self) -> list[Any]:
        """Every label and logged prediction so far, as it was first spelled."""
        return list(self._parts.targets.classes.values)

    @property
    def task(self) -> str:
        """As given or inferred: "regression", or else "classification"."""
        return self._parts.targets.task or "classification"

    @property
    def has_python_parts(self) -> bool:
        """Whether it has a model, detector or callback that `save` leaves out."""
        return bool(self._on_event) or OWN in (self.settings.method, self.settings.learner)

    @property
    def needs_labels(self) -> bool:
        """Whether its method can find nothing without them."""
        return self._parts.method.needs_labels

    @property
    def models(self) -> dict[Any, Any]:
        """Your own learning model as it now is, by key (None in a run without keys)."""
        return self._parts.user_model.models if self._parts.user_model else {}

    @property
    def detectors(self) -> dict[Any, Any]:
        """Your own Python detector as it now is, by key."""
        return getattr(self._parts.method, "copies", {})

    @_locked
    def __reduce__(self) -> tuple[Any, ...]:
        own = {"learner": self.models or self._given[0], "method": self.detectors or self._given[1]}
        own = {name: part for name, part in own.items() if getattr(self.settings, name) == OWN}
        return _loaded, (self.to_bytes(), own | {"on_event": self._on_event})

    @_locked
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything but your own Python objects, atomically."""
        archive.write(path, *self._contents())

    @_locked
    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return archive.pack(*self._contents())

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] | bytes,
        *,
        learner: Any = None,
        method: Any = None,
        on_event: OnEvent | None = None,
    ) -> Self:
        """Carry on from a saved file, or its bytes. Hand over your own model or detector again."""
        saved = archive.unpack(source) if isinstance(source, bytes) else archive.read(source)
        return cls._restored(saved, learner, method, on_event)

    @classmethod
    def _restored(
        cls, saved: archive.Contents, learner: Any, method: Any, on_event: OnEvent | None
    ) -> Self:
        try:
            saved = format1.migrated(saved) if saved.header["format"] == 1 else saved
            settings = dict(saved.header["settings"])
            for name, own in (("learner", learner), ("method", method)):
                require(
                    (settings[name] == OWN) == (own is not None),
                    f"give load a {name} if, and only if, the saved monitor had one of your own",
                )
                settings[name] = settings[name] if own is None else own
            monitor = cls(**settings, on_event=on_event)
            monitor.bookmark = saved.header["bookmark"]
            saving.restore(monitor._parts, saved)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, SyntaxError) as error:
            raise InputError(f"the file does not hold a monitor's state: {error!r}") from error
        return monitor

    def _contents(self) -> archive.Contents:
        header, arrays, frames = saving.contents(self._parts)
        if self.has_python_parts:  # without them it may not load
            header["status"] = list(self.status().values())
        return archive.Contents(header | {"bookmark": self.bookmark}, arrays, frames)


def saved_status(path: str | os.PathLike[str]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Each key's status, and the bookmark."""
    header, *_ = saved = archive.read(path)
    if "status" in header:
        return header["status"], header["bookmark"]
    monitor = Monitor._restored(saved, None, None, None)
    return list(monitor.status().values()), monitor.bookmark


def _loaded(saved: bytes, own: dict[str, Any]) -> Monitor:
    return Monitor.load(saved, **own)


def _names(columns: Iterable[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else [str(name) for name in columns]
