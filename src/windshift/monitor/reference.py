"""Rows from when the model was good.

They are kept encoded until the first production row, as only that shows which columns the stream
has and who predicts it. Then they are replayed through the loop.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box
from windshift.errors import require
from windshift.method import POOLED_KEY
from windshift.monitor.encoded_batch import EncodedBatch, new_batch
from windshift.monitor.roles import Roles
from windshift.monitor.router import NEVER, Router, grouped
from windshift.monitor.stream_spec import StreamSpec
from windshift.monitor.user_models import Given, UserModel
from windshift.streams.tokens import identifier
from windshift.streams.values import plain

REPLAYED_BYTES = 256 << 20  # of the latest rows, at 8 bytes a feature and 36 more a row
KEPT_BYTES = 16 << 20  # after the replay: they are written again with every save
FEWEST_ROWS, FEWEST_LABELS = 200, 50  # for a key to have a reference of its own


class ReferenceRows(NamedTuple):
    """A column that was not given is all NaN."""

    raw: Floats  # by row and feature
    label: Floats
    prediction: Floats
    score: Floats
    time: Floats
    class_scores: Floats  # by row and class
    version: Floats
    key: Ints  # indices into `Reference.keys`
    text_spans: Ints
    text: Ints

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)

    def latest(self, rows: int) -> "ReferenceRows":
        kept = ReferenceRows._make([*(each[-rows:].copy() for each in self[:-1]), self.text])
        used = kept.text_spans[kept.text_spans[..., 1] > kept.text_spans[..., 0]]
        start = used.min(initial=len(self.text))
        spans = np.maximum(kept.text_spans - start, 0)
        return kept._replace(text=self.text[start:].copy(), text_spans=spans)

    def values_of(self, feature: int) -> Floats:
        """A category is its token, and a free text minus its length."""
        if feature >= self.raw.shape[1]:
            return np.full(len(self.raw), np.nan)
        if not self.text_spans.shape[1]:
            return self.raw[:, feature]
        start, stop = self.text_spans[:, feature].T
        lengths = [
            len(self.text[a:b].tobytes().decode(errors="replace"))
            for a, b in zip(start, stop, strict=True)
            if b > a
        ]
        values = self.raw[:, feature].copy()
        values[stop > start] = np.negative(lengths)
        return values

    def encoded(self, spec: StreamSpec, scored: tuple[str, ...]) -> Box:
        roles = spec.roles
        given: dict[str, np.ndarray] = {"label": self.label, "text_spans": self.text_spans}
        if roles.logged or spec.user_model:
            given["logged"] = self.prediction
        if roles.score or spec.user_model:
            given["score"] = self.score
        if roles.time:
            given["time"] = self.time
        if roles.version:
            given["version"] = self.version
        if scored and roles.class_scores:
            given["class_scores"] = self.class_scores[:, [*map(scored.index, roles.class_scores)]]
        own_width = np.zeros(self.raw.shape[1], bool)
        batch = new_batch(len(self.key), own_width, raw=self.raw.ravel(), text=self.text, **given)
        return Box(batch.with_features(spec.features.is_text))


class Reference:
    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self.keys: list[Any] = []
        self.parts: list[ReferenceRows] = []

    def add(
        self,
        batch: EncodedBatch,
        keys: Sequence[Any],
        which: Ints | None,
        user_model: UserModel | None,
        rows: Given,
    ) -> None:
        """Copy a batch whose row i belongs to `keys[which[i]]`. `rows` is for a Python model."""
        count = len(batch.order)
        spellings = {identifier(key): key for key in self.keys}
        for key in keys:
            spellings.setdefault(name := identifier(key), None if name is None else plain(key))
        places = {name: place for place, name in enumerate(spellings)}
        numbers = np.array([places[identifier(key)] for key in keys], np.int32)

        def column(values: np.ndarray, absent: Any) -> np.ndarray:
            return values.copy() if len(values) else np.full(count, absent, values.dtype)

        part = ReferenceRows(
            raw=batch.features().copy(),
            label=column(batch.label, np.nan),
            prediction=column(batch.logged, np.nan),
            score=column(batch.score, np.nan),
            time=column(batch.time, np.nan),
            class_scores=batch.class_scores.copy(),
            version=column(batch.version, np.nan),
            key=numbers[np.zeros(count, int) if which is None else which],
            text_spans=batch.text_spans.copy(),
            text=batch.text.copy(),
        )
        if user_model:
            _predict_and_teach(user_model, part, rows)
        self.keys, self.parts = list(spellings.values()), [*self.parts, part]
        self._keep(REPLAYED_BYTES)

    def latest(self, rows: int, keys: list[Any] | None) -> list[ReferenceRows]:
        """The last of those that are still kept, of some keys or of all."""
        names, found = {identifier(key) for key in keys or self.keys}, []
        is_wanted = np.array([identifier(key) in names for key in self.keys])
        for part in reversed(self.parts):
            if rows and len(at := np.flatnonzero(is_wanted[part.key])[-rows:]):
                found.append(ReferenceRows._make([*(each[at] for each in part[:-1]), part.text]))
                rows -= len(at)
        return found[::-1]

    def renumber(self, numbers: Floats) -> None:
        """Class c becomes `numbers[c]`."""
        for part in self.parts:
            for classes in (part.label, part.prediction):
                classes[classes >= 0] = numbers[classes[classes >= 0].astype(int)]

    def replay(self, router: Router) -> None:
        """Start a stream for each key that has enough rows, and a pooled one for the others."""
        spec = router.spec
        require(
            spec.roles.logged or not self.roles.logged,
            "the reference has a model's predictions or scores, but these rows have none",
        )
        self.roles.require_same_scores(spec.roles)
        own = self._has_enough() & self.roles.key & spec.roles.key
        router.admit([self.keys[index] for index in np.flatnonzero(own).tolist()])
        by_index = {
            index: router.stream(self.keys[index]) for index in np.flatnonzero(own).tolist()
        }
        rows = sum(len(part.key) for part in self.parts)
        pooled = router.new_stream(POOLED_KEY) if spec.roles.key else router.stream(None, rows)
        streams = [pooled, *by_index.values()]
        for stream in streams:
            stream.begin_reference()
        for part in self.parts:
            box = part.encoded(spec, self.roles.class_scores)
            pooled.advance(box, 0, len(part.key), NEVER, [])
            for index, start, stop in grouped(box.state.order, part.key) if by_index else []:
                if index in by_index:
                    by_index[index].advance(box, 2 * start, stop, NEVER, [])
        for stream in streams:
            stream.end_reference()
        if spec.roles.key:
            pooled.now.pooled_reference = True
            router.pooled = pooled
        self._keep(KEPT_BYTES)

    def _has_enough(self) -> np.ndarray:
        rows, labels = np.zeros((2, len(self.keys)), int)
        for part in self.parts:
            rows += np.bincount(part.key, minlength=len(rows))
            labels += np.bincount(part.key[~np.isnan(part.label)], minlength=len(rows))
        return has_enough(rows, labels)

    def _keep(self, most_bytes: int) -> None:
        excess = sum(part.nbytes for part in self.parts) - most_bytes
        while excess > 0 and self.parts:
            oldest = self.parts.pop(0)
            excess -= oldest.nbytes
            if (rows := -excess * len(oldest.key) // oldest.nbytes) > 0:
                self.parts.insert(0, oldest.latest(rows))


def has_enough(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By key. Labels count only where pooling would bring more of them."""
    return (rows >= FEWEST_ROWS) & ((labels >= FEWEST_LABELS) | (labels.sum() < FEWEST_LABELS))


def _predict_and_teach(user_model: UserModel, part: ReferenceRows, rows: Given) -> None:
    """Now, while the rows are at hand as the user gave them. Every key starts from the result."""
    step = user_model.training_size if user_model.learns else len(part.key)
    known = np.arange(len(user_model.targets.classes.values))
    for start in range(0, len(part.key), step):
        at = np.arange(start, min(start + step, len(part.key)))
        part.prediction[at], part.score[at] = user_model.predict(None, rows, at)
        at = at[~np.isnan(part.label[at])]
        if user_model.learns and not user_model.learn(None, part.raw[at], part.label[at], known):
            user_model.forget(None)  # it cannot take a class that it was not started with
            user_model.learn(None, part.raw[at], part.label[at], known)
    user_model.model = user_model.of(None)
