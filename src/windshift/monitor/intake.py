"""A caller's rows and their other columns, checked and encoded into batches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box
from windshift.errors import InputError, require
from windshift.monitor.class_scores import by_class, matching, most_likely, of_row
from windshift.monitor.encoded_batch import new_batch
from windshift.monitor.id_index import RowIds
from windshift.monitor.model_inputs import Rows
from windshift.monitor.roles import BLANK_SO_FAR, Roles
from windshift.monitor.stream_spec import StreamSpec
from windshift.streams.encoding import encoded
from windshift.streams.features import Features
from windshift.streams.tables import Table, as_column, default_names, distinct, library_of
from windshift.streams.targets import amount, amounts
from windshift.streams.times import column_seconds, column_style, time_seconds
from windshift.streams.tokens import Waiting, id_token, id_tokens, identifier


class Batch:
    """`columns` maps y, prediction, score, id, time and key to values, or to a column of `X`."""

    def __init__(self, X: Any, ignore: list[str], **columns: Any) -> None:
        self.table, self._X, self._ignore = Table(X), X, ignore
        score = columns.get("score")
        self._by_class = {
            name: as_column(each, "score") for name, each in by_class(score, self.table).items()
        }
        scored = (matching(score, self.table.names) or [score]) if isinstance(score, str) else []
        columns |= {"score": next(iter(self._by_class.values()))} if self._by_class else {}
        self._named = [column for column in columns.values() if isinstance(column, str)]
        self._named += scored if self._by_class else []
        self.require_columns(self._named)
        self.columns = {
            role: as_column(self.table.column(each) if isinstance(each, str) else each, role)
            for role, each in columns.items()
            if each is not None
        }
        lengths = {role: len(values) for role, values in self.columns.items()}
        lengths |= {"X": self.table.rows} if self.table.names else {}
        described = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        require(len(set(lengths.values())) <= 1, f"the numbers of rows differ: {described}")
        self.rows = self.table.rows = max(lengths.values(), default=0)

    @property
    def names(self) -> list[str]:
        """Of the features."""
        others = {*self._named, *self._ignore}
        return [name for name in self.table.names if name not in others]

    def first_values(self, declared: Iterable[str] = ()) -> dict[str, Any]:
        """The features that a stream starts with, each with a value that shows its shape."""
        table, names = self.table, self.names
        if table.library == "records":  # as if they came singly
            first = {*map(str, table.X[0]), *declared}
            names = [name for name in names if name in first]
        return {name: table.matrix is None and table.first_value(name)[1] for name in names}

    def roles(self) -> Roles:
        columns = self.columns
        style = (column_style(columns["time"]) or BLANK_SO_FAR) if "time" in columns else ""
        return Roles(
            "prediction" in columns,
            "score" in columns,
            style,
            "key" in columns,
            "model_version" in columns,
            tuple(self._by_class),
        )

    def keys(self) -> tuple[list[Any], Ints | None]:
        """The distinct keys, and each row's index into them."""
        return distinct_keys(self.columns["key"]) if "key" in self.columns else ([None], None)

    def encoded(
        self, spec: StreamSpec, outputs: dict[str, np.ndarray], waiting: Waiting | None = None
    ) -> Iterator[tuple[slice, Box]]:
        """Checks everything before the first batch, so that bad input changes no stream."""
        features, table = spec.features, self.table
        if table.unnamed and not self._named:
            table.rename(features.names_for(len(table.names)))
        parts = encoded(features, table, self.names)
        given = self._encoded(spec, waiting) | outputs
        features.form.follow(table, self._X)
        for rows, raw, text in parts:
            columns = {name: values[rows] for name, values in given.items()}
            columns |= {"text": text.data, "text_spans": text.spans} if text else {}
            columns |= {"raw": raw.ravel("K"), "strides": np.array(raw.strides[::-1]) // 8}
            yield rows, _boxed(rows.stop - rows.start, spec, columns)

    def arrow(self) -> pa.Table:
        """The features."""
        return pa.table({name: as_column(self.table.column(name), name) for name in self.names})

    def given(self, rows: slice) -> Rows:
        """For a user's model."""
        others = [name for name in (*self._named, *self._ignore) if name in self.table.places]
        return Rows(self.table, rows, others)

    def require_columns(self, names: list[str]) -> None:
        for name in names:
            if name not in self.table.places:
                known = ", ".join(self.table.names)
                raise InputError(f"there is no column {name!r}: there are {known}")

    def _encoded(self, spec: StreamSpec, waiting: Waiting | None) -> dict[str, np.ndarray]:
        columns, classes, targets = self.columns, spec.classes, spec.targets
        given: dict[str, np.ndarray] = {}
        if "model_version" in columns:
            given["version"] = spec.versions.encode(columns["model_version"])
        if self._by_class:
            scores = [amounts("score", self._by_class[name]) for name in spec.roles.class_scores]
            given["class_scores"] = np.stack(scores, axis=1)
            given["score"] = _single(given["class_scores"])
        elif "score" in columns:
            given["score"] = amounts("score", columns["score"])
            given["logged"] = _side(given["score"], spec.settings.threshold)
        if "time" in columns:
            given["time"] = column_seconds(columns["time"], spec.roles.time)
        if "id" in columns:
            given["id"] = id_tokens(columns["id"], waiting)
        with classes.unless_refused():
            if "y" in columns:
                given["label"] = targets.encode(columns["y"])
            if "prediction" in columns:
                given["logged"] = targets.encode(columns["prediction"], predicted=True)
            elif self._by_class:
                names = spec.roles.class_scores
                given["logged"] = most_likely(given["class_scores"], names, classes)
            if targets.is_in_doubt and "prediction" in columns:
                unlabelled = np.full(self.rows, np.nan)
                targets.check_classes(given.get("label", unlabelled), given["logged"])
        return given


class OneRow:
    """A batch of one row, filled afresh for each. Memory views are the quickest way to it."""

    def __init__(self, spec: StreamSpec, with_id: bool, waiting: Waiting) -> None:
        self.spec, self.roles, self._waiting = spec, spec.roles, waiting
        sizes = {"label": 1, "time": bool(spec.roles.time), "id": with_id}
        sizes |= {"logged": spec.roles.logged, "score": spec.roles.score}
        sizes |= {"version": spec.roles.version}
        columns = {name: np.zeros(int(size)) for name, size in sizes.items()}
        columns["class_scores"] = np.zeros((1, len(spec.roles.class_scores)))
        self.box = _boxed(1, spec, columns | {"raw": np.full(len(spec.features.names), np.nan)})
        self.encode, batch = spec.features.encode_row, self.box.state
        self.has_id = with_id
        self.has_others = any(sizes[name] for name in ("id", "logged", "time", "version"))
        self.row_ids = Box(RowIds(batch.id, number := np.zeros(1, np.int64), batch.row))
        self._id, self.number, self.time = batch.id.data, number.data, batch.time.data
        self._logged, self._score = batch.logged.data, batch.score.data
        self.texts: dict[int, bytes] = {}
        self._text, self._spans = batch.text.data, batch.text_spans.ravel().data
        self.raw, self.label, self.wanted = batch.raw.data, batch.label.data, batch.wanted.data
        self.prediction, self.probability = batch.prediction.data, batch.probability.data

    def put_text(self, texts: dict[int, bytes] | None) -> None:
        """The row's free text, by feature."""
        for feature in self.texts:
            self._spans[2 * feature] = self._spans[2 * feature + 1] = 0
        self.texts, start = texts or {}, 0
        for feature, text in self.texts.items():
            stop = start + len(text)
            if stop > len(self._text):
                self._make_room(sum(map(len, self.texts.values())))
                break
            self._text[start:stop] = text
            self._spans[2 * feature], self._spans[2 * feature + 1], start = start, stop, stop

    def _make_room(self, size: int) -> None:
        text, spans = np.zeros(2 * size, np.uint8), np.zeros((1, len(self.raw), 2), np.int64)
        self.box = Box(self.box.state._replace(text=text, text_spans=spans))
        self._text, self._spans = text.data, spans.ravel().data
        self.put_text(self.texts)

    def put_others(self, id: Any, prediction: Any, score: Any, time: Any, version: Any) -> None:
        spec, roles = self.spec, self.roles
        if self.has_id:
            self._id[0] = id_token(id, self._waiting)
        if roles.time:
            self.time[0] = time_seconds(time, spec.roles.time)
        if roles.version:
            self.box.state.version[0] = spec.versions.number(version)
        if roles.class_scores:
            self._put_class_scores(score)
        elif roles.score:
            self._score[0] = score = amount("score", score)
            self._logged[0] = _side(score, spec.settings.threshold)
        if roles.prediction:
            self._logged[0] = spec.targets.prediction(prediction)
            if spec.targets.is_in_doubt:
                spec.targets.check_classes(self.box.state.label, self.box.state.logged)

    def _put_class_scores(self, score: Any) -> None:
        batch, roles, given = self.box.state, self.roles, of_row(score)
        roles.require_same_scores(
            replace(roles, score=score is not None, class_scores=tuple(given))
        )
        batch.class_scores[0] = [amount("score", given.get(name)) for name in roles.class_scores]
        batch.score[:] = _single(batch.class_scores)
        if not roles.prediction:
            batch.logged[:] = most_likely(batch.class_scores, roles.class_scores, self.spec.classes)


def distinct_keys(column: pa.Array) -> tuple[list[Any], Ints]:
    values, which = distinct(column)
    keys = [*values.tolist(), None]
    firsts: dict[str | None, int] = {}  # of the spellings of one key
    same = [firsts.setdefault(identifier(key), index) for index, key in enumerate(keys)]
    return keys, np.array(same, np.int32).take(which)


def as_row(x: Any, features: Features | None) -> dict[Any, Any]:
    """One row as a dict. A sequence follows the order of the features."""
    if type(x) is np.ndarray and x.ndim == 1:
        x = x.tolist()
    elif library_of(x) == "scipy" and x.shape[:-1] in ((), (1,)):
        x = (1 * x.toarray()).ravel().tolist()  # its Booleans are numbers
    elif getattr(x, "ndim", 1) != 1 or not hasattr(x, "__len__") or isinstance(x, str):
        raise InputError("a row must be a dict or a flat sequence of values")
    elif isinstance(x, Mapping) or hasattr(x, "items"):
        return dict(x.items())
    names = features.names_for(len(x)) if features else default_names(len(x))
    return dict(zip(names, x, strict=False))


def _boxed(rows: int, spec: StreamSpec, columns: dict[str, np.ndarray]) -> Box:
    """Adds the columns that the router fills in."""
    if spec.user_model:
        columns |= {"logged": np.empty(rows), "score": np.empty(rows)}
    return Box(new_batch(rows, spec.features.is_text, **columns))


def _single(class_scores: Floats) -> Floats:
    """What a single score would be: the second of two classes', or else the highest."""
    _side(class_scores, 0.5)  # refuses what is no probability
    return class_scores[:, 1].copy() if class_scores.shape[1] == 2 else class_scores.max(1)


def _side(scores: Any, threshold: float) -> Any:
    """The class that a score, or each of an array, predicts by itself; NaN for NaN."""
    invalid = (scores < 0) | (scores > 1)
    if invalid is not False and np.any(invalid):
        first = np.extract(invalid, scores)[0]
        raise InputError(f"a score must be a probability, from 0 to 1, not {first:g}")
    return (scores >= threshold) + 0 * scores
