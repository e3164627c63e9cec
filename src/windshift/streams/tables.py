"""Whatever a caller holds rows in, read a column at a time."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windshift.core.arrays import Ints
from windshift.errors import InputError, require
from windshift.streams.missing import has_value
from windshift.streams.tokens import as_text

MAX_FEATURES = 10_000
UNNAMED = ("numpy", "scipy", "lists")  # libraries whose columns have no names

Values: TypeAlias = Any  # an Arrow array, perhaps chunked, or NumPy objects that no Arrow type fits


def library_of(rows: Any) -> str:
    """Who holds these rows: a library, "records" (dicts), "columns" (a dict) or "lists"."""
    if isinstance(rows, list | tuple):
        return "records" if rows and isinstance(rows[0], Mapping) else "lists"
    return _library_of_type(type(rows))  # type: ignore[arg-type]


@cache
def _library_of_type(holder: type) -> str:
    if issubclass(holder, Mapping):
        return "columns"
    for kind in holder.__mro__:  # a GeoDataFrame is a DataFrame
        library = kind.__module__.partition(".")[0]
        if library in ("pandas", "polars", "pyarrow", "scipy"):
            return library
    return "pyarrow" if hasattr(holder, "__arrow_c_stream__") else "numpy"


class Table:
    """The rows of `X`, which is left as it is. Unnamed columns are called x0, x1, ..."""

    def __init__(self, X: Any) -> None:
        self.library = library_of({} if X is None else X)
        self.X = X = _two_dimensional({} if X is None else X, self.library)
        self.unnamed = self.library in UNNAMED
        self.labels: list[Any]  # the names as given
        if self.unnamed:
            self.labels = default_names(X.shape[1])
        elif self.library == "records":
            self.labels = list(dict.fromkeys(name for row in X for name in row))
        else:
            self.labels = list(X.column_names if self.library == "pyarrow" else _labels(X))
        self._columns: dict[int, Values] = {}
        self.rename(list(map(str, self.labels)))
        if self.library == "columns":
            lengths = {len(self.column(name)) for name in self.names}
            require(len(lengths) <= 1, "the columns of X differ in length")
            self.rows = max(lengths, default=0)
        else:
            self.rows = X.shape[0] if self.unnamed else len(X)

    def rename(self, names: list[str]) -> None:
        self.names, self.places = names, {name: j for j, name in enumerate(names)}
        require(len(self.places) == len(names), "two columns have the same name")

    @cached_property
    def matrix(self) -> Any:
        """All the rows, dense or sparse, if they are nothing but plain numbers."""
        if self.library == "scipy":
            return self.X
        if self.library not in ("numpy", "pandas") or np.ma.isMaskedArray(self.X):
            return None
        kinds = self.dtypes if self.library == "pandas" else [self.X.dtype]
        if not all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in kinds):
            return None
        return np.asarray(self.X)

    @cached_property
    def dtypes(self) -> list[Any]:
        """Of pandas' columns."""
        return self.X.dtypes.tolist()

    def column(self, name: str) -> Values:
        j = self.places[name]
        if j not in self._columns:
            self._columns[j] = _values(self._given(j), name)
        return self._columns[j]

    def first_value(self, name: str) -> tuple[int, Any]:
        """The row of the column's first value, and that value; None if it has none."""
        values, start = self.column(name), 0
        if not (isinstance(values, np.ndarray) or (len(values) and has_value(values[0].as_py()))):
            start = pc.index(values.is_null(nan_is_null=True), False).as_py()
        if start < 0:
            return self.rows, None
        # Arrow's lists no longer show whether they were given as arrays, or of what type.
        cells = self._given(self.places[name]) if is_list(values) else values
        for row, cell in enumerate(islice(cells, start, None), start):
            if has_value(value := cell.as_py() if isinstance(cell, pa.Scalar) else cell):
                return row, value
        return self.rows, None

    def take(self, positions: Ints, names: Sequence[str]) -> Any:
        """Some rows and columns, in the caller's kind of table. Lists give an array of objects."""
        X, places = self.X, [self.places[name] for name in names]
        labels = [self.labels[j] for j in places]
        if self.library == "pandas":
            return X.iloc[positions] if labels == self.labels else X.iloc[positions, places]
        if self.library == "polars":
            return X[positions][labels]
        if self.library == "pyarrow":
            if (np.diff(positions) == 1).all():
                return X.select(places).slice(positions[0], len(positions))
            columns = [_takeable(X[j]).take(positions).cast(X[j].type) for j in places]
            return pa.table(columns, schema=X.select(places).schema)
        if self.library == "records":
            return [{name: X[i][name] for name in labels if name in X[i]} for i in positions]
        if self.library == "columns":
            taken = (contiguous(self.column(name).take(positions)).tolist() for name in names)
            return dict(zip(labels, taken, strict=True))
        return X[positions] if labels == self.labels else X[positions][:, places]

    @cached_property
    def arrow(self) -> pa.Table:
        return self.X if self.library == "pyarrow" else pa.table(self.X)

    def _given(self, j: int) -> Any:
        X, label = self.X, self.labels[j]
        if self.library == "pandas":
            return X[label]
        if self.library == "records":
            return [row.get(label) for row in X]
        if self.library == "columns":
            return X[label]
        if self.library == "scipy":
            return X[:, [j]].toarray().ravel()
        return X[:, j] if self.unnamed else self.arrow.column(j)


def default_names(width: int) -> list[str]:
    return [f"x{j}" for j in range(width)]


def is_list(values: Values) -> bool:
    return not isinstance(values, np.ndarray) and (
        pa.types.is_list(values.type)
        or pa.types.is_large_list(values.type)
        or pa.types.is_fixed_size_list(values.type)
    )


def as_column(values: Any, name: str) -> pa.Array:
    """One value a row, as one array. Values of mixed types become text."""
    require(getattr(values, "ndim", 1) == 1, f"{name} must have one value a row")
    values = _values(values, name)
    if isinstance(values, np.ndarray):
        return pa.array([as_text(value) for value in values], pa.string())
    return contiguous(values)


def contiguous(values: Values) -> Values:
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def distinct(column: Values) -> tuple[Values, Ints]:
    """The distinct values in order of appearance, and each row's index into them; -1 for null."""
    if isinstance(column, np.ndarray):
        places: dict[Any, int] = {}
        firsts = [places.setdefault((type(v), str(v)), i) for i, v in enumerate(column)]
        used, inverse = np.unique(np.array(firsts, int), return_inverse=True)
        return column[used], inverse.astype(np.int32)
    if column.null_count == len(column):
        return pa.nulls(0), np.full(len(column), -1, np.int32)
    if pa.types.is_dictionary(column.type):
        used, indices = distinct(column.indices)
        return _takeable(column.dictionary).take(used), indices
    if isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs
        values, indices = distinct(column.storage)
        return pa.ExtensionArray.from_storage(column.type, values), indices
    try:
        coded = pc.dictionary_encode(_takeable(column))
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"values of type {column.type} cannot be used") from error
    indices = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return coded.dictionary, indices.to_numpy()


def _takeable(values: pa.Array) -> pa.Array:
    return values.cast(pa.large_string()) if values.type == pa.string_view() else values


def _labels(X: Any) -> Iterable[Any]:
    return X if isinstance(X, Mapping) else X.columns


def _two_dimensional(X: Any, library: str) -> Any:
    """A lone column of a library's is a table of one."""
    if library in ("pandas", "polars"):
        require(not hasattr(type(X), "collect"), "X is a lazy frame: collect it first")
        return X.to_frame() if hasattr(X, "to_frame") else X
    if library == "pyarrow" and not isinstance(X, pa.Table):
        return pa.table({"x0": X} if isinstance(X, pa.Array | pa.ChunkedArray) else X)
    if library in ("records", "columns", "pyarrow"):
        return X
    if library != "scipy" and not np.ma.isMaskedArray(X):
        X = np.asarray(X, dtype=object if library == "lists" else None)
        X = X[:, None] if library == "numpy" and X.ndim == 1 and X.dtype == object else X
    require(X.ndim == 2, f"X must be a table of rows, but has {X.ndim} dimensions")
    require(
        X.shape[1] <= MAX_FEATURES,
        f"{X.shape[1]:,} features are more than the limit of {MAX_FEATURES:,}",
    )
    return X.tocsr() if library == "scipy" else X


def _values(values: Any, name: str) -> Values:
    library, dimensions = library_of(values), getattr(values, "ndim", 1)
    if library == "polars":
        values = pa.chunked_array(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        is_tensor = isinstance(values.type, pa.FixedShapeTensorType)
        return values.cast(values.type.storage_type) if is_tensor else _takeable(values)
    if library == "numpy" and dimensions == 2:
        return pa.FixedSizeListArray.from_arrays(np.ravel(values), values.shape[1])
    flat = dimensions == 1 and isinstance(values, Iterable)
    require(flat, f"{name} must have one value a row")
    if hasattr(getattr(values, "dtype", None), "fill_value"):  # pandas' Sparse
        values = np.asarray(values)
    with suppress(pa.ArrowException, OverflowError, TypeError):  # mixed types
        array = pa.array(values, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(kind, pa.ExtensionType):  # such as pandas' intervals and periods
            return array
    return np.fromiter(values, object)
