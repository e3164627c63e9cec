"""A caller's rows in the shape that their own model takes."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import compress
from typing import Any

import numpy as np

from windshift.core.arrays import Ints
from windshift.errors import InputError
from windshift.streams.features import Features
from windshift.streams.forms import data_frame, object_matrix, typed_matrix
from windshift.streams.tables import Table, contiguous

Shape = Callable[[Table, Ints, list[str]], Any]  # of some rows and columns of a table


class Rows:
    """Some rows of a table as it was given. `others` are its columns that are not features."""

    def __init__(self, table: Table, rows: slice, others: list[str]) -> None:
        self.table, self.rows, self.others = table, rows, others

    @property
    def names(self) -> list[str]:
        return [name for name in self.table.names if name not in self.others]

    @cached_property
    def records(self) -> list[dict[Any, Any]]:
        return _records(self.table, np.arange(self.rows.start, self.rows.stop), self.names)


def rows_of(X: Any, features: Features) -> Rows:
    """All the rows of a table that was made from the features."""
    table = Table(X)
    if table.unnamed:
        table.rename([column.name for column in features.watched])
    others = [name for name in table.names if name in features.ignore]
    return Rows(table, slice(0, table.rows), others)


class Inputs:
    """Finds how a scikit-learn model takes each kind of table, which no interface tells.

    The table as it was given comes first, so others are tried only if the model refuses that.
    """

    def __init__(self) -> None:
        self._found: dict[Any, tuple[Shape, list[str]]] = {}

    def __call__(self, model: Any, rows: Rows, positions: Ints, features: Features) -> Any:
        table, positions = rows.table, rows.rows.start + positions
        kind = table.library, *table.names, None, *getattr(model, "feature_names_in_", ())
        if kind not in self._found:
            choices = list(_choices(model, rows, features))
            fitted = is_fitted(model)
            works = (each for each in choices if not fitted or _takes(model, table, *each))
            if (found := next(works, None)) is None:
                _require_fitted_columns(model, table)
                return choices[0][0](table, positions, choices[0][1])  # let the model say why
            self._found = self._found if len(self._found) < 100 else {}
            self._found[kind] = found
        shape, names = self._found[kind]
        return shape(table, positions, names)


def is_regressor(model: Any) -> bool:
    tags = getattr(model, "__sklearn_tags__", None)
    return (tags().estimator_type if tags else getattr(model, "_estimator_type", "")) == "regressor"


def is_fitted(model: Any) -> bool:
    """An object of one's own that can only predict is taken to be."""
    if hasattr(model, "classes_") or not hasattr(model, "fit"):
        return hasattr(model, "classes_") or not hasattr(model, "partial_fit")
    if not is_regressor(model):
        return False
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _choices(model: Any, rows: Rows, features: Features) -> Iterator[tuple[Shape, list[str]]]:
    table, known = rows.table, [*features.columns]
    fitted = _fitted_names(model, [*known, *table.names])
    named = fitted is not None and None not in fitted
    # In the caller's order, unless a column has gone.
    given = [name for name in known if name not in features.ignore]
    given = rows.names if set(given) <= set(rows.names) and table.library != "records" else given
    selections = [fitted] if named else [given, *([table.names] if rows.others else [])]
    coded = partial(_categorical_frame, model, features)
    frames: list[Shape] = [_frame, coded] if find_spec("pandas") else []
    shapes: list[Shape]
    if getattr(_booster(model), "pandas_categorical", None) and (named or not table.unnamed):
        shapes = [coded]  # LightGBM would read other libraries' codes as its own
    elif table.unnamed:
        shapes = [*frames, _as_given] if named else [_as_given, *frames]
    elif table.library in ("records", "columns"):
        shapes = [*frames, _records]
    else:
        shapes = [_as_given, *frames]
    for names in selections:
        assert names is not None
        present = all(name in table.places for name in names)
        yield from ((shape, names) for shape in shapes if present or shape is not _as_given)
        if fitted is None:
            if len(names) == 1 and features.is_text.any():
                yield _documents, names
            yield _matrix, names


def _takes(model: Any, table: Table, shape: Shape, names: list[str]) -> bool:
    """By a trial whose rows and columns differ in number: a vectoriser reads names as rows."""
    rows = 3 if len(names) == 2 else 2
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "X has feature names")
        try:
            return len(model.predict(shape(table, np.zeros(rows, int), names))) == rows
        except Exception:  # a user's code may raise anything
            return False


def _fitted_names(model: Any, names: list[str]) -> list[Any] | None:
    """The columns that the model was fitted on, with None for each that is not among `names`."""
    fitted = getattr(model, "feature_names_in_", None)
    if fitted is None:
        return None
    # LightGBM keeps its names with underscores for spaces.
    spellings = {name.replace(" ", "_"): name for name in names} | {name: name for name in names}
    return [spellings.get(name) for name in fitted]


def _require_fitted_columns(model: Any, table: Table) -> None:
    found = zip(
        getattr(model, "feature_names_in_", ()),
        _fitted_names(model, table.names) or (),
        strict=True,
    )
    if absent := [fitted for fitted, name in found if name is None]:
        raise InputError(f"the model needs the columns {', '.join(absent)}")


def _booster(model: Any) -> Any:
    return getattr(model, "booster_", None)


def _as_given(table: Table, positions: Ints, names: list[str]) -> Any:
    taken = table.take(positions, names)
    return typed_matrix(taken) if table.library == "lists" else taken


def _lists(table: Table, positions: Ints, names: list[str]) -> dict[Any, list[Any]]:
    """By column. One that the table lacks is missing."""
    columns = {}
    for name in names:
        if name not in table.places:
            columns[name] = [None] * len(positions)
            continue
        label = name if table.unnamed else table.labels[table.places[name]]
        if table.library == "records":
            columns[label] = [table.X[i].get(label) for i in positions]
        else:
            columns[label] = contiguous(table.column(name).take(positions)).tolist()
    return columns


def _records(table: Table, positions: Ints, names: list[str]) -> list[dict[Any, Any]]:
    if table.library == "records":
        return table.take(positions, [name for name in names if name in table.places])
    if table.library == "scipy":
        rows = table.take(positions, names).toarray().tolist()
        return [dict(zip(names, row, strict=True)) for row in rows]
    columns = _lists(table, positions, names)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _frame(table: Table, positions: Ints, names: list[str]) -> Any:
    present = [name for name in names if name in table.places]
    if table.library in ("pandas", "pyarrow", "polars") and present == names:
        frame = table.take(positions, names)
        return frame if table.library == "pandas" else frame.to_pandas()
    return data_frame(_lists(table, positions, names), {}, len(positions))


def _categorical_frame(
    model: Any, features: Features, table: Table, positions: Ints, names: list[str]
) -> Any:
    """Boosted trees need the categorical type that they were fitted with, which a dict lacks."""
    frame, text = _frame(table, positions, names), set(compress(features.names, features.is_text))
    places = {
        j
        for j, (name, column) in enumerate(frame.items())
        if column.dtype.kind == "O" or (name in text and column.isna().all())
    }
    booster = _booster(model.steps[-1][1] if hasattr(model, "steps") else model)
    if len(places) < len(getattr(booster, "pandas_categorical", None) or ()):  # some are numbers
        places |= set(booster.params.get("categorical_column", ()))
    return frame.astype(dict.fromkeys(frame.columns[sorted(places)], "category"))


def _documents(table: Table, positions: Ints, names: list[str]) -> list[Any]:
    (documents,) = _lists(table, positions, names).values()
    return [each or "" for each in documents]


def _matrix(table: Table, positions: Ints, names: list[str]) -> np.ndarray:
    if table.matrix is not None and all(name in table.places for name in names):
        block = table.matrix[positions][:, [table.places[name] for name in names]]
        return block.toarray() if table.library == "scipy" else block
    return typed_matrix(object_matrix(_lists(table, positions, names), len(positions)))
