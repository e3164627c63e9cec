"""A user's own Python classifier, from scikit-learn or river."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from windshift.core.arrays import Floats, Ints
from windshift.errors import InputError, require
from windshift.streams.classes import Classes
from windshift.streams.features import Features
from windshift.streams.tables import as_column, converted

Rows: TypeAlias = pa.Table | Sequence[Mapping[str, Any]]


class UserModel(ABC):
    """One that learns is copied for each key; one that does not is shared."""

    features: Features  # set when the first rows come
    training_size: int  # labels gathered before it is taught
    lookahead: int  # rows predicted in one call

    def __init__(self, model: Any, classes: Classes, learns: bool) -> None:
        self.model, self.classes, self.learns = model, classes, learns
        self.models: dict[Any, Any] = {}

    def of(self, key: Any) -> Any:
        if not self.learns:
            return self.model
        if key not in self.models:
            self.models[key] = self.model if key is None else copy.deepcopy(self.model)
        return self.models[key]

    @abstractmethod
    def predict(self, key: Any, rows: Rows) -> tuple[Ints, Floats]:
        """Class numbers, and their probabilities where the model gives any."""

    @abstractmethod
    def learn(self, key: Any, raw: Floats, labels: Ints, known: Ints) -> bool:
        """False if the model must be started afresh to take all the `known` classes."""

    @abstractmethod
    def forget(self, key: Any) -> None: ...


class RiverModel(UserModel):
    training_size = lookahead = 1

    def predict(self, key: Any, rows: Rows) -> tuple[Ints, Floats]:
        model, (row,) = self.of(key), rows.to_pylist() if isinstance(rows, pa.Table) else rows
        x = {name: row[name] for name in self.features.names if row.get(name) is not None}
        try:
            chances = model.predict_proba_one(x)
        except NotImplementedError:
            chances = {}
        label = max(chances, key=chances.get) if chances else model.predict_one(x)
        return np.array([self.classes.number(label)]), np.array([chances.get(label, math.nan)])

    def learn(self, key: Any, raw: Floats, labels: Ints, known: Ints) -> bool:
        for row, label in zip(self.features.decode(raw), labels.tolist(), strict=True):
            x = {name: value for name, value in row.items() if value is not None}
            self.of(key).learn_one(x, self.classes.values[label])
        return True

    def forget(self, key: Any) -> None:
        self.models[key] = self.of(key).clone()


class SklearnModel(UserModel):
    def __init__(self, model: Any, classes: Classes) -> None:
        super().__init__(model, classes, learns=hasattr(model, "partial_fit"))
        self.training_size, self.lookahead = 32, 256 if self.learns else 8192
        require(
            self.learns or hasattr(model, "classes_"),
            "the scikit-learn classifier must be fitted, or have partial_fit",
        )

    def predict(self, key: Any, rows: Rows) -> tuple[Ints, Floats]:
        model, probabilities = self.of(key), np.full(len(rows), np.nan)
        if not hasattr(model, "classes_"):
            return np.full(len(rows), -1), probabilities
        inputs = self._inputs(model, rows)
        predictions = np.asarray(model.predict(inputs))
        if hasattr(model, "predict_proba"):
            chosen = predictions[:, None] == np.asarray(model.classes_)
            probabilities = (model.predict_proba(inputs) * chosen).sum(axis=1)
        return self.classes.encode(as_column(predictions, "predictions")), probabilities

    def learn(self, key: Any, raw: Floats, labels: Ints, known: Ints) -> bool:
        model = self.of(key)
        if hasattr(model, "classes_"):
            spellings = {self.classes.number(value): value for value in model.classes_}
        else:
            spellings = {number: self.classes.values[number] for number in known.tolist()}
        if not spellings.keys() >= set(labels.tolist()):
            return False
        if len(labels) and len(spellings) > 1:
            y = np.array([spellings[number] for number in labels.tolist()])
            inputs = self._inputs(model, self.features.decode(raw))
            model.partial_fit(inputs, y, classes=np.array(sorted(spellings.values())))
        return True

    def forget(self, key: Any) -> None:
        from sklearn.base import clone

        self.models[key] = clone(self.of(key))

    def _inputs(self, model: Any, rows: Rows) -> Any:
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(list(rows))
        fitted = getattr(model, "feature_names_in_", None)
        names = self.features.names if fitted is None else list(fitted)
        absent = [name for name in names if name not in table.column_names]
        require(not absent, f"the model needs the columns {', '.join(absent)}")
        if not hasattr(model, "n_features_in_") and self.features.kinds == ["text"]:
            return table[names[0]].to_pylist()  # a vectoriser takes a list of documents
        return converted(table.select(names), "numpy" if fitted is None else "pandas")


def wrap_model(model: Any, classes: Classes) -> UserModel:
    """`model` may be a dict by key, as `Monitor.models` gives it."""
    models = model if isinstance(model, dict) else {}
    example = next(iter(models.values()), model)
    user_model: UserModel
    if hasattr(example, "learn_one"):
        user_model = RiverModel(example, classes, learns=True)
    elif hasattr(example, "predict"):
        user_model = SklearnModel(example, classes)
    else:
        raise InputError("learner must be a name, or a scikit-learn or river classifier")
    user_model.models = models
    return user_model
