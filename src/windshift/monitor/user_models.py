"""A user's own Python model, from scikit-learn or river. Their object is never changed."""

import copy
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from windshift.core.arrays import Floats, Ints
from windshift.errors import InputError, require
from windshift.monitor.model_inputs import Inputs, Rows, is_fitted, is_regressor, rows_of
from windshift.streams.features import Features
from windshift.streams.missing import is_missing, is_vector
from windshift.streams.tables import as_column
from windshift.streams.targets import Targets
from windshift.streams.tasks import TaskName

Given: TypeAlias = Rows | Mapping[Any, Any]  # a batch, or the one row of `update`


class UserModel(ABC):
    """One that learns is copied for each key; one that does not is shared."""

    features: Features  # set when the first rows come
    training_size: int  # labels gathered before it is taught
    lookahead: int  # rows predicted in one call

    def __init__(self, model: Any, targets: Targets, learns: bool) -> None:
        self.model, self.targets, self.learns = model, targets, learns
        self.models: dict[Any, Any] = {}

    def of(self, key: Any) -> Any:
        if not self.learns:
            return self.model
        if key not in self.models:
            self.models[key] = copy.deepcopy(self.model)
        return self.models[key]

    @abstractmethod
    def predict(self, key: Any, rows: Given, positions: Ints) -> tuple[Floats, Floats]:
        """Encoded predictions for some rows, and their probabilities where the model gives any."""

    @abstractmethod
    def learn(self, key: Any, raw: Floats, labels: Floats, known: Ints) -> bool:
        """False if the model must be started afresh to take all the `known` classes."""

    @abstractmethod
    def forget(self, key: Any) -> None: ...


class RiverModel(UserModel):
    training_size = lookahead = 1

    def predict(self, key: Any, rows: Given, positions: Ints) -> tuple[Floats, Floats]:
        model = self.of(key)
        x = self._shown(rows.records[positions[0]] if isinstance(rows, Rows) else rows)
        chances: dict[Any, Any]
        try:
            chances = {} if self.targets.is_regression else model.predict_proba_one(x)
        except NotImplementedError:
            chances = {}
        label = max(chances, key=chances.__getitem__) if chances else model.predict_one(x)
        return np.array([self.targets.prediction(label)]), np.array([chances.get(label, math.nan)])

    def learn(self, key: Any, raw: Floats, labels: Floats, known: Ints) -> bool:
        for row, label in zip(self.features.records(raw), self.targets.values(labels), strict=True):
            self.of(key).learn_one(self._shown(row), label)
        return True

    def forget(self, key: Any) -> None:
        self.models[key] = self.of(key).clone()

    def _shown(self, row: Mapping[Any, Any]) -> dict[Any, Any]:
        """river's way to say that a value is missing is to leave it out."""
        return {
            name: value
            for name, value in row.items()
            if str(name) not in self.features.ignore and (is_vector(value) or not is_missing(value))
        }


class SklearnModel(UserModel):
    def __init__(self, model: Any, targets: Targets) -> None:
        # A FrozenEstimator only forwards partial_fit, and its class has none.
        learns = hasattr(model, "partial_fit") and hasattr(type(model), "partial_fit")
        super().__init__(model, targets, learns)
        self.training_size, self.lookahead = 32, 256 if learns else 8192
        self._inputs = Inputs()
        require(
            learns or is_fitted(model),
            "the scikit-learn model must be fitted, or have partial_fit",
        )

    def predict(self, key: Any, rows: Given, positions: Ints) -> tuple[Floats, Floats]:
        model, probabilities = self.of(key), np.full(len(positions), np.nan)
        if not is_fitted(model):
            return probabilities, probabilities
        if not isinstance(rows, Rows):
            rows = rows_of(self.features.table_of_one(rows), self.features)
        for name in rows.others if self.learns else []:
            taught_without = f"the model needs the column {name!r} to learn, but it is no feature"
            advice = "make it one, or wrap the model in FrozenEstimator"
            require(
                name not in getattr(model, "feature_names_in_", ()), f"{taught_without}: {advice}"
            )
        inputs = self._inputs(model, rows, positions, self.features)
        predictions = np.ravel(model.predict(inputs))
        require(len(predictions) == len(positions), "the model must predict one value for each row")
        if hasattr(model, "predict_proba") and not self.targets.is_regression:
            chosen = predictions[:, None] == np.asarray(model.classes_)
            probabilities = (np.asarray(model.predict_proba(inputs)) * chosen).sum(axis=1)
        numbers = self.targets.encode(as_column(predictions, "predictions"), predicted=True)
        return numbers, probabilities

    def learn(self, key: Any, raw: Floats, labels: Floats, known: Ints) -> bool:
        model, classes = self.of(key), self.targets.classes
        if self.targets.is_regression:
            self._fit(model, raw, labels)
            return True
        if hasattr(model, "classes_"):
            spellings = {classes.predicted(value): value for value in model.classes_}
        else:
            spellings = {number: classes.values[number] for number in known.tolist()}
        if not spellings.keys() >= set(labels.tolist()):
            return False
        if len(spellings) > 1:
            y = np.array([spellings[number] for number in labels.tolist()])
            self._fit(model, raw, y, classes=np.unique([*spellings.values()]))
        return True

    def _fit(self, model: Any, raw: Floats, y: np.ndarray, **classes: np.ndarray) -> None:
        if len(y):
            rows = rows_of(self.features.table(raw), self.features)
            inputs = self._inputs(model, rows, np.arange(len(y)), self.features)
            with _incremental(model, y):
                model.partial_fit(inputs, y, **classes)

    def forget(self, key: Any) -> None:
        from sklearn.base import clone

        former, fresh = self.of(key), clone(self.of(key))
        if hasattr(former, "feature_names_in_"):  # older rows lack any column that came since
            vars(fresh)["feature_names_in_"] = former.feature_names_in_
        self.models[key] = fresh


def wrap_model(model: Any, targets: Targets) -> UserModel:
    """`model` may be a dict by key, as `Monitor.models` gives it."""
    models = model if isinstance(model, dict) else {}
    example = next(iter(models.values()), model)
    wrapped: UserModel
    if hasattr(example, "learn_one"):
        wrapped = RiverModel(example, targets, learns=True)
    elif hasattr(example, "predict"):
        wrapped = SklearnModel(example, targets)
    else:
        raise InputError("learner must be a name, or a scikit-learn or river model")
    wrapped.models = copy.deepcopy(models) if wrapped.learns else {}
    return wrapped


def task_of_model(model: Any) -> TaskName | None:
    """None for an object of one's own that does not show it."""
    if hasattr(model, "learn_one"):
        steps = getattr(model, "steps", None)  # a pipeline has the methods of both
        last = [*steps.values()][-1] if steps else model
        return "classification" if hasattr(last, "predict_proba_one") else "regression"
    if is_regressor(model):
        return "regression"
    return "classification" if hasattr(model, "classes_") else None


@contextmanager
def _incremental(model: Any, y: np.ndarray) -> Iterator[None]:
    """Stand in, for one partial_fit, for the settings that need all the rows at once."""
    changed = []
    part: Any
    for part in (model, getattr(model, "estimator", ()), *getattr(model, "estimators_", ())):
        if getattr(part, "early_stopping", False):
            changed.append((part, "early_stopping", part.early_stopping))
            part.early_stopping = False
            if getattr(part, "best_loss_", 0) is None:  # an MLP that stopped early kept none
                part.best_loss_ = math.inf
        if getattr(part, "class_weight", None) == "balanced":
            changed.append((part, "class_weight", "balanced"))
            part.class_weight = _balanced_weights(model, y) if part is model else None
    try:
        yield
    finally:
        for part, name, value in changed:
            setattr(part, name, value)


def _balanced_weights(model: Any, y: np.ndarray) -> dict[Any, float]:
    """From all the labels that it was taught. Their counts go wherever the model is stored."""
    counts = vars(model).setdefault("_windshift_class_counts", Counter())
    counts.update(y.tolist())
    return {label: counts.total() / (len(counts) * count) for label, count in counts.items()}
