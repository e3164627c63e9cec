"""A caller's rows and their other columns, checked and encoded into batches."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats, Ints
from windshift.core.box import Box
from windshift.errors import InputError, require
from windshift.monitor.encoded_batch import new_batch
from windshift.monitor.stream_spec import BLANK_SO_FAR, Roles, StreamSpec
from windshift.streams.classes import key_name
from windshift.streams.tables import (
    as_column,
    as_matrix,
    as_table,
    column_names,
    distinct,
    library_of,
)
from windshift.streams.times import column_seconds, seconds_of, style_of
from windshift.streams.tokens import id_token, id_tokens, is_missing

_CHUNK_VALUES = 1 << 22  # feature values encoded at a time


class Batch:
    """`columns` maps y, prediction, score, id, time and key to values, or to a column of `X`."""

    def __init__(self, X: Any, ignore: list[str], **columns: Any) -> None:
        named = [column for column in columns.values() if isinstance(column, str)]
        self.unnamed = X is not None and library_of(X) == "numpy" and not (named or ignore)
        # A matrix of numbers is read where it lies, which saves converting each column.
        self.X, self.matrix = X, None if named or ignore else as_matrix(X)
        self.whole = as_table(X) if X is not None and self.matrix is None else pa.table({})
        for name in named + ignore:
            known = self.whole.column_names
            require(name in known, f"there is no column {name!r}: there are {', '.join(known)}")
        self.features = self.whole.drop_columns(list({*named, *ignore}))
        self.names = self.features.column_names if self.matrix is None else column_names(X)
        self.columns = {
            role: as_column(self.whole[values] if isinstance(values, str) else values, role)
            for role, values in columns.items()
            if values is not None
        }
        lengths = {role: len(values) for role, values in self.columns.items()}
        if self.names or self.whole.num_columns:
            lengths["X"] = len(self.whole if self.matrix is None else X)
        described = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        require(len(set(lengths.values())) <= 1, f"the numbers of rows differ: {described}")
        self.rows = max(lengths.values(), default=0)

    def roles(self) -> Roles:
        style = ""
        if "time" in self.columns:
            first = self.columns["time"].drop_null()[:1].to_pylist()
            style = style_of(first[0]) if first else BLANK_SO_FAR
        return Roles(
            "prediction" in self.columns, "score" in self.columns, style, "key" in self.columns
        )

    def keys(self) -> tuple[list[Any], Ints | None]:
        """The distinct keys, and each row's index into them."""
        if "key" not in self.columns:
            return [None], None
        values, which = distinct(self.columns["key"])
        keys = [*values.to_pylist(), None]
        firsts: dict[str | None, int] = {}  # of the spellings of one key
        same = [firsts.setdefault(key_name(key), index) for index, key in enumerate(keys)]
        return keys, np.array(same, np.int32).take(which)

    def encoded(
        self, spec: StreamSpec, outputs: dict[str, np.ndarray]
    ) -> Iterator[tuple[slice, Box]]:
        """Checks everything before the first batch, so that bad input changes no stream."""
        features, given = spec.features, self._encoded(spec) | outputs
        width = len(features.names)
        if self.unnamed and len(self.names) == width:
            self.names = features.names
        if (
            self.matrix is not None
            and self.names == features.names
            and not features.is_text.any()
            and not spec.user_model
        ):
            features.kinds[:] = ["number"] * width
        else:
            if self.matrix is not None:
                self.whole = self.features = as_table(self.X)
            if self.unnamed:
                self.whole = self.features = self.features.rename_columns(self.names)
            self.matrix = None
            features.check(self.features)
        size = max(1024, _CHUNK_VALUES // (width + 16))
        for start in range(0, self.rows, size):
            part = slice(start, min(start + size, self.rows))
            count = part.stop - start
            if self.matrix is None:
                raw = features.encode(self.features.slice(start, count))
            elif self.matrix.flags.f_contiguous:
                raw = features.blank(count)
                raw[:, :count] = self.matrix[part].T
            else:
                raw = np.ascontiguousarray(self.matrix[part], np.float64).T
            strides = np.array(raw.strides[::-1]) // raw.itemsize
            sliced = {name: values[part] for name, values in given.items()}
            scratch = _scratch(count, "id" in given, spec)
            batch = new_batch(
                count, features.is_text, raw=raw.ravel("K"), strides=strides, **sliced, **scratch
            )
            yield part, Box(batch)

    def _encoded(self, spec: StreamSpec) -> dict[str, np.ndarray]:
        columns, classes = self.columns, spec.classes
        given: dict[str, np.ndarray] = {}
        if "score" in columns:
            scores = given["score"] = _scores(columns["score"])
            given["logged"] = np.where(np.isnan(scores), -1, scores >= spec.settings.threshold)
        if "time" in columns:
            given["time"] = column_seconds(columns["time"])
        if "id" in columns:
            given["id"] = id_tokens(columns["id"])
        if "y" in columns:
            given["label"] = classes.encode(columns["y"])
        if "prediction" in columns:
            given["logged"] = classes.encode(columns["prediction"])
        return given


class OneRow:
    """A batch of one row, filled afresh for each. Memory views are the quickest way to it."""

    def __init__(self, spec: StreamSpec, with_id: bool) -> None:
        self.spec, roles, width = spec, spec.roles, len(spec.features.names)
        given = {
            "raw": np.zeros(width),
            "label": np.zeros(1),
            "time": np.zeros(int(bool(roles.time))),
            "logged": np.zeros(int(roles.logged)),
            "score": np.zeros(int(roles.score)),
            "id": np.zeros(int(with_id)),
        }
        batch = new_batch(1, spec.features.is_text, **given | _scratch(1, with_id, spec))
        self.box, self.features = Box(batch), spec.features
        self.has_others = with_id or roles.logged or bool(roles.time)
        self.raw, self.label, self.wanted = batch.raw.data, batch.label.data, batch.wanted.data
        self.prediction, self.probability = batch.prediction.data, batch.probability.data

    def put_others(self, id: Any, prediction: Any, score: Any, time: Any) -> None:
        batch, spec = self.box.state, self.spec
        if len(batch.id):
            batch.id[0] = id_token(id)
        if spec.roles.time:
            batch.time[0] = seconds_of(time)
        if spec.roles.score:
            batch.score[0] = value = math.nan if is_missing(score) else float(score)
            require(not (value < 0 or value > 1), f"the score {score} is not a probability")
            batch.logged[0] = -1 if math.isnan(value) else value >= spec.settings.threshold
        if spec.roles.prediction:
            batch.logged[0] = spec.classes.number(prediction)


def as_row(x: Any, names: list[str] | None) -> dict[str, Any]:
    """One row as a dict. A sequence follows the order of the features."""
    if type(x) is np.ndarray and x.ndim == 1:
        x = x.tolist()
    elif x is None:
        return {}
    elif hasattr(x, "items"):
        return {str(name): value for name, value in x.items()}
    elif not hasattr(x, "__len__") or isinstance(x, str) or getattr(x, "ndim", 1) != 1:
        raise InputError("a row must be a dict or a flat sequence of values")
    names = [f"x{j}" for j in range(len(x))] if names is None else names
    if len(x) != len(names):
        raise InputError(f"the row has {len(x)} values, but the first had {len(names)}")
    return dict(zip(names, x, strict=False))


def _scratch(rows: int, with_ids: bool, spec: StreamSpec) -> dict[str, np.ndarray]:
    """Columns that the router fills in."""
    scratch: dict[str, np.ndarray] = {}
    if with_ids:
        scratch |= {"early_label": np.empty(rows, np.int32), "early_time": np.empty(rows)}
    if spec.user_model:
        scratch |= {"logged": np.empty(rows, np.int32), "score": np.empty(rows)}
    return scratch


def _scores(column: pa.Array) -> Floats:
    try:
        scores = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"a score must be a number: {error}") from None
    invalid = scores[(scores < 0) | (scores > 1)]
    require(
        not len(invalid), f"a score must be a probability, from 0 to 1, not {invalid[:1].sum():g}"
    )
    return scores
