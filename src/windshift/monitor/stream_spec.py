"""What the streams of all keys have in common, and the making of their state."""

import math
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np

from windshift.auto.reviews import concerns
from windshift.core.arrays import scalars
from windshift.core.blocks import Template
from windshift.core.layout import OWN_CATEGORIES, Capacity
from windshift.core.random import generator
from windshift.core.window import new_window
from windshift.errors import require
from windshift.learners.base import Learner, no_model
from windshift.method import Embedding, Method, StreamKind, new_now
from windshift.metrics.catalog import OF_CLASSES, OF_NUMBERS, OF_SCORES, WINDOW, Requirement
from windshift.metrics.rows import CLASS_SCORES
from windshift.monitor.bookkeeping import Bookkeeping
from windshift.monitor.codebook import new_codebook
from windshift.monitor.column_checks import new_column_checks
from windshift.monitor.growth import holding
from windshift.monitor.journal import NEVER, new_journal
from windshift.monitor.label_queue import QUEUED, new_label_queue
from windshift.monitor.loop import StreamState
from windshift.monitor.pending import ROW, new_pending
from windshift.monitor.recent_errors import new_recent_errors
from windshift.monitor.roles import Roles
from windshift.monitor.row_times import new_row_times
from windshift.monitor.settings import OWN, Settings
from windshift.monitor.timeline import new_timeline
from windshift.monitor.user_models import UserModel
from windshift.streams.classes import Classes
from windshift.streams.features import Features
from windshift.streams.targets import Targets
from windshift.streams.times import duration, is_dated, seconds_per_unit
from windshift.streams.versions import Versions

HISTORY = 4096  # labelled rows kept for relearning
_JOURNAL, _KEYED_JOURNAL = 2048, 512  # entries, at most
_KEYED_ROWS = 256  # the capacity that each of many keys starts with
NO_TRAINING = 2**62
_LABEL_COIN = 0x5EED << 40  # sets the hiding of labels apart from the learners' random numbers

# Monitors that are set up alike share their templates, as one takes a millisecond to make.
_TEMPLATES: WeakValueDictionary[object, Template] = WeakValueDictionary()
_LATEST: deque[Template] = deque(maxlen=32)  # small ones, which outlast their monitors
_SMALL = 2 << 20  # bytes


@dataclass
class StreamSpec:
    settings: Settings
    method: Method
    learner: Learner | None
    user_model: UserModel | None
    features: Features
    targets: Targets
    roles: Roles
    has_callback: bool
    waits_by_clock: bool  # assume_after is in seconds, not in the units of the times
    versions: Versions

    def __post_init__(self) -> None:
        self.learner = None if self.roles.logged else self.learner
        self._embeddings = tuple(map(Embedding._make, self.features.embeddings))
        self._token = object()

    def check(self) -> None:
        """Refuse settings that do not suit the production rows."""
        name, settings = self.settings.method, self.settings
        require(
            self.roles.time or not self.waits_by_clock,
            "assume_after is a span, but the rows have no time: give one, or a number of rows",
        )
        if self.targets.is_regression:
            require(
                not self.roles.score, "a score is a class's probability, but this is regression"
            )
            require(
                not self.learner,
                "the built-in learners are classifiers, but the labels look continuous or the task "
                "is regression: give your regressor or its predictions, or the learner 'none'",
            )
        if self.roles.logged:
            require(
                not self.method.learner, f"{name} has its own classifiers, so cannot watch a log"
            )
            require(settings.learner is None, "a learner would be ignored: the log has predictions")
        require(
            not (self.user_model and self.method.learner), f"{name} cannot watch a Python model"
        )
        require(
            self.features.names or (self.roles.logged and not self.method.needs_features),
            f"there are no feature columns{f', which {name} needs' if self.roles.logged else ''}",
        )
        self.check_metrics(settings)
        require(
            self.roles.prediction or not self.roles.class_scores or settings.threshold == 0.5,
            "threshold applies only to a single score: with one for each class, the highest wins",
        )
        require(self.roles.score or settings.threshold == 0.5, "threshold applies only to a score")

    def check_metrics(self, settings: Settings) -> None:
        require(
            self.roles.time or not isinstance(settings.window, str),
            "the window is a span, but the rows have no time: give one, or a number of rows",
        )
        predicts = self.roles.logged or self.learner or self.user_model
        for metric in [*settings.metric, *(Requirement.parsed(r).metric for r in settings.require)]:
            require(predicts, f"{metric} needs a model, or its predictions")
            if self.targets.is_regression:
                require(metric in OF_NUMBERS, f"{metric} is for classes, and this is regression")
            else:
                require(metric in OF_CLASSES, f"{metric} is for regression, and these are classes")
            lacks_scores = self.roles.logged and not self.roles.score
            require(metric not in OF_SCORES or not lacks_scores, f"{metric} needs a score")

    @property
    def classes(self) -> Classes:
        return self.targets.classes

    @property
    def window(self) -> tuple[float, bool]:
        """Its size, and whether that is in seconds."""
        size = self.settings.window or WINDOW
        return (duration(size), True) if isinstance(size, str) else (size, False)

    @property
    def row_width(self) -> int:
        """Of what the metrics keep of a row."""
        return CLASS_SCORES + len(self.roles.class_scores)

    @property
    def reviews_labels(self) -> bool:
        return bool(self.settings.require) or self.roles.version

    @property
    def first_review(self) -> tuple[int, int]:
        """After so many rows, or so many labels."""
        return concerns.ROWS, concerns.LABELS if self.reviews_labels else NEVER

    @property
    def deployed(self) -> bool:
        """Whether the predictions come from a model that does not learn."""
        return self.roles.logged or (self.user_model is not None and not self.user_model.learns)

    @property
    def kind(self) -> StreamKind:
        dated, regression = is_dated(self.roles.time), self.targets.is_regression
        return StreamKind(self.learner, self.deployed, dated, self._embeddings, regression)

    @property
    def advises(self) -> bool:
        is_wanted = self.settings.challenger or not self.roles.key
        return self.deployed and is_wanted and not self.targets.is_regression

    @property
    def training_size(self) -> int:
        """The labels that a Python model is taught at a time."""
        learns = self.user_model and self.user_model.learns
        return self.user_model.training_size if self.user_model and learns else NO_TRAINING

    @cached_property
    def history(self) -> int:
        learns = (
            self.user_model.learns if self.user_model else self.learner and self.method.relearns
        )
        return (
            HISTORY if learns or (self.advises and self.features.names) or self.has_callback else 0
        )

    def renew(self, method: Method) -> None:
        """Take up a method, and the settings, roles and features that there now are."""
        self._token = self._token if method is self.method else object()
        self.method = method
        self._embeddings = tuple(map(Embedding._make, self.features.embeddings))
        for name in ("first_size", "_setup"):
            vars(self).pop(name, None)

    @property
    def first_capacity(self) -> Capacity:
        capacity = Capacity(len(self.features.names))
        return capacity._replace(rows=_KEYED_ROWS) if self.roles.key else capacity

    def capacity_for(self, capacity: Capacity, rows: int) -> Capacity:
        """For a batch that is encoded, so that a large state is not copied for each new class."""
        if self.roles.key or rows <= capacity.rows:  # a key may see few of the classes
            return holding(capacity, rows)
        classes = 0 if self.targets.is_regression else len(self.classes.values)
        slots = sum(min(count, OWN_CATEGORIES) for count in self.features.category_counts())
        return holding(capacity, rows, classes, slots)

    @cached_property
    def first_size(self) -> int:
        """The bytes of a new key's state."""
        return self.template(self.first_capacity).size

    def template(self, capacity: Capacity) -> Template:
        template = _TEMPLATES.get((self._setup, capacity))
        if template is None:
            template = _TEMPLATES[self._setup, capacity] = Template(self._blank(capacity))
            if template.own_bytes <= _SMALL:
                _LATEST.append(template)
        return template

    @cached_property
    def _setup(self) -> object:
        """All that a blank state depends on, but its capacity. The caller's objects are opaque."""
        settings = vars(self.settings) | dict.fromkeys(["ignore", "max_memory", "metric", "window"])
        settings |= {"task": self.targets.is_regression, "require": self.first_review}
        assumed = self.targets.label(self.settings.assume_label)
        rest = self.roles, self._embeddings, self.history, self.waits_by_clock, assumed
        is_own = OWN in (self.settings.method, self.settings.learner)
        return repr((settings, rest)), is_own and self._token

    def _blank(self, capacity: Capacity) -> StreamState:
        settings, history = self.settings, new_window(capacity, self.history)
        unit = 1.0 if self.waits_by_clock else seconds_per_unit(self.roles.time)
        regression = self.targets.is_regression
        bookkeeping = Bookkeeping(
            options=scalars(
                regression=regression,
                keep_labels=float(settings.keep_labels),
                scored=self.roles.score or self.user_model is not None,
                threshold=float(settings.threshold),
                max_pending=int(settings.max_pending),
                assumed_label=float(self.targets.label(settings.assume_label)),
                assume_after=float(settings.assume_after or 0) * unit,
            ),
            counters=scalars(
                at=0,  # the batch's row being worked on
                row_capacity=capacity.rows,
                reference_rows=0,
                time=math.nan,  # of the newest row,
                label_time=math.inf,  # and of the late label being worked on
                model_since=0,
                taught=0,  # labels of the history that a Python model has learned,
                teach_at=self.training_size,
                concept_onset=0,
                in_drift=False,  # no recovery has followed that onset
                incident=0,  # of a method that does not count its own
                **dict.fromkeys(["concept_events", "input_events", "recoveries"], 0),
                estimate_events=0,
                **dict.fromkeys(["expired", "duplicate", "assumed", "corrected", "dropped"], 0),
            ),
            now=new_now(),
            codebook=new_codebook(capacity),
            column_checks=new_column_checks(capacity),
            timeline=new_timeline(128 if self.roles.key else 2048, regression),
            recent_errors=new_recent_errors(),
            times=new_row_times(capacity, bool(self.roles.time)),
            journal=new_journal(
                min(capacity.rows // 2, _KEYED_JOURNAL) if self.roles.key else _JOURNAL,
                capacity.features,
                self.row_width,
                *self.first_review,
            ),
            history=history,
            history_targets=np.zeros(len(history.y) * regression),
            pending=new_pending(np.empty(0, ROW), np.empty((0, capacity.features))),
            label_queue=new_label_queue(np.empty(0, QUEUED)),
            rng=generator(settings.seed + _LABEL_COIN),
            raw=np.zeros(capacity.features),
            x=np.zeros(capacity.features),
        )
        return StreamState(
            bookkeeping=bookkeeping,
            model=self.learner.start(capacity, settings.seed) if self.learner else no_model(),
            watcher=self.method.start(capacity, settings.seed, self.kind),
        )
