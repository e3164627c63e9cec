"""What each column of a job's sources is for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from windshift.errors import require
from windshift.streams.source import Columns
from windshift.streams.tables import distinct
from windshift.streams.tokens import identifier


@dataclass(frozen=True)
class ColumnRoles:
    label: str | None = None
    prediction: str | None = None
    score: str | None = None
    id: str | None = None
    time: str | None = None
    key: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    model_version: str | None = None
    regression: bool = False  # labels and predictions are then read as other numbers are

    def __post_init__(self) -> None:
        roles = _given(
            self.label, self.prediction, self.score, self.id, self.time, self.model_version
        )
        named = [*roles, *set(self.key), *set(self.ignore), *set(self.categorical)]
        for name in named:
            require(named.count(name) == 1, f"column {name!r} is given two different roles")

    def of_rows(self, label_optional: bool = False) -> Columns:
        classes, amounts = self._by_task(self.label, self.prediction)
        return Columns(
            text=(*classes, *self.categorical),
            exact=_given(self.id, *self.key, self.model_version),
            numeric=amounts + (() if self._has_class_scores else _given(self.score)),
            amounts=amounts,
            time=self.time,
            ignore=tuple(self.ignore),
            optional=_given(self.label) if label_optional else (),
            categorical=tuple(self.categorical),
            classes=classes,
            identity=(self.id, *self.key) if self.id else (),
            label=self.label if self.id else None,
        )

    def of_reference(self) -> Columns:
        columns = self.of_rows()
        return replace(columns, optional=(*columns.needed, *columns.ignore), label=None)

    def of_labels(self, timed: bool) -> Columns:
        classes, amounts = self._by_task(self.label)
        return Columns(
            text=classes,
            numeric=amounts,
            amounts=amounts,
            exact=_given(self.id, *self.key),
            time=self.time if timed else None,
            optional=tuple(self.key),
            classes=classes,
            identity=_given(self.id, self.label, *self.key),
            only=True,
            may_be_empty=True,
        )

    def arguments(self, rows: pa.Table) -> dict[str, Any]:
        """For `Monitor.run`: the features, and each role that these rows have, the id apart."""
        present = set(rows.column_names)
        roles = {"y": self.label, "prediction": self.prediction, "score": self.score}
        roles |= {"time": self.time, "model_version": self.model_version}
        given = {role: name for role, name in roles.items() if name in present}
        if self._has_class_scores and any(fnmatchcase(n, self.score or "") for n in present):
            given["score"] = self.score
        features = rows.drop_columns([*present.intersection([self.id, *self.key])])
        return {"X": features, **given, "key": self.keys(rows)}

    def _by_task(self, *names: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ((), _given(*names)) if self.regression else (_given(*names), ())

    @property
    def _has_class_scores(self) -> bool:
        return "*" in (self.score or "")

    def keys(self, rows: pa.Table) -> pa.Array | None:
        """Several columns make one key, such as `north/web`. None if the rows lack any of them."""
        if not self.key or not set(self.key) <= set(rows.column_names):
            return None
        columns = [rows[name].combine_chunks() for name in self.key]
        if len(columns) == 1:
            return columns[0]
        return pc.binary_join_element_wise(*map(_key_part, columns), "/")

    def saved(self) -> dict[str, Any]:
        """What a resumed run may not change."""
        key = list(self.key) if len(self.key) > 1 else next(iter(self.key), None)
        roles = {
            name: value
            for name, value in vars(self).items()
            if name not in ("ignore", "regression")
        }
        return roles | {"key": key, "categorical": sorted(set(self.categorical))}


def _given(*names: str | None) -> tuple[str, ...]:
    return tuple(filter(None, names))


def _key_part(column: pa.Array) -> pa.Array:
    values, indices = distinct(column)
    names = [identifier(value) or "" for value in values.to_pylist()]
    escaped = [name.replace("\\", "\\\\").replace("/", "\\/") for name in names]
    return pa.array([*escaped, ""]).take(indices % (len(names) + 1))
