"""The public face of the loop."""

import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, Self

import numpy as np

from windshift.core import archive
from windshift.detectors import DETECTORS
from windshift.errors import InputError, require
from windshift.events import Event
from windshift.learners import LEARNERS
from windshift.monitor import saving
from windshift.monitor.id_index import AT_ONCE, IdIndex
from windshift.monitor.intake import Batch, OneRow, as_row
from windshift.monitor.methods import METHODS
from windshift.monitor.reference import Reference
from windshift.monitor.results import Result, Step
from windshift.monitor.router import Router
from windshift.monitor.settings import FALSE_ALARM_EVERY, MAX_PENDING, OWN, Settings, named
from windshift.monitor.stream import RaisedEvent
from windshift.monitor.stream_spec import Roles, StreamSpec
from windshift.monitor.summary import overview_of, statuses, totals
from windshift.monitor.user_models import wrap_model
from windshift.overview import Overview, Totals
from windshift.streams.classes import Classes
from windshift.streams.features import ColumnChange, Features, Outgrown
from windshift.streams.tables import as_column
from windshift.streams.times import column_seconds, duration, has_unit, seconds_of, style_of
from windshift.streams.tokens import id_token, id_tokens
from windshift.streams.values import plain

OnEvent = Callable[[Event, Any, np.ndarray], object]
FirstValues = Callable[[], dict[str, Any]]  # the columns that a stream would start with
_new_tuple = tuple.__new__  # twice as quick as calling a named tuple's class


class Monitor:
    """Watches a stream of rows for drift, and keeps a model current.

    Args:
        method: "auto", "dmddm-s", a detector's name, or a detector object.
        learner: A built-in learner's name or object, a scikit-learn or river classifier, or
            "none". The default is "mixture".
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
        positive: The class that a score is the probability of, where no prediction is given.
        threshold: The score from which that class counts as predicted.
        assume_label: The label of a row that has had none for `assume_after`.
        assume_after: A span such as "30d"; a number is in units of `time`, or else in rows.
        max_pending: How many rows of its key a row may wait for its label.
        challenger: Compare a deployed model with a relearned one for every key.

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
    ) -> None:
        method_name, method_params = named(method, DETECTORS | METHODS)
        learner_name, learner_params = named(learner, LEARNERS, "learner.")
        self.settings = Settings(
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
        )
        self.bookmark: dict[str, Any] = {}
        """JSON that is saved and loaded with the state: the caller's place in its source."""
        self._method = self.settings.make_method(method)
        self._learner = self.settings.make_learner(self._method, learner)
        self._given, self._classes = (learner, method), Classes()
        is_user_model = learner_name == OWN and not self._learner
        self._user_model = wrap_model(learner, self._classes) if is_user_model else None
        self._waits_by_clock = assume_after is not None and has_unit(assume_after)
        self._id_index = IdIndex(max_pending)
        self._on_event = on_event
        self._router: Router | None = None
        self._reference: Reference | None = None
        self._reference_features: Features | None = None
        self._rows: dict[Any, OneRow] = {}  # by which arguments `update` was given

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
    ) -> None:
        """Give rows from when the model was good, as to `run`, before the first production row.

        Features alone will do, and more calls add more rows. They raise no events and are not
        counted. A key with too few of them is compared with those of all keys together.
        """
        require(
            not self._is_under_way,
            "a reference must be set before the first production row: start a new monitor",
        )
        columns = {"prediction": prediction, "score": score, "id": id, "time": time, "key": key}
        batch = Batch(X, self.settings.ignore, y=y, **columns)
        require(batch.rows, "the reference has no rows")
        reference = self._reference or Reference(batch.roles())
        reference.roles = reference.roles.followed_by(batch.roles(), may_lack=False)
        require(
            not (self._user_model and reference.roles.logged),
            "the reference's predictions would be ignored: your model makes its own",
        )
        spec = self._spec_for(self._first_features(batch.first_values), reference.roles)
        keys, which = batch.keys()
        for part, encoded in batch.encoded(spec, {}):
            mine = None if which is None else which[part]
            reference.add(encoded.state, keys, mine, self._user_model, batch.given(part))
        self._reference, self._reference_features, self._router = reference, spec.features, None
        self._rows = {}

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
    ) -> Result:
        """Predict and then learn each row, carrying on from earlier calls.

        `X` is NumPy, SciPy sparse, pandas, Polars or Arrow, or None for a log with no features.
        Each other argument is a column of values, or the name of a column of `X`. None or NaN in
        `y` means unlabelled.
        """
        columns = {"prediction": prediction, "score": score, "id": id, "time": time, "key": key}
        batch = Batch(X, self.settings.ignore, y=y, **columns)
        outputs: dict[str, np.ndarray] = {
            "row": np.empty(batch.rows, np.int64),
            "prediction": np.empty(batch.rows, np.int32),
            "probability": np.empty(batch.rows),
            "used": np.empty(batch.rows, bool),
            "wanted": np.empty(batch.rows, bool),
        }
        events = []
        if batch.rows:
            if not (self._is_under_way or self._reference):
                batch.require_columns(self.settings.ignore)
            router = self._router_for(batch.first_values, batch.roles())
            keys, which = batch.keys()
            router.admit(keys[:-1])
            for part, encoded in batch.encoded(router.spec, outputs):
                rows = batch.given(part)
                events += router.feed(encoded, keys, None if which is None else which[part], rows)
        return Result(
            events=events,
            rows=outputs["row"],
            probabilities=outputs["probability"],
            label_used=outputs["used"],
            wants_label=outputs["wanted"],
            classes=self.classes,
            predicted=outputs["prediction"],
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
    ) -> Step:
        """Predict and then learn one row, a dict or a sequence. With an id, its label can wait."""
        # Python is most of the cost here, so the usual call does as little as it can.
        alone = id is prediction is score is time is key is None
        form = alone or (id is None, prediction is None, score is None, time is None, key is None)
        row = x
        if type(x) is not dict:
            row = as_row(
                x, self._router.spec.features if self._router else self._reference_features
            )
        one = self._rows.get(form)
        if one is None:
            style = "" if time is None else style_of(time)
            roles = Roles(prediction is not None, score is not None, style, key is not None)
            first = {str(name): value for name, value in row.items()}
            spec = self._router_for(first.copy, roles, may_lack=True).spec
            one = self._rows[form] = OneRow(spec, with_id=id is not None)
        try:
            texts = one.encode(row, one.raw)
        except Outgrown:
            return self.update(x, y, id, prediction=prediction, score=score, time=time, key=key)
        if texts or one.has_text:
            one.put_text(texts)
        if row is not x and x is not None:
            one.spec.features.form.follow_row(x)
        one.label[0] = self._classes.number(y)
        if one.has_others:
            one.put_others(id, prediction, score, time)
        events = self._router.feed_one(one.box, key, row, id is not None)  # type: ignore[union-attr]
        predicted = one.prediction[0]
        label = self._classes.values[predicted] if predicted >= 0 else None
        return _new_tuple(Step, (label, one.probability[0], events, one.wanted[0]))

    def label(self, id: Any, y: Any, time: Any = None) -> list[Event]:
        """Give an earlier row its label. With a `time`, it counts only for rows after then."""
        times = None if time is None else np.array([seconds_of(time)])
        labels = np.array([self._classes.number(y)], np.int32)
        return self._take_labels([id], np.array([id_token(id)]), labels, times)

    def labels(self, ids: Any, y: Any, times: Any = None) -> list[Event]:
        """`label` for whole columns."""
        ids, y = as_column(ids, "ids"), as_column(y, "y")
        times = None if times is None else column_seconds(as_column(times, "times")).copy()
        same = len(ids) == len(y) and (times is None or len(times) == len(y))
        require(same, "ids, labels and times differ in length")
        return self._take_labels(ids, id_tokens(ids), self._classes.encode(y), times)

    def settle(self) -> list[Event]:
        """End a replay: use the labels that are timed after their key's last row."""
        return self._router.settle() if self._router else []

    def status(self) -> dict[Any, dict[str, Any]]:
        """How the model is doing now, for each key that has had a row (None without keys).

        Each has `status` ("ok", "degraded" or "unknown"), a `summary`, `since` (a row),
        `since_time`, `incident`, and the `current` and `reference` figures of a `measure`, with the
        `labels` behind the first; also its `key` and `rows`.
        """
        return statuses(self._router.started) if self._router else {}

    def overview(self) -> Overview:
        """The verdict, totals, timelines and notes on all that was seen so far."""
        if self._router is None or not self._router.started:
            raise InputError("the monitor has seen no rows yet")
        return overview_of(self._router)

    def totals(self) -> Totals:
        """Counts over all keys. Quicker than `overview`."""
        return totals(self._router.streams if self._router else [])

    @property
    def classes(self) -> list[Any]:
        """Every label and logged prediction so far, as it was first spelled."""
        return list(self._classes.values)

    @property
    def has_python_parts(self) -> bool:
        """Whether it has a model, detector or callback that `save` leaves out."""
        return bool(self._on_event) or OWN in (self.settings.method, self.settings.learner)

    @property
    def needs_labels(self) -> bool:
        """Whether its method can find nothing without them."""
        return self._method.needs_labels

    @property
    def models(self) -> dict[Any, Any]:
        """Your own learning classifier as it now is, by key (None in a run without keys)."""
        return self._user_model.models if self._user_model else {}

    @property
    def detectors(self) -> dict[Any, Any]:
        """Your own Python detector as it now is, by key."""
        return getattr(self._method, "copies", {})

    def __reduce__(self) -> tuple[Any, ...]:
        own = {"learner": self.models or self._given[0], "method": self.detectors or self._given[1]}
        own = {name: part for name, part in own.items() if getattr(self.settings, name) == OWN}
        return _loaded, (self.to_bytes(), own | {"on_event": self._on_event})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything but your own Python objects, atomically."""
        archive.write(path, *self._contents())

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
        try:
            settings = dict(saved[0]["settings"])
            for name, own in (("learner", learner), ("method", method)):
                require(
                    (settings[name] == OWN) == (own is not None),
                    f"give load a {name} if, and only if, the saved monitor had one of your own",
                )
                settings[name] = settings[name] if own is None else own
            monitor = cls(**settings, on_event=on_event)
            monitor._restore(saved)
        except (KeyError, TypeError, IndexError) as error:
            raise InputError(f"the file does not hold a monitor's state: {error!r}") from error
        return monitor

    def _contents(self) -> archive.Contents:
        header, arrays = saving.contents(self._classes, self._id_index, self._router)
        settings = json.loads(json.dumps(dataclasses.asdict(self.settings), default=plain))
        return header | {"settings": settings, "bookmark": self.bookmark}, arrays

    def _restore(self, saved: archive.Contents) -> None:
        self.bookmark, router = saved[0]["bookmark"], saved[0]["fleet"]
        saving.restore_labels(self._classes, self._id_index, saved)
        if router:
            roles = Roles(**router["roles"])
            features = self._new_features().restore(router["features"])
            saving.restore_router(self._new_router(features, roles), saved)

    def _router_for(self, first: FirstValues, roles: Roles, may_lack: bool = False) -> Router:
        """The first rows settle the roles, and later ones must agree."""
        if self._router and self._is_under_way:
            self._router.spec.roles = self._router.spec.roles.followed_by(roles, may_lack)
            return self._router
        return self._new_router(self._first_features(first), roles)

    def _new_router(self, features: Features, roles: Roles) -> Router:
        require(
            roles.time or not self._waits_by_clock,
            "assume_after is a span, but the rows have no time: give one, or a number of rows",
        )
        spec = self._spec_for(features, roles)
        spec.check()
        router = Router(spec, self._id_index, self._notify if self._on_event else None)
        if self._reference:
            self._reference.replay(router)
        self._router, self._rows = router, {}
        return router

    @property
    def _is_under_way(self) -> bool:
        return bool(self._router and (self._router.streams or self._router.pooled))

    def _first_features(self, first: FirstValues) -> Features:
        """Those of the reference, unless it or these rows have none."""
        values, earlier = first(), self._reference_features
        if earlier and earlier.names and values.keys() - earlier.ignore:
            return earlier
        return self._new_features().start(values)

    def _new_features(self) -> Features:
        settings = self.settings
        features = Features(settings.categorical, settings.ignore, settings.embedding)
        features.on_change = self._follow_columns
        if self._on_event or (self._user_model and self._user_model.learns):
            features.keep_values(self._held_values)
        return features

    def _follow_columns(self, change: ColumnChange) -> None:
        self._rows = {}

    def _held_values(self, feature: int) -> np.ndarray:
        streams = self._router.streams if self._router else []
        return np.concatenate([[], *(stream.held_values(feature) for stream in streams)])

    def _spec_for(self, features: Features, roles: Roles) -> StreamSpec:
        settings, classes = self.settings, self._classes
        if self._user_model:
            self._user_model.features = features
        if roles.score_alone and not classes.sided:
            earlier = list(classes.values)  # labels that came before the first scores
            classes.take_sides(settings.positive)
            numbers = np.array([classes.number(each) for each in earlier], np.int32)
            self._id_index.renumber(numbers)
            if self._reference:
                self._reference.renumber(numbers)
        parts = settings, self._method, self._learner, self._user_model, features, classes
        return StreamSpec(*parts, roles, has_callback=self._on_event is not None)

    def _take_labels(
        self, spelled_ids: Any, ids: np.ndarray, labels: np.ndarray, times: np.ndarray | None
    ) -> list[Event]:
        if times is not None and (untimed := np.isnan(times) & (labels >= 0)).any():
            raise InputError(f"the late label for id {spelled_ids[untimed.argmax()]} has no time")
        if self._router is None:
            self._id_index.enter_labels(
                ids, labels, np.full(len(ids), AT_ONCE) if times is None else times
            )
            return []
        require(times is None or self._router.spec.roles.time, "labels have times, but rows do not")
        return self._router.take_labels(ids, labels, times)

    def _notify(self, raised: RaisedEvent) -> None:
        assert self._router and self._on_event
        rows = self._router.spec.features.table(raised.raw)
        labels = np.array([self._classes.values[number] for number in raised.labels.tolist()])
        self._on_event(raised.event, rows, labels)


def _loaded(saved: bytes, own: dict[str, Any]) -> Monitor:
    return Monitor.load(saved, **own)


def _names(columns: Iterable[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else [str(name) for name in columns]
