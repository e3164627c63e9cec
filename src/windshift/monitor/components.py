"""What a monitor is made of, and how its reference and first rows settle that."""

import weakref
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats
from windshift.errors import require
from windshift.events import Event
from windshift.monitor.class_scores import of_row
from windshift.monitor.id_index import IdIndex
from windshift.monitor.intake import Batch, OneRow
from windshift.monitor.late_labels import OneLabel
from windshift.monitor.reference import Reference
from windshift.monitor.roles import Roles
from windshift.monitor.router import Router
from windshift.monitor.settings import OWN, Settings
from windshift.monitor.stream import RaisedEvent
from windshift.monitor.stream_spec import StreamSpec
from windshift.monitor.user_models import task_of_model, wrap_model
from windshift.streams.features import ColumnChange, Features
from windshift.streams.targets import Targets, amount, shown_by
from windshift.streams.tasks import TaskName
from windshift.streams.times import style_of
from windshift.streams.versions import Versions

OnEvent = Callable[[Event, Any, np.ndarray], object]
FirstValues = Callable[[], dict[str, Any]]  # the columns that a stream would start with


class Components:
    def __init__(
        self,
        settings: Settings,
        method: Any,
        learner: Any,
        on_event: OnEvent | None,
        waits_by_clock: bool,
    ) -> None:
        self.settings, self.on_event, self.waits_by_clock = settings, on_event, waits_by_clock
        self.method = settings.make_method(method)
        self.learner = settings.make_learner(self.method, learner)
        self.targets, self.id_index = Targets(None), IdIndex(settings.max_pending)
        is_user_model = settings.learner == OWN and not self.learner
        self.user_model = wrap_model(learner, self.targets) if is_user_model else None
        self.versions = Versions()
        self.features: Features | None = None
        self.reference: Reference | None = None
        self.router: Router | None = None
        self.one_rows: dict[Any, OneRow] = {}  # by which arguments `update` was given
        task = settings.task
        if self.user_model:
            own = task_of_model(self.user_model.model)
            require(
                not (task and own) or task == own, f"the task is {task}, but the model's is {own}"
            )
            task = task or own or "classification"
        self._settle(task)

    @cached_property
    def one_label(self) -> OneLabel:
        return OneLabel()

    def infer_task(self, labels: pa.Array | None, predictions: pa.Array | None) -> None:
        """From what comes before the streams start. `Targets` checks what comes after."""
        has_values = labels is not None or predictions is not None
        if has_values and self.targets.task is None and not self.is_under_way:
            self._settle(shown_by(labels, predictions))

    def infer_task_of(self, batch: Batch, is_reference: bool = False) -> None:
        """Without a prediction, rows are for a built-in learner, if there is one."""
        labels, predictions = map(batch.columns.get, ("y", "prediction"))
        if "score" in batch.columns:
            self.targets.task = self.targets.task or "classification"
        elif predictions is not None or is_reference or not self.learner:
            self.infer_task(labels, predictions)

    def _settle(self, task: TaskName | None) -> None:
        if task == "regression":
            self.settings.check_regression(self.method)
            earlier = [self.settings.assume_label, *self.targets.classes.values]
            self._renumber(np.array([amount("label", each) for each in earlier])[1:])
        self.targets.settle(task)

    def _renumber(self, numbers: Floats) -> None:
        """For the labels that came before it was known what they are."""
        self.id_index.renumber(numbers)
        if self.reference:
            self.reference.renumber(numbers)

    @property
    def is_under_way(self) -> bool:
        return bool(self.router and (self.router.streams or self.router.pooled))

    def add_reference(self, batch: Batch) -> None:
        require(
            not self.is_under_way,
            "a reference must be set before the first production row: start a new monitor",
        )
        require(batch.rows, "the reference has no rows")
        reference = self.reference or Reference(batch.roles())
        reference.roles = reference.roles.followed_by(batch.roles(), may_lack=False)
        require(
            not (self.user_model and reference.roles.logged),
            "the reference's predictions would be ignored: your model makes its own",
        )
        self.infer_task_of(batch, is_reference=True)
        self.router, self.one_rows = None, {}
        features = self.features if self.reference else None
        spec = self._spec(
            features or self.new_features().start(batch.first_values()), reference.roles
        )
        keys, which = batch.keys()
        for part, encoded in batch.encoded(spec, {}):
            mine = None if which is None else which[part]
            reference.add(encoded.state, keys, mine, self.user_model, batch.given(part))
        self.reference, self.features = reference, spec.features

    def feed(self, batch: Batch, outputs: dict[str, np.ndarray]) -> list[Event]:
        if not (self.is_under_way or self.reference):
            batch.require_columns(self.settings.ignore)
        self.infer_task_of(batch)
        first = partial(batch.first_values, self.settings.categorical)
        router, events = self.router_for(first, batch.roles()), []
        keys, which = batch.keys()
        router.admit(keys[:-1])
        if "id" in batch.columns:
            self.id_index.reserve(batch.rows)
        counts = [batch.rows] if which is None else np.bincount(which).tolist()
        stream_of = cache(lambda index: router.stream(keys[index], counts[index]))
        for part, encoded in batch.encoded(router.spec, outputs, self.id_index.holds):
            mine = None if which is None else which[part]
            events += router.feed(encoded, stream_of, mine, batch.given(part))
        return events

    def new_one_row(self, row: dict[Any, Any], y: Any, given: dict[str, Any]) -> OneRow:
        """For calls of `update` that are given the same arguments as this one."""
        has = {name: value is not None for name, value in given.items()}
        style = style_of(given["time"]) if has["time"] else ""
        classes = tuple(of_row(given["score"]))
        roles = Roles(
            has["prediction"], has["score"], style, has["key"], has["model_version"], classes
        )
        if roles.prediction and not self.is_under_way:
            alike = {"y": [y], "prediction": [given["prediction"]]}
            self.infer_task_of(Batch(None, [], **alike, score=[0] if roles.score else None))
        first = {str(name): value for name, value in row.items()}
        spec = self.router_for(first.copy, roles, may_lack=True).spec
        return OneRow(spec, has["id"], self.id_index.holds)

    def router_for(self, first: FirstValues, roles: Roles, may_lack: bool = False) -> Router:
        """The first rows settle the roles, and later ones must agree."""
        if self.router and self.is_under_way:
            spec = self.router.spec
            if (roles := spec.roles.followed_by(roles, may_lack)) is not spec.roles:
                spec.roles = roles  # the first time has come, and may be a date
                self.router.respecify(self.method)
            return self.router
        values, features = first(), self.features if self.reference else None
        if not (features and features.names and values.keys() - features.ignore):
            features = self.new_features().start(values)
        router = self.new_router(features, roles)
        if self.reference:
            self.reference.replay(router)
        self.router, self.features, self.one_rows = router, features, {}
        return router

    def new_router(self, features: Features, roles: Roles) -> Router:
        spec = self._spec(features, roles)
        spec.check()
        return Router(spec, self.id_index, self._notify if self.on_event else None)

    def new_features(self) -> Features:
        settings = self.settings
        features = Features(settings.categorical, settings.ignore, settings.embedding)
        parts = weakref.proxy(self)  # a cycle would keep every stream until the next collection
        features.on_change = lambda change: parts._follow_columns(change)
        if self.on_event or (self.user_model and self.user_model.learns):
            features.keep_values(lambda feature: parts._held_values(feature))
        return features

    def reconfigure(self, settings: Settings) -> None:
        former, router = self.settings, self.router
        if settings.task not in (None, self.targets.task):
            is_open = self.targets.task is None and not self.is_under_way
            is_same = self.targets.task is None and settings.task == "classification"
            require(is_open or is_same, f"the task cannot become {settings.task}: start afresh")
            self._settle(settings.task)
        if router:
            router.spec.check_metrics(settings)
        is_retuned = settings.false_alarm_every != former.false_alarm_every
        self.method = settings.make_method(None) if is_retuned else self.method
        self.settings, self.one_rows = settings, {}
        if self.features:
            self.features.set_ignored(settings.ignore)
        if router and self.features:
            router.spec.settings = settings
            router.respecify(self.method)
            ignored = set(settings.ignore).difference(former.ignore) & self.features.columns.keys()
            router.tell_method(sorted(ignored))
            for stream in router.all_streams if is_retuned else []:
                self.method.reconfigure(stream)
            for stream in router.all_streams if settings.require != former.require else []:
                stream.scorecard.reconfigure(set(former.require) - set(settings.require))

    def _spec(self, features: Features, roles: Roles) -> StreamSpec:
        classes = self.targets.classes
        if self.user_model:
            self.user_model.features = features
        if roles.score_alone and not (classes.sided or self.targets.is_regression):
            earlier = list(classes.values)  # labels that came before the first scores
            classes.take_sides(self.settings.positive)
            self._renumber(np.array([classes.number(each) for each in earlier]))
        parts = self.settings, self.method, self.learner, self.user_model, features, self.targets
        return StreamSpec(
            *parts, roles, self.on_event is not None, self.waits_by_clock, self.versions
        )

    def _follow_columns(self, change: ColumnChange) -> None:
        self.one_rows = {}
        if self.router:
            self.router.follow_columns(change)

    def _held_values(self, feature: int) -> Floats:
        streams = self.router.streams if self.router else []
        return np.concatenate([[], *(stream.held_values(feature) for stream in streams)])

    def _notify(self, raised: RaisedEvent) -> None:
        assert self.features and self.on_event
        self.one_rows = {}  # one is in use, and the callback may call `update`
        missing = [(0, 0), (0, len(self.features.names) - raised.raw.shape[1])]
        rows = self.features.table(np.pad(raised.raw, missing, constant_values=np.nan))
        labels = np.array(self.targets.values(raised.labels))
        self.on_event(raised.event, rows, labels)
